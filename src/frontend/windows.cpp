// Lowers window functions. All the calls that have the same PARTITION BY become one Window operator.
#include "frontend/aggregates.hpp"
#include "frontend/frames.hpp"
#include "frontend/relative_ranks.hpp"
#include "frontend/running_statistics.hpp"

namespace ivm::frontend {
namespace {

// Whether the frame is counted in rows, so that it does not matter which of them are peers.
bool counts_rows(int options) {
  return (options & FRAMEOPTION_ROWS) != 0 && (options & (FRAMEOPTION_EXCLUDE_GROUP | FRAMEOPTION_EXCLUDE_TIES)) == 0;
}

Aggref as_aggregate(const WindowFunc& call) {
  Aggref aggregate{};
  aggregate.xpr.type = T_Aggref;
  aggregate.aggfnoid = call.winfnoid;
  aggregate.aggtype = call.wintype;
  aggregate.aggkind = AGGKIND_NORMAL;
  for (Node* argument : pg::items<Node>(call.args)) {
    pg::call([&] {
      aggregate.aggargtypes = lappend_oid(aggregate.aggargtypes, exprType(argument));
      aggregate.args = lappend(aggregate.args, makeTargetEntry(reinterpret_cast<::Expr*>(argument), 0, nullptr, false));
    });
  }
  return aggregate;
}

bool is_commutative(const WindowFunc& call) { return accumulable(as_aggregate(call)); }

// For min and max of a column, and their like, the sort direction that puts the result first.
std::optional<std::string> extreme_of(const WindowFunc& call) {
  if (!built_in(call.winfnoid) || list_length(call.args) != 1 || IsA(linitial(call.args), Const)) return std::nullopt;
  const std::string name = pg::call(get_func_name, call.winfnoid);
  const bool largest = name == "max" || name == "bool_or";
  if ((!largest && name != "min" && name != "bool_and" && name != "every") || !is_commutative(call) ||
      pg::call(exprCollation, pg::node(linitial(call.args))) != call.inputcollid)
    return std::nullopt;
  return largest ? "DESC NULLS LAST" : "ASC NULLS LAST";
}

// How a call treats the rows that tie in its window's ORDER BY (its peers).
enum class Ties {
  kIgnored,  // their order does not matter, as for rank()
  kSorted,   // their order matters, and can be fixed by adding keys to ORDER BY, as for row_number()
  kPeers,    // their order matters, and so does that they are peers, as for last_value() with the default frame
};

Ties ties_of(const WindowFunc& call, int frame) {
  const std::string name = built_in(call.winfnoid) ? pg::call(get_func_name, call.winfnoid) : "";
  if (name.ends_with("rank") || name == "cume_dist") return Ties::kIgnored;
  const int whole = FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING;
  if (call.winagg && ((frame & FRAMEOPTION_ROWS) == 0 || (frame & whole) == whole) && is_commutative(call))
    return Ties::kIgnored;
  // A RANGE with an offset allows only one key, even for a function that reads no frame.
  const bool one_key =
      (frame & FRAMEOPTION_RANGE) != 0 && (frame & (FRAMEOPTION_START_OFFSET | FRAMEOPTION_END_OFFSET)) != 0;
  if (!one_key && (name == "row_number" || name == "lag" || name == "lead" || name == "ntile")) return Ties::kSorted;
  return counts_rows(frame) && (call.winagg || !name.empty()) ? Ties::kSorted : Ties::kPeers;
}

}  // namespace

class Windows {
 public:
  explicit Windows(Scope& scope) : scope_(scope), builder_(scope.builder_), columns_(builder_, scope.rel_) {}

  void run() {
    std::vector<Node*> calls, keys;
    find_outermost(
        pg::node(scope_.query_->targetList), [](Node* node) { return IsA(node, WindowFunc); }, calls);
    for (const WindowClause* clause : pg::items<WindowClause>(scope_.query_->windowClause)) {
      for (const List* list : {clause->partitionClause, clause->orderClause}) {
        for (const SortGroupClause* key : pg::items<SortGroupClause>(list)) keys.push_back(scope_.expression_of(key));
      }
    }
    scope_.expand_set_functions(keys);
    for (Node* key : keys) scope_.values_by_address_[key] = column(key);
    columns_.flush();
    for (Node* call : calls) {
      const Index reference = castNode(WindowFunc, call)->winref;
      if (!windows_.contains(reference)) windows_.emplace(reference, describe(reference));
    }
    inherit_order();

    // Calls with the same partitions share an operator, and so a backing table.
    std::map<algebra::ColSet, std::vector<const WindowFunc*>> by_partition;
    for (Node* node : calls) {
      const WindowFunc* call = castNode(WindowFunc, node);
      by_partition[windows_.at(call->winref).sort.partition].push_back(call);
    }
    std::map<algebra::ColSet, Functions> partitions;
    for (Node* node : calls) {
      const WindowFunc& call = *castNode(WindowFunc, node);
      const algebra::ColSet& keys = windows_.at(call.winref).sort.partition;
      scope_.values_by_address_[node] = lower(call, by_partition.at(keys), partitions[keys]);
    }
    columns_.flush();
    // A window without PARTITION BY comes last. Any change may alter all of its rows, which an operator above it would
    // then have to recompute too.
    for (auto partition = partitions.rbegin(); partition != partitions.rend(); ++partition) {
      algebra::Window op;
      Cols cols = scope_.rel_->cols;
      for (const Col key : partition->first) op.keys.push_back({key});
      for (const auto& [col, function] : partition->second) {
        op.functions.push_back(function);
        cols.push_back(col);
      }
      scope_.rel_ = algebra::make(std::move(op), std::move(cols), {scope_.rel_});
    }
  }

 private:
  struct Window {
    const WindowClause* clause;
    SortSpec sort;
    Ordering keys;  // those of PARTITION BY, then those of ORDER BY
    Ordering ties;
  };
  using Functions = std::vector<std::pair<Col, algebra::Window::Function>>;

  // The direction in which a call's rows are taken.
  enum class Direction {
    kAsWritten,
    kReversed,      // so that a frame to the end of the partition becomes one from its start
    kExtremeFirst,  // so that the min or max of a whole partition is that of its first row
  };

  Scalar column(const void* expression, Col condition = 0) {
    return builder_.ref(columns_.add(scope_.operand(columns_, expression, condition)));
  }

  Window describe(Index reference) {
    const std::vector<WindowClause*> clauses = pg::items<WindowClause>(scope_.query_->windowClause);
    const auto named = [&](const WindowClause* clause) { return clause->winref == reference; };
    Window window{*std::find_if(clauses.begin(), clauses.end(), named), {.keeps_requested = true}, {}, {}};
    for (const SortGroupClause* key : pg::items<SortGroupClause>(window.clause->partitionClause)) {
      window.keys.push_back({scope_.column(scope_.expression_of(key)), key, OrderKey::Cause::kOperator});
      window.sort.partition.insert(window.keys.back().col);
    }
    for (const SortGroupClause* key : pg::items<SortGroupClause>(window.clause->orderClause)) {
      window.sort.own.push_back({scope_.column(scope_.expression_of(key)), key, OrderKey::Cause::kOperator});
      if (!window.sort.partition.contains(window.sort.own.back().col)) window.keys.push_back(window.sort.own.back());
    }
    return window;
  }

  // Finds the order in which each window sees tied rows. The server computes one window after another, each from the
  // rows in the order in which the previous one left them. It takes the windows in the descending order of their keys,
  // so that one sort serves those whose keys start alike.
  void inherit_order() {
    std::vector<Window*> sequence;
    for (auto& [reference, window] : windows_) sequence.push_back(&window);
    const auto rank = [](const Window* window) {
      std::vector<std::tuple<Index, Oid, bool>> result;
      for (const OrderKey& key : window->keys)
        result.emplace_back(key.clause->tleSortGroupRef, key.clause->sortop, key.clause->nulls_first);
      return result;
    };
    std::stable_sort(sequence.begin(), sequence.end(), [&](Window* a, Window* b) { return rank(a) > rank(b); });
    for (Window* window : sequence) {
      window->ties = tie_breakers(scope_.rel_, scope_.order_, window->sort);
      scope_.order_ = followed_by(as_corrected(window->keys), window->ties);
    }
    scope_.order_ = as_corrected(scope_.order_);
  }

  bool sees_whole_partition(const WindowFunc& call) const {
    return sees_whole_partition(call, *windows_.at(call.winref).clause);
  }

  static bool sees_whole_partition(const WindowFunc& call, const WindowClause& clause) {
    const Frame frame(clause);
    return call.winagg && (frame.is_whole() || (clause.orderClause == NIL && !frame.has(FRAMEOPTION_NONDEFAULT)));
  }

  // `others` are all the calls that have the same partitions.
  Direction direction_of(const WindowFunc& call, const std::vector<const WindowFunc*>& others) const {
    if (!builder_.uses(algebra::CostRule::kWindowRanges) || !call.winagg) return Direction::kAsWritten;
    // Beside a sum of the whole partition, every new row changes all the rows anyway.
    const auto changes_all_rows = [&](const WindowFunc* own) {
      return sees_whole_partition(*own) && !extreme_of(*own);
    };
    if (sees_whole_partition(call))
      return std::ranges::any_of(others, changes_all_rows) ? Direction::kAsWritten : Direction::kExtremeFirst;
    const WindowClause& clause = *windows_.at(call.winref).clause;
    // The reversed order may take tied rows in another order than the calls beside it do.
    const bool reversible = Frame(clause).mirrored().is_prefix() && can_reverse(call, Frame(clause)) &&
                            is_commutative(call) &&
                            (others.size() == 1 || ties_of(call, clause.frameOptions) == Ties::kIgnored);
    return reversible ? Direction::kReversed : Direction::kAsWritten;
  }

  // Adds the functions that a call needs, and returns its value.
  Scalar lower(const WindowFunc& call, const std::vector<const WindowFunc*>& others, Functions& functions) {
    const Window& window = windows_.at(call.winref);
    const Direction direction = direction_of(call, others);
    const auto add = [&](const WindowFunc& own) {
      algebra::Window::Function lowered = function(own, window, direction);
      functions.emplace_back(builder_.add(scope_.context_.type_of(&own)), std::move(lowered));
      return builder_.ref(functions.back().first);
    };
    if (!builder_.uses(algebra::CostRule::kWindowRanges)) return add(call);
    if (const std::optional<RelativeRank> relative = relative_rank(call)) return lower(call, *relative, functions);
    // An exact average of the whole partition can become a group, if it is made of a sum and a count.
    const bool by_sums = sees_whole_partition(call)
                             ? call.wintype == NUMERICOID && builder_.uses(algebra::CostRule::kPartitionGroups)
                             : direction == Direction::kReversed || Frame(*window.clause).is_prefix();
    const std::optional<Scalar> formula = by_sums ? from_running_sums(call, scope_.context_, add) : std::nullopt;
    return formula ? *formula : add(call);
  }

  Scalar lower(const WindowFunc& call, const RelativeRank& relative, Functions& functions) {
    const auto add = [&](Oid own_function, int frame) {
      WindowFunc own = call;
      own.winfnoid = own_function;
      own.wintype = INT8OID;
      own.args = NIL;
      own.winagg = own.winstar = own_function == F_COUNT_;
      Window window = windows_.at(call.winref);
      WindowClause clause = *window.clause;
      clause.frameOptions = frame;
      clause.startOffset = clause.endOffset = nullptr;
      window.clause = &clause;
      functions.emplace_back(builder_.add(algebra::bigint()), function(own, window, Direction::kAsWritten));
      functions.back().second.written = scope_.deparse(pg::node(&call));
      return builder_.ref(functions.back().first);
    };
    const Scalar place = add(relative.place_function, FRAMEOPTION_DEFAULTS);
    const Scalar size = add(F_COUNT_, FRAMEOPTION_NONDEFAULT | FRAMEOPTION_ROWS |
                                          FRAMEOPTION_START_UNBOUNDED_PRECEDING | FRAMEOPTION_END_UNBOUNDED_FOLLOWING);
    functions.back().second.rule = {.kind = algebra::WindowRule::Kind::kRowCount, .behind = {}, .ahead = {}};
    return relative.formula(place, size).typed(scope_.context_.type_of(&call));
  }

  algebra::Window::Function function(const WindowFunc& call, const Window& window, Direction direction) {
    const Scalar condition = call.aggfilter != nullptr ? column(call.aggfilter) : Scalar();
    for (Node* argument : pg::items<Node>(call.args)) {
      if (!IsA(argument, Const)) scope_.values_by_address_[argument] = column(argument, condition.as_column());
    }
    if (!condition.empty()) scope_.values_by_address_[call.aggfilter] = condition;
    algebra::Window::Function result{scope_.deparse(pg::node(&call)), scope_.sort_keys(window.sort.own), {}};
    if (call.winstar) result.call = Scalar(result.call.sql().insert(result.call.sql().size() - 1, "*"));
    const auto column_of = [&](const void* expression) { return scope_.values_by_address_.at(expression).as_column(); };
    if (sees_whole_partition(call, *window.clause)) result.grouped = grouped(call, result.call, column_of);
    if (!condition.empty()) result.call += " FILTER (WHERE " + condition + ")";
    if (direction == Direction::kExtremeFirst) {
      const Col value = column_of(linitial(call.args));  // NULL where a FILTER rejects the row
      const algebra::TypePtr& type = scope_.context_.type_of(&call);
      result.call = ("pg_catalog.first_value(" + builder_.ref(value) + ")").typed(type);
      result.order = {{value, extreme_of(call).value()}};
      result.frame = " ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING";
      result.rule = {.kind = algebra::WindowRule::Kind::kFirstValue, .behind = {}, .ahead = {}, .arguments = {{value}}};
      return result;
    }
    const Frame written(*window.clause), frame = direction == Direction::kReversed ? written.mirrored() : written;
    result.frame = frame_sql(call, frame);
    // Without ORDER BY all rows are peers, which the rule would not show as a cost.
    const bool all_peers = window.sort.own.empty() && !frame.has(FRAMEOPTION_ROWS);
    result.rule = rule_for(call, all_peers ? frame.widened() : frame, column_of);
    result.rule.calls_user_code = !built_in(call.winfnoid);
    scope_.context_.has_ranks |= result.rule.is_ranking();

    if (const Ties ties = ties_of(call, window.clause->frameOptions); ties != Ties::kIgnored) {
      const Ordering inherited = call.winfnoid == F_ROW_NUMBER ? window.ties : as_corrected(window.ties);
      const Ordering all = scope_.use_order(*scope_.rel_, followed_by(window.sort.own, inherited));
      if (ties == Ties::kSorted) {
        result.order = scope_.sort_keys(all);
      } else {
        result.ties = scope_.sort_keys({all.begin() + std::ssize(window.sort.own), all.end()});
      }
    }
    if (direction == Direction::kReversed) std::ranges::for_each(result.order, algebra::reverse);
    return result;
  }

  // `text` is the call without its FILTER, which has made the argument NULL.
  std::optional<algebra::Aggregate> grouped(const WindowFunc& call, const Scalar& text,
                                            pg::Callback<Col(const void*)> column_of) const {
    if (call.winstar)
      return call.winfnoid == F_COUNT_ && call.aggfilter == nullptr ? std::optional(builder_.count(0)) : std::nullopt;
    if (list_length(call.args) != 1 || IsA(linitial(call.args), Const) || !built_in(call.winfnoid) ||
        pg::call(exprCollation, pg::node(linitial(call.args))) != call.inputcollid)
      return std::nullopt;
    const algebra::Aggregate::Kind kind = single_accumulator(as_aggregate(call));
    if (kind == algebra::Aggregate::Kind::kHolistic || kind == algebra::Aggregate::Kind::kFloatSum) return std::nullopt;
    return algebra::Aggregate{kind, {column_of(linitial(call.args))}, text, {}};
  }

  // Floats would be added in another order, and only a type's own order can be written in reverse.
  bool can_reverse(const WindowFunc& call, const Frame& frame) const {
    const auto is_float = [](Node* argument) {
      const Oid type = pg::call(exprType, argument);
      return type == FLOAT4OID || type == FLOAT8OID;
    };
    const Window& window = windows_.at(call.winref);
    return !frame.is_irregular() && std::ranges::none_of(pg::items<Node>(call.args), is_float) &&
           std::ranges::all_of(scope_.sort_keys(window.sort.own), &algebra::SortKey::indexable) && window.ties.empty();
  }

  Scalar frame_sql(const WindowFunc& call, const Frame& frame) {
    for (const Node* bound : {frame.start.offset, frame.end.offset}) {
      if (!pg::contains(bound, T_SubLink) && !pg::contains(bound, T_Var)) continue;
      scope_.context_.reject(std::string("a subquery or a column before PRECEDING or FOLLOWING, in the window of ") +
                                 pg::call(get_func_name, call.winfnoid) + "()",
                             "Write a constant there, as in ROWS 3 PRECEDING.");
      return frame.sql("1", "1");
    }
    const auto offset = [&](const Node* bound) { return bound != nullptr ? scope_.translate(bound) : Scalar(); };
    return frame.sql(offset(frame.start.offset), offset(frame.end.offset));
  }

  Scope& scope_;
  algebra::Builder& builder_;
  NewColumns columns_;
  std::map<Index, Window> windows_;  // those that a call uses
};

void Scope::windows() { Windows(*this).run(); }

}  // namespace ivm::frontend
