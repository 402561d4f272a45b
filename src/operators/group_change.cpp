#include "operators/group_change.hpp"

#include "query/keyed.hpp"

namespace ivm::operators {
namespace {

aggregates::Additive& as_additive(const std::unique_ptr<aggregates::Accumulator>& accumulator) {
  return dynamic_cast<aggregates::Additive&>(*accumulator);
}

}  // namespace

void GroupChange::add(rows::Row row, int64 weight) {
  if (subtotals) {
    for (size_t i = 0, column = *subtotals; i < accumulators.size(); ++i, column += 2)
      accumulators[i]->add_subtotal(row[column], DatumGetInt64(row.values[column + 1]));
  } else {
    for (const auto& accumulator : accumulators) accumulator->add(row, weight);
    if (key_images) key_images->add(row, weight);
  }
  bytes = sizeof *this + (key_images ? key_images->bytes() : 0);
  for (const auto& accumulator : accumulators) bytes += accumulator->bytes;
}

bool GroupChange::idle() const {
  return (!key_images || key_images->idle()) && std::ranges::all_of(accumulators, &aggregates::Accumulator::idle);
}

void GroupChange::save(std::string& out) const {
  if (key_images) key_images->save(out);
  for (const auto& accumulator : accumulators) as_additive(accumulator).save(out);
}

void GroupChange::load(std::string_view in) {
  if (key_images) key_images->load(in);
  for (const auto& accumulator : accumulators) as_additive(accumulator).load(in);
}

bool GroupChange::is_large() const {
  return std::ranges::any_of(accumulators, [](const auto& own) { return as_additive(own).is_large(); });
}

GroupForm::GroupForm(const Program& program, int step, rows::ShapePtr stored_shape)
    : view(program.view),
      position(step),
      input(program.shape_of(view.plan.steps[step].rel->inputs[0]->cols)),
      stored(std::move(stored_shape)),
      grouping(query::grouping_of(*view.plan.steps[step].rel)),
      width(view.plan.steps[step].rel->cols.size()) {
  for (const auto& [column, sameness] : grouping.compared) {
    key_columns.push_back(column);
    keys_vary_in_image |= sameness == rows::Sameness::kEquality && !input->codec(column).exact();
  }
  const algebra::Rel& rel = *view.plan.steps[step].rel;
  const algebra::Cols& cols = rel.inputs[0]->cols;
  for (const algebra::Aggregate& aggregate : rel.as<algebra::Reduce>()->aggregates) {
    aggregates::AccumulatorSpec spec{aggregate.kind, {}, input.get(), InvalidOid, aggregate.call.type->oid};
    for (const algebra::Col arg : aggregate.args) spec.args.push_back(algebra::position(cols, arg));
    if (!spec.args.empty()) spec.argument_type = pg::call(getBaseType, input->columns()[spec.args[0]].type);
    spec.aggregate = &aggregate;
    if (aggregate.filter != 0) spec.filter = algebra::position(cols, aggregate.filter);
    specs.push_back(std::move(spec));
  }
}

std::unique_ptr<GroupChange> GroupForm::make_change(rows::Row key) const {
  auto change = std::make_unique<GroupChange>();
  change->accumulators.reserve(specs.size());
  for (const aggregates::AccumulatorSpec& spec : specs)
    change->accumulators.push_back(aggregates::make_accumulator(spec));
  if (keys_vary_in_image) change->key_images = std::make_unique<aggregates::KeyImages>(*input, key_columns, key);
  return change;
}

rows::Grouper GroupForm::make_grouper(const rows::Shape& shape, std::optional<size_t> subtotals) const {
  constexpr size_t kBytesPerAllocation = 32;
  const auto summarize = [this, subtotals](rows::Row key) {
    std::unique_ptr<GroupChange> change = make_change(key);
    change->subtotals = subtotals;
    return change;
  };
  return {shape, grouping, summarize, (specs.size() + 1) * kBytesPerAllocation};
}

bool GroupForm::precedes(const rows::Group& a, const rows::Group& b) const {
  for (const size_t column : grouping.hashed) {
    if (const int order = input->codec(column).order(a.key[column], b.key[column]); order != 0) return order < 0;
  }
  return false;
}

}  // namespace ivm::operators
