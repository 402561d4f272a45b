// Tells a view's real differences from those that come from an order that its query leaves open.
//
// The plan is evaluated from the tables, and wherever rows tie, it makes the choice that the backing tables show, if
// that is a right one (steps.hpp). The view must equal that result. This trusts that the plan means what the query
// does, so the columns that no open order can reach (reach.hpp) must also agree with the query itself.
#pragma once

#include "catalog/view.hpp"
#include "rows/grouper.hpp"

namespace ivm::verify {

// What a read of the view returns, which decides whether the backing tables show its choices.
enum class Contents {
  kStored,         // its stored rows
  kPendingWrites,  // rows that include this transaction's writes, which the backing tables do not
  kOutdated,       // the result of its query, because the stored rows are not for this snapshot
};

struct Verdict {
  rows::Delta wrong;    // the rows to report, or null
  bool checked = true;  // false if some differences were passed over, because the view's choices could not be read
};

// `difference` is the view minus its query, and is not null.
Verdict without_open_order(catalog::View& view, Contents contents, const rows::Delta& difference);

}  // namespace ivm::verify
