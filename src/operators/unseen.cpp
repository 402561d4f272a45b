#include "operators/unseen.hpp"

#include "pg/subtransaction.hpp"

namespace ivm::operators {
namespace {

// Up to this many rows are compared with each other, and more are sorted by a hash first.
constexpr int64 kMostUnsorted = 8;

rows::ShapePtr shape_with_values(const Program& program, const plan::Step& step, size_t input) {
  std::vector<rows::Column> columns = rows::columns_of(program.view.plan.columns, step.rel->inputs[input]->cols);
  for (const algebra::Expr& value : step.observed.at(input).values)
    columns.push_back({value.type->oid, value.type->typmod, value.type->collation});
  return rows::make_shape(std::move(columns));
}

std::string values_query(const plan::Plan& plan, const plan::Step& step, size_t input) {
  const algebra::Cols& cols = step.rel->inputs[input]->cols;
  const plan::Observed& observed = step.observed.at(input);
  algebra::Exprs outputs = plan.columns.refs(cols);
  outputs.insert(outputs.end(), observed.values.begin(), observed.values.end());
  return (render::select_weighted(outputs, render::weight_name(0)) + " FROM " + render::delta_item(0, cols) +
          algebra::where(observed.filters))
      .sql();
}

// Whether an error has nothing to do with the row. A function may report a bad argument with any other SQLSTATE.
bool is_from_outside(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
         category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE ||
         category == ERRCODE_SYSTEM_ERROR;
}

// Adds up the weights of the rows that agree in some columns.
class Lookalikes {
 public:
  Lookalikes(const rows::Shape& shape, const std::vector<size_t>& compared) : shape_(shape), compared_(compared) {}

  void add(rows::Row row, int64 weight) {
    const auto known = std::ranges::find_if(rows_, [&](const auto& entry) {
      return std::ranges::all_of(
          compared_, [&](size_t i) { return shape_.same(i, entry.first[i], row[i], rows::Sameness::kImage); });
    });
    if (known != rows_.end()) {
      known->second += weight;
      return;
    }
    const pg::Use lasting(memory_);
    rows_.emplace_back(shape_.copy(row), weight);
  }

  void move_to(rows::Rows& out) {
    for (const auto& [row, weight] : rows_) {
      if (weight != 0) out.put(row, weight);
    }
    rows_.clear();
    memory_.reset();
  }

 private:
  const rows::Shape& shape_;
  const std::vector<size_t>& compared_;
  pg::Arena memory_;
  std::vector<std::pair<rows::Row, int64>> rows_;
};

}  // namespace

UnseenChanges::UnseenChanges(Program& program, int position, size_t input)
    : may_raise_(program.view.plan.steps[position].observed.at(input).may_raise),
      shape_(shape_with_values(program, program.view.plan.steps[position], input)),
      compared_(program.view.plan.steps[position].observed.at(input).columns),
      values_(program.view, values_query(program.view.plan, program.view.plan.steps[position], input), shape_,
              position) {
  const size_t width = program.view.plan.steps[position].rel->inputs[input]->cols.size();
  for (size_t i = width; i < shape_->width(); ++i) compared_.push_back(i);
}

// Most updates change one row, in a column that is observed as it is. That shows without a query.
bool UnseenChanges::is_plainly_seen(const rows::Rows& delta) const {
  const rows::Shape& shape = delta.shape();
  return delta.with_pair([&](rows::Row a, rows::Row b) {
    return std::ranges::any_of(
        compared_, [&](size_t i) { return i < shape.width() && !shape.same(i, a[i], b[i], rows::Sameness::kImage); });
  });
}

rows::Delta UnseenChanges::drop_from(Run& run, const rows::Delta& delta) {
  if (is_plainly_seen(*delta)) return delta;
  if (!may_raise_) return merge_lookalikes(run, delta);
  // Parallel mode allows no subtransaction.
  if (IsInParallelMode()) return delta;
  rows::Delta result;
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kKeep, [&] { result = merge_lookalikes(run, delta); });
  if (error == nullptr) return result;
  values_.forget_plans();
  // The delta queries will raise the error again, if the row matters.
  if (is_from_outside(*error)) throw pg::Error{error};
  return delta;
}

rows::Delta UnseenChanges::merge_lookalikes(Run& run, const rows::Delta& delta) {
  const rows::Delta result = std::make_shared<rows::Rows>(delta->shape_ptr());
  Lookalikes alike(*shape_, compared_);
  const auto add = [&](rows::Row row, int64 weight) { alike.add(row, weight); };
  if (delta->size() <= kMostUnsorted) {
    values_.run(run.queries, {&delta, 1}, add);
    alike.move_to(*result);
  } else {
    rows::Sorter sorter(*shape_);
    values_.run(run.queries, {&delta, 1}, [&](rows::Row row, int64 weight) {
      sorter.put(static_cast<int64>(shape_->hash(row, compared_, rows::Sameness::kImage)), row, weight);
    });
    while (sorter.next_key()) {
      sorter.take(add);
      alike.move_to(*result);
    }
  }
  result->netted = true;
  return rows::or_null(result);
}

}  // namespace ivm::operators
