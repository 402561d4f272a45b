// In the SQL text, a marker function call stands for each carried expression. The parser has no hook for function
// calls, but it has one for parameters. So each marker call is replaced by a parameter in the raw parse tree, and the
// parameter hook returns the expression.
#include "query/carried.hpp"

#include "algebra/carried.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "parser/parse_clause.h"
#include "parser/parse_expr.h"
}

namespace ivm::query {
namespace {

int integer_at(const List* arguments, int position) {
  return intVal(&list_nth_node(A_Const, arguments, position)->val);
}

// Gives `value` the type of the parameter that it replaces, since the carried expression was resolved for that type. A
// domain's constraints are not checked again, because an outer join may have made the value NULL.
Node* with_type_of(const Param& parameter, ParseState* parser, Node* value) {
  const Oid found = exprType(value), wanted = parameter.paramtype;
  if (found == wanted) return value;
  if (getBaseType(found) != getBaseType(wanted)) return coerce_to_specific_type(parser, value, wanted, "an operand");
  return pg::node(makeRelabelType(reinterpret_cast<Expr*>(value), wanted, -1, InvalidOid, COERCE_IMPLICIT_CAST));
}

// Records in the parser's state what it would have recorded had it built the node itself: aggregates, window functions
// and set-returning functions.
void update_parser_state(ParseState* parser, Node* node, const FuncCall& call) {
  if (WindowFunc* window = IVM_AS(WindowFunc, node)) {
    window->aggfilter =
        reinterpret_cast<Expr*>(transformWhereClause(parser, call.agg_filter, EXPR_KIND_FILTER, "FILTER"));
    transformWindowFuncCall(parser, window, call.over);
  }
  parser->p_hasAggs |= IsA(node, Aggref);
  if (!expression_returns_set(node)) return;
  check_srf_call_placement(parser, parser->p_last_srf, -1);
  parser->p_last_srf = node;
}

class Carrier {
 public:
  Carrier(std::span<const std::string> carried, std::span<const Oid> parameters)
      : carried_(carried), parameters_(parameters) {}

  static bool replace_calls(Node* node, void* self) {
    if (node == nullptr) return false;
    raw_expression_tree_walker(node, IVM_CALLBACK(bool, replace_calls), self);
    const FuncCall* call = IVM_AS(FuncCall, node);
    if (call == nullptr || list_length(call->funcname) != 1 ||
        strVal(linitial(call->funcname)) != algebra::kCarriedCall)
      return false;
    std::vector<FuncCall>& calls = static_cast<Carrier*>(self)->calls_;
    pg::entry([&] { calls.push_back(*call); });
    // The walker does not say where the pointer to the node is, so the node itself is overwritten.
    static_assert(sizeof(ParamRef) <= sizeof(FuncCall));
    *reinterpret_cast<ParamRef*>(node) = {T_ParamRef, -static_cast<int>(calls.size()), -1};
    return false;
  }

  static void install(ParseState* parser, void* self) {
    parser->p_ref_hook_state = self;
    parser->p_paramref_hook = [](ParseState* inner, ParamRef* reference) {
      const auto& carrier = *static_cast<const Carrier*>(inner->p_ref_hook_state);
      if (reference->number > 0) return carrier.parameter(reference->number);
      return pg::entry([&] { return carrier.expression_for(inner, carrier.calls_.at(-reference->number - 1)); });
    };
  }

 private:
  // A real parameter. Those that stand for calls have negative numbers.
  Node* parameter(int number) const {
    const Oid type = parameters_[number - 1];
    return pg::make_parameter(number, type, -1, get_typcollation(type));
  }

  Node* expression_for(ParseState* parser, const FuncCall& call) const {
    std::map<int, Node*> arguments;
    for (int i = 1; i < list_length(call.args); i += 2) {
      arguments[integer_at(call.args, i)] =
          pg::call(transformExpr, parser, pg::node(list_nth(call.args, i + 1)), parser->p_expr_kind);
    }
    std::set<int> used;
    const std::function<Node*(Node*)> fill = [&](Node* node) {
      const Param* parameter = IVM_AS(Param, node);
      if (parameter == nullptr) return pg::map_children(node, fill);
      Node* value = arguments.at(parameter->paramid);
      if (!used.insert(parameter->paramid).second) value = pg::copy(value);
      return pg::call([&] { return with_type_of(*parameter, parser, value); });
    };
    Node* result = fill(pg::node(pg::call(stringToNode, carried_[integer_at(call.args, 0)].c_str())));
    pg::call([&] { update_parser_state(parser, result, call); });
    return result;
  }

  std::span<const std::string> carried_;
  std::span<const Oid> parameters_;
  std::vector<FuncCall> calls_;
};

}  // namespace

Query* analyze_carrying(const std::string& sql, std::span<const std::string> carried, QueryEnvironment* environment,
                        std::span<const Oid> parameters) {
  const std::string text = algebra::with_carried_calls(sql);
  Carrier carrier(carried, parameters);
  return pg::call([&] {
    RawStmt* statement = linitial_node(RawStmt, raw_parser(text.c_str(), RAW_PARSE_DEFAULT));
    Carrier::replace_calls(statement->stmt, &carrier);
    return parse_analyze_withcb(statement, text.c_str(), Carrier::install, &carrier, environment);
  });
}

}  // namespace ivm::query
