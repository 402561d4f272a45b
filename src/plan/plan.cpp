#include "plan/plan.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/aggregates.hpp"
#include "optimize/branches.hpp"
#include "optimize/capped_ranks.hpp"
#include "optimize/clock.hpp"
#include "optimize/decorrelate.hpp"
#include "optimize/keyed_thresholds.hpp"
#include "optimize/keys.hpp"
#include "optimize/late_columns.hpp"
#include "optimize/lookup_joins.hpp"
#include "optimize/operands.hpp"
#include "optimize/outer_joins.hpp"
#include "optimize/partial_aggregates.hpp"
#include "optimize/rankings.hpp"
#include "optimize/recursion.hpp"
#include "optimize/simplify.hpp"
#include "optimize/sink_lookups.hpp"
#include "optimize/stored_keys.hpp"
#include "optimize/whole_partitions.hpp"
#include "optimize/windows.hpp"
#include "plan/access.hpp"
#include "plan/conflicts.hpp"
#include "plan/groups.hpp"
#include "plan/observed.hpp"
#include "plan/outer_rows.hpp"
#include "plan/sizes.hpp"
#include "plan/unique_joins.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

constexpr size_t kMaxJoinInputs = 60;

int add_steps(Plan& plan, const RelPtr& rel) {
  if (rel->constant()) return kConstant;
  if (const int known = plan.step_of(*rel); known != kConstant) return known;
  if (rel->as<Block>() && rel->inputs.size() > kMaxJoinInputs) {
    throw Unsupported("a join of more than " + std::to_string(kMaxJoinInputs) + " tables",
                      "Move part of the join into another incremental view.");
  }
  checkpoint();
  Step step;
  step.rel = rel;
  for (const RelPtr& input : rel->inputs) step.inputs.push_back(add_steps(plan, input));
  step.strategy = choose_strategy(*rel);
  step.stored = traits_of(step.strategy).needs_backing_table;

  step.thresholds = optimize::thresholds_of(*rel);
  if (plan.columns.uses(CostRule::kJoinRanges)) step.search = optimize::search_of(*rel);
  if (plan.columns.uses(CostRule::kKeyedThresholds))
    std::ranges::move(optimize::keyed_thresholds_of(*rel, step.search.get()), std::back_inserter(step.thresholds));
  const int position = static_cast<int>(plan.steps.size());
  if (rel->as<Clock>()) plan.clock = position;
  if (const auto* fixpoint = rel->as<Fixpoint>()) {
    for (Step& inner : plan.steps) {
      if (inner.recursion < 0 && inner.rel->selves.contains(fixpoint->id)) inner.recursion = position;
    }
  }
  check_step_count(plan.steps.size() + 1);
  plan.steps.push_back(std::move(step));
  return plan.positions[rel.get()] = position;
}

}  // namespace

int Plan::step_of(const Rel& rel) const {
  const auto found = positions.find(&rel);
  return found == positions.end() ? kConstant : found->second;
}

Plan make_plan(const RelPtr& definition, Builder columns, Shaping shaping, const optimize::ChosenCuts& cuts) {
  Plan plan;
  plan.shaping = shaping;
  plan.columns = std::move(columns);
  Builder& builder = plan.columns;
  RelPtr rel = optimize::flatten_clock_rows(builder.product({definition}), builder);
  const auto tidied = [&](const RelPtr& own) { return optimize::prune(optimize::simplify(own, builder, shaping)); };
  const auto rewrite = [&](const RelPtr& result) { rel = result != rel ? tidied(result) : rel; };
  rel = optimize::find_anti_joins(tidied(rel), builder);
  rel = optimize::find_inner_joins(tidied(optimize::decorrelate(rel, builder, shaping)), builder);
  rel = optimize::sink_lookup_joins(rel, builder);
  rewrite(optimize::collapse_distinct_windows(rel, builder));
  rewrite(optimize::limit_rankings(rel, builder));
  rewrite(optimize::group_tested_windows(rel, builder));
  rewrite(optimize::sequence_windows(rel, builder));
  rel = optimize::split_aggregates(optimize::join_columns_late(rel, builder), builder);
  rewrite(optimize::merge_limits(rel, builder));
  if (builder.uses(CostRule::kPartialAggregates))
    rel = optimize::add_partial_aggregates(plan.unsplit = rel, cuts, builder);
  rel = optimize::attach_clock(optimize::note_wanted_rows(rel), builder);
  if (shaping == Shaping::kBounded) rel = optimize::compute_subjects(rel, builder);
  if (builder.uses(CostRule::kStoredJoinKeys)) rel = optimize::compute_stored_keys(rel, builder);
  plan.root = optimize::add_ranks(optimize::compute_operands(rel, builder), builder);
  plan.root = optimize::cap_ranks(optimize::add_aggregate_sources(plan.root, builder), builder);
  add_steps(plan, plan.root);
  note_unique_joins(plan);
  store_outer_rows(plan);
  // Choosing indexes stores steps too, which often makes the queries above them small enough. So the first pass stores
  // only the steps that are far too large, and the second those that still are.
  constexpr size_t kFirstSlack = 64;
  if (shaping == Shaping::kBounded) store_large_steps(plan, kFirstSlack);
  choose_access(plan);
  if (shaping == Shaping::kBounded && store_large_steps(plan)) choose_access(plan);
  note_index_filters(plan);
  for (Step& step : plan.steps) find_conflicts(step, builder);
  note_observed_values(plan);
  choose_group_storage(plan);
  return plan;
}

bool reads_inputs(const Plan& plan) {
  return std::ranges::any_of(plan.steps,
                             [](const Step& step) { return traits_of(step.strategy).reads != Reads::kNothing; });
}

bool recomputes_everything(const Step& step) {
  switch (step.strategy) {
    case Strategy::kRecomputeAll:
      return true;
    case Strategy::kRecomputeGroups:
      return keys_of(*step.rel).empty() && !step.rel->as<Reduce>()->aggregates[0].narrowed;
    case Strategy::kRecomputePartitions:
      return keys_of(*step.rel).empty();
    case Strategy::kSweepWindow:
      return keys_of(*step.rel).empty() &&
             std::ranges::any_of(step.rel->as<Window>()->functions,
                                 [](const Window::Function& function) { return function.rule.is_unbounded(); });
    case Strategy::kRecomputeFirstRows:
      return keys_of(*step.rel).empty() && step.rel->as<Limit>()->count.empty();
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
    case Strategy::kAccumulate:
    case Strategy::kAccumulateExtremes:
    case Strategy::kRecursionByCounting:
    case Strategy::kRecursionByDRed:
      break;
  }
  return false;
}

bool has_subtotals(const Reduce& reduce) {
  using Kind = Aggregate::Kind;
  constexpr size_t kMostColumns = 400;  // each becomes up to four in a query, which may have 1,664
  if (reduce.keys.size() + reduce.aggregates.size() > kMostColumns) return false;
  if (std::any_of(reduce.keys.begin(), reduce.keys.end(), [](const Key& key) { return key.dependent; })) return false;
  return std::all_of(reduce.aggregates.begin(), reduce.aggregates.end(), [](const Aggregate& aggregate) {
    const Kind kind = aggregate.kind;
    return kind == Kind::kCount || kind == Kind::kExists || kind == Kind::kIntegerSum || kind == Kind::kNumericSum ||
           kind == Kind::kPercentile || optimize::is_rescanned(aggregate);
  });
}

bool shows_aggregates(const Plan& plan) {
  const Rel* rel = plan.root.get();
  const auto has_one_input = [&] {
    return rel->inputs.size() == 1 || (rel->inputs.size() == 2 && optimize::is_clock_alias(*rel->inputs[1]));
  };
  while (has_one_input() && !rel->as<Reduce>()) rel = rel->inputs[0].get();
  return rel->as<Reduce>() && !rel->as<Reduce>()->aggregates.empty();
}

const Keys& keys_of(const Rel& rel) {
  static const Keys none;
  if (const auto* reduce = rel.as<Reduce>()) return reduce->keys;
  if (const auto* window = rel.as<Window>()) return window->keys;
  if (const auto* limit = rel.as<Limit>()) return limit->keys;
  return none;
}

}  // namespace ivm::plan
