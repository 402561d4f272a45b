#include "plan/sizes.hpp"

#include <algorithm>

namespace ivm::plan {
using namespace algebra;

namespace {

// Limits on the number of tables in a step's query, backing tables included. The server's planner changes to a genetic
// search at 12.
constexpr size_t kMostJoined = 10;   // for a step that is an input of a join
constexpr size_t kMostRepeated = 7;  // for a step that has several readers, and itself reads such a step

struct Extent {
  size_t tables = 0;     // in the step's query
  bool repeats = false;  // that query has a step which has several readers
  int readers = 0;
  bool joined = false;  // a join reads it
};

bool is_alias(const Rel& rel) { return rel.as<Union>() && rel.inputs.size() == 1; }

}  // namespace

void check_step_count(size_t count) {
  if (count <= kMaxSteps) return;
  throw Unsupported("a query of more than " + std::to_string(kMaxSteps) + " operators",
                    "Split it into several incremental views.");
}

bool store_large_steps(Plan& plan, size_t slack) {
  std::vector<Extent> extents(plan.steps.size());
  for (size_t position = plan.steps.size(); position-- > 0;) {
    const Step& step = plan.steps[position];
    const Rel& rel = *step.rel;
    const bool joins = (rel.as<Block>() || rel.as<LeftJoin>()) && rel.inputs.size() > 1;
    for (const int input : step.inputs) {
      if (input == kConstant) continue;
      extents[input].readers += is_alias(rel) ? extents[position].readers : 1;
      extents[input].joined |= joins || (is_alias(rel) && extents[position].joined);
    }
  }

  bool found = false;
  for (size_t position = 0; position < plan.steps.size(); ++position) {
    Step& step = plan.steps[position];
    const Rel& rel = *step.rel;
    Extent& own = extents[position];
    for (const int input : step.inputs) {
      if (input == kConstant) continue;
      own.tables = std::min(own.tables + extents[input].tables, kHugeSize);
      own.repeats |= extents[input].repeats;
    }
    const bool large = (own.joined && own.tables > kMostJoined * slack) ||
                       (own.readers > 1 && own.repeats && own.tables > kMostRepeated * slack) ||
                       (rel.as<Block>() && rel.as<Block>()->fenced);
    if (large && !step.stored && rel.selves.empty() && !is_alias(rel)) found = step.stored = true;
    if (step.stored || step.inputs.empty()) {
      own = {1};
    } else {
      own.repeats |= own.readers > 1;
    }
  }
  return found;
}

}  // namespace ivm::plan
