// attach_clock() makes three passes. The first wraps the operators that cannot be joined to the clock in a Recompute.
// The second moves the comparisons with the clock into Blocks of their own. The third joins the Clock to each operator
// that mentions it.
#include "optimize/clock.hpp"

#include <algorithm>

#include "optimize/keys.hpp"
#include "optimize/simplify.hpp"
#include "optimize/thresholds.hpp"

namespace ivm::optimize {
using namespace algebra;
namespace {

bool mentions_clock(const Expr& expr) { return !expr.clock_values().empty(); }

bool mentions_clock(const Op& op) {
  return std::ranges::any_of(expressions_of(op), [](const Expr* expr) { return mentions_clock(*expr); });
}

// The expressions of a constant node's columns, if it is certain to have exactly one row.
std::optional<Exprs> only_row(const Rel& rel, const Builder& builder) {
  const auto* block = rel.as<Block>();
  const auto* alias = rel.inputs.size() == 1 ? rel.as<Union>() : nullptr;
  if (!alias && (!block || !block->conjuncts.empty())) return std::nullopt;
  std::map<Col, Expr> values;
  for (const RelPtr& input : rel.inputs) {
    const auto* below = input->as<Block>();
    if (!below || !below->conjuncts.empty() || !input->inputs.empty()) return std::nullopt;
    for (size_t i = 0; i < input->cols.size(); ++i) values[input->cols[i]] = below->outputs[i];
  }
  return substitute(block ? block->outputs : builder.refs(alias->sources[0]), values);
}

// A window frame, a LIMIT or the direct argument of an aggregate cannot read a column.
RelPtr recompute_if_unjoinable(const RelPtr& rel) {
  const bool unjoinable = rel->as<Window>() || rel->as<Limit>() || rel->as<Reduce>();
  if (rel->constant() || !unjoinable || !mentions_clock(rel->op)) return rel;
  Rels scans = bottom_up(rel);
  std::erase_if(scans, [](const RelPtr& node) { return !node->as<Scan>(); });
  const char* place = rel->as<Window>() ? "a window frame" : rel->as<Limit>() ? "a LIMIT or OFFSET" : "an aggregate";
  return make(Recompute{rel, std::string(place) + " depends on the clock"}, rel->cols, std::move(scans));
}

// Takes the comparisons between one relation's rows and the clock out of a join's expressions.
class ComparisonTaker {
 public:
  ComparisonTaker(RelPtr input, Builder& builder)
      : input_(std::move(input)), visible_(set_of(input_->cols)), builder_(builder) {}

  // Whether the expression reads only this relation, and the clock only in comparisons that can be taken.
  bool can_take_all(const Expr& expr, bool is_condition) const {
    if (!within(expr.columns(), visible_)) return false;
    // The server too evaluates a whole condition for any row, so it may be one that can fail.
    if (is_condition && expr.as_comparison() && compares_with_clock(*expr.as_comparison())) return true;
    return !mentions_clock(expr.replace_comparisons(
        [&](const Comparison& own) { return can_take(own) ? std::optional<Expr>("true") : std::nullopt; }));
  }

  // Returns the relation with a column for each comparison in `expressions`, which then read those columns. The
  // conditions that concern only this relation move from `conditions` into it, unless that is null.
  RelPtr take(Exprs* conditions, const std::function<std::vector<Expr*>()>& expressions) {
    Block block{{}, builder_.refs(input_->cols)};
    Cols cols = input_->cols;
    const Exprs before = conditions != nullptr ? *conditions : Exprs();
    if (conditions != nullptr) {
      conditions->clear();
      for (const Expr& condition : before)
        (!condition.columns().empty() && can_take_all(condition, true) ? block.conjuncts : *conditions)
            .push_back(condition);
    }
    std::map<std::string, Col> known;
    const auto as_column = [&](const Comparison& comparison) -> std::optional<Expr> {
      if (!can_take(comparison)) return std::nullopt;
      const Expr value = comparison.with(comparison.left, comparison.right);
      Col& col = known[value.sql()];
      if (col == 0) {
        cols.push_back(col = builder_.add(boolean()));
        block.outputs.push_back(value);
      }
      return builder_.ref(col);
    };
    for (Expr* expr : expressions()) *expr = expr->replace_comparisons(as_column);
    Op op = std::move(block);
    if (mentions_clock(op)) return make(std::move(op), std::move(cols), {input_});
    if (conditions != nullptr) *conditions = before;
    return input_;
  }

 private:
  bool compares_with_clock(const Comparison& comparison) const {
    const auto fits = [&](const Expr& subject, const Expr& bound) {
      const ColSet reads = subject.columns();
      return !reads.empty() && within(reads, visible_) && !mentions_clock(subject) && mentions_clock(bound) &&
             bound.columns().empty();
    };
    return fits(comparison.left, comparison.right) || fits(comparison.right, comparison.left);
  }

  // A comparison that is taken is evaluated for every row, even one that a CASE or a join would have left out.
  bool can_take(const Comparison& comparison) const {
    const Expr& subject = comparison.left.columns().empty() ? comparison.right : comparison.left;
    return compares_with_clock(comparison) && !subject.fragile;
  }

  RelPtr input_;
  ColSet visible_;
  Builder& builder_;
};

// Whether a Block has one input, and does nothing with the clock but compare that input's rows with it.
bool only_compares(const Rel& rel, Builder& builder) {
  const auto* block = rel.as<Block>();
  if (!block || rel.inputs.size() != 1 || !rel.selves.empty()) return false;
  const ComparisonTaker taker(rel.inputs[0], builder);
  return std::ranges::all_of(block->conjuncts, [&](const Expr& expr) { return taker.can_take_all(expr, true); }) &&
         std::ranges::all_of(block->outputs, [&](const Expr& expr) { return taker.can_take_all(expr, false); });
}

// In `at > now() - (SELECT period FROM setting)`, the bound depends on the clock and on another input of one row. This
// computes such bounds in that input, if that makes them a moving threshold.
RelPtr with_bounds_computed(const RelPtr& rel, size_t input, Builder& builder) {
  const RelPtr& source = rel->inputs[input];
  const auto is_own = [&](const Expr& expr) { return input_of(*rel, expr) == input; };
  Op op = rel->op;
  Exprs& conjuncts = std::get<Block>(op).conjuncts;
  Block below{.conjuncts = {}, .outputs = builder.refs(source->cols), .makes_bounds = true};
  const auto is_filter = [&](const Expr& conjunct) { return is_own(conjunct) && !mentions_clock(conjunct); };
  std::ranges::copy_if(conjuncts, std::back_inserter(below.conjuncts), is_filter);
  std::erase_if(conjuncts, is_filter);
  Cols cols = source->cols;
  for (Expr* expr : expressions_of(op)) {
    *expr = expr->replace_comparisons([&](const Comparison& own) -> std::optional<Expr> {
      const auto computed = [&](const Expr& bound, const Expr& subject) {
        if (!is_own(bound) || !mentions_clock(bound) || is_own(subject) || mentions_clock(subject) ||
            (bound.fragile && expr->as_comparison() != &own))
          return bound;
        cols.push_back(builder.add(bound.type));
        below.outputs.push_back(bound);
        return builder.ref(cols.back());
      };
      const size_t before = cols.size();
      const Expr left = computed(own.left, own.right), right = computed(own.right, own.left);
      return cols.size() > before ? std::optional(own.with(left, right)) : std::nullopt;
    });
  }
  if (cols == source->cols || source->constant()) return rel;
  Rels inputs = rel->inputs;
  inputs[input] = make(std::move(below), std::move(cols), {source});
  RelPtr result = make(std::move(op), rel->cols, std::move(inputs));
  return std::ranges::count(thresholds_of(*result), input, &Threshold::bounds_input) > 0 ? result : rel;
}

RelPtr isolate_comparisons(RelPtr rel, Builder& builder) {
  for (size_t i = 0; rel->as<Block>() && rel->inputs.size() > 1 && i < rel->inputs.size(); ++i) {
    if (mentions_clock(rel->op)) rel = with_bounds_computed(rel, i, builder);
  }
  if (rel->constant() || !(rel->as<Block>() || rel->as<LeftJoin>()) || !mentions_clock(rel->op) ||
      only_compares(*rel, builder))
    return rel;
  Op op = rel->op;
  auto* block = std::get_if<Block>(&op);
  const auto take_from = [&](const RelPtr& input) {
    if (!input->selves.empty()) return input;
    return ComparisonTaker(input, builder).take(block ? &block->conjuncts : nullptr, [&] {
      return expressions_of(op);
    });
  };
  Rels inputs;
  for (const RelPtr& input : rel->inputs) inputs.push_back(take_from(input));
  if (!block) {
    const RelPtr joined = make(std::move(op), columns_of(inputs), inputs);
    return make(Block{{}, builder.refs(rel->cols)}, rel->cols, {joined});
  }
  if (inputs.size() > 1 && rel->selves.empty() && mentions_clock(op)) {
    // What is left may compare several inputs at once, as `COALESCE(a.at, b.at) > now()` does.
    const Block before = *block;
    Exprs plain = before.conjuncts;
    std::erase_if(plain, [](const Expr& conjunct) { return mentions_clock(conjunct); });
    std::erase_if(block->conjuncts, [](const Expr& conjunct) { return !mentions_clock(conjunct); });
    const RelPtr joined = builder.product(inputs, std::move(plain)), compared = take_from(joined);
    if (compared != joined) {
      inputs = {compared};
    } else {
      *block = before;
    }
  }
  return make(std::move(op), rel->cols, std::move(inputs));
}

// A clock value's number, and whether it is pervasive in this use. A value that is used in both ways gets two columns
// in the Clock, because the stored pervasive one is seldom worth moving.
using Use = std::pair<int, bool>;
using Uses = std::set<Use>;

class ClockJoiner {
 public:
  ClockJoiner(const RelPtr& root, Builder& builder) : builder_(builder) {
    Uses all = root->constant() ? uses_within(root, true) : Uses();
    for (const RelPtr& rel : bottom_up(root)) {
      if (rel->constant()) continue;
      all.merge(own_uses(*rel));
      for (const RelPtr& input : rel->inputs) {
        if (is_standalone(*input)) all.merge(uses_within(input, true));
      }
    }
    Clock clock{{builder.clock.transaction_start, builder.clock.statement_start}};
    Cols cols;
    for (const Use& use : all) {
      positions_[use] = cols.size();
      clock.values.push_back(builder.clock.values.at(use.first - 1));
      clock.values.back().pervasive = use.second;
      cols.push_back(builder.add(clock.values.back().expression.type));
    }
    clock_ = make(std::move(clock), std::move(cols));
    for (const RelPtr& rel : bottom_up(root)) {
      if (rel->constant()) continue;
      Rels inputs;
      for (const RelPtr& input : rel->inputs) inputs.push_back(result_for(input));
      done_[rel.get()] = join_clock(*rel, std::move(inputs));
    }
  }

  RelPtr result_for(const RelPtr& rel) {
    if (!is_standalone(*rel)) return rel->constant() ? rel : done_.at(rel.get());
    RelPtr& result = done_[rel.get()];
    if (result) return result;
    const Reading reading = read(uses_within(rel, true));
    const RelPtr rows = Builder::apply(reading.alias, replace_within(rel, reading.columns));
    return result = make(Block{{}, builder_.refs(rel->cols)}, rel->cols, {rows});
  }

 private:
  // The Clock under new column names, and the substitution that replaces clock values by those columns.
  struct Reading {
    RelPtr alias;
    std::map<Col, Expr> columns;
  };

  // Whether the node's rows depend on the clock and on nothing else, as a calendar up to today does.
  static bool is_standalone(const Rel& rel) { return rel.constant() && rel.has_clock && rel.free.empty(); }

  Pace pace_of(int number) const { return builder_.clock.values.at(number - 1).pace; }

  // The clock values in a node and all those beneath it. A standalone node is evaluated whole for the old and the new
  // values, and mostly gives the same rows if a value only ends a series or is compared with, or if the rows have no
  // column as fine as a time of day.
  Uses uses_within(const RelPtr& root, bool standalone) const {
    std::map<int, bool> pervasive;
    const bool coarse = std::ranges::all_of(root->cols, [&](Col col) { return builder_.type(col)->is_coarse; });
    for (const RelPtr& rel : bottom_up(root)) {
      if (const auto* inner = rel->as<Recompute>()) {
        for (const auto& [number, own] : uses_within(inner->body, false)) pervasive[number] |= own;
      }
      for (const Expr* expr : expressions_of(std::as_const(rel->op))) {
        const Expr uncompared = expr->replace_comparisons([](const Comparison&) { return Expr("true"); });
        for (const int number : expr->clock_values()) {
          pervasive[number] |=
              standalone ? !coarse && pace_of(number) == Pace::kContinuous && uncompared.clock_values().contains(number)
                         : pace_of(number) != Pace::kSteps;
        }
      }
    }
    return {pervasive.begin(), pervasive.end()};
  }

  // The clock values for which the operator itself needs the Clock.
  Uses own_uses(const Rel& rel) const {
    if (const auto* recompute = rel.as<Recompute>()) return uses_within(recompute->body, false);
    if (rel.as<Apply>()) return is_standalone(*rel.inputs[1]) ? Uses() : uses_within(rel.inputs[1], false);
    Uses uses;
    if (!mentions_clock(rel.op)) return uses;
    const bool compared = only_compares(rel, builder_) || (rel.as<Block>() && rel.as<Block>()->makes_bounds);
    for (const Expr* expr : expressions_of(rel.op)) {
      for (const int number : expr->clock_values()) uses.emplace(number, !compared && pace_of(number) != Pace::kSteps);
    }
    return uses;
  }

  Reading read(const Uses& uses) {
    Reading result;
    Cols sources, cols;
    for (const Use& use : uses) {
      sources.push_back(clock_->cols[positions_.at(use)]);
      cols.push_back(builder_.copy(sources.back()));
      result.columns[-use.first] = builder_.ref(cols.back());
    }
    result.alias = make(Union{{sources}}, cols, {clock_});
    return result;
  }

  static Op replaced(Op op, const std::map<Col, Expr>& values) {
    if (auto* recompute = std::get_if<Recompute>(&op)) recompute->body = replace_within(recompute->body, values);
    for (Expr* expr : expressions_of(op)) {
      if (!mentions_clock(*expr)) continue;
      *expr = expr->substitute(values);
      // Its errors were noted while the clock counted as a constant.
      if (expr->fragile) expr->may_raise();
    }
    return op;
  }

  static RelPtr replace_within(const RelPtr& root, const std::map<Col, Expr>& values) {
    return transform(root, [&](const RelPtr& rel) {
      return rel->has_clock ? make(replaced(rel->op, values), rel->cols, rel->inputs) : rel;
    });
  }

  RelPtr join_clock(const Rel& rel, Rels inputs) {
    Op op = rel.op;
    if (auto* apply = std::get_if<Apply>(&op)) {
      apply->guard.clear();
      if (is_standalone(*rel.inputs[1]))
        return apply->outer ? Builder::left_join(inputs[0], inputs[1], {}) : builder_.product(std::move(inputs));
    }
    const Uses uses = own_uses(rel);
    if (uses.empty()) return make(std::move(op), rel.cols, std::move(inputs));
    Reading reading = read(uses);
    if (rel.as<Recompute>()) {
      for (const Use& use : uses) {
        Expr& value = reading.columns[-use.first];
        value = Expr::clock_value(static_cast<int>(positions_.at(use)) + 1, value.type);
      }
    }
    op = replaced(std::move(op), reading.columns);
    if (rel.as<Block>() || rel.as<Recompute>()) {
      inputs.push_back(reading.alias);
      return make(std::move(op), rel.cols, std::move(inputs));
    }
    // A LeftJoin or an Apply finds the clock values in its left rows.
    inputs[0] = builder_.product({inputs[0], reading.alias});
    if (rel.as<Apply>()) inputs[1] = replace_within(inputs[1], reading.columns);
    const RelPtr joined = make(std::move(op), columns_of(inputs), inputs);
    return make(Block{{}, builder_.refs(rel.cols)}, rel.cols, {joined});
  }

  Builder& builder_;
  RelPtr clock_;
  std::map<Use, size_t> positions_;  // in the Clock
  std::map<const Rel*, RelPtr> done_;
};

}  // namespace

RelPtr flatten_clock_rows(const RelPtr& root, const Builder& builder) {
  if (!root->has_clock) return root;
  return transform(root, [&](const RelPtr& rel) {
    const std::optional<Exprs> row = rel->constant() && rel->free.empty() ? only_row(*rel, builder) : std::nullopt;
    return row ? make(Block{{}, *row}, rel->cols) : rel;
  });
}

RelPtr attach_clock(const RelPtr& root, Builder& builder) {
  if (!root->has_clock) return root;
  RelPtr rel = transform(root, recompute_if_unjoinable);
  rel = prune(transform(rel, [&](const RelPtr& node) { return isolate_comparisons(node, builder); }));
  return prune(ClockJoiner(rel, builder).result_for(rel));
}

}  // namespace ivm::optimize
