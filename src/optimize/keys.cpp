// Finds the equivalence classes of a join, and the unique keys of each operator's output.
#include "optimize/keys.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// Whether the `known` columns of a join's inputs determine one row of each of them. The right columns of an outer join
// tell nothing about the left, since all padded rows have the same.
bool determine_all(const Rel& join, const std::vector<JoinClass>& classes, const std::vector<ColSet>& keys,
                   ColSet known) {
  checkpoint();
  for (size_t before = SIZE_MAX; before != known.size();) {
    before = known.size();
    for (size_t i = 0; i < keys.size(); ++i) {
      if (within(keys[i], known)) known.merge(set_of(join.inputs[i]->cols));
    }
    for (const JoinClass& equal : classes) {
      const auto is_known = [&](const JoinClass::Member& member) { return within(member.operand.columns(), known); };
      if (std::none_of(equal.members.begin(), equal.members.end(), is_known)) continue;
      for (const JoinClass::Member& member : equal.members) {
        if (member.input != 0 || !join.as<LeftJoin>()) known.insert(member.operand.as_column());
      }
    }
  }
  return std::all_of(keys.begin(), keys.end(), [&](const ColSet& key) { return within(key, known); });
}

Unique renamed(const Unique& key, const Cols& from, const Cols& to) {
  if (!key || !within(*key, set_of(from))) return std::nullopt;
  ColSet result;
  for (const Col col : *key) result.insert(to[position(from, col)]);
  return result;
}

}  // namespace

Unique UniqueKeys::of(const Rel& rel, PrimaryKeys primary_keys) {
  checkpoint();
  if (const auto known = known_.find({&rel, primary_keys}); known != known_.end()) return known->second;
  return known_[{&rel, primary_keys}] = find(rel, primary_keys);
}

// Starts from all the output columns that copy an input column, and drops each one that the rest can do without.
Unique UniqueKeys::of_join(const Rel& rel, PrimaryKeys primary_keys) {
  if (rel.inputs.size() > 1 && primary_keys == PrimaryKeys::kIgnored) return std::nullopt;
  std::vector<ColSet> keys;
  for (const RelPtr& input : rel.inputs) {
    const Unique key = of(*input, primary_keys);
    if (!key) return std::nullopt;
    keys.push_back(*key);
  }
  const auto* block = rel.as<Block>();
  std::map<Col, Col> outputs;  // by the input column that they copy
  for (size_t i = 0; i < rel.cols.size(); ++i) {
    outputs.emplace(block ? block->outputs[i].as_column() : rel.cols[i], rel.cols[i]);
  }
  outputs.erase(0);
  ColSet chosen;
  for (const auto& [source, output] : outputs) chosen.insert(source);
  const std::vector<JoinClass> classes = join_classes(rel);
  if (!determine_all(rel, classes, keys, chosen)) return std::nullopt;
  // A column that is in no key and no equality determines nothing.
  ColSet useful;
  for (const ColSet& key : keys) useful.insert(key.begin(), key.end());
  for (const JoinClass& equal : classes) {
    for (const JoinClass::Member& member : equal.members) useful.merge(member.operand.columns());
  }
  std::erase_if(chosen, [&](Col col) { return !useful.contains(col); });
  for (auto it = outputs.rbegin(); it != outputs.rend(); ++it) {
    if (chosen.erase(it->first) == 0) continue;
    if (!determine_all(rel, classes, keys, chosen)) chosen.insert(it->first);
  }
  ColSet result;
  for (const Col source : chosen) result.insert(outputs[source]);
  return result;
}

Unique UniqueKeys::find(const Rel& rel, PrimaryKeys primary_keys) {
  ColSet result;
  if (rel.as<Clock>()) return result;
  if (const auto* scan = rel.as<Scan>()) {
    const std::vector<int>& key = scan->table->key;
    for (size_t i = 0; i < rel.cols.size(); ++i) {
      if (std::count(key.begin(), key.end(), scan->attributes[i].number) > 0) result.insert(rel.cols[i]);
    }
    return primary_keys == PrimaryKeys::kTrusted && !key.empty() && result.size() == key.size() ? Unique(result)
                                                                                                : std::nullopt;
  }
  if (const auto* reduce = rel.as<Reduce>()) {
    for (size_t i = 0; i < reduce->keys.size(); ++i) {
      if (!reduce->keys[i].dependent) result.insert(rel.cols[i]);
    }
    return result;
  }
  if (const auto* limit = rel.as<Limit>(); limit && !limit->ties && limit->count.sql() == "1") {
    return set_of(columns_of(limit->keys));
  }
  if (rel.as<Limit>() || rel.as<Window>()) return renamed(of(*rel.inputs[0], primary_keys), rel.cols, rel.cols);
  if (const auto* alias = rel.as<Union>(); alias && rel.inputs.size() == 1) {
    return renamed(of(*rel.inputs[0], primary_keys), alias->sources[0], rel.cols);
  }
  if (pick_of(rel) != nullptr || (rel.as<LeftJoin>() && matches_once(rel))) return of(*rel.inputs[0], primary_keys);
  if (rel.as<Block>() || rel.as<LeftJoin>()) return of_join(rel, primary_keys);
  return std::nullopt;
}

bool UniqueKeys::matches_once(const Rel& left_join) {
  const Unique key = of(*left_join.inputs[1], PrimaryKeys::kIgnored);
  if (!key) return false;
  const ColSet right = set_of(left_join.inputs[1]->cols);
  ColSet fixed;
  for (const Expr& conjunct : conjuncts_of(left_join)) {
    const Equality* equality = conjunct.equality.get();
    if (!equality) continue;
    if (equality->groups_left && !overlaps(equality->right.columns(), right)) fixed.insert(equality->left.as_column());
    if (equality->groups_right && !overlaps(equality->left.columns(), right)) fixed.insert(equality->right.as_column());
  }
  return within(*key, fixed);
}

const Expr* JoinClass::operand_of(size_t input) const {
  const Expr* result = nullptr;
  for (const Member& member : members) {
    if (member.input == input && (!result || result->as_column() == 0)) result = &member.operand;
  }
  return result;
}

const Exprs& conjuncts_of(const Rel& join) {
  return join.as<Block>() ? std::get<Block>(join.op).conjuncts : std::get<LeftJoin>(join.op).conjuncts;
}

std::optional<size_t> input_of(const Rel& rel, const Expr& expr) {
  const ColSet reads = expr.columns();
  for (size_t i = 0; i < rel.inputs.size() && !reads.empty(); ++i) {
    const Cols& cols = rel.inputs[i]->cols;
    const auto has = [&](Col col) { return std::find(cols.begin(), cols.end(), col) != cols.end(); };
    if (std::all_of(reads.begin(), reads.end(), has)) return i;
  }
  return std::nullopt;
}

std::vector<JoinClass> join_classes(const Rel& join) { return join_classes(join, conjuncts_of(join)); }

std::vector<JoinClass> join_classes(const Rel& join, const Exprs& conjuncts) {
  std::vector<JoinClass> classes;
  for (const Expr& conjunct : conjuncts) {
    const Equality* equality = conjunct.equality.get();
    if (!equality) continue;
    checkpoint();
    const auto left = input_of(join, equality->left), right = input_of(join, equality->right);
    if (!left || !right || left == right) continue;
    JoinClass merged{{{*left, equality->left}, {*right, equality->right}}, {equality}, equality->hashable};
    // Only hashable equalities are known to agree with each other, and so to be transitive.
    const std::set<std::string> operands{equality->left.sql(), equality->right.sql()};
    std::erase_if(classes, [&](const JoinClass& other) {
      const auto shared = [&](const JoinClass::Member& member) { return operands.contains(member.operand.sql()); };
      if (!other.hashable || !merged.hashable || std::none_of(other.members.begin(), other.members.end(), shared)) {
        return false;
      }
      merged.members.insert(merged.members.end(), other.members.begin(), other.members.end());
      merged.equalities.insert(merged.equalities.end(), other.equalities.begin(), other.equalities.end());
      return true;
    });
    classes.push_back(std::move(merged));
  }
  return classes;
}

std::set<size_t> with_neighbours(const std::set<size_t>& inputs, const std::vector<JoinClass>& classes) {
  std::set<size_t> result = inputs;
  for (const JoinClass& equal : classes) {
    if (std::ranges::none_of(equal.members, [&](const auto& member) { return inputs.contains(member.input); }))
      continue;
    for (const JoinClass::Member& member : equal.members) result.insert(member.input);
  }
  return result;
}

std::set<size_t> linked_inputs(std::set<size_t> inputs, const std::vector<JoinClass>& classes) {
  for (size_t before = 0; before != inputs.size();) {
    before = inputs.size();
    inputs = with_neighbours(inputs, classes);
  }
  return inputs;
}

std::set<size_t> joined_before(size_t target, const std::set<size_t>& sources, std::vector<JoinClass> classes) {
  for (JoinClass& equal : classes)
    std::erase_if(equal.members, [&](const JoinClass::Member& member) { return member.input == target; });
  return linked_inputs(sources, classes);
}

bool matches_once(const Rel& left_join) { return UniqueKeys().matches_once(left_join); }

std::optional<ColSet> presumed_key(const Rel& rel) { return UniqueKeys().of(rel, PrimaryKeys::kTrusted); }

Cols identity_of(const Rel& rel) {
  const Unique key = presumed_key(rel);
  if (!key) return rel.cols;
  Cols result = rel.cols;
  std::erase_if(result, [&](Col col) { return !key->contains(col); });
  return result;
}

}  // namespace ivm::optimize
