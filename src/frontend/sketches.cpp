// Writes ivm.sketch, ivm.sketch_merge and ivm.approx_percentile in terms of sketch accumulators.
#include <charconv>

#include "algebra/sketch.hpp"
#include "frontend/aggregates.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
using algebra::Sketch;

namespace {

// Whether an expression is made of literals and the server's own functions, so that folding it runs no user's code.
bool foldable(Node* node) {
  pg::call(check_stack_depth);
  const FuncExpr* function = IVM_AS(FuncExpr, node);
  const OpExpr* op = IVM_AS(OpExpr, node);
  if (!(function && built_in(function->funcid)) && !(op && built_in(op->opno))) return IsA(node, Const);
  return std::ranges::all_of(pg::items<Node>(function ? function->args : op->args), foldable);
}

// The arguments after the first, if all are constants other than NULL.
std::optional<std::vector<double>> parameters_of(const Aggref& call) {
  std::vector<double> values;
  for (int i = 1; i < list_length(call.aggargtypes); ++i) {
    Node* argument = pg::node(list_nth_node(TargetEntry, call.args, i)->expr);
    if (!foldable(argument)) return std::nullopt;
    Node* folded = pg::call(eval_const_expressions, nullptr, argument);
    const Const* constant = IVM_AS(Const, folded);
    if (constant == nullptr || constant->constisnull) return std::nullopt;
    values.push_back(DatumGetFloat8(constant->constvalue));
  }
  return values;
}

Scalar literal(double value) {
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
  return "'" + std::string(digits.data(), end) + "'::pg_catalog.float8";
}

}  // namespace

bool accumulable_sketch(const Aggref& call) {
  if (pg::call(get_func_namespace, call.aggfnoid) != pg::call(get_namespace_oid, "ivm", /*missing_ok=*/true))
    return false;
  const std::string name = pg::call(get_func_name, call.aggfnoid);
  if (name != "sketch" && name != "sketch_merge" && name != "approx_percentile") return false;
  // Aggregation::add_distinct_rows() handles DISTINCT only for an aggregate with one argument.
  return (call.aggdistinct == NIL || list_length(call.aggargtypes) == 1) && parameters_of(call).has_value();
}

Scalar Accumulators::sketch(const Aggref& call, const Scalar& value) {
  const std::string name = pg::call(get_func_name, call.aggfnoid);
  if (name == "sketch_merge") return primitive(Kind::kSketchMerge, "ivm.sketch_merge", {value}, call.aggtype);

  // Bad parameters are refused when the view is created. Otherwise the first write to an empty table would fail.
  const bool percentile = name == "approx_percentile";
  const std::vector<double> parameters = parameters_of(call).value();
  if (percentile) Sketch::check_fraction(parameters[0]);
  const int bits =
      parameters.size() > (percentile ? 1 : 0) ? Sketch::bits_for(parameters.back()) : Sketch::kDefaultBits;
  Exprs args{value};
  if (bits != Sketch::kDefaultBits) args.push_back(literal(parameters.back()).typed(context_.type(FLOAT8OID)));

  const Oid type = pg::call([&] {
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("sketch"),
                           ObjectIdGetDatum(get_func_namespace(call.aggfnoid)));
  });
  const Scalar summary = primitive(Kind::kSketch, "ivm.sketch", args, type);
  return percentile ? ("ivm.quantile(" + summary + ", " + literal(parameters[0]) + ")").typed(context_.type(FLOAT8OID))
                    : summary;
}

}  // namespace ivm::frontend
