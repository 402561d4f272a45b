#include "render/queries.hpp"

#include "optimize/keys.hpp"
#include "plan/layout.hpp"

namespace ivm::render {
using namespace algebra;

namespace {

Expr same_hash(const Expr& a, const Expr& b) {
  return "ivm.key_hash(" + a + ") OPERATOR(pg_catalog.=) ivm.key_hash(" + b + ")";
}

std::string key_name(size_t position) { return "k" + std::to_string(position); }

Expr key_item(const Rel& rel) {
  std::string names;
  for (size_t i = 0; i < plan::keys_of(rel).size(); ++i) names += key_name(i) + ", ";
  return argument_name(0) + " keys(" + names + "id)";
}

// A substitution that replaces the first `count` columns, which are a step's keys, by the columns of the set of keys.
std::map<Col, Expr> from_keys(const Cols& cols, size_t count) {
  std::map<Col, Expr> result;
  for (size_t i = 0; i < count; ++i) result[cols[i]] = key_name(i);
  return result;
}

}  // namespace

std::string argument_name(size_t position) { return "d" + std::to_string(position); }

std::string weight_name(size_t argument) { return "w" + std::to_string(argument); }

Expr delta_item(size_t argument, const Cols& cols) {
  const std::string name = argument_name(argument);
  return name + " " + name + "(" + list_of(cols) + (cols.empty() ? "" : ", ") + weight_name(argument) + ")";
}

Expr select_weighted(Exprs outputs, const Expr& weight) {
  outputs.push_back(weight);
  return "SELECT " + join(outputs, ", ");
}

Expr Queries::query(const Rel& rel) const {
  int position = plan_.step_of(rel);
  if (position != plan::kConstant && rel.as<Self>()) position = plan_.steps[position].recursion;
  if (position == plan::kConstant) return SqlWriter::query(rel);
  // The clock's values are parameters, so that the planner can use them as it does constants.
  return plan_.steps[position].stored && position != plan_.clock ? stored(rel, position, {}) : evaluate(rel);
}

Expr Queries::stored(const Rel& rel, int position, const std::string& extra) const {
  Exprs values;
  for (size_t i = 0; i < rel.cols.size(); ++i) {
    const Type& type = *columns().type(rel.cols[i]);
    values.emplace_back(type.anonymous ? "ivm.unbox(" + plan::stored_name(i) + ", " + type.null + ")"
                                       : plan::stored_name(i));
  }
  if (!extra.empty()) values.emplace_back(extra);
  const auto* fixpoint = plan_.steps[position].rel->as<Fixpoint>();
  return "SELECT " + join(values, ", ") + " FROM " + backing_tables_.at(position) +
         (fixpoint && !fixpoint->all ? " WHERE live" : "");
}

std::string Queries::contents(const Rel& rel, const Cols& cols) const {
  return (select_weighted(columns().refs(cols), "1::bigint") + " FROM " + from(rel)).sql();
}

std::string Queries::subtotals(const Rel& rel) const {
  const auto& reduce = std::get<Reduce>(rel.op);
  Exprs outputs = columns().refs(columns_of(reduce.keys)), keys = outputs;
  for (const Aggregate& aggregate : reduce.aggregates) {
    const bool holistic = aggregate.kind == Aggregate::Kind::kHolistic;
    const Expr argument = aggregate.args.empty() || holistic ? Expr("*") : columns().ref(aggregate.args[0]);
    outputs.push_back(holistic ? null_of(aggregate.call.type) : aggregate.call);
    outputs.push_back("pg_catalog.count(" + argument + ")");
    if (aggregate.kind != Aggregate::Kind::kNumericSum) continue;
    // NaN and the infinities have no scale, and each gets a subtotal of its own.
    const Expr scale = "pg_catalog.scale(" + argument + ")";
    keys.insert(keys.end(), {scale, when(scale + " IS NULL", argument)});
  }
  return (select_weighted(outputs, "pg_catalog.count(*)") + " FROM " + from(*rel.inputs[0]) +
          (keys.empty() ? Expr() : " GROUP BY " + join(keys, ", ")))
      .sql();
}

std::optional<std::string> Queries::derivations() const {
  const Rel& root = *plan_.root;
  if (root.constant() || root.inputs.size() != 1 || !plan::has_hash_field(plan_.steps[plan_.step_of(*root.inputs[0])]))
    return std::nullopt;
  const Rel& counted = *root.inputs[0];
  const Expr rows =
      stored(counted, plan_.step_of(counted), counted.as<Reduce>() ? "inputs AS weight" : "derivations AS weight");
  const auto& block = std::get<Block>(root.op);
  return (select_weighted(block.outputs, "weight") + " FROM " + from_item(rows, counted.cols) + where(block.conjuncts))
      .sql();
}

std::string Queries::recomputed(const Rel& rel) const {
  return ("SELECT *, 1::bigint FROM (" + evaluate(rel) + ") fresh").sql();
}

Exprs Queries::conditions(const Exprs& conjuncts) const {
  Exprs result = conjuncts;
  for (const Expr& conjunct : conjuncts) {
    const Equality* equality = conjunct.equality.get();
    if (plan_.hashed.contains(equality)) result.push_back(same_hash(equality->left, equality->right));
  }
  return result;
}

std::string Queries::clock_values(const Clock& clock) {
  Exprs values;
  for (const ClockValue& value : clock.values) values.push_back(value.expression);
  return (select_weighted(values, weight_name(0)) + " FROM " +
          delta_item(0, {clock.transaction_start, clock.statement_start}))
      .sql();
}

std::string Queries::bounds(const plan::Step& step, const optimize::Threshold& threshold) {
  Exprs bounds;
  for (const optimize::Threshold::Test& test : threshold.tests) bounds.push_back(test.bound());
  return (select_weighted(bounds, weight_name(0)) + " FROM " +
          delta_item(0, step.rel->inputs[threshold.bounds_input]->cols) + where(threshold.bounds_filters))
      .sql();
}

std::string Queries::lock_keys(const plan::Step& step, size_t input) const {
  const plan::LockKeys& own = step.lock_keys[input];
  return (select_weighted(own.keys, weight_name(0)) + " FROM " + delta_item(0, step.rel->inputs[input]->cols) +
          where(own.filters))
      .sql();
}

// The conditions that pick the rows of one key, from the step's input or from its own backing table.
Exprs Queries::matches_key(const Rel& rel, const NullKeys& nulls, RowsOf rows) const {
  Exprs result;
  const Keys& keys = plan::keys_of(rel);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].dependent) continue;
    const Expr column = columns().ref(keys[i].col), key = Expr(key_name(i)).typed(column.type);
    const bool hashed = !column.type->bounded && column.type->hashable &&
                        (rows == RowsOf::kStep || plan_.hashed_keys.contains(keys[i].col));
    if (nulls[i]) {
      // IS NULL would also accept a row value whose fields are all NULL.
      result.push_back(column + " IS NOT DISTINCT FROM NULL");
      if (hashed) result.push_back("ivm.key_hash(" + column + ") IS NULL");
    } else {
      result.push_back(equal(column, key));
      if (hashed) result.push_back(same_hash(column, key));
    }
  }
  return result;
}

// The rows among which the first ones must be: the first of those whose sort keys are short, which an index gives in
// order, and all those with a long sort key. See plan::Index::unbounded.
Expr Queries::candidates(const Rel& rel, Exprs conjuncts, const Cols& unbounded, const Limit& first) const {
  const Expr select = "SELECT * FROM " + from(*rel.inputs[0]), are_short = all_short(columns().refs(unbounded));
  conjuncts.push_back(are_short);
  const Expr ordered = select + where(conjuncts) + limit_clauses(first);
  conjuncts.back() = "NOT " + are_short;
  return "((" + ordered + ") UNION ALL " + select + where(conjuncts) + ") scope";
}

KeyedQuery Queries::rescan(const Rel& rel, const NullKeys& nulls) const {
  const auto& reduce = std::get<Reduce>(rel.op);
  const ColSet own = set_of(rel.cols);
  Exprs calls;
  bool reads_keys = false;
  for (const Aggregate& aggregate : reduce.aggregates) {
    if (optimize::has_inverse(aggregate)) continue;
    reads_keys |= overlaps(aggregate.call.columns(), own);
    calls.push_back(aggregate.call.substitute(from_keys(rel.cols, reduce.keys.size())));
  }
  const Expr input = from(*rel.inputs[0]), matches = where(matches_key(rel, nulls));
  KeyedQuery result;
  if (const auto split = plan_.split.lower_bound({&rel, 0}); split != plan_.split.end() && split->first.first == &rel) {
    Exprs extremes;
    for (size_t i = 0; i < reduce.aggregates.size(); ++i) {
      const Aggregate& aggregate = reduce.aggregates[i];
      if (optimize::has_inverse(aggregate)) continue;
      const auto own = plan_.split.find({&rel, rel.cols[reduce.keys.size() + i]});
      Exprs conjuncts = matches_key(rel, nulls);
      conjuncts.push_back(columns().ref(aggregate.args[0]) + " IS DISTINCT FROM NULL");
      const SortKey order{aggregate.args[0], aggregate.kind == Aggregate::Kind::kMin ? "ASC" : "DESC"};
      const Limit first{.keys = {}, .order = {order}, .count = "1", .offset = {}};
      extremes.push_back("(SELECT " + aggregate.call + " FROM " +
                         (own != plan_.split.end() ? candidates(rel, conjuncts, own->second, first) : input + matches) +
                         ")");
    }
    return {(select_weighted(extremes, "id") + " FROM " + key_item(rel)).sql(), ""};
  }
  result.per_key = ("SELECT fresh.*, id FROM " + key_item(rel) + ", LATERAL (SELECT " + join(calls, ", ") + " FROM " +
                    input + matches + ") fresh")
                       .sql();
  if (!reads_keys && !reduce.keys.empty()) {
    result.joined =
        (select_weighted(calls, "id") + " FROM " + key_item(rel) + ", " + input + matches + " GROUP BY id").sql();
  }
  return result;
}

KeyedQuery Queries::rescope(const Rel& rel, const NullKeys& nulls) const {
  const Keys& keys = plan::keys_of(rel);
  if (const auto split = plan_.split.find({&rel, 0}); split != plan_.split.end()) {
    Limit limit = std::get<Limit>(rel.op), first = limit;
    limit.keys.clear();
    if (!limit.offset.empty())
      first.count =
          "LEAST(COALESCE((" + limit.count + ")::numeric, 9e18) + COALESCE(" + limit.offset + ", 0), 9e18)::bigint";
    first.offset = {};
    const Expr rows =
        partitioned(*make(limit, rel.cols, rel.inputs), candidates(rel, matches_key(rel, nulls), split->second, first));
    return {("SELECT fresh.*, 1::bigint FROM " + key_item(rel) + ", LATERAL (" + rows + ") fresh").sql(), ""};
  }
  if (keys.empty()) return {recomputed(rel), ""};
  const Expr input = from(*rel.inputs[0]), matches = where(matches_key(rel, nulls));

  // Within one key there is nothing to partition by, and the keys are constants.
  Op single = rel.op;
  if (auto* limit = std::get_if<Limit>(&single)) {
    limit->keys.clear();
    const auto constants = from_keys(columns_of(keys), keys.size());
    for (Expr* expr : expressions_of(single)) *expr = expr->substitute(constants);
  } else {
    std::get<Window>(single).keys.clear();
  }
  const RelPtr one = make(std::move(single), rel.cols, rel.inputs);
  const Expr per_key = "SELECT fresh.*, 1::bigint FROM " + key_item(rel) + ", LATERAL (" +
                       partitioned(*one, "(SELECT * FROM " + input + matches + ") scope") + ") fresh";
  const Expr scope =
      "(SELECT " + list_of(rel.inputs[0]->cols) + " FROM " + key_item(rel) + ", " + input + matches + ") scope";
  return {per_key.sql(), ("SELECT *, 1::bigint FROM (" + partitioned(rel, scope) + ") fresh").sql()};
}

std::string Queries::retract(const Rel& rel, const NullKeys& nulls) const {
  return (select_weighted(columns().refs(rel.cols), "(-1)::bigint") + " FROM " + key_item(rel) + ", " + from(rel) +
          where(matches_key(rel, nulls, RowsOf::kStep)))
      .sql();
}

}  // namespace ivm::render
