// Carried expressions: those that generated SQL refers to by number, because their text may not parse back to the same
// expression.
//
// The server prints no operator for IS DISTINCT FROM, NULLIF or a simple CASE, and a printed name may later resolve to
// another overload or cast. So an expression that involves a user-defined object is kept as the server's own node
// (frontend::Uses::carried), and its text is only for people to read. SQL comments mark where the expression and each
// of its arguments begin and end. This is expression number 3, with the arguments c5 and c6:
//
//     /*[3*/NULLIF(/*$1*/c5/*]*/, /*$2*/c6/*]*/)/*]*/
#pragma once

#include <string_view>

#include "algebra/expr.hpp"

namespace ivm::algebra {

// The name of the placeholder function that stands for a carried expression. It cannot clash with a real call, because
// every user-defined function is printed with its schema.
inline constexpr std::string_view kCarriedCall = "carried expression";

Expr mark_carried(size_t number, const Expr& text);
Expr mark_argument(size_t parameter, const Expr& value);

// The SQL without the marks, for people: `NULLIF(c5, c6)`.
std::string readable(std::string_view sql);
// The SQL for the parser. A carried expression becomes a call with its number, and then the number and the value of
// each parameter: `"carried expression"(3, 1, c5, 2, c6)`.
std::string with_carried_calls(std::string_view sql);

}  // namespace ivm::algebra
