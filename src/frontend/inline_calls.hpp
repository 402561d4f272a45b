// Brings a call into the one form that inlining reads.
#pragma once

#include "pg/error.hpp"

namespace ivm::frontend {

// The node as a function call, or null if it is neither that nor an operator.
FuncExpr* as_call(Node* node);
// A copy of the call with its arguments in order, and with the defaults of those that it leaves out.
FuncExpr* with_all_arguments(const FuncExpr* call);
// The fields of the call's result, or null if it is no row or they are unknown.
TupleDesc fields_of_result(FuncExpr* call);

}  // namespace ivm::frontend
