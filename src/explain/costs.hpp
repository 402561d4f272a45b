// What a write to each table makes maintenance do, in words.
#pragma once

#include "explain/lookups.hpp"
#include "explain/names.hpp"

namespace ivm::explain {

// A step that has no key to narrow a change by, so that every change recomputes all of it.
struct FullRecompute {
  std::string what;    // rank()
  std::string reason;  // the window has no PARTITION BY
  std::string remedy;  // a sentence
};
std::optional<FullRecompute> full_recompute(const plan::Step& step, const Names& names);

// How a Reduce is maintained, such as "add each changed row to its group".
std::string grouping_in_words(const plan::Step& step);

// One piece of work. Those with the same verb share it in a sentence: `scans "a" and "b"`.
struct Cost {
  // From the most expensive to the cheapest.
  enum class Size { kEverything, kPossibleScan, kRecursion, kWholeGroups, kMatchingRows, kFewRows, kUpdate };
  Size size;
  std::string verb, object;
  std::string condition = {};         // when or why, such as `when a group loses its max(x)`
  std::optional<Lookup> lookup = {};  // the read behind it
  bool every_change = true;           // or only those that meet the condition
  std::string remedy = {};            // for a scan, if it has one of its own
};
using Costs = std::vector<Cost>;

class CostModel {
 public:
  CostModel(const plan::Plan& plan, const Names& names, const TableIndexes& indexes)
      : plan_(plan), names_(names), lookups_(plan, indexes) {}

  // The work of all steps that a write to the table reaches, the most expensive first.
  Costs of_write(uint32_t table);

 private:
  const Costs& of_change(int position, size_t input);
  Costs work_out(int position, size_t input);
  Costs of_join(const plan::Step& step, size_t input);
  Costs of_threshold(const plan::Step& step, const optimize::Threshold& threshold);
  Costs of_lookup_join(const plan::Step& step, size_t input);
  Costs of_extremes(const plan::Step& step);
  // `unbounded` names the calls that read all of a partition.
  Costs of_sweep(const plan::Step& step, const std::string& unbounded) const;
  Costs of_completions(const plan::Step& step);
  Costs of_holistic(const plan::Step& step, const std::string& what);
  Costs of_narrowed(const plan::Step& step);
  Costs of_first_rows(const plan::Step& step);
  Costs of_recomputing(const plan::Step& step, const std::string& what);
  Search by_keys(const algebra::Rel& rel) const;
  Cost of_lookup(const Lookup& lookup) const;
  Cost of_sorting(const Lookup& lookup) const;
  std::string source(const Lookup& lookup) const;
  Strings keys(const Lookup& lookup) const;

  const plan::Plan& plan_;
  const Names& names_;
  LookupModel lookups_;
  std::map<std::pair<int, size_t>, Costs> known_;  // by the step, and its input that has changed
};

// `scans "sale" (no index on shop_id); updates the changed groups of step 3`
std::string in_words(const Costs& costs);

}  // namespace ivm::explain
