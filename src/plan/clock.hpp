// What the clock means for the readers and writers of a view.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// The plan's clock values, by their numbers less one. Empty if it has no clock.
const std::vector<algebra::ClockValue>& clock_values(const Plan& plan);

// The pervasive clock values that a step reads: see algebra::ClockValue.
std::vector<const algebra::ClockValue*> pervasive_values(const Plan& plan, const Step& step);

// How a read makes up for pervasive clock values. Their stored values are out of date for every reader.
struct PervasiveReads {
  enum class Method {
    kNotNeeded,
    kReevaluate,  // they only give output columns, which the read computes from the view's other columns
    kDelta,       // the read recomputes the steps that use them, from the stored steps beneath
    kQuery,       // those steps would read whole tables, so the read runs the view's query
  };
  Method method = Method::kNotNeeded;
  // For kReevaluate: the SQL of each output column. It calls the view's columns c1, c2 and so on, and the clock values
  // $1, $2 and so on.
  std::vector<std::string> outputs = {};
};
PervasiveReads pervasive_reads(const Plan& plan);

// Whether a change that is fine at the present may raise an error under clock values that are out of date, as a new
// row does in `ln(extract(epoch FROM now() - created))`. With `through_views`, any table counts as following the clock.
bool may_fail_under_old_clock(const Plan& plan, bool through_views);

}  // namespace ivm::plan
