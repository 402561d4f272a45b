#include "operators/operator.hpp"

#include "operators/program.hpp"
#include "plan/layout.hpp"
#include "store/bag.hpp"

namespace ivm::operators {

Operator::Operator(Program& program, int position)
    : program_(program),
      position_(position),
      step_(program.view.plan.steps[position]),
      rel_(*step_.rel),
      shape_(program.shape_of(rel_.cols)) {}

const catalog::Store& Operator::store() const { return program_.view.stores.value().backing_tables.at(position_); }

query::Statement Operator::statement(std::string sql, rows::ShapePtr result) const {
  return {program_.view, std::move(sql), std::move(result), position_};
}

rows::ShapePtr Operator::stored_shape() const {
  std::vector<rows::Column> columns;
  for (const plan::Field& field : plan::fields_of(program_.view.plan, step_))
    columns.push_back({field.type->oid, field.type->typmod, field.type->collation});
  return rows::make_shape(std::move(columns));
}

void Operator::store_output(Run& run) const {
  query::Statement output = statement(program_.queries.recomputed(rel_), shape_);
  store::load_bag(store(), *shape_, [&](rows::Consumer load) { output.run(run.queries, {}, load); });
}

std::unique_ptr<Operator> make_operator(Program& program, int position) {
  using plan::Strategy;
  switch (program.view.plan.steps[position].strategy) {
    case Strategy::kCapture:
    case Strategy::kFeedback:
      return nullptr;
    case Strategy::kTick:
      return make_clock(program, position);
    case Strategy::kFilter:
    case Strategy::kExpand:
    case Strategy::kRepeat:
    case Strategy::kConcatenate:
    case Strategy::kJoin:
    case Strategy::kOuterJoin:
    case Strategy::kLookupJoin:
      return make_stateless(program, position);
    case Strategy::kAccumulate:
    case Strategy::kAccumulateExtremes:
    case Strategy::kRecomputeGroups:
      return make_reduce(program, position);
    case Strategy::kSweepWindow:
      return make_ordered_window(program, position);
    case Strategy::kRecomputePartitions:
    case Strategy::kRecomputeFirstRows:
    case Strategy::kRecomputeAll:
      return make_rescope(program, position);
    case Strategy::kRecursionByCounting:
      return make_counting_recursion(program, position);
    case Strategy::kRecursionByDRed:
      return make_dred(program, position);
  }
  throw std::logic_error("a strategy has no operator");
}

}  // namespace ivm::operators
