// Follows an open order from the steps that leave it open to the columns of the view.
#pragma once

#include "verify/own_keys.hpp"

namespace ivm::verify {

// For some steps, the columns that another order of their own tied rows might change. For the scan of a view, any of
// its rows might.
using OpenColumns = std::map<const algebra::Rel*, algebra::ColSet>;

// What all right results of a view have in common, as positions among its columns.
struct FixedColumns {
  std::vector<size_t> values;      // no open order can reach these
  std::vector<size_t> characters;  // lists whose elements may only change places
};

// `lists` are the aggregates whose text has the same characters in every order of their input. No value if even the
// number of rows may differ.
std::optional<FixedColumns> fixed_columns(const plan::Plan& plan, const OwnKeys& own_keys, const OpenColumns& open,
                                          algebra::ColSet lists);

}  // namespace ivm::verify
