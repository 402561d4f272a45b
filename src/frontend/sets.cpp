// Lowers UNION, INTERSECT and EXCEPT, and common table expressions, including recursive ones.
#include "frontend/scope.hpp"
#include "optimize/recursion.hpp"
#include "pg/catalog.hpp"

namespace ivm::frontend {
using Cause = OrderKey::Cause;

namespace {

// A chain of unions with more branches than this is flattened into one Union. If it stayed nested, each level would
// repeat the work of all those beneath it.
constexpr size_t kMostNestedBranches = 16;

// The branches of a union. A nested union is replaced by its own branches, if that changes neither types nor rows.
std::vector<Node*> branches_of(const SetOperationStmt& top) {
  std::vector<Node*> result;
  for (std::vector<Node*> pending{top.rarg, top.larg}; !pending.empty();) {
    Node* next = pending.back();
    pending.pop_back();
    const SetOperationStmt* op = IVM_AS(SetOperationStmt, next);
    if (op && op->op == SETOP_UNION && (op->all || !top.all) && pg::same(op->colTypes, top.colTypes) &&
        pg::same(op->colCollations, top.colCollations)) {
      pending.insert(pending.end(), {op->rarg, op->larg});
    } else {
      result.push_back(next);
    }
  }
  return result;
}

Scalar bigint(size_t number) { return Scalar(std::to_string(number) + "::bigint").typed(algebra::bigint()); }

}  // namespace

void Scope::set_operation(const CommonTableExpr* recursion) {
  const Lowered result = recursion != nullptr
                             ? recursive_union(*castNode(SetOperationStmt, query_->setOperations), *recursion)
                             : set_tree(query_->setOperations);
  std::tie(rel_, order_, single_) = std::tie(result.rel, result.order, result.single);
  // The select list of a set operation refers to the columns of the leftmost operand, but means those of the result.
  const std::vector<TargetEntry*> targets = pg::items<TargetEntry>(query_->targetList);
  for (size_t i = 0; i < result.outputs.size(); ++i)
    values_by_address_[targets.at(i)->expr] = builder_.ref(result.outputs[i]);
}

Lowered Scope::recursive_union(const SetOperationStmt& top, const CommonTableExpr& recursion) {
  const int id = builder_.next_recursion();
  const pg::Override<int> inside(parent_->common_tables_[recursion.ctename].recursion, id);
  // Under UNION the recursive term's own DISTINCT changes nothing, and would make the term nonlinear.
  if (const RangeTblRef* term = IVM_AS(RangeTblRef, top.rarg); term && !top.all) {
    Query* step = rt_fetch(term->rtindex, query_->rtable)->subquery;
    if (!step->hasDistinctOn && !step->limitCount && !step->limitOffset) step->distinctClause = NIL;
  }
  RelPtr base = set_operand(top.larg, top).rel;
  RelPtr step = set_operand(top.rarg, top).rel;
  const auto width = std::ssize(base->cols);
  // The server returns the rows iteration by iteration, so the iteration's number is their order. Under UNION it cannot
  // be a column, because it would keep equal rows from being merged.
  const bool ordered = top.all && optimize::linear(*step, id), numbered = ordered && lowering_.numbered.contains(&top);
  if (numbered) {
    builder_.compute(base, bigint(0));
    const Col iteration = builder_.add(algebra::bigint());
    Exprs outputs = builder_.refs(step->cols);
    outputs.push_back((builder_.ref(iteration) + " + 1").typed(algebra::bigint()));
    step = builder_.project(optimize::carry_from_self(step, iteration, builder_), std::move(outputs));
  }
  const Cols cols = builder_.copy(base->cols);
  algebra::Fixpoint fixpoint{.id = id, .all = top.all, .sources = {base->cols, step->cols}, .name = recursion.ctename};
  Lowered result{algebra::make(std::move(fixpoint), cols, {base, step}), {cols.begin(), cols.begin() + width}, {}};
  if (ordered) result.order = {ascending(builder_, numbered ? cols.back() : 0, Cause::kPosition, &top)};
  return result;
}

// Lowers an operand, and casts its columns to the types of `parent`. With kKeep, the columns of its order follow them.
Lowered Scope::set_operand(Node* operand, const SetOperationStmt& parent, OrderColumns order_columns) {
  const RangeTblRef* leaf = IVM_AS(RangeTblRef, operand);
  const Lowered lowered = leaf ? lower(rt_fetch(leaf->rtindex, query_->rtable)->subquery) : set_tree(operand);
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
  Lowered result;
  for (const OrderKey& key : lowered.single ? Ordering() : lowered.order) {
    if (order_columns == OrderColumns::kKeep && key.col != 0) outputs.push_back(builder_.ref(key.col));
    result.order.push_back({0, key.clause, std::max(key.cause, Cause::kOperator), key.col != 0 ? &parent : key.source});
  }
  result.rel = builder_.project(lowered.rel, std::move(outputs));
  return result;
}

// UNION ALL gives one branch after another. So its order is the branch's number, then the keys of each branch, which
// are NULL in the rows of the others.
Lowered Scope::lower_union(const SetOperationStmt& op) {
  const bool numbered = op.all && lowering_.numbered.contains(&op);
  const bool bounded = context_.definition.shaping == algebra::Shaping::kBounded;
  std::vector<Node*> operands = numbered || bounded ? branches_of(op) : std::vector<Node*>();
  if (!numbered && operands.size() <= kMostNestedBranches) operands = {op.larg, op.rarg};
  const auto width = static_cast<ptrdiff_t>(list_length(op.colTypes));
  Rels branches;
  Ordering order{ascending(builder_, 0, Cause::kPosition, &op)};
  Cols keys;
  for (Node* operand : operands) {
    const Lowered branch = set_operand(operand, op, numbered ? OrderColumns::kKeep : OrderColumns::kDrop);
    branches.push_back(branch.rel);
    order = followed_by(std::move(order), branch.order);
    keys.insert(keys.end(), branch.rel->cols.begin() + width, branch.rel->cols.end());
  }
  for (size_t i = 0; numbered && i < branches.size(); ++i) {
    const Cols& own = branches[i]->cols;
    Exprs outputs = builder_.refs({own.begin(), own.begin() + width});
    outputs.push_back(bigint(i));
    for (const Col key : keys) {
      const bool has = std::find(own.begin(), own.end(), key) != own.end();
      outputs.push_back(has ? builder_.ref(key) : algebra::null_of(builder_.type(key)));
    }
    branches[i] = builder_.project(branches[i], std::move(outputs));
  }
  RelPtr all = builder_.union_all(std::move(branches));
  if (!op.all) {
    all = builder_.distinct(all, all->cols);
    return {all, all->cols, {}};
  }
  auto next = all->cols.begin() + width;
  const Cols outputs(all->cols.begin(), next);
  for (OrderKey& key : order) {
    if (numbered && key.source == &op) key.col = key.visible = *next++;
  }
  return {all, outputs, as_corrected(std::move(order))};
}

Lowered Scope::set_tree(Node* tree) {
  pg::call(check_stack_depth);
  const auto* op = castNode(SetOperationStmt, tree);
  if (op->op == SETOP_UNION) return lower_union(*op);
  RelPtr left = set_operand(op->larg, *op).rel;
  RelPtr right = set_operand(op->rarg, *op).rel;
  const size_t width = left->cols.size();

  // INTERSECT and EXCEPT count how often each row occurs on either side, and then compare the two counts:
  //     SELECT x, count(l), count(r) FROM (SELECT x, true l, NULL r FROM a UNION ALL SELECT x, NULL, true FROM b) GROUP
  //     BY x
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
  rel = builder_.project(rel, std::move(outputs));
  return {rel, rel->cols, {}};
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
    Lowered lowered = owner.lower(castNode(Query, cte->ctequery), cte->cterecursive ? cte : nullptr);
    // A CTE that is read twice is maintained once, so that both readers see the same choice among tied rows.
    if (cte->cterefcount < 2 || !lowered.rel->free.empty() || !lowered.rel->selves.empty()) return lowered;
    state.shared = std::move(lowered);
  }
  Lowered result = state.shared;
  result.rel = builder_.alias(state.shared.rel);
  const auto rename = [&](Col& col) { col = result.rel->cols[algebra::position(state.shared.rel->cols, col)]; };
  std::for_each(result.outputs.begin(), result.outputs.end(), rename);
  for (OrderKey& key : result.order) {
    if (key.col == 0) continue;
    rename(key.col);
    rename(key.visible);
  }
  return result;
}

}  // namespace ivm::frontend
