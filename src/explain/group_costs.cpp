// What a change costs a Reduce.
#include <algorithm>

#include "algebra/shortcut.hpp"
#include "explain/costs.hpp"
#include "optimize/keys.hpp"

namespace ivm::explain {
using namespace algebra;
using Method = Lookup::Method;
using Size = Cost::Size;

namespace {

// What the aggregate does besides adding the change to its state. Empty if nothing.
std::string further_work(const Aggregate& aggregate) {
  if (optimize::has_inverse(aggregate)) return "";
  if (optimize::is_rescanned(aggregate)) return "reread a group that loses its min or max";
  if (aggregate.kind == Aggregate::Kind::kPercentile) return "move each percentile along the counted values";
  switch (shortcut_of<Fold>(aggregate)->removal) {
    case Fold::Removal::kInverse:
      return "take out a removed row with the aggregate's inverse function";
    case Fold::Removal::kCombine:
      return "combine the parts of a group that loses a row";
    case Fold::Removal::kReread:
      break;
  }
  return "reread a group that loses a row";
}

}  // namespace

std::string grouping_in_words(const plan::Step& step) {
  const std::vector<Aggregate>& aggregates = step.rel->as<Reduce>()->aggregates;
  if (aggregates.empty()) return "count the copies of each row";
  if (optimize::merges_branches(*step.rel)) return "put each changed value into the row of its group";
  if (step.strategy == plan::Strategy::kRecomputeGroups) return "recompute the changed groups";
  Strings parts;
  for (const Aggregate& aggregate : aggregates) {
    if (const std::string work = further_work(aggregate); !work.empty()) add_once(parts, work);
  }
  std::string text = "add each changed row to its group";
  for (size_t i = 0; i < parts.size(); ++i) text += (i + 1 == parts.size() ? ", and " : ", ") + parts[i];
  return text;
}

// The aggregates of a branch (optimize/aggregates.hpp). Its input is stored, and changes only if their value may.
Costs CostModel::of_narrowed(const plan::Step& step) {
  Costs costs;
  for (const Aggregate& aggregate : step.rel->as<Reduce>()->aggregates) {
    if (aggregate.kind != Aggregate::Kind::kHolistic || !shortcut_of<DistinctValues>(aggregate)) continue;
    const bool grouped = !plan::keys_of(*step.rel).empty();
    costs.push_back({.size = Size::kWholeGroups,
                     .verb = "recomputes",
                     .object = names_.of(aggregate.call),
                     .condition = grouped ? "from the distinct values of a group that gains or loses one"
                                          : "from the distinct values when one is gained or lost",
                     .every_change = false});
  }
  return costs;
}

Costs CostModel::of_holistic(const plan::Step& step, const std::string& what) {
  if (step.rel->as<Reduce>()->aggregates[0].narrowed) return of_narrowed(step);
  Costs costs = of_recomputing(step, what);
  for (Cost& cost : of_completions(step)) costs.push_back(std::move(cost));
  return costs;
}

Costs CostModel::of_completions(const plan::Step& step) {
  const Rel& rel = *step.rel;
  Costs costs;
  for (const Aggregate& aggregate : rel.as<Reduce>()->aggregates) {
    const std::string call = names_.of(aggregate.call);
    if (aggregate.kind == Aggregate::Kind::kPercentile)
      costs.push_back({Size::kFewRows, "reads the neighbouring values of", call});
    if (aggregate.kind != Aggregate::Kind::kFold) continue;
    const Fold::Removal removal = shortcut_of<Fold>(aggregate)->removal;
    if (removal == Fold::Removal::kCombine) {
      costs.push_back({Size::kFewRows, "combines stored parts of", call, "when a row leaves", {}, false});
      continue;
    }
    Costs rereading = plan::keys_of(rel).empty() ? Costs() : of_recomputing(step, call);
    for (const Lookup& lookup : rereading.empty() ? lookups_.find(*rel.inputs[0], {}) : Lookups()) {
      rereading.push_back(of_lookup(lookup));
      rereading.back().object = source(lookup) + " for " + call;
    }
    for (Cost& cost : rereading) {
      cost.condition =
          removal == Fold::Removal::kInverse ? "if the inverse function cannot take out a row" : "when a row leaves";
      cost.every_change = false;
      cost.remedy = "Give the aggregate a combine function, or make the view deferred.";
      if (cost.size == Size::kEverything) cost.size = Size::kPossibleScan;
      costs.push_back(std::move(cost));
    }
  }
  return costs;
}

Costs CostModel::of_extremes(const plan::Step& step) {
  const Rel& rel = *step.rel;
  Costs costs;
  Strings extremes;
  for (const Aggregate& aggregate : rel.as<Reduce>()->aggregates) {
    if (!optimize::is_rescanned(aggregate)) continue;
    add_once(extremes, names_.of(aggregate.call));
    Search search = by_keys(rel);
    search.order = plan::Index::Column{.key = plan_.columns.ref(aggregate.args[0]), .direction = "ASC NULLS LAST"};
    for (const Lookup& lookup : lookups_.find(*rel.inputs[0], search)) {
      costs.push_back(lookup.method == Method::kFirstRows
                          ? Cost{Size::kFewRows, "reads one row of", source(lookup) + " from an index"}
                          : of_sorting(lookup));
    }
  }
  for (Cost& cost : costs) {
    cost.condition = (plan::keys_of(rel).empty() ? "when a write removes the " : "when a group loses its ") +
                     enumerated(extremes, "or");
    cost.every_change = false;
    if (cost.size == Size::kEverything) cost.size = Size::kPossibleScan;
  }
  for (Cost& cost : of_completions(step)) costs.push_back(std::move(cost));
  return costs;
}

}  // namespace ivm::explain
