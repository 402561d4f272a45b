#include "explain/explain.hpp"

#include <algorithm>

#include "explain/clock.hpp"
#include "explain/costs.hpp"
#include "explain/missing_indexes.hpp"
#include "explain/query_listing.hpp"
#include "explain/tree.hpp"
#include "explain/waits.hpp"

namespace ivm::explain {
using plan::Strategy;

namespace {

std::string section(const std::string& heading, const Strings& lines) {
  std::string text = "\n\n" + heading + (lines.empty() ? ": none" : ":");
  for (const std::string& line : lines) text += "\n  " + line;
  return text;
}

// A line for each table, the one with the most expensive writes first.
Strings write_costs(const plan::Plan& plan, const Names& names, const ViewFacts& view) {
  CostModel model(plan, names, view.indexes);
  std::vector<std::pair<Cost::Size, std::string>> tables;
  for (const uint32_t table : names.tables()) {
    if (table == plan::kClockTable) continue;
    const Costs costs = model.of_write(table);
    const std::string line =
        view.deferred
            ? "only appends to the log, and waits for nobody. The catch-up " + in_words(costs)
            : in_words(costs) + ". Waits for " + waits_of_writer(plan, names, table, view.why_no_escrow.empty());
    const std::string name =
        names.table(table) + (view.views.contains(table) ? " (a view, written by its own maintenance)" : "");
    tables.emplace_back(costs.empty() ? Cost::Size::kUpdate : costs[0].size, name + ": " + line + ".");
  }
  std::sort(tables.begin(), tables.end());
  Strings lines;
  for (auto& [size, line] : tables) lines.push_back(std::move(line));
  return lines;
}

Strings time_costs(const plan::Plan& plan, const Names& names, const ViewFacts& view) {
  const std::string work = in_words(CostModel(plan, names, view.indexes).of_write(plan::kClockTable));
  Strings lines{"Clock values: " + listed(names.of(plan.steps[plan.clock].rel->cols)) + ".", "A tick " + work + "."};
  if (!view.deferred) lines.push_back("A read " + cost_of_reads(plan) + ".");
  return lines;
}

Strings index_statements(const plan::Plan& plan, const ViewFacts& view) {
  Strings lines;
  for (const MissingIndex& index : missing_indexes(plan, view.indexes)) lines.push_back(index.statement);
  return lines;
}

Strings pinned_settings(const ViewFacts& view) {
  Strings lines;
  for (const auto& [name, value, session_value] : view.settings)
    lines.push_back(name + " = '" + value + "'" +
                    (value != session_value ? " (this session has '" + session_value + "')" : ""));
  if (!lines.empty())
    lines.emplace_back("These hold for every writer and reader. To change one, SET it, then drop and create the view.");
  return lines;
}

// Null for the steps that add no word of their own.
const char* strategy_word(const plan::Step& step) {
  if (plan::recomputes_everything(step)) return "recompute";
  switch (step.strategy) {
    case Strategy::kCapture:
    case Strategy::kTick:
    case Strategy::kFeedback:
    case Strategy::kFilter:
    case Strategy::kExpand:
    case Strategy::kRepeat:
    case Strategy::kConcatenate:
    case Strategy::kJoin:
    case Strategy::kOuterJoin:
    case Strategy::kLookupJoin:
      return nullptr;
    case Strategy::kAccumulate:
    case Strategy::kAccumulateExtremes:
    case Strategy::kRecursionByCounting:
      return "counting";
    case Strategy::kRecomputeGroups:
    case Strategy::kSweepWindow:
    case Strategy::kRecomputePartitions:
    case Strategy::kRecomputeFirstRows:
      return "rescope";
    case Strategy::kRecomputeAll:
      return "recompute";
    case Strategy::kRecursionByDRed:
      return "dred";
  }
  throw std::logic_error("a strategy has no word");
}

}  // namespace

std::string describe_view(const plan::Plan& plan, const ViewFacts& view, Detail detail) {
  const Names names(plan, view.columns);
  std::string text = "Incremental view " + view.name +
                     (view.deferred ? ", deferred: it catches up from the log" : ", maintained when a writer commits");
  if (!view.state.empty()) text += "\n" + view.state;
  text += plan.steps.empty() ? "\n\nIt reads no table, so it never changes."
                             : section("What a write costs", write_costs(plan, names, view));
  if (plan.clock != plan::kConstant) text += section("What the passing of time costs", time_costs(plan, names, view));
  text += section("Missing indexes", index_statements(plan, view));
  text += section("Pinned settings that matter", pinned_settings(view));
  if (!view.trusted_functions.empty()) text += section("Trusted functions", view.trusted_functions);
  text += section("Plan", plan_tree(plan, names, view));
  if (detail == Detail::kDeltaQueries) text += section("Delta queries", list_queries(plan, names, view.backing_tables));
  return text;
}

std::string describe_step(const plan::Plan& plan, int position) { return Names(plan).step(position); }

std::string strategies(const plan::Plan& plan) {
  std::set<std::string> words;
  for (const plan::Step& step : plan.steps) {
    if (const char* word = strategy_word(step)) words.insert(word);
  }
  return words.empty() ? "counting" : listed({words.begin(), words.end()});
}

}  // namespace ivm::explain
