// Adds a semi-join on the outer query's filters to the input of a subquery's GROUP BY.
#include "optimize/narrow.hpp"

#include <algorithm>

#include "optimize/keys.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// The table column that a node's column is a copy of, and the join, if any, that has the table as an input.
struct Scanned {
  const Rel *join = nullptr, *scan = nullptr;
  Col col = 0;

  bool same_attribute(const Scanned& other) const {
    return scan->as<Scan>()->table->oid == other.scan->as<Scan>()->table->oid && number() == other.number();
  }
  int number() const { return scan->as<Scan>()->attributes[position(scan->cols, col)].number; }
};

// Traces a column of `rel` down to a table. It never enters the nullable side of an outer join, so every row of `rel`
// has passed the conditions of the join that it finds.
std::optional<Scanned> source_of(const Rel& rel, Col col, const Rel* join = nullptr) {
  if (!set_of(rel.cols).contains(col)) return std::nullopt;
  if (rel.as<Scan>()) return Scanned{join, &rel, col};
  if (rel.as<LeftJoin>() || rel.as<Apply>()) return source_of(*rel.inputs[0], col);
  const auto* block = rel.as<Block>();
  for (size_t i = 0; block && i < rel.inputs.size(); ++i) {
    if (auto found = source_of(*rel.inputs[i], block->outputs[position(rel.cols, col)].as_column(), &rel)) return found;
  }
  return std::nullopt;
}

// The distinct values of a column among the rows of its table that pass the join's filters on that table. Returns null
// if the join has no such filter.
RelPtr filtered_keys(const Scanned& source, Builder& builder) {
  const Cols cols = builder.copy(source.scan->cols);
  std::map<Col, Expr> renamed;
  for (size_t i = 0; i < cols.size(); ++i) renamed[source.scan->cols[i]] = builder.ref(cols[i]);
  Exprs filters;
  for (const Expr& conjunct : conjuncts_of(*source.join)) {
    const ColSet reads = conjunct.columns();
    if (!reads.empty() && within(reads, set_of(source.scan->cols)) && conjunct.hazards.empty())
      filters.push_back(conjunct.substitute(renamed));
  }
  if (filters.empty()) return nullptr;
  return builder.distinct(builder.filter(make(source.scan->op, cols), filters), {renamed[source.col].as_column()});
}

// Whether the outer query's join already equates the column `outer` with the same table column as `inner`.
bool outer_query_joins(const Scanned& outer, const Scanned& inner) {
  for (const JoinClass& equal : join_classes(*outer.join)) {
    bool has_outer = false, has_inner = false;
    for (const JoinClass::Member& member : equal.members) {
      const Scanned own{outer.join, outer.join->inputs[member.input].get(), member.operand.as_column()};
      if (own.col == 0 || !own.scan->as<Scan>()) continue;
      has_outer |= own.col == outer.col;
      has_inner |= own.scan != outer.scan && own.same_attribute(inner);
    }
    if (has_outer && has_inner) return true;
  }
  return false;
}

}  // namespace

RelPtr narrow_groups(const RelPtr& outer, const RelPtr& groups, const Exprs& conjuncts, Builder& builder) {
  const auto* reduce = groups->as<Reduce>();
  for (size_t i = 0; reduce && i < reduce->keys.size(); ++i) {
    const Col key = reduce->keys[i].col;
    const std::optional<Scanned> inner = source_of(*groups->inputs[0], key);
    for (const Expr& conjunct : conjuncts) {
      // The join must not duplicate an input row, so the equality must agree with the DISTINCT of the keys.
      const Equality* equality = conjunct.equality.get();
      if (!inner || !equality || !equality->groups_left || !equality->groups_right) continue;
      const bool on_left = equality->left.as_column() == groups->cols[i];
      if (!on_left && equality->right.as_column() != groups->cols[i]) continue;
      const auto source = source_of(*outer, (on_left ? equality->right : equality->left).as_column());
      const RelPtr wanted =
          source && source->join && outer_query_joins(*source, *inner) ? filtered_keys(*source, builder) : nullptr;
      if (!wanted) continue;
      const Expr own = builder.ref(key), other = builder.ref(wanted->cols[0]);
      const Expr matches = on_left ? equality->with(own, other) : equality->with(other, own);
      return with_inputs(groups, {builder.product({groups->inputs[0], wanted}, {matches})});
    }
  }
  return groups;
}

}  // namespace ivm::optimize
