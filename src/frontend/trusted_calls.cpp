#include "frontend/trusted_calls.hpp"

#include "frontend/context.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {

Node* with_stable_calls(Node* expression, const Rules& rules) {
  if (rules.trusted_caller == InvalidOid) return expression;
  Node* result = pg::map_children(expression, [&](Node* child) { return with_stable_calls(child, rules); });
  FuncExpr* call = IVM_AS(FuncExpr, result);
  // The server would look for the fields of a record in the declaration of ivm.call_trusted.
  if (call == nullptr || !rules.trusted.contains(call->funcid) || call->funcretset ||
      call->funcresulttype == RECORDOID || pg::call(func_volatile, call->funcid) != PROVOLATILE_VOLATILE)
    return result;
  HeapTuple function = function_row(call->funcid);
  pg::call([&] {
    // The planner would do this for named and default arguments, but it will no longer see the function.
    List* arguments = expand_function_arguments(call->args, false, call->funcresulttype, function);
    // ivm.call_trusted is declared with two arguments, and the planner rejects a call that has fewer.
    if (arguments == NIL || list_length(arguments) == FUNC_MAX_ARGS) return;
    Const* callee =
        makeConst(REGPROCEDUREOID, -1, InvalidOid, sizeof(Oid), ObjectIdGetDatum(call->funcid), false, true);
    call->args = lcons(callee, list_copy(arguments));
    call->funcid = rules.trusted_caller;
    call->funcformat = COERCE_EXPLICIT_CALL;
  });
  return result;
}

}  // namespace ivm::frontend
