#include "optimize/seeks.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/bounds.hpp"
#include "optimize/clock.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// What a condition says about the order of its operands.
struct Ordering {
  Inequality inequality;
  bool lesser_by_btree = true, greater_by_btree = true;
};

std::optional<Ordering> ordering_of(const Expr& condition) {
  if (const Form* less = form_of(condition, Form::Kind::kLess))
    return Ordering{{less->operands[0], less->operands[1]}, less->sides[0].by_btree, less->sides[1].by_btree};
  const Comparison* own = condition.equality ? nullptr : condition.as_comparison();
  const std::optional<Inequality> inequality = own != nullptr ? inequality_of(*own) : std::nullopt;
  return inequality ? std::optional(Ordering{*inequality}) : std::nullopt;
}

class SeekFinder {
 public:
  // `linked` has the inputs that equalities link to the target, and `neighbours` those that they link directly.
  SeekFinder(const Rel& join, size_t target, std::set<size_t> linked, std::set<size_t> neighbours)
      : join_(join),
        target_(target),
        own_(set_of(join.inputs[target]->cols)),
        linked_(std::move(linked)),
        neighbours_(std::move(neighbours)) {}

  void add(const Expr& conjunct) {
    sources_ = inputs_read_by(join_, conjunct);
    if (sources_.erase(target_) == 0 || sources_.empty()) return;
    const auto any_source = [&](auto test) { return std::ranges::any_of(sources_, test); };
    beside_key_ = any_source([&](size_t input) { return linked_.contains(input); });
    // Comparisons with the clock are moving thresholds.
    if (any_source([&](size_t input) { return is_clock_alias(*join_.inputs[input]); })) return;
    // Where there is a key, the query evaluates the condition only for the pairs that share it.
    if (beside_key_ && conjunct.fragile) return;
    if (const std::optional<Ordering> ordering = ordering_of(conjunct)) return add_ordering(conjunct, *ordering);
    if (is_remote(sources_)) return;
    if (conjunct.equality) return add_equality(*conjunct.equality);
    if (conjunct.form && conjunct.form->is_test()) add_test(conjunct, *conjunct.form);
  }

  // Two limits on one subject make a band, and two on different subjects may make a span.
  Seeks result() {
    for (const Limited& own : limited_) {
      Seek seek = own.seek;
      seek.implied = conditions_of(own.derived);
      seek.kind = own.has_lower && own.has_upper ? Seek::Kind::kBand : Seek::Kind::kHalfLine;
      seek.is_lower = own.has_lower;
      // Beside a key, half of the key's rows are not worth a derived condition or an index on an expression.
      const auto is_other_end = [&](const Limited& other) {
        return other.has_lower != own.has_lower && other.seek.sources == seek.sources;
      };
      const bool ends_interval =
          !seek.subject.stable && seek.subject.hazards.empty() && std::ranges::any_of(limited_, is_other_end);
      const bool is_plain =
          seek.implied.empty() && (ends_interval || (seek.subject.as_column() != 0 && !is_remote(seek.sources)));
      if (seek.kind == Seek::Kind::kBand || !seek.beside_key || is_plain) seeks_.push_back(std::move(seek));
      for (const Limited& other : limited_) add_span(own, other);
    }
    return std::move(seeks_);
  }

 private:
  // A subject, with all the limits that the same sources give it.
  struct Limited {
    Seek seek;
    bool has_lower = false, has_upper = false;
    std::optional<Inequality> direct = {};
    std::vector<Bound> derived = {};
  };

  // Whether equalities link the sources to the target only through other inputs. Then only both ends of an interval
  // are worth a longer index.
  bool is_remote(const std::set<size_t>& sources) const {
    const auto any_in = [&](const std::set<size_t>& inputs) {
      return std::ranges::any_of(sources, [&](size_t source) { return inputs.contains(source); });
    };
    return any_in(linked_) && !any_in(neighbours_);
  }

  Seek seek_for(Seek::Kind kind, const Expr& subject) const {
    return {.kind = kind, .target = target_, .sources = sources_, .subject = subject, .beside_key = beside_key_};
  }

  // Whether an index on `operands[side]` could be searched with the values of the others.
  bool is_separated(const Exprs& operands, size_t side) const {
    for (size_t i = 0; i < operands.size(); ++i) {
      const ColSet reads = operands[i].columns();
      if (i == side ? reads.empty() || !within(reads, own_)
                    : overlaps(reads, own_) || raises_across_inputs(join_, operands[i]))
        return false;
    }
    return operands[side].type != nullptr && !operands[side].type->anonymous;
  }

  std::vector<Bound> derived(const Inequality& inequality) const {
    std::vector<Bound> bounds = solve(inequality, own_);
    std::erase_if(bounds, [&](const Bound& bound) { return raises_across_inputs(join_, bound.condition); });
    return bounds;
  }

  Limited& limit(const Expr& subject, bool is_lower) {
    auto known = std::ranges::find_if(limited_, [&](const Limited& other) {
      return other.seek.sources == sources_ && other.seek.subject.sql() == subject.sql();
    });
    if (known == limited_.end()) known = limited_.insert(known, {seek_for(Seek::Kind::kHalfLine, subject)});
    (is_lower ? known->has_lower : known->has_upper) = true;
    return *known;
  }

  void add_bounds(const std::vector<Bound>& bounds) {
    for (const Bound& bound : bounds) limit(bound.subject, bound.is_lower).derived.push_back(bound);
  }

  void add_ordering(const Expr& conjunct, const Ordering& ordering) {
    const Inequality& inequality = ordering.inequality;
    const Exprs operands{inequality.lesser, inequality.greater};
    const bool is_lower = ordering.greater_by_btree && is_separated(operands, 1);
    const bool direct = is_lower || (ordering.lesser_by_btree && is_separated(operands, 0));
    const Expr& subject = operands[is_lower ? 1 : 0];
    if (!direct || subject.as_column() == 0) {
      const std::vector<Bound> bounds = derived(inequality);
      if (!direct || (!bounds.empty() && bounds[0].subject.as_column() != 0)) return add_bounds(bounds);
    }
    Limited& own = limit(subject, is_lower);
    own.seek.conditions.push_back(conjunct);
    own.direct = inequality;
  }

  void add_equality(const Equality& equality) {
    const Exprs operands{equality.left, equality.right};
    const bool is_key = is_separated(operands, 0) || is_separated(operands, 1);
    const Expr& own = overlaps(equality.left.columns(), own_) ? equality.left : equality.right;
    if (is_key && (!own.form || !join_.inputs[target_]->as<Scan>())) return;
    std::vector<Bound> bounds = derived({equality.left, equality.right});
    std::ranges::copy(derived({equality.right, equality.left}), std::back_inserter(bounds));
    if (!is_key) return add_bounds(bounds);
    if (bounds.size() != 2 || bounds[0].subject.as_column() == 0) return;
    seeks_.push_back(seek_for(Seek::Kind::kShiftedKey, bounds[0].subject));
    seeks_.back().implied = conditions_of(bounds);
  }

  void add_test(const Expr& conjunct, const Form& form) {
    for (size_t i = 0; i < form.sides.size(); ++i) {
      const Form::Side& side = form.sides[i];
      if (!is_separated(form.operands, i)) continue;
      if (form.kind == Form::Kind::kWithin && i == 0) add_bounds(bounds_within(form.operands[0], form.operands[1]));
      if (!side.by_btree && !side.support) continue;
      Seek seek = seek_for(side.by_btree            ? Seek::Kind::kElement
                           : side.support->borrowed ? Seek::Kind::kBorrowed
                                                    : Seek::Kind::kIndexed,
                           form.operands[i]);
      seek.support = side.support;
      side.implied.empty() ? seek.conditions.push_back(conjunct) : seek.implied.push_back(form.filled(side.implied));
      seeks_.push_back(std::move(seek));
    }
  }

  void add_span(const Limited& low, const Limited& high) {
    if (low.has_lower || high.has_upper || !low.direct || !high.direct || low.seek.beside_key ||
        low.seek.sources != high.seek.sources)
      return;
    const std::optional<Span> span = span_of(*low.direct, *high.direct);
    if (!span) return;
    seeks_.push_back({.kind = Seek::Kind::kIndexed,
                      .target = target_,
                      .sources = low.seek.sources,
                      .subject = span->range,
                      .support = span->support,
                      .implied = {span->condition},
                      .is_span = true});
  }

  const Rel& join_;
  const size_t target_;
  const ColSet own_;
  const std::set<size_t> linked_, neighbours_;
  std::set<size_t> sources_;  // of the condition in hand
  bool beside_key_ = false;   // likewise
  std::vector<Limited> limited_;
  Seeks seeks_;
};

// Whether the equalities with the sources, or with the inputs that are linked to those, already find at most one row.
bool is_found_by_key(const Rel& join, const Seek& seek, const std::vector<JoinClass>& classes) {
  const std::set<size_t> known = joined_before(seek.target, seek.sources, classes);
  ColSet keys;
  for (const JoinClass& equal : classes) {
    const Expr* operand = equal.operand_of(seek.target);
    if (operand && std::ranges::any_of(known, [&](size_t source) { return equal.operand_of(source); }))
      keys.insert(operand->as_column());
  }
  const std::optional<ColSet> unique = presumed_key(*join.inputs[seek.target]);
  return unique && within(*unique, keys);
}

}  // namespace

bool has_few_rows(const Rel& rel) {
  constexpr size_t kLargest = 1'000;
  if (rel.constant() || rel.as<Clock>()) return true;
  if (const auto* reduce = rel.as<Reduce>()) return reduce->keys.empty();
  if (const auto* limit = rel.as<Limit>()) return limit->keys.empty() && !limit->count.empty();
  // The size is limited, because there may be exponentially many paths to a node.
  const bool joins = rel.as<Block>() || rel.as<LeftJoin>() || rel.as<Union>();
  return joins && rel.unfolded < kLargest &&
         std::ranges::all_of(rel.inputs, [](const RelPtr& own) { return has_few_rows(*own); });
}

std::set<size_t> inputs_read_by(const Rel& join, const Expr& expr) {
  const ColSet reads = expr.columns();
  std::set<size_t> inputs;
  for (size_t i = 0; i < join.inputs.size(); ++i) {
    if (std::ranges::any_of(join.inputs[i]->cols, [&](Col col) { return reads.contains(col); })) inputs.insert(i);
  }
  return inputs;
}

bool raises_across_inputs(const Rel& join, const Expr& expr) {
  return std::ranges::any_of(expr.hazards, [&](const ColSet& hazard) {
    const auto is_read = [&](const RelPtr& input) { return overlaps(hazard, set_of(input->cols)); };
    return std::ranges::count_if(join.inputs, is_read) > 1;
  });
}

Seeks seeks_of(const Rel& join, const Exprs& conjuncts, const std::vector<JoinClass>& classes) {
  std::map<size_t, std::vector<const Expr*>> candidates;
  for (const Expr& conjunct : conjuncts) {
    const Equality* equality = conjunct.equality.get();
    if (equality && !equality->left.form && !equality->right.form) continue;
    const std::set<size_t> inputs = inputs_read_by(join, conjunct);
    if (inputs.size() < 2) continue;
    for (const size_t input : inputs) candidates[input].push_back(&conjunct);
  }
  Seeks result;
  for (const auto& [target, own] : candidates) {
    checkpoint();
    if (has_few_rows(*join.inputs[target])) continue;
    SeekFinder finder(join, target, linked_inputs({target}, classes), with_neighbours({target}, classes));
    for (const Expr* conjunct : own) finder.add(*conjunct);
    for (Seek& seek : finder.result()) {
      if (!seek.beside_key || !is_found_by_key(join, seek, classes)) result.push_back(std::move(seek));
    }
  }
  std::ranges::stable_sort(result, {}, &Seek::kind);
  return result;
}

std::vector<const Seek*> best_seeks(const Seeks& seeks, size_t target, const std::set<size_t>& known) {
  std::vector<const Seek*> usable;
  for (const Seek& seek : seeks) {
    if (seek.target == target && seek.kind != Seek::Kind::kShiftedKey && std::ranges::includes(known, seek.sources))
      usable.push_back(&seek);
  }
  if (!usable.empty() && usable[0]->kind != Seek::Kind::kHalfLine) return {usable[0]};
  std::erase_if(usable, [](const Seek* seek) { return seek->kind != Seek::Kind::kHalfLine; });
  // The two ends of an interval say more than any other two limits.
  for (auto first = usable.begin(); first != usable.end(); ++first) {
    const auto second = std::find_if(first + 1, usable.end(), [&](const Seek* other) {
      return other->is_lower != (*first)->is_lower && other->subject.type->scale == (*first)->subject.type->scale;
    });
    if (second != usable.end()) return {*first, *second};
  }
  usable.resize(std::min<size_t>(usable.size(), 2));
  return usable;
}

}  // namespace ivm::optimize
