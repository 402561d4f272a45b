#include "plan/gates.hpp"

#include <algorithm>

#include "plan/keys.hpp"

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
// in its right input: two writers could each remove the last but one match.
void join_gates(Step& step) {
  const Rel& rel = *step.rel;
  const std::vector<JoinClass> classes = join_classes(rel);
  const bool outer = rel.as<LeftJoin>() != nullptr;
  for (size_t second = 1; second < rel.inputs.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      if (step.inputs[second] == kConstant || (step.inputs[first] == kConstant && !outer)) continue;
      Gate gate{{static_cast<int>(first), {}}, {static_cast<int>(second), {}}, outer};
      for (const JoinClass& equal : classes) {
        const Expr *a = equal.operand_of(first), *b = equal.operand_of(second);
        if (!a || !b || !equal.hashable) continue;
        gate.first.keys.push_back(add_key(step.lock_keys[first], *a));
        gate.second.keys.push_back(add_key(step.lock_keys[second], *b));
      }
      step.gates.push_back(std::move(gate));
    }
  }
  for (const Expr& conjunct : conjuncts_of(rel)) {
    const auto input = input_of(rel, conjunct);
    if (!input) continue;
    LockKeys& own = step.lock_keys[*input];
    if (std::any_of(own.keys.begin(), own.keys.end(), [](const Expr& key) { return key.as_column() == 0; })) {
      own.filters.push_back(conjunct);
    }
  }
}

}  // namespace

// A Reduce needs no gate: the row of each group is its lock.
void choose_gates(Step& step, const Columns& columns) {
  const Rel& rel = *step.rel;
  step.lock_keys.resize(rel.inputs.size());
  if (step.recursion >= 0) return;
  if (rel.as<Block>() || rel.as<LeftJoin>()) {
    join_gates(step);
  } else if (rel.as<Window>() || rel.as<Limit>() || rel.as<Fixpoint>() || rel.as<Recompute>()) {
    Gate gate;
    gate.exclusive = true;
    for (const Key& key : keys_of(rel)) {
      if (key.dependent) continue;
      gate.second.input = 0;
      gate.second.keys.push_back(add_key(step.lock_keys[0], columns.ref(key.col)));
    }
    step.gates.push_back(std::move(gate));
  }
}

}  // namespace ivm::plan
