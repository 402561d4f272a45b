// The columns of backing tables. This is a stored format: a change to it must change the fingerprint.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// Raising it rebuilds every view. See docs/formats.md.
inline constexpr int kLayoutVersion = 3;

struct Field {
  std::string name;
  algebra::TypePtr type;
};

// A stored step's own columns come first, under these names.
std::string stored_name(size_t position);

// The columns that follow them in a Reduce: the hash of the keys, the number of input rows, and the accumulators.
enum GroupField : size_t { kGroupHash, kGroupRows, kGroupState };
// Whether the aggregate's state is in a column of its own. Such columns come last, in the order of their aggregates.
bool has_state_field(const algebra::Aggregate& aggregate);
// The one that follows them in the Clock. No other backing table has a column of this name.
inline constexpr const char* kMomentField = "moment";
// Those that follow them in a Window with a sequence: the hash of the columns that come from its input, the hash of the
// partition doubled, plus one if a sort key is too long for an index entry, and the row's place among its ties.
enum WindowField : size_t { kWindowHash, kWindowPart, kWindowArrival };
// Those that follow them in a Fixpoint. With UNION ALL it has only the rank.
enum RecursionField : size_t { kRank, kRowHash, kLive, kDerivations, kSupport, kTopRank };

std::vector<Field> fields_of(const Plan& plan, const Step& step);
// Whether rows are found by a column named "hash", not by an index on the hash of their values.
bool has_hash_field(const Step& step);
// The positions of the columns from which "hash", or in a Window "part", is computed with their types' hash functions.
// Empty if the step has no such column.
std::vector<size_t> hashed_fields(const Plan& plan, const Step& step);
// Puts first the columns by which a recursion's rows are joined. Rows that share the first column of the hash are
// neighbours in the locator, and the rows of one round of a recursion mostly share that key.
algebra::Cols in_hash_order(const Plan& plan, const algebra::Rel& rel, algebra::Cols cols);
enum class FieldTypes { kIncluded, kOmitted };
// The text from which the fingerprint is made. It has everything about a plan on which the meaning of the stored rows
// depends. It has no names, so that renaming a table rebuilds nothing.
std::string describe_layout(const Plan& plan, FieldTypes types = FieldTypes::kIncluded);

}  // namespace ivm::plan
