// Asks the catalogs which indexes can serve an operator or a function.
#pragma once

#include "algebra/form.hpp"
#include "pg/error.hpp"

namespace ivm::frontend {

using IndexSupportPtr = std::shared_ptr<const algebra::IndexSupport>;

// The GiST, GIN and SP-GiST indexes on a value of `type` that serve `value op other`. Null if there are none.
IndexSupportPtr index_support_for_operator(Oid op, Oid type);
// The same for a function such as ST_DWithin, and either of its first two arguments.
IndexSupportPtr index_support_for_function(Oid function, Oid type);

// The operator's strategy in the default B-tree family of the type, or 0.
int btree_strategy(Oid op, Oid type);

// Whether indexes evaluate the operator. They do so for dead rows too, so it had better raise no error.
bool is_index_operator(Oid op);
// Whether the planner turns a call of the function into a condition for a GiST index.
bool is_index_function(Oid function);

}  // namespace ivm::frontend
