#include "plan/groups.hpp"

#include <algorithm>

#include "optimize/keys.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

// What a step needs of the groups beneath it, apart from what the steps above it need.
Queueing demand_of(const Step& step) {
  if (step.stored || (step.strategy != Strategy::kFilter && step.strategy != Strategy::kConcatenate))
    return Queueing::kReadAbove;
  const auto is_partial = [](const Expr* expr) { return expr->partial; };
  return std::ranges::any_of(expressions_of(step.rel->op), is_partial) ? Queueing::kMayFail : Queueing::kNone;
}

void note_queueing(Plan& plan) {
  std::vector<Queueing> demands(plan.steps.size(), Queueing::kNone);
  for (int position = static_cast<int>(plan.steps.size()) - 1; position >= 0; --position) {
    Step& step = plan.steps[position];
    for (const int input : step.inputs) {
      if (input != kConstant) demands[input] = std::max({demands[input], demands[position], demand_of(step)});
    }
    if (const auto* reduce = step.rel->as<Reduce>()) {
      const bool adds_up = std::ranges::all_of(reduce->aggregates, can_be_deposited);
      step.queueing = adds_up ? demands[position] : Queueing::kAggregate;
    }
  }
}

// Whether the output of most groups implies their state.
bool shows_its_state(const Rel& rel, const Builder& columns) {
  using Kind = Aggregate::Kind;
  constexpr size_t kMostKeys = 16;
  const Reduce& reduce = *rel.as<Reduce>();
  const auto is_implied = [](const Aggregate& own) {
    return own.kind == Kind::kCount || own.kind == Kind::kIntegerSum || own.kind == Kind::kNumericSum;
  };
  return reduce.keys.size() <= kMostKeys && std::ranges::all_of(reduce.aggregates, is_implied) &&
         std::ranges::all_of(reduce.keys, [&](const Key& key) { return has_one_form(*columns.type(key.col)); });
}

std::optional<ShownGroups> find_shown_groups(const Plan& plan) {
  const Rel* rel = plan.root.get();
  Cols sources = rel->cols;
  if (const auto* block = rel->as<Block>(); block && rel->inputs.size() == 1 && block->conjuncts.empty()) {
    std::ranges::transform(block->outputs, sources.begin(), &Expr::as_column);
    rel = rel->inputs[0].get();
  }
  const auto* reduce = rel->as<Reduce>();
  if (reduce == nullptr || rel->constant() || set_of(sources) != set_of(rel->cols) ||
      !shows_its_state(*rel, plan.columns))
    return std::nullopt;
  const auto count = std::ranges::find_if(reduce->aggregates, [](const Aggregate& own) { return own.args.empty(); });
  if (count == reduce->aggregates.end()) return std::nullopt;
  ShownGroups result{plan.step_of(*rel), reduce->keys.size() + (count - reduce->aggregates.begin()), {}};
  for (const Col col : sources) result.sources.push_back(position(rel->cols, col));
  const auto is_key = [&](Col col) { return result.sources[position(plan.root->cols, col)] < reduce->keys.size(); };
  return std::ranges::all_of(optimize::identity_of(*plan.root), is_key) ? std::optional(result) : std::nullopt;
}

}  // namespace

bool can_be_deposited(const Aggregate& aggregate) {
  using Kind = Aggregate::Kind;
  return optimize::has_inverse(aggregate) && aggregate.kind != Kind::kSketch && aggregate.kind != Kind::kSketchMerge &&
         aggregate.kind != Kind::kSole;
}

void choose_group_storage(Plan& plan) {
  note_queueing(plan);
  if (plan.shaping == Shaping::kBounded && plan.columns.uses(CostRule::kShownGroups))
    plan.shown_groups = find_shown_groups(plan);
}

std::set<int> steps_with_escrow(const Plan& plan) {
  std::set<int> result;
  for (int position = 0; position < std::ssize(plan.steps); ++position) {
    if (plan.steps[position].queueing == Queueing::kNone) result.insert(position);
  }
  return result;
}

}  // namespace ivm::plan
