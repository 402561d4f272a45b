#include "operators/window_values.hpp"

#include "pg/nodes.hpp"

namespace ivm::operators {
namespace {

using RuleKind = algebra::WindowRule::Kind;
using DistanceUnit = algebra::Distance::Unit;

rows::Value argument_in(const WindowFunctions::Argument& argument, rows::Row row) {
  return argument.column ? row[*argument.column] : argument.constant;
}

// Whether the function has one value in a partition, which does not follow from the rows before.
bool is_of_partition(const algebra::WindowRule& rule) {
  return rule.kind == RuleKind::kLastValue || rule.kind == RuleKind::kRowCount;
}

rows::Value next_rank(rows::Value rank, const algebra::WindowRule& rule) {
  const int64 own = DatumGetInt64(rank.datum);
  return {Int64GetDatum(rule.cap != 0 && own == rule.cap ? own : own + 1), false};
}

}  // namespace

WindowFunctions::WindowFunctions(const algebra::Rel& rel, const WindowLayout& layout) {
  const auto& all = rel.as<algebra::Window>()->functions;
  std::vector<size_t> sequence(all.size());
  std::iota(sequence.begin(), sequence.end(), 0);
  std::stable_partition(sequence.begin(), sequence.end(),
                        [&](size_t i) { return all[i].rule.kind == RuleKind::kRowNumber; });
  for (const size_t i : sequence) {
    const algebra::WindowRule& rule = all[i].rule;
    const size_t peer_keys = all[i].order.size();
    for (const algebra::Distance& distance : rule.ahead) ahead.push_back(reach_of(distance, peer_keys));
    for (const algebra::Distance& distance : rule.behind) {
      behind.push_back(reach_of(distance, peer_keys));
      if (rule.kind == RuleKind::kFromFrame) frames_behind.push_back(behind.back());
    }
    if (rule.kind == RuleKind::kFromFrame) continue;
    Function function{rule, layout.passed + i, peer_keys};
    for (const algebra::WindowRule::Argument& argument : rule.arguments) {
      if (argument.col != 0) {
        const size_t column = algebra::position(rel.cols, argument.col);
        function.arguments.push_back({column, {}, layout.shape->columns()[column].type});
      } else {
        const Const& value = constant(argument.constant);
        function.arguments.push_back({std::nullopt, {value.constvalue, value.constisnull}, value.consttype});
      }
    }
    if (rule.transition.filter != 0) function.filter = algebra::position(rel.cols, rule.transition.filter);
    function.end = reach_of(rule.transition.end, peer_keys);
    carried.push_back(std::move(function));
  }
}

bool WindowFunctions::numbers_ties() const {
  return std::ranges::any_of(carried, [](const Function& function) {
    return (function.rule.kind == RuleKind::kRowNumber && function.rule.cap == 0) ||
           (function.rule.kind == RuleKind::kRunning && function.end.unit == DistanceUnit::kRows);
  });
}

const Const& WindowFunctions::constant(const std::string& text) const {
  const pg::Use lasting(memory_);
  return *static_cast<const Const*>(pg::call(stringToNode, text.c_str()));
}

WindowFunctions::Reach WindowFunctions::reach_of(const algebra::Distance& distance, size_t peer_keys) const {
  const Datum offset = distance.unit == DistanceUnit::kRange ? constant(distance.offset).constvalue : 0;
  return {distance.unit, distance.count, peer_keys, distance.in_range, distance.collation, offset};
}

WindowValues::WindowValues(const WindowFunctions& functions, const WindowLayout& layout, WindowRows& rows)
    : functions_(functions), layout_(layout), rows_(rows) {
  for (const WindowFunctions::Function& function : functions.carried) {
    states_.push_back({function});
    if (function.rule.is_ranking()) states_.back().initial = {Int64GetDatum(0), false};
    if (function.rule.kind == RuleKind::kRunning) prepare_transition(states_.back());
  }
}

// A function in SQL or PL/pgSQL keeps plans in its FmgrInfo, so that must not outlast the transaction.
void WindowValues::prepare_transition(State& state) {
  const algebra::WindowRule::Transition& transition = state.function.rule.transition;
  const rows::Column& result = layout_.shape->columns()[state.function.column];
  std::vector<Oid> types;
  for (const WindowFunctions::Argument& argument : state.function.arguments) types.push_back(argument.type);
  const int count = static_cast<int>(types.size());
  const pg::Use lasting(lasting_);
  pg::call([&] {
    auto* info = static_cast<FmgrInfo*>(palloc(sizeof(FmgrInfo)));
    fmgr_info(transition.function, info);
    // A polymorphic function learns the types of its arguments from this expression.
    Expr* call = nullptr;
    build_aggregate_transfn_expr(types.data(), count, 0, false, result.type, transition.collation, transition.function,
                                 InvalidOid, &call, nullptr);
    fmgr_info_set_expr(pg::node(call), info);
    state.transition = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(count + 1)));
    InitFunctionCallInfoData(*state.transition, info, static_cast<short>(count + 1), transition.collation, nullptr,
                             nullptr);
    if (!transition.initial) return;
    Oid input = InvalidOid, parameter = InvalidOid;
    getTypeInputInfo(result.type, &input, &parameter);
    state.initial = {OidInputFunctionCall(input, pstrdup(transition.initial->c_str()), parameter, -1), false};
  });
}

// A range is tested as in the server's update_frameheadpos and update_frametailpos.
bool WindowValues::is_within(const WindowFunctions::Reach& reach, int side, int direction, int64 row, int64 other) {
  const WindowRows::Entry &own = rows_[row], &theirs = rows_[other];
  switch (reach.unit) {
    case DistanceUnit::kRows:
      return side * (other - row - direction * reach.count) <= 0;
    case DistanceUnit::kGroups:
      return side * (theirs.group[reach.peer_keys] - own.group[reach.peer_keys] - direction * reach.count) <= 0;
    case DistanceUnit::kUnbounded:
      return true;
    case DistanceUnit::kRange:
      break;
  }
  const store::SortColumn& key = layout_.order[0];
  const rows::Value base = own.row[key.column], value = theirs.row[key.column];
  if (base.null || value.null) return side * layout_.compare(0, theirs.row, own.row) <= 0;
  const auto [entry, is_new] = in_range_.try_emplace(reach.in_range);
  FmgrInfo* function = &entry->second;
  if (is_new) pg::call(fmgr_info_cxt, reach.in_range, function, static_cast<MemoryContext>(lasting_));
  const pg::Use temporary(*memory_);
  return DatumGetBool(pg::call(FunctionCall5Coll, function, reach.collation, value.datum, base.datum, reach.offset,
                               BoolGetDatum((direction < 0) != key.descending),
                               BoolGetDatum((side > 0) != key.descending)));
}

bool WindowValues::sees_ahead(int64 row, int64 other) {
  return std::ranges::any_of(functions_.ahead, [&](const auto& reach) { return is_within(reach, 1, 1, row, other); });
}

bool WindowValues::sees_behind(const std::vector<WindowFunctions::Reach>& distances, int64 row, int64 other) {
  return std::ranges::any_of(distances, [&](const auto& reach) { return is_within(reach, -1, -1, row, other); });
}

bool WindowValues::is_in_frame(const State& state, int64 row, int64 other) {
  return is_within(state.function.end, 1, state.function.rule.transition.end_precedes ? -1 : 1, row, other);
}

rows::Value WindowValues::copy(const State& state, rows::Value value) const {
  const pg::Use own(*memory_);
  return value.null ? value : rows::Value{layout_.shape->codec(state.function.column).copy(value.datum), false};
}

// Any stored row has the count from before the changes.
int64 WindowValues::count_rows(const State& state, std::span<const WindowChange> changes) {
  const rows::Row member = changes[0].row;
  int64 count = std::ranges::count(changes, WindowChange::Kind::kAdded, &WindowChange::kind) -
                std::ranges::count(changes, WindowChange::Kind::kRemoved, &WindowChange::kind);
  rows_.for_each_stored(member, layout_.partition_of(member), [&](rows::Row stored, const ItemPointerData&) {
    count += DatumGetInt64(stored.values[state.function.column]);
    return false;
  });
  return count;
}

void WindowValues::find_partition_values(std::span<WindowChange> changes) {
  for (State& state : states_) {
    if (state.function.rule.kind == RuleKind::kRowCount)
      state.value = {Int64GetDatum(count_rows(state, changes)), false};
  }
  bool started = false;
  for (State& state : states_) {
    if (state.function.rule.kind != RuleKind::kLastValue) continue;
    if (!std::exchange(started, true)) rows_.start(changes, changes.size());
    state.value = rows_.has(-1) ? copy(state, argument_in(state.function.arguments[0], rows_[-1].row)) : rows::Value();
  }
}

bool WindowValues::has_other_partition_values(rows::Row stored) const {
  return std::ranges::any_of(states_, [&](const State& state) {
    const size_t column = state.function.column;
    return is_of_partition(state.function.rule) &&
           !layout_.shape->same(column, state.value, stored[column], rows::Sameness::kImage);
  });
}

void WindowValues::start_at(int64 row) {
  const int64 before = row - 1;
  const bool is_first = !rows_.has(before);
  for (State& state : states_) {
    if (is_of_partition(state.function.rule)) continue;
    state.value = is_first ? state.initial : rows_[before].row[state.function.column];
    state.next = row;
    if (is_first || state.function.rule.kind != RuleKind::kRunning) continue;
    while (rows_.has(state.next - 1) && !is_in_frame(state, before, state.next - 1)) --state.next;
    while (rows_.has(state.next) && is_in_frame(state, before, state.next)) ++state.next;
  }
}

// As the server's advance_windowaggregate does it. Returns whether the state has a new value, which is then in the
// current memory context or in the row.
bool WindowValues::take_in(State& state, rows::Row row) {
  const WindowFunctions::Function& function = state.function;
  if (function.filter && (row.nulls[*function.filter] || !DatumGetBool(row.values[*function.filter]))) return false;
  const FunctionCallInfo call = state.transition;
  const bool strict = call->flinfo->fn_strict;
  for (size_t i = 0; i < function.arguments.size(); ++i) {
    rows::Value value = argument_in(function.arguments[i], row);
    if (value.null && strict) return false;
    if (const Oid cast = function.rule.transition.cast)
      value.datum = pg::call(OidFunctionCall1Coll, cast, InvalidOid, value.datum);
    call->args[i + 1] = {value.datum, value.null};
  }
  if (strict && state.value.null) {
    if (state.initial.null) state.value = {call->args[1].value, false};
    return state.initial.null;
  }
  call->args[0] = {state.value.datum, state.value.null};
  call->isnull = false;
  const Datum result = pg::call([&] { return FunctionCallInvoke(call); });
  // The copy is flat, so the next call cannot change it in place.
  state.value = call->isnull ? rows::Value() : rows::Value{layout_.shape->codec(function.column).copy(result), false};
  return true;
}

// A row may have any number of peers, so the states in between take turns in two contexts.
void WindowValues::take_in_frame(State& state, int64 row) {
  size_t changes = 0;
  for (; rows_.has(state.next) && is_in_frame(state, row, state.next); ++state.next) {
    pg::Arena& scratch = scratch_[changes % scratch_.size()];
    scratch.reset();
    const pg::Use temporary(scratch);
    changes += take_in(state, rows_[state.next].row) ? 1 : 0;
  }
  if (changes > 0) state.value = copy(state, state.value);
}

bool WindowValues::advance(int64 row, rows::RowBuffer& out) {
  const bool is_first = !rows_.has(row - 1);
  const rows::Row own = rows_[row].row;
  bool same = true;
  for (State& state : states_) {
    const WindowFunctions::Function& function = state.function;
    const bool starts_group =
        is_first || rows_[row].group[function.peer_keys] != rows_[row - 1].group[function.peer_keys];
    switch (function.rule.kind) {
      case RuleKind::kRowNumber:
        state.value = next_rank(state.value, function.rule);
        break;
      case RuleKind::kRank:
        if (starts_group) state.value = states_[0].value;
        break;
      case RuleKind::kDenseRank:
        if (starts_group) state.value = next_rank(state.value, function.rule);
        break;
      case RuleKind::kFirstValue:
        if (is_first) state.value = argument_in(function.arguments[0], own);
        break;
      case RuleKind::kRunning:
        take_in_frame(state, row);
        break;
      case RuleKind::kLastValue:
      case RuleKind::kRowCount:
      case RuleKind::kFromFrame:
        break;
    }
    out.set(function.column, state.value);
    same = same && layout_.shape->same(function.column, state.value, own[function.column], rows::Sameness::kImage);
  }
  return same;
}

int64 WindowValues::first_needed(int64 row) const {
  for (const State& state : states_) {
    if (state.function.rule.kind == RuleKind::kRunning) row = std::min(row, state.next);
  }
  return row;
}

void WindowValues::release_values() {
  const std::unique_ptr<pg::Arena> old = std::exchange(memory_, std::make_unique<pg::Arena>(TopTransactionContext));
  for (State& state : states_) state.value = copy(state, state.value);
}

}  // namespace ivm::operators
