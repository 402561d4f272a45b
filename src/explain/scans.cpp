#include "explain/scans.hpp"

#include <algorithm>

#include "explain/costs.hpp"

namespace ivm::explain {
namespace {

// Whether the lookup is by a key that no index can hold, which has a warning of its own.
bool is_reported(const Lookup& lookup, const std::vector<MissingIndex>& missing) {
  return lookup.method == Lookup::Method::kNoIndex && std::ranges::any_of(missing, [&](const MissingIndex& index) {
           return index.index.columns.empty() &&
                  std::ranges::any_of(index.uses, [&](const auto& use) { return use.first == lookup.step; });
         });
}

std::string remedy_for_scan(const Cost& cost) {
  if (!cost.remedy.empty()) return cost.remedy;
  const Lookup& lookup = cost.lookup.value();
  if (lookup.method == Lookup::Method::kPartialIndex || lookup.method == Lookup::Method::kCondition)
    return "Check with EXPLAIN that the index serves a lookup with the query's conditions.";
  return "That is cheap if it has few rows. Otherwise join it by an equality, sort it by its own columns, or make the "
         "view deferred, so that writers do not pay for the scan.";
}

// One scan, with the tables whose writes cause it.
struct RepeatedScan {
  Cost cost;
  Tables writers;
};

std::vector<RepeatedScan> scans_of(const plan::Plan& plan, const Names& names, const TableIndexes& indexes,
                                   const std::vector<MissingIndex>& missing) {
  CostModel model(plan, names, indexes);
  std::vector<RepeatedScan> scans;
  for (const uint32_t table : names.tables()) {
    // What a tick costs has warnings of its own: see explain/clock.hpp.
    if (table == plan::kClockTable) continue;
    for (const Cost& cost : model.of_write(table)) {
      if (!cost.lookup || cost.size > Cost::Size::kPossibleScan || is_reported(*cost.lookup, missing)) continue;
      // The clock's one row is no table to scan.
      if (names.tables_beneath(cost.lookup->step) == Tables{plan::kClockTable}) continue;
      auto known = std::find_if(scans.begin(), scans.end(), [&](const RepeatedScan& other) {
        return other.cost.object == cost.object && other.cost.condition == cost.condition;
      });
      if (known == scans.end()) known = scans.insert(known, {cost, {}});
      known->writers.insert(table);
    }
  }
  return scans;
}

}  // namespace

std::vector<Warning> scan_warnings(const plan::Plan& plan, const Names& names, TableIndexes indexes,
                                   const std::vector<MissingIndex>& missing) {
  for (const MissingIndex& index : missing) {
    if (!index.index.columns.empty()) indexes[index.table].push_back(index.index);
  }
  std::vector<Warning> result;
  for (const auto& [cost, writers] : scans_of(plan, names, indexes, missing)) {
    const Lookup& lookup = cost.lookup.value();
    std::string message = (lookup.method >= Lookup::Method::kNoIndex ? "will scan " : "may scan ") + cost.object;
    if (cost.every_change) message += " on every change to " + enumerated(names.quoted(writers), "or");
    if (!cost.condition.empty()) message += " " + cost.condition;
    result.push_back({message, remedy_for_scan(cost), "scan", names.tables_beneath(lookup.step)});
  }
  return result;
}

}  // namespace ivm::explain
