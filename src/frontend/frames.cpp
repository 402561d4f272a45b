#include "frontend/frames.hpp"

#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "catalog/pg_language.h"
}

namespace ivm::frontend {
namespace {

using algebra::Distance;
using algebra::Distances;
using algebra::WindowRule;

// Null unless the expression is a constant that is not NULL.
const Const* constant_of(const Node* expression) {
  if (pg::contains(expression, T_Var) || pg::contains(expression, T_SubLink)) return nullptr;
  Node* folded = pg::call(eval_const_expressions, nullptr, pg::node(expression));
  const Const* value = IVM_AS(Const, folded);
  return value != nullptr && !value->constisnull ? value : nullptr;
}

Distance counted(Distance::Unit unit, int64 count) {
  constexpr int64 kMoreThanAnyTable = int64{1} << 48U;
  return count < 0 || count > kMoreThanAnyTable ? Distance() : Distance{.unit = unit, .count = count};
}

// The distance of CURRENT ROW.
Distance no_distance(const Frame& frame) {
  return counted(frame.has(FRAMEOPTION_ROWS) ? Distance::Unit::kRows : Distance::Unit::kGroups, 0);
}

Distance range_of(const Frame& frame, const Frame::Bound& bound, const Const& offset) {
  return {.unit = Distance::Unit::kRange,
          .in_range = bound.in_range,
          .collation = frame.collation,
          .offset = pg::call(nodeToString, static_cast<const void*>(&offset))};
}

Distance distance_of(const Frame& frame, const Frame::Bound& bound) {
  const Const* offset = constant_of(bound.offset);
  if (offset == nullptr) return {};
  return frame.has(FRAMEOPTION_RANGE) ? range_of(frame, bound, *offset)
                                      : counted(no_distance(frame).unit, DatumGetInt64(offset->constvalue));
}

// Adding months to timestamps does not keep their order, since 30 and 31 January both give 28 February. Nor does adding
// days where a zone changes its offset. The server never moves a frame backwards, so the bound of a row then depends on
// the rows just before it. Returns the microseconds within which those lie, or 0 for any other bound.
int64 disorder_of(const Frame::Bound& bound) {
  const bool zoned = bound.in_range == F_IN_RANGE_TIMESTAMPTZ_TIMESTAMPTZ_INTERVAL_BOOL_BOOL;
  if (!zoned && bound.in_range != F_IN_RANGE_TIMESTAMP_TIMESTAMP_INTERVAL_BOOL_BOOL) return 0;
  const Const* offset = constant_of(bound.offset);
  if (offset == nullptr) return 0;
  const Interval& span = *DatumGetIntervalP(offset->constvalue);
  return span.month != 0 ? 4 * USECS_PER_DAY : span.day != 0 && zoned ? 27 * USECS_PER_HOUR : 0;
}

// An offset such as '1 month -30 days' may lead in either direction.
bool has_mixed_signs(const Frame::Bound& bound) {
  const Const* offset = bound.offset != nullptr ? constant_of(bound.offset) : nullptr;
  if (offset == nullptr || offset->consttype != INTERVALOID) return false;
  const Interval& span = *DatumGetIntervalP(offset->constvalue);
  return span.month < 0 || span.day < 0 || span.time < 0;
}

Distance range_of(const Frame& frame, const Frame::Bound& bound, Interval span) {
  const Const* offset =
      pg::call(makeConst, INTERVALOID, -1, InvalidOid, int{sizeof span}, IntervalPGetDatum(&span), false, false);
  return range_of(frame, bound, *offset);
}

// Widens the reach by the disorder of a FOLLOWING bound. A frame that reaches back has those rows within reach already.
void allow_for_disorder(const Frame& frame, const Frame::Bound& bound, WindowRule& rule) {
  const int64 disorder = disorder_of(bound);
  if (disorder == 0) return;
  rule.behind.push_back(range_of(frame, bound, Interval{.time = disorder, .day = 0, .month = 0}));
  Interval wider = *DatumGetIntervalP(constant_of(bound.offset)->constvalue);
  rule.ahead.push_back(__builtin_add_overflow(wider.time, disorder, &wider.time) ? Distance()
                                                                                 : range_of(frame, bound, wider));
}

// Even a range that leaves out the current row has its peers if the sort key is NULL.
Distances reach_of(const Frame& frame, const Frame::Bound& bound, int unbounded, int outwards) {
  if (frame.has(unbounded)) return {{}};
  if (frame.has(outwards)) return {distance_of(frame, bound)};
  return frame.has(FRAMEOPTION_ROWS) ? Distances() : Distances{no_distance(frame)};
}

WindowRule from_frame(const Frame& frame) {
  WindowRule rule{
      .behind = reach_of(frame, frame.start, FRAMEOPTION_START_UNBOUNDED_PRECEDING, FRAMEOPTION_START_OFFSET_PRECEDING),
      .ahead = reach_of(frame, frame.end, FRAMEOPTION_END_UNBOUNDED_FOLLOWING, FRAMEOPTION_END_OFFSET_FOLLOWING)};
  if (frame.has(FRAMEOPTION_START_OFFSET_FOLLOWING)) allow_for_disorder(frame, frame.start, rule);
  if (frame.has(FRAMEOPTION_END_OFFSET_FOLLOWING)) allow_for_disorder(frame, frame.end, rule);
  return rule;
}

WindowRule carried(WindowRule::Kind kind) { return {.kind = kind, .behind = {}, .ahead = {}}; }

WindowRule shifted(const WindowFunc& call, bool backwards) {
  int64 rows = 1;
  if (list_length(call.args) > 1) {
    const Const* offset = constant_of(pg::node(lsecond(call.args)));
    if (offset == nullptr) return {};
    rows = DatumGetInt32(offset->constvalue);
  }
  WindowRule rule = carried(WindowRule::Kind::kFromFrame);
  ((rows >= 0) == backwards ? rule.behind : rule.ahead).push_back(counted(Distance::Unit::kRows, std::abs(rows)));
  return rule;
}

// The rule for first_value(). Mirrored, it is that for last_value().
WindowRule first_of_frame(const Frame& frame) {
  WindowRule rule = from_frame(frame);
  if (frame.has(FRAMEOPTION_EXCLUSION | FRAMEOPTION_END_OFFSET_PRECEDING)) return rule;
  if (frame.has(FRAMEOPTION_START_UNBOUNDED_PRECEDING)) return carried(WindowRule::Kind::kFirstValue);
  // The frame has the current row, so no later one can be its first.
  if (!frame.has(FRAMEOPTION_START_OFFSET_FOLLOWING)) {
    rule.ahead.clear();
  } else if (!frame.has(FRAMEOPTION_RANGE) && frame.has(FRAMEOPTION_END_UNBOUNDED_FOLLOWING)) {
    rule.ahead = {distance_of(frame, frame.start)};
  }
  return rule;
}

WindowRule last_of_frame(const Frame& frame) {
  if (frame.is_irregular()) return from_frame(frame);
  WindowRule rule = first_of_frame(frame.mirrored());
  if (rule.kind == WindowRule::Kind::kFirstValue) rule.kind = WindowRule::Kind::kLastValue;
  std::swap(rule.behind, rule.ahead);
  return rule;
}

// The built-in sums that have a state of their own, although adding to their value gives the same.
std::optional<WindowRule::Transition> sum_transition(Oid aggregate) {
  switch (aggregate) {
    case F_SUM_INT8:
      return WindowRule::Transition{.function = F_NUMERIC_ADD, .cast = F_NUMERIC_INT8};
    case F_SUM_NUMERIC:
      return WindowRule::Transition{.function = F_NUMERIC_ADD};
    case F_SUM_INTERVAL:
      return WindowRule::Transition{.function = F_INTERVAL_PL};
    default:
      return std::nullopt;
  }
}

// A function in C may insist on being called by the server's own aggregation.
bool is_in_c(Oid function) {
  bool result = true;
  pg::scan_catalog(
      ProcedureRelationId, ProcedureOidIndexId, {{Anum_pg_proc_oid, function}},
      [&](HeapTuple tuple, TupleDesc) { result = pg::form<FormData_pg_proc>(tuple).prolang == ClanguageId; });
  return result || function == F_RANGE_INTERSECT_AGG_TRANSFN || function == F_MULTIRANGE_INTERSECT_AGG_TRANSFN;
}

// No value unless the aggregate's value is all of its state.
std::optional<WindowRule::Transition> transition_of(const WindowFunc& call) {
  if (auto sum = sum_transition(call.winfnoid)) return sum;
  WindowRule::Transition result{.collation = call.inputcollid};
  pg::scan_catalog(AggregateRelationId, AggregateFnoidIndexId, {{Anum_pg_aggregate_aggfnoid, call.winfnoid}},
                   [&](HeapTuple tuple, TupleDesc columns) {
                     const auto& aggregate = pg::form<FormData_pg_aggregate>(tuple);
                     if (aggregate.aggfinalfn == InvalidOid) result.function = aggregate.aggtransfn;
                     bool null = true;
                     const Datum initial =
                         pg::call([&] { return heap_getattr(tuple, Anum_pg_aggregate_agginitval, columns, &null); });
                     if (!null) result.initial = pg::call([&] { return TextDatumGetCString(initial); });
                   });
  if (result.function == InvalidOid || is_in_c(result.function)) return std::nullopt;
  // A strict function starts from the first value, and stays NULL once it has returned that. A stored NULL would not
  // say which of the two applies. The built-in ones never return NULL.
  if (!built_in(call.winfnoid) && !result.initial && pg::call(func_strict, result.function)) return std::nullopt;
  return result;
}

WindowRule of_aggregate(const WindowFunc& call, const Frame& frame) {
  WindowRule rule = from_frame(frame);
  const auto transition = frame.is_prefix() && !frame.is_irregular() ? transition_of(call) : std::nullopt;
  const Distance end = frame.has(FRAMEOPTION_END_OFFSET) ? distance_of(frame, frame.end) : no_distance(frame);
  if (!transition || end.unit == Distance::Unit::kUnbounded) return rule;
  rule.kind = WindowRule::Kind::kRunning;
  rule.transition = *transition;
  rule.transition.end = end;
  rule.transition.end_precedes = frame.has(FRAMEOPTION_END_OFFSET_PRECEDING);
  rule.behind = rule.transition.end_precedes ? Distances{end} : Distances();
  return rule;
}

WindowRule of_function(const WindowFunc& call, const Frame& frame) {
  if (has_mixed_signs(frame.start) || has_mixed_signs(frame.end)) return {};
  if (call.winagg) return of_aggregate(call, frame);
  const std::string name = built_in(call.winfnoid) ? pg::call(get_func_name, call.winfnoid) : "";
  if (name == "row_number") return carried(WindowRule::Kind::kRowNumber);
  if (name == "rank") return carried(WindowRule::Kind::kRank);
  if (name == "dense_rank") return carried(WindowRule::Kind::kDenseRank);
  if (name == "lag" || name == "lead") return shifted(call, /*backwards=*/name == "lag");
  if (name == "first_value") return first_of_frame(frame);
  if (name == "last_value") return last_of_frame(frame);
  return name == "nth_value" ? from_frame(frame) : WindowRule();
}

}  // namespace

Frame::Frame(const WindowClause& clause)
    : options(clause.frameOptions),
      start{clause.startOffset, clause.startInRangeFunc},
      end{clause.endOffset, clause.endInRangeFunc},
      collation(clause.inRangeColl) {}

Frame Frame::widened() const {
  WindowClause clause{};
  clause.frameOptions = FRAMEOPTION_RANGE | FRAMEOPTION_START_UNBOUNDED_PRECEDING |
                        FRAMEOPTION_END_UNBOUNDED_FOLLOWING | (options & FRAMEOPTION_EXCLUSION);
  return Frame(clause);
}

bool Frame::is_irregular() const {
  return disorder_of(start) != 0 || disorder_of(end) != 0 || has_mixed_signs(start) || has_mixed_signs(end);
}

bool Frame::is_prefix() const {
  return has(FRAMEOPTION_START_UNBOUNDED_PRECEDING) &&
         !has(FRAMEOPTION_END_UNBOUNDED_FOLLOWING | FRAMEOPTION_EXCLUSION);
}

bool Frame::is_whole() const {
  return has(FRAMEOPTION_START_UNBOUNDED_PRECEDING) && has(FRAMEOPTION_END_UNBOUNDED_FOLLOWING) &&
         !has(FRAMEOPTION_EXCLUSION);
}

Frame Frame::mirrored() const {
  constexpr std::array<std::pair<int, int>, 4> kOpposites{
      {{FRAMEOPTION_START_UNBOUNDED_PRECEDING, FRAMEOPTION_END_UNBOUNDED_FOLLOWING},
       {FRAMEOPTION_START_CURRENT_ROW, FRAMEOPTION_END_CURRENT_ROW},
       {FRAMEOPTION_START_OFFSET_PRECEDING, FRAMEOPTION_END_OFFSET_FOLLOWING},
       {FRAMEOPTION_START_OFFSET_FOLLOWING, FRAMEOPTION_END_OFFSET_PRECEDING}}};
  Frame result = *this;
  std::swap(result.start, result.end);
  result.options |= FRAMEOPTION_NONDEFAULT;
  for (const auto& [one, other] : kOpposites) {
    if (has(one) != has(other)) result.options ^= one | other;
  }
  return result;
}

algebra::Expr Frame::sql(const algebra::Expr& start_offset, const algebra::Expr& end_offset) const {
  if (!has(FRAMEOPTION_NONDEFAULT)) return {};
  const auto bound = [&](const algebra::Expr& offset, int preceding, int following, int current,
                         const char* unbounded) {
    if (has(preceding | following)) return "(" + offset + (has(preceding) ? ") PRECEDING" : ") FOLLOWING");
    return algebra::Expr(has(current) ? "CURRENT ROW" : unbounded);
  };
  const char* unit = has(FRAMEOPTION_ROWS) ? " ROWS" : has(FRAMEOPTION_GROUPS) ? " GROUPS" : " RANGE";
  const char* exclusion = has(FRAMEOPTION_EXCLUDE_CURRENT_ROW) ? " EXCLUDE CURRENT ROW"
                          : has(FRAMEOPTION_EXCLUDE_GROUP)     ? " EXCLUDE GROUP"
                          : has(FRAMEOPTION_EXCLUDE_TIES)      ? " EXCLUDE TIES"
                                                               : "";
  return unit + algebra::Expr(" BETWEEN ") +
         bound(start_offset, FRAMEOPTION_START_OFFSET_PRECEDING, FRAMEOPTION_START_OFFSET_FOLLOWING,
               FRAMEOPTION_START_CURRENT_ROW, "UNBOUNDED PRECEDING") +
         " AND " +
         bound(end_offset, FRAMEOPTION_END_OFFSET_PRECEDING, FRAMEOPTION_END_OFFSET_FOLLOWING,
               FRAMEOPTION_END_CURRENT_ROW, "UNBOUNDED FOLLOWING") +
         exclusion;
}

WindowRule rule_for(const WindowFunc& call, const Frame& frame, pg::Callback<algebra::Col(const void*)> column_of) {
  WindowRule rule = of_function(call, frame);
  if (rule.kind == WindowRule::Kind::kFromFrame) return rule;
  for (const Node* argument : pg::items<Node>(call.args)) {
    // The server passes named arguments in another order than they are written in.
    if (IsA(argument, NamedArgExpr)) return from_frame(frame);
    rule.arguments.push_back(
        IsA(argument, Const)
            ? WindowRule::Argument{.constant = pg::call(nodeToString, static_cast<const void*>(argument))}
            : WindowRule::Argument{.col = column_of(argument)});
  }
  if (call.aggfilter != nullptr) rule.transition.filter = column_of(call.aggfilter);
  return rule;
}

}  // namespace ivm::frontend
