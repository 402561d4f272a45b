// What one run of a view's program has done, and where that information goes: to the view's counters, or to whoever
// is collecting it instead.
#pragma once

#include "monitor/counters.hpp"

namespace ivm::monitor {

struct Report {
  Oid view;
  Tally tally;
};

void publish(const Report& report);

// While one exists, it takes the reports in place of the counters. It is for work that is, or may be, rolled back.
class Collector {
 public:
  explicit Collector(std::vector<Report>& reports);

 private:
  pg::Override<std::vector<Report>*> innermost_;
};

}  // namespace ivm::monitor
