#include "operators/anew.hpp"

#include "pg/catalog.hpp"

namespace ivm::operators {
namespace {

// These are in rows read. A stored row is read twice, and may be removed and written again.
constexpr double kCostOfStoredRow = 4, kCostOfStarting = 15'000;
// The share of that cost which a delta may use up before it is given up.
constexpr double kShareOfTrial = 0.05;
// The same if a changed input has never been counted, so that the change may be any share of it.
constexpr double kShareOfBlindTrial = 0.5;

double counted_rows(Oid table) {
  const std::optional<pg::ClassRow> row = pg::class_row(table);
  return row && row->relkind != RELKIND_PARTITIONED_TABLE ? std::max<double>(row->reltuples, 0) : 0;
}

}  // namespace

// A join is taken to have as many rows as its largest input, and a filter to keep all.
double Outgrowth::rows_of(int position) {
  if (position == plan::kConstant) return 0;
  if (const auto known = rows_.find(position); known != rows_.end()) return known->second;
  const plan::Step& step = view_.plan.steps[position];
  double rows = 0;
  if (const auto* scan = step.rel->as<algebra::Scan>()) {
    const Oid relation = scan->table->oid;
    const bool alone = scan->table->only || !pg::class_row(relation).value().relhassubclass;
    for (const Oid table : alone ? std::vector{relation} : pg::with_descendants(relation)) rows += counted_rows(table);
  } else if (step.stored) {
    rows = counted_rows(view_.stores.value().backing_tables.at(position).table);
  } else {
    for (const int input : step.inputs)
      rows = step.rel->as<algebra::Union>() ? rows + rows_of(input) : std::max(rows, rows_of(input));
  }
  return rows_[position] = rows;
}

// The rows of the tables and backing tables in a step's query.
double Outgrowth::rows_read_by(int position, std::set<int>& counted) {
  double rows = 0;
  for (const int input : view_.plan.steps[position].inputs) {
    if (input == plan::kConstant || !counted.insert(input).second) continue;
    const plan::Step& step = view_.plan.steps[input];
    rows += step.stored || step.inputs.empty() ? rows_of(input) : rows_read_by(input, counted);
  }
  return rows;
}

// No value if a recursion or a step with the clock would have to be computed anew.
std::optional<double> Outgrowth::cost_of_anew(int position) {
  const std::vector<plan::Step>& steps = view_.plan.steps;
  std::set<int> unknown;
  double cost = 0;
  for (int reader = position; reader < std::ssize(steps); ++reader) {
    const plan::Step& step = steps[reader];
    if (reader != position && std::ranges::none_of(step.inputs, [&](int input) { return unknown.contains(input); }))
      continue;
    if (step.recursion >= 0 || step.rel->as<algebra::Fixpoint>() || step.rel->has_clock) return std::nullopt;
    if (!step.stored) unknown.insert(reader);
    if (!step.stored && reader + 1 < std::ssize(steps)) continue;
    std::set<int> counted;
    cost +=
        rows_read_by(reader, counted) + kCostOfStoredRow * (step.stored ? rows_of(reader) : counted_rows(view_.oid));
  }
  return cost;
}

// Each set of changed inputs gives a term of the delta, with the product of their shares of the join's rows.
std::optional<int64> Outgrowth::row_limit(int position, query::Arguments inputs) {
  const double threshold = pg::config().rebuild_threshold;
  const plan::Step& step = view_.plan.steps[position];
  double share = 1;
  bool is_blind = false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    is_blind |= rows_of(step.inputs[i]) == 0;
    share *= 1 + static_cast<double>(inputs[i]->size()) / std::max(rows_of(step.inputs[i]), 1.0);
  }
  if (threshold == 0 || --share < threshold) return std::nullopt;
  const auto [known, is_new] = costs_.try_emplace(position);
  if (is_new) known->second = cost_of_anew(position);
  if (!known->second) return std::nullopt;
  double largest = 0;
  for (const int input : step.inputs) largest = std::max(largest, rows_of(input));
  const double cost = threshold * (*known->second + kCostOfStarting);
  if (share * largest < cost) return std::nullopt;
  return static_cast<int64>((is_blind ? kShareOfBlindTrial : kShareOfTrial) * cost) + 1;
}

}  // namespace ivm::operators
