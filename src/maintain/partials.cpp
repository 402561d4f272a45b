// A cut pays if a dimension row has many facts, and far fewer partial groups. The planner's statistics know neither the
// number of months in a column of times, nor which columns go together. So both numbers are counted in a sample, which
// for a small table is all of it.
#include "maintain/partials.hpp"

#include <cmath>

#include "algebra/sql.hpp"
#include "maintain/as_owner.hpp"
#include "optimize/partial_aggregates.hpp"
#include "query/statement.hpp"

namespace ivm::maintain {
namespace {

using algebra::Expr;

constexpr int kSampledFacts = 30'000;
constexpr double kLeastReduction = 8;
constexpr size_t kMostCuts = 16;
// Sampling may cost as much as the view's query, and this much more, in the planner's units.
constexpr double kSpareSamplingCost = 5'000;
constexpr double kMostCountingCost = 100;

// The facts and the partial groups of a dimension row. Each row counts by its facts, so a few large ones are not lost
// among many small ones.
struct FanOut {
  double facts = 0, groups = 0;
  bool is_whole = true;  // the sample had all facts
};

// Whether the node reads a subquery whose number of rows the planner can only guess.
bool has_guessed_size(const algebra::RelPtr& root) {
  return std::ranges::any_of(algebra::bottom_up(root), [](const algebra::RelPtr& rel) {
    const auto* reduce = rel->as<algebra::Reduce>();
    return (reduce != nullptr && !reduce->scalar) || rel->as<algebra::Window>() || rel->as<algebra::Limit>() ||
           rel->as<algebra::Fixpoint>();
  });
}

class CutChooser {
 public:
  explicit CutChooser(const catalog::View& view) : view_(view), builder_(view.plan.columns), writer_(builder_) {}

  optimize::ChosenCuts run() {
    algebra::RelPtr root = view_.plan.unsplit;
    optimize::ChosenCuts chosen;
    while (chosen.size() < kMostCuts) {
      const std::vector<optimize::Cut> cuts = optimize::cuts_of(root);
      std::set<int> ungated;
      const auto skips_gate = [&](int dimension, const algebra::RelPtr& rows) {
        return keeps_most_rows(rows) && ungated.insert(dimension).second;
      };
      const auto cut = std::ranges::find_if(cuts, [&](const optimize::Cut& own) {
        if (tried_.contains(identity_of(own))) return false;
        ungated.clear();
        context_.avoids_loops = has_guessed_size(own.reduce->inputs[0]);
        const std::optional<optimize::Split> split = optimize::split_at(root, own, skips_gate, builder_);
        if (!split) return false;
        tried_.insert(identity_of(own));
        if (!pays(*split)) return false;
        root = split->root;
        return true;
      });
      if (cut == cuts.end()) break;
      chosen.push_back({static_cast<int>(cut - cuts.begin()), std::move(ungated)});
    }
    return chosen;
  }

 private:
  // A cut of another Reduce comes up again after each split, and is not sampled twice.
  using Identity = std::tuple<algebra::Cols, std::vector<size_t>, std::set<size_t>>;
  static Identity identity_of(const optimize::Cut& cut) { return {cut.reduce->cols, cut.path, cut.facts}; }

  query::Statement statement(const Expr& sql, size_t columns = 0) const {
    return {view_, sql.sql(), rows::make_shape(std::vector<rows::Column>(columns, {FLOAT8OID}))};
  }

  Expr rows_of(const algebra::Rel& rel) const { return "SELECT 1::bigint FROM " + writer_.from(rel); }

  double estimated_groups(const algebra::Rel& facts, const algebra::Cols& keys) {
    return statement(rows_of(facts) + " GROUP BY " + algebra::list_of(keys)).estimated_rows(context_, {});
  }

  // A small table may never have been analyzed, but it is quick to count. That must not raise an error for a row that
  // the view's query never reaches.
  double size_of(const algebra::RelPtr& rel) {
    const bool may_fail = std::ranges::any_of(algebra::bottom_up(rel), [](const algebra::RelPtr& node) {
      return std::ranges::any_of(algebra::expressions_of(node->op), &Expr::fails_in_practice);
    });
    query::Statement all = statement(rows_of(*rel));
    if (may_fail || all.cost(context_, {}) > kMostCountingCost) return all.estimated_rows(context_, {});
    double count = 0;
    all.run(context_, {}, [&](rows::Row /*row*/, int64 /*weight*/) { ++count; });
    return count;
  }

  // Whether a dimension's filters keep half of its largest table, so that a gate would save at most half of the groups.
  bool keeps_most_rows(const algebra::RelPtr& dimension) {
    double largest = 1;
    for (const algebra::RelPtr& rel : algebra::bottom_up(dimension)) {
      if (rel->as<algebra::Scan>()) largest = std::max(largest, size_of(rel));
    }
    return 2 * size_of(dimension) >= largest;
  }

  // What it costs to compute the aggregates that have a cut. Unlike the rest of the view, they never read its clock,
  // which has no value yet.
  double cost_of_aggregates() {
    std::set<algebra::RelPtr> seen;
    query::Context ordinary;
    double cost = 0;
    for (const optimize::Cut& cut : optimize::cuts_of(view_.plan.unsplit)) {
      if (seen.insert(cut.reduce).second) cost += statement(rows_of(*cut.reduce)).cost(ordinary, {});
    }
    return cost;
  }

  bool can_afford(query::Statement& sample) {
    if (!budget_) budget_ = cost_of_aggregates() + kSpareSamplingCost;
    // Without the penalty for each nested loop that the plan cannot avoid, such as that with a subquery of one row.
    const double cost = std::fmod(sample.cost(context_, {}), disable_cost);
    if (cost > *budget_) return false;
    *budget_ -= cost;
    return true;
  }

  std::optional<FanOut> sample(const algebra::Rel& facts, const algebra::Cols& keys, const algebra::Cols& join_keys) {
    const Expr first =
        "SELECT " + algebra::list_of(keys) + " FROM " + writer_.from(facts) + " LIMIT " + std::to_string(kSampledFacts);
    const Expr groups = "SELECT *, pg_catalog.count(*)::float8 AS n FROM " + algebra::from_item(first, keys) +
                        " GROUP BY " + algebra::list_of(keys);
    const Expr rows = "SELECT pg_catalog.sum(n) AS f, pg_catalog.count(*) AS g FROM (" + groups + ") groups GROUP BY " +
                      algebra::list_of(join_keys);
    query::Statement query = statement(
        "SELECT pg_catalog.sum(f * f) / pg_catalog.sum(f), pg_catalog.sum(f * g) / pg_catalog.sum(f), "
        "pg_catalog.sum(f)::bigint FROM (" +
            rows + ") dimension HAVING pg_catalog.count(*) > 0",
        2);
    if (!can_afford(query)) return std::nullopt;
    std::optional<FanOut> result;
    query.run(context_, {}, [&](rows::Row row, int64 count) {
      result = {DatumGetFloat8(row.values[0]), DatumGetFloat8(row.values[1]), count < kSampledFacts};
    });
    return result;
  }

  bool pays(const optimize::Split& split) {
    const double least = pg::config().partial_fan_out;
    if (least == 0) return true;
    const algebra::Rel& facts = *split.partial->inputs[0];
    const algebra::Cols keys = algebra::columns_of(split.partial->as<algebra::Reduce>()->keys);
    return std::ranges::any_of(split.join_keys, [&](const algebra::Cols& join_keys) {
      const std::optional<FanOut> found = sample(facts, keys, join_keys);
      if (!found) return false;
      const double reduction = found->facts / found->groups;
      if (found->facts >= least && reduction >= kLeastReduction) return true;
      if (found->is_whole) return false;
      // The sample has only some of each row's facts, so it understates both the fan-out and the reduction.
      const double all = statement(rows_of(facts)).estimated_rows(context_, {});
      const double fan_out = all / estimated_groups(facts, join_keys);
      return fan_out >= least && ((reduction >= 2 && fan_out / found->groups >= kLeastReduction) ||
                                  all / estimated_groups(facts, keys) >= kLeastReduction);
    });
  }

  const catalog::View& view_;
  algebra::Builder builder_;
  const algebra::SqlWriter writer_;
  query::Context context_;
  std::optional<double> budget_;
  std::set<Identity> tried_;
};

}  // namespace

optimize::ChosenCuts choose_partial_aggregates(const catalog::View& view) {
  if (!view.plan.unsplit || optimize::cuts_of(view.plan.unsplit).empty()) return {};
  const pg::LatestSnapshot snapshot;
  const AsOwner owner(view);
  return CutChooser(view).run();
}

}  // namespace ivm::maintain
