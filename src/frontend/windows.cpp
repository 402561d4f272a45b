// Lowers window functions. All the calls that have the same PARTITION BY become one Window operator.
#include "frontend/aggregates.hpp"

namespace ivm::frontend {
namespace {

Scalar frame_of(int options, const Scalar& start, const Scalar& end) {
  const auto has = [&](int option) { return (options & option) != 0; };
  if (!has(FRAMEOPTION_NONDEFAULT)) return {};
  const auto bound = [&](const Scalar& offset, int preceding, int following, int current, const char* unbounded) {
    if (has(preceding | following)) return "(" + offset + (has(preceding) ? ") PRECEDING" : ") FOLLOWING");
    return Scalar(has(current) ? "CURRENT ROW" : unbounded);
  };
  const char* unit = has(FRAMEOPTION_ROWS) ? " ROWS" : has(FRAMEOPTION_GROUPS) ? " GROUPS" : " RANGE";
  const char* exclusion = has(FRAMEOPTION_EXCLUDE_CURRENT_ROW) ? " EXCLUDE CURRENT ROW"
                          : has(FRAMEOPTION_EXCLUDE_GROUP)     ? " EXCLUDE GROUP"
                          : has(FRAMEOPTION_EXCLUDE_TIES)      ? " EXCLUDE TIES"
                                                               : "";
  return unit + Scalar(" BETWEEN ") +
         bound(start, FRAMEOPTION_START_OFFSET_PRECEDING, FRAMEOPTION_START_OFFSET_FOLLOWING,
               FRAMEOPTION_START_CURRENT_ROW, "UNBOUNDED PRECEDING") +
         " AND " +
         bound(end, FRAMEOPTION_END_OFFSET_PRECEDING, FRAMEOPTION_END_OFFSET_FOLLOWING, FRAMEOPTION_END_CURRENT_ROW,
               "UNBOUNDED FOLLOWING") +
         exclusion;
}

// Whether the frame is counted in rows, so that it does not matter which of them are peers.
bool counts_rows(int options) {
  return (options & FRAMEOPTION_ROWS) != 0 && (options & (FRAMEOPTION_EXCLUDE_GROUP | FRAMEOPTION_EXCLUDE_TIES)) == 0;
}

bool is_commutative(const WindowFunc& call) {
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
  return accumulable(aggregate);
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
    std::map<algebra::ColSet, std::vector<std::pair<Node*, algebra::Window::Function>>> partitions;
    for (Node* call : calls) {
      const Window& window = windows_.at(castNode(WindowFunc, call)->winref);
      partitions[window.sort.partition].emplace_back(call, function(*castNode(WindowFunc, call), window));
    }
    columns_.flush();
    // A window without PARTITION BY comes last. Any change may alter all of its rows, which an operator above it would
    // then have to recompute too.
    for (auto partition = partitions.rbegin(); partition != partitions.rend(); ++partition) {
      algebra::Window op;
      Cols cols = scope_.rel_->cols;
      for (const Col key : partition->first) op.keys.push_back({key});
      for (const auto& [node, function] : partition->second) {
        op.functions.push_back(function);
        cols.push_back(builder_.add(scope_.context_.type_of(node)));
        scope_.values_by_address_[node] = builder_.ref(cols.back());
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

  algebra::Window::Function function(const WindowFunc& call, const Window& window) {
    const Scalar condition = call.aggfilter != nullptr ? column(call.aggfilter) : Scalar();
    for (Node* argument : pg::items<Node>(call.args)) {
      if (!IsA(argument, Const)) scope_.values_by_address_[argument] = column(argument, condition.as_column());
    }
    if (!condition.empty()) scope_.values_by_address_[call.aggfilter] = condition;
    algebra::Window::Function result{scope_.deparse(pg::node(&call)), scope_.sort_keys(window.sort.own), {}};
    if (call.winstar) result.call = Scalar(result.call.sql().insert(result.call.sql().size() - 1, "*"));
    if (!condition.empty()) result.call += " FILTER (WHERE " + condition + ")";
    result.frame = frame(call, *window.clause);

    const Ties ties = ties_of(call, window.clause->frameOptions);
    if (ties == Ties::kIgnored) return result;
    const Ordering inherited = call.winfnoid == F_ROW_NUMBER ? window.ties : as_corrected(window.ties);
    const Ordering all = scope_.use_order(*scope_.rel_, followed_by(window.sort.own, inherited));
    if (ties == Ties::kSorted) {
      result.order = scope_.sort_keys(all);
    } else {
      result.ties = scope_.sort_keys({all.begin() + std::ssize(window.sort.own), all.end()});
    }
    return result;
  }

  Scalar frame(const WindowFunc& call, const WindowClause& clause) {
    for (const Node* bound : {clause.startOffset, clause.endOffset}) {
      if (!pg::contains(bound, T_SubLink) && !pg::contains(bound, T_Var)) continue;
      scope_.context_.reject(std::string("a subquery or a column before PRECEDING or FOLLOWING, in the window of ") +
                                 pg::call(get_func_name, call.winfnoid) + "()",
                             "Write a constant there, as in ROWS 3 PRECEDING.");
      return frame_of(clause.frameOptions, "1", "1");
    }
    const auto offset = [&](const Node* bound) { return bound != nullptr ? scope_.translate(bound) : Scalar(); };
    return frame_of(clause.frameOptions, offset(clause.startOffset), offset(clause.endOffset));
  }

  Scope& scope_;
  algebra::Builder& builder_;
  NewColumns columns_;
  std::map<Index, Window> windows_;  // those that a call uses
};

void Scope::windows() { Windows(*this).run(); }

}  // namespace ivm::frontend
