#include "optimize/keyed_thresholds.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/bounds.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// The pairs of inputs that the join compares other than by a key, each in both orders.
std::set<std::pair<size_t, size_t>> compared_inputs(const Rel& rel) {
  std::set<std::pair<size_t, size_t>> pairs;
  const auto note = [&](const Comparison& own) -> std::optional<Expr> {
    const std::optional<size_t> left = input_of(rel, own.left), right = input_of(rel, own.right);
    if (left && right && left != right) pairs.insert({{*left, *right}, {*right, *left}});
    return std::nullopt;
  };
  for (const Expr& conjunct : conjuncts_of(rel)) {
    if (!conjunct.equality) conjunct.replace_comparisons(note);
  }
  for (const Expr& output : rel.as<Block>()->outputs) output.replace_comparisons(note);
  return pairs;
}

// Whether the columns should find at most one row. One that is computed, as a hash is, counts for those that it reads.
// Only speed depends on the answer.
bool finds_one_row(const Rel& rel, const ColSet& cols) {
  const Unique unique = presumed_key(rel);
  if (unique && within(*unique, cols)) return true;
  const auto* block = rel.as<Block>();
  if (block == nullptr || rel.inputs.size() != 1) return false;
  ColSet read;
  for (size_t i = 0; i < rel.cols.size(); ++i) {
    if (cols.contains(rel.cols[i])) read.merge(block->outputs[i].columns());
  }
  return finds_one_row(*rel.inputs[0], read);
}

class KeyedThresholdFinder {
 public:
  KeyedThresholdFinder(const Rel& rel, size_t bounds, size_t subjects) : rel_(rel) {
    found_.bounds_input = bounds;
    found_.subjects_input = subjects;
  }

  std::optional<Threshold> run() {
    for (const Expr& conjunct : conjuncts_of(rel_)) {
      const std::optional<size_t> input = input_of(rel_, conjunct);
      if (input == found_.bounds_input) {
        found_.bounds_filters.push_back(conjunct);
      } else if (input == found_.subjects_input) {
        found_.subjects_filters.push_back(conjunct);
      } else if (conjunct.equality) {
        add_key(conjunct);
        read_.merge(conjunct.columns());
      } else {
        add_tests(conjunct);
      }
    }
    for (const Expr& output : rel_.as<Block>()->outputs) add_tests(output);
    // Such a bound cannot move while all else stays the same.
    std::erase_if(found_.tests, [&](const Threshold::Test& test) { return within(test.bound().columns(), read_); });
    ColSet bounds_key, subjects_key;
    for (const Threshold::Key& key : found_.keys) {
      bounds_key.insert(key.col);
      subjects_key.insert(key.subject.as_column());
    }
    if (found_.keys.empty() || found_.tests.empty() || !finds_one_row(*rel_.inputs[found_.bounds_input], bounds_key) ||
        finds_one_row(*rel_.inputs[found_.subjects_input], subjects_key))
      return std::nullopt;
    for (const Col col : rel_.inputs[found_.bounds_input]->cols) {
      if (read_.contains(col) && std::ranges::count(found_.keys, col, &Threshold::Key::col) == 0)
        found_.carried.push_back(col);
    }
    return found_;
  }

 private:
  // The crossing rows are found before the join, so their expressions must not be able to fail.
  bool is_subject(const Expr& expr) const {
    return input_of(rel_, expr) == found_.subjects_input && expr.hazards.empty();
  }

  void add_key(const Expr& conjunct) {
    const Equality& equality = *conjunct.equality;
    const bool is_left = is_subject(equality.right);
    const Expr &own = is_left ? equality.left : equality.right, &subject = is_left ? equality.right : equality.left;
    if (own.as_column() != 0 && input_of(rel_, own) == found_.bounds_input && is_subject(subject) &&
        equality.hashable && (is_left ? equality.groups_left : equality.groups_right) &&
        std::ranges::count(found_.keys, own.as_column(), &Threshold::Key::col) == 0)
      found_.keys.push_back({conjunct, subject, own.as_column()});
  }

  void add_tests(const Expr& expr) {
    const Expr rest = expr.replace_comparisons([&](const Comparison& comparison) -> std::optional<Expr> {
      const Threshold::Test test{comparison, is_subject(comparison.left)};
      // The query computes no bound for a key that has no rows.
      if (!is_subject(test.subject()) || input_of(rel_, test.bound()) != found_.bounds_input || test.bound().fragile)
        return std::nullopt;
      found_.add(test);
      return "true";
    });
    read_.merge(rest.columns());
  }

  const Rel& rel_;
  Threshold found_{};
  ColSet read_;  // outside the tests and the filters
};

}  // namespace

std::vector<Threshold> keyed_thresholds_of(const Rel& rel, const JoinSearch* search) {
  std::vector<Threshold> result;
  if (!rel.as<Block>() || rel.inputs.size() < 2 || !rel.selves.empty() || rel.has_clock) return result;
  for (const auto& [bounds, subjects] : compared_inputs(rel)) {
    checkpoint();
    // An interval may jump past many more rows than it holds.
    if ((!result.empty() && result.back().bounds_input == bounds) || rel.inputs[bounds]->constant() ||
        has_few_rows(*rel.inputs[subjects]) || (search != nullptr && search->has_intervals(rel, bounds, subjects)))
      continue;
    if (std::optional<Threshold> found = KeyedThresholdFinder(rel, bounds, subjects).run())
      result.push_back(std::move(*found));
  }
  return result;
}

const Expr& indexed_subject(const Threshold::Test& test) {
  const Form* cast = form_of(test.subject(), Form::Kind::kWidening);
  const bool is_solved = cast != nullptr && cast->operands[0].as_column() != 0 &&
                         cast->operands[0].type->scale == Scale::kInteger && inequality_of(test.comparison);
  return is_solved ? cast->operands[0] : test.subject();
}

Exprs implied_by(const Threshold::Test& test, const Expr& comparison) {
  const Expr& column = indexed_subject(test);
  if (&column == &test.subject() || comparison.as_comparison() == nullptr) return {};
  return conditions_of(solve(inequality_of(*comparison.as_comparison()).value(), column.columns()));
}

}  // namespace ivm::optimize
