// Three small SQL functions. ivm.counts returns the rows of a view with their numbers of derivations, ivm.counters
// supplies the counters of ivm.views, and ivm.execute runs a statement through the rewriter in client/.
#include "catalog/access.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "client/rewriter.hpp"
#include "maintain/commit.hpp"
#include "operators/program.hpp"
#include "pg/compat.hpp"
#include "read/definition.hpp"
#include "rows/results.hpp"

using namespace ivm;

IVM_FUNCTION(ivm_counts) {
  const catalog::ViewPtr view = catalog::readable_view(PG_GETARG_OID(0), catalog::Unpopulated::kRefused);
  // Only the owner may see the counts, because they can reveal more than the view does, such as the size of a group.
  catalog::check_owner(view->oid);
  if (!view->stores) {
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "a backing table of " + pg::relation_label(view->oid) + " is missing", catalog::refresh_hint(view->oid));
  }
  const rows::ShapePtr shape = read::shape_of(view->oid);
  const rows::Grouping grouping = rows::Grouping::rows(*shape, shape->all());
  rows::Grouper grouper(*shape, grouping);
  {
    const pg::TransientLocks locks;
    const maintain::AsOwner owner(*view);
    const std::string sql = operators::Program::of(*view).queries.derivations().value_or("SELECT *, 1::bigint FROM " +
                                                                                         pg::relation_sql(view->oid));
    query::Statement(*view, sql, shape).run({}, [&](rows::Row row, int64 count) { grouper.add(row, count); });
  }
  rows::TupleList result(fcinfo, *shape);
  grouper.drain([&](std::span<rows::Group> groups) {
    for (const rows::Group& group : groups) result.add(group.key, group.weight);
  });
  return 0;
}

IVM_FUNCTION(ivm_counters) {
  const Oid oid = PG_GETARG_OID(0);
  // ivm.views may come across a view that has just been dropped.
  if (!pg::class_row(oid)) PG_RETURN_NULL();
  catalog::check_incremental(oid);
  const monitor::Tally tally = monitor::read_counters(oid);
  std::array<Datum, monitor::kCounters> values{};
  std::array<bool, monitor::kCounters> nulls{};
  std::transform(tally.begin(), tally.end(), values.begin(), [](int64 count) { return Int64GetDatum(count); });
  Interval time{tally[monitor::kMicroseconds], 0, 0};
  values[monitor::kMicroseconds] = PointerGetDatum(&time);
  return rows::make_result(fcinfo, {values.data(), nulls.data()});
}

IVM_FUNCTION(ivm_recomputed_steps) {
  const Oid oid = PG_GETARG_OID(0);
  if (!pg::class_row(oid)) PG_RETURN_NULL();
  catalog::check_incremental(oid);
  return Int64GetDatum(monitor::read_counters(oid)[monitor::kRecomputedSteps]);
}

IVM_FUNCTION(ivm_execute) {
  const std::string sql = client::rewrite(rows::contents(PG_GETARG_DATUM(0)), standard_conforming_strings);
  if (pg::execute(sql) < 0) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, "ivm.execute cannot control transactions or copy to or from the client",
              "Run statements such as BEGIN, COMMIT and COPY directly, outside ivm.execute.");
  }
  return 0;
}
