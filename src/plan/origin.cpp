#include "plan/origin.hpp"

#include <algorithm>

namespace ivm::plan {
using namespace algebra;

Origin origin_of(const Plan& plan, const std::string& column) {
  Col col = 0;
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    const Rel& rel = *step->rel;
    const auto own = std::find_if(rel.cols.begin(), rel.cols.end(),
                                  [&](Col other) { return col != 0 ? other == col : name_of(other) == column; });
    if (own == rel.cols.end()) continue;
    const size_t i = own - rel.cols.begin();
    if (const auto* scan = rel.as<Scan>()) return {scan->table->oid, scan->attributes[i].number};
    col = *own;
    if (const auto* block = rel.as<Block>()) col = block->outputs[i].as_column();
    if (const auto* all = rel.as<Union>()) col = all->sources[0][i];
    if (const auto* reduce = rel.as<Reduce>()) col = i < reduce->keys.size() ? reduce->keys[i].col : 0;
    if (col == 0) break;
  }
  return {};
}

}  // namespace ivm::plan
