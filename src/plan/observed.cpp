// A step that stores nothing passes on the columns that its readers compute from, such as `karma` for `karma > 1`. So
// the readers' expressions are followed down to the joins, through filters, outer joins and aliases.
#include "plan/observed.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/keys.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

// Expressions that determine all that is read of a node's rows, by their SQL.
using Observations = std::map<std::string, Expr>;

// Longer expressions count as their columns, so that nested projections cannot multiply their size.
constexpr size_t kLongestObservation = 2'000;
constexpr size_t kMostObservedColumns = 1'500;  // a query may have 1,664

class Observer {
 public:
  explicit Observer(Plan& plan) : plan_(plan), seen_(plan.steps.size()) {}

  void run() {
    for (size_t position = plan_.steps.size(); position-- > 0;) {
      checkpoint();
      Step& step = plan_.steps[position];
      if (step.stored || position + 1 == plan_.steps.size()) seen_[position] = all_of(*step.rel);
      visit(step, seen_[position]);
    }
  }

 private:
  Observations all_of(const Rel& rel) const {
    Observations result;
    for (const Col col : rel.cols) result.emplace(name_of(col), plan_.columns.ref(col));
    return result;
  }

  // Adds an expression over a node's inputs to the observations of each.
  void observe(const Rel& rel, const Expr& expr, std::vector<Observations>& inputs) const {
    const std::optional<size_t> input = optimize::input_of(rel, expr);
    const bool movable = expr.type && !expr.type->anonymous && expr.clock_values().empty();
    if (input && (expr.as_column() != 0 || (movable && expr.sql().size() <= kLongestObservation))) {
      inputs[*input].emplace(expr.sql(), expr);
    } else if (const Comparison* comparison = expr.equality ? expr.equality.get() : expr.as_comparison()) {
      observe(rel, comparison->left, inputs);
      observe(rel, comparison->right, inputs);
    } else {
      for (const Col col : expr.columns()) {
        if (optimize::input_of(rel, Expr::column(col))) observe(rel, plan_.columns.ref(col), inputs);
      }
    }
  }

  // What the readers of a Block or a Union observe, in terms of the values of its columns.
  void observe_outputs(const Rel& rel, const Exprs& outputs, const Observations& above,
                       std::vector<Observations>& inputs) const {
    std::map<Col, Expr> values;
    for (size_t i = 0; i < rel.cols.size(); ++i) values[rel.cols[i]] = outputs[i];
    for (const auto& [sql, expr] : above) {
      const auto is_copy = [&](Col col) { return values.at(col).as_column() != 0; };
      const ColSet reads = expr.columns();
      if (std::ranges::all_of(reads, is_copy)) {
        observe(rel, expr.substitute(values), inputs);
      } else {
        for (const Col col : reads) observe(rel, values.at(col), inputs);
      }
    }
  }

  void visit(Step& step, const Observations& above) {
    const Rel& rel = *step.rel;
    const auto* block = rel.as<Block>();
    const auto* alias = rel.inputs.size() == 1 ? rel.as<Union>() : nullptr;
    std::vector<Observations> inputs(rel.inputs.size());
    // A lookup join tells rows apart by their images.
    if (step.recursion >= 0 || pick_of(rel) != nullptr || !(block || alias || rel.as<LeftJoin>())) {
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = all_of(*rel.inputs[i]);
    } else if (alias) {
      observe_outputs(rel, plan_.columns.refs(alias->sources[0]), above, inputs);
    } else {
      observe_outputs(rel, block ? block->outputs : plan_.columns.refs(rel.cols), above, inputs);
      visit_conditions(step, inputs);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (step.inputs[i] != kConstant) seen_[step.inputs[i]].merge(inputs[i]);
    }
  }

  // A Block's filter on one input is observed too, but only by the steps beneath. Here it just picks the rows.
  void visit_conditions(Step& step, std::vector<Observations>& inputs) {
    const Rel& rel = *step.rel;
    std::vector<Exprs> own(inputs.size());
    for (const Expr& conjunct : optimize::conjuncts_of(rel)) {
      const std::optional<size_t> input = rel.as<Block>() ? optimize::input_of(rel, conjunct) : std::nullopt;
      if (input && conjunct.clock_values().empty()) {
        own[*input].push_back(conjunct);
      } else {
        observe(rel, conjunct.typed(boolean()), inputs);
      }
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs.size() > 1) note(step, i, inputs[i], own[i]);
      for (const Expr& filter : own[i]) observe(rel, filter.typed(boolean()), inputs);
    }
  }

  // Whether a row of the input may match several rows of another, as far as the primary keys tell.
  bool fans_out(const Rel& join, size_t input) {
    ColSet joined;
    for (const optimize::JoinClass& equal : optimize::join_classes(join)) {
      for (const optimize::JoinClass::Member& member : equal.members) joined.insert(member.operand.as_column());
    }
    return std::ranges::any_of(join.inputs, [&](const RelPtr& other) {
      if (other == join.inputs[input]) return false;
      const optimize::Unique key = keys_.of(*other, optimize::PrimaryKeys::kTrusted);
      return !key || !within(*key, joined);
    });
  }

  // A value that may raise an error is computed in a subtransaction, which would cost more than one lookup saves.
  void note(Step& step, size_t input, const Observations& seen, const Exprs& filters) {
    const Cols& cols = step.rel->inputs[input]->cols;
    ColSet shown;
    for (const auto& [sql, value] : seen) {
      if (value.as_column() != 0 || (!value.hazards.empty() && !fans_out(*step.rel, input)))
        shown.merge(value.columns());
    }
    Observed observed{.filters = filters, .columns = {}, .values = {}};
    for (size_t column = 0; column < cols.size(); ++column) {
      if (shown.contains(cols[column])) observed.columns.push_back(column);
    }
    for (const auto& [sql, value] : seen) {
      if (within(value.columns(), shown)) continue;
      observed.values.push_back(value);
      observed.may_raise |= !value.hazards.empty();
    }
    observed.may_raise |= std::ranges::any_of(filters, [](const Expr& filter) { return !filter.hazards.empty(); });
    if (observed.columns.size() < cols.size() && cols.size() + observed.values.size() <= kMostObservedColumns &&
        (!observed.may_raise || fans_out(*step.rel, input)))
      step.observed[input] = std::move(observed);
  }

  Plan& plan_;
  std::vector<Observations> seen_;  // by step
  optimize::UniqueKeys keys_;
};

}  // namespace

void note_observed_values(Plan& plan) {
  if (plan.columns.uses(CostRule::kUnseenChanges)) Observer(plan).run();
}

}  // namespace ivm::plan
