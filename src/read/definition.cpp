#include "read/definition.hpp"

#include "catalog/frozen.hpp"
#include "maintain/commit.hpp"
#include "maintain/errors.hpp"
#include "pg/compat.hpp"
#include "pg/receiver.hpp"
#include "query/execution.hpp"
#include "read/function_calls.hpp"

namespace ivm::read {
namespace {

ParamListInfo values_of(std::span<const Parameter> parameters) {
  ParamListInfo values = pg::call(makeParamList, static_cast<int>(parameters.size()));
  for (size_t i = 0; i < parameters.size(); ++i)
    values->params[i] = {parameters[i].value.datum, parameters[i].value.null, PARAM_FLAG_CONST, parameters[i].type};
  return values;
}

// Returns the view's stored query tree. Printing and parsing it again would rename columns, which would show in JSON
// values.
Query* definition_of(Relation view) {
  Query* query = pg::stored_query(view);
  // Before PostgreSQL 16, a rule has two range table entries for its own relation, which nothing reads.
  for (int i = 0; i < list_length(query->rtable); ++i) {
    if (list_nth_node(RangeTblEntry, query->rtable, i)->relid != RelationGetRelid(view)) continue;
    pg::call([&] {
      RangeTblEntry* unused = makeNode(RangeTblEntry);
      unused->rtekind = RTE_RESULT;
      unused->eref = makeAlias("unused", NIL);
      lfirst(list_nth_cell(query->rtable, i)) = unused;
    });
  }
  pg::call(AcquireRewriteLocks, query, true, false);
  return query;
}

std::string sql_of(Oid view, From from, const Filter& filter) {
  std::string names;
  for (int i = 1, count = pg::class_row(view).value().relnatts; i <= count; ++i)
    names += (i > 1 ? ", c" : "(c") + std::to_string(i);
  if (!names.empty()) names += ")";
  std::string rows = "TABLE " + pg::relation_sql(view);
  if (from == From::kStoredRowsWithSystemColumns)
    rows = "SELECT *, ctid, xmin, xmax, cmin FROM " + pg::relation_sql(view);
  if (from == From::kReevaluatedRows) {
    const catalog::ViewPtr own = catalog::load_view(view);
    const algebra::Exprs outputs(own->pervasive_reads.outputs.begin(), own->pervasive_reads.outputs.end());
    rows = "SELECT " + algebra::join(outputs, ", ").sql() + " FROM " + pg::relation_sql(view) + " stored" + names;
  }
  return "SELECT * FROM (" + rows + ") v" + names + filter.where;
}

PlannedStmt* plan_of(Oid view, From from, const std::string& sql, ParamListInfo values) {
  std::vector<Oid> types(values->numParams);
  for (size_t i = 0; i < types.size(); ++i) types[i] = values->params[i].ptype;
  Query* query = nullptr;
  {
    const pg::WithSettings portable(pg::portable_settings());
    query = pg::analyze(sql, nullptr, types);
  }
  if (from == From::kQuery)
    linitial_node(RangeTblEntry, query->rtable)->subquery = definition_of(pg::Table(view, AccessShareLock));
  const bool stored = from != From::kQuery && from != From::kView;
  const int options = stored ? query::kPlanStoredRows : 0;
  return pg::call(
      [&] { return pg_plan_query(linitial_node(Query, QueryRewrite(query)), sql.c_str(), options, values); });
}

Cost as_owner(const catalog::View& view, pg::Callback<Cost()> work) {
  const pg::Arena memory;
  const pg::Use own(memory);
  Cost cost = 0;
  maintain::with_redacted_errors(view, "read", [&] {
    const maintain::AsOwner owner(view);
    cost = work();
  });
  return cost;
}

// Runs under the active snapshot.
Cost run(Oid view, From from, const Filter& filter, pg::Callback<void(TupleTableSlot*)> consume) {
  ParamListInfo values = values_of(filter.parameters);
  const std::string sql = sql_of(view, from, filter);
  pg::Receiver receiver(consume);
  PlannedStmt* planned = plan_of(view, from, sql, values);
  pg::call([&] {
    QueryDesc* running =
        CreateQueryDesc(planned, sql.c_str(), GetActiveSnapshot(), InvalidSnapshot, &receiver, values, nullptr, 0);
    ExecutorStart(running, 0);
    pg::run_executor(running);
    ExecutorFinish(running);
    ExecutorEnd(running);
    FreeQueryDesc(running);
  });
  return planned->planTree->total_cost;
}

}  // namespace

rows::ShapePtr shape_of(Oid view) { return rows::make_shape(rows::columns_of(pg::Table(view, AccessShareLock))); }

Cost cost_as_owner(const catalog::View& view, From from, const Filter& filter) {
  return as_owner(view, [&] {
    // The planner calls a STABLE function to estimate a condition.
    const PlannedStmt* planned = nullptr;
    with_functions_as_inlined(
        view, [&] { planned = plan_of(view.oid, from, sql_of(view.oid, from, filter), values_of(filter.parameters)); });
    return planned->planTree->total_cost;
  });
}

Cost run_as_owner(const catalog::View& view, From from, const Filter& filter, Snapshot snapshot,
                  pg::Callback<void(TupleTableSlot*)> consume) {
  return as_owner(view, [&] {
    Cost cost = 0;
    // Such a snapshot would miss frozen rows. It gets the present instead, as after REFRESH of an ordinary view.
    const bool too_old = from == From::kQuery && catalog::is_frozen_after(view.oid, snapshot);
    pg::call(PushActiveSnapshot, too_old ? pg::call(GetLatestSnapshot) : snapshot);
    with_functions_as_inlined(view, [&] { cost = run(view.oid, from, filter, consume); });
    pg::call(PopActiveSnapshot);
    return cost;
  });
}

}  // namespace ivm::read
