#include "optimize/lookup_joins.hpp"

#include <algorithm>

#include "algebra/form.hpp"
#include "algebra/lookup_sql.hpp"
#include "optimize/narrow.hpp"

namespace ivm::optimize {
using namespace algebra;
namespace {

// A subquery that returns at most one row, as the first of some rows.
struct FirstRow {
  RelPtr rows;
  Order order;                 // empty if any row will do
  std::map<Col, Expr> values;  // of the subquery's columns, from those of `rows`
  Exprs conditions = {};       // that the first row must meet to be returned
  bool is_extreme = false;     // it stands for min or max, which an accumulator keeps better than a first-match join
};

std::optional<FirstRow> first_row_of_aggregates(const Rel& rel, const Reduce& reduce, const Builder& builder) {
  FirstRow result{rel.inputs[0], {}, {}};
  for (size_t i = 0; i < reduce.aggregates.size(); ++i) {
    const Aggregate& aggregate = reduce.aggregates[i];
    const bool is_max = aggregate.kind == Aggregate::Kind::kMax;
    if (aggregate.kind == Aggregate::Kind::kExists && aggregate.args.empty()) {
      result.values[rel.cols[i]] = Expr("true").typed(boolean());
    } else if ((is_max || aggregate.kind == Aggregate::Kind::kMin) && result.order.empty()) {
      const Expr value = builder.ref(aggregate.args.at(0));
      const TypePtr& type = aggregate.call.type;
      if (type->collation != value.type->collation) return std::nullopt;
      const bool same_type = type->oid == value.type->oid && type->typmod == value.type->typmod;
      result.values[rel.cols[i]] = same_type ? value : (value + "::" + type->name).typed(type);
      // A NULL comes last, and is then the aggregate's value too.
      result.order = {{aggregate.args[0], is_max ? "DESC NULLS LAST" : "ASC NULLS LAST"}};
      result.is_extreme = true;
    } else {
      return std::nullopt;
    }
  }
  return result;
}

std::optional<FirstRow> first_row_of(const Rel& rel, const Builder& builder) {
  if (const auto* reduce = rel.as<Reduce>(); reduce && reduce->keys.empty() && !reduce->scalar)
    return first_row_of_aggregates(rel, *reduce, builder);
  if (const auto* limit = rel.as<Limit>()) {
    if (!limit->keys.empty() || limit->order.empty() || limit->count.sql() != "1" || !limit->offset.empty() ||
        limit->ties)
      return std::nullopt;
    FirstRow result{rel.inputs[0], limit->order, {}};
    for (const Col col : rel.cols) result.values[col] = builder.ref(col);
    return result;
  }
  const auto* block = rel.as<Block>();
  std::optional<FirstRow> result =
      block && rel.inputs.size() == 1 ? first_row_of(*rel.inputs[0], builder) : std::nullopt;
  if (!result) return result;
  const std::map<Col, Expr> below = std::exchange(result->values, {});
  for (size_t i = 0; i < rel.cols.size(); ++i) result->values[rel.cols[i]] = block->outputs[i].substitute(below);
  for (const Expr& conjunct : block->conjuncts) {
    if (conjunct.sql() != "true") result->conditions.push_back(conjunct.substitute(below));
  }
  return result;
}

// `column <= other` or another inequality, where `column` reads the right rows and `other` the left rows.
struct ColumnBound {
  const Comparison* comparison;
  bool column_is_left;
  bool looks_back;  // the column is the smaller
  bool strict;

  const Expr& column() const { return column_is_left ? comparison->left : comparison->right; }
  const Expr& other() const { return column_is_left ? comparison->right : comparison->left; }
};

// Builds one lookup join.
class LookupJoiner {
 public:
  LookupJoiner(RelPtr left, Lifted right, Builder& builder)
      : builder_(builder),
        left_(std::move(left)),
        right_(std::move(right.rel)),
        conjuncts_(std::move(right.conjuncts)) {}

  void sort_by(const Expr& value, SortKey key) {
    sorted_.push_back(value);
    key.col = builder_.compute(right_, value);
    pick_.order.push_back(std::move(key));
  }

  // Makes it an as-of join if it can be one. Returns the conditions that then apply to the match instead.
  std::optional<Exprs> make_as_of() {
    Exprs keys, own, afterwards;
    std::optional<ColumnBound> bound;
    for (const Expr& conjunct : conjuncts_) {
      if (!overlaps(conjunct.columns(), set_of(right_->cols))) {
        own.push_back(conjunct);
      } else if (is_key(conjunct)) {
        keys.push_back(conjunct);
      } else {
        const auto found = inequality_of(conjunct);
        if (!found || !is_sort_key(found->column())) return std::nullopt;
        if (!sorted_.empty() && found->looks_back != pick_.order[0].direction.starts_with("DESC")) {
          // If the nearest row is too far away, so are all the others.
          afterwards.push_back(conjunct);
        } else if (std::exchange(bound, found)) {
          return std::nullopt;
        }
      }
    }
    if (!bound || (sorted_.empty() && has_one_left_row(keys)) || !are_distinct(keys, bound->column()))
      return std::nullopt;
    if (sorted_.empty()) sort_by(bound->column(), {});
    pick_.order[0].direction = bound->looks_back ? "DESC NULLS FIRST" : "ASC NULLS LAST";  // it is never NULL
    pick_.strict = bound->strict;
    pick_.bound = builder_.compute(left_, bound->other());
    const Expr column = builder_.ref(pick_.order[0].col), other = builder_.ref(pick_.bound);
    own.push_back(bound->column_is_left ? bound->comparison->with(column, other)
                                        : bound->comparison->with(other, column));
    for (Expr& key : keys) key = with_bare_operands(key);
    keys.insert(keys.end(), own.begin(), own.end());
    conjuncts_ = std::move(keys);
    return afterwards;
  }

  // If a condition compares several sort keys in turn, as `at < p.at OR (at = p.at AND id < p.id)` does, the join's
  // conditions with each arm in its place. The matches of an arm come before those of all earlier arms.
  std::vector<Exprs> ordered_arms() const {
    for (const Expr& conjunct : conjuncts_) {
      const Form* either = form_of(conjunct, Form::Kind::kOr);
      if (either == nullptr || either->operands.size() > sorted_.size()) continue;
      std::vector<Exprs> arms;
      for (const Expr& arm : either->operands) arms.push_back(flattened({arm}));
      std::ranges::sort(arms, {}, &Exprs::size);
      if (!follow_order(arms)) continue;
      for (Exprs& arm : arms)
        std::ranges::copy_if(conjuncts_, std::back_inserter(arm), [&](const Expr& own) { return &own != &conjunct; });
      return arms;
    }
    return {};
  }

  // The join, which shows the marker and those right columns that are `used`.
  RelPtr finish(const ColSet& used) {
    std::ranges::copy_if(right_->cols, std::back_inserter(pick_.shown), [&](Col col) { return used.contains(col); });
    pick_.marker = builder_.compute(right_, Expr("true").typed(boolean()));
    pick_.shown.push_back(pick_.marker);
    pick_.gained = builder_.add(bigint());
    return make(LeftJoin{conjuncts_, pick_}, concat(left_->cols, right_->cols), {left_, right_});
  }

  Expr marker() const { return builder_.ref(pick_.marker); }

 private:
  static bool reads_only(const Expr& expr, const RelPtr& rel) {
    return !expr.columns().empty() && within(expr.columns(), set_of(rel->cols));
  }

  // If one operand reads each input, whether the left operand reads the right input. Both are computed for all rows of
  // their inputs, so they must not fail.
  std::optional<bool> orientation(const Comparison& comparison) const {
    const auto fits = [&](const Expr& own, const Expr& other) {
      return reads_only(own, right_) && !own.fragile && !other.fragile && own.clock_values().empty() &&
             reads_only(other, left_) && own.type->collation == other.type->collation;
    };
    if (fits(comparison.left, comparison.right)) return true;
    return fits(comparison.right, comparison.left) ? std::optional(false) : std::nullopt;
  }

  // Whether sorting the operands of both sides together brings just the equal ones next to each other.
  bool is_key(const Expr& conjunct) const {
    const Equality* equality = conjunct.equality.get();
    return equality != nullptr && equality->groups_left && equality->groups_right &&
           orientation(*equality).has_value() && !equality->left.type->anonymous &&
           (equality->left.type->oid == equality->right.type->oid ||
            equality->infix.find("OPERATOR(pg_catalog.=)") != std::string::npos);
  }

  std::optional<ColumnBound> inequality_of(const Expr& conjunct) const {
    const Comparison* comparison = conjunct.as_comparison();
    const std::optional<bool> column_is_left = comparison != nullptr ? orientation(*comparison) : std::nullopt;
    if (!column_is_left || comparison->local_time || comparison->suffix.find(" COLLATE ") != std::string::npos)
      return std::nullopt;
    for (const std::string op : {"<", "<=", ">", ">="}) {
      if (comparison->infix.ends_with("OPERATOR(pg_catalog." + op + ") "))
        return ColumnBound{comparison, *column_is_left, (op[0] == '<') == *column_is_left, op.size() == 1};
    }
    return std::nullopt;
  }

  // A semi join has no order of its own, and can take any.
  bool is_sort_key(const Expr& column) const {
    return sorted_.empty() || (pick_.order[0].indexable && column.sql() == sorted_[0].sql());
  }

  // Whether each arm bounds the next sort key, and sets the earlier ones equal to the bounds of the earlier arms.
  bool follow_order(const std::vector<Exprs>& arms) const {
    std::set<std::pair<std::string, std::string>> bounds;
    for (size_t i = 0; i < arms.size(); ++i) {
      decltype(bounds) keys;
      std::optional<ColumnBound> bound;
      for (const Expr& part : arms[i]) {
        if (is_key(part)) {
          keys.emplace(operand_of(part, right_).sql(), operand_of(part, left_).sql());
        } else {
          bound = inequality_of(part);
        }
      }
      if (arms[i].size() != i + 1 || keys.size() != i || keys != bounds || !bound || !pick_.order[i].indexable ||
          bound->column().sql() != sorted_[i].sql() || (!bound->strict && i + 1 < arms.size()) ||
          bound->looks_back != pick_.order[i].direction.starts_with("DESC"))
        return false;
      // The query computes a later bound only for the rows that tie in the earlier ones.
      if (i > 0 && (bound->column().fails_in_practice || bound->other().fails_in_practice)) return false;
      bounds.emplace(bound->column().sql(), bound->other().sql());
    }
    return true;
  }

  const Expr& operand_of(const Expr& key, const RelPtr& input) const {
    return reads_only(key.equality->left, input) ? key.equality->left : key.equality->right;
  }

  // With one left row for each key, a semi join has no range of left rows to narrow, and needs no ordered index.
  bool has_one_left_row(const Exprs& keys) const {
    Cols cols;
    for (const Expr& key : keys) cols.push_back(operand_of(key, left_).as_column());
    return has_one_row_for(*left_, cols);
  }

  bool are_distinct(const Exprs& keys, const Expr& column) const {
    std::set<std::string> operands{column.sql()};
    return std::ranges::all_of(keys,
                               [&](const Expr& key) { return operands.insert(operand_of(key, right_).sql()).second; });
  }

  Expr with_bare_operands(const Expr& key) {
    const auto bare = [&](const Expr& operand) {
      return builder_.ref(builder_.compute(reads_only(operand, left_) ? left_ : right_, operand));
    };
    const Expr first = bare(key.equality->left), second = bare(key.equality->right);
    return key.equality->with(first, second);
  }

  Builder& builder_;
  RelPtr left_, right_;
  Exprs conjuncts_;
  Exprs sorted_;  // the values of the sort keys
  Pick pick_;
};

// The left rows, each with its first match if it has one.
struct Matches {
  RelPtr rel;
  Expr marker;                       // true if there is a match, and otherwise NULL
  std::map<Col, Expr> columns = {};  // the right columns that `rel` has under other names
};

// Makes an as-of join for each of the ordered_arms(), and takes the match of the last arm that has one.
std::optional<Matches> join_arms(const RelPtr& left, const RelPtr& right, const std::vector<Exprs>& arms,
                                 const Exprs& sorted, const Order& order, const ColSet& used, Builder& builder) {
  std::optional<Matches> result;
  for (size_t i = 0; i < arms.size(); ++i) {
    const RelPtr alias = builder.alias(right);
    std::map<Col, Expr> names;
    for (size_t j = 0; j < right->cols.size(); ++j) names[right->cols[j]] = builder.ref(alias->cols[j]);
    LookupJoiner joiner(result ? result->rel : left, {alias, substitute(arms[i], names)}, builder);
    for (size_t j = i; j < sorted.size(); ++j) joiner.sort_by(sorted[j].substitute(names), order[j]);
    const std::optional<Exprs> afterwards = joiner.make_as_of();
    if (!afterwards || !afterwards->empty()) return std::nullopt;

    std::erase_if(names, [&](const auto& name) { return !used.contains(name.first); });
    ColSet shown;
    for (const auto& [col, name] : names) shown.insert(name.as_column());
    Matches own{.rel = joiner.finish(shown), .marker = joiner.marker(), .columns = std::move(names)};
    if (result) {
      for (auto& [col, value] : own.columns) value = choose(own.marker, value, result->columns.at(col));
      own.marker = ("COALESCE(" + own.marker + ", " + result->marker + ")").typed(boolean());
    }
    result = std::move(own);
  }
  return result;
}

// Leaves the select list of the rows for after the join. It may read outer columns, and must not raise an error for a
// row that is not picked. Returns the values of the sort keys.
Exprs postpone_outputs(FirstRow& first, const Builder& builder) {
  Exprs sorted;
  for (const SortKey& key : first.order) sorted.push_back(builder.ref(key.col));
  const auto* block = first.rows->as<Block>();
  if (block == nullptr) return sorted;
  std::map<Col, Expr> outputs;
  for (size_t i = 0; i < block->outputs.size(); ++i) outputs[first.rows->cols[i]] = block->outputs[i];
  for (auto& [col, value] : first.values) value = value.substitute(outputs);
  first.conditions = substitute(first.conditions, outputs);
  first.rows = builder.product(first.rows->inputs, block->conjuncts);
  return substitute(sorted, outputs);
}

// The text of a condition, without the parentheses that substitution has added.
std::string bare_text(const Expr& condition) {
  std::string text = condition.sql();
  std::erase_if(text, [](char c) { return c == '(' || c == ')'; });
  return text;
}

Pick::Wanted wanted_by(const Exprs& conjuncts, Col marker) {
  const std::string matched = name_of(marker), exists = "COALESCE" + matched + ", false";
  for (const Expr& conjunct : conjuncts) {
    if (conjunct.columns() != ColSet{marker}) continue;
    const std::string text = bare_text(conjunct);
    if (text == matched || text == exists) return Pick::Wanted::kMatched;
    if (text == "NOT " + exists) return Pick::Wanted::kUnmatched;
  }
  return Pick::Wanted::kAll;
}

}  // namespace

RelPtr as_lookup_join(const RelPtr& left, const RelPtr& right, const Apply& op, const Lift& lift, Builder& builder) {
  std::optional<FirstRow> first =
      left->selves.empty() && right->selves.empty() ? first_row_of(*right, builder) : std::nullopt;
  if (!first) return nullptr;
  const bool any_row = first->order.empty();
  if (any_row ? !builder.uses(CostRule::kDirectSemiJoins)
              : !builder.uses(CostRule::kAsOfJoins) && !builder.uses(CostRule::kFirstMatchJoins))
    return nullptr;
  const Exprs sorted = postpone_outputs(*first, builder);
  Exprs values;
  for (const Col col : right->cols) values.push_back(first->values.at(col));
  const auto may_fail = [](const Exprs& exprs) { return std::ranges::any_of(exprs, &Expr::fragile); };
  if (overlaps(columns_of(sorted), right->free) || may_fail(sorted) ||
      (!op.guard.empty() && (may_fail(values) || may_fail(first->conditions))))
    return nullptr;
  std::optional<Lifted> lifted = lift(first->rows);
  if (!lifted) return nullptr;

  const ColSet inner = set_of(lifted->rel->cols);
  LookupJoiner joiner(left, *lifted, builder);
  for (size_t i = 0; i < sorted.size(); ++i) joiner.sort_by(sorted[i], first->order[i]);
  const bool as_of = builder.uses(CostRule::kAsOfJoins);
  std::optional<Exprs> conditions = as_of ? joiner.make_as_of() : std::nullopt;
  Exprs tests = conditions.value_or(Exprs());
  tests.insert(tests.end(), first->conditions.begin(), first->conditions.end());
  ColSet used = columns_of(values);
  used.merge(columns_of(tests));
  std::optional<Matches> matches;
  if (as_of && !conditions)
    matches = join_arms(left, lifted->rel, joiner.ordered_arms(), sorted, first->order, used, builder);
  if (!matches) {
    if (!conditions && !any_row && (first->is_extreme || !builder.uses(CostRule::kFirstMatchJoins))) return nullptr;
    matches = {.rel = joiner.finish(used), .marker = joiner.marker()};
  }

  // CASE keeps each expression from the rows that have no match, or fail an earlier test.
  Expr found = matches->marker;
  for (const Expr& test : tests) found = when(found, test.typed(boolean()));
  Block block{op.outer ? Exprs() : Exprs{found}, builder.refs(left->cols)};
  for (const Expr& value : values) {
    const bool is_padded = inner.contains(value.as_column()) && (tests.empty() || !op.outer);
    block.outputs.push_back(is_padded ? value : value.sql() == "true" && tests.empty() ? found : when(found, value));
  }
  if (!matches->columns.empty())
    block = {substitute(block.conjuncts, matches->columns), substitute(block.outputs, matches->columns)};
  return make(std::move(block), concat(left->cols, right->cols), {matches->rel});
}

RelPtr semi_join(const RelPtr& left, Lifted right, Builder& builder) {
  LookupJoiner joiner(left, std::move(right), builder);
  const RelPtr joined = joiner.finish({});
  return make(Block{{joiner.marker()}, builder.refs(left->cols)}, left->cols, {joined});
}

RelPtr note_wanted_rows(const RelPtr& root) {
  std::map<const Rel*, int> readers;
  for (const RelPtr& rel : bottom_up(root)) {
    for (const RelPtr& input : rel->inputs) ++readers[input.get()];
  }
  // By the marker, which survives the rebuilding of a node.
  std::map<Col, Pick::Wanted> wanted;
  for (const RelPtr& rel : bottom_up(root)) {
    for (const RelPtr& input : rel->inputs) {
      const Pick* pick = pick_of(*input);
      if (pick == nullptr) continue;
      const auto* block = rel->as<Block>();
      const bool alone = block != nullptr && readers.at(input.get()) == 1 && !wanted.contains(pick->marker);
      wanted[pick->marker] = alone ? wanted_by(block->conjuncts, pick->marker) : Pick::Wanted::kAll;
    }
  }
  if (wanted.empty()) return root;
  return transform(root, [&](const RelPtr& rel) {
    const Pick* pick = pick_of(*rel);
    if (pick == nullptr || shows_values(*pick) || pick->bound != 0) return rel;
    Pick own = *pick;
    own.wanted = wanted[pick->marker];
    return make(LeftJoin{rel->as<LeftJoin>()->conjuncts, std::move(own)}, rel->cols, rel->inputs);
  });
}

}  // namespace ivm::optimize
