#include "explain/query_listing.hpp"

#include <algorithm>
#include <sstream>

#include "algebra/carried.hpp"
#include "optimize/keys.hpp"
#include "render/queries.hpp"
#include "render/windows.hpp"

namespace ivm::explain {
using namespace algebra;
using plan::Strategy;

namespace {

void add_sql(Strings& lines, const std::string& sql) {
  std::istringstream text(readable(sql));
  for (std::string line; std::getline(text, line);) lines.push_back("    " + line);
}

std::vector<render::KeyedQuery> queries_of_groups(const Rel& rel, const render::Queries& queries) {
  const auto& reduce = std::get<Reduce>(rel.op);
  const render::NullKeys no_nulls(reduce.keys.size() + 1);
  std::vector<render::KeyedQuery> result;
  if (std::ranges::any_of(reduce.aggregates, optimize::is_rescanned)) result.push_back(queries.rescan(rel, no_nulls));
  for (size_t i = 0; i < reduce.aggregates.size(); ++i) {
    const Aggregate& aggregate = reduce.aggregates[i];
    if (optimize::has_inverse(aggregate) || optimize::is_rescanned(aggregate)) continue;
    result.push_back(aggregate.kind == Aggregate::Kind::kPercentile
                         ? queries.walk(rel, i, render::Direction::kUp, no_nulls)
                         : queries.members(rel, i, aggregate.source, no_nulls));
  }
  return result;
}

Strings queries_of(const plan::Step& step, const render::Queries& queries, const Names& names) {
  const Rel& rel = *step.rel;
  const render::NullKeys no_nulls(plan::keys_of(rel).size());
  Strings lines;
  const auto add_rereading = [&](const render::KeyedQuery& query) {
    lines.push_back(no_nulls.empty()
                        ? "  For any change:"
                        : "  For the values of " + as_key(names.keys(rel)) + " in " + render::argument_name(0) + ":");
    add_sql(lines, query.resumed.empty() ? query.per_key : query.resumed);
  };
  switch (step.strategy) {
    case Strategy::kCapture:
    case Strategy::kTick:
    case Strategy::kFeedback:
    case Strategy::kConcatenate:
    case Strategy::kAccumulate:
    case Strategy::kRecursionByCounting:
    case Strategy::kRecursionByDRed:
      break;
    case Strategy::kFilter:
    case Strategy::kExpand:
    case Strategy::kRepeat:
    case Strategy::kJoin:
    case Strategy::kOuterJoin:
    case Strategy::kLookupJoin:
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        if (step.inputs[i] == plan::kConstant) continue;
        Strings columns;
        for (const Col col : rel.inputs[i]->cols) columns.push_back(name_of(col) + " = " + names.of(Expr::column(col)));
        columns.push_back(render::weight_name(i) + " = weight");
        lines.push_back("  For the change of step " + std::to_string(step.inputs[i]) + " in " +
                        render::argument_name(i) + " (" + listed(columns) + "):");
        uint64_t moved = 0;
        for (size_t t = 0; t < step.thresholds.size(); ++t) {
          if (step.thresholds[t].bounds_input != i) continue;
          moved = uint64_t{1} << t;
          lines.back().pop_back();
          lines.back() +=
              ", with the old and the new bounds in " + render::argument_name(render::move_argument(step, t)) + ":";
        }
        for (const render::Stage& stage : queries.delta(step, render::InputSet{1} << i, {.moved = moved}))
          add_sql(lines, stage.sql);
      }
      break;
    case Strategy::kAccumulateExtremes:
    case Strategy::kRecomputeGroups:
      for (const render::KeyedQuery& query : queries_of_groups(rel, queries)) add_rereading(query);
      break;
    case Strategy::kSweepWindow:
      if (const std::string sql = render::frame_values(rel); !sql.empty()) {
        lines.push_back("  For the rows around a change, in order in " + render::argument_name(0) + ":");
        add_sql(lines, sql);
      }
      break;
    case Strategy::kRecomputePartitions:
    case Strategy::kRecomputeFirstRows:
    case Strategy::kRecomputeAll:
      add_rereading(queries.rescope(rel, no_nulls));
      break;
  }
  return lines;
}

}  // namespace

Strings list_queries(const plan::Plan& plan, const Names& names, std::map<int, std::string> backing_tables) {
  for (int position = 0; position < std::ssize(plan.steps); ++position) {
    if (plan.steps[position].stored) backing_tables.emplace(position, "stored_step_" + std::to_string(position));
  }
  const render::Queries queries(plan, std::move(backing_tables));
  Strings lines;
  for (int position = 0; position < std::ssize(plan.steps); ++position) {
    const Strings own = queries_of(plan.steps[position], queries, names);
    if (own.empty()) continue;
    lines.push_back("Step " + std::to_string(position) + ": " + names.step(position));
    lines.insert(lines.end(), own.begin(), own.end());
  }
  return lines;
}

}  // namespace ivm::explain
