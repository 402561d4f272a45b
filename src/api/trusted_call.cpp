// ivm.call_trusted(function, arguments...) calls the function. Its declaration has an argument of type internal, so SQL
// cannot pass it a function. Only frontend/trusted_calls.hpp does, with arguments of the callee's own types.
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

namespace ivm::api {
namespace {

// Does for the callee what the executor does when it starts an expression. It raises server errors.
FunctionCallInfo prepare_trusted_call(const FunctionCallInfoBaseData& outer) {
  const Oid function = DatumGetObjectId(outer.args[0].value);
  if (!pg::may_execute(function, GetUserId()))
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
  InvokeFunctionExecuteHook(function);
  MemoryContext const before = MemoryContextSwitchTo(outer.flinfo->fn_mcxt);
  // A polymorphic function finds the types of its arguments in this node.
  auto* expression = static_cast<FuncExpr*>(copyObjectImpl(outer.flinfo->fn_expr));
  expression->funcid = function;
  expression->args = list_delete_first(expression->args);
  auto* callee = static_cast<FmgrInfo*>(palloc0(sizeof(FmgrInfo)));
  fmgr_info(function, callee);
  fmgr_info_set_expr(pg::node(expression), callee);
  auto* call = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(outer.nargs)));
  InitFunctionCallInfoData(*call, callee, static_cast<int16>(outer.nargs - 1), outer.fncollation, nullptr, nullptr);
  MemoryContextSwitchTo(before);
  return call;
}

}  // namespace
}  // namespace ivm::api

IVM_FUNCTION(ivm_call_trusted) {
  using namespace ivm;
  void*& prepared = fcinfo->flinfo->fn_extra;
  if (prepared == nullptr && pg::call(get_fn_expr_argtype, fcinfo->flinfo, 0) != REGPROCEDUREOID)
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, "ivm.call_trusted() is only for ivm's own use");
  if (prepared == nullptr) prepared = pg::call([&] { return api::prepare_trusted_call(*fcinfo); });
  auto* call = static_cast<FunctionCallInfo>(prepared);
  for (int i = 0; i < call->nargs; ++i) {
    call->args[i] = fcinfo->args[i + 1];
    if (call->args[i].isnull && call->flinfo->fn_strict) PG_RETURN_NULL();
  }
  call->isnull = false;
  const Datum result = pg::call([&] { return FunctionCallInvoke(call); });
  fcinfo->isnull = call->isnull;
  return result;
}
