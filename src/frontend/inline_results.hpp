// Turns a function's body into what a call of it gives: a value, the rows of an item in FROM, or a set in a select
// list. The results still have a Param for each argument. `fields` describes a composite result, if that is known.
#pragma once

#include "frontend/inline_body.hpp"

namespace ivm::frontend {

// The value of a function that returns no set: the first row of its body, or NULL.
Node* first_result(const FuncExpr& call, const Body& body, TupleDesc fields);

// The rows of a set-returning call in FROM, or the one row of another, with the first `width` fields as columns.
Query* rows_in_from(const FuncExpr& call, const Body& body, TupleDesc fields, int width);

// All the results of a set-returning call in a select list. Such a call becomes `unnest(array)`, so that it still pairs
// its rows with those of the other sets there.
Node* array_of_results(const FuncExpr& call, const Body& body, TupleDesc fields);

// The set of the results in that array.
Node* elements_of(Node* array, const FuncExpr& call);

// Whether a body that gives a whole record gives one with the declared fields. The server checks that only as it runs.
bool record_fits(const Body& body, TupleDesc fields);

}  // namespace ivm::frontend
