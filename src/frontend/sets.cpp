// Set operations, by counts; common table expressions; recursion.
#include "frontend/scope.hpp"
#include "pg/catalog.hpp"

namespace ivm::frontend {

void Scope::set_operation(const CommonTableExpr* recursion) {
  const auto* top = castNode(SetOperationStmt, query_->setOperations);
  if (recursion == nullptr) {
    rel_ = set_tree(query_->setOperations);
  } else {
    const int id = builder_.next_recursion();
    const pg::Override<int> inside(parent_->common_tables_[recursion->ctename].recursion, id);
    // Under UNION the recursive term's own DISTINCT changes nothing, and would make the term nonlinear.
    if (const RangeTblRef* term = IVM_AS(RangeTblRef, top->rarg); term && !top->all) {
      Query* step = rt_fetch(term->rtindex, query_->rtable)->subquery;
      if (!step->hasDistinctOn && !step->limitCount && !step->limitOffset) step->distinctClause = NIL;
    }
    const RelPtr base = set_operand(top->larg, *top);
    const RelPtr step = set_operand(top->rarg, *top);
    rel_ = algebra::make(algebra::Fixpoint{id, top->all, {base->cols, step->cols}}, builder_.copy(base->cols),
                         {base, step});
  }
  // The select list reads the result under the name of the leftmost operand.
  const std::vector<TargetEntry*> targets = pg::items<TargetEntry>(query_->targetList);
  for (size_t i = 0; i < rel_->cols.size(); ++i) placed_[targets.at(i)->expr] = builder_.ref(rel_->cols[i]);
}

RelPtr Scope::set_operand(Node* operand, const SetOperationStmt& parent) {
  Lowered lowered;
  if (const RangeTblRef* leaf = IVM_AS(RangeTblRef, operand)) {
    lowered = lower(context_, rt_fetch(leaf->rtindex, query_->rtable)->subquery, this);
  } else {
    lowered.rel = set_tree(operand);
    lowered.outputs = lowered.rel->cols;
  }
  Exprs outputs;
  for (int i = 0; i < list_length(parent.colTypes); ++i) {
    const auto type = context_.type(list_nth_oid(parent.colTypes, i), list_nth_int(parent.colTypmods, i),
                                    list_nth_oid(parent.colCollations, i));
    Scalar value = builder_.ref(lowered.outputs.at(i));
    const algebra::TypePtr own = value.type;
    if (own->oid != type->oid) {
      value += "::" + context_.type(type->oid)->name;
      // A cast from date to timestamptz reads the time zone.
      context_.definition.settings |= type->oid == TIMESTAMPTZOID || type->oid == TIMESTAMPTZARRAYOID;
    }
    if (own->collation != type->collation && type->collation != InvalidOid) value += pg::collate_sql(type->collation);
    outputs.push_back(value.typed(type));
  }
  return builder_.project(lowered.rel, std::move(outputs));
}

RelPtr Scope::set_tree(Node* tree) {
  pg::call(check_stack_depth);
  const auto* op = castNode(SetOperationStmt, tree);
  RelPtr left = set_operand(op->larg, *op);
  RelPtr right = set_operand(op->rarg, *op);
  const size_t width = left->cols.size();
  if (op->op == SETOP_UNION) {
    const RelPtr both = builder_.union_all({left, right});
    return op->all ? both : builder_.distinct(both, both->cols);
  }

  // Count each row's copies on either side.
  const Scalar yes = Scalar("true").typed(algebra::boolean()), no = algebra::null_of(algebra::boolean());
  for (const Scalar& mark : {yes, no}) builder_.compute(left, mark);
  for (const Scalar& mark : {no, yes}) builder_.compute(right, mark);
  const RelPtr both = builder_.union_all({left, right});
  algebra::Reduce counts;
  for (size_t i = 0; i < width; ++i) counts.keys.push_back({both->cols[i]});
  for (const Col side : {both->cols[width], both->cols[width + 1]}) {
    counts.aggregates.push_back(op->all ? builder_.count(side) : builder_.exists(side));
  }
  RelPtr rel = builder_.reduce(both, std::move(counts));
  Exprs outputs = builder_.refs(rel->cols);
  const Scalar in_left = outputs[width], in_right = outputs[width + 1];
  outputs.resize(width);
  const bool except = op->op == SETOP_EXCEPT;
  if (op->all) {
    const Scalar copies = except ? in_left + " - " + in_right : "LEAST(" + in_left + ", " + in_right + ")";
    const Col times = builder_.compute(rel, copies.typed(algebra::bigint()));
    rel = algebra::make(algebra::Repeat{times}, rel->cols, {rel});
  } else {
    rel = builder_.filter(rel, {in_left, except ? "NOT " + in_right : in_right});
  }
  return builder_.project(rel, std::move(outputs));
}

Lowered Scope::common_table(const RangeTblEntry& entry) {
  Scope& owner = above(entry.ctelevelsup);
  const std::vector<CommonTableExpr*> all = pg::items<CommonTableExpr>(owner.query_->cteList);
  const CommonTableExpr* cte = *std::find_if(
      all.begin(), all.end(), [&](const CommonTableExpr* c) { return strcmp(c->ctename, entry.ctename) == 0; });
  CommonTable& state = owner.common_tables_[cte->ctename];
  if (state.recursion != 0) {
    Cols cols;
    for (int i = 0; i < list_length(cte->ctecoltypes); ++i) {
      cols.push_back(builder_.add(context_.type(list_nth_oid(cte->ctecoltypes, i), list_nth_int(cte->ctecoltypmods, i),
                                                list_nth_oid(cte->ctecolcollations, i))));
    }
    return {algebra::make(algebra::Self{state.recursion}, cols), cols, {}};
  }
  if (!state.shared.rel) {
    Lowered lowered = lower(context_, castNode(Query, cte->ctequery), &owner, cte->cterecursive ? cte : nullptr);
    // One that is read twice is maintained once, so that both readers see the same choice among tied rows.
    if (cte->cterefcount < 2 || !lowered.rel->free.empty() || !lowered.rel->selves.empty()) return lowered;
    state.shared = std::move(lowered);
  }
  Lowered result = state.shared;
  result.rel = builder_.alias(state.shared.rel);
  const auto rename = [&](Col& col) { col = result.rel->cols[algebra::position(state.shared.rel->cols, col)]; };
  std::for_each(result.outputs.begin(), result.outputs.end(), rename);
  for (Sorted& key : result.order) rename(key.col);
  return result;
}

}  // namespace ivm::frontend
