#include "operators/threshold.hpp"

#include "operators/program.hpp"
#include "optimize/branches.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::operators {

namespace {

// The first two rows of a key, and how many it has.
struct RowPair : rows::Summary {
  explicit RowPair(const rows::Shape& own) : shape(own) {}
  void add(rows::Row row, int64 /*weight*/) override {
    const pg::Use lasting(memory);
    if (count < two.size()) two[count] = shape.copy(row);
    ++count;
  }

  const rows::Shape& shape;
  MemoryContext memory = CurrentMemoryContext;
  std::array<rows::Row, 2> two = {};
  size_t count = 0;
};

}  // namespace

MovingThreshold::MovingThreshold(const Program& program, int position, const optimize::Threshold& threshold)
    : may_raise_(threshold.may_raise()), tests_(threshold.tests.size()), keys_(threshold.keys.size()) {
  const plan::Step& step = program.view.plan.steps[position];
  std::vector<rows::Column> columns;
  for (const algebra::Expr& value : threshold.values(program.view.plan.columns)) {
    columns.push_back({value.type->oid, value.type->typmod, value.type->collation});
    if (value.as_column() != 0)
      columns_.push_back(algebra::position(step.rel->inputs[threshold.bounds_input]->cols, value.as_column()));
  }
  bounds_ = rows::make_shape(columns);
  for (size_t column = tests_; column < tests_ + keys_; ++column) {
    by_key_.hashed.push_back(column);
    by_key_.compared.emplace_back(column, rows::Sameness::kEquality);
  }
  columns.resize(tests_);
  std::copy_n(bounds_->columns().begin(), tests_ + keys_, std::back_inserter(columns));
  if (keys_ > 0) columns.push_back({BOOLOID});
  argument_ = rows::make_shape(std::move(columns));
  if (columns_.size() < bounds_->width() || !threshold.bounds_filters.empty())
    query_.emplace(program.view, program.queries.bounds(step, threshold), bounds_, position);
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

// Adds the rows of one key to the argument. Returns whether its change is a move.
bool MovingThreshold::add_move(const rows::Group& group, rows::Rows& argument) const {
  const auto& pair = static_cast<const RowPair&>(*group.summary);
  const auto differs = [&](size_t i) {
    return !bounds_->same(i, pair.two[0][i], pair.two[1][i], rows::Sameness::kImage);
  };
  // To or from a NULL bound, the comparison changes for every row.
  const auto spoils = [&](size_t i) { return i < tests_ ? pair.two[0].nulls[i] != pair.two[1].nulls[i] : differs(i); };
  const bool is_move = pair.count == 2 && group.weight == 0 && std::ranges::none_of(bounds_->all(), spoils);

  rows::RowBuffer buffer(argument_->width());
  for (size_t i = 0; i < keys_; ++i) buffer.set(2 * tests_ + i, group.key[tests_ + i]);
  if (keys_ > 0) buffer.set(2 * tests_ + keys_, {BoolGetDatum(!is_move), false});
  for (size_t first = 0; first < (is_move ? 2 : 1); ++first) {
    for (size_t i = 0; i < tests_; ++i) {
      const bool moved = is_move && differs(i);
      buffer.set(i, moved ? pair.two[first][i] : rows::Value());
      buffer.set(tests_ + i, moved ? pair.two[1 - first][i] : rows::Value());
    }
    argument.put(buffer, 1);
  }
  return is_move;
}

MovingThreshold::Move MovingThreshold::find_move(Run& run, const rows::Delta& delta) {
  // A batch of keys is joined as a whole, and may be given up for computing the step anew.
  if (keys_ > 0 && (!delta->has_both_signs() || run.queries.is_batch({&delta, 1}))) return {Move::Kind::kOther};
  const std::optional<rows::Delta> all = bounds_of(run, delta);
  if (!all) return {Move::Kind::kOther};
  const rows::Delta bounds = rows::net(*all);
  if (!bounds) return {Move::Kind::kNone};
  if (keys_ == 0 && (bounds->size() != 2 || has_several_bounds(run, delta))) return {Move::Kind::kOther};

  rows::Grouper grouper(*bounds_, by_key_, [&](rows::Row) { return std::make_unique<RowPair>(*bounds_); });
  grouper.add(*bounds);
  rows::Delta argument = std::make_shared<rows::Rows>(argument_);
  bool moved = false;
  grouper.drain([&](std::span<rows::Group> groups) {
    for (const rows::Group& group : groups) moved |= add_move(group, *argument);
  });
  return moved ? Move{Move::Kind::kMoved, std::move(argument)} : Move{Move::Kind::kOther};
}

}  // namespace ivm::operators
