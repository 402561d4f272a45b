#include "plan/access.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/keys.hpp"
#include "plan/probes.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

constexpr size_t kMaxIndexColumns = 8;
// The most tables and backing tables that one probe may reach. Only a plan of Shaping::kLiteral can exceed it, by
// reading shared unions over and over.
constexpr size_t kMaxBranches = 100'000;

bool ordered(const Probe& probe) { return !probe.keys.back().direction.empty(); }

Probe substituted(Probe probe, const Cols& cols, const Exprs& values) {
  std::map<Col, Expr> map;
  for (size_t i = 0; i < cols.size(); ++i) map[cols[i]] = values[i];
  for (Probe::Key& key : probe.keys) key.value = key.value.substitute(map);
  std::erase_if(probe.keys, [](const Probe::Key& key) { return key.value.columns().empty(); });
  return probe;
}

// One index makes another needless if its signature starts with the other's.
std::string signature(const Index& index) {
  std::string result = index.others ? "others " : "";
  for (const Col col : index.unbounded) result += "short " + name_of(col) + ",";
  if (!result.empty()) result += ":";
  for (const Index::Column& column : index.columns) result += column.key.sql() + " " + column.direction + ",";
  return result;
}

class Chooser {
 public:
  explicit Chooser(Plan& plan) : plan_(plan) {}

  // Goes from the root down, so that most steps are already stored when their own probes are followed. Returns whether
  // it stored a step, in which case the indexes must be chosen again.
  bool run() {
    stored_more_ = false;
    plan_.hashed.clear();
    plan_.hashed_keys.clear();
    plan_.split.clear();
    for (Step& step : plan_.steps) step.indexes.clear();
    for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) {
      for (const auto& [rel, probe] : probes_of(plan_, *step)) demand(*rel, probe);
    }
    return stored_more_;
  }

 private:
  using Wanted = std::vector<std::pair<int, Probe>>;  // the steps that should have an index, each with its probe

  // Asks for the indexes that answer a probe. If none beneath the node can, it stores the node and indexes that.
  void demand(const Rel& rel, Probe probe) {
    if (rel.constant() || probe.keys.empty()) return;
    Wanted wanted;
    if (!trace(rel, probe, wanted)) {
      std::erase_if(probe.keys, [](const Probe::Key& key) { return key.value.as_column() == 0; });
      if (probe.keys.empty() || !rel.selves.empty()) return;
      if (const auto* alias = rel.as<Union>(); alias && rel.inputs.size() == 1) {
        return demand(*rel.inputs[0], substituted(probe, rel.cols, plan_.columns.refs(alias->sources[0])));
      }
      const int position = plan_.step_of(rel);
      stored_more_ |= !std::exchange(plan_.steps[position].stored, true);
      wanted = {{position, probe}};
    }
    if (wanted.size() > 1) {
      for (auto& branch : wanted) branch.second.reader = {};
    }
    for (const auto& [position, keys] : wanted) add_index(plan_.steps[position], keys);
  }

  // Follows a probe down to the tables and backing tables that can answer it. Returns whether it found them.
  bool trace(const Rel& rel, const Probe& probe, Wanted& wanted) const {
    if (rel.constant() || probe.keys.empty()) return true;
    if (rel.as<Clock>()) return false;
    checkpoint();
    if (wanted.size() > kMaxBranches) {
      throw Unsupported("a union of more than " + std::to_string(kMaxBranches) + " branches",
                        "Split it into several incremental views.");
    }
    const int position = plan_.step_of(rel);
    const Step& step = plan_.steps[position];
    if (rel.as<Self>()) {
      const Cols& stored = plan_.steps[step.recursion].rel->cols;
      const Cols own(rel.cols.begin(), rel.cols.end() - 1);
      return trace(*plan_.steps[step.recursion].rel, substituted(probe, own, plan_.columns.refs(stored)), wanted);
    }
    if (step.stored || rel.as<Scan>()) return answer(position, probe, wanted);
    if (const auto* all = rel.as<Union>()) {
      // PostgreSQL pushes constants into the branches of a union, but not the keys of a join.
      if (rel.inputs.size() > 1 && !probe.rescan && !probe.range) return false;
      for (size_t i = 0; i < rel.inputs.size(); ++i) {
        const Probe branch = substituted(probe, rel.cols, plan_.columns.refs(all->sources[i]));
        if (rel.inputs.size() > 1 && sorts_whole(*rel.inputs[i], branch)) return false;
        if (!trace(*rel.inputs[i], branch, wanted)) return false;
      }
      return true;
    }
    const auto* block = rel.as<Block>();
    const Probe below = block ? substituted(probe, rel.cols, block->outputs) : probe;
    if (below.keys.empty()) return true;
    if (ordered(below) && !below.range && (!block || rel.inputs.size() > 1)) return false;
    bool found = false;
    for (size_t i = 0; i < rel.inputs.size(); ++i) {
      Probe own = below;
      std::erase_if(own.keys, [&](const Probe::Key& key) {
        // On the padded side of an outer join only a bare column is sure to be NULL for the padded rows.
        // And a lookup join cannot start from its right rows.
        return optimize::input_of(rel, key.value) != i ||
               (i == 1 && !block && (key.value.as_column() == 0 || probe.rescan || pick_of(rel) != nullptr));
      });
      if (own.keys.empty() || (probe.rescan && own.keys.size() < below.keys.size())) continue;
      if (!rel.inputs[i]->constant()) found |= trace(*rel.inputs[i], own, wanted);
    }
    return found;
  }

  // Whether a LIMIT over a union would make the server sort all of this branch, which it does if a sort key is a
  // constant there. The union is then stored instead.
  bool sorts_whole(const Rel& branch, const Probe& probe) const {
    const auto* block = branch.as<Block>();
    const bool first_rows = probe.reader.first != nullptr && probe.reader.first->as<Limit>();
    return plan_.shaping == Shaping::kBounded && first_rows && block && !branch.constant() &&
           !probe.keys.front().direction.empty() &&
           substituted(probe, branch.cols, block->outputs).keys.size() < probe.keys.size();
  }

  // Enters the probe for a Scan or a stored step. Returns false if no index there could serve it.
  bool answer(int position, Probe probe, Wanted& wanted) const {
    const Step& step = plan_.steps[position];
    const auto computed = [&](const Probe::Key& key) {
      // A user can index an expression of a base table, but not a token.
      const bool unindexable = is_token(key.value) || (probe.needs_index && (key.value.stable || key.value.fragile));
      return key.value.as_column() == 0 && (step.stored || probe.rescan || unindexable);
    };
    if (probe.rescan && std::any_of(probe.keys.begin(), probe.keys.end(), computed)) return false;
    std::erase_if(probe.keys, computed);
    if (probe.keys.empty()) return false;
    wanted.emplace_back(position, std::move(probe));
    return true;
  }

  void add_index(Step& step, const Probe& probe) {
    Index index;
    ColSet seen;
    for (const Probe::Key& key : probe.keys) {
      const Type& type = *key.value.type;
      const bool split = step.stored && !type.bounded && !type.anonymous && key.sorted != 0 &&
                         probe.reader.first != nullptr && index.columns.size() < kMaxIndexColumns &&
                         !seen.contains(key.value.as_column());
      if (split) {
        index.unbounded.push_back(key.value.as_column());
        plan_.split[probe.reader].push_back(key.sorted);
      }
      const bool hashed = step.stored && !type.bounded && !split;
      if (type.anonymous || (hashed && (!type.hashable || !key.direction.empty()))) {
        if (key.direction.empty()) continue;
        break;
      }
      if (key.value.as_column() != 0 && !seen.insert(key.value.as_column()).second) continue;
      if (hashed) plan_.hashed.insert(key.equalities.begin(), key.equalities.end());
      if (hashed) plan_.hashed_keys.insert(key.origin);
      if (index.columns.size() < kMaxIndexColumns)
        index.columns.push_back({.key = key.value, .hashed = hashed, .direction = key.direction});
    }
    if (!index.unbounded.empty()) {
      Index others = index;
      others.others = true;
      std::erase_if(others.columns, [](const Index::Column& column) { return !column.direction.empty(); });
      keep(step, std::move(others));
    }
    keep(step, std::move(index));
  }

  static void keep(Step& step, Index index) {
    const std::string own = signature(index);
    if (own.empty()) return;
    for (const Index& other : step.indexes) {
      if (signature(other).starts_with(own)) return;
    }
    std::erase_if(step.indexes, [&](const Index& other) { return own.starts_with(signature(other)); });
    step.indexes.push_back(std::move(index));
  }

  Plan& plan_;
  bool stored_more_ = false;
};

}  // namespace

void choose_access(Plan& plan) {
  Chooser chooser(plan);
  while (chooser.run()) {
  }
}

}  // namespace ivm::plan
