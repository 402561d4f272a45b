#include "frontend/running_statistics.hpp"

#include "pg/memory.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

// Another aggregate with the same window and FILTER. The argument is shared, so that it is computed once.
const WindowFunc& sibling(const WindowFunc& call, Oid aggregate, Node* argument) {
  auto* result = pg::allocate<WindowFunc>();
  *result = call;
  result->winfnoid = aggregate;
  result->wintype = pg::call(get_func_rettype, aggregate);
  result->args = pg::call([&] { return lappend(NIL, argument); });
  return *result;
}

Node* converted(Node* value, Oid type) {
  return pg::call([&] {
    return coerce_to_target_type(nullptr, value, exprType(value), type, -1, COERCION_EXPLICIT, COERCE_EXPLICIT_CAST,
                                 -1);
  });
}

Node* squared(Node* value) {
  return pg::call([&] {
    return pg::node(makeFuncExpr(F_NUMERIC_MUL, NUMERICOID, lappend(lappend(NIL, value), value), InvalidOid, InvalidOid,
                                 COERCE_EXPLICIT_CALL));
  });
}

}  // namespace

std::optional<algebra::Expr> from_running_sums(const WindowFunc& call, Context& context,
                                               pg::Callback<algebra::Expr(const WindowFunc&)> add) {
  const std::string name = built_in(call.winfnoid) ? pg::call(get_func_name, call.winfnoid) : "";
  const Oid type = call.wintype;
  const bool is_spread = type == NUMERICOID && (name.starts_with("var") || name.starts_with("stddev"));
  if ((name != "avg" && !is_spread) || IsA(linitial(call.args), Const)) return std::nullopt;

  Node* argument = pg::node(linitial(call.args));
  const algebra::Expr count = add(sibling(call, F_COUNT_ANY, argument));
  Node* value = converted(argument, type);
  const algebra::Expr sum = add(sibling(call,
                                        type == NUMERICOID  ? F_SUM_NUMERIC
                                        : type == FLOAT8OID ? F_SUM_FLOAT8
                                                            : F_SUM_INTERVAL,
                                        value));
  // The server's avg starts from 0, and so never gives -0.
  const algebra::Expr total = type == FLOAT8OID ? "(0::float8 + " + sum + ")" : sum;
  if (!is_spread)
    return ("(" + total + " / (" + count + (type == NUMERICOID ? ")::numeric)" : ")::float8)"))
        .typed(context.type(type));
  const algebra::Expr squares = add(sibling(call, F_SUM_NUMERIC, squared(value)));
  return ("ivm.spread(" + algebra::join({count, sum, squares}, ", ") + (name.ends_with("_pop") ? ", false" : ", true") +
          (name.starts_with("stddev") ? ", true)" : ", false)"))
      .typed(context.type(type));
}

}  // namespace ivm::frontend
