// What a change costs a Window or a Limit.
#include <algorithm>

#include "explain/costs.hpp"
#include "optimize/keys.hpp"

namespace ivm::explain {
using namespace algebra;
using Method = Lookup::Method;
using Size = Cost::Size;

Costs CostModel::of_sweep(const plan::Step& step, const std::string& unbounded) const {
  const Window& window = *step.rel->as<Window>();
  const std::string partition = "all rows of each changed " + as_key(names_.keys(*step.rel));
  const auto reads_partition = [](const Window::Function& function) {
    return function.rule.is_unbounded() && function.rule.kind != WindowRule::Kind::kRowCount;
  };
  Costs costs;
  if (!unbounded.empty()) costs.push_back({Size::kWholeGroups, "recomputes", unbounded + " over " + partition});
  if (std::ranges::any_of(window.functions, reads_partition)) return costs;
  if (!costs.empty()) costs[0].condition = "if it gains or loses a row";
  for (const Window::Function& function : window.functions) {
    if (function.hidden || function.rule.is_unbounded()) continue;
    const bool from_frame = function.rule.kind == WindowRule::Kind::kFromFrame;
    costs.push_back({Size::kMatchingRows, from_frame ? "recomputes" : "updates", names_.of(function.as_written()),
                     from_frame ? "for the rows near each changed row" : "in the rows where a changed row alters it"});
  }
  Strings varying;
  for (const SortKey& key : window.sequence.value()) {
    if (!plan_.columns.type(key.col)->bounded) add_once(varying, names_.of(Expr::column(key.col)));
  }
  if (!varying.empty()) {
    costs.push_back({.size = Size::kMatchingRows,
                     .verb = "recomputes",
                     .object = window.keys.empty() ? "all rows" : partition,
                     .condition = "if one has over 300 bytes in " + enumerated(varying, "or"),
                     .every_change = false});
  }
  return costs;
}

Costs CostModel::of_first_rows(const plan::Step& step) {
  const Rel& rel = *step.rel;
  const Limit& limit = *rel.as<Limit>();
  if (limit.count.empty()) return of_recomputing(step, "the OFFSET");
  Search search = by_keys(rel);
  if (!limit.order.empty() && limit.order[0].indexable)
    search.order =
        plan::Index::Column{.key = plan_.columns.ref(limit.order[0].col), .direction = limit.order[0].direction};
  Costs costs;
  for (const Lookup& lookup : lookups_.find(*rel.inputs[0], search)) {
    // With neither a key nor an order, the scan stops as soon as it has enough rows.
    const bool any_rows = limit.order.empty() && lookup.method == Method::kNoKey;
    costs.push_back(any_rows ? Cost{Size::kFewRows, "rereads", "the first rows of " + source(lookup)}
                             : of_sorting(lookup));
    if (!any_rows && lookup.method > Method::kOneRow) costs.back().condition = "to find the first rows";
  }
  return costs;
}

}  // namespace ivm::explain
