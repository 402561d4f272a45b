// Writes a join's conditions so that the server can use the indexes that the plan has chosen for them.
#include <algorithm>

#include "optimize/branches.hpp"
#include "render/queries.hpp"

namespace ivm::render {
using namespace algebra;
using optimize::Seek;

namespace {

void extend(Exprs& all, const Exprs& more) { all.insert(all.end(), more.begin(), more.end()); }

bool has_input(InputSet set, size_t input) { return ((set >> input) & 1U) != 0; }

Exprs without_split(const optimize::JoinSearch& search, Exprs conjuncts) {
  std::erase_if(conjuncts, [&](const Expr& conjunct) { return search.split.contains(conjunct.sql()); });
  return conjuncts;
}

// If two partial indexes answer the seek, a condition with an arm for each.
Exprs either_index(const plan::Plan& plan, const Seek& seek) {
  if (!plan.split_seeks.contains(&seek)) return {};
  Exprs found = seek.implied;
  extend(found, seek.conditions);
  found.push_back(all_short({seek.subject}));
  return {"(" + conjunction(found) + ") OR NOT " + found.back()};
}

// The same as two alternatives in place of each, which the server need not be talked into.
void split_by_length(std::vector<Exprs>& alternatives, const Seek& seek) {
  const Expr is_short = all_short({seek.subject});
  for (size_t i = 0, count = alternatives.size(); i < count; ++i) {
    Exprs others = alternatives[i];
    others.push_back("NOT " + is_short);
    alternatives[i].push_back(is_short);
    alternatives.push_back(std::move(others));
  }
}

// True if a changed row of the input passes the branch's gates. The server evaluates it once, before the join.
std::optional<Expr> gate_for(const Rel& join, const optimize::JoinBranch& branch, size_t input) {
  Exprs gates = branch.gates;
  std::erase_if(gates, [&](const Expr& gate) { return optimize::input_of(join, gate) != input; });
  if (gates.empty()) return std::nullopt;
  return "EXISTS (SELECT FROM " + delta_item(input, join.inputs[input]->cols) + where(gates) + ")";
}

}  // namespace

Exprs Queries::arms_of(const optimize::JoinBranch& branch) const {
  Exprs result = conditions(branch.arms);
  for (const Expr& gate : branch.gates) {
    const Form* test = form_of(gate, Form::Kind::kIsNull);
    const Col col = test != nullptr ? test->operands[0].as_column() : 0;
    if (col != 0 && plan_.hashed_keys.contains(col))
      result.push_back("ivm.key_hash(" + test->operands[0] + ") IS NULL");
  }
  return result;
}

std::vector<Exprs> Queries::alternatives(const plan::Step& step, const Exprs& conjuncts, const JoinTerm& term) const {
  const optimize::JoinSearch* search = step.search.get();
  if (search == nullptr) return {conditions(conjuncts)};
  const auto is_applied = [&](const std::string& sql) {
    return std::ranges::any_of(conjuncts, [&](const Expr& conjunct) { return conjunct.sql() == sql; });
  };
  if (!std::ranges::all_of(search->split, is_applied)) return {conditions(conjuncts)};
  std::vector<Exprs> result;
  for (const optimize::JoinBranch& branch : search->branches) {
    Exprs own = conditions(without_split(*search, conjuncts));
    extend(own, arms_of(branch));
    extend(own, branch.exclusions);
    for (size_t i = 0; term.tables != 0 && i < step.inputs.size(); ++i) {
      if (auto gate = has_input(term.deltas, i) ? gate_for(*step.rel, branch, i) : std::nullopt) own.push_back(*gate);
    }
    for (const Seek& seek : branch.seeks) {
      const bool wanted = seek.kind == Seek::Kind::kShiftedKey
                              ? has_input(term.tables, seek.target) && !term.batch && !term.uniform
                              : has_input(term.tables, seek.target) || term.uniform;
      if (wanted && (!term.columns || within(columns_of(seek.implied), *term.columns))) extend(own, seek.implied);
    }
    std::vector<Exprs> parts{std::move(own)};
    for (const Seek& seek : branch.seeks) {
      if (plan_.split_seeks.contains(&seek) && has_input(term.tables, seek.target)) split_by_length(parts, seek);
    }
    std::ranges::move(parts, std::back_inserter(result));
  }
  return result;
}

std::vector<Exprs> Queries::alternatives(const plan::Step& step, const JoinTerm& term) const {
  return alternatives(step, optimize::conjuncts_of(*step.rel), term);
}

Expr Queries::for_each_branch(const plan::Step& step, const Expr& query, const JoinTerm& term) const {
  Exprs queries;
  for (const Exprs& own : alternatives(step, term)) queries.push_back(query + conjunction(own));
  return join(queries, "\nUNION ALL ");
}

Expr Queries::matches(const plan::Step& step, const Cols& cols, bool batch) const {
  const Expr start = "SELECT " + list_of(cols) + " FROM " + from(*step.rel->inputs[1]) + " WHERE ";
  return for_each_branch(step, start, {.tables = 2, .batch = batch});
}

// The join may be read from either side, so this has the conditions for all. Its branches become an OR.
Exprs Queries::join_conditions(const Rel& join, const Exprs& conjuncts) const {
  const int position = plan_.step_of(join);
  const optimize::JoinSearch* search = position != plan::kConstant ? plan_.steps[position].search.get() : nullptr;
  if (search == nullptr) return conditions(conjuncts);
  Exprs result = conditions(without_split(*search, conjuncts)), arms;
  for (const optimize::JoinBranch& branch : search->branches) {
    Exprs own = arms_of(branch);
    for (const Seek& seek : branch.seeks) {
      // A join that is only read whole goes by its keys, and implied conditions would spoil the estimate of its size.
      const bool is_probed = plan_.steps[position].probed || pick_of(join) != nullptr;
      if (seek.kind == Seek::Kind::kShiftedKey || (seek.beside_key && !is_probed)) continue;
      extend(own, seek.implied);
      extend(own, either_index(plan_, seek));
    }
    search->split.empty() ? extend(result, own) : arms.push_back(conjunction(own));
  }
  if (!arms.empty()) result.push_back(logical(Form::Kind::kOr, arms));
  return result;
}

}  // namespace ivm::render
