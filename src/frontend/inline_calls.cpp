#include "frontend/inline_calls.hpp"

#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {

FuncExpr* as_call(Node* node) {
  const OpExpr* op = IVM_AS(OpExpr, node);
  if (op == nullptr) return IVM_AS(FuncExpr, node);
  FuncExpr* call = pg::call(makeFuncExpr, pg::call(get_opcode, op->opno), op->opresulttype, op->args, op->opcollid,
                            op->inputcollid, COERCE_EXPLICIT_CALL);
  call->funcretset = op->opretset;
  return call;
}

FuncExpr* with_all_arguments(const FuncExpr* call) {
  HeapTuple row = function_row(call->funcid);
  return pg::call([&] {
    FuncExpr* full = makeNode(FuncExpr);
    *full = *call;
    full->args = expand_function_arguments(call->args, false, call->funcresulttype, row);
    full->funcvariadic |=
        list_length(full->args) > list_length(call->args) && pg::form<FormData_pg_proc>(row).provariadic != InvalidOid;
    return full;
  });
}

TupleDesc fields_of_result(FuncExpr* call) {
  TupleDesc fields = nullptr;
  pg::call(get_expr_result_type, pg::node(call), nullptr, &fields);
  return fields;
}

}  // namespace ivm::frontend
