#include "optimize/stored_keys.hpp"

#include <algorithm>

#include "optimize/branches.hpp"
#include "optimize/clock.hpp"
#include "optimize/simplify.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

class KeyComputer {
 public:
  KeyComputer(const Rel& join, Builder& builder) : join_(join), builder_(builder), conjuncts_(conjuncts_of(join)) {}

  // Returns null if there is nothing to compute.
  RelPtr run() {
    const std::vector<JoinClass> classes = join_classes(join_);
    for (const JoinClass& equal : classes) {
      for (const JoinClass::Member& member : equal.members) {
        const auto can_ask = [&](const JoinClass::Member& other) {
          return other.input != member.input && asks_for_rows(other.input);
        };
        if (member.operand.as_column() == 0 && std::ranges::any_of(equal.members, can_ask) &&
            (equal.hashable || member.operand.type->bounded) && !has_unique_key(member.input, classes))
          consider(member.input, member.operand);
      }
    }
    if (const auto search = builder_.uses(CostRule::kJoinRanges) ? search_of(join_) : nullptr) {
      for (const JoinBranch& branch : search->branches) consider_branch(branch);
    }
    return keys_.empty() ? nullptr : rewritten();
  }

 private:
  bool asks_for_rows(size_t input) const {
    return !join_.inputs[input]->constant() && !is_clock_alias(*join_.inputs[input]);
  }

  // Whether plain columns find at most one row of the input, from whichever other input.
  bool has_unique_key(size_t input, const std::vector<JoinClass>& classes) const {
    const std::optional<ColSet> unique = presumed_key(*join_.inputs[input]);
    for (size_t source = 0; unique && source < join_.inputs.size(); ++source) {
      std::optional<ColSet> keys;
      for (const JoinClass& equal : classes) {
        if (source == input || !equal.operand_of(input) || !equal.operand_of(source)) continue;
        (keys ? *keys : keys.emplace()).insert(equal.operand_of(input)->as_column());
      }
      if (keys && !within(*unique, *keys)) return false;
    }
    return unique.has_value();
  }

  void consider_branch(const JoinBranch& branch) {
    for (const Expr& arm : branch.arms) {
      for (const Expr& operand : arm.equality ? operands_of(arm) : Exprs()) {
        const std::optional<size_t> input = input_of(join_, operand);
        if (input && !input_of(join_, arm) && !operand.fragile) consider(*input, operand);
      }
    }
    for (const Seek& seek : branch.seeks) {
      // Beside a key, only a band that no index on a table can hold is worth a copy.
      const bool narrows = !seek.beside_key || (seek.kind == Seek::Kind::kBand && seek.subject.stable);
      if (narrows && seek.kind < Seek::Kind::kBorrowed && !seek.is_span &&
          std::ranges::any_of(seek.sources, [&](size_t source) { return asks_for_rows(source); }))
        consider(seek.target, seek.subject);
    }
  }

  Exprs filters_of(size_t input) const {
    Exprs filters;
    std::ranges::copy_if(conjuncts_, std::back_inserter(filters),
                         [&](const Expr& conjunct) { return input_of(join_, conjunct) == input; });
    return filters;
  }

  // Whether the server too may evaluate a key for every row of the input that passes its filters. It need not if a
  // third input restricts those rows.
  bool has_one_partner(size_t input) const {
    std::set<size_t> partners;
    for (const Expr& conjunct : conjuncts_) {
      std::set<size_t> inputs = inputs_read_by(join_, conjunct);
      if (inputs.erase(input) != 0) partners.merge(inputs);
    }
    return partners.size() == 1;
  }

  void consider(size_t input, const Expr& key) {
    const Rel& rel = *join_.inputs[input];
    if (key.as_column() != 0 || key.type == bytes() || key.type->anonymous || rel.constant() || !rel.selves.empty() ||
        is_clock_alias(rel) || (key.fragile && !has_one_partner(input)))
      return;
    // An index on a table would evaluate the key also for the rows that the filters reject.
    if (rel.as<Scan>() && !key.stable && (!key.fragile || filters_of(input).empty())) return;
    keys_[input].emplace(key.sql(), key);
  }

  // The condition with each computed key replaced by its column.
  Expr with_columns(const Expr& condition) const {
    if (condition.form && !condition.form->is_test() && condition.type && condition.type->oid == boolean()->oid) {
      Exprs parts;
      for (const Expr& part : condition.form->operands) parts.push_back(with_columns(part));
      return join(parts, ",").sql() != join(condition.form->operands, ",").sql() ? logical(condition.form->kind, parts)
                                                                                 : condition;
    }
    if (const auto known = columns_.find(condition.sql()); known != columns_.end()) return known->second;
    // What is stored must not depend on whether an extension such as pg_trgm has given the condition a form.
    const auto is_own = [](const Form::Side& side) { return side.support && !side.support->borrowed; };
    if (const Form* test = form_of(condition, Form::Kind::kIndexed); test && std::ranges::none_of(test->sides, is_own))
      return condition;
    Exprs operands = operands_of(condition);
    bool changed = false;
    for (Expr& operand : operands) {
      const auto known = columns_.find(operand.sql());
      if (known == columns_.end()) continue;
      operand = known->second;
      changed = true;
    }
    return changed ? with_operands(condition, operands) : condition;
  }

  RelPtr rewritten() {
    Rels inputs = join_.inputs;
    Exprs kept = conjuncts_;
    for (const auto& [input, keys] : keys_) {
      // An outer join keeps the left rows that fail its conditions, so for those the keys are just NULL.
      const bool preserved = input == 0 && join_.as<LeftJoin>();
      const Exprs filters = filters_of(input);
      Block block{preserved ? Exprs() : filters, builder_.refs(inputs[input]->cols)};
      Cols cols = inputs[input]->cols;
      for (const auto& [sql, key] : keys) {
        block.outputs.push_back(preserved && !filters.empty() ? when(conjunction(filters), key) : key);
        cols.push_back(builder_.add(key.type));
        columns_[sql] = builder_.ref(cols.back());
      }
      inputs[input] = make(std::move(block), std::move(cols), {inputs[input]});
      if (!preserved) std::erase_if(kept, [&, own = input](const Expr& e) { return input_of(join_, e) == own; });
    }
    for (Expr& conjunct : kept) {
      if (!input_of(join_, conjunct)) conjunct = with_columns(conjunct);
    }
    if (const auto* outer = join_.as<LeftJoin>())
      return make(LeftJoin{std::move(kept), outer->pick}, columns_of(inputs), inputs);
    Block block = std::get<Block>(join_.op);
    block.conjuncts = std::move(kept);
    return make(std::move(block), join_.cols, std::move(inputs));
  }

  const Rel& join_;
  Builder& builder_;
  const Exprs& conjuncts_;
  std::map<size_t, std::map<std::string, Expr>> keys_;  // by input, and by their SQL
  std::map<std::string, Expr> columns_;                 // the column of each
};

}  // namespace

RelPtr compute_stored_keys(const RelPtr& root, Builder& builder) {
  bool changed = false;
  const RelPtr result = transform(root, [&](const RelPtr& rel) {
    if (rel->constant() || rel->inputs.size() < 2 || !(rel->as<Block>() || rel->as<LeftJoin>())) return rel;
    const RelPtr computed = KeyComputer(*rel, builder).run();
    changed |= computed != nullptr;
    return computed ? computed : rel;
  });
  return changed ? prune(result) : root;
}

}  // namespace ivm::optimize
