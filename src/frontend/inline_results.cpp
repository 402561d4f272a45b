#include "frontend/inline_results.hpp"

#include "frontend/inline.hpp"
#include "frontend/inline_calls.hpp"
#include "frontend/inline_trees.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

// Whether the expression is certain to be NULL if this argument is.
bool is_strict_in(Node* node, int argument) {
  const auto strict = [&](Node* operand) { return is_strict_in(operand, argument); };
  if (const Param* param = IVM_AS(Param, node)) return param->paramkind == PARAM_EXTERN && param->paramid == argument;
  if (const RelabelType* cast = IVM_AS(RelabelType, node)) return strict(pg::node(cast->arg));
  if (const BoolExpr* logic = IVM_AS(BoolExpr, node)) return std::ranges::all_of(pg::items<Node>(logic->args), strict);
  const FuncExpr* call = as_call(node);
  return call != nullptr && pg::call(func_strict, call->funcid) &&
         std::ranges::any_of(pg::items<Node>(call->args), strict);
}

// The condition under which a STRICT function runs its body. It leaves out the arguments for which `value`, if given,
// is NULL anyway, and is null if that leaves none.
Node* strictness_guard(const FuncExpr& call, Node* value = nullptr) {
  if (!pg::call(func_strict, call.funcid)) return nullptr;
  List* tested = NIL;
  int number = 0;
  for (Node* argument : pg::items<Node>(call.args)) {
    ++number;
    const Const* constant = IVM_AS(Const, argument);
    if ((constant != nullptr && !constant->constisnull) || (value != nullptr && is_strict_in(value, number))) continue;
    pg::call([&] { tested = lappend(tested, pg::make_parameter(number, exprType(argument), -1, InvalidOid)); });
  }
  return pg::call(trees::none_null, tested);
}

// One result of the function, made of `columns`, which stand for those of the body.
Node* result_of(const FuncExpr& call, const Body& body, TupleDesc fields, List* columns) {
  if (!body.gives_fields) return pg::call(trees::collated, pg::node(linitial(columns)), call.funccollid);
  return pg::call([&] {
    List* names = NIL;
    for (int i = 0; i < list_length(columns); ++i) {
      const char* name = fields != nullptr ? NameStr(TupleDescAttr(fields, i)->attname)
                                           : list_nth_node(TargetEntry, body.query->targetList, i)->resname;
      names = lappend(names, makeString(pstrdup(name)));
    }
    return trees::row(call.funcresulttype, columns, names);
  });
}

// A query whose only column is the function's result.
Query* results_of(const FuncExpr& call, const Body& body, TupleDesc fields) {
  List* columns = pg::call(trees::outputs, body.query);
  if (result_of(call, body, fields, columns) == linitial(columns)) return body.query;
  Query* upper = pg::call(trees::select_from, body.query);
  Node* result = result_of(call, body, fields, pg::call(trees::outputs, upper));
  pg::call([&] { trees::set_outputs(upper, lappend(NIL, result)); });
  return upper;
}

// An array cannot have arrays as its elements, so each of those goes into a record.
bool needs_box(const FuncExpr& call) { return pg::call(get_array_type, call.funcresulttype) == InvalidOid; }

}  // namespace

Node* first_result(const FuncExpr& call, const Body& body, TupleDesc fields) {
  Node* value = nullptr;
  if (trees::is_bare(*body.query)) {
    List* columns = pg::call(trees::outputs, body.query);
    linitial(columns) = pg::call(trees::with_explicit_cast, pg::node(linitial(columns)));
    value = result_of(call, body, fields, columns);
  } else {
    if (!has_at_most_one_row(*body.query)) pg::call(trees::keep_first_row, body.query);
    value = pg::call(trees::subquery, EXPR_SUBLINK, results_of(call, body, fields));
    castNode(SubLink, value)->subLinkId = kAtMostOneRow;
  }
  return pg::call(trees::only_if, strictness_guard(call, value), value);
}

Query* rows_in_from(const FuncExpr& call, const Body& body, TupleDesc fields, int width) {
  Query* rows = body.query;
  if (!call.funcretset) {
    Node* value = first_result(call, body, fields);
    rows = pg::call([&] { return trees::select(lappend(NIL, value)); });
  }
  Query* upper = pg::call(trees::select_from, rows);
  if (call.funcretset) upper->jointree->quals = strictness_guard(call);
  pg::call([&] {
    List *own = trees::outputs(upper), *columns = NIL;
    if (fields == nullptr) columns = lappend(NIL, trees::collated(pg::node(linitial(own)), call.funccollid));
    for (int i = 0; fields != nullptr && i < width; ++i) {
      const FormData_pg_attribute& field = *TupleDescAttr(fields, i);
      Node* column = field.attisdropped ? pg::node(makeNullConst(INT4OID, -1, InvalidOid))
                     : call.funcretset && body.gives_fields
                         ? trees::collated(pg::node(list_nth(own, i)), field.attcollation)
                         : trees::field(pg::node(copyObjectImpl(linitial(own))), i + 1, field.atttypid, field.atttypmod,
                                        field.attcollation);
      columns = lappend(columns, column);
    }
    trees::set_outputs(upper, columns);
  });
  return upper;
}

Node* array_of_results(const FuncExpr& call, const Body& body, TupleDesc fields) {
  Query* rows = results_of(call, body, fields);
  if (needs_box(call)) {
    pg::call([&] {
      rows = trees::select_from(rows);
      Node* box = trees::row(RECORDOID, trees::outputs(rows), lappend(NIL, makeString(pstrdup("f1"))));
      trees::set_outputs(rows, lappend(NIL, box));
    });
  }
  return pg::call(trees::only_if, strictness_guard(call), pg::call(trees::subquery, ARRAY_SUBLINK, rows));
}

Node* elements_of(Node* array, const FuncExpr& call) {
  Node* element = pg::call(trees::unnest, array);
  return needs_box(call) ? pg::call(trees::field, element, 1, call.funcresulttype, -1, call.funccollid) : element;
}

bool record_fits(const Body& body, TupleDesc fields) {
  Node* value = pg::node(linitial(pg::call(trees::outputs, body.query)));
  const TupleDesc own = pg::call(get_expr_result_tupdesc, value, /*noError=*/true);
  if (own == nullptr || own->natts != fields->natts) return false;
  for (int i = 0; i < own->natts; ++i) {
    if (TupleDescAttr(own, i)->atttypid != TupleDescAttr(fields, i)->atttypid) return false;
  }
  return true;
}

}  // namespace ivm::frontend
