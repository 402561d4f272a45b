#include "plan/access.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/seeks.hpp"
#include "plan/probes.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

constexpr size_t kMaxIndexColumns = 8;
// The most tables and backing tables that one probe may reach. Only a plan of Shaping::kLiteral can exceed it, by
// reading shared unions over and over.
constexpr size_t kMaxBranches = 100'000;

bool ordered(const Probe& probe) { return !probe.keys.back().direction.empty(); }

// Removes keys, and all if only secondary ones would remain.
template <class Unwanted>
void remove_keys(Probe& probe, Unwanted is_unwanted) {
  std::erase_if(probe.keys, is_unwanted);
  if (std::ranges::all_of(probe.keys, &Probe::Key::is_secondary)) probe.keys.clear();
}

// Whether the probe's equalities find at most one row of the node, as far as primary keys tell.
bool finds_one_row(const Rel& rel, const Probe& probe) {
  ColSet keys;
  for (const Probe::Key& key : probe.keys) {
    if (key.seek == nullptr) keys.insert(key.value.as_column());
  }
  const std::optional<ColSet> unique = optimize::presumed_key(rel);
  return unique && within(*unique, keys);
}

// Whether the column is the result of an aggregate, so that an index on it would be written by nearly every change.
bool is_aggregate(const Rel& rel, Col col) {
  const auto* reduce = rel.as<Reduce>();
  return reduce != nullptr && col != 0 && position(rel.cols, col) >= reduce->keys.size();
}

Probe substituted(Probe probe, const Cols& cols, const Exprs& values) {
  std::map<Col, Expr> map;
  for (size_t i = 0; i < cols.size(); ++i) map[cols[i]] = values[i];
  for (Probe::Key& key : probe.keys) key.value = key.value.substitute(map);
  remove_keys(probe, [](const Probe::Key& key) { return key.value.columns().empty(); });
  return probe;
}

// One index makes another needless if its signature starts with the other's.
std::string signature(const Index& index) {
  std::string result = index.others ? "others " : "";
  for (const Col col : index.unbounded) result += "short " + name_of(col) + ",";
  if (!result.empty()) result += ":";
  for (const Index::Column& column : index.columns) {
    const std::string kind = column.support ? column.support->method + column.support->operator_class : "";
    result += column.key.sql() + " " + column.direction + kind + ",";
  }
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
    plan_.split_seeks.clear();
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
      remove_keys(probe, [](const Probe::Key& key) { return !key.is_storable(); });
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
    Step& step = plan_.steps[position];
    step.probed = true;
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
    // A lookup join cannot start from its right rows, and the other keys alone may find any number of left rows.
    const auto is_result = [&](const Probe::Key& key) {
      return key.value.as_column() != 0 && key.seek == nullptr && optimize::input_of(rel, key.value) == 1;
    };
    if (pick_of(rel) != nullptr && std::ranges::any_of(below.keys, is_result) && !finds_one_row(rel, below))
      return false;
    bool found = false;
    for (size_t i = 0; i < rel.inputs.size(); ++i) {
      Probe own = below;
      remove_keys(own, [&](const Probe::Key& key) {
        // On the padded side of an outer join only a bare column is sure to be NULL for the padded rows.
        return optimize::input_of(rel, key.value) != i ||
               (i == 1 && !block &&
                (key.value.as_column() == 0 || probe.rescan || probe.finds_nulls || pick_of(rel) != nullptr));
      });
      if (own.keys.empty() || (probe.rescan && own.keys.size() < below.keys.size())) continue;
      own.filtered |= block && std::ranges::any_of(block->conjuncts, [&](const Expr& conjunct) {
                        return optimize::input_of(rel, conjunct) == i;
                      });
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
      if (step.stored) return !key.is_storable();
      // A user can index an expression of a base table, but not a token.
      const bool may_fail = key.value.fragile && (probe.needs_index || (key.worth_storing && probe.filtered));
      const bool may_change = key.value.stable && (probe.needs_index || key.worth_storing || key.is_secondary());
      return key.value.as_column() == 0 && (probe.rescan || is_token(key.value) || may_fail || may_change);
    };
    if (probe.rescan && std::any_of(probe.keys.begin(), probe.keys.end(), computed)) return false;
    const bool loses_key =
        std::ranges::any_of(probe.keys, [&](const Probe::Key& key) { return key.worth_storing && computed(key); });
    remove_keys(probe, computed);
    if (probe.keys.empty() || (loses_key && !finds_one_row(*step.rel, probe))) return false;
    wanted.emplace_back(position, std::move(probe));
    return true;
  }

  void add_index(Step& step, const Probe& probe) {
    Index index;
    index.takes_first = ordered(probe) && !probe.range;
    ColSet seen;
    for (const Probe::Key& key : probe.keys) {
      if (key.seek != nullptr) {
        if (seen.insert(key.value.as_column()).second || key.value.as_column() == 0) add_seek(step, probe, key, index);
        continue;
      }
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
      std::erase_if(others.columns, [&](const Index::Column& column) {
        return !column.direction.empty() || column.key.as_column() == index.unbounded[0];
      });
      keep(step, std::move(others));
    }
    keep(step, std::move(index));
  }

  // Adds a key that is no equality to the index of the keys before it, or gives it an index of its own.
  void add_seek(Step& step, const Probe& probe, const Probe::Key& key, Index& index) {
    const optimize::Seek& seek = *key.seek;
    const Index::Column column{.key = key.value, .range = seek.is_range(), .support = seek.support};
    const Type& type = *key.value.type;
    // On a table of the user's, a column that only narrows a key is not worth an index that rejects long values.
    const bool fits = (seek.support ? seek.support->always_fits : type.bounded) ||
                      (!step.stored && (!seek.beside_key || type.scale != Scale::kNone));
    if (&key != probe.keys.data() &&
        (!fits || !index.unbounded.empty() || index.columns.empty() || index.columns.size() == kMaxIndexColumns ||
         finds_one_row(*step.rel, probe) || (seek.beside_key && is_aggregate(*step.rel, key.value.as_column()))))
      return;
    if (seek.support && !index.columns.empty()) return keep(step, {.columns = {column}, .alongside = index.columns});
    index.columns.push_back(column);
    if (fits) return;
    index.unbounded.push_back(key.value.as_column());
    plan_.split_seeks.insert(&seek);
  }

  static void keep(Step& step, Index index) {
    const std::string own = signature(index);
    if (own.empty()) return;
    for (Index& other : step.indexes) {
      if (!signature(other).starts_with(own)) continue;
      other.prefixes.insert(index.columns.size());
      other.takes_first |= index.takes_first;
      if (index.alongside.empty()) other.alongside.clear();
      return;
    }
    std::erase_if(step.indexes, [&](Index& other) {
      if (!own.starts_with(signature(other))) return false;
      index.takes_first |= other.takes_first;
      index.prefixes.merge(other.prefixes);
      index.prefixes.insert(other.columns.size());
      return true;
    });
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

// A Scan has one reader, since one that is shared is read through an alias.
void note_index_filters(Plan& plan) {
  for (const Step& step : plan.steps) {
    for (const Expr& conjunct : step.rel->as<Block>() ? optimize::conjuncts_of(*step.rel) : Exprs()) {
      const std::optional<size_t> input = optimize::input_of(*step.rel, conjunct);
      if (!input || !step.rel->inputs[*input]->as<Scan>() || conjunct.stable || !conjunct.hazards.empty() ||
          !conjunct.clock_values().empty())
        continue;
      for (Index& index : plan.steps[step.inputs[*input]].indexes) index.filters.push_back(conjunct);
    }
  }
}

}  // namespace ivm::plan
