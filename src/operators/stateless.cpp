// Filters, projections, joins and unions. Their deltas follow from their inputs' deltas and current rows.
//
// Equation: with d(x) for the change to x, a filter, projection or union f is linear, so d(f(A)) = f(d(A)). A join
// reads the new rows of its inputs, so d(A join B) = d(A) join B + A join d(B) - d(A) join d(B). An outer join also
// pads or unpads the rows whose number of matches reaches or leaves zero. src/render writes these queries.
// State: none. A stored step keeps a copy of its output, but only so that the steps above can probe an index on it.
// Cost: proportional to the changed rows and their matches, provided that the join keys are indexed.
#include <bit>

#include "operators/program.hpp"
#include "operators/threshold.hpp"
#include "operators/unseen.hpp"
#include "pg/config.hpp"
#include "store/bag.hpp"

namespace ivm::operators {

namespace {

class Stateless : public Operator {
 public:
  Stateless(Program& program, int position) : Operator(program, position) {
    for (const optimize::Threshold& threshold : step_.thresholds)
      thresholds_.emplace_back(program, position, threshold);
  }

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
      const bool counted =
          i == 1 && (is_lookup() || (step_.strategy == plan::Strategy::kOuterJoin && !step_.single_match));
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
    for (const MovingThreshold& threshold : thresholds_) shapes.push_back(threshold.argument_shape());
    const auto validate_stages = [&](render::InputSet changed, uint64_t moved) {
      for (const render::Stage& stage : program_.queries.delta(step_, changed, {.moved = moved})) {
        const rows::ShapePtr result = program_.shape_of(stage.cols);
        statement(stage.sql, result).validate(shapes);
        shapes[rel_.inputs.size()] = result;
      }
    };
    validate_stages(all, 0);
    for (size_t i = 0; i < thresholds_.size(); ++i)
      validate_stages(render::InputSet{1} << step_.thresholds[i].bounds_input, uint64_t{1} << i);
  }

 private:
  // The changed inputs, the fields of render::DeltaOptions, and the limit on the rows.
  using Variant = std::tuple<render::InputSet, bool, bool, const plan::KeyedJoin*, uint64_t, int64>;
  struct Stages {
    std::vector<query::Statement> queries;
    std::vector<bool> reads_only_previous;
  };
  static constexpr size_t kMaxVariants = 64;
  enum class ChangedInputs { kOne, kSeveral };

  bool is_union() const { return step_.strategy == plan::Strategy::kConcatenate; }
  bool is_lookup() const { return step_.strategy == plan::Strategy::kLookupJoin; }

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

  // Returns a bit for each threshold that has moved, and appends their moves to `moves`. It drops the deltas that leave
  // the bounds as they were.
  uint64_t find_moves(Run& run, std::span<rows::Delta> inputs, std::vector<rows::Delta>& moves) {
    using Kind = MovingThreshold::Move::Kind;
    uint64_t moved = 0;
    render::InputSet bounds = 0;
    for (size_t i = 0; i < thresholds_.size(); ++i) {
      const optimize::Threshold& threshold = step_.thresholds[i];
      rows::Delta& delta = inputs[threshold.bounds_input];
      // If two inputs are each other's bounds, only one of them can have its rows left out.
      if (!delta || ((bounds >> threshold.subjects_input) & 1U) != 0) continue;
      MovingThreshold::Move move = thresholds_[i].find_move(run, delta);
      if (move.kind == Kind::kNone) delta = nullptr;
      if (move.kind != Kind::kMoved) continue;
      moves.resize(thresholds_.size());
      moves[i] = std::move(move.argument);
      moved |= uint64_t{1} << i;
      bounds |= render::InputSet{1} << threshold.bounds_input;
    }
    return moved;
  }

  rows::Delta run_delta_queries(Run& run, std::span<rows::Delta> inputs) {
    if (picked_) {
      rows::Delta result;
      append(inputs[0], *picked_, ChangedInputs::kOne, result);
      return result;
    }
    for (size_t i = 0; nets_ && i < inputs.size(); ++i) inputs[i] = rows::cancel(inputs[i]);
    for (const auto& [input, observed] : step_.observed) {
      if (!inputs[input] || !inputs[input]->has_both_signs()) continue;
      inputs[input] =
          unseen_.try_emplace(input, program_, position_, input).first->second.drop_from(run, inputs[input]);
    }
    if (is_lookup()) inputs[1] = rows::net(inputs[1]);  // its queries expect each right row once
    std::vector<rows::Delta> moves;
    const uint64_t moved = find_moves(run, inputs, moves);
    render::InputSet changed = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i]) changed |= render::InputSet{1} << i;
    }
    if (changed == 0) return nullptr;
    if (!step_.conflicts.empty()) program_.take_key_locks(run, position_, inputs);

    const bool may_give_up = run.try_lock_whole && moved == 0 && !step_.conflicts.empty();
    if (const std::optional<int64> limit =
            may_give_up ? program_.outgrowth.row_limit(position_, inputs) : std::nullopt) {
      if (const std::optional<rows::Delta> result = run_stages(run, inputs, changed, {.row_limit = *limit}))
        return *result;
      if ((run.gave_up = run.try_lock_whole())) return nullptr;
    }
    return run_stages(run, inputs, changed, {.moved = moved, .moves = moves}).value();
  }

  struct StageOptions {
    uint64_t moved = 0;  // see find_moves
    query::Arguments moves = {};
    int64 row_limit = 0;  // if it is not 0, a stage that reaches this many rows ends the run without a result
  };

  Stages& stages_for(render::InputSet changed, render::DeltaOptions options, int64 row_limit) {
    Stages& stages = stages_[{changed, options.batch, options.changes_first, options.keyed, options.moved, row_limit}];
    if (!stages.queries.empty()) return stages;
    const std::string limit = row_limit != 0 ? "\nLIMIT " + std::to_string(row_limit) : "";
    for (const render::Stage& stage : program_.queries.delta(step_, changed, options)) {
      stages.queries.push_back(statement(stage.sql + limit, program_.shape_of(stage.cols)));
      stages.reads_only_previous.push_back(stage.reads_only_previous);
    }
    return stages;
  }

  // A batch of orders and their items is joined first. But a filter on a third input may leave so few rows that the
  // whole join costs far less than that stage.
  Stages& choose_stages(Run& run, query::Arguments inputs, render::InputSet changed, const StageOptions& options) {
    constexpr double kWorthPlanningTwice = 1000, kLeastGain = 4;
    if (stages_.size() >= kMaxVariants) stages_.clear();
    const bool batch = run.queries.is_batch(inputs);
    render::DeltaOptions delta{
        .batch = batch, .keyed = batch ? keyed_join(run, inputs) : nullptr, .moved = options.moved};
    Stages& plain = stages_for(changed, delta, options.row_limit);
    if (!batch || std::has_single_bit(changed)) return plain;
    delta.changes_first = true;
    Stages& staged = stages_for(changed, delta, options.row_limit);
    if (options.moved != 0 || staged.queries.size() <= plain.queries.size()) return staged;
    const double first = staged.queries[0].cost(run.queries, inputs);
    return first > kWorthPlanningTwice && kLeastGain * plain.queries[0].cost(run.queries, inputs) < first ? plain
                                                                                                          : staged;
  }

  std::optional<rows::Delta> run_stages(Run& run, query::Arguments inputs, render::InputSet changed,
                                        StageOptions options) {
    const auto& [moved, moves, row_limit] = options;
    auto& [stages, reads_only_previous] = choose_stages(run, inputs, changed, options);
    if (stages.size() == 1 && moved == 0 && row_limit == 0) return stages[0].collect(run.queries, inputs);

    std::vector<rows::Delta> arguments(inputs.begin(), inputs.end());
    arguments.emplace_back();
    arguments.insert(arguments.end(), moves.begin(), moves.end());
    rows::Delta result = stages[0].collect(run.queries, arguments);
    const auto is_cut_short = [&] { return result && result->size() == options.row_limit; };
    for (size_t i = 1; i < stages.size() && !is_cut_short(); ++i) {
      // Most later stages must run even if the one before returned nothing, because they read other inputs' deltas.
      const rows::Delta previous = rows::cancel(result);
      if (!previous && reads_only_previous[i]) return nullptr;
      arguments[inputs.size()] = previous ? previous : stages[i - 1].no_rows();
      result = stages[i].collect(run.queries, arguments);
    }
    return is_cut_short() ? std::nullopt : std::optional(result);
  }

  const bool nets_ = nets_inputs();
  const std::optional<std::vector<size_t>> picked_ = picked_columns();
  std::vector<MovingThreshold> thresholds_;
  std::map<size_t, UnseenChanges> unseen_;  // by input; each is made when it is first needed
  std::map<Variant, Stages> stages_;
};

}  // namespace

std::unique_ptr<Operator> make_stateless(Program& program, int position) {
  return std::make_unique<Stateless>(program, position);
}

}  // namespace ivm::operators
