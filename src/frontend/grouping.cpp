// Lowers GROUP BY and aggregate calls. Grouping sets become a UNION ALL with one Reduce for each set.
//
// An aggregate is kept in accumulators if it can be (aggregates.hpp). Otherwise it is holistic: maintenance evaluates
// it again over all the rows of each changed group, unless it has a shortcut (shortcuts.hpp).
#include "frontend/aggregates.hpp"
#include "frontend/shortcuts.hpp"
#include "pg/memory.hpp"
#include "plan/sizes.hpp"

namespace ivm::frontend {

class Aggregation {
 public:
  explicit Aggregation(Scope& scope)
      : scope_(scope), builder_(scope.builder_), query_(*scope.query_), columns_(builder_, scope.rel_) {}

  void run() {
    std::vector<Node*> expressions;
    for (const SortGroupClause* clause : pg::items<SortGroupClause>(query_.groupClause)) {
      keys_.push_back({scope_.expression_of(clause), clause->tleSortGroupRef, 0});
      expressions.push_back(keys_.back().expression);
    }
    collect(pg::node(query_.targetList), 0);
    collect(query_.havingQual, 0);
    if (query_.hasTargetSRFs) scope_.expand_set_functions(expressions);
    for (Key& key : keys_) key.col = columns_.add(scope_.operand(columns_, key.expression));
    // An input that reads no table never changes, so it needs no accumulators. A holistic aggregate must not see the
    // rows that add_distinct_rows() adds, so beside one the DISTINCT aggregates are holistic too, with a shortcut.
    const bool rereads =
        std::any_of(calls_.begin(), calls_.end(), [](const Call& call) { return !accumulable(*call.local); });
    for (Call& call : calls_) {
      call.holistic =
          scope_.rel_->constant() || !accumulable(*call.local) || (rereads && call.local->aggdistinct != NIL);
      prepare(call);
    }
    columns_.flush();

    const std::vector<std::set<Index>> sets = grouping_sets();
    if (!scope_.rel_->constant()) plan::check_step_count(2 * sets.size());
    const RelPtr input = scope_.rel_;
    Rels branches;
    for (const std::set<Index>& set : sets) {
      // Each grouping reads the same input under the same names, behind an alias that keeps it one node.
      branches.push_back(
          group(sets.size() == 1 ? input : algebra::make(algebra::Union{{input->cols}}, input->cols, {input}), set));
    }
    scope_.rel_ = sets.size() == 1 ? branches[0] : builder_.union_all(branches);
    const Exprs outputs = builder_.refs(scope_.rel_->cols);
    bind_keys(outputs);
    scope_.order_ = order_of_groups(scope_.order_, common_keys(), scope_.rel_->cols);
    scope_.single_ = query_.groupClause == NIL && sets.size() == 1;
    size_t next = keys_.size();
    for (const Call& call : calls_) scope_.values_by_address_[call.original] = outputs[next++];
    for (const GroupingFunc* function : functions_) scope_.values_by_address_[function] = outputs[next++];
  }

 private:
  struct Key {
    Node* expression;
    Index reference;  // its tleSortGroupRef, or 0 for an ungrouped column that a grouped primary key determines
    Col col;
  };
  struct Call {
    const Aggref* original;
    Aggref* local;  // as it would be written at this level
    bool holistic = false;
    Col filter = 0;
    Cols args = {};  // 0 for a constant that stays in the call
    Prefix prefix = {};
  };

  // The call as it would be written at the query level that it belongs to. Its arguments are the same nodes in every
  // pass (see Lowering::local_calls). Only the Aggref and its lists are new each time, because inherit_order() appends
  // to them.
  Aggref* localized(const Aggref* call) {
    const Aggref*& shared = scope_.lowering_.local_calls[call];
    if (shared == nullptr) {
      Aggref* copy = pg::copy(call);
      const int levels = static_cast<int>(call->agglevelsup);
      if (levels > 0) pg::call(IncrementVarSublevelsUp, pg::node(copy), -levels, 0);
      shared = copy;
    }
    auto* own = pg::allocate<Aggref>();
    *own = *shared;
    own->args = pg::call(list_copy, shared->args);
    own->aggorder = pg::call(list_copy, shared->aggorder);
    return own;
  }

  // Finds the aggregates, GROUPING() calls and ungrouped columns of this query. `level` counts the subqueries entered.
  void collect(Node* node, unsigned level) {
    if (node == nullptr) return;
    const auto is_key = [&](const void* expression) {
      return std::any_of(keys_.begin(), keys_.end(),
                         [&](const Key& key) { return pg::same(expression, key.expression); });
    };
    if (level == 0 && is_key(node)) return;
    if (const Prefix prefix = prefix_taken_by(node); prefix.call != nullptr && prefix.call->agglevelsup == level) {
      collect(pg::node(prefix.call), level);
      calls_.back().prefix = prefix;
      if (IsA(node, SubscriptingRef)) collect(pg::node(castNode(SubscriptingRef, node)->reflowerindexpr), level);
    } else if (const Aggref* call = IVM_AS(Aggref, node); call && call->agglevelsup >= level) {
      if (call->agglevelsup > level) return;
      calls_.push_back({call, localized(call)});
      collect(pg::node(calls_.back().local->aggdirectargs), 0);
    } else if (const GroupingFunc* function = IVM_AS(GroupingFunc, node); function && function->agglevelsup >= level) {
      if (function->agglevelsup == level) functions_.push_back(function);
    } else if (const Var* var = IVM_AS(Var, node); var && var->varlevelsup == level) {
      Var* local = pg::copy(var);
      local->varlevelsup = 0;
      if (!is_key(local)) keys_.push_back({pg::node(local), 0, 0});
    } else {
      pg::any_child(node, [&](Node* child) { return collect(child, level + (IsA(child, Query) ? 1 : 0)), false; });
    }
  }

  // Calls with the same argument read the same column, so that they can share accumulators.
  Col shared_column(const Scalar& value) {
    Col& known = arguments_[{value.sql(), value.type}];
    return known != 0 ? known : known = columns_.add(value);
  }

  // Computes the call's arguments as columns of the input, NULL in the rows that its FILTER rejects.
  void prepare(Call& call) {
    scope_.context_.admit(pg::node(call.local));
    if (call.local->aggfilter != nullptr) call.filter = shared_column(scope_.operand(columns_, call.local->aggfilter));
    const auto add = [&](const Scalar& value) {
      call.args.push_back(shared_column(call.filter != 0 ? when(builder_.ref(call.filter), value) : value));
    };
    const bool keeps_constants = call.holistic && (scope_.rel_->constant() || !may_fold(builder_, *call.local));
    for (const TargetEntry* arg : pg::items<TargetEntry>(call.local->args)) {
      if (keeps_constants && IsA(arg->expr, Const)) {
        call.args.push_back(0);
      } else if (call.holistic || !arg->resjunk) {
        call.args.push_back(shared_column(scope_.operand(columns_, arg->expr, call.filter)));
      }
    }
    if (call.local->aggstar && !call.holistic) add(Scalar("true").typed(algebra::boolean()));
    if (call.holistic && call.local->aggdistinct == NIL && !accumulable(*call.local) &&
        call.local->aggkind == AGGKIND_NORMAL && !call.local->aggstar) {
      inherit_order(call);
    }
  }

  // The columns of GROUP BY, unless there are grouping sets.
  Cols common_keys() const {
    Cols result;
    for (const Key& key : keys_) {
      if (key.reference != 0 && query_.groupingSets == NIL) result.push_back(key.col);
    }
    return result;
  }

  // Appends the order of the input rows to the call's own ORDER BY. For example, `SELECT array_agg(x) FROM (SELECT *
  // FROM t ORDER BY y) s` becomes array_agg(x ORDER BY y).
  void inherit_order(Call& call) {
    SortSpec sort{algebra::set_of(common_keys()), {}};
    for (SortGroupClause* clause : pg::items<SortGroupClause>(call.local->aggorder)) {
      const Col col = call.args[pg::call(get_sortgroupclause_tle, clause, call.local->args)->resno - 1];
      if (col != 0) sort.own.push_back({col, clause});
    }
    const Ordering& input = scope_.order_;
    if (input.empty()) return;
    if (!sort.own.empty()) columns_.flush();
    // Release 0.1 kept every key of a subquery's ORDER BY, even one that is constant within a group. Where it handled
    // the order, the same keys are kept, so that its backing tables still fit.
    const bool as_stored =
        call.local->aggorder == NIL && std::none_of(input.begin(), input.end(), [](const OrderKey& key) {
          return key.corrected || key.cause != OrderKey::Cause::kOrderBy;
        });
    const Ordering all = scope_.use_order(
        *scope_.rel_, followed_by(sort.own, as_stored ? input : tie_breakers(scope_.rel_, input, sort)));
    for (const OrderKey& key : std::span(all).subspan(sort.own.size())) {
      const algebra::Type& type = *builder_.type(key.col);
      SortGroupClause* clause = pg::copy(key.clause);
      clause->tleSortGroupRef = static_cast<Index>(call.args.size()) + 1;
      pg::call([&] {
        Var* placeholder = makeVar(1, 1, type.oid, type.typmod, type.collation, 0);
        TargetEntry* arg = makeTargetEntry(&placeholder->xpr, static_cast<AttrNumber>(clause->tleSortGroupRef), nullptr,
                                           /*resjunk=*/true);
        arg->ressortgroupref = clause->tleSortGroupRef;
        call.local->args = lappend(call.local->args, arg);
        call.local->aggorder = lappend(call.local->aggorder, clause);
      });
      call.args.push_back(key.col);
    }
  }

  std::vector<std::set<Index>> grouping_sets() const {
    std::vector<std::set<Index>> result;
    if (query_.groupingSets == NIL) {
      result.emplace_back();
      for (const Key& key : keys_) result[0].insert(key.reference);
      return result;
    }
    for (const List* set :
         pg::items<List>(pg::call(expand_grouping_sets, query_.groupingSets, query_.groupDistinct, -1))) {
      result.push_back({0});
      for (int i = 0; i < list_length(set); ++i) result.back().insert(list_nth_int(set, i));
    }
    return result;
  }

  // From here on the keys' expressions stand for the given values.
  void bind_keys(const Exprs& values) {
    scope_.values_by_equality_.clear();
    for (size_t i = 0; i < keys_.size(); ++i) {
      scope_.values_by_equality_.emplace_back(keys_[i].expression, values[i]);
      scope_.values_by_address_[keys_[i].expression] = values[i];
    }
  }

  // Lets one Reduce compute both plain and DISTINCT aggregates. It adds to the input one row for each distinct argument
  // in each group. In those rows the argument has a column of its own, and all other arguments are NULL:
  //
  //     SELECT k, sum(x), count(DISTINCT y) FROM t GROUP BY k
  //     SELECT k, sum(x), count(d)
  //     FROM (SELECT k, x, NULL AS d FROM t UNION ALL SELECT k, NULL, y FROM t GROUP BY k, y) GROUP BY k
  //
  // `distinct` receives the new column (d) of each such argument (y).
  RelPtr add_distinct_rows(const RelPtr& input, const algebra::Keys& keys, std::map<Col, Col>& distinct) {
    for (const Call& call : calls_) {
      if (!call.holistic && call.local->aggdistinct != NIL) distinct.emplace(call.args[0], 0);
    }
    if (distinct.empty()) return input;
    Cols cols = input->cols;
    for (auto& [arg, own] : distinct) cols.push_back(own = builder_.copy(arg));
    const auto branch = [&](const RelPtr& rows, const std::map<Col, Col>& sources) {
      Exprs outputs;
      for (const Col col : cols) {
        outputs.push_back(sources.contains(col) ? builder_.ref(sources.at(col)) : algebra::null_of(builder_.type(col)));
      }
      return builder_.project(rows, std::move(outputs));
    };
    const RelPtr shared = algebra::make(algebra::Union{{input->cols}}, input->cols, {input});
    std::map<Col, Col> all;
    for (const Col col : input->cols) all[col] = col;
    Rels branches{branch(shared, all)};
    for (const auto& [arg, own] : distinct) {
      algebra::Reduce values{.keys = keys, .aggregates = {}};
      values.keys.push_back({arg});
      const RelPtr rows = builder_.reduce(shared, std::move(values));
      std::map<Col, Col> sources{{own, rows->cols.back()}};
      for (size_t i = 0; i < keys.size(); ++i) sources[keys[i].col] = rows->cols[i];
      branches.push_back(branch(rows, sources));
    }
    return algebra::make(builder_.union_all(branches)->op, cols, branches);
  }

  algebra::Aggregate holistic(const Call& call) {
    if (pg::contains(call.local->aggdirectargs, T_SubLink)) {
      scope_.context_.reject(std::string("a subquery as an argument of ") +
                                 pg::call(get_func_name, call.local->aggfnoid) + "() before WITHIN GROUP",
                             "Move the subquery into FROM, add its column to GROUP BY, and pass that column instead.");
      const Scalar unknown = algebra::null_of(scope_.context_.type_of(call.local));
      return {algebra::Aggregate::Kind::kHolistic, {}, unknown, unknown};
    }
    algebra::Aggregate result{algebra::Aggregate::Kind::kHolistic, {}, {}, {}};
    std::map<Col, Scalar> nulls;
    const auto place = [&](const void* expression, Col col) {
      if (col == 0) return;
      scope_.values_by_address_[expression] = builder_.ref(col);
      nulls[col] = algebra::null_of(builder_.type(col));
    };
    for (size_t i = 0; i < call.args.size(); ++i)
      place(list_nth_node(TargetEntry, call.local->args, static_cast<int>(i))->expr, call.args[i]);
    place(call.local->aggfilter, call.filter);
    result.call = scope_.deparse(pg::node(call.local));
    result.empty = "(SELECT " + result.call.substitute(nulls) + " WHERE false)";
    result.filter = call.filter;
    if (scope_.rel_->constant()) return result;
    const auto sort_keys = [&](const Ordering& order) { return scope_.sort_keys(order); };
    result.shortcut = find_shortcut(scope_.context_, {*call.local, call.args, call.filter, call.prefix, sort_keys});
    return result;
  }

  // One grouping. Its columns are all the keys, the aggregates, and the GROUPING() calls.
  RelPtr group(const RelPtr& input, const std::set<Index>& set) {
    algebra::Keys keys;
    Cols names;
    Exprs outputs;
    for (const Key& key : keys_) {
      if (set.contains(key.reference)) {
        keys.push_back({.col = key.col, .dependent = key.reference == 0});
        names.push_back(builder_.copy(key.col));
      }
      outputs.push_back(set.contains(key.reference) ? builder_.ref(names.back())
                                                    : algebra::null_of(builder_.type(key.col)));
    }
    bind_keys(outputs);

    // In `SELECT k, sum(k), count(DISTINCT y)`, the rows that add_distinct_rows() adds have a value for k, which sum(k)
    // must not see. So it reads a copy of the key, which is NULL in those rows.
    std::map<Col, Col> own_copy;
    Cols sources = input->cols, cols = input->cols;
    for (const algebra::Key& key : keys) {
      sources.push_back(key.col);
      cols.push_back(own_copy[key.col] = builder_.copy(key.col));
    }
    RelPtr rows = keys.empty() ? input : algebra::make(algebra::Block{{}, builder_.refs(sources)}, cols, {input});
    std::map<Col, Col> distinct;
    rows = add_distinct_rows(rows, keys, distinct);
    Accumulators accumulators(scope_.context_, rows);
    for (const Call& call : calls_) {
      if (call.holistic) {
        algebra::Aggregate aggregate = holistic(call);
        const auto* first = algebra::shortcut_of<algebra::FirstRows>(aggregate);
        const std::string use = first ? " " + std::to_string(first->count) + algebra::name_of(first->required) : "";
        outputs.push_back(accumulators.add(std::move(aggregate), use));
      } else if (call.local->aggstar && call.filter == 0 && distinct.empty()) {
        outputs.push_back(accumulators.add(builder_.count(0)));
      } else {
        Cols args = call.args;
        for (Col& arg : args) {
          arg = call.local->aggdistinct != NIL                ? distinct.at(arg)
                : !distinct.empty() && own_copy.contains(arg) ? own_copy[arg]
                                                              : arg;
        }
        outputs.push_back(accumulators.add(*call.local, builder_.refs(args)));
      }
    }
    for (const GroupingFunc* function : functions_) {
      int bits = 0;
      for (int i = 0; i < list_length(function->refs); ++i)
        bits = bits * 2 + (set.contains(list_nth_int(function->refs, i)) ? 0 : 1);
      outputs.push_back(Scalar(std::to_string(bits)).typed(scope_.context_.type(INT4OID)));
    }
    const bool scalar = keys.empty();
    return builder_.project(accumulators.reduce(std::move(keys), names, scalar), std::move(outputs));
  }

  Scope& scope_;
  algebra::Builder& builder_;
  const Query& query_;
  NewColumns columns_;
  std::vector<Key> keys_;
  std::vector<Call> calls_;
  std::map<std::pair<std::string, algebra::TypePtr>, Col> arguments_;
  std::vector<const GroupingFunc*> functions_;
};

void Scope::group() { Aggregation(*this).run(); }

}  // namespace ivm::frontend
