// The parts of a definition that depend on the clock.
//
// The frontend replaces each largest subexpression that depends on the clock alone, such as `current_date - 30`, by a
// numbered clock value (Expr::clock_value). The optimiser treats those as constants. Last of all, optimize/clock.hpp
// makes them the columns of a relation of one row, so that the passing of time is a change like any other.
#pragma once

#include "algebra/expr.hpp"

namespace ivm::algebra {

// How often a clock value changes.
enum class Pace {
  kSteps,       // at most once a minute, as current_date does
  kSeriesEnd,   // continuously, but it is the end of a generate_series(), whose rows seldom change with it
  kContinuous,  // as now() does
};

struct ClockValue {
  Expr expression;   // over the two columns of ClockValues
  std::string text;  // as the query spells it
  Pace pace = Pace::kContinuous;
  // It is continuous and is not just compared with, so every instant may change every row, as in `now() - created`.
  bool pervasive = false;
};

struct ClockValues {
  Col transaction_start = 0, statement_start = 0;  // what now() and statement_timestamp() return
  std::vector<ClockValue> values = {};             // that of number n is at n - 1
};

}  // namespace ivm::algebra
