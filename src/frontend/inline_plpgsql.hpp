// Turns a PL/pgSQL function that only wraps a query into the body of the equivalent SQL function. These are the forms:
//
//     [DECLARE ...] BEGIN RETURN expression; END
//     [DECLARE ...] BEGIN SELECT ... INTO variable ...; RETURN expression; END
//     [DECLARE ...] BEGIN RETURN QUERY SELECT ...; END
//
// Each use of a variable is replaced by the expression that gave it its value.
#pragma once

#include "frontend/inline_body.hpp"

namespace ivm::frontend {

// Sets `body.query` if the function can be inlined. It gives an obstacle only for a function in one of those forms.
void read_plpgsql_body(Body& body, FuncExpr* call, TupleDesc fields);

}  // namespace ivm::frontend
