// A SELECT, clause by clause in the order of evaluation.
#include "frontend/scope.hpp"
#include "pg/catalog.hpp"

namespace ivm::frontend {
using algebra::Builder;

namespace {

constexpr unsigned kMaxDepth = 100;

void find_whole_rows(Node* node, unsigned level, std::map<int, const Var*>& found) {
  if (const Var* var = IVM_AS(Var, node); var && var->varattno == 0 && var->varlevelsup == level)
    found[var->varno] = var;
  pg::any_child(node,
                [&](Node* child) { return find_whole_rows(child, level + (IsA(child, Query) ? 1 : 0), found), false; });
}

void split_conjunction(Node* node, std::vector<Node*>& conjuncts) {
  if (node == nullptr) return;
  const BoolExpr* both = IVM_AS(BoolExpr, node);
  if (both && both->boolop == AND_EXPR) {
    for (Node* part : pg::items<Node>(both->args)) split_conjunction(part, conjuncts);
  } else {
    conjuncts.push_back(node);
  }
}

// `(a AND b) OR (a AND c)` implies a. Finding that exposes join keys that every alternative repeats.
void add_common_conjuncts(std::vector<Node*>& conjuncts) {
  for (Node* conjunct : std::vector<Node*>(conjuncts)) {
    const BoolExpr* either = IVM_AS(BoolExpr, conjunct);
    if (!either || either->boolop != OR_EXPR) continue;
    std::vector<Node*> common;
    split_conjunction(pg::node(linitial(either->args)), common);
    for (Node* alternative : pg::items<Node>(either->args)) {
      std::vector<Node*> own;
      split_conjunction(alternative, own);
      std::erase_if(common, [&](Node* part) {
        return pg::contains(part, T_SubLink) ||
               std::none_of(own.begin(), own.end(), [&](Node* other) { return pg::same(part, other); });
      });
    }
    conjuncts.insert(conjuncts.end(), common.begin(), common.end());
  }
}

// The outermost nodes of this query level that satisfy `wanted`.
void find(Node* node, const std::function<bool(Node*)>& wanted, std::vector<Node*>& found) {
  if (wanted(node)) {
    found.push_back(node);
  } else if (!IsA(node, Query)) {
    pg::any_child(node, [&](Node* child) { return find(child, wanted, found), false; });
  }
}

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

}  // namespace

Scope::Scope(Context& context, Query* query, Scope* parent)
    : context_(context),
      builder_(context.definition.columns),
      query_(query),
      parent_(parent),
      depth_(parent != nullptr ? parent->depth_ + 1 : 0),
      rel_(Builder::unit()) {}

Scope& Scope::above(unsigned levels) { return levels == 0 ? *this : parent_->above(levels - 1); }

Node* Scope::expression_of(const SortGroupClause* clause) const {
  return pg::call(get_sortgroupclause_expr, const_cast<SortGroupClause*>(clause), query_->targetList);
}

Lowered Scope::lower(Context& context, Query* query, Scope* parent, const CommonTableExpr* recursion) {
  pg::check_interrupts();
  Scope scope(context, query, parent);
  if (scope.depth_ > kMaxDepth) {
    throw Unsupported("subqueries nested more than " + std::to_string(kMaxDepth) + " deep",
                      "Move the inner ones into another incremental view.");
  }
  if (query->rowMarks != NIL) throw Unsupported("FOR UPDATE or FOR SHARE", "Remove the locking clause.");
  find_whole_rows(pg::node(query), 0, scope.whole_rows_);
  if (query->setOperations != nullptr) {
    scope.set_operation(recursion);
  } else {
    RelPtr rows;
    for (Node* item : pg::items<Node>(query->jointree->fromlist)) {
      const RelPtr next = scope.from_item(item);
      rows = rows ? scope.beside(rows, next) : next;
    }
    if (rows) scope.rel_ = rows;
    scope.filter(query->jointree->quals);
  }
  return scope.select();
}

Lowered Scope::select() {
  const bool grouped =
      query_->hasAggs || query_->groupClause != NIL || query_->groupingSets != NIL || query_->havingQual;
  if (grouped) {
    group();
    input_order_.clear();
    filter(query_->havingQual);
  }
  if (query_->hasWindowFuncs) windows();
  const std::vector<TargetEntry*> targets = pg::items<TargetEntry>(query_->targetList);
  const bool made_distinct = query_->hasTargetSRFs && distinct_before_sets();
  if (query_->hasTargetSRFs) expand_set_functions({pg::node(query_->targetList)});

  // Every target gets a new column, and so does an inherited order.
  Exprs outputs;
  for (const TargetEntry* target : targets) outputs.push_back(translate(target->expr));
  if (query_->sortClause != NIL || query_->distinctClause != NIL || query_->hasWindowFuncs) input_order_.clear();
  for (const Sorted& key : input_order_) outputs.push_back(builder_.ref(key.col));
  Lowered result{builder_.project(rel_, outputs), {}, input_order_};
  for (size_t i = 0; i < result.order.size(); ++i) result.order[i].col = result.rel->cols[targets.size() + i];
  for (size_t i = 0; i < targets.size(); ++i) {
    placed_[targets[i]] = builder_.ref(result.rel->cols[i]);
    if (!targets[i]->resjunk) result.outputs.push_back(result.rel->cols[i]);
  }
  for (SortGroupClause* clause : pg::items<SortGroupClause>(query_->sortClause)) {
    result.order.push_back(
        {placed_.at(pg::call(get_sortgroupclause_tle, clause, query_->targetList)).as_column(), clause});
  }
  const bool one_input = grouped ? query_->groupClause == NIL && list_length(query_->groupingSets) <= 1
                                 : query_->jointree->fromlist == NIL && query_->setOperations == nullptr;
  result.single = one_input && !query_->hasTargetSRFs && query_->groupingSets == NIL;
  if (query_->distinctClause != NIL && !made_distinct) distinct(result);
  limit(result);
  return result;
}

// Plain conditions come first, so that subqueries are evaluated only for the rows that pass them.
void Scope::filter(const void* condition) {
  std::vector<Node*> conjuncts;
  split_conjunction(pg::node(condition), conjuncts);
  add_common_conjuncts(conjuncts);
  const auto rest = std::stable_partition(conjuncts.begin(), conjuncts.end(),
                                          [](Node* part) { return !pg::contains(part, T_SubLink); });
  Exprs plain;
  std::for_each(conjuncts.begin(), rest, [&](Node* part) { plain.push_back(translate(part)); });
  rel_ = builder_.filter(rel_, std::move(plain));
  std::for_each(rest, conjuncts.end(), [&](Node* part) {
    if (IsA(part, SubLink) && semi_join(*castNode(SubLink, part))) return;
    const Scalar value = translate(part);
    rel_ = builder_.filter(rel_, {value});
  });
}

// The calls share one select list, where they advance in step as they did in the query.
void Scope::expand_set_functions(const std::vector<Node*>& expressions) {
  const auto known = [&](Node* node) {
    return placed_.contains(node) || std::any_of(computed_.begin(), computed_.end(),
                                                 [&](const auto& entry) { return pg::same(node, entry.first); });
  };
  const auto returns_set = [](Node* node) {
    return (IsA(node, FuncExpr) && castNode(FuncExpr, node)->funcretset) ||
           (IsA(node, OpExpr) && castNode(OpExpr, node)->opretset);
  };
  std::vector<Node*> found;
  for (Node* expression : expressions)
    find(
        expression, [&](Node* node) { return known(node) || returns_set(node); }, found);
  std::erase_if(found, known);
  if (found.empty()) return;
  Exprs calls;
  Cols cols;
  for (Node* call : found) {
    calls.push_back(deparse(call));
    cols.push_back(builder_.add(calls.back().type));
  }
  for (size_t i = 0; i < found.size(); ++i) computed_.emplace_back(found[i], builder_.ref(cols[i]));
  if (!rel_->constant() || rel_->inputs.empty()) {
    rel_ = Builder::apply(rel_, algebra::make(algebra::Source{"SELECT " + algebra::join(calls, ", ")}, cols));
    return;
  }
  // They may read no column of these rows, and in a join the server could then call them before the rows' filter.
  algebra::ColSet outer = algebra::columns_of(calls);
  for (const Col col : rel_->cols) outer.erase(col);
  outer.insert(rel_->free.begin(), rel_->free.end());
  Exprs outputs = builder_.refs(rel_->cols);
  outputs.insert(outputs.end(), calls.begin(), calls.end());
  const Scalar query = "SELECT " + algebra::join(outputs, ", ") + " FROM " + algebra::SqlWriter(builder_).from(*rel_);
  rel_ = algebra::make(algebra::Source{query.close(outer).may_raise()}, algebra::concat(rel_->cols, cols));
}

algebra::Order Scope::order_of(const std::vector<Sorted>& order) const {
  algebra::Order result;
  for (const Sorted& key : order) {
    const TypeCacheEntry* type =
        pg::call(lookup_type_cache, builder_.type(key.col)->oid, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
    const Oid op = key.clause->sortop;
    if (op == InvalidOid) continue;
    const bool usual = op == type->lt_opr || op == type->gt_opr;
    const std::string direction = !usual ? "USING " + pg::operator_sql(op) : op == type->lt_opr ? "ASC" : "DESC";
    result.push_back({key.col, direction + (key.clause->nulls_first ? " NULLS FIRST" : " NULLS LAST"), usual});
  }
  return result;
}

void Scope::windows() {
  std::vector<Node*> calls, keys;
  find(
      pg::node(query_->targetList), [](Node* node) { return IsA(node, WindowFunc); }, calls);
  const std::vector<WindowClause*> clauses = pg::items<WindowClause>(query_->windowClause);
  for (const WindowClause* clause : clauses) {
    for (const List* list : {clause->partitionClause, clause->orderClause}) {
      for (const SortGroupClause* key : pg::items<SortGroupClause>(list)) keys.push_back(expression_of(key));
    }
  }
  expand_set_functions(keys);
  for (Node* key : keys) placed_[key] = builder_.ref(column(key));

  // Calls with the same partitions share an operator, and so a backing table.
  std::map<algebra::ColSet, std::vector<std::pair<Node*, algebra::Window::Function>>> partitions;
  for (Node* node : calls) {
    WindowFunc* call = castNode(WindowFunc, node);
    const WindowClause* clause =
        *std::find_if(clauses.begin(), clauses.end(), [&](const WindowClause* c) { return c->winref == call->winref; });
    algebra::ColSet partition;
    for (const SortGroupClause* key : pg::items<SortGroupClause>(clause->partitionClause))
      partition.insert(column(expression_of(key)));
    std::vector<Sorted> order;
    for (const SortGroupClause* key : pg::items<SortGroupClause>(clause->orderClause))
      order.push_back({column(expression_of(key)), key});
    const bool numbers_input = order.empty() && partition.empty() && call->winfnoid == F_ROW_NUMBER;

    const Scalar condition = call->aggfilter != nullptr ? builder_.ref(column(call->aggfilter)) : Scalar();
    for (Node* argument : pg::items<Node>(call->args)) {
      if (IsA(argument, Const)) continue;
      const Scalar value = translate_if(condition.as_column(), argument);
      placed_[argument] = builder_.ref(builder_.compute(rel_, value));
    }
    if (!condition.empty()) placed_[call->aggfilter] = condition;
    algebra::Window::Function function{deparse(node), order_of(numbers_input ? input_order_ : order), {}};
    if (call->winstar) function.call = Scalar(function.call.sql().insert(function.call.sql().size() - 1, "*"));
    if (!condition.empty()) function.call += " FILTER (WHERE " + condition + ")";
    if (pg::contains(clause->startOffset, T_SubLink) || pg::contains(clause->endOffset, T_SubLink) ||
        pg::contains(clause->startOffset, T_Var) || pg::contains(clause->endOffset, T_Var)) {
      throw Unsupported("a window frame whose offset is not a constant", "Write the offset as a constant.");
    }
    const auto offset = [&](const Node* bound) { return bound != nullptr ? translate(bound) : Scalar(); };
    function.frame = frame_of(clause->frameOptions, offset(clause->startOffset), offset(clause->endOffset));
    partitions[partition].emplace_back(node, std::move(function));
  }
  // An unpartitioned window comes last: every change to it rewrites all that is stacked on it.
  for (auto partition = partitions.rbegin(); partition != partitions.rend(); ++partition) {
    algebra::Window window;
    Cols cols = rel_->cols;
    for (const Col key : partition->first) window.keys.push_back({key});
    for (const auto& [node, function] : partition->second) {
      window.functions.push_back(function);
      cols.push_back(builder_.add(context_.type_of(node)));
      placed_[node] = builder_.ref(cols.back());
    }
    rel_ = algebra::make(std::move(window), std::move(cols), {rel_});
  }
}

RelPtr Scope::distinct_on(const std::function<Col(SortGroupClause*)>& column_of, const RelPtr& input) {
  algebra::Limit first;
  first.count = "1";
  std::vector<Sorted> order;
  for (SortGroupClause* clause : pg::items<SortGroupClause>(query_->sortClause))
    order.push_back({column_of(clause), clause});
  for (SortGroupClause* clause : pg::items<SortGroupClause>(query_->distinctClause)) {
    const Col key = column_of(clause);
    first.keys.push_back({key});
    std::erase_if(order, [&](const Sorted& sorted) { return sorted.col == key; });
  }
  first.order = order_of(order);
  return algebra::make(std::move(first), input->cols, {input});
}

// With ORDER BY, the server expands sets after DISTINCT ON, unless it has to sort by one.
bool Scope::distinct_before_sets() {
  const std::vector<TargetEntry*> targets = pg::items<TargetEntry>(query_->targetList);
  const auto sorts_set = [](const TargetEntry* target) {
    return target->ressortgroupref != 0 && pg::call(expression_returns_set, pg::node(target->expr));
  };
  if (!query_->hasDistinctOn || query_->sortClause == NIL || std::any_of(targets.begin(), targets.end(), sorts_set))
    return false;
  for (const TargetEntry* target : targets) {
    if (target->ressortgroupref != 0) placed_[target->expr] = builder_.ref(column(target->expr));
  }
  rel_ = distinct_on([&](SortGroupClause* clause) { return placed_.at(expression_of(clause)).as_column(); }, rel_);
  return true;
}

void Scope::distinct(Lowered& result) {
  if (query_->hasDistinctOn) {
    const auto output = [&](SortGroupClause* clause) {
      return placed_.at(pg::call(get_sortgroupclause_tle, clause, query_->targetList)).as_column();
    };
    result.rel = distinct_on(output, result.rel);
    return;
  }
  const Cols before = result.outputs;
  result.rel = builder_.distinct(result.rel, before);
  result.outputs = result.rel->cols;
  for (Sorted& key : result.order) key.col = result.outputs[algebra::position(before, key.col)];
}

void Scope::limit(Lowered& result) {
  rel_ = Builder::unit();
  const auto bound = [&](Node* expression) {
    if (expression == nullptr) return Scalar();
    Scalar value = translate(expression);
    if (pg::contains(expression, T_SubLink) || pg::contains(expression, T_Var)) return value;
    Node* folded = pg::call(eval_const_expressions, nullptr, expression);
    const Const* number = IVM_AS(Const, folded);
    if (number == nullptr) return value;
    if (!number->constisnull && DatumGetInt64(number->constvalue) < 0) return value;
    return number->constisnull ? Scalar() : Scalar(std::to_string(DatumGetInt64(number->constvalue)));
  };
  algebra::Limit op;
  op.count = bound(query_->limitCount);
  op.offset = bound(query_->limitOffset);
  if (op.offset.sql() == "0") op.offset = {};
  if (op.count.empty() && op.offset.empty()) return;
  op.ties = query_->limitOption == LIMIT_OPTION_WITH_TIES;
  op.order = order_of(result.order);
  result.single |= op.count.sql() == "1" && !op.ties;
  result.rel = algebra::make(std::move(op), result.rel->cols, {result.rel});
  if (!rel_->cols.empty()) result.rel = Builder::apply(rel_, result.rel);
}

}  // namespace ivm::frontend
