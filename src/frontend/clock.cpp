#include "frontend/clock.hpp"

#include <algorithm>

#include "frontend/context.hpp"
#include "frontend/inline_trees.hpp"

namespace ivm::frontend {
namespace {

bool mentions_clock(Node* node) {
  pg::call(check_stack_depth);
  const Oid function = function_of(node);
  return from_moment(node) != nullptr || function == F_AGE_TIMESTAMP || function == F_AGE_TIMESTAMPTZ ||
         pg::any_child(node, mentions_clock);
}

// Whether the query is just `SELECT expression`.
bool is_one_expression(const Query& query) { return trees::is_bare(query) && list_length(query.targetList) == 1; }

// Writes the clock in the forms that the rest of this file knows. `age(x)` becomes `age(CURRENT_DATE, x)`, and
// `(SELECT now())` becomes `now()`.
Node* spell_out(Node* node) {
  pg::call(check_stack_depth);
  Node* result = pg::map_children(node, spell_out);
  if (const Oid function = function_of(result); function == F_AGE_TIMESTAMP || function == F_AGE_TIMESTAMPTZ) {
    const bool zoned = function == F_AGE_TIMESTAMPTZ;
    FuncExpr* call = castNode(FuncExpr, result);
    call->funcid = zoned ? F_AGE_TIMESTAMPTZ_TIMESTAMPTZ : F_AGE_TIMESTAMP_TIMESTAMP;
    pg::call([&] {
      SQLValueFunction* today = makeNode(SQLValueFunction);
      today->op = SVFOP_CURRENT_DATE;
      today->type = DATEOID;
      today->typmod = today->location = -1;
      call->args =
          lcons(makeFuncExpr(zoned ? F_TIMESTAMPTZ_DATE : F_TIMESTAMP_DATE, zoned ? TIMESTAMPTZOID : TIMESTAMPOID,
                             lappend(NIL, today), InvalidOid, InvalidOid, COERCE_EXPLICIT_CAST),
                call->args);
    });
  }
  const SubLink* link = IVM_AS(SubLink, result);
  if (link == nullptr || link->subLinkType != EXPR_SUBLINK || !is_one_expression(*castNode(Query, link->subselect)))
    return result;
  Node* value = pg::node(linitial_node(TargetEntry, castNode(Query, link->subselect)->targetList)->expr);
  return reads_only_clock(value) ? value : result;
}

Node* with_moments(Node* node) {
  Node* own = from_moment(node);
  return own != nullptr ? own : pg::map_children(node, with_moments);
}

// Whether the expression might fail at some moments and not at others, as `make_date(year, 2, 29)` does.
bool may_fail_at_times(Node* node) {
  if (from_moment(node) != nullptr) return false;
  const std::vector<Oid> operators = operators_of(node);
  const Oid function = operators.empty() ? function_of(node) : pg::call(get_opcode, operators[0]);
  if (IsA(node, CoerceViaIO) || !built_in(function)) return true;
  const std::string name = function != InvalidOid ? pg::call(get_func_name, function) : "";
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  const std::initializer_list<const char*> risky{"div", "mod", "make_", "to_date", "to_timestamp", "to_number",
                                                 "ln",  "log", "sqrt",  "pow",     "range"};
  return std::ranges::any_of(risky, has) || pg::any_child(node, may_fail_at_times);
}

class Lifter {
 public:
  explicit Lifter(std::vector<LiftedValue>& values) : values_(values) {}

  Node* operator()(Node* node) {
    pg::call(check_stack_depth);
    if (Query* query = IVM_AS(Query, node)) {
      const pg::Override<Query*> level(query_, query);
      return pg::map_children(node, std::ref(*this));
    }
    // An expression that equals a key of GROUP BY must still equal it afterwards, wherever it stands.
    const pg::Override<bool> as_key(conditional_, conditional_ && !is_group_key(node));
    if (can_lift(node)) return lift(node, pace_of(node));
    if (Node* plain = with_clock_on_one_side(node, [&](Node* part) { return is_group_key(part); }))
      return (*this)(plain);

    const FuncExpr* call = IVM_AS(FuncExpr, node);
    const bool is_series = call && call->funcretset && built_in(call->funcid) && list_length(call->args) > 1 &&
                           std::string_view(pg::call(get_func_name, call->funcid)) == "generate_series";
    const pg::Override<void*> end(series_end_, is_series ? lsecond(call->args) : series_end_);
    const pg::Override<bool> inside(
        conditional_, conditional_ || IsA(node, CaseExpr) || IsA(node, CoalesceExpr) || is_orclause(node));
    return pg::map_children(node, std::ref(*this));
  }

 private:
  bool is_group_key(Node* node) const {
    return std::ranges::any_of(pg::items<SortGroupClause>(query_->groupClause), [&](SortGroupClause* clause) {
      return pg::same(node, pg::call(get_sortgroupclause_expr, clause, query_->targetList));
    });
  }

  bool contains_group_key(Node* node) const {
    return pg::any_child(node, [&](Node* child) { return is_group_key(child) || contains_group_key(child); });
  }

  bool can_lift(Node* node) const {
    if (IsA(node, List) || IsA(node, CaseWhen) || IsA(node, NamedArgExpr) || !reads_only_clock(node)) return false;
    // A clock value is a parameter of the delta queries, and is stored in a column.
    const Oid type = pg::call(exprType, node);
    if (!built_in(type) || pg::call(get_typtype, type) == TYPTYPE_PSEUDO ||
        pg::call(exprCollation, node) != pg::call(get_typcollation, type))
      return false;
    // A clock value is always evaluated, even if no row takes its branch of a CASE.
    if (conditional_ && may_fail_at_times(node)) return false;
    // Grouping sets replace a key by NULL in some rows.
    return query_->groupingSets == NIL || is_group_key(node) || !contains_group_key(node);
  }

  Node* lift(Node* node, algebra::Pace pace) {
    if (node == series_end_ && pace == algebra::Pace::kContinuous) pace = algebra::Pace::kSeriesEnd;
    auto known = std::ranges::find_if(
        values_, [&](const LiftedValue& value) { return value.pace == pace && pg::same(value.original, node); });
    if (known == values_.end()) known = values_.insert(known, {node, with_moments(node), pace});
    const int number = static_cast<int>(known - values_.begin()) + 1;
    return pg::call([&] { return pg::make_parameter(number, exprType(node), exprTypmod(node), exprCollation(node)); });
  }

  std::vector<LiftedValue>& values_;
  Query* query_ = nullptr;      // the level that is being rewritten
  bool conditional_ = false;    // the node in hand may not be evaluated for every row
  void* series_end_ = nullptr;  // the second argument of the innermost generate_series()
};

}  // namespace

Query* lift_clock(Query* query, std::vector<LiftedValue>& values) {
  if (!mentions_clock(pg::node(query))) return query;
  return reinterpret_cast<Query*>(Lifter(values)(spell_out(pg::node(query))));
}

}  // namespace ivm::frontend
