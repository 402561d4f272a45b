#include "explain/table_indexes.hpp"

#include <algorithm>

#include "algebra/carried.hpp"
#include "explain/names.hpp"

namespace ivm::explain {
using namespace algebra;

namespace {

bool holds_any(const TableIndex::Column& column, const Rel& scan, const Exprs& keys) {
  return std::ranges::any_of(keys, [&](const Expr& key) { return holds(column, scan, key); });
}

// To find rows, it is enough that the index starts with one of the keys.
bool serves(const TableIndex& existing, const Rel& scan, const plan::Index& wanted) {
  Exprs keys;
  for (const plan::Index::Column& column : wanted.columns) {
    if (!column.direction.empty()) return gives_order(existing, scan, keys, column);
    keys.push_back(column.key);
  }
  return holds_any(existing.columns[0], scan, keys);
}

// Unlike the rest of ivm.explain this must run, so an expression keeps its casts and schemas. If the index has no
// column, the result is a sentence of advice instead.
std::string statement_for(const Rel& rel, const plan::Index& index) {
  const Scan& scan = *rel.as<Scan>();
  if (index.columns.empty()) {
    return "The rows of " + scan.table->name +
           " are looked up by an expression that no index can hold, such as one that is not IMMUTABLE. Store its value "
           "in a column, and join on that.";
  }
  std::map<Col, std::string> names;
  for (size_t i = 0; i < rel.cols.size(); ++i) names[rel.cols[i]] = scan.attributes[i].name;
  Exprs keys;
  for (const plan::Index::Column& column : index.columns) {
    const std::string key = readable(column.key.sql(names));
    keys.emplace_back((column.key.as_column() != 0 ? key : "(" + key + ")") + direction_suffix(column.direction));
  }
  return "CREATE INDEX ON " + scan.table->name + " (" + join(keys, ", ").sql() + ");";
}

}  // namespace

bool holds(const TableIndex::Column& column, const Rel& scan, const Expr& key) {
  std::set<int> attributes;
  for (const Col col : key.columns()) attributes.insert(scan.as<Scan>()->attributes[position(scan.cols, col)].number);
  return column.expression == (key.as_column() == 0) && column.attributes == attributes;
}

bool gives_order(const TableIndex& index, const Rel& scan, const Exprs& keys, const plan::Index::Column& sorted) {
  const auto next = std::find_if_not(index.columns.begin(), index.columns.end(),
                                     [&](const TableIndex::Column& column) { return holds_any(column, scan, keys); });
  // With at most one row for the keys, any order is right.
  if (next == index.columns.end()) return index.unique;
  if (!index.ordered || next - index.columns.begin() != std::ssize(keys) || !holds(*next, scan, sorted.key))
    return false;
  // Reading an index backwards reverses both the direction and the place of the NULLs.
  const bool backwards = next->descending != sorted.direction.starts_with("DESC");
  return backwards == (next->nulls_first != sorted.direction.ends_with("FIRST"));
}

std::vector<MissingIndex> missing_indexes(const plan::Plan& plan, const TableIndexes& existing) {
  std::vector<MissingIndex> result;
  for (int position = 0; position < std::ssize(plan.steps); ++position) {
    const plan::Step& step = plan.steps[position];
    const auto* scan = step.rel->as<Scan>();
    if (scan == nullptr) continue;
    const auto own = existing.find(scan->table->oid);
    for (const plan::Index& wanted : step.indexes) {
      plan::Index possible = wanted;
      std::erase_if(possible.columns, [](const plan::Index::Column& column) { return column.key.stable; });
      const auto is_enough = [&](const TableIndex& index) {
        return serves(index, *step.rel, wanted) || serves(index, *step.rel, possible);
      };
      if (own != existing.end() && std::ranges::any_of(own->second, is_enough)) continue;
      const std::string statement = statement_for(*step.rel, possible);
      auto known = std::find_if(result.begin(), result.end(),
                                [&](const MissingIndex& other) { return other.statement == statement; });
      if (known == result.end()) known = result.insert(known, {scan->table->oid, statement, {}});
      known->uses.emplace_back(position, &wanted);
    }
  }
  return result;
}

}  // namespace ivm::explain
