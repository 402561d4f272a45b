// Filters, projections, joins and unions. Their deltas follow from their inputs' deltas and current rows.
//
// Equation: with d(x) for the change to x, a filter, projection or union f is linear, so d(f(A)) = f(d(A)). A join
// reads the new rows of its inputs, so d(A join B) = d(A) join B + A join d(B) - d(A) join d(B). An outer join also
// pads or unpads the rows whose number of matches reaches or leaves zero. src/render writes these queries.
// State: none. A stored step keeps a copy of its output, but only so that the steps above can probe an index on it.
// Cost: proportional to the changed rows and their matches, provided that the join keys are indexed.
#include "operators/program.hpp"
#include "pg/config.hpp"
#include "store/bag.hpp"

namespace ivm::operators {

namespace {

class Stateless : public Operator {
 public:
  using Operator::Operator;

  rows::Delta apply(Run& run, std::span<rows::Delta> inputs) override {
    rows::Delta result = compute(run, inputs);
    if (!result || !step_.stored) return result;
    store::BagChange change(store(), shape_);
    result->for_each([&](rows::Row row, int64 weight) { change.add(row, weight); });
    return change.apply(run.damage);
  }

  // The delta cannot be computed if that would read an outdated input. An input's rows are read if another input has
  // changed. An outer join also reads its nullable side to count the matches.
  std::optional<rows::Delta> pending_delta(Run& run, std::span<rows::Delta> inputs,
                                           const std::vector<bool>& outdated) override {
    const auto changed =
        std::count_if(inputs.begin(), inputs.end(), [](const rows::Delta& input) { return input != nullptr; });
    for (size_t i = 0; i < inputs.size() && !is_union(); ++i) {
      const bool counted = i == 1 && step_.strategy == plan::Strategy::kOuterJoin && !step_.single_match;
      if (outdated[i] && (counted || changed > (inputs[i] ? 1 : 0))) return std::nullopt;
    }
    return compute(run, inputs);
  }

  void build(Run& run) override { store_output(run); }

  void validate() override {
    if (is_union()) return;
    std::vector<rows::ShapePtr> shapes;
    render::InputSet all = 0;
    for (size_t i = 0; i < rel_.inputs.size(); ++i) {
      shapes.push_back(program_.shape_of(rel_.inputs[i]->cols));
      if (step_.inputs[i] != plan::kConstant) all |= render::InputSet{1} << i;
    }
    // The query for all inputs contains the query for each.
    shapes.emplace_back();
    for (const render::Stage& stage : program_.queries.delta(step_, all)) {
      const rows::ShapePtr result = program_.shape_of(stage.cols);
      statement(stage.sql, result).validate(shapes);
      shapes.back() = result;
    }
  }

 private:
  static constexpr size_t kMaxVariants = 64;
  enum class ChangedInputs { kOne, kSeveral };

  bool is_union() const { return step_.strategy == plan::Strategy::kConcatenate; }

  // Whether opposite rows in the input deltas must be cancelled first. A row that the transaction inserted and deleted
  // again must not reach an expression that can raise an error. Joins cancel them too, to lock and probe for fewer
  // rows.
  bool nets_inputs() const {
    const auto* block = rel_.as<algebra::Block>();
    if (!block || rel_.inputs.size() > 1) return true;
    const auto raises = [](const algebra::Expr& expr) { return !expr.hazards.empty(); };
    return std::any_of(block->conjuncts.begin(), block->conjuncts.end(), raises) ||
           std::any_of(block->outputs.begin(), block->outputs.end(), raises);
  }

  // If the step is a projection that only picks columns, returns the position of each in the input.
  std::optional<std::vector<size_t>> picked_columns() const {
    const auto* block = rel_.as<algebra::Block>();
    if (!block || rel_.inputs.size() > 1 || !block->conjuncts.empty()) return std::nullopt;
    algebra::Cols sources;
    for (const algebra::Expr& output : block->outputs) sources.push_back(output.as_column());
    return algebra::set_of(sources).contains(0) ? std::nullopt : std::optional(positions_in(0, sources));
  }

  std::vector<size_t> positions_in(size_t input, const algebra::Cols& cols) const {
    std::vector<size_t> result;
    for (const algebra::Col col : cols) result.push_back(algebra::position(rel_.inputs[input]->cols, col));
    return result;
  }

  // Adds the given columns of a delta to `result`. If those are all its columns and no other input has changed,
  // `result` shares the delta instead of copying it.
  void append(const rows::Delta& delta, const std::vector<size_t>& columns, ChangedInputs changed,
              rows::Delta& result) const {
    if (changed == ChangedInputs::kOne && columns == delta->shape().all() &&
        delta->shape().columns() == shape_->columns()) {
      result = delta;
      return;
    }
    if (!result) result = std::make_shared<rows::Rows>(shape_);
    rows::RowBuffer buffer(columns.size());
    delta->for_each([&](rows::Row row, int64 weight) {
      for (size_t i = 0; i < columns.size(); ++i) buffer.set(i, row[columns[i]]);
      result->put(buffer, weight);
    });
  }

  rows::Delta compute(Run& run, std::span<rows::Delta> inputs) {
    return is_union() ? concatenate(inputs) : run_delta_queries(run, inputs);
  }

  rows::Delta concatenate(query::Arguments inputs) const {
    const bool alone = std::count(inputs.begin(), inputs.end(), nullptr) + 1 == static_cast<ptrdiff_t>(inputs.size());
    const ChangedInputs changed = alone ? ChangedInputs::kOne : ChangedInputs::kSeveral;
    rows::Delta result;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) append(inputs[i], positions_in(i, rel_.as<algebra::Union>()->sources[i]), changed, result);
    }
    return result;
  }

  const plan::KeyedJoin* keyed_join(const Run& run, query::Arguments inputs) const {
    for (const plan::KeyedJoin& join : step_.keyed_joins) {
      if (pg::config().keyed_joins && inputs[join.unique] && inputs[join.other] &&
          (join.table == 0 || program_.key_was_enforced(run, join.table)))
        return &join;
    }
    return nullptr;
  }

  rows::Delta run_delta_queries(Run& run, std::span<rows::Delta> inputs) {
    if (picked_) {
      rows::Delta result;
      append(inputs[0], *picked_, ChangedInputs::kOne, result);
      return result;
    }
    render::InputSet changed = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (nets_) inputs[i] = rows::cancel(inputs[i]);
      if (inputs[i]) changed |= render::InputSet{1} << i;
    }
    if (changed == 0) return nullptr;
    if (!step_.conflicts.empty()) program_.take_key_locks(run, position_, inputs);

    const bool batch = run.queries.is_batch(inputs);
    const plan::KeyedJoin* keyed = batch ? keyed_join(run, inputs) : nullptr;
    if (!stages_.contains({changed, batch, keyed}) && stages_.size() == kMaxVariants) stages_.clear();
    std::vector<query::Statement>& stages = stages_[{changed, batch, keyed}];
    if (stages.empty()) {
      for (const render::Stage& stage : program_.queries.delta(step_, changed, {.batch = batch, .keyed = keyed}))
        stages.push_back(statement(stage.sql, program_.shape_of(stage.cols)));
    }
    rows::Delta result = stages[0].collect(run.queries, inputs);
    std::vector<rows::Delta> arguments;
    for (size_t i = 1; i < stages.size(); ++i) {
      // A later stage must run even if the one before returned nothing, because it also reads other inputs' deltas.
      const rows::Delta previous = rows::cancel(result);
      arguments.assign(inputs.begin(), inputs.end());
      arguments.push_back(previous ? previous : stages[i - 1].no_rows());
      result = stages[i].collect(run.queries, arguments);
    }
    return result;
  }

  const bool nets_ = nets_inputs();
  const std::optional<std::vector<size_t>> picked_ = picked_columns();
  std::map<std::tuple<render::InputSet, bool, const plan::KeyedJoin*>, std::vector<query::Statement>> stages_;
};

}  // namespace

std::unique_ptr<Operator> make_stateless(Program& program, int position) {
  return std::make_unique<Stateless>(program, position);
}

}  // namespace ivm::operators
