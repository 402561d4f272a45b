// A plan in words: the text of ivm.explain, and the short forms that ivm.views and the server log use.
#pragma once

#include "explain/table_indexes.hpp"
#include "explain/text.hpp"

namespace ivm::explain {

// What ivm.explain needs to know about a view besides its plan.
struct ViewFacts {
  struct Setting {
    std::string name, value;
    std::string session_value;
  };

  std::string name;
  Strings columns;  // quoted
  bool deferred = false;
  std::string state;                          // a sentence, unless the view is being maintained
  std::string why_no_escrow;                  // the end of a sentence, if something besides the plan rules one out
  std::map<int, std::string> backing_tables;  // by step; none if they are not built
  std::set<uint32_t> views;                   // those of its tables that are incremental views
  TableIndexes indexes;
  std::vector<Setting> settings;  // the pinned ones on which its rows may depend
  Strings trusted_functions;
};

enum class Detail { kPlan, kDeltaQueries };
std::string describe_view(const plan::Plan& plan, const ViewFacts& view, Detail detail);

// One line that says what a step does, such as `join of sale and shop` or `aggregate by shop.region`.
std::string describe_step(const plan::Plan& plan, int position);

// The value of ivm.views.strategy: some of `counting`, `dred`, `recompute` and `rescope`.
std::string strategies(const plan::Plan& plan);

}  // namespace ivm::explain
