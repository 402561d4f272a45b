// Writes percent_rank, cume_dist and ntile in terms of a row's place and the size of its partition. A row that only
// moves then costs the rows that it passes.
#pragma once

#include "frontend/context.hpp"

namespace ivm::frontend {

struct RelativeRank {
  // The value, from those of the two window functions.
  algebra::Expr formula(const algebra::Expr& place, const algebra::Expr& size) const;

  Oid place_function;  // rank, row_number, or count(*) with the default frame
  int32 tiles = 0;
};

// No value for any other call, nor for ntile unless its argument is a positive constant.
std::optional<RelativeRank> relative_rank(const WindowFunc& call);

}  // namespace ivm::frontend
