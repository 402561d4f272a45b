#include "maintain/sources.hpp"

#include "pg/outline.hpp"

namespace ivm::maintain {
namespace {

// Whether a step reads one of its inputs, given how many of the others have changed.
bool reads_input(const algebra::Rel& rel, bool changed, int other_changes) {
  if (rel.as<algebra::Block>()) return other_changes > 0;
  if (rel.as<algebra::Union>() || rel.as<algebra::Repeat>()) return false;
  if (const auto* reduce = rel.as<algebra::Reduce>()) return changed && plan::rescans(*reduce);
  return changed || other_changes > 0;
}

}  // namespace

std::set<Oid> tables_read(const plan::Plan& plan, const std::set<Oid>& changed) {
  const std::vector<plan::Step>& steps = plan.steps;
  std::vector<bool> changes(steps.size()), read(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto has_changed = [&](int input) { return input != plan::kConstant && changes[input]; };
    const int count = static_cast<int>(std::count_if(steps[i].inputs.begin(), steps[i].inputs.end(), has_changed));
    const auto* scan = steps[i].rel->as<algebra::Scan>();
    changes[i] = scan ? changed.contains(scan->table->oid) : count > 0 || steps[i].rel->as<algebra::Self>();
    for (const int input : steps[i].inputs) {
      if (input != plan::kConstant && reads_input(*steps[i].rel, changes[input], count - (changes[input] ? 1 : 0)))
        read[input] = true;
    }
  }
  std::set<Oid> tables;
  for (size_t i = steps.size(); i-- > 0;) {
    if (!read[i] || steps[i].stored) continue;
    if (const auto* scan = steps[i].rel->as<algebra::Scan>()) tables.insert(scan->table->oid);
    for (const int input : steps[i].inputs) {
      if (input != plan::kConstant) read[input] = true;
    }
  }
  return tables;
}

SourceLocks source_locks(const catalog::View& view, const std::set<Oid>& tables, size_t most) {
  std::vector<pg::Lock> locks;
  for (const Oid named : tables) {
    for (const Oid table : view.uses.with_children.contains(named) ? pg::with_descendants(named) : std::vector{named}) {
      if (table != named) locks.push_back(pg::Lock::on_relation(table, AccessShareLock));
      for (const pg::IndexOutline& index : pg::indexes_of(table))
        locks.push_back(pg::Lock::on_relation(index.oid, AccessShareLock));
      if (locks.size() > most) return std::nullopt;
    }
  }
  return locks;
}

const SourceLocks& Sources::locks(const catalog::View& view, const std::set<Oid>& changed) {
  constexpr size_t kMostKnown = 64;
  key_.clear();
  std::set_intersection(changed.begin(), changed.end(), view.uses.tables.begin(), view.uses.tables.end(),
                        std::back_inserter(key_));
  if (const auto known = known_.find(key_); known != known_.end()) return known->second;
  if (known_.size() == kMostKnown) known_.clear();
  SourceLocks fresh = source_locks(view, tables_read(view.plan, changed), kMostLocks);
  return known_[key_] = std::move(fresh);
}

}  // namespace ivm::maintain
