#include "plan/strategy.hpp"

#include <algorithm>

#include "optimize/keys.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

struct StrategyChoice {
  const Rel& rel;

  Strategy operator()(const Scan& /*op*/) const { return Strategy::kCapture; }
  Strategy operator()(const Source& /*op*/) const { throw std::logic_error("a constant has no strategy"); }
  Strategy operator()(const Clock& /*op*/) const { return Strategy::kTick; }
  Strategy operator()(const Self& /*op*/) const { return Strategy::kFeedback; }
  Strategy operator()(const Block& /*op*/) const { return rel.inputs.size() > 1 ? Strategy::kJoin : Strategy::kFilter; }
  Strategy operator()(const Apply& /*op*/) const { return Strategy::kExpand; }
  Strategy operator()(const Repeat& /*op*/) const { return Strategy::kRepeat; }
  Strategy operator()(const Union& /*op*/) const { return Strategy::kConcatenate; }
  Strategy operator()(const LeftJoin& op) const { return op.pick ? Strategy::kLookupJoin : Strategy::kOuterJoin; }
  Strategy operator()(const Window& op) const {
    return op.sequence ? Strategy::kSweepWindow : Strategy::kRecomputePartitions;
  }
  Strategy operator()(const Limit& /*op*/) const { return Strategy::kRecomputeFirstRows; }
  Strategy operator()(const Recompute& /*op*/) const { return Strategy::kRecomputeAll; }
  Strategy operator()(const Fixpoint& op) const {
    return op.all ? Strategy::kRecursionByCounting : Strategy::kRecursionByDRed;
  }
  Strategy operator()(const Reduce& op) const {
    const auto is_holistic = [](const Aggregate& aggregate) { return aggregate.kind == Aggregate::Kind::kHolistic; };
    if (std::ranges::any_of(op.aggregates, is_holistic)) return Strategy::kRecomputeGroups;
    return std::ranges::all_of(op.aggregates, optimize::has_inverse) ? Strategy::kAccumulate
                                                                     : Strategy::kAccumulateExtremes;
  }
};

}  // namespace

Strategy choose_strategy(const Rel& rel) { return std::visit(StrategyChoice{rel}, rel.op); }

StrategyTraits traits_of(Strategy strategy) {
  switch (strategy) {
    case Strategy::kCapture:
    case Strategy::kFeedback:
    case Strategy::kFilter:
    case Strategy::kRepeat:
    case Strategy::kConcatenate:
      return {.needs_backing_table = false, .reads = Reads::kNothing, .locking = Locking::kNone};
    case Strategy::kTick:
    case Strategy::kSweepWindow:
      return {.needs_backing_table = true, .reads = Reads::kNothing, .locking = Locking::kOwnKeys};
    case Strategy::kExpand:
      return {.needs_backing_table = false, .reads = Reads::kAllInputs, .locking = Locking::kNone};
    case Strategy::kJoin:
      return {.needs_backing_table = false, .reads = Reads::kOtherInputs, .locking = Locking::kJoinKeys};
    case Strategy::kOuterJoin:
    case Strategy::kLookupJoin:
      return {.needs_backing_table = false, .reads = Reads::kAllInputs, .locking = Locking::kJoinKeys};
    case Strategy::kAccumulate:
      return {.needs_backing_table = true, .reads = Reads::kNothing, .locking = Locking::kGroupRow};
    case Strategy::kAccumulateExtremes:
    case Strategy::kRecomputeGroups:
      return {.needs_backing_table = true, .reads = Reads::kAllInputs, .locking = Locking::kGroupRow};
    case Strategy::kRecomputePartitions:
    case Strategy::kRecomputeFirstRows:
    case Strategy::kRecomputeAll:
    case Strategy::kRecursionByCounting:
    case Strategy::kRecursionByDRed:
      return {.needs_backing_table = true, .reads = Reads::kAllInputs, .locking = Locking::kOwnKeys};
  }
  throw std::logic_error("a strategy has no traits");
}

}  // namespace ivm::plan
