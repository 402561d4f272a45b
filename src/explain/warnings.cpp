#include "explain/warnings.hpp"

#include <algorithm>

#include "explain/clock.hpp"
#include "explain/costs.hpp"
#include "explain/scans.hpp"

namespace ivm::explain {
using namespace algebra;
using Method = Lookup::Method;

namespace {

// Whether the lookup would be cheaper with the index.
bool lacks(const Lookup& lookup, const MissingIndex& index) {
  const bool some_keys = lookup.method == Method::kSomeKeys;
  ColSet needed = lookup.method == Method::kNoIndex || some_keys ? columns_of(lookup.keys) : ColSet();
  if (lookup.unsorted) needed.merge(lookup.unsorted->key.columns());
  return std::ranges::any_of(index.uses, [&](const auto& use) {
    const std::vector<plan::Index::Column>& columns = use.second.columns;
    return use.first == lookup.step && std::ranges::any_of(columns, [&](const plan::Index::Column& column) {
             const bool helps = &column == columns.data() || (lookup.unsorted && !column.direction.empty());
             return helps && overlaps(column.key.columns(), needed);
           });
  });
}

std::string consequence(const MissingIndex& index, const std::map<uint32_t, Costs>& writes, const Names& names) {
  const Cost* worst = nullptr;
  Tables writers;
  for (const auto& [table, costs] : writes) {
    const auto cost = std::find_if(costs.begin(), costs.end(),
                                   [&](const Cost& own) { return own.lookup && lacks(*own.lookup, index); });
    if (cost == costs.end() || (worst != nullptr && cost->size > worst->size)) continue;
    if (worst == nullptr || cost->size < worst->size) writers.clear();
    worst = &*cost;
    writers.insert(table);
  }
  const std::string table = "table " + names.quoted({index.table})[0];
  if (worst == nullptr && !index.uses[0].second.rare_filters.empty())
    return "may read many rows of " + table + " that its filter rejects, to find those that join a changed one";
  // Another index leads to the same rows, but the server's planner may prefer this way.
  if (worst == nullptr) return "may scan " + table + " to find the rows that join a changed one";
  const Method method = worst->lookup->method;
  const std::string action = method >= Method::kNoIndex    ? "will scan " + table
                             : method >= Method::kSomeKeys ? "may scan " + table
                                                           : "will reread a whole group of " + table;
  if (!worst->every_change) return action + " " + worst->condition;
  if (writers == Tables{plan::kClockTable}) return action + " as time passes";
  return action + " on every change to " +
         (writers == Tables{index.table} ? "it" : enumerated(names.quoted(writers), "or"));
}

}  // namespace

std::vector<Warning> warnings(const plan::Plan& plan, const TableIndexes& indexes, bool deferred) {
  if (plan.steps.empty()) return {};
  const Names names(plan);
  std::vector<Warning> result = clock_warnings(plan, names, deferred);
  for (int position = 0; position < std::ssize(plan.steps); ++position) {
    const std::optional<FullRecompute> full = full_recompute(plan.steps[position], names);
    if (!full) continue;
    const std::string tables = enumerated(names.quoted(names.tables_beneath(position)), "or");
    result.push_back(
        {"recomputes " + full->what + " over all rows whenever " + tables + " changes, because " + full->reason,
         full->remedy, "recompute", names.tables_beneath(position)});
  }
  const std::vector<MissingIndex> missing = missing_indexes(plan, indexes);
  CostModel model(plan, names, indexes);
  std::map<uint32_t, Costs> writes;
  for (const uint32_t table : missing.empty() ? Tables() : names.tables()) writes[table] = model.of_write(table);
  for (const MissingIndex& index : missing) {
    const char* kind = index.index.columns.empty() ? "scan" : "index";
    result.push_back({consequence(index, writes, names), index.statement, kind, {index.table}});
  }
  std::ranges::move(scan_warnings(plan, names, indexes, missing), std::back_inserter(result));
  return result;
}

}  // namespace ivm::explain
