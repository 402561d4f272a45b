#include "catalog/frozen.hpp"

#include "algebra/sql.hpp"
#include "pg/catalog.hpp"
#include "pg/matviews.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"
#include "pg/session.hpp"

namespace ivm::catalog {
namespace {

constexpr std::string_view kLiveAlias = "ivm_live", kHistoryAlias = "ivm_frozen";

Query* branch_of(const Query* query, Node* side) {
  const RangeTblRef* leaf = IVM_AS(RangeTblRef, side);
  return leaf != nullptr ? rt_fetch(leaf->rtindex, query->rtable)->subquery : nullptr;
}

bool has_only_select_from_where(const Query* query) {
  return query->cteList == NIL && query->sortClause == NIL && query->limitCount == nullptr &&
         query->limitOffset == nullptr && query->groupClause == NIL && query->distinctClause == NIL &&
         query->havingQual == nullptr && !query->hasAggs;
}

// The one entry of a branch's FROM list, if it has this alias. pg_get_viewdef may add a number to an alias.
RangeTblEntry* source_named(const Query* branch, std::string_view alias) {
  if (branch == nullptr || list_length(branch->rtable) != 1 || !has_only_select_from_where(branch)) return nullptr;
  auto* entry = linitial_node(RangeTblEntry, branch->rtable);
  return std::string_view(entry->eref->aliasname).starts_with(alias) ? entry : nullptr;
}

// A dump makes the casts explicit that the parser has added.
Node* without_relabelling(void* expression) {
  Node* own = pg::node(expression);
  while (const RelabelType* cast = IVM_AS(RelabelType, own)) own = pg::node(cast->arg);
  return own;
}

bool read_condition(Node* condition, Frozen& frozen) {
  const BooleanTest* test = IVM_AS(BooleanTest, condition);
  const OpExpr* below = test != nullptr && test->booltesttype == IS_NOT_TRUE ? IVM_AS(OpExpr, test->arg) : nullptr;
  if (below == nullptr || list_length(below->args) != 2) return false;
  Node *left = without_relabelling(linitial(below->args)), *right = without_relabelling(lsecond(below->args));
  const Var* column = IVM_AS(Var, left);
  frozen.bound = IVM_AS(Const, right);
  if (column == nullptr || column->varattno <= 0 || frozen.bound == nullptr || frozen.bound->constisnull) return false;
  frozen.column = column->varattno - 1;
  return true;
}

std::string null_like(const TargetEntry* result) {
  const Node* value = pg::node(result->expr);
  const Oid type = pg::call(exprType, value), collation = pg::call(exprCollation, value);
  return "NULL::" + pg::type_sql(type, pg::call(exprTypmod, value)) +
         (collation != pg::call(get_typcollation, type) ? pg::collate_sql(collation) : "");
}

}  // namespace

std::optional<Frozen> frozen_form(const Query* query) {
  const SetOperationStmt* both = query != nullptr ? IVM_AS(SetOperationStmt, query->setOperations) : nullptr;
  if (both == nullptr || both->op != SETOP_UNION || !both->all || !has_only_select_from_where(query))
    return std::nullopt;
  const Query *recent = branch_of(query, both->larg), *old = branch_of(query, both->rarg);
  const RangeTblEntry *live = source_named(recent, kLiveAlias), *history = source_named(old, kHistoryAlias);
  if (live == nullptr || live->rtekind != RTE_SUBQUERY || history == nullptr || history->rtekind != RTE_RELATION ||
      old->jointree->quals != nullptr)
    return std::nullopt;
  Frozen frozen{live->subquery, history->relid, {}, 0, nullptr};
  for (const TargetEntry* result : pg::results_of(recent)) {
    const Var* column = IVM_AS(Var, result->expr);
    if (column == nullptr || column->varattno != result->resno) return std::nullopt;
  }
  for (const TargetEntry* result : pg::results_of(old)) {
    const Var* column = IVM_AS(Var, result->expr);
    if (column == nullptr) break;
    frozen.stored.push_back(column->varattno);
  }
  const bool whole = pg::results_of(recent).size() == pg::results_of(frozen.live).size();
  return whole && read_condition(recent->jointree->quals, frozen) ? std::optional(frozen) : std::nullopt;
}

std::optional<Frozen> frozen_form(Oid view) { return frozen_form(pg::rule_query_of(view)); }

// The user's query takes the place of one that has the same columns. Printing it would fix what its names mean.
Query* frozen_query(const Frozen& frozen, const std::vector<std::string>& names) {
  const pg::WithSettings portable(pg::portable_settings());
  const std::vector<TargetEntry*> results = pg::results_of(frozen.live);
  algebra::Exprs columns, nulls, stored;
  for (size_t i = 0; i < results.size(); ++i) {
    columns.emplace_back(pg::quote(names.at(i)));
    nulls.emplace_back(null_like(results[i]));
    stored.emplace_back(i < frozen.stored.size()
                            ? pg::quote(pg::call(get_attname, frozen.history, frozen.stored[i], false))
                            : null_like(results[i]));
  }
  const std::string list = algebra::join(columns, ", ").sql();
  Query* query = pg::analyze("SELECT " + list + " FROM (SELECT " + algebra::join(nulls, ", ").sql() + ") " +
                             std::string(kLiveAlias) + " (" + list + ") WHERE (" +
                             below_sql(pg::quote(names.at(frozen.column)), *frozen.bound) +
                             ") IS NOT TRUE UNION ALL SELECT " + algebra::join(stored, ", ").sql() + " FROM " +
                             pg::relation_sql(frozen.history) + " " + std::string(kHistoryAlias));
  const Query* recent = branch_of(query, castNode(SetOperationStmt, query->setOperations)->larg);
  source_named(recent, kLiveAlias)->subquery = pg::copy(frozen.live);
  return query;
}

std::string bound_text(const Const& bound) {
  return pg::call([&] {
    Oid output = InvalidOid;
    bool varies = false;
    getTypeOutputInfo(bound.consttype, &output, &varies);
    return OidOutputFunctionCall(output, bound.constvalue);
  });
}

std::string below_sql(const std::string& column, const Const& bound) {
  const Oid less = pg::call(lookup_type_cache, bound.consttype, TYPECACHE_LT_OPR)->lt_opr;
  // The operators of enums take no domain.
  const std::string cast = pg::call(type_is_enum, bound.consttype) ? "::" + pg::type_sql(bound.consttype) : "";
  return column + cast + " " + pg::operator_sql(less) + " " + pg::quote_text(bound_text(bound)) +
         "::" + pg::type_sql(bound.consttype);
}

// The snapshot may see two versions of the rule: an old one, and one that this transaction has written after another
// transaction's.
bool is_frozen_after(Oid view, Snapshot snapshot) {
  const auto versions_seen_by = [&](Snapshot own) {
    std::set<std::pair<BlockNumber, OffsetNumber>> places;
    pg::scan_catalog(
        RewriteRelationId, RewriteRelRulenameIndexId, {{Anum_pg_rewrite_ev_class, view}},
        [&](HeapTuple rule, TupleDesc) {
          places.insert(
              {ItemPointerGetBlockNumber(&rule->t_self), OffsetNumber{ItemPointerGetOffsetNumber(&rule->t_self)}});
        },
        own);
    return places;
  };
  return versions_seen_by(snapshot) != versions_seen_by(nullptr) && frozen_form(view);
}

}  // namespace ivm::catalog
