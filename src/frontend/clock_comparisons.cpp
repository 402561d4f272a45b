// Rewrites the usual ways of writing a time window into plain comparisons of a column with the clock, which an index on
// that column can serve. Every rewrite gives the same result as the original, unless that overflows.
#include <algorithm>
#include <numeric>

#include "frontend/clock.hpp"
#include "frontend/context.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "parser/parse_oper.h"
}

namespace ivm::frontend {
namespace {

Node* operation(const std::string& name, Node* left, Node* right) {
  return pg::call([&] {
    List* qualified = lappend(lappend(NIL, makeString(pstrdup("pg_catalog"))), makeString(pstrdup(name.c_str())));
    return pg::node(make_op(make_parsestate(nullptr), qualified, left, right, nullptr, -1));
  });
}

Node* operand_at(const OpExpr& op, int position) { return pg::node(list_nth(op.args, position)); }

// A comparison, written with the operand of interest on the left.
struct Sides {
  Node *left, *right;
  std::string name;  // of the operator

  Sides swapped() const {
    const bool ordered = name != "=" && name != "<>";
    return {right, left, ordered ? (name[0] == '<' ? ">" : "<") + name.substr(1) : name};
  }
};

Node* interval_of(int32 days, int64 microseconds) {
  auto* length = pg::allocate<Interval>();
  *length = {microseconds, days, 0};
  return pg::call([&] {
    return pg::node(makeConst(INTERVALOID, -1, InvalidOid, sizeof(Interval), PointerGetDatum(length), false, false));
  });
}

// The length of a constant interval in microseconds, as a constant. Comparisons of intervals count a day as 24 hours
// and a month as 30 days, whereas adding them to a time goes by the calendar. `calendar_units` says whether it may have
// days, and months. Returns null for any other expression.
enum class CalendarUnits { kNone, kDays, kAll };
Node* fixed_length(Node* node, CalendarUnits calendar_units) {
  if (pg::contains(node, T_SubLink)) return nullptr;
  Node* folded = pg::call(eval_const_expressions, nullptr, node);
  const Const* constant = IVM_AS(Const, folded);
  if (constant == nullptr || constant->constisnull || constant->consttype != INTERVALOID) return nullptr;
  constexpr int64 kMostDays = 100'000;
  const Interval& span = *DatumGetIntervalP(constant->constvalue);
  const int64 days = int64{span.month} * DAYS_PER_MONTH + span.day;
  if ((span.month != 0 && calendar_units != CalendarUnits::kAll) ||
      (span.day != 0 && calendar_units == CalendarUnits::kNone) || std::abs(days) > kMostDays ||
      std::abs(span.time / USECS_PER_DAY) > kMostDays)
    return nullptr;
  return interval_of(0, days * USECS_PER_DAY + span.time);
}

Node* whole_days(Node* node) {
  return IsA(node, Const) && castNode(Const, node)->consttype == INT4OID ? node : nullptr;
}

// `clock - x < distance` is `x > clock - distance`, and `x - clock < distance` is `x < clock + distance`.
Node* from_distance(const Sides& sides) {
  const OpExpr* difference = IVM_AS(OpExpr, sides.left);
  const Oid function = difference != nullptr ? pg::call(get_opcode, difference->opno) : InvalidOid;
  if (function != F_DATE_MI && function != F_TIMESTAMP_MI && function != F_TIMESTAMPTZ_MI) return nullptr;
  Node *first = operand_at(*difference, 0), *second = operand_at(*difference, 1);
  if (reads_only_clock(first) == reads_only_clock(second)) return nullptr;
  Node* distance = function == F_DATE_MI ? whole_days(sides.right) : fixed_length(sides.right, CalendarUnits::kAll);
  if (distance == nullptr) return nullptr;
  return reads_only_clock(first) ? operation(sides.swapped().name, second, operation("-", first, distance))
                                 : operation(sides.name, first, operation("+", second, distance));
}

// The value of a condition on constants, if it has one.
std::optional<bool> truth_of(Node* condition) {
  if (pg::contains(condition, T_SubLink)) return std::nullopt;
  Node* folded = pg::call(eval_const_expressions, nullptr, condition);
  const Const* constant = IVM_AS(Const, folded);
  return constant && !constant->constisnull ? std::optional(DatumGetBool(constant->constvalue)) : std::nullopt;
}

// If the node is a measure of an interval that never falls as the interval grows, returns that interval. An example is
// `floor(extract(epoch FROM now() - at) / 3600)`.
Node* measured_interval(Node* node, const std::function<bool(Node*)>& is_fixed) {
  const auto is_any = [](const std::string& name, std::initializer_list<const char*> names) {
    return std::ranges::count(names, name) > 0;
  };
  if (is_fixed(node)) return nullptr;
  if (const OpExpr* op = IVM_AS(OpExpr, node);
      op && built_in(op->opno) && pg::call(get_opname, op->opno) == std::string("/")) {
    Node* interval = measured_interval(operand_at(*op, 0), is_fixed);
    Const* one = pg::call([] { return makeConst(INT4OID, -1, InvalidOid, 4, Int32GetDatum(1), false, true); });
    return interval != nullptr && truth_of(operation(">=", operand_at(*op, 1), pg::node(one))) == true ? interval
                                                                                                       : nullptr;
  }
  const FuncExpr* call = IVM_AS(FuncExpr, node);
  if (call == nullptr || !built_in(call->funcid) || call->args == NIL) return nullptr;
  const std::string name = pg::call(get_func_name, call->funcid);
  Node* argument = pg::node(llast(call->args));
  if (call->funcid == F_EXTRACT_TEXT_INTERVAL || call->funcid == F_DATE_PART_TEXT_INTERVAL)
    return is_any(word_in(pg::node(linitial(call->args))), {"epoch", "day", "days"}) && !is_fixed(argument) ? argument
                                                                                                            : nullptr;
  const bool rounds = is_any(name, {"int4", "int8", "numeric", "float8", "floor", "ceil", "ceiling", "round", "trunc"});
  return rounds && list_length(call->args) == 1 ? measured_interval(argument, is_fixed) : nullptr;
}

Node* replaced(Node* tree, const Node* part, Node* value) {
  return tree == part ? value : pg::map_children(tree, [&](Node* child) { return replaced(child, part, value); });
}

// `extract(day FROM clock - x) <= 7` is `clock - x < '8 days'`. The length at which the condition turns is found by
// bisection, with the server's own arithmetic, so it is exact to the microsecond.
Node* from_measure(const Sides& sides, const std::function<bool(Node*)>& is_fixed) {
  Node* interval = sides.name == "=" || sides.name == "<>" ? nullptr : measured_interval(sides.left, is_fixed);
  if (interval == nullptr || from_distance({interval, interval_of(0, 0), "<"}) == nullptr) return nullptr;
  const auto holds_at = [&](int64 length) {
    // The difference of two times has its whole days apart from the rest.
    Node* value = interval_of(static_cast<int32>(length / USECS_PER_DAY), length % USECS_PER_DAY);
    return truth_of(operation(sides.name, replaced(sides.left, interval, value), sides.right));
  };
  // The seconds of 60 years still fit an integer.
  int64 longer = 60 * 365 * USECS_PER_DAY, shorter = -longer;
  const std::optional<bool> at_longer = holds_at(longer);
  if (!at_longer || holds_at(shorter) == at_longer) return nullptr;
  while (longer - shorter > 1) {
    const int64 middle = std::midpoint(shorter, longer);
    (holds_at(middle) == at_longer ? longer : shorter) = middle;
  }
  return operation(*at_longer ? ">=" : "<", interval, interval_of(0, longer));
}

// `x + offset < clock` is `x < clock - offset`.
Node* from_offset(const Sides& sides) {
  const OpExpr* sum = IVM_AS(OpExpr, sides.left);
  if (sum == nullptr || list_length(sum->args) != 2 || !reads_only_clock(sides.right) ||
      sum->opresulttype != pg::call(exprType, sides.right))
    return nullptr;
  const Oid function = pg::call(get_opcode, sum->opno);
  Node* offset = operand_at(*sum, 1);
  if (function == F_DATE_PLI || function == F_DATE_MII) {
    offset = whole_days(offset);
  } else if (function == F_TIMESTAMP_PL_INTERVAL || function == F_TIMESTAMP_MI_INTERVAL) {
    offset = fixed_length(offset, CalendarUnits::kDays);
  } else if (function == F_TIMESTAMPTZ_PL_INTERVAL || function == F_TIMESTAMPTZ_MI_INTERVAL) {
    offset = fixed_length(offset, CalendarUnits::kNone);
  } else {
    offset = nullptr;
  }
  if (offset == nullptr) return nullptr;
  const bool adds = std::string_view(pg::call(get_opname, sum->opno)) == "+";
  return operation(sides.name, operand_at(*sum, 0), operation(adds ? "-" : "+", sides.right, offset));
}

// `x::timestamptz < clock` is `x < clock`, since the operator for two different types makes the same conversion.
Node* from_cast(const Sides& sides) {
  const Oid function = function_of(sides.left);
  const bool widens =
      function == F_TIMESTAMPTZ_TIMESTAMP || function == F_TIMESTAMPTZ_DATE || function == F_TIMESTAMP_DATE;
  if (!widens || !reads_only_clock(sides.right) || pg::call(exprType, sides.left) != pg::call(exprType, sides.right))
    return nullptr;
  return operation(sides.name, pg::node(linitial(castNode(FuncExpr, sides.left)->args)), sides.right);
}

// `period @> clock` compares the clock with the two ends of the range.
Node* from_containment(Node* range, Node* clock) {
  const auto call = [&](Oid function, Oid result) {
    return pg::call([&] {
      return pg::node(makeFuncExpr(function, result, lappend(NIL, copyObjectImpl(range)), InvalidOid, InvalidOid,
                                   COERCE_EXPLICIT_CALL));
    });
  };
  const auto logic = [](BoolExprType kind, std::initializer_list<Node*> operands) {
    List* list = NIL;
    for (Node* operand : operands) list = pg::call(lappend, list, operand);
    return pg::node(pg::call(makeBoolExpr, kind, list, -1));
  };
  const auto is_within = [&](Oid end, Oid is_infinite, Oid is_included, const std::string& name) {
    const auto compared = [&](const std::string& op) {
      return operation(op, call(end, pg::call(exprType, clock)), pg::copy(clock));
    };
    return logic(OR_EXPR, {call(is_infinite, BOOLOID), compared(name),
                           logic(AND_EXPR, {call(is_included, BOOLOID), compared("=")})});
  };
  return logic(AND_EXPR, {logic(NOT_EXPR, {call(F_ISEMPTY_ANYRANGE, BOOLOID)}),
                          is_within(F_LOWER_ANYRANGE, F_LOWER_INF_ANYRANGE, F_LOWER_INC_ANYRANGE, "<"),
                          is_within(F_UPPER_ANYRANGE, F_UPPER_INF_ANYRANGE, F_UPPER_INC_ANYRANGE, ">")});
}

bool is_time_range(Node* node) {
  const Oid type = pg::call(exprType, node);
  return type == TSTZRANGEOID || type == TSRANGEOID || type == DATERANGEOID;
}

}  // namespace

Node* with_clock_on_one_side(Node* node, const std::function<bool(Node*)>& is_fixed) {
  const OpExpr* op = IVM_AS(OpExpr, node);
  if (op == nullptr || !built_in(op->opno) || list_length(op->args) != 2 || op->opresulttype != BOOLOID) return nullptr;
  const Sides written{operand_at(*op, 0), operand_at(*op, 1), pg::call(get_opname, op->opno)};
  const Oid function = pg::call(get_opcode, op->opno);
  if (function == F_RANGE_CONTAINS_ELEM || function == F_ELEM_CONTAINED_BY_RANGE) {
    const Sides sides = function == F_RANGE_CONTAINS_ELEM ? written : written.swapped();
    // The rewrite would be wrong for a NULL, which a call without arguments never gives.
    const bool plain =
        from_moment(sides.right) != nullptr && is_time_range(sides.left) && !pg::contains(sides.left, T_SubLink);
    return plain ? from_containment(sides.left, sides.right) : nullptr;
  }
  if (!std::set<std::string>{"<", "<=", "=", "<>", ">=", ">"}.contains(written.name)) return nullptr;
  for (const Sides& sides : {written, written.swapped()}) {
    if (is_fixed(sides.left) || reads_only_clock(sides.left)) continue;
    for (const auto rewrite : {from_distance, from_offset, from_cast}) {
      if (Node* result = rewrite(sides)) return result;
    }
    if (Node* result = from_measure(sides, is_fixed)) return result;
  }
  return nullptr;
}

}  // namespace ivm::frontend
