#include "read/second_plans.hpp"

#include "pg/nodes.hpp"

namespace ivm::read {
namespace {

using SecondPlans = std::map<const Query*, std::shared_ptr<const SecondPlan>>;

SecondPlans& second_plans() {
  static auto* const instance = new SecondPlans;
  return *instance;
}

// Removes a query's entry when it is destroyed.
using Registration = std::unique_ptr<const Query, decltype([](const Query* gone) { second_plans().erase(gone); })>;

// Whether all that would make the second plan stale makes the first one stale too, and the first one's locks serve
// both. That is not so if the first was made for parameters that let it leave partitions out.
bool lives_as_long_as(const PlannedStmt& second, const PlannedStmt& first) {
  return !second.transientPlan && (first.dependsOnRole || !second.dependsOnRole) &&
         list_length(second.invalItems) <= list_length(first.invalItems) &&
         pg::call(list_difference_oid, second.relationOids, first.relationOids) == NIL;
}

}  // namespace

std::shared_ptr<const SecondPlan> second_plan(const PlannedStmt& first, const Query* query, const std::set<Oid>& views,
                                              int options, pg::Callback<PlannedStmt*()> plan) {
  const auto known = second_plans().find(query);
  const bool is_new = known == second_plans().end();
  if (!is_new && known->second->views == views && known->second->options == options) return known->second;
  auto result = std::make_shared<SecondPlan>();
  result->views = views;
  result->options = options;
  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  const PlannedStmt* planned = plan();
  {
    const pg::Use lasting(result->memory);
    result->statement = pg::copy(planned);
  }
  if (!lives_as_long_as(*planned, first)) return result;
  if (is_new) pg::keep_in(GetMemoryChunkContext(const_cast<Query*>(query)), Registration(query));
  return second_plans()[query] = result;
}

}  // namespace ivm::read
