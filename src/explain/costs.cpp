#include "explain/costs.hpp"

#include <algorithm>

#include "optimize/keys.hpp"

namespace ivm::explain {
using namespace algebra;
using plan::Strategy;
using Method = Lookup::Method;
using Size = Cost::Size;

namespace {

// The frontend turns a scalar subquery into this aggregate, and a count that must not exceed 1.
bool is_scalar_subquery(const Aggregate& aggregate) { return aggregate.call.sql().starts_with("ivm.first("); }

// The calls that a Window or a Reduce computes by reading all of a partition or group.
std::string recomputed_calls(const Rel& rel, const Names& names) {
  Strings calls;
  if (const auto* window = rel.as<Window>()) {
    for (const Window::Function& function : window->functions) {
      if (!window->sequence || function.rule.is_unbounded()) add_once(calls, names.of(function.as_written()));
    }
  } else {
    for (const Aggregate& aggregate : rel.as<Reduce>()->aggregates) {
      if (aggregate.kind == Aggregate::Kind::kHolistic)
        add_once(calls, is_scalar_subquery(aggregate) ? "a scalar subquery" : names.of(aggregate.call));
    }
  }
  return enumerated(calls);
}

}  // namespace

std::optional<FullRecompute> full_recompute(const plan::Step& step, const Names& names) {
  if (!plan::recomputes_everything(step)) return std::nullopt;
  const Rel& rel = *step.rel;
  if (const auto* recompute = rel.as<Recompute>()) {
    if (!recompute->body->as<Fixpoint>())
      return FullRecompute{"a subquery", recompute->reason,
                           "Use a constant there, or apply it when you read the view."};
    return FullRecompute{"the recursion", recompute->reason,
                         "Only filter and join in the recursive term, and do the rest outside the recursion."};
  }
  if (rel.as<Window>()) {
    return FullRecompute{recomputed_calls(rel, names), "the window has no PARTITION BY",
                         "Add a PARTITION BY, or compute the window function when you read the view."};
  }
  if (rel.as<Limit>()) {
    return FullRecompute{"the OFFSET", "it has no LIMIT", "Add a LIMIT, or apply the OFFSET when you read the view."};
  }
  if (std::ranges::any_of(rel.as<Reduce>()->aggregates, is_scalar_subquery)) {
    return FullRecompute{"a scalar subquery", "it may return more than one row",
                         "That is cheap if it has few rows. Otherwise give it an ORDER BY and LIMIT 1."};
  }
  return FullRecompute{recomputed_calls(rel, names), "it cannot be updated row by row and there is no GROUP BY",
                       "Add a GROUP BY, or compute the aggregate when you read the view."};
}

Costs CostModel::of_write(uint32_t table) {
  Costs result;
  std::vector<bool> changed;
  for (int position = 0; position < std::ssize(plan_.steps); ++position) {
    const plan::Step& step = plan_.steps[position];
    // Whatever changes a recursion is fed back into it.
    const int origin = step.strategy == Strategy::kFeedback ? step.recursion : position;
    bool own = step.inputs.empty() && names_.tables_beneath(origin).contains(table);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] == plan::kConstant || !changed[step.inputs[i]]) continue;
      own = true;
      const Costs& costs = of_change(position, i);
      result.insert(result.end(), costs.begin(), costs.end());
    }
    changed.push_back(own);
  }
  std::stable_sort(result.begin(), result.end(), [](const Cost& a, const Cost& b) { return a.size < b.size; });
  return result;
}

const Costs& CostModel::of_change(int position, size_t input) {
  const auto known = known_.find({position, input});
  if (known != known_.end()) return known->second;
  Costs costs = work_out(position, input);
  if (const plan::Step& step = plan_.steps[position]; step.rel->as<Reduce>()) {
    costs.push_back({Size::kUpdate, "updates", "one stored row for each changed group"});
  } else if (step.stored && !plan::traits_of(step.strategy).needs_backing_table) {
    costs.push_back({Size::kUpdate, "updates", "a stored copy of the changed rows"});
  }
  return known_[{position, input}] = std::move(costs);
}

Costs CostModel::work_out(int position, size_t input) {
  const plan::Step& step = plan_.steps[position];
  if (const auto full = full_recompute(step, names_))
    return {{Size::kEverything, "recomputes", full->what + " over all rows, because " + full->reason}};
  switch (step.strategy) {
    case Strategy::kCapture:
    case Strategy::kTick:
    case Strategy::kFeedback:
    case Strategy::kFilter:
    case Strategy::kExpand:
    case Strategy::kRepeat:
    case Strategy::kConcatenate:
    case Strategy::kAccumulate:
    case Strategy::kRecomputeAll:
      return {};
    case Strategy::kJoin:
    case Strategy::kOuterJoin:
      return of_join(step, input);
    case Strategy::kLookupJoin:
      return of_lookup_join(step, input);
    case Strategy::kAccumulateExtremes:
      return of_extremes(step);
    case Strategy::kRecomputeGroups:
      return of_holistic(step, recomputed_calls(*step.rel, names_));
    case Strategy::kRecomputePartitions:
      return of_recomputing(step, recomputed_calls(*step.rel, names_));
    case Strategy::kSweepWindow:
      return of_sweep(step, recomputed_calls(*step.rel, names_));
    case Strategy::kRecomputeFirstRows:
      return of_first_rows(step);
    case Strategy::kRecursionByCounting:
    case Strategy::kRecursionByDRed:
      return {{Size::kRecursion, "follows", "the recursion to every row that is derived from a changed one"}};
  }
  throw std::logic_error("a strategy has no cost");
}

Search CostModel::by_keys(const Rel& rel) const {
  Search search{.constant_keys = true};
  for (const Key& key : plan::keys_of(rel)) {
    if (!key.dependent) search.keys.push_back(plan_.columns.ref(key.col));
  }
  return search;
}

Costs CostModel::of_recomputing(const plan::Step& step, const std::string& what) {
  Costs costs{
      {Size::kWholeGroups, "recomputes", what + " over all rows of each changed " + as_key(names_.keys(*step.rel))}};
  for (const Lookup& lookup : lookups_.find(*step.rel->inputs[0], by_keys(*step.rel)))
    costs.push_back(of_lookup(lookup));
  return costs;
}

std::string CostModel::source(const Lookup& lookup) const {
  if (const auto* scan = plan_.steps[lookup.step].rel->as<Scan>()) return names_.quoted({scan->table->oid})[0];
  return "stored step " + std::to_string(lookup.step);
}

Strings CostModel::keys(const Lookup& lookup) const {
  const Rel& rel = *plan_.steps[lookup.step].rel;
  Strings result;
  for (const Expr& key : lookup.keys) add_once(result, rel.as<Scan>() ? Names::within_table(rel, key) : names_.of(key));
  return result;
}

Cost CostModel::of_lookup(const Lookup& lookup) const {
  const std::string from = source(lookup), key = as_key(keys(lookup));
  const auto cost = [&](Size size, const char* verb, const std::string& object) {
    return Cost{size, verb, object, "", lookup};
  };
  switch (lookup.method) {
    case Method::kFewRows:
      return cost(Size::kFewRows, "reads", from);
    case Method::kFirstRows:
      return cost(Size::kFewRows, "rereads", "the first rows of " + from + " from an index");
    case Method::kOneRow:
      return cost(Size::kFewRows, "looks up one row of", from + " by " + key);
    case Method::kMatchingRows:
      return cost(Size::kMatchingRows, "looks up all matching rows of", from + " by " + key);
    case Method::kSomeKeys:
      return cost(Size::kPossibleScan, "may scan", from + " (no index on all of " + key + ")");
    case Method::kPartialIndex:
      return cost(Size::kPossibleScan, "may scan", from + " (unless its partial index on " + key + " applies)");
    case Method::kCondition:
      return cost(Size::kPossibleScan, "may scan", from + " (unless its index on " + key + " serves the condition)");
    case Method::kNoIndex:
      return cost(Size::kEverything, "scans", from + " (no index on " + key + ")");
    case Method::kNoKey:
      return cost(Size::kEverything, "scans", from + " (no equality to look it up by)");
  }
  throw std::logic_error("a lookup has no cost");
}

// The same for a query that wants the first rows in some order. If no index gives that order, it reads them all.
Cost CostModel::of_sorting(const Lookup& lookup) const {
  Cost cost = of_lookup(lookup);
  Lookup wanted = lookup;
  if (lookup.unsorted) wanted.keys.push_back(lookup.unsorted->key + direction_suffix(lookup.unsorted->direction));
  const std::string reason =
      lookup.unsorted ? " (no index on " + as_key(keys(wanted)) + ")" : " (no index can give the order)";
  if (lookup.method == Method::kNoKey || (lookup.method == Method::kNoIndex && lookup.unsorted)) {
    cost.object = source(lookup) + reason;
  } else if (lookup.method == Method::kMatchingRows) {
    cost = {Size::kWholeGroups, "rereads",
            "all rows of " + source(lookup) + " with the same " + as_key(keys(lookup)) + reason, "", lookup};
  }
  return cost;
}

std::string in_words(const Costs& costs) {
  constexpr size_t kMostClauses = 6;
  std::vector<std::pair<const Cost*, Strings>> clauses;  // the first cost of each, and the objects of all
  for (const Cost& cost : costs) {
    auto clause = std::find_if(clauses.begin(), clauses.end(), [&](const auto& other) {
      return other.first->verb == cost.verb && other.first->condition == cost.condition &&
             other.first->size == cost.size;
    });
    if (clause == clauses.end()) clause = clauses.insert(clause, {&cost, {}});
    add_once(clause->second, cost.object);
  }
  std::string text;
  for (size_t i = 0; i < std::min(clauses.size(), kMostClauses); ++i) {
    const auto& [cost, objects] = clauses[i];
    text += (i > 0 ? "; " : "") + cost->verb + " " + enumerated(objects);
    if (!cost->condition.empty()) text += " " + cost->condition;
  }
  if (clauses.size() > kMostClauses) text += "; ...";
  return text.empty() ? "reads nothing but the changed rows" : text;
}

}  // namespace ivm::explain
