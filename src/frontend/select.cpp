// Lowers a SELECT, clause by clause in the order in which SQL evaluates them.
#include "frontend/ceilings.hpp"
#include "frontend/limits.hpp"
#include "frontend/scope.hpp"

namespace ivm::frontend {
using algebra::Builder;

namespace {

constexpr unsigned kMaxDepth = 100;

// Visits the references to the columns of one query level, from its subqueries too.
void visit_variables(Node* node, unsigned level, const std::function<void(const Var&)>& visit) {
  if (const Var* var = IVM_AS(Var, node); var && var->varlevelsup == level) visit(*var);
  pg::any_child(node,
                [&](Node* child) { return visit_variables(child, level + (IsA(child, Query) ? 1 : 0), visit), false; });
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

// `(a AND b) OR (a AND c)` implies `a`. Adding `a` as a conjunct exposes a join key that every alternative repeats.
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

}  // namespace

void find_outermost(Node* node, const std::function<bool(Node*)>& wanted, std::vector<Node*>& found) {
  if (wanted(node)) {
    found.push_back(node);
  } else if (!IsA(node, Query)) {
    pg::any_child(node, [&](Node* child) { return find_outermost(child, wanted, found), false; });
  }
}

Scope::Scope(Context& context, Lowering& lowering, Query* query, Scope* parent)
    : context_(context),
      lowering_(lowering),
      builder_(context.definition.columns),
      query_(query),
      parent_(parent),
      depth_(parent != nullptr ? parent->depth_ + 1 : 0),
      rel_(Builder::unit()) {}

Scope& Scope::above(unsigned levels) { return levels == 0 ? *this : parent_->above(levels - 1); }

Node* Scope::expression_of(const SortGroupClause* clause) const {
  return pg::call(get_sortgroupclause_expr, const_cast<SortGroupClause*>(clause), query_->targetList);
}

Scalar Scope::operand(NewColumns& columns, const void* expression, Col condition) {
  if (pg::contains(expression, T_SubLink)) columns.flush();
  return translate_if(condition, expression);
}

algebra::ColSet Scope::unread_columns() const {
  algebra::ColSet unread;
  if (!whole_rows_.empty()) return unread;
  for (const auto& [name, value] : variables_) unread.insert(value.as_column());
  visit_variables(pg::node(query_), 0, [&](const Var& var) {
    if (const auto known = variables_.find({var.varno, var.varattno}); known != variables_.end())
      unread.erase(known->second.as_column());
  });
  return unread;
}

Lowered Scope::lower_definition(Context& context, Query* query) {
  // Each pass makes the position columns for at least one more level of subqueries: see Lowering.
  constexpr unsigned kMostPasses = 4 * kMaxDepth;
  Lowering lowering;
  query = lift_clock(query, lowering.clock_values);
  if (!lowering.clock_values.empty()) {
    algebra::Builder& columns = context.definition.columns;
    columns.clock = {columns.add(context.type(TIMESTAMPTZOID)), columns.add(context.type(TIMESTAMPTZOID))};
    columns.clock.values.resize(lowering.clock_values.size());
  }
  for (unsigned pass = 0; pass < kMostPasses; ++pass) {
    lowering.numbered = lowering.wanted;
    lowering.queries = 0;
    Lowered result = Scope(context, lowering, query, nullptr).clauses(nullptr);
    if (lowering.wanted == lowering.numbered) return result;
  }
  throw std::logic_error("the orders that the query inherits could not be determined");
}

Lowered Scope::lower(Query* query, const CommonTableExpr* recursion) {
  if (depth_ >= kMaxDepth) {
    throw Unsupported("subqueries nested more than " + std::to_string(kMaxDepth) + " deep",
                      "Move the inner subqueries into another incremental view, and read that view.");
  }
  check_subquery_count(++lowering_.queries);
  return Scope(context_, lowering_, query, this).clauses(recursion);
}

Lowered Scope::clauses(const CommonTableExpr* recursion) {
  if (query_->rowMarks != NIL) {
    const std::string clause = pg::call(LCS_asString, linitial_node(RowMarkClause, query_->rowMarks)->strength);
    context_.reject(clause, "Remove " + clause + ". To lock rows, query the table itself.");
  }
  visit_variables(pg::node(query_), 0, [&](const Var& var) {
    if (var.varattno == 0) whole_rows_[var.varno] = &var;
  });
  if (query_->setOperations != nullptr) {
    set_operation(recursion);
    return select();
  }
  Lowered rows;
  for (Node* item : pg::items<Node>(query_->jointree->fromlist)) {
    Lowered next = from_item(item);
    rows = rows.rel ? cross_join(std::move(rows), next, item, JoinCondition::kNone) : std::move(next);
  }
  if (rows.rel) std::tie(rel_, order_, single_) = std::tie(rows.rel, rows.order, rows.single);
  filter(query_->jointree->quals);
  return select();
}

Lowered Scope::select() {
  const bool grouped =
      query_->hasAggs || query_->groupClause != NIL || query_->groupingSets != NIL || query_->havingQual;
  if (grouped) {
    group();
    filter(query_->havingQual);
  }
  if (query_->hasWindowFuncs) windows();
  const bool made_distinct = query_->hasTargetSRFs && distinct_before_sets();
  if (query_->hasTargetSRFs) expand_set_functions({pg::node(query_->targetList)});

  Lowered result = project(pg::items<TargetEntry>(query_->targetList));
  const bool one_input = grouped ? query_->groupClause == NIL && list_length(query_->groupingSets) <= 1
                                 : query_->jointree->fromlist == NIL && query_->setOperations == nullptr;
  result.single = one_input && !query_->hasTargetSRFs && query_->groupingSets == NIL;
  const auto output = [&](SortGroupClause* clause) {
    return values_by_address_.at(pg::call(get_sortgroupclause_tle, clause, query_->targetList)).as_column();
  };
  Ordering sorted;
  for (SortGroupClause* clause : pg::items<SortGroupClause>(query_->sortClause))
    sorted.push_back({output(clause), clause});
  if (query_->distinctClause == NIL || made_distinct) {
    result.order = followed_by(sorted, tie_breakers(result.rel, result.order, {.own = sorted}));
  } else if (query_->hasDistinctOn) {
    distinct_on(output, result.rel, result.order);
  } else {
    distinct(result, sorted);
  }
  limit(result);
  return result;
}

// The select list. Every target gets a new column, and so does each key of the inherited order.
Lowered Scope::project(const std::vector<TargetEntry*>& targets) {
  Exprs outputs;
  for (const TargetEntry* target : targets) outputs.push_back(translate(target->expr));
  for (const OrderKey& key : order_) {
    if (key.col != 0) outputs.push_back(builder_.ref(key.col));
  }
  Lowered result{builder_.project(rel_, outputs), {}, order_};
  std::map<Col, Col> output_of;  // for an input column, the output column that copies it
  for (size_t i = 0; i < targets.size(); ++i) {
    const Col col = result.rel->cols[i];
    values_by_address_[targets[i]] = builder_.ref(col);
    if (!targets[i]->resjunk) result.outputs.push_back(col);
    output_of.emplace(outputs[i].as_column(), col);
  }
  size_t next = targets.size();
  for (OrderKey& key : result.order) {
    if (key.col == 0) continue;
    key.col = result.rel->cols[next++];
    key.visible = output_of.contains(key.visible) ? output_of[key.visible] : key.col;
  }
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
  std::for_each(conjuncts.begin(), rest, [&](Node* part) {
    plain.push_back(translate(part));
    const std::optional<VarCeiling> ceiling = ceiling_of(part);
    const Col col = ceiling ? translate(ceiling->var).as_column() : 0;
    if (ceiling && col != 0) plain.back().ceiling = {col, ceiling->most};
  });
  add_interval_bounds({conjuncts.begin(), rest}, plain);
  // The condition of `LEFT JOIN LATERAL ... ON true` would hide that the subquery always has a row.
  if (builder_.uses(algebra::CostRule::kSimplerJoins))
    std::erase_if(plain, [](const Scalar& conjunct) { return conjunct.sql() == "true"; });
  rel_ = builder_.filter(rel_, std::move(plain));
  std::for_each(rest, conjuncts.end(), [&](Node* part) {
    if (IsA(part, SubLink) && semi_join(*castNode(SubLink, part))) return;
    const Scalar value = translate(part);
    rel_ = builder_.filter(rel_, {value});
  });
}

// Joins the rows of the set-returning calls in `expressions` to the current rows. The calls stay together in one select
// list, so that `SELECT unnest(a), unnest(b)` pairs their rows as the original query does.
void Scope::expand_set_functions(const std::vector<Node*>& expressions) {
  const auto known = [&](Node* node) {
    return values_by_address_.contains(node) ||
           std::any_of(values_by_equality_.begin(), values_by_equality_.end(),
                       [&](const auto& entry) { return pg::same(node, entry.first); });
  };
  std::vector<Node*> found;
  for (Node* expression : expressions)
    find_outermost(
        expression, [&](Node* node) { return known(node) || pg::is_set_call(node); }, found);
  std::erase_if(found, known);
  if (found.empty()) return;
  Exprs calls;
  Cols cols;
  for (Node* call : found) {
    calls.push_back(deparse(call));
    cols.push_back(builder_.add(calls.back().type));
  }
  for (size_t i = 0; i < found.size(); ++i) values_by_equality_.emplace_back(found[i], builder_.ref(cols[i]));
  const Cols expansion = cols;
  const auto add_position = [&](Scalar& query) {
    for (OrderKey& key : order_) key.unique = false;
    order_.push_back(position(query, cols, found[0]));
    order_.back().expansion = expansion;
    single_ = false;
  };
  if (!rel_->constant() || rel_->inputs.empty()) {
    Scalar query = "SELECT " + algebra::join(calls, ", ");
    if (!single_) order_ = identify_rows(rel_, order_, found[0]);
    add_position(query);
    rel_ = Builder::apply(rel_, algebra::make(algebra::Source{query}, cols));
    return;
  }
  // The current rows come from no table. If the calls read none of their columns, the server could evaluate a join's
  // calls before the rows' filter. So the calls go into the select list of the query that gives those rows.
  algebra::ColSet outer = algebra::columns_of(calls);
  for (const Col col : rel_->cols) outer.erase(col);
  outer.insert(rel_->free.begin(), rel_->free.end());
  Exprs outputs = builder_.refs(rel_->cols);
  outputs.insert(outputs.end(), calls.begin(), calls.end());
  Scalar query = "SELECT " + algebra::join(outputs, ", ") + " FROM " + algebra::SqlWriter(builder_).from(*rel_);
  add_position(query);
  rel_ = algebra::make(algebra::Source{query.close(outer).may_raise()}, algebra::concat(rel_->cols, cols));
}

// DISTINCT ON is a Limit of one row for each value of its keys. The server sorts by ORDER BY, and then by the remaining
// keys of DISTINCT ON. `order` is the order of the input on entry, and that of the result on return.
void Scope::distinct_on(const std::function<Col(SortGroupClause*)>& column_of, RelPtr& rel, Ordering& order) {
  algebra::Limit first;
  first.count = "1";
  SortSpec sort{.keeps_requested = true};
  for (SortGroupClause* clause : pg::items<SortGroupClause>(query_->sortClause))
    sort.own.push_back({column_of(clause), clause});
  Ordering result = sort.own;
  for (SortGroupClause* clause : pg::items<SortGroupClause>(query_->distinctClause)) {
    const Col key = column_of(clause);
    first.keys.push_back({key});
    sort.partition.insert(key);
    if (std::erase_if(sort.own, [&](const OrderKey& sorted) { return sorted.col == key; }) == 0)
      result = followed_by(std::move(result), as_corrected({{key, clause, OrderKey::Cause::kOperator}}));
  }
  first.order = sort_keys(use_order(*rel, followed_by(sort.own, tie_breakers(rel, order, sort))));
  rel = algebra::make(std::move(first), rel->cols, {rel});
  order = std::move(result);
  order.back().unique = true;
}

// With an ORDER BY, the server evaluates set-returning functions after DISTINCT ON, unless it has to sort by the result
// of one. In that order of evaluation, this applies DISTINCT ON now and returns true.
bool Scope::distinct_before_sets() {
  const std::vector<TargetEntry*> targets = pg::items<TargetEntry>(query_->targetList);
  const auto sorts_set = [](const TargetEntry* target) {
    return target->ressortgroupref != 0 && pg::call(expression_returns_set, pg::node(target->expr));
  };
  if (!query_->hasDistinctOn || query_->sortClause == NIL || std::any_of(targets.begin(), targets.end(), sorts_set))
    return false;
  for (const TargetEntry* target : targets) {
    if (target->ressortgroupref != 0) values_by_address_[target->expr] = builder_.ref(column(target->expr));
  }
  distinct_on([&](SortGroupClause* clause) { return values_by_address_.at(expression_of(clause)).as_column(); }, rel_,
              order_);
  return true;
}

void Scope::distinct(Lowered& result, const Ordering& sorted) {
  const Cols before = result.outputs;
  result.rel = builder_.distinct(result.rel, before);
  result.outputs = result.rel->cols;
  result.order = sorted.empty() ? order_of_groups(result.order, before, result.outputs) : Ordering();
  for (const OrderKey& key : sorted)
    result.order.push_back({result.outputs[algebra::position(before, key.col)], key.clause});
}

void Scope::limit(Lowered& result) {
  // The bounds are computed before any row, even one that is written like a group key.
  rel_ = Builder::unit();
  values_by_equality_.clear();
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
  // WITH TIES compares by ORDER BY alone.
  const auto compared = op.ties ? list_length(query_->sortClause) : std::ssize(result.order);
  op.order = sort_keys(use_order(*result.rel, {result.order.begin(), result.order.begin() + compared}));
  result.single |= op.count.sql() == "1" && !op.ties;
  result.rel = algebra::make(std::move(op), result.rel->cols, {result.rel});
  if (!rel_->cols.empty()) result.rel = Builder::apply(rel_, result.rel);
}

}  // namespace ivm::frontend
