#include "plan/access.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/clock.hpp"
#include "optimize/keys.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

constexpr size_t kMaxIndexColumns = 8;
// The most tables and backing tables that one probe may reach. Only a plan of Shaping::kLiteral can exceed it, by
// reading shared unions over and over.
constexpr size_t kMaxBranches = 100'000;

// A request to find the rows of a node by some of its values.
struct Probe {
  struct Key {
    Expr value;
    std::string direction = {};  // set if the rows are wanted in this order, after the equalities
    // Where the key comes from, so that the query can be written to fit the index that it gets. At most one is set.
    std::vector<const Equality*> equalities = {};  // the conditions of a join
    Col origin = 0;                                // a key of the step that reads its input again
    Col sorted = 0;                                // a column by which that step sorts
  };
  std::vector<Key> keys = {};
  bool rescan = false;       // it rereads a group or partition, so all keys must be plain columns of one index
  bool range = false;        // it wants the rows whose one key lies between two bounds
  bool needs_index = false;  // the node is stored if no index on a table can hold a key
  // The query that asks, if it can read its first rows from two partial indexes. See Plan::split.
  std::pair<const Rel*, Col> reader = {};
};

// A token stands for the outer values of a correlated subquery: see optimize/domain.hpp.
bool is_token(const Expr& expr) { return expr.type == bytes(); }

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
    for (auto step = plan_.steps.rbegin(); step != plan_.steps.rend(); ++step) demand_indexes(*step);
    return stored_more_;
  }

 private:
  using Wanted = std::vector<std::pair<int, Probe>>;  // the steps that should have an index, each with its probe

  // Asks for the indexes by which a step finds the rows of its inputs, and its own.
  void demand_indexes(const Step& step) {
    switch (step.strategy) {
      case Strategy::kJoin:
      case Strategy::kOuterJoin:
        for (const optimize::Threshold& threshold : step.thresholds) ranges(*step.rel, threshold);
        return join(*step.rel);
      case Strategy::kAccumulateExtremes:
      case Strategy::kRecomputeGroups:
        return group(step);
      case Strategy::kRecomputePartitions:
      case Strategy::kRecomputeFirstRows:
        return partition(*step.rel);
      case Strategy::kCapture:
      case Strategy::kTick:
      case Strategy::kFeedback:
      case Strategy::kFilter:
      case Strategy::kExpand:
      case Strategy::kRepeat:
      case Strategy::kConcatenate:
      case Strategy::kAccumulate:
      case Strategy::kRecomputeAll:
      case Strategy::kRecursionByCounting:
      case Strategy::kRecursionByDRed:
        return;
    }
  }

  void ranges(const Rel& rel, const optimize::Threshold& threshold) {
    // Release 0.1 gave its backing tables no such index.
    if (plan_.shaping == Shaping::kLiteral) return;
    for (const optimize::Threshold::Test& test : threshold.tests) {
      if (test.subject().type->bounded)
        demand(*rel.inputs[threshold.subjects_input],
               {.keys = {{.value = test.subject()}}, .range = true, .needs_index = true});
    }
  }

  void join(const Rel& rel) {
    const std::vector<optimize::JoinClass> classes = optimize::join_classes(rel);
    for (size_t target = 0; target < rel.inputs.size(); ++target) {
      for (size_t source = 0; source < rel.inputs.size(); ++source) {
        if (optimize::is_clock_alias(*rel.inputs[target])) continue;
        if (source == target || (rel.inputs[source]->constant() && !rel.as<LeftJoin>())) continue;
        Probe probe{.needs_index = rel.inputs[source]->has_clock};
        for (const optimize::JoinClass& equal : classes) {
          const Expr* operand = equal.operand_of(target);
          if (!operand || !equal.operand_of(source)) continue;
          if (equal.hashable || operand->type->bounded)
            probe.keys.push_back({.value = *operand, .equalities = equal.equalities});
        }
        demand(*rel.inputs[target], probe);
      }
    }
  }

  // The probe that rereads one group or partition. With a token among the keys it does not insist on a single index.
  // The token comes from a join with the subquery's domain, and storing that join could take quadratic space.
  Probe by_keys(const Keys& keys) const {
    Probe probe{.rescan = true};
    for (const Key& key : keys) {
      if (!key.dependent) probe.keys.push_back({.value = plan_.columns.ref(key.col), .origin = key.col});
      if (is_token(plan_.columns.ref(key.col))) probe.rescan = false;
    }
    return probe;
  }

  void group(const Step& step) {
    const Rel& rel = *step.rel;
    const auto& reduce = std::get<Reduce>(rel.op);
    const bool reads_all = step.strategy == Strategy::kRecomputeGroups;
    for (size_t i = 0; i < reduce.aggregates.size(); ++i) {
      const Aggregate& aggregate = reduce.aggregates[i];
      if (optimize::has_inverse(aggregate)) continue;
      Probe probe = by_keys(reduce.keys);
      if (aggregate.kind != Aggregate::Kind::kHolistic && probe.rescan) {
        probe.keys.push_back({.value = plan_.columns.ref(aggregate.args[0]),
                              .direction = "ASC NULLS LAST",
                              .sorted = aggregate.args[0]});
        if (!reads_all) probe.reader = {&rel, rel.cols[reduce.keys.size() + i]};
      }
      demand(*rel.inputs[0], probe);
    }
  }

  void partition(const Rel& rel) {
    Probe probe = by_keys(keys_of(rel));
    Probe own = probe;
    for (Probe::Key& key : own.keys) key.origin = 0;
    demand(rel, own);
    if (const auto* limit = rel.as<Limit>(); limit && probe.rescan) {
      for (const SortKey& key : limit->order) {
        if (!key.indexable) break;
        probe.keys.push_back({.value = plan_.columns.ref(key.col), .direction = key.direction, .sorted = key.col});
      }
      if (!limit->count.empty() && limit->count.columns().empty() && limit->offset.columns().empty())
        probe.reader = {&rel, 0};
    }
    demand(*rel.inputs[0], probe);
  }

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
    if (ordered(below) && (!block || rel.inputs.size() > 1)) return false;
    bool found = false;
    for (size_t i = 0; i < rel.inputs.size(); ++i) {
      Probe own = below;
      std::erase_if(own.keys, [&](const Probe::Key& key) {
        // On the padded side of an outer join only a bare column is sure to be NULL for the padded rows.
        return optimize::input_of(rel, key.value) != i ||
               (i == 1 && !block && (key.value.as_column() == 0 || probe.rescan));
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
