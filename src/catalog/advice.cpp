#include "catalog/advice.hpp"

#include "algebra/carried.hpp"
#include "pg/nodes.hpp"

namespace ivm::catalog {
namespace {

int attribute_of(const algebra::Rel& rel, const algebra::Expr& key) {
  return key.as_column() != 0 ? rel.as<algebra::Scan>()->attributes[algebra::position(rel.cols, key.as_column())].number
                              : 0;
}

// To find rows, any leading key will do. To give an order, all the keys must lead, and the first sort column follow.
// An expression is given the benefit of the doubt: it matches any expression.
bool serves(const FormData_pg_index& existing, const algebra::Rel& rel, const plan::Index& wanted) {
  std::set<int> keys;
  std::optional<int> sorted;
  for (const plan::Index::Column& column : wanted.columns) {
    if (column.direction.empty()) keys.insert(attribute_of(rel, column.key));
    if (!column.direction.empty() && !sorted) sorted = attribute_of(rel, column.key);
  }
  const std::span<const int16> columns(existing.indkey.values, existing.indnkeyatts);
  const auto is_key = [&](int16 column) { return keys.contains(column); };
  if (!sorted) return is_key(columns[0]);
  const auto rest = std::find_if_not(columns.begin(), columns.end(), is_key);
  return rest == columns.end() ? existing.indisunique
                               : rest - columns.begin() == static_cast<ptrdiff_t>(keys.size()) && *rest == *sorted;
}

std::string statement_for(const algebra::Rel& rel, const plan::Index& index) {
  const algebra::Scan& scan = *rel.as<algebra::Scan>();
  std::map<algebra::Col, std::string> names;
  for (size_t i = 0; i < rel.cols.size(); ++i) names[rel.cols[i]] = scan.attributes[i].name;
  algebra::Exprs keys;
  for (const plan::Index::Column& column : index.columns) {
    const std::string key = algebra::readable(column.key.sql(names));
    const bool usual = column.direction.empty() || column.direction == "ASC NULLS LAST";
    keys.emplace_back((column.key.as_column() != 0 ? key : "(" + key + ")") + (usual ? ""
                                                                               : column.direction == "DESC NULLS FIRST"
                                                                                   ? " DESC"
                                                                                   : " " + column.direction));
  }
  return "CREATE INDEX ON " + scan.table->name + " (" + algebra::join(keys, ", ").sql() + ");";
}

}  // namespace

std::vector<std::string> missing_indexes(const View& view) {
  std::vector<std::string> result;
  for (const plan::Step& step : view.plan.steps) {
    const auto* scan = step.rel->as<algebra::Scan>();
    if (scan == nullptr) continue;
    const pg::Table table(scan->table->oid, AccessShareLock);
    const std::vector<Oid> existing = pg::oids(pg::call(RelationGetIndexList, static_cast<Relation>(table)));
    for (const plan::Index& wanted : step.indexes) {
      const bool served = std::any_of(existing.begin(), existing.end(), [&](Oid oid) {
        const pg::Table index(oid, AccessShareLock);
        const bool locator = table->rd_rel->relkind == RELKIND_MATVIEW && index->rd_index->indkey.values[0] == 0;
        return !locator && index->rd_index->indisvalid && serves(*index->rd_index, *step.rel, wanted);
      });
      const std::string statement = statement_for(*step.rel, wanted);
      if (!served && std::count(result.begin(), result.end(), statement) == 0) result.push_back(statement);
    }
  }
  return result;
}

}  // namespace ivm::catalog
