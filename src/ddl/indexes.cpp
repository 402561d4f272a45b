// An index that may reject rows must be checked against the rows that a view's deposits (store/escrow.hpp) stand for.
// Writers make no more deposits once they see such an index.
#include "ddl/indexes.hpp"

#include "catalog/outdating.hpp"
#include "catalog/registry.hpp"
#include "ddl/ddl.hpp"
#include "log/log_table.hpp"
#include "maintain/deposits.hpp"
#include "pg/nodes.hpp"

namespace ivm::ddl {
namespace {

// The relation on which the statement creates an index that is unique, partial or on an expression, if it does.
Oid target_of_checking_index(Node* statement) {
  const IndexStmt* index = IVM_AS(IndexStmt, statement);
  const auto computed = [](const IndexElem* key) { return key->expr != nullptr; };
  const bool checks = index != nullptr && (index->whereClause != nullptr || index->unique ||
                                           std::ranges::any_of(pg::items<IndexElem>(index->indexParams), computed));
  return checks ? lock_if_owned(index->relation, NoLock) : InvalidOid;
}

bool has_escrow(Oid view) {
  return catalog::is_incremental(view) && catalog::is_populated(view) && !catalog::escrow_of(view).empty();
}

}  // namespace

void before_index_command(Node* statement) {
  const Oid target = target_of_checking_index(statement);
  if (target == InvalidOid) return;
  const IndexStmt& index = *castNode(IndexStmt, statement);
  // The log tables are written with the server's routines for system catalogs, which evaluate no index expression and
  // no index predicate.
  if (log::is_log_table(target)) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              std::string("an index on ivm.") + index.relation->relname +
                  ", which is the extension's own state, cannot be unique, partial or on an expression",
              "Index plain columns, without UNIQUE or WHERE.");
  }
  if (index.concurrent || !has_escrow(target)) return;
  // Two commands that both held the ShareLock of CREATE INDEX, and then wrote the view, would deadlock. So deposits are
  // settled under a stronger lock first, and again only if one has come in between.
  maintain::settle_now(target, ShareRowExclusiveLock);
  pg::call(LockRelationOid, target, ShareLock);
  maintain::settle_now(target);
}

void after_index_command(Node* statement) {
  const Oid target = target_of_checking_index(statement);
  if (has_escrow(target) && castNode(IndexStmt, statement)->concurrent)
    maintain::request_settling(target, maintain::Settle::kAllGroups);
}

}  // namespace ivm::ddl
