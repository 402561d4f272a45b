// Finds the plain comparisons that follow from other ways to write an interval, so that indexes can serve a join by it.
#include <algorithm>

#include "algebra/form.hpp"
#include "frontend/scope.hpp"
#include "optimize/bounds.hpp"

namespace ivm::frontend {
using algebra::Comparison;
using algebra::Form;
using algebra::Scale;

namespace {

Scalar at_most(const Scalar& lesser, const Scalar& greater) {
  return Scalar::compare({lesser, greater, " OPERATOR(pg_catalog.<=) ", "", " OPERATOR(pg_catalog.>) "});
}

bool is_instant(const Scalar& value) {
  return value.type->relabel.empty() && value.type->scale >= Scale::kDate && value.type->scale <= Scale::kTimestampTz;
}

// The value, or for NULL one beyond which its type has none. Empty if that is not known.
Scalar open_ended(const Scalar& value, bool is_upper) {
  if (is_instant(value))
    return ("COALESCE(" + value + (is_upper ? ", 'infinity')" : ", '-infinity')")).typed(value.type);
  if (value.type->scale != Scale::kInteger) return {};
  return ("COALESCE(" + value + (is_upper ? ", 9223372036854775807)" : ", -9223372036854775808)"))
      .typed(algebra::bigint());
}

// For `at < valid_to OR valid_to IS NULL`, if another condition keeps `at` from being NULL. Otherwise it is empty.
Scalar bound_of_open_end(const Form& either, const Exprs& others) {
  for (size_t i = 0; i < 2 && either.operands.size() == 2; ++i) {
    const Form* test = algebra::form_of(either.operands[i], Form::Kind::kIsNull);
    const Comparison* own = either.operands[1 - i].equality ? nullptr : either.operands[1 - i].as_comparison();
    if (test == nullptr || own == nullptr || own->local_time || !own->infix.starts_with(" ") || !own->suffix.empty())
      continue;
    const std::optional<optimize::Inequality> inequality = optimize::inequality_of(*own);
    if (!inequality) continue;
    const Scalar &lesser = inequality->lesser, &greater = inequality->greater;
    const bool is_upper = greater.sql() == test->operands[0].sql();
    const Scalar &end = is_upper ? greater : lesser, &value = is_upper ? lesser : greater;
    const auto rejects_null = [&](const Scalar& other) {
      return std::ranges::any_of(algebra::operands_of(other), [&](const Scalar& e) { return e.sql() == value.sql(); });
    };
    if (end.sql() != test->operands[0].sql() || !std::ranges::any_of(others, rejects_null)) continue;
    if (const Scalar limit = open_ended(end, is_upper); !limit.empty())
      return is_upper ? at_most(value, limit) : at_most(limit, value);
  }
  return {};
}

// OVERLAPS casts dates to instants.
Node* without_date_cast(Node* node) {
  const FuncExpr* cast = IVM_AS(FuncExpr, node);
  const bool is_cast = cast != nullptr && (cast->funcid == F_TIMESTAMPTZ_DATE || cast->funcid == F_TIMESTAMP_DATE);
  return is_cast ? pg::node(linitial(cast->args)) : node;
}

}  // namespace

// OVERLAPS takes the ends of a period in either order, and ignores one that is NULL, as LEAST and GREATEST do.
Exprs Scope::bounds_of_overlap(const FuncExpr& call) {
  if (!built_in(call.funcid) || list_length(call.args) != 4 ||
      std::string_view(pg::call(get_func_name, call.funcid)) != "overlaps")
    return {};
  Exprs ends;
  for (Node* argument : pg::items<Node>(call.args)) ends.push_back(translate(without_date_cast(argument)));
  const auto fits = [&](const Scalar& end) { return is_instant(end) && end.type->oid == ends[0].type->oid; };
  if (!std::ranges::all_of(ends, fits)) return {};
  const auto end_of = [&](const char* function, size_t first) {
    return (function + ends[first] + ", " + ends[first + 1] + ")").typed(context_.type(ends[0].type->oid));
  };
  // A date that a zone has skipped starts at the same instant as the next. The last date of all is no instant.
  const auto upper_end = [&](size_t first) {
    Scalar end = end_of("GREATEST(", first);
    if (end.type->scale != Scale::kDate) return end;
    return ("NULLIF(" + end + ", '5874897-12-31') + 1").typed(end.type);
  };
  return {at_most(end_of("LEAST(", 0), upper_end(2)), at_most(end_of("LEAST(", 2), upper_end(0))};
}

void Scope::add_interval_bounds(std::span<Node*> nodes, Exprs& conjuncts) {
  // After GROUP BY, the parts of a condition need not have values.
  if (!builder_.uses(algebra::CostRule::kJoinRanges) || !values_by_equality_.empty()) return;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (conjuncts[i].columns().size() < 2 || conjuncts[i].fragile) continue;
    Exprs implied;
    if (const FuncExpr* call = IVM_AS(FuncExpr, nodes[i])) {
      implied = bounds_of_overlap(*call);
    } else if (Node* denied = is_notclause(nodes[i]) ? pg::node(get_notclausearg(nodes[i])) : nullptr;
               denied != nullptr && is_orclause(denied) && conjuncts[i].hazards.empty()) {
      for (const Node* arm : pg::items<Node>(castNode(BoolExpr, denied)->args)) {
        const Scalar own = translate(arm);
        if (const Comparison* comparison = own.equality ? nullptr : own.as_comparison())
          implied.push_back(comparison->negated_with(comparison->left, comparison->right));
      }
    } else if (const Form* either = algebra::form_of(conjuncts[i], Form::Kind::kOr);
               either != nullptr && conjuncts[i].hazards.empty()) {
      if (const Scalar bound = bound_of_open_end(*either, conjuncts); !bound.empty()) implied.push_back(bound);
      // The bound serves both arms, so they need no branches.
      if (!implied.empty()) conjuncts[i].form = nullptr;
    }
    conjuncts.insert(conjuncts.end(), implied.begin(), implied.end());
  }
}

}  // namespace ivm::frontend
