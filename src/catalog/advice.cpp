#include "catalog/advice.hpp"

#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/subtransaction.hpp"

extern "C" {
#include "catalog/pg_statistic.h"
}

namespace ivm::catalog {
namespace {

std::set<int> attributes_read_by(Node* expression) {
  std::set<int> result;
  for (const Var* var : pg::items<Var>(pg::call(pull_var_clause, expression, 0))) result.insert(var->varattno);
  return result;
}

Node* without_labels(Node* expression) {
  while (IsA(expression, RelabelType)) expression = pg::node(castNode(RelabelType, expression)->arg);
  return expression;
}

// Tells whether SQL over a table's columns is an index's expression, as the server's planner would.
class ExpressionMatcher {
 public:
  ExpressionMatcher(Oid owner, Oid table, Node* expression)
      : owner_(owner), table_(table), expression_(without_labels(expression)) {}

  bool operator()(const std::string& sql) {
    if (const auto known = answers_->find(sql); known != answers_->end()) return known->second;
    bool same = false;
    const auto compare = [&] {
      const pg::AsRole owner(owner_);
      const pg::WithSettings portable(pg::portable_settings());
      const Query* query = pg::analyze("SELECT " + sql + " FROM " + pg::relation_sql(table_));
      Node* parsed = pg::node(linitial_node(TargetEntry, query->targetList)->expr);
      same = pg::same(without_labels(pg::call(eval_const_expressions, nullptr, parsed)), expression_);
    };
    // The text of an expression with user-defined operators may not parse. Parallel mode allows no subtransaction.
    ErrorData* error = IsInParallelMode() ? nullptr : pg::in_subtransaction(pg::Outcome::kRollBack, compare);
    if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED) throw pg::Error{error};
    return (*answers_)[sql] = same;
  }

 private:
  Oid owner_, table_;
  Node* expression_;
  std::shared_ptr<std::map<std::string, bool>> answers_ = std::make_shared<std::map<std::string, bool>>();
};

// Whether ANALYZE has found that few rows share a value. A negative number of values is a share of the rows.
bool is_selective(Relation relation, AttrNumber attribute) {
  constexpr double kLeastValues = 100, kMostRowsEach = 50;
  const bool inherited = relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
  HeapTuple row = pg::call(SearchSysCache3, STATRELATTINH, ObjectIdGetDatum(relation->rd_id), Int16GetDatum(attribute),
                           BoolGetDatum(inherited));
  if (row == nullptr) return false;
  const double rows = relation->rd_rel->reltuples, distinct = pg::form<FormData_pg_statistic>(row).stadistinct;
  pg::call(ReleaseSysCache, row);
  const double values = distinct < 0 ? -distinct * rows : distinct;
  return values >= kLeastValues && rows <= kMostRowsEach * values;
}

explain::TableIndex::Column describe_column(Relation index, int position, Node* key) {
  const int options = index->rd_indoption[position];
  const Oid family = index->rd_opfamily[position], collation = index->rd_indcollation[position];
  const TypeCacheEntry& type =
      *pg::call(lookup_type_cache, pg::call(exprType, key), TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);
  // A BRIN index finds pages, and how few depends on the order of the rows.
  const bool usable =
      index->rd_rel->relam != BRIN_AM_OID && (collation == InvalidOid || collation == pg::call(exprCollation, key));
  const auto has = [&](Oid op) { return usable && op != InvalidOid && pg::call(op_in_opfamily, op, family); };
  return {.attributes = attributes_read_by(key),
          .descending = (options & INDOPTION_DESC) != 0,
          .nulls_first = (options & INDOPTION_NULLS_FIRST) != 0,
          .family = usable ? family : InvalidOid,
          .has_equality = has(type.eq_opr),
          .has_order = has(type.lt_opr)};
}

explain::TableIndex describe_index(Oid owner, Relation table, Relation index) {
  const FormData_pg_index& form = *index->rd_index;
  explain::TableIndex result{.columns = {},
                             .unique = form.indisunique,
                             .ordered = index->rd_indam->amcanorder,
                             .partial = pg::call(RelationGetIndexPredicate, index) != NIL};
  const std::vector<Node*> expressions = pg::items<Node>(pg::call(RelationGetIndexExpressions, index));
  auto expression = expressions.begin();
  for (int i = 0; i < form.indnkeyatts; ++i) {
    const AttrNumber attribute = form.indkey.values[i];
    if (attribute == 0) {
      result.columns.push_back(describe_column(index, i, *expression));
      result.columns.back().is_expression = ExpressionMatcher(owner, table->rd_id, *expression++);
      continue;
    }
    const FormData_pg_attribute& own = *TupleDescAttr(table->rd_att, attribute - 1);
    Var* column = pg::call(makeVar, 1, attribute, own.atttypid, own.atttypmod, own.attcollation, 0);
    result.columns.push_back(describe_column(index, i, pg::node(column)));
    result.columns.back().selective = is_selective(table, attribute);
  }
  return result;
}

}  // namespace

explain::TableIndexes table_indexes(const View& view) {
  explain::TableIndexes result;
  for (const plan::Step& step : view.plan.steps) {
    const auto* scan = step.rel->as<algebra::Scan>();
    if (scan == nullptr || result.contains(scan->table->oid)) continue;
    std::vector<explain::TableIndex>& own = result[scan->table->oid];
    const pg::Table table(scan->table->oid, AccessShareLock);
    for (const Oid oid : pg::oids(pg::call(RelationGetIndexList, static_cast<Relation>(table)))) {
      const pg::Table index(oid, AccessShareLock);
      if (index->rd_index->indisvalid) own.push_back(describe_index(view.owner, table, index));
    }
  }
  return result;
}

}  // namespace ivm::catalog
