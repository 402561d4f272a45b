#include "explain/clock.hpp"

#include <algorithm>

#include "explain/tidy.hpp"
#include "optimize/clock.hpp"
#include "optimize/keys.hpp"
#include "plan/clock.hpp"

namespace ivm::explain {
using namespace algebra;
using ReadMethod = plan::PervasiveReads::Method;
namespace {

constexpr const char* kDeferHint =
    "Give it the access method incremental_deferred, so that it is read as it is stored.";
constexpr const char* kCompareHint =
    "To cost only the rows that change, compare a column with the clock, as in "
    "created > now() - interval '1 day'.";

Warning pervasive_warning(const plan::Plan& plan, const Strings& values, bool deferred) {
  const std::string cause = "can change in every row at every instant, because it computes with " + enumerated(values);
  if (deferred) {
    return {
        cause + ", so each catch-up recomputes those rows",
        "With the default lag, an idle view is recomputed only as often as 0.5% of a core allows. To choose how often, "
        "call ivm.set_lag. " +
            std::string(kCompareHint),
        "recompute",
        {}};
  }
  const bool by_query = plan::pervasive_reads(plan).method == ReadMethod::kQuery;
  return {cause + (by_query ? ", so each read runs its query" : ", so each read recomputes those rows"),
          std::string(kDeferHint) + " " + kCompareHint,
          "recompute",
          {}};
}

// Whether a join whose last input is the clock can find the rows that a tick changes by an index.
bool finds_changed_rows(const Rel& join, const std::vector<optimize::Threshold>& thresholds) {
  const size_t clock = join.inputs.size() - 1;
  const auto has_key = [&](const optimize::JoinClass& equal) { return equal.operand_of(clock) != nullptr; };
  const auto has_range = [&](const optimize::Threshold& threshold) {
    return threshold.bounds_input == clock &&
           std::ranges::all_of(threshold.tests, [](const auto& test) { return test.subject().type->bounded; });
  };
  return join.as<Block>()->makes_bounds || std::ranges::any_of(optimize::join_classes(join), has_key) ||
         std::ranges::any_of(thresholds, has_range);
}

// What the clock can change, but a read cannot compute a change for. Empty if there is nothing of the kind.
std::string obstacle_to_reads(const plan::Plan& plan) {
  for (const plan::Step& step : plan.steps) {
    if (!step.rel->has_clock) continue;
    if (step.rel->as<Fixpoint>()) return "a recursion";
    if (step.rel->as<Recompute>()) return "a step that is recomputed whole";
  }
  return "";
}

std::string when_reads_run_query(const std::string& obstacle) {
  return "whenever the clock has changed an input of " + obstacle + " since the last tick";
}

}  // namespace

std::vector<Warning> clock_warnings(const plan::Plan& plan, const Names& names, bool deferred) {
  std::vector<Warning> result;
  Strings pervasive, stepping;
  Tables tables;
  for (const plan::Step& step : plan.steps) {
    const RelPtr& last = step.rel->inputs.empty() ? step.rel : step.rel->inputs.back();
    const bool reads_clock =
        std::ranges::any_of(step.rel->inputs, [](const RelPtr& input) { return optimize::is_clock_alias(*input); });
    if (!reads_clock) continue;
    const std::vector<const ClockValue*> values = plan::pervasive_values(plan, step);
    for (const ClockValue* value : values) add_once(pervasive, tidy(value->text));
    if (!values.empty() || step.strategy != plan::Strategy::kJoin || finds_changed_rows(*step.rel, step.thresholds))
      continue;
    for (const std::string& value : names.of(last->cols)) add_once(stepping, value);
    for (const int input : step.inputs)
      tables.insert(names.tables_beneath(input).begin(), names.tables_beneath(input).end());
  }
  tables.erase(plan::kClockTable);
  if (!pervasive.empty() && (deferred || plan::pervasive_reads(plan).method != ReadMethod::kReevaluate))
    result.push_back(pervasive_warning(plan, pervasive, deferred));
  if (const std::string obstacle = obstacle_to_reads(plan); result.empty() && !deferred && !obstacle.empty())
    result.push_back({"runs its query for a read " + when_reads_run_query(obstacle), kDeferHint, "recompute", {}});
  if (!stepping.empty() && !tables.empty()) {
    result.push_back({"recomputes all rows that depend on " + enumerated(stepping, "or") + " whenever that changes",
                      kCompareHint, "recompute", tables});
  }
  return result;
}

std::string cost_of_reads(const plan::Plan& plan) {
  const ReadMethod method = plan::pervasive_reads(plan).method;
  if (const std::string obstacle = obstacle_to_reads(plan); method != ReadMethod::kQuery && !obstacle.empty())
    return "runs the view's query " + when_reads_run_query(obstacle);
  switch (method) {
    case ReadMethod::kQuery:
      return "runs the view's query, because every instant can change every row";
    case ReadMethod::kDelta:
      return "recomputes the steps that compute with the clock, from the stored steps beneath them";
    case ReadMethod::kReevaluate:
      return "does the same for the time since the last tick, and evaluates the columns that show the clock";
    case ReadMethod::kNotNeeded:
      break;
  }
  const bool in_steps =
      std::ranges::all_of(plan::clock_values(plan), [](const ClockValue& value) { return value.pace == Pace::kSteps; });
  return in_steps ? "reads the stored rows, unless a clock value has changed since the last tick"
                  : "does the same for the time since the last tick, without writing";
}

}  // namespace ivm::explain
