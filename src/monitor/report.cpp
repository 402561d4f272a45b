#include "monitor/report.hpp"

namespace ivm::monitor {
namespace {

std::vector<Report>* collected = nullptr;  // by the innermost Collector

}  // namespace

void publish(const Report& report) {
  if (collected == nullptr) return add_to_counters(report.view, report.tally);
  collected->push_back(report);
}

Collector::Collector(std::vector<Report>& reports) : innermost_(collected, &reports) {}

}  // namespace ivm::monitor
