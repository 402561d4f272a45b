#include "explain/table_indexes.hpp"

#include <algorithm>

#include "algebra/carried.hpp"
#include "algebra/form.hpp"

namespace ivm::explain {
using namespace algebra;

namespace {

bool holds_any(const TableIndex::Column& column, const Rel& scan, const Exprs& keys) {
  return column.has_equality && std::ranges::any_of(keys, [&](const Expr& key) { return holds(column, scan, key); });
}

bool can_search(const TableIndex::Column& column, const Rel& scan, const plan::Index::Column& wanted) {
  const bool fits = wanted.support ? wanted.support->families.contains(column.family)
                    : wanted.range ? column.has_order
                                   : column.has_equality;
  return fits && holds(column, scan, wanted.key);
}

// Whether the index finds few rows by the equalities among these columns.
bool finds_few_rows(const TableIndex& index, const Rel& scan, const IndexColumns& wanted) {
  Exprs keys;
  for (const plan::Index::Column& column : served_by(index, scan, wanted)) {
    if (!column.range && !column.support) keys.push_back(column.key);
  }
  return (index.unique && keys.size() == index.columns.size()) ||
         std::ranges::any_of(index.columns,
                             [&](const auto& own) { return own.selective && holds_any(own, scan, keys); });
}

// A filter on one of the index's columns only moves the start, and a selective key leaves little to skip.
bool skips_few_rows(const TableIndex& index, const Rel& scan, const plan::Index& wanted) {
  const auto is_served = [&](const Expr& filter) {
    return !must_skip_for(wanted, filter) || (index.implies && index.implies(sql_within(scan, filter)));
  };
  IndexColumns keys = wanted.columns;
  std::erase_if(keys, [](const plan::Index::Column& column) { return !column.direction.empty(); });
  return std::ranges::all_of(wanted.filters, is_served) || (!keys.empty() && finds_few_rows(index, scan, keys));
}

// Whether the index leaves out the rows that fail one of the filters, or has the column by which to skip them.
bool applies_any(const TableIndex& index, const Rel& scan, const Exprs& filters) {
  return std::ranges::any_of(filters, [&](const Expr& filter) {
    const std::set<int> read = attributes_of(scan, filter.columns());
    return (index.implies && index.implies(sql_within(scan, filter))) ||
           std::ranges::count(index.columns, read, &TableIndex::Column::attributes) > 0;
  });
}

bool serves(const TableIndex& index, const Rel& scan, const plan::Index& wanted) {
  if (!has_wanted_rows(index, scan, wanted) ||
      (!wanted.rare_filters.empty() && !applies_any(index, scan, wanted.rare_filters)))
    return false;
  Exprs keys;
  for (const plan::Index::Column& column : wanted.columns) {
    if (!column.direction.empty()) return gives_order(index, scan, keys, column) && skips_few_rows(index, scan, wanted);
    keys.push_back(column.key);
  }
  return served_by(index, scan, wanted.columns).size() == wanted.columns.size() ||
         finds_few_rows(index, scan, wanted.columns) || finds_few_rows(index, scan, wanted.alongside);
}

}  // namespace

std::set<int> attributes_of(const Rel& scan, const ColSet& cols) {
  std::set<int> attributes;
  for (const Col col : cols) attributes.insert(scan.as<Scan>()->attributes[position(scan.cols, col)].number);
  return attributes;
}

std::string sql_within(const Rel& scan, const Expr& key) {
  std::map<Col, std::string> names;
  for (size_t i = 0; i < scan.cols.size(); ++i) names[scan.cols[i]] = scan.as<Scan>()->attributes[i].name;
  return readable(key.sql(names));
}

bool must_skip_for(const plan::Index& wanted, const Expr& filter) {
  const auto is_sorted = [](const plan::Index::Column& column) { return !column.direction.empty(); };
  const auto is_read = [&](const plan::Index::Column& column) { return column.key.columns() == filter.columns(); };
  return wanted.takes_first && std::ranges::any_of(wanted.columns, is_sorted) &&
         std::ranges::none_of(wanted.columns, is_read);
}

Exprs rare_filters(const TableIndexes& tables, const Rel& scan, const plan::Index& wanted) {
  if (wanted.filters.empty()) return {};
  ColSet keys;
  for (const plan::Index::Column& column : wanted.columns) {
    if (column.range || column.support || !column.direction.empty() || column.key.as_column() == 0) return {};
    keys.insert(column.key.as_column());
  }
  const auto known = tables.statistics.find(scan.as<Scan>()->table->oid);
  if (known == tables.statistics.end() || overlaps(keys, columns_of(wanted.filters)) ||
      !known->second.has_many_rows_for(attributes_of(scan, keys)))
    return {};
  // The two ends of a range count as one filter.
  std::map<ColSet, Exprs> by_columns;
  for (const Expr& filter : wanted.filters) by_columns[filter.columns()].push_back(filter);
  Exprs result;
  for (const auto& [cols, filters] : by_columns) {
    if (known->second.is_rare(sql_within(scan, conjunction(filters))))
      result.insert(result.end(), filters.begin(), filters.end());
  }
  return result;
}

std::string predicate_for(const Rel& scan, const plan::Index& wanted) {
  return sql_within(scan, wanted.filters.size() == 1 ? wanted.filters[0] : conjunction(wanted.filters));
}

bool has_wanted_rows(const TableIndex& index, const Rel& scan, const plan::Index& wanted) {
  return !index.follows_from || (!wanted.filters.empty() && index.follows_from(predicate_for(scan, wanted)));
}

bool holds(const TableIndex::Column& column, const Rel& scan, const Expr& key) {
  if (column.attributes != attributes_of(scan, key.columns())) return false;
  return key.as_column() != 0 ? !column.is_expression
                              : column.is_expression && column.is_expression(sql_within(scan, key));
}

IndexColumns served_by(const TableIndex& index, const Rel& scan, const IndexColumns& wanted) {
  IndexColumns served, rest = wanted;
  for (const TableIndex::Column& column : index.columns) {
    // After a range, a B-tree can only skip entries. That is enough for the other end of an interval.
    const bool after_range = index.ordered && !served.empty() && served.back().range;
    const auto found = std::ranges::find_if(rest, [&](const plan::Index::Column& own) {
      return (own.range || !after_range) && can_search(column, scan, own);
    });
    if (found == rest.end() && index.ordered) break;
    if (found == rest.end()) continue;
    served.push_back(*found);
    rest.erase(found);
  }
  return served;
}

bool gives_order(const TableIndex& index, const Rel& scan, const Exprs& keys, const plan::Index::Column& sorted) {
  const auto next = std::find_if_not(index.columns.begin(), index.columns.end(),
                                     [&](const TableIndex::Column& column) { return holds_any(column, scan, keys); });
  // With at most one row for the keys, any order is right.
  if (next == index.columns.end()) return index.unique;
  if (!index.ordered || next - index.columns.begin() != std::ssize(keys) || !next->has_order ||
      !holds(*next, scan, sorted.key))
    return false;
  // Reading an index backwards reverses both the direction and the place of the NULLs.
  const bool backwards = next->descending != sorted.direction.starts_with("DESC");
  return backwards == (next->nulls_first != sorted.direction.ends_with("FIRST"));
}

bool is_covered(const std::vector<TableIndex>& indexes, const Rel& scan, const plan::Index& wanted) {
  return !wanted.columns.empty() &&
         std::ranges::any_of(indexes, [&](const TableIndex& index) { return serves(index, scan, wanted); });
}

std::vector<plan::Index> with_prefixes(const plan::Index& index) {
  std::vector<plan::Index> result{index};
  for (auto length = index.prefixes.rbegin(); length != index.prefixes.rend(); ++length) {
    if (*length < index.columns.size()) result.emplace_back(index).columns.resize(*length);
  }
  return result;
}

}  // namespace ivm::explain
