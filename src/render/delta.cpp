// The delta rules of the operators that keep no state. Only the new rows of an input can be read, so its old rows are
// written as "new minus delta". The join is then distributed over that difference, because a join to a union of the two
// would scan the table.
#include <algorithm>
#include <bit>
#include <limits>

#include "optimize/branches.hpp"
#include "render/crossing.hpp"
#include "render/queries.hpp"

namespace ivm::render {
using namespace algebra;

namespace {

// With k changed inputs a join's delta has 2^k - 1 terms, so more than this many are taken in stages.
constexpr int kChangedPerStage = 3;

bool has(InputSet set, size_t input) { return ((set >> input) & 1U) != 0; }

}  // namespace

// d(R1 x ... x Rn) is the sum, over the non-empty sets S of changed inputs, of the join that has the deltas of S
// and the new state of the rest, with the sign (-1)^(|S|+1).
class JoinDelta {
 public:
  JoinDelta(const Queries& queries, const plan::Step& step, InputSet changed, DeltaOptions options)
      : queries_(queries),
        step_(step),
        rel_(*step.rel),
        block_(std::get<Block>(rel_.op)),
        changed_(changed),
        batch_(options.batch),
        changes_first_(options.changes_first),
        keyed_(options.moved == 0 ? options.keyed : nullptr),
        moved_(options.moved) {}

  std::vector<Stage> stages() const {
    // The terms pair rows that never existed together, such as a deleted order and a new item. An expression that might
    // raise an error for such a pair goes into a last stage, which runs after those pairs have cancelled.
    Exprs early, late;
    for (const Expr& conjunct : block_.conjuncts)
      (raises_for_pairs(conjunct) && !is_needed_early(conjunct) ? late : early).push_back(conjunct);
    const bool wait =
        !late.empty() || std::any_of(block_.outputs.begin(), block_.outputs.end(), [&](const Expr& output) {
          return raises_for_pairs(output) || (output.partial && std::popcount(changed_) > 1);
        });
    std::vector<Stage> result;
    InputSet done = 0;
    Cols carried;
    for (const InputSet group : groups()) {
      const bool last = static_cast<size_t>(std::popcount(done | group)) == rel_.inputs.size();
      const ColSet visible = columns_in(done | group);
      ColSet needed = columns_of(block_.outputs);
      needed.merge(columns_of(late));
      for (const Expr& conjunct : early) {
        if (!within(conjunct.columns(), visible)) needed.merge(conjunct.columns());
      }
      Cols cols;
      std::copy_if(needed.begin(), needed.end(), std::back_inserter(cols),
                   [&](Col col) { return visible.contains(col); });
      const bool finish = last && !wait;
      const Exprs outputs = finish ? block_.outputs : queries_.columns().refs(cols);
      result.push_back({terms(done, carried, group, early, outputs, wait).sql(), finish ? rel_.cols : cols});
      done |= group;
      carried = cols;
    }
    if (wait) {
      const size_t previous = rel_.inputs.size();
      const Expr query = select_weighted(block_.outputs, weight_name(previous)) + " FROM " +
                         delta_item(previous, carried) + where(late);
      result.push_back({query.sql(), rel_.cols});
    }
    return result;
  }

 private:
  enum class Links { kEqualities, kAny };

  ColSet columns_in(InputSet inputs) const {
    ColSet result;
    for (size_t i = 0; i < rel_.inputs.size(); ++i) {
      if (has(inputs, i)) result.merge(set_of(rel_.inputs[i]->cols));
    }
    return result;
  }

  bool raises_for_pairs(const Expr& expr) const {
    // In a CASE or an OR, one input may decide whether the subexpression that reads another is evaluated at all. So all
    // columns of such an expression count together.
    const std::vector<ColSet> hazards = expr.partial && !expr.equality ? std::vector{expr.columns()} : expr.hazards;
    return std::any_of(hazards.begin(), hazards.end(), [&](const ColSet& hazard) {
      int sides = 0;
      for (size_t i = 0; i < rel_.inputs.size(); ++i) {
        sides += has(changed_, i) && overlaps(hazard, set_of(rel_.inputs[i]->cols)) ? 1 : 0;
      }
      return sides > 1;
    });
  }

  // Whether every row would be paired with every other without the condition. With an input of few rows that is
  // bearable, and a bound such as `total / n` then fails only if the query compares a row with it.
  bool is_needed_early(const Expr& conjunct) const {
    const auto is_small = [&](size_t input) { return optimize::has_few_rows(*rel_.inputs[input]); };
    return step_.search && step_.search->finds_rows_by(conjunct) &&
           !(conjunct.partial && std::ranges::any_of(optimize::inputs_read_by(rel_, conjunct), is_small));
  }

  // Whether a condition joins the input to just some of the `placed` ones. `a.k = b.k AND b.k = c.k` does not join a to
  // c in a stage that lacks b.
  bool is_joined(size_t input, InputSet placed, Links links) const {
    return std::ranges::any_of(block_.conjuncts, [&](const Expr& conjunct) {
      if (links == Links::kEqualities && !conjunct.equality) return false;
      std::set<size_t> read = optimize::inputs_read_by(rel_, conjunct);
      return read.erase(input) != 0 && !read.empty() &&
             std::ranges::all_of(read, [&](size_t other) { return has(placed, other); });
    });
  }

  // Splits the inputs into stages, each of which extends the join so far along its conditions.
  std::vector<InputSet> groups() const {
    const size_t count = rel_.inputs.size();
    if (std::popcount(changed_) == 1) return {~InputSet{0} >> (std::numeric_limits<InputSet>::digits - count)};
    std::vector<InputSet> result{0};
    InputSet placed = 0;
    const int changes = std::popcount(changed_);
    if (changes_first_ && changes > 1 && changes <= kChangedPerStage && static_cast<size_t>(changes) < count) {
      placed = InputSet{1} << std::countr_zero(changed_);
      for (size_t i = 0; i < count * kChangedPerStage; ++i) {
        if (has(changed_, i % count) && is_joined(i % count, placed, Links::kEqualities))
          placed |= InputSet{1} << (i % count);
      }
      if (std::exchange(placed, 0) == changed_) return {changed_, ((InputSet{1} << count) - 1) & ~changed_};
    }
    // The bounds of a threshold come last, so that the rows which they are compared with are in their stage.
    InputSet bounds = 0;
    for (size_t i = 0; i < step_.thresholds.size(); ++i)
      bounds |= has(moved_, i) ? InputSet{1} << step_.thresholds[i].bounds_input : 0;
    const InputSet first = (changed_ & ~bounds) != 0 ? changed_ & ~bounds : changed_;
    for (int room = kChangedPerStage; static_cast<size_t>(std::popcount(placed)) < count;) {
      size_t next = placed == 0 ? static_cast<size_t>(std::countr_zero(first)) : count;
      for (size_t i = 0; i < count && next == count; ++i) {
        if (!has(placed, i) && is_joined(i, placed, Links::kEqualities)) next = i;
      }
      for (size_t i = 0; i < count && next == count; ++i) {
        if (!has(placed | bounds, i) && is_joined(i, placed, Links::kAny)) next = i;
      }
      if (next == count) next = static_cast<size_t>(std::countr_one(placed | bounds));
      if (next == count) next = static_cast<size_t>(std::countr_one(placed));
      if (has(changed_, next) && room-- == 0) {
        result.push_back(0);
        room = kChangedPerStage - 2;  // the stage before and this input take two places
      }
      result.back() |= InputSet{1} << next;
      placed |= InputSet{1} << next;
    }
    return result;
  }

  // If U is unique in the key of the join, (U - dU) x dR is U x (dR without the keys of dU) - (removals of dU) x dR.
  // This is "dR without the keys of dU". The planner cannot know how few rows that leaves, so OFFSET 0 keeps it from
  // looking up all of dR in U first.
  Expr with_other_keys(const Exprs& conjuncts) const {
    const Cols& cols = rel_.inputs[keyed_->other]->cols;
    Exprs filters;
    std::copy_if(conjuncts.begin(), conjuncts.end(), std::back_inserter(filters), [&](const Expr& conjunct) {
      return conjunct.hazards.empty() && within(conjunct.columns(), set_of(cols));
    });
    filters.push_back("NOT EXISTS (SELECT FROM " + delta_item(keyed_->unique, rel_.inputs[keyed_->unique]->cols) +
                      where(keyed_->equalities) + ")");
    return "(SELECT * FROM " + delta_item(keyed_->other, cols) + where(filters) + " OFFSET 0) " + kSifted;
  }

  // Input i of the term that has the deltas of `set`, without the rows whose pairs with the old and the new bounds of a
  // threshold cancel. An earlier stage's result has the columns `cols`.
  Expr restricted(Expr item, size_t i, InputSet set, const Cols& cols) const {
    for (size_t t = 0; t < step_.thresholds.size(); ++t) {
      const optimize::Threshold& threshold = step_.thresholds[t];
      if (!has(moved_, t) || !has(set, threshold.bounds_input) || !within(threshold.subject_columns(), set_of(cols)))
        continue;
      Exprs filters = i == threshold.subjects_input ? threshold.subjects_filters : Exprs();
      for (const optimize::Threshold::Key& key : threshold.keys) filters.push_back(key.equality);
      item = crossing_rows(step_, t, item, cols, has(set, i) ? weight_name(i) : "", queries_.conditions(filters));
    }
    return item;
  }

  // If the input has bounds without a key that have moved, a visible column that they are compared with. Otherwise 0.
  Col subject_for_bounds(size_t input, const ColSet& visible) const {
    for (size_t t = 0; t < step_.thresholds.size(); ++t) {
      const Col col = *step_.thresholds[t].tests[0].subject().columns().begin();
      if (has(moved_, t) && step_.thresholds[t].keys.empty() && step_.thresholds[t].bounds_input == input &&
          visible.contains(col))
        return col;
    }
    return 0;
  }

  // Makes the server join the item after the one that has the column. It would otherwise find the crossing rows twice,
  // for the old bounds and for the new.
  static Expr joined_after(Col col, const Expr& item, size_t input) {
    return "LATERAL (SELECT *, " + Expr::column(col) + " AS unused FROM " + item + " OFFSET 0) bounds" +
           std::to_string(input);
  }

  // One stage. The inputs of earlier stages act as one more changed input, whose delta is the previous result.
  Expr terms(InputSet done, const Cols& carried, InputSet group, const Exprs& conjuncts, const Exprs& outputs,
             bool uniform) const {
    const size_t previous = rel_.inputs.size();
    const InputSet deltas = (group & changed_) | (done != 0 ? InputSet{1} << previous : 0);
    const ColSet visible = columns_in(done | group), earlier = columns_in(done);
    Exprs result;
    for (InputSet set = deltas; set != 0; set = (set - 1) & deltas) {
      Exprs items, last_items, weights, applied;
      JoinTerm term{.tables = 0, .deltas = set, .columns = ColSet(), .batch = batch_, .uniform = uniform};
      const bool keyed = keyed_ != nullptr && has(deltas, keyed_->unique) && has(set, keyed_->other);
      if (keyed && has(set, keyed_->unique)) applied.emplace_back(weight_name(keyed_->unique) + " < 0");
      for (size_t i = 0; i <= previous; ++i) {
        if (has(set, i)) {
          const bool sifted = keyed && i == keyed_->other && !has(set, keyed_->unique);
          const Cols& cols = i == previous ? carried : rel_.inputs[i]->cols;
          const Expr item = sifted ? with_other_keys(conjuncts) : restricted(delta_item(i, cols), i, set, cols);
          const Col subject = subject_for_bounds(i, visible);
          subject == 0 ? items.push_back(item) : last_items.push_back(joined_after(subject, item, i));
          weights.emplace_back(weight_name(i));
          term.columns->merge(set_of(cols));
        } else if (has(group, i) || (has(done, i) && !has(set, previous))) {
          items.push_back(restricted(queries_.from(*rel_.inputs[i]), i, set, rel_.inputs[i]->cols));
          term.tables |= InputSet{1} << i;
          term.columns->merge(set_of(rel_.inputs[i]->cols));
        }
      }
      items.insert(items.end(), last_items.begin(), last_items.end());
      for (const Expr& conjunct : conjuncts) {
        const ColSet reads = conjunct.columns();
        if (within(reads, visible) && !(has(set, previous) && within(reads, earlier))) applied.push_back(conjunct);
      }
      const Expr weight = (weights.size() % 2 == 0 ? "- " : "") + join(weights, " * ");
      for (const Exprs& conditions : queries_.alternatives(step_, applied, term))
        result.push_back(select_weighted(outputs, weight) + " FROM " + join(items, ", ") + where(conditions));
    }
    return join(result, "\nUNION ALL ");
  }

  const Queries& queries_;
  const plan::Step& step_;
  const Rel& rel_;
  const Block& block_;
  InputSet changed_;
  bool batch_, changes_first_;
  const plan::KeyedJoin* keyed_;
  uint64_t moved_;
};

std::vector<Stage> Queries::delta(const plan::Step& step, InputSet changed, DeltaOptions options) const {
  const Rel& rel = *step.rel;
  if (rel.as<Block>()) return JoinDelta(*this, step, changed, options).stages();
  if (pick_of(rel) != nullptr) return lookup_join_delta(step, changed, options);
  if (rel.as<LeftJoin>()) return left_join_delta(step, changed, options.batch);
  const Exprs outputs = columns().refs(rel.cols);
  const Expr input = " FROM " + delta_item(0, rel.inputs[0]->cols);
  if (const auto* repeat = rel.as<Repeat>()) {
    const Expr times = Expr::column(repeat->times);
    return {{(select_weighted(outputs, "w0 * " + times) + input + " WHERE " + times + " > 0").sql(), rel.cols}};
  }
  const Expr query = select_weighted(outputs, "w0") + input + (std::get<Apply>(rel.op).outer ? " LEFT" : "") +
                     " JOIN LATERAL " + from(*rel.inputs[1]) + " ON true";
  return {{query.sql(), rel.cols}};
}

}  // namespace ivm::render
