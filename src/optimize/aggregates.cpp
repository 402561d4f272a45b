// Splits a Reduce into branches, and merges them again.
#include "optimize/aggregates.hpp"

#include <algorithm>

#include "algebra/shortcut.hpp"
#include "algebra/sql.hpp"
#include "optimize/keys.hpp"
#include "optimize/simplify.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

bool needs_branch(const Aggregate& aggregate) {
  return shortcut_of<MostFrequent>(aggregate) || shortcut_of<DistinctValues>(aggregate) ||
         shortcut_of<FirstRows>(aggregate);
}

// Aggregates with the same signature share a branch. Two that take the first row in one order thus take the same row.
std::string branch_signature(const Aggregate& aggregate) {
  if (const auto* distinct = shortcut_of<DistinctValues>(aggregate))
    return "distinct " + list_of(distinct->reads).sql();
  if (const auto* mode = shortcut_of<MostFrequent>(aggregate)) return "mode" + order_by({mode->value}).sql();
  const FirstRows& first = *shortcut_of<FirstRows>(aggregate);
  return "first " + name_of(aggregate.filter) + name_of(first.required) + order_by(first.order).sql();
}

// A Limit would count a group twice if a dependent key changed.
Keys independent(Keys keys) {
  std::erase_if(keys, [](const Key& key) { return key.dependent; });
  return keys;
}

class Splitter {
 public:
  Splitter(const Rel& rel, Builder& builder) : rel_(rel), op_(std::get<Reduce>(rel.op)), builder_(builder) {}

  RelPtr run() {
    Members others;
    std::vector<Members> sharing;
    std::map<std::string, size_t> positions;
    for (size_t i = 0; i < op_.aggregates.size(); ++i) {
      if (!needs_branch(op_.aggregates[i])) {
        others.push_back(i);
        continue;
      }
      const auto [entry, is_new] = positions.try_emplace(branch_signature(op_.aggregates[i]), sharing.size());
      if (is_new) sharing.emplace_back();
      sharing[entry->second].push_back(i);
    }

    Rels branches{of_others(others)};
    for (const Members& members : sharing) {
      const Aggregate& first = op_.aggregates[members[0]];
      branches.push_back(shortcut_of<DistinctValues>(first) ? of_distinct_values(members)
                         : shortcut_of<FirstRows>(first)    ? of_first_rows(members)
                                                            : of_mode(members));
    }
    const RelPtr all = builder_.union_all(branches);
    Reduce merge{.keys = keys_among(all->cols), .aggregates = {}, .scalar = op_.scalar};
    for (size_t i = op_.keys.size(); i < all->cols.size(); ++i) {
      const Expr value = builder_.ref(all->cols[i]);
      merge.aggregates.push_back(
          {Aggregate::Kind::kSole, {all->cols[i]}, ("ivm.first(" + value + ")").typed(value.type), {}});
    }
    return make(std::move(merge), rel_.cols, {all});
  }

 private:
  using Members = std::vector<size_t>;  // positions among the aggregates
  using Renaming = std::map<Col, Expr>;

  static Col renamed(Col col, const Renaming& names) { return names.at(col).as_column(); }

  Renaming renaming(const Cols& from, const Cols& to) const {
    Renaming result;
    for (size_t i = 0; i < from.size(); ++i) result[from[i]] = builder_.ref(to[i]);
    return result;
  }

  // The step's keys, as the first of `cols`.
  Keys keys_among(const Cols& cols) const {
    Keys keys = op_.keys;
    for (size_t i = 0; i < keys.size(); ++i) keys[i].col = cols[i];
    return keys;
  }

  Keys renamed_keys(const Renaming& names) const {
    Keys keys = op_.keys;
    for (Key& key : keys) key.col = renamed(key.col, names);
    return keys;
  }

  // The input under new names. Each branch has its own, because the plan notes by column how a key is looked up.
  std::pair<RelPtr, Renaming> input() {
    const RelPtr rows = builder_.alias(rel_.inputs[0]);
    return {rows, renaming(rel_.inputs[0]->cols, rows->cols)};
  }

  // A branch of the union: the keys, the values of its members, and NULL for the other aggregates.
  RelPtr padded(const RelPtr& rows, const Keys& keys, const Members& members, const Exprs& values) {
    Exprs outputs = builder_.refs(columns_of(keys));
    for (size_t i = keys.size(); i < rel_.cols.size(); ++i) outputs.push_back(null_of(builder_.type(rel_.cols[i])));
    for (size_t i = 0; i < members.size(); ++i) outputs[keys.size() + members[i]] = values[i];
    return builder_.project(rows, std::move(outputs));
  }

  RelPtr padded_groups(const RelPtr& groups, const Members& members) {
    const Cols values(groups->cols.begin() + std::ssize(op_.keys), groups->cols.end());
    return padded(groups, keys_among(groups->cols), members, builder_.refs(values));
  }

  RelPtr of_others(const Members& members) {
    Reduce groups{.keys = op_.keys, .aggregates = {}, .scalar = op_.scalar};
    for (const size_t i : members) groups.aggregates.push_back(op_.aggregates[i]);
    const RelPtr& shared = rel_.inputs[0];
    return padded_groups(builder_.reduce(make(Union{{shared->cols}}, shared->cols, {shared}), std::move(groups)),
                         members);
  }

  // Evaluates the members over `rows`, which are all that their shortcuts need.
  RelPtr narrowed(const RelPtr& rows, Keys keys, const Renaming& names, const Members& members) {
    Reduce groups{.keys = std::move(keys), .aggregates = {}, .scalar = op_.scalar};
    for (const size_t i : members) {
      const Aggregate& whole = op_.aggregates[i];
      Aggregate own{.kind = whole.kind, .args = {}, .call = whole.call.substitute(names), .empty = {}};
      own.shortcut = whole.shortcut;
      own.narrowed = true;
      if (const auto* distinct = shortcut_of<DistinctValues>(whole); distinct && distinct->kind != whole.kind) {
        own.kind = distinct->kind;
        own.args = {renamed(distinct->reads[0], names)};
      }
      groups.aggregates.push_back(std::move(own));
    }
    return padded_groups(builder_.reduce(rows, std::move(groups)), members);
  }

  // The rows that a filter rejects have NULL arguments, so they make one more value. Every group thus stays in the
  // branch, and gets the aggregate's value for no rows if it has no others.
  RelPtr of_distinct_values(const Members& members) {
    const Cols& reads = shortcut_of<DistinctValues>(op_.aggregates[members[0]])->reads;
    const auto [rows, names] = input();
    Reduce distinct{.keys = renamed_keys(names), .aggregates = {}};
    for (const Col col : reads) distinct.keys.push_back({renamed(col, names)});
    const RelPtr values = builder_.reduce(rows, std::move(distinct));
    const Cols own(values->cols.begin() + std::ssize(op_.keys), values->cols.end());
    return narrowed(values, keys_among(values->cols), renaming(reads, own), members);
  }

  RelPtr of_first_rows(const Members& members) {
    const FirstRows& wanted = *shortcut_of<FirstRows>(op_.aggregates[members[0]]);
    auto [rows, names] = input();
    Exprs conjuncts;
    if (const Col filter = op_.aggregates[members[0]].filter) conjuncts.push_back(names.at(filter));
    if (wanted.required != 0) conjuncts.push_back(names.at(wanted.required) + " IS DISTINCT FROM NULL");
    // The rows that pass are stored, because an index on all rows could have any number of others before the first.
    if (!conjuncts.empty()) {
      const Cols cols = builder_.copy(rows->cols);
      rows = make(Block{.conjuncts = conjuncts, .outputs = builder_.refs(rows->cols), .fenced = true}, cols, {rows});
      names = renaming(rel_.inputs[0]->cols, cols);
    }

    int count = 1;
    Exprs values;
    for (const size_t i : members) {
      const FirstRows& own = *shortcut_of<FirstRows>(op_.aggregates[i]);
      count = std::max(count, own.count);
      if (!own.of_one.empty()) values.push_back(own.of_one.substitute(names));
    }
    const Keys keys = renamed_keys(names);
    Limit limit{.keys = independent(keys), .order = wanted.order, .count = std::to_string(count)};
    for (SortKey& key : limit.order) key.col = renamed(key.col, names);
    const RelPtr first = make(std::move(limit), rows->cols, {rows});
    return count == 1 && values.size() == members.size() ? padded(first, keys, members, values)
                                                         : narrowed(first, keys, names, members);
  }

  // The first of the counted values, by falling count. NULL has the count 0.
  RelPtr of_mode(const Members& members) {
    const SortKey& sorted = shortcut_of<MostFrequent>(op_.aggregates[members[0]])->value;
    const auto [rows, names] = input();
    Reduce counting{.keys = renamed_keys(names), .aggregates = {builder_.count(renamed(sorted.col, names))}};
    counting.keys.push_back({renamed(sorted.col, names)});
    const RelPtr counts = builder_.reduce(rows, std::move(counting));
    const Keys keys = keys_among(counts->cols);
    const Col value = counts->cols[keys.size()];
    const Order order{{counts->cols.back(), "DESC NULLS FIRST"}, {value, sorted.direction}};
    const RelPtr first = make(Limit{.keys = independent(keys), .order = order, .count = "1"}, counts->cols, {counts});
    return padded(first, keys, members, Exprs(members.size(), builder_.ref(value)));
  }

  const Rel& rel_;
  const Reduce& op_;
  Builder& builder_;
};

}  // namespace

RelPtr split_aggregates(const RelPtr& root, Builder& builder) {
  ShortcutBudget budget(root);
  const RelPtr result = transform(
      root, [&](const RelPtr& rel) { return budget.admits(*rel, needs_branch) ? Splitter(*rel, builder).run() : rel; });
  return result == root ? root : prune(result);
}

bool ShortcutBudget::admits(const Rel& rel, bool (*is_wanted)(const Aggregate&)) {
  // A shortcut adds at most six steps. Each branch has a column for every aggregate, so their number is limited too.
  constexpr size_t kStepsEach = 6, kMostSteps = 1200, kMostEach = 40;
  const auto* reduce = rel.as<Reduce>();
  if (!reduce || rel.constant() || !rel.selves.empty() || std::ranges::any_of(reduce->aggregates, needs_whole_group))
    return false;
  const auto count = static_cast<size_t>(std::ranges::count_if(reduce->aggregates, is_wanted));
  const size_t steps = steps_ + (count + 1) * kStepsEach;
  if (count == 0 || count > kMostEach || steps > kMostSteps) return false;
  steps_ = steps;
  return true;
}

}  // namespace ivm::optimize
