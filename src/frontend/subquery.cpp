// Lowers subqueries in expressions. Each becomes a relation of exactly one row, which is joined laterally to the
// current rows, so that AND, OR and CASE around it need no rule of their own:
//
//     WHERE a.x = 1 OR EXISTS (SELECT FROM b WHERE b.k = a.k)
//     LEFT JOIN LATERAL (SELECT count(*) > 0 AS found FROM b WHERE b.k = a.k) s ON true WHERE a.x = 1 OR s.found
#include "frontend/inline.hpp"
#include "frontend/scope.hpp"

namespace ivm::frontend {
using algebra::Builder;

class Subqueries {
 public:
  Subqueries(Scope& scope, const SubLink& link)
      : scope_(scope), builder_(scope.builder_), link_(link), first_(lower()) {}

  // Lowers an inlined call that binds its arguments. `use` gets the function's value, and a scope in which to translate
  // it. That scope works on the rows of `caller`.
  static void with_arguments(Scope& caller, const SubLink& link, const std::function<void(Scope&, Node*)>& use) {
    Query* query = castNode(Query, link.subselect);
    Scope own(caller.context_, caller.lowering_, query, &caller);
    int number = 0;
    for (const Node* argument : pg::items<Node>(castNode(List, link.testexpr))) {
      // The body is joined to every row, also to those that do not take the branch that has the call.
      const Scalar value = caller.translate(argument);
      const bool guarded = value.fragile && !caller.guard_.empty();
      own.variables_[{1, ++number}] = guarded ? nested_when(caller.guard_, value) : value;
    }
    own.rel_ = caller.rel_;
    own.guard_ = caller.guard_;
    use(own, pg::node(linitial_node(TargetEntry, query->targetList)->expr));
    caller.rel_ = own.rel_;
  }

  bool constant() const { return first_.rel->constant(); }

  Scalar value() {
    switch (link_.subLinkType) {
      case EXISTS_SUBLINK:
        return constant() ? "EXISTS " + inline_query(first_.rel) : exists(first_.rel);
      case EXPR_SUBLINK:
        return row().at(0);
      case ROWCOMPARE_SUBLINK:
        return test(link_.testexpr, row());
      case ARRAY_SUBLINK:
        return array();
      case ANY_SUBLINK:
        return any(link_.testexpr);
      case ALL_SUBLINK:
        return "NOT " + any(pg::call(negate_clause, link_.testexpr));
      default:  // The other kinds occur only in UPDATE and in the server's plans.
        throw scope_.context_.unsupported("this kind of subquery", "Write the subquery as a join.");
    }
  }

  void semi_join() {
    const RelPtr matches = link_.subLinkType == ANY_SUBLINK ? matching(first_, link_.testexpr) : first_.rel;
    scope_.rel_ = Builder::apply(scope_.rel_, builder_.distinct(matches, {}));
  }

 private:
  // Each condition is evaluated only if those before it hold, which AND would not promise.
  static Scalar nested_when(const Exprs& conditions, Scalar value) {
    for (size_t i = conditions.size(); i-- > 0;) value = algebra::when(conditions[i], value);
    return value;
  }

  Lowered lower() const {
    Query* query = castNode(Query, link_.subselect);
    // A positive LIMIT and DISTINCT do not change whether a row exists, so EXISTS drops them.
    if (link_.subLinkType == EXISTS_SUBLINK && query->limitOffset == nullptr) {
      Node* count = query->limitCount != nullptr && !pg::contains(query->limitCount, T_SubLink)
                        ? pg::call(eval_const_expressions, nullptr, query->limitCount)
                        : nullptr;
      const Const* number = IVM_AS(Const, count);
      if (number != nullptr && DatumGetInt64(number->constvalue) > 0) query->limitCount = nullptr;
      query->distinctClause = NIL;
    }
    Lowered result = scope_.lower(query);
    result.single |= link_.subLinkId == kAtMostOneRow;
    return result;
  }

  // The subquery again, under new column names.
  Lowered instance() {
    if (!first_.rel->free.empty()) return lower();
    const RelPtr rel =
        builder_.alias(shared_ ? shared_ : shared_ = builder_.project(first_.rel, builder_.refs(first_.outputs)));
    return {rel, rel->cols, {}};
  }

  // A subquery that reads no table stays an SQL subquery. Without COALESCE(), `x = ANY (value)` around a scalar one
  // would be parsed as a comparison with the subquery's rows, and not with the elements of its array.
  Scalar inline_query(const RelPtr& rel) const {
    Scalar result = algebra::SqlWriter(builder_).subquery(*rel);
    result.stable = true;  // no index can hold a subquery
    return result;
  }
  Scalar inline_value(const RelPtr& rel, Col col) const {
    return ("COALESCE(" + inline_query(builder_.project(rel, {builder_.ref(col)})) + ")").typed(builder_.type(col));
  }

  // Joins `rel`, which has at most one row, to the current rows, and returns the values of `cols`. They are used only
  // for the rows that satisfy `guard`.
  Exprs attach(const RelPtr& rel, const Cols& cols, const Exprs& guard = {}) {
    Exprs result;
    if (rel->constant()) {
      for (const Col col : cols) result.push_back(inline_value(rel, col));
      return result;
    }
    algebra::Apply op{.outer = true, .guard = scope_.guard_};
    op.guard.insert(op.guard.end(), guard.begin(), guard.end());
    scope_.rel_ = Builder::apply(scope_.rel_, rel, std::move(op));
    return builder_.refs(cols);
  }

  Exprs aggregate(const RelPtr& rel, std::vector<algebra::Aggregate> aggregates, const Exprs& guard = {}) {
    const RelPtr reduced = builder_.reduce(rel, {.keys = {}, .aggregates = std::move(aggregates), .scalar = true});
    return attach(reduced, reduced->cols, guard);
  }

  Scalar exists(const RelPtr& rel, const Exprs& guard = {}) {
    return aggregate(rel, {builder_.exists(0)}, guard).at(0);
  }

  // The values of a scalar or row subquery. If it may have several rows, each value is ivm.single(count(*),
  // ivm.first(x)). So the error for a second row is raised only where the value is used, as it is in PostgreSQL.
  Exprs row() {
    if (first_.single || constant()) return attach(first_.rel, first_.outputs);
    std::vector<algebra::Aggregate> aggregates{builder_.count(0)};
    for (const Col col : first_.outputs) {
      const Scalar call = ("ivm.first(" + builder_.ref(col) + ")").typed(builder_.type(col));
      aggregates.push_back({algebra::Aggregate::Kind::kHolistic, {col}, call, {}});
    }
    const Exprs values = aggregate(first_.rel, std::move(aggregates));
    Exprs result;
    for (size_t i = 1; i < values.size(); ++i) {
      result.push_back(("ivm.single(" + values[0] + ", " + values[i] + ")").may_raise().typed(values[i].type));
    }
    return result;
  }

  Scalar array() {
    const algebra::TypePtr type = scope_.context_.type_of(&link_);
    const algebra::Order order = scope_.sort_keys(scope_.use_order(*first_.rel, first_.order));
    const Scalar call = "pg_catalog.array_agg(" + builder_.ref(first_.outputs[0]) + order_by(order) + ")";
    const Scalar value = aggregate(first_.rel, {{algebra::Aggregate::Kind::kHolistic, {}, call.typed(type), {}}}).at(0);
    return "COALESCE(" + value + ", '{}')";
  }

  Scalar test(Node* expression, Exprs outputs) {
    const pg::Override<Exprs> bound(scope_.subquery_outputs_, std::move(outputs));
    return scope_.translate(expression);
  }

  static std::vector<Node*> comparisons(Node* expression) {
    const BoolExpr* all = IVM_AS(BoolExpr, expression);
    return all && all->boolop == AND_EXPR ? pg::items<Node>(all->args) : std::vector<Node*>{expression};
  }

  RelPtr matching(const Lowered& rows, Node* expression) {
    Exprs conjuncts;
    for (Node* part : comparisons(expression)) conjuncts.push_back(test(part, builder_.refs(rows.outputs)));
    return builder_.filter(rows.rel, std::move(conjuncts));
  }

  // For `x < ANY (...)` only the largest value matters, and for `>` the smallest. Returns the sort direction that puts
  // that value first, or nothing if the operator is not such an inequality.
  std::optional<std::string> direction_of_extreme(const OpExpr& op) const {
    Node* operand = pg::node(lsecond(op.args));
    if (const RelabelType* relabel = IVM_AS(RelabelType, operand)) operand = pg::node(relabel->arg);
    const algebra::Type& type = *builder_.type(first_.outputs[0]);
    if (!IsA(operand, Param) || type.collation != op.inputcollid) return std::nullopt;
    const Oid family = pg::call(lookup_type_cache, type.oid, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    const int strategy = pg::call(get_op_opfamily_strategy, op.opno, family);
    if (strategy == InvalidStrategy || strategy == BTEqualStrategyNumber) return std::nullopt;
    return strategy < BTEqualStrategyNumber ? "DESC NULLS FIRST" : "ASC NULLS LAST";
  }

  static Scalar is_null(const Scalar& value) { return "(" + value + ") IS NOT DISTINCT FROM NULL"; }

  // True if some row passes the test, else NULL if the test is unknown for some row, else false.
  Scalar any(Node* expression) {
    const auto three_valued = [](const Scalar& passes, const Scalar& unknown) {
      return "CASE WHEN " + passes + " THEN true WHEN " + unknown + " THEN NULL ELSE false END";
    };
    const std::vector<Node*> parts = comparisons(expression);
    const bool equalities = std::all_of(parts.begin(), parts.end(), [](Node* part) {
      const OpExpr* op = IVM_AS(OpExpr, part);
      return op && pg::call(op_strict, op->opno) && pg::call(get_mergejoin_opfamilies, op->opno) != NIL;
    });
    const OpExpr* single = parts.size() == 1 ? IVM_AS(OpExpr, expression) : nullptr;
    const std::optional<std::string> order = single ? direction_of_extreme(*single) : std::nullopt;
    if (constant() || (!equalities && !order)) {
      const Scalar result = test(expression, builder_.refs(first_.outputs));
      RelPtr rows = builder_.filter(first_.rel, {"(" + result + ") IS NOT FALSE"});
      const Col passed = builder_.compute(rows, result);
      const Exprs flags = aggregate(rows, {builder_.exists(passed), builder_.exists(0)});
      return three_valued(flags[0], flags[1]);
    }

    // A B-tree comparison is NULL only if an operand is. So the test splits in two: whether a row passes, which an
    // index can answer, and whether an operand is NULL.
    Exprs outer_nulls;
    for (Node* part : parts) outer_nulls.push_back(is_null(scope_.translate(linitial(castNode(OpExpr, part)->args))));
    const Scalar outer_null = algebra::join(outer_nulls, " OR ");
    const auto inner_null = [&](const Lowered& rows) {
      Exprs nulls;
      for (const Col col : rows.outputs) nulls.push_back(is_null(builder_.ref(col)));
      return algebra::join(nulls, " OR ");
    };
    Scalar passes;
    if (Lowered rows = instance(); order) {
      rows.rel = builder_.filter(rows.rel, {"NOT " + inner_null(rows)});
      const algebra::Limit first{.keys = {}, .order = {{rows.outputs[0], *order}}, .count = "1"};
      const RelPtr best = algebra::make(first, rows.rel->cols, {rows.rel});
      passes = test(expression, attach(best, rows.outputs));
    } else {
      passes = exists(matching(rows, expression));
    }
    if (Lowered rows = instance(); single) {
      const Col null = builder_.compute(rows.rel, when(inner_null(rows), Scalar("true").typed(algebra::boolean())));
      const Exprs flags = aggregate(rows.rel, {builder_.exists(0), builder_.exists(null)});
      return three_valued(passes, flags[1] + " OR (" + flags[0] + " AND " + outer_null + ")");
    }
    if (has_keyed_nulls(parts)) return three_valued(passes, unknown_by_keys(expression, outer_nulls));
    const auto unknown = [&](const Lowered& rows, Exprs conjuncts, const Exprs& guard) {
      conjuncts.push_back("(" + test(expression, builder_.refs(rows.outputs)) + ") IS NULL");
      return exists(builder_.filter(rows.rel, std::move(conjuncts)), guard);
    };
    const Lowered with_nulls = instance();
    const Scalar by_inner = unknown(with_nulls, {inner_null(with_nulls)}, {});
    return three_valued(passes, by_inner + " OR " + unknown(instance(), {}, {outer_null}));
  }

  // Whether unknown_by_keys() applies. It takes the distinct rows of the subquery, so DISTINCT must agree with the
  // test.
  bool has_keyed_nulls(const std::vector<Node*>& parts) {
    if (!builder_.uses(algebra::CostRule::kKeyedNullMatches) || !first_.rel->free.empty() ||
        parts.size() != first_.outputs.size() || pg::contains(link_.testexpr, T_SubLink))
      return false;
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto equality = test(parts[i], builder_.refs(first_.outputs)).equality;
      if (!equality || !equality->groups_right || equality->right.as_column() != first_.outputs[i]) return false;
    }
    return true;
  }

  // Whether `(a, b) = (x, y)` is unknown for some row of the subquery. Then either some column is equal, and that is a
  // join key, or each column is NULL on one side. Only the rows that have a NULL are compared with the other side:
  // those of the subquery with every outer row, and the outer ones with every row of the subquery.
  Scalar unknown_by_keys(Node* expression, const Exprs& outer_nulls) {
    const auto nulls_of = [&](const Cols& cols) {
      Exprs nulls;
      for (const Col col : cols) nulls.push_back(is_null(builder_.ref(col)).typed(algebra::boolean()));
      return nulls;
    };
    const auto by_each_key = [&](const std::function<Lowered()>& source) {
      algebra::Rels branches;
      for (Node* part : comparisons(expression)) {
        const Lowered rows = source();
        const Exprs values = builder_.refs(rows.outputs);
        const Exprs conjuncts{test(part, values), "(" + test(expression, values) + ") IS NULL"};
        branches.push_back(builder_.project(builder_.filter(rows.rel, conjuncts), {}));
      }
      return branches;
    };

    const Lowered all = instance();
    const RelPtr with_nulls =
        builder_.distinct(builder_.filter(all.rel, {algebra::join(nulls_of(all.outputs), " OR ")}), all.outputs);
    const Scalar by_inner = exists(builder_.union_all(by_each_key([&] {
      const RelPtr rows = builder_.alias(with_nulls);
      return Lowered{rows, rows->cols, {}};
    })));
    const RelPtr only_nulls = builder_.alias(with_nulls);
    const Scalar for_all = exists(builder_.filter(only_nulls, nulls_of(only_nulls->cols)));

    // The patterns of NULLs that occur in the subquery.
    const Lowered rows = instance();
    RelPtr patterns = builder_.project(rows.rel, nulls_of(rows.outputs));
    patterns = builder_.distinct(patterns, patterns->cols);
    Exprs none_compared;
    for (size_t i = 0; i < outer_nulls.size(); ++i)
      none_compared.push_back(builder_.ref(patterns->cols[i]) + " OR " + outer_nulls[i]);
    algebra::Rels branches = by_each_key([&] { return instance(); });
    branches.push_back(builder_.project(builder_.filter(patterns, std::move(none_compared)), {}));
    const Scalar outer_null = algebra::join(outer_nulls, " OR ");
    const Scalar by_outer = exists(builder_.union_all(std::move(branches)), {outer_null});
    return by_inner + " OR " + for_all + " OR " + by_outer;
  }

  Scope& scope_;
  Builder& builder_;
  const SubLink& link_;
  Lowered first_;
  RelPtr shared_;
};

Scalar Scope::subquery(const SubLink& link) {
  if (!binds_arguments(link)) return Subqueries(*this, link).value();
  Scalar result;
  Subqueries::with_arguments(*this, link, [&](Scope& own, Node* value) { result = own.translate(value); });
  return result;
}

bool Scope::semi_join(const SubLink& link) {
  if (binds_arguments(link)) {
    Subqueries::with_arguments(*this, link, [](Scope& own, Node* value) { own.filter(value); });
    return true;
  }
  if (link.subLinkType != EXISTS_SUBLINK && link.subLinkType != ANY_SUBLINK) return false;
  // For an inequality it is cheaper to compare with the subquery's largest or smallest value, as any() does.
  if (const OpExpr* op = IVM_AS(OpExpr, link.testexpr); op && pg::call(get_mergejoin_opfamilies, op->opno) == NIL) {
    const std::set<std::string> inequalities{"<", "<=", ">", ">="};
    if (!builder_.uses(algebra::CostRule::kDirectSemiJoins) || inequalities.contains(pg::call(get_opname, op->opno)))
      return false;
  }
  Subqueries subquery(*this, link);
  if (subquery.constant()) {
    const Scalar value = subquery.value();
    rel_ = builder_.filter(rel_, {value});
  } else {
    subquery.semi_join();
  }
  return true;
}

}  // namespace ivm::frontend
