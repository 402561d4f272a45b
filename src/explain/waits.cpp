#include "explain/waits.hpp"

#include <algorithm>

#include "plan/groups.hpp"

namespace ivm::explain {
using plan::Conflict;
using plan::Locking;

namespace {

Strings keys_of_side(const plan::Step& step, const Conflict::Side& side, const Names& names) {
  Strings result;
  for (const size_t key : side.keys) add_once(result, names.of(step.lock_keys[side.input].keys[key]));
  return result;
}

// The writers that one writer waits for, collected over all steps.
class Rivals {
 public:
  // Writers of `tables` whose changes have the same `keys`, or all of them if there are no keys.
  void add(Tables tables, const Strings& keys) {
    if (tables.erase(plan::kClockTable) > 0) add_tick(keys.empty() ? "" : "changes the same " + as_key(keys));
    if (keys.empty()) return all_.insert(tables.begin(), tables.end());
    if (tables.empty()) return;
    const std::string key = as_key(keys);
    auto known = std::find_if(by_key_.begin(), by_key_.end(), [&](const auto& other) { return other.first == key; });
    if (known == by_key_.end()) known = by_key_.insert(known, {key, {}});
    known->second.insert(tables.begin(), tables.end());
  }

  // A tick of the clock that does `what`, or any tick if that is empty.
  void add_tick(const std::string& what) {
    any_tick_ |= what.empty();
    add_once(ticks_, what);
  }

  std::string in_words(const Names& names) const {
    Strings clauses;
    if (!all_.empty()) clauses.push_back("all writers of " + enumerated(names.quoted(all_)));
    for (auto [key, tables] : by_key_) {
      std::erase_if(tables, [&](uint32_t table) { return all_.contains(table); });
      if (!tables.empty())
        clauses.push_back("writers of " + enumerated(names.quoted(tables), "or") + " with the same " + key);
    }
    if (!ticks_.empty()) clauses.push_back(any_tick_ ? "a tick" : "a tick that " + enumerated(ticks_, "or"));
    constexpr size_t kMostClauses = 5;
    std::string text = clauses.empty() ? "nobody" : clauses[0];
    for (size_t i = 1; i < std::min(clauses.size(), kMostClauses); ++i) text += ", and for " + clauses[i];
    return clauses.size() > kMostClauses ? text + ", and for others" : text;
  }

 private:
  Tables all_;
  Strings ticks_;
  bool any_tick_ = false;
  std::vector<std::pair<std::string, Tables>> by_key_;
};

}  // namespace

std::string waits_of_writer(const plan::Plan& plan, const Names& names, uint32_t table, bool with_escrow) {
  // Writers that meet in an aggregate's source meet in its group too.
  std::set<int> sources;
  for (const plan::Step& step : plan.steps) {
    if (step.rel->as<algebra::Reduce>()) sources.insert(step.inputs.begin() + 1, step.inputs.end());
  }
  Rivals rivals;
  for (int position = 0; position < std::ssize(plan.steps); ++position) {
    const plan::Step& step = plan.steps[position];
    const Tables& writers = names.tables_beneath(position);
    if (!writers.contains(table) || sources.contains(position)) continue;
    if (with_escrow && step.queueing == plan::Queueing::kNone) continue;
    switch (plan::traits_of(step.strategy).locking) {
      case Locking::kNone:
        break;
      case Locking::kGroupRow:
      case Locking::kOwnKeys:
        rivals.add(writers, names.keys(*step.rel));
        break;
      case Locking::kJoinKeys:
        for (const Conflict& conflict : step.conflicts) {
          const Tables& first = names.tables_beneath(step.inputs[conflict.first.input]);
          const Tables& second = names.tables_beneath(step.inputs[conflict.second.input]);
          if (conflict.by_time_range) {
            const std::string key = as_key(keys_of_side(step, conflict.first, names));
            if (first.contains(table)) rivals.add_tick("moves a bound near its " + key);
            if (second.contains(table)) rivals.add(first, {key});
            continue;
          }
          if (first.contains(table)) rivals.add(second, keys_of_side(step, conflict.first, names));
          if (!second.contains(table)) continue;
          rivals.add(first, keys_of_side(step, conflict.second, names));
          if (conflict.exclusive) rivals.add(second, keys_of_side(step, conflict.second, names));
        }
        break;
    }
  }
  return rivals.in_words(names);
}

std::string when_group_is_busy(const plan::Step& step, const Names& names, const std::string& why_no_escrow) {
  switch (step.queueing.value()) {
    case plan::Queueing::kNone:
      return why_no_escrow.empty()
                 ? "leave the change in escrow, unless it is very large or, from PostgreSQL 16, SERIALIZABLE"
                 : "wait, because " + why_no_escrow;
    case plan::Queueing::kMayFail:
      return "wait, because an expression over the new row may raise an error";
    case plan::Queueing::kReadAbove:
      return "wait, because a step above needs the new row";
    case plan::Queueing::kAggregate:
      break;
  }
  const algebra::Reduce& reduce = *step.rel->as<algebra::Reduce>();
  const auto first = std::ranges::find_if_not(reduce.aggregates, plan::can_be_deposited) - reduce.aggregates.begin();
  return "wait, because " + names.of(algebra::Expr::column(step.rel->cols[reduce.keys.size() + first])) +
         " needs its stored value";
}

Strings locks_of_step(const plan::Step& step, const Names& names) {
  if (plan::traits_of(step.strategy).locking == Locking::kGroupRow)
    return {plan::keys_of(*step.rel).empty() ? "its one row" : "the row of each changed group"};
  const auto rows = [&](int input) { return names.subject(step.inputs[input]); };
  const auto keyed = [&](const Conflict::Side& side) {
    const std::string key = as_key(keys_of_side(step, side, names));
    return key.find(rows(side.input) + ".") != std::string::npos ? key : key + " of " + rows(side.input);
  };
  Strings result;
  std::map<int, Strings> keyless;  // the first sides of the conflicts without keys, by the second
  for (const Conflict& conflict : step.conflicts) {
    if (conflict.first.input == plan::kConstant) {
      const Strings keys = keys_of_side(step, conflict.second, names);
      result.push_back(keys.empty() ? "the whole step" : "each changed " + as_key(keys));
    } else if (conflict.by_time_range) {
      result.push_back(keyed(conflict.first) + " against the range of time that a tick passes");
    } else if (conflict.second.keys.empty()) {
      keyless[conflict.second.input].push_back(rows(conflict.first.input));
      if (conflict.exclusive) keyless[conflict.second.input].emplace_back("itself");
    } else {
      result.push_back(keyed(conflict.second) + " against " + keyed(conflict.first) +
                       (conflict.exclusive ? " and itself" : ""));
    }
  }
  for (const auto& [input, others] : keyless)
    result.push_back("all of " + rows(input) + " against " + enumerated(others));
  return result;
}

}  // namespace ivm::explain
