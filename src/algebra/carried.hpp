// Expressions that generated SQL carries by number, because their text may not parse back to the same thing.
//
// The server prints no operator for IS DISTINCT FROM, NULLIF or a simple CASE, and a name may come to mean another
// overload or cast. So an expression that involves an object of the user's is kept as the server's own node, and its
// text is only there to be read. Comments mark the expression and its arguments:
//
//     /*[3*/NULLIF(/*$1*/c5/*]*/, /*$2*/c6/*]*/)/*]*/
#pragma once

#include <string_view>

#include "algebra/expr.hpp"

namespace ivm::algebra {

// No printed call has this name, since every function of a user's is printed with its schema.
inline constexpr std::string_view kCarriedCall = "carried expression";

Expr mark_carried(size_t number, const Expr& text);
Expr mark_argument(size_t parameter, const Expr& value);

// The SQL without the marks, for people: `NULLIF(c5, c6)`.
std::string readable(std::string_view sql);
// The SQL for the parser. A carried expression becomes a call with its number, and then the number and the value of
// each parameter: `"carried expression"(3, 1, c5, 2, c6)`.
std::string with_carried_calls(std::string_view sql);

}  // namespace ivm::algebra
