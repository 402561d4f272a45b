#include "render/queries.hpp"

#include "optimize/keys.hpp"
#include "optimize/late_columns.hpp"
#include "plan/layout.hpp"
#include "render/keys.hpp"

namespace ivm::render {
using namespace algebra;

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
  const plan::Step& step = plan_.steps[position];
  const auto* fixpoint = step.rel->as<Fixpoint>();
  const bool has_slots = step.queueing == plan::Queueing::kNone;
  return "SELECT " + join(values, ", ") + " FROM " + backing_tables_.at(position) +
         (fixpoint && !fixpoint->all ? " WHERE live"
          : has_slots                ? " WHERE hash IS NOT NULL"
                                     : "");
}

Queries Queries::in_bulk() const {
  Queries result = *this;
  result.reads_everything_ = true;
  return result;
}

std::string Queries::contents(const Rel& rel, const Cols& cols) const {
  return (select_weighted(columns().refs(cols), "1::bigint") + " FROM " + in_bulk().from(rel)).sql();
}

std::string Queries::subtotals(const Rel& rel) const {
  const auto& reduce = std::get<Reduce>(rel.op);
  Exprs outputs = columns().refs(columns_of(reduce.keys)), keys = outputs;
  for (const Aggregate& aggregate : reduce.aggregates) {
    const bool holistic = aggregate.kind == Aggregate::Kind::kHolistic;
    const Expr argument = aggregate.args.empty() || holistic ? Expr("*") : columns().ref(aggregate.args[0]);
    const bool has_subtotal = !holistic && aggregate.kind != Aggregate::Kind::kPercentile;
    outputs.push_back(has_subtotal ? aggregate.call : null_of(aggregate.call.type));
    if (aggregate.kind != Aggregate::Kind::kNumericSum) {
      outputs.push_back("pg_catalog.count(" + argument + ")");
      continue;
    }
    // Each scale gets a subtotal of its own, and so do NaN, each infinity and NULL. The server computes the argument
    // again wherever it is mentioned, so this mentions it as little as it can.
    outputs.push_back("CASE WHEN " + aggregate.call + " IS NULL THEN 0 ELSE pg_catalog.count(*) END");
    keys.push_back("COALESCE(pg_catalog.scale(" + argument + "), CASE " + argument +
                   "::numeric WHEN 'NaN' THEN -1 WHEN 'Infinity' THEN -2 WHEN '-Infinity' THEN -3 END)");
  }
  return (select_weighted(outputs, "pg_catalog.count(*)") + " FROM " + in_bulk().from(*rel.inputs[0]) +
          (keys.empty() ? Expr() : " GROUP BY " + join(keys, ", ")))
      .sql();
}

// The rows of a Reduce that merges branches, each with its number of input rows, which the first branch has counted.
std::optional<Expr> Queries::merged_groups(const Rel& merge) const {
  const Rel* counted = merge.inputs[0].get();
  while (counted->as<Union>() || counted->as<Block>()) counted = counted->inputs.at(0).get();
  const Keys& keys = plan::keys_of(merge);
  if (!counted->as<Reduce>() || plan::keys_of(*counted).size() != keys.size()) return std::nullopt;
  Exprs outputs, grouped, padded;
  for (size_t i = 0; i < merge.cols.size(); ++i) {
    const Expr column = columns().ref(merge.cols[i]);
    const bool is_key = i < keys.size() && !keys[i].dependent;
    if (is_key) grouped.push_back(column);
    outputs.push_back(is_key ? column : "ivm.first(" + column + ") FILTER (WHERE weight = 0)");
    padded.push_back(is_key ? columns().ref(counted->cols[i]) : null_of(column.type));
  }
  const Expr both = stored(merge, plan_.step_of(merge), "0 AS weight") + " UNION ALL " +
                    select_weighted(padded, "weight") + " FROM " +
                    from_item(stored(*counted, plan_.step_of(*counted), "inputs AS weight"), counted->cols);
  return select_weighted(outputs, "pg_catalog.sum(weight)::bigint AS weight") + " FROM " + from_item(both, merge.cols) +
         (grouped.empty() ? Expr() : " GROUP BY " + join(grouped, ", "));
}

std::optional<std::string> Queries::derivations() const {
  const Rel& root = *plan_.root;
  if (root.constant() || root.inputs.size() != 1) return std::nullopt;
  const Rel* below = root.inputs[0].get();
  Expr late_joins;
  for (; optimize::is_late_join(*below); below = below->inputs[0].get())
    late_joins =
        " LEFT JOIN " + from(*below->inputs[1]) + " ON " + conjunction(optimize::conjuncts_of(*below)) + late_joins;
  const Rel& counted = *below;
  if (counted.as<Window>() || !plan::has_hash_field(plan_.steps[plan_.step_of(counted)])) return std::nullopt;
  const auto* reduce = counted.as<Reduce>();
  const std::string weight = !reduce                  ? "derivations"
                             : reduce->row_count == 0 ? "inputs"
                                                      : plan::stored_name(position(counted.cols, reduce->row_count));
  const std::optional<Expr> rows = optimize::merges_branches(counted) ? merged_groups(counted)
                                                                      : stored(counted, plan_.step_of(counted),
                                                                               "COALESCE(" + weight + ", 0) AS weight");
  if (!rows) return std::nullopt;
  const auto& block = std::get<Block>(root.op);
  return (select_weighted(block.outputs, "weight") + " FROM " + from_item(*rows, counted.cols) + late_joins +
          where(block.conjuncts))
      .sql();
}

std::string Queries::recomputed(const Rel& rel) const {
  return ("SELECT *, 1::bigint FROM (" + in_bulk().evaluate(rel) + ") fresh").sql();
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

std::string Queries::bounds(const plan::Step& step, const optimize::Threshold& threshold) const {
  return (select_weighted(threshold.values(columns()), weight_name(0)) + " FROM " +
          delta_item(0, step.rel->inputs[threshold.bounds_input]->cols) + where(threshold.bounds_filters))
      .sql();
}

std::string Queries::some_bounds(const plan::Step& step, const optimize::Threshold& threshold) const {
  const Rel& input = *step.rel->inputs[threshold.bounds_input];
  const Expr sample = from_item("SELECT * FROM " + from(input) + " LIMIT 100", input.cols);
  return ("SELECT 1::bigint FROM " + sample + where(threshold.bounds_filters) + " LIMIT 2").sql();
}

std::string Queries::lock_keys(const plan::Step& step, size_t input) const {
  const plan::LockKeys& own = step.lock_keys[input];
  return (select_weighted(own.keys, weight_name(0)) + " FROM " + delta_item(0, step.rel->inputs[input]->cols) +
          where(own.filters))
      .sql();
}

}  // namespace ivm::render
