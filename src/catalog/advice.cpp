#include "catalog/advice.hpp"

#include "pg/nodes.hpp"

namespace ivm::catalog {
namespace {

std::set<int> attributes_read_by(Node* expression) {
  std::set<int> result;
  for (const Var* var : pg::items<Var>(pg::call(pull_var_clause, expression, 0))) result.insert(var->varattno);
  return result;
}

explain::TableIndex describe_index(Relation index) {
  const FormData_pg_index& form = *index->rd_index;
  explain::TableIndex result{.columns = {},
                             .unique = form.indisunique,
                             .ordered = index->rd_indam->amcanorder,
                             .partial = pg::call(RelationGetIndexPredicate, index) != NIL};
  const std::vector<Node*> expressions = pg::items<Node>(pg::call(RelationGetIndexExpressions, index));
  auto expression = expressions.begin();
  for (int i = 0; i < form.indnkeyatts; ++i) {
    const int attribute = form.indkey.values[i];
    result.columns.push_back({.attributes = attribute != 0 ? std::set{attribute} : attributes_read_by(*expression++),
                              .expression = attribute == 0,
                              .descending = (index->rd_indoption[i] & INDOPTION_DESC) != 0,
                              .nulls_first = (index->rd_indoption[i] & INDOPTION_NULLS_FIRST) != 0});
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
      // The locator of a view beneath this one is an index on a hash, which no delta query computes.
      const bool locator = table->rd_rel->relkind == RELKIND_MATVIEW && index->rd_index->indkey.values[0] == 0;
      if (!locator && index->rd_index->indisvalid) own.push_back(describe_index(index));
    }
  }
  return result;
}

}  // namespace ivm::catalog
