#include "operators/threshold.hpp"

#include "operators/program.hpp"
#include "optimize/branches.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::operators {

MovingThreshold::MovingThreshold(const Program& program, int position, const optimize::Threshold& threshold)
    : may_raise_(threshold.may_raise()) {
  const plan::Step& step = program.view.plan.steps[position];
  std::vector<rows::Column> columns;
  for (const optimize::Threshold::Test& test : threshold.tests) {
    const algebra::Expr& bound = test.bound();
    columns.push_back({bound.type->oid, bound.type->typmod, bound.type->collation});
    if (bound.as_column() != 0)
      columns_.push_back(algebra::position(step.rel->inputs[threshold.bounds_input]->cols, bound.as_column()));
  }
  bounds_ = rows::make_shape(columns);
  std::ranges::copy(bounds_->columns(), std::back_inserter(columns));
  argument_ = rows::make_shape(std::move(columns));
  if (columns_.size() < threshold.tests.size() || !threshold.bounds_filters.empty())
    query_.emplace(program.view, render::Queries::bounds(step, threshold), bounds_, position);
  if (step.search && step.search->has_intervals(*step.rel, threshold.bounds_input, threshold.subjects_input))
    several_.emplace(program.view, program.queries.some_bounds(step, threshold), rows::make_shape({}), position);
}

// One row of parameters is a window that slides. One of many intervals may jump past any number of rows.
bool MovingThreshold::has_several_bounds(Run& run, const rows::Delta& delta) {
  int count = 0;
  if (several_) several_->run(run.queries, {&delta, 1}, [&](rows::Row /*row*/, int64 /*weight*/) { ++count; });
  return count > 1;
}

// Returns no value if a bound cannot be computed, as the average of no rows by `sum(x) / count(*)` cannot. The view's
// query raises that error only if it compares a row with the bound, and so does the ordinary rule.
std::optional<rows::Delta> MovingThreshold::bounds_of(Run& run, const rows::Delta& delta) {
  rows::Delta bounds;
  if (!query_) {
    bounds = std::make_shared<rows::Rows>(bounds_);
    rows::RowBuffer buffer(columns_.size());
    delta->for_each([&](rows::Row row, int64 weight) {
      for (size_t i = 0; i < columns_.size(); ++i) buffer.set(i, row[columns_[i]]);
      bounds->put(buffer, weight);
    });
    return bounds;
  }
  const auto evaluate = [&] { bounds = query_->collect(run.queries, {&delta, 1}); };
  if (!may_raise_) return evaluate(), bounds;
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kKeep, evaluate);
  if (error == nullptr) return bounds;
  query_->forget_plans();
  if (!pg::is_caused_by_data(*error)) throw pg::Error{error};
  return std::nullopt;
}

MovingThreshold::Move MovingThreshold::find_move(Run& run, const rows::Delta& delta) {
  const std::optional<rows::Delta> all = bounds_of(run, delta);
  if (!all) return {Move::Kind::kOther};
  const rows::Delta bounds = rows::net(*all);
  if (!bounds) return {Move::Kind::kNone};
  if (bounds->size() != 2 || has_several_bounds(run, delta)) return {Move::Kind::kOther};

  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  const size_t count = bounds_->width();
  std::vector<rows::Row> two;
  int64 total = 0;
  bounds->for_each([&](rows::Row row, int64 weight) {
    const pg::Use lasting(scratch);
    two.push_back(bounds_->copy(row));
    total += weight;
  });
  if (total != 0) return {Move::Kind::kOther};

  rows::Delta argument = std::make_shared<rows::Rows>(argument_);
  rows::RowBuffer buffer(2 * count);
  for (const size_t first : {0, 1}) {
    for (size_t i = 0; i < count; ++i) {
      const rows::Value one = two[first][i], other = two[1 - first][i];
      // To or from a NULL bound, the comparison changes for every row.
      if (one.null != other.null) return {Move::Kind::kOther};
      const bool moved = !bounds_->same(i, one, other, rows::Sameness::kImage);
      buffer.set(i, moved ? one : rows::Value());
      buffer.set(count + i, moved ? other : rows::Value());
    }
    argument->put(buffer, 1);
  }
  return {Move::Kind::kMoved, std::move(argument)};
}

}  // namespace ivm::operators
