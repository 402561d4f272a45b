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

// What follows them in a Reduce: the hash of the keys, the number of input rows, and the accumulators.
enum GroupField : size_t { kGroupHash, kGroupRows, kGroupState };
// In a Fixpoint. UNION ALL has only the rank.
enum RecursionField : size_t { kRank, kRowHash, kLive, kDerivations, kSupport, kTopRank };

std::vector<Field> fields_of(const Plan& plan, const Step& step);
// Whether rows are found by a column named "hash", not by an index on the hash of their values.
bool has_hash_field(const Step& step);
// The positions of the columns whose hash that is, in its order. None if there is no such column.
std::vector<size_t> hashed_fields(const Plan& plan, const Step& step);
// Orders the columns that locate a row. The hash keeps rows together that share the first, and the rows of a
// recursion's round mostly share the key by which they are joined.
algebra::Cols in_hash_order(const Plan& plan, const algebra::Rel& rel, algebra::Cols cols);
// Everything about a plan on which the meaning of its stored state depends, and no name.
std::string describe_layout(const Plan& plan);

}  // namespace ivm::plan
