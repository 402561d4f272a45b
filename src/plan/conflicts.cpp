#include "plan/conflicts.hpp"

#include <algorithm>

#include "optimize/clock.hpp"
#include "optimize/keys.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

size_t add_key(LockKeys& lock_keys, const Expr& key) {
  for (size_t i = 0; i < lock_keys.keys.size(); ++i) {
    if (lock_keys.keys[i].sql() == key.sql()) return i;
  }
  lock_keys.keys.push_back(key);
  return lock_keys.keys.size() - 1;
}

// A join is linear in each input, so only changes to two different inputs conflict. An outer join is not linear
// in its right input: two writers could each remove one of a row's two matches, and neither would pad the row.
void add_join_conflicts(Step& step) {
  const Rel& rel = *step.rel;
  const std::vector<optimize::JoinClass> classes = optimize::join_classes(rel);
  const bool outer = rel.as<LeftJoin>() != nullptr;
  for (size_t second = 1; second < rel.inputs.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      if (step.inputs[second] == kConstant || (step.inputs[first] == kConstant && !outer)) continue;
      Conflict conflict{
          .first = {static_cast<int>(first), {}}, .second = {static_cast<int>(second), {}}, .exclusive = outer};
      for (const optimize::JoinClass& equal : classes) {
        const Expr *a = equal.operand_of(first), *b = equal.operand_of(second);
        if (!a || !b || !equal.hashable) continue;
        conflict.first.keys.push_back(add_key(step.lock_keys[first], *a));
        conflict.second.keys.push_back(add_key(step.lock_keys[second], *b));
      }
      step.conflicts.push_back(std::move(conflict));
    }
  }
  for (const Expr& conjunct : optimize::conjuncts_of(rel)) {
    const auto input = optimize::input_of(rel, conjunct);
    if (!input) continue;
    LockKeys& own = step.lock_keys[*input];
    if (std::any_of(own.keys.begin(), own.keys.end(), [](const Expr& key) { return key.as_column() == 0; })) {
      own.filters.push_back(conjunct);
    }
  }
}

// A tick need not wait for the writers of rows that are far from every bound, nor they for it.
bool add_time_range_conflict(Step& step) {
  if (step.thresholds.size() != 1 || step.inputs.size() != 2) return false;
  const optimize::Threshold& threshold = step.thresholds[0];
  const auto compares_times = [](const optimize::Threshold::Test& test) {
    return test.subject().type->is_time && test.bound().type->is_time;
  };
  if (!optimize::is_clock_alias(*step.rel->inputs[threshold.bounds_input]) || threshold.may_raise() ||
      step.inputs[threshold.subjects_input] == kConstant || !std::ranges::all_of(threshold.tests, compares_times))
    return false;
  Conflict conflict{.first = {static_cast<int>(threshold.subjects_input), {}},
                    .second = {static_cast<int>(threshold.bounds_input), {}},
                    .by_time_range = true};
  LockKeys& subjects = step.lock_keys[threshold.subjects_input];
  for (const optimize::Threshold::Test& test : threshold.tests) {
    conflict.first.keys.push_back(add_key(subjects, test.subject()));
    conflict.second.keys.push_back(add_key(step.lock_keys[threshold.bounds_input], test.bound()));
    if (test.subject().as_column() == 0) subjects.filters = threshold.subjects_filters;
  }
  step.conflicts.push_back(std::move(conflict));
  return true;
}

// A step that reads a key's rows again must see every earlier change to that key.
void add_own_conflict(Step& step, const Columns& columns) {
  Conflict conflict;
  conflict.exclusive = true;
  for (const Key& key : keys_of(*step.rel)) {
    if (key.dependent) continue;
    conflict.second.input = 0;
    conflict.second.keys.push_back(add_key(step.lock_keys[0], columns.ref(key.col)));
  }
  step.conflicts.push_back(std::move(conflict));
}

}  // namespace

void find_conflicts(Step& step, const Columns& columns) {
  step.lock_keys.resize(step.rel->inputs.size());
  // The recursion's own lock covers the steps inside it.
  if (step.recursion >= 0) return;
  switch (traits_of(step.strategy).locking) {
    case Locking::kNone:
    case Locking::kGroupRow:
      return;
    case Locking::kJoinKeys:
      if (!add_time_range_conflict(step)) add_join_conflicts(step);
      return;
    case Locking::kOwnKeys:
      return add_own_conflict(step, columns);
  }
}

}  // namespace ivm::plan
