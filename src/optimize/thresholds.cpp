#include "optimize/thresholds.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/clock.hpp"
#include "optimize/keys.hpp"
#include "optimize/simplify.hpp"

namespace ivm::optimize {
using namespace algebra;
namespace {

// Whether a table is presumed to have one row.
enum class Tables { kOneRow, kManyRows };

bool has_one_row(const Rel& rel, Tables tables, int depth = 0) {
  constexpr int kDeepest = 8;
  checkpoint();
  if (rel.as<Scan>()) return tables == Tables::kOneRow;
  if (rel.as<Clock>()) return true;
  if (const auto* reduce = rel.as<Reduce>()) return reduce->keys.empty();
  if (const auto* limit = rel.as<Limit>()) return limit->keys.empty() && limit->count.sql() == "1";
  const bool joins = rel.as<Block>() || rel.as<LeftJoin>() || (rel.as<Union>() && rel.inputs.size() == 1);
  return joins && depth < kDeepest &&
         std::ranges::all_of(rel.inputs, [&](const RelPtr& input) { return has_one_row(*input, tables, depth + 1); });
}

// Whether a table that is compared with this node is more likely to be the bounds than the node is. It is not if the
// node has one row for certain, or is the domain of a correlated subquery (optimize/domain.hpp).
bool may_have_many_rows(const Rel& rel) {
  const Rel* source = &rel;
  while (source->as<Union>() && source->inputs.size() == 1) source = source->inputs[0].get();
  const auto* reduce = source->as<Reduce>();
  const bool is_domain = reduce && reduce->aggregates.empty() && std::ranges::any_of(reduce->keys, &Key::dependent);
  return !has_one_row(rel, Tables::kManyRows) && !is_domain;
}

class ThresholdFinder {
 public:
  ThresholdFinder(const Rel& rel, size_t input)
      : rel_(rel), bounds_(set_of(rel.inputs[input]->cols)), is_clock_(is_clock_alias(*rel.inputs[input])) {
    found_.bounds_input = input;
  }

  std::optional<Threshold> run() {
    const auto& block = std::get<Block>(rel_.op);
    for (const Expr& conjunct : block.conjuncts) {
      if (input_of(rel_, conjunct) == found_.bounds_input) {
        found_.bounds_filters.push_back(conjunct);
        continue;
      }
      // An equality with a table is a join key, by which the ordinary rule finds the rows.
      // So is one of texts with the clock, since a backing table can index only their hashes.
      const bool by_key = conjunct.equality && (!is_clock_ || !conjunct.equality->left.type->bounded);
      if (by_key && overlaps(conjunct.columns(), bounds_)) return std::nullopt;
      if (!only_compares(conjunct, conjunct.as_comparison())) return std::nullopt;
    }
    if (!std::ranges::all_of(block.outputs, [&](const Expr& output) { return only_compares(output, nullptr); }) ||
        found_.tests.empty())
      return std::nullopt;
    std::ranges::copy_if(block.conjuncts, std::back_inserter(found_.subjects_filters),
                         [&](const Expr& conjunct) { return input_of(rel_, conjunct) == found_.subjects_input; });
    return found_;
  }

 private:
  // Notes the expression's comparisons with the bounds, and returns whether it reads them nowhere else. `condition` is
  // set if the expression is a whole condition of the join, and is one comparison.
  bool only_compares(const Expr& expr, const Comparison* condition) {
    const Expr rest = expr.replace_comparisons([&](const Comparison& comparison) -> std::optional<Expr> {
      for (const bool subject_is_left : {true, false}) {
        if (add({comparison, subject_is_left}, is_clock_ && &comparison == condition)) return "true";
      }
      return std::nullopt;
    });
    return !overlaps(rest.columns(), bounds_);
  }

  // The subject is evaluated for rows that the query may never compare, so as a rule it must be one that cannot fail.
  bool add(const Threshold::Test& test, bool may_fail) {
    const std::optional<size_t> input = input_of(rel_, test.subject());
    if (input_of(rel_, test.bound()) != found_.bounds_input || !input || input == found_.bounds_input ||
        (!found_.tests.empty() && input != found_.subjects_input) || (test.subject().fragile && !may_fail))
      return false;
    found_.subjects_input = *input;
    found_.add(test);
    return true;
  }

  const Rel& rel_;
  const ColSet bounds_;
  const bool is_clock_;
  Threshold found_{};
};

// Returns the join with the subjects of one threshold as columns.
RelPtr with_subjects_computed(const RelPtr& rel, const Threshold& threshold, Builder& builder) {
  const RelPtr& input = rel->inputs[threshold.subjects_input];
  if (input->constant()) return rel;
  Block below{threshold.subjects_filters, builder.refs(input->cols)};
  Cols cols = input->cols;
  std::map<std::string, Expr> computed;
  for (const Threshold::Test& test : threshold.tests) {
    const Expr& subject = test.subject();
    const bool indexable = input->as<Scan>() && !subject.stable && !subject.fragile;
    if (subject.as_column() != 0 || indexable || computed.contains(subject.sql())) continue;
    cols.push_back(builder.add(subject.type));
    below.outputs.push_back(subject);
    computed[subject.sql()] = builder.ref(cols.back());
  }
  if (computed.empty()) return rel;

  Op op = rel->op;
  std::erase_if(std::get<Block>(op).conjuncts,
                [&](const Expr& conjunct) { return input_of(*rel, conjunct) == threshold.subjects_input; });
  const auto operand = [&](const Expr& own) { return computed.contains(own.sql()) ? computed[own.sql()] : own; };
  const auto with_columns = [&](const Comparison& own) -> std::optional<Expr> {
    if (!computed.contains(own.left.sql()) && !computed.contains(own.right.sql())) return std::nullopt;
    return own.with(operand(own.left), operand(own.right));
  };
  for (Expr* expr : expressions_of(op)) *expr = expr->replace_comparisons(with_columns);
  Rels inputs = rel->inputs;
  inputs[threshold.subjects_input] = make(std::move(below), std::move(cols), {input});
  return make(std::move(op), rel->cols, std::move(inputs));
}

}  // namespace

Expr Threshold::Test::holds_for(const Expr& other) const {
  return subject_is_left ? comparison.with(subject(), other) : comparison.with(other, subject());
}

Expr Threshold::Test::fails_for(const Expr& other) const {
  return subject_is_left ? comparison.negated_with(subject(), other) : comparison.negated_with(other, subject());
}

void Threshold::add(const Test& test) {
  const auto same = [&](const Test& other) {
    return other.holds_for(other.bound()).sql() == test.holds_for(test.bound()).sql();
  };
  if (std::ranges::none_of(tests, same)) tests.push_back(test);
}

Exprs Threshold::values(const Columns& columns) const {
  Exprs result;
  for (const Test& test : tests) result.push_back(test.bound());
  for (const Key& key : keys) result.push_back(columns.ref(key.col));
  for (const Col col : carried) result.push_back(columns.ref(col));
  return result;
}

ColSet Threshold::subject_columns() const {
  ColSet result;
  for (const Test& test : tests) result.merge(test.subject().columns());
  for (const Key& key : keys) result.merge(key.subject.columns());
  return result;
}

bool Threshold::may_raise() const {
  return std::ranges::any_of(tests, [](const Test& test) { return !test.bound().hazards.empty(); }) ||
         std::ranges::any_of(bounds_filters, &Expr::partial);
}

std::vector<Threshold> thresholds_of(const Rel& rel) {
  std::vector<Threshold> result;
  if (!rel.as<Block>() || rel.inputs.size() < 2 || !rel.selves.empty()) return result;
  for (size_t input = 0; input < rel.inputs.size(); ++input) {
    if (rel.inputs[input]->constant() || !has_one_row(*rel.inputs[input], Tables::kOneRow)) continue;
    std::optional<Threshold> found = ThresholdFinder(rel, input).run();
    if (!found) continue;
    if (has_one_row(*rel.inputs[input], Tables::kManyRows) || may_have_many_rows(*rel.inputs[found->subjects_input]))
      result.push_back(std::move(*found));
  }
  return result;
}

RelPtr compute_subjects(const RelPtr& root, Builder& builder) {
  bool changed = false;
  const RelPtr result = transform(root, [&](RelPtr rel) {
    for (size_t i = 0; !rel->constant(); ++i) {
      const std::vector<Threshold> thresholds = thresholds_of(*rel);
      if (i >= thresholds.size()) break;
      const RelPtr computed = with_subjects_computed(rel, thresholds[i], builder);
      changed |= std::exchange(rel, computed) != computed;
    }
    return rel;
  });
  return changed ? prune(result) : root;
}

}  // namespace ivm::optimize
