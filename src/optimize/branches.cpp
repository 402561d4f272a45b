#include "optimize/branches.hpp"

#include <algorithm>

#include "optimize/clock.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// Each branch repeats every term of a delta query.
constexpr size_t kMostBranches = 8;

using Branches = std::vector<JoinBranch>;

void append(Exprs& all, const Exprs& more) { all.insert(all.end(), more.begin(), more.end()); }

// If the form is `a = b OR (a IS NULL AND b IS NULL)`, the position of the equality.
std::optional<size_t> null_safe_equality(const Form& either) {
  for (size_t i = 0; i < 2 && either.operands.size() == 2; ++i) {
    const Equality* equality = either.operands[i].equality.get();
    std::set<std::string> tested;
    for (const Expr& part : flattened({either.operands[1 - i]})) {
      const Form* test = form_of(part, Form::Kind::kIsNull);
      tested.insert(test != nullptr ? test->operands[0].sql() : "");
    }
    if (equality && tested == std::set{equality->left.sql(), equality->right.sql()}) return i;
  }
  return std::nullopt;
}

class BranchSplitter {
 public:
  explicit BranchSplitter(const Rel& join) : join_(join), whole_(flattened(conjuncts_of(join))) {
    for (const Expr& conjunct : whole_) common_.insert(conjunct.sql());
  }

  std::shared_ptr<const JoinSearch> run() {
    JoinSearch search{.split = {}, .branches = {{}}};
    Exprs unsplit;
    for (const Expr& conjunct : conjuncts_of(join_)) {
      const Branches own = may_split(conjunct) ? split(conjunct, kMostBranches / search.branches.size()) : Branches();
      if (own.size() < 2) {
        append(unsplit, flattened({conjunct}));
      } else if (search.split.insert(conjunct.sql()).second) {
        search.branches = product(search.branches, own);
      }
    }
    for (JoinBranch& branch : search.branches) {
      Exprs conjuncts = unsplit;
      append(conjuncts, branch.arms);
      branch.classes = join_classes(join_, conjuncts);
      branch.seeks = seeks_of(join_, conjuncts, branch.classes);
    }
    if (search.split.empty() && search.branches[0].seeks.empty()) return nullptr;
    return std::make_shared<const JoinSearch>(std::move(search));
  }

 private:
  // An arm is evaluated also where an earlier arm is true, so it must not be one that the earlier guards.
  bool may_split(const Expr& conjunct) const {
    if (!conjunct.form || conjunct.form->is_test() || raises_across_inputs(join_, conjunct)) return false;
    const std::set<size_t> inputs = inputs_read_by(join_, conjunct);
    return inputs.size() > 1 && !conjunct.fragile &&
           std::ranges::none_of(inputs, [&](size_t input) { return is_clock_alias(*join_.inputs[input]); });
  }

  static Branches product(const Branches& first, const Branches& second) {
    Branches result;
    for (const JoinBranch& one : first) {
      for (const JoinBranch& other : second) {
        JoinBranch& both = result.emplace_back(one);
        append(both.arms, other.arms);
        append(both.exclusions, other.exclusions);
        append(both.gates, other.gates);
        both.of_nulls |= other.of_nulls;
      }
    }
    return result;
  }

  // At least one branch, and at most `room`.
  Branches split(const Expr& condition, size_t room) const {
    if (const Form* all = form_of(condition, Form::Kind::kAnd)) {
      Branches result{{}};
      for (const Expr& part : all->operands) result = product(result, split(part, room / result.size()));
      return result;
    }
    const Form* either = form_of(condition, Form::Kind::kOr);
    if (either == nullptr || either->operands.size() > room) return {{.arms = {condition}}};
    if (const std::optional<size_t> position = null_safe_equality(*either)) {
      const Expr& equal = either->operands[*position];
      const Exprs tests = flattened({either->operands[1 - *position]});
      if (join_classes(join_, {equal}).empty() || is_needless(equal)) return {{.arms = {condition}}};
      return {{.arms = {equal}}, {.arms = tests, .gates = tests, .of_nulls = true}};
    }
    return split_arms(condition, *either, room);
  }

  Branches split_arms(const Expr& condition, const Form& either, size_t room) const {
    Branches result;
    Exprs earlier;
    bool finds_rows = false;
    for (const Expr& arm : either.operands) {
      const size_t later = either.operands.size() - earlier.size() - 1;
      for (JoinBranch& branch : split(arm, room - result.size() - later)) {
        const bool is_filter = inputs_read_by(join_, arm).size() == 1;
        const bool has_key = branch.of_nulls || adds_key(branch.arms, condition);
        // Beside a key, an arm with none of its own reads all of the key's rows anyway.
        if (!has_key && (!is_filter || has_equality_for(condition))) return {{.arms = {condition}}};
        finds_rows |= has_key;
        if (is_filter) branch.gates = branch.arms;
        append(branch.exclusions, earlier);
        result.push_back(std::move(branch));
      }
      earlier.push_back(("(" + arm + ") IS NOT TRUE").typed(boolean()));
    }
    return finds_rows && !is_needless(condition) ? result : Branches{{.arms = {condition}}};
  }

  // Whether the arms offer a way to find rows that the join does not have without them.
  bool adds_key(Exprs arms, const Expr& condition) const {
    std::erase_if(arms, [&](const Expr& arm) { return common_.contains(arm.sql()); });
    if (!join_classes(join_, arms).empty()) return true;
    Seeks seeks = seeks_of(join_, arms, {});
    std::erase_if(seeks, [](const Seek& seek) { return seek.kind == Seek::Kind::kBorrowed; });
    return !seeks.empty() && (seeks[0].kind < Seek::Kind::kHalfLine || !has_equality_for(condition));
  }

  bool has_equality_for(const Expr& condition) const {
    const std::set<size_t> inputs = inputs_read_by(join_, condition);
    return std::ranges::any_of(classes_, [&](const JoinClass& equal) {
      return std::ranges::count_if(inputs, [&](size_t input) { return equal.operand_of(input) != nullptr; }) > 1;
    });
  }

  // Whether equalities link the condition's inputs through others, so that it merely filters what those find.
  bool is_needless(const Expr& condition) const {
    const std::set<size_t> inputs = inputs_read_by(join_, condition);
    return !has_equality_for(condition) && std::ranges::includes(linked_inputs({*inputs.begin()}, classes_), inputs);
  }

  const Rel& join_;
  const Exprs whole_;
  const std::vector<JoinClass> classes_ = join_classes(join_, whole_);
  std::set<std::string> common_;  // the SQL of `whole_`
};

}  // namespace

bool JoinSearch::finds_rows_by(const Expr& conjunct) const {
  const std::string sql = conjunct.sql();
  const auto uses_it = [&](const Seek& seek) {
    return std::ranges::any_of(seek.conditions, [&](const Expr& own) { return own.sql() == sql; });
  };
  return split.contains(sql) ||
         std::ranges::any_of(branches, [&](const JoinBranch& own) { return std::ranges::any_of(own.seeks, uses_it); });
}

bool JoinSearch::has_intervals(const Rel& join, size_t source, size_t target) const {
  return !has_few_rows(*join.inputs[source]) && std::ranges::all_of(branches, [&](const JoinBranch& branch) {
    const std::vector<const Seek*> best = best_seeks(branch.seeks, target, {source});
    return best.size() > 1 || (best.size() == 1 && best[0]->kind < Seek::Kind::kHalfLine);
  });
}

std::shared_ptr<const JoinSearch> search_of(const Rel& rel) {
  // An as-of join has its own way to find rows.
  if (const Pick* pick = pick_of(rel); pick && pick->bound != 0) return nullptr;
  return rel.inputs.size() > 1 && (rel.as<Block>() || rel.as<LeftJoin>()) ? BranchSplitter(rel).run() : nullptr;
}

Exprs null_keys(const Rel& join, const JoinBranch& branch, size_t input) {
  Exprs keys;
  for (const Expr& gate : branch.gates) {
    const Form* test = form_of(gate, Form::Kind::kIsNull);
    if (test != nullptr && input_of(join, gate) == input) keys.push_back(test->operands[0]);
  }
  return keys;
}

}  // namespace ivm::optimize
