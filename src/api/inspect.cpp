// ivm.explain, ivm.counts, ivm.counters and ivm.execute.
#include "api/inspect.hpp"

#include "catalog/advice.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "client/rewriter.hpp"
#include "maintain/commit.hpp"
#include "maintain/program.hpp"
#include "pg/compat.hpp"
#include "read/definition.hpp"
#include "render/explain.hpp"

namespace ivm::api {

void check_incremental(Oid oid) {
  if (catalog::is_incremental(oid)) return;
  const std::string name = pg::class_row(oid) ? pg::relation_label(oid) : "relation " + std::to_string(oid);
  pg::raise(ERRCODE_WRONG_OBJECT_TYPE, name + " is not an incremental view");
}

void check_may_write(const char* function) {
  pg::call(PreventCommandIfReadOnly, function);
  pg::call(PreventCommandIfParallelMode, function);
}

Datum make_result(FunctionCallInfo call, pg::Row row) {
  return pg::call([&] {
    TupleDesc columns = nullptr;
    get_call_result_type(call, nullptr, &columns);
    return HeapTupleGetDatum(
        heap_form_tuple(BlessTupleDesc(columns), const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls)));
  });
}

void add_result(FunctionCallInfo call, pg::Row row) {
  const auto& result = *reinterpret_cast<ReturnSetInfo*>(call->resultinfo);
  pg::call(tuplestore_putvalues, result.setResult, result.setDesc, const_cast<Datum*>(row.values),
           const_cast<bool*>(row.nulls));
}

void add_counted(FunctionCallInfo call, TupleDesc columns, pg::Row row, int64 count) {
  const Datum tuple = pg::call([&] {
    return HeapTupleGetDatum(heap_form_tuple(columns, const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls)));
  });
  const std::array values{tuple, Int64GetDatum(count)};
  const std::array<bool, 2> nulls{};
  add_result(call, {values.data(), nulls.data()});
}

catalog::ViewPtr readable_view(Oid oid, bool must_be_populated) {
  check_incremental(oid);
  if (pg::call(pg_class_aclcheck, oid, GetUserId(), ACL_SELECT) != ACLCHECK_OK) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "permission denied for materialized view " + pg::relation_label(oid));
  }
  pg::call(LockRelationOid, oid, AccessShareLock);
  if (must_be_populated && !catalog::is_populated(oid)) {
    catalog::refuse_if_suspended(oid);
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "materialized view " + pg::relation_label(oid) + " has not been populated",
              "Use the REFRESH MATERIALIZED VIEW command.");
  }
  return catalog::load_view(oid);
}

TupleList::TupleList(FunctionCallInfo call, const pg::Shape& shape)
    : result_(*reinterpret_cast<ReturnSetInfo*>(call->resultinfo)) {
  pg::call([&] {
    InitMaterializedSRF(call, 0);
    columns_ = CreateTemplateTupleDesc(static_cast<int>(shape.width()));
    for (int i = 1; i <= columns_->natts; ++i) TupleDescCopyEntry(columns_, i, shape.descriptor(), i);
    BlessTupleDesc(columns_);
  });
}

void TupleList::add(pg::Row row, int64 number) {
  pg::call([&] {
    const Datum record =
        HeapTupleGetDatum(heap_form_tuple(columns_, const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls)));
    std::array<Datum, 2> values{CStringGetTextDatum(OidOutputFunctionCall(F_RECORD_OUT, record)),
                                Int64GetDatum(number)};
    std::array<bool, 2> nulls{};
    tuplestore_putvalues(result_.setResult, result_.setDesc, values.data(), nulls.data());
  });
}

}  // namespace ivm::api

using namespace ivm;

IVM_FUNCTION(ivm_explain) {
  const catalog::ViewPtr view = api::readable_view(PG_GETARG_OID(0), false);
  std::map<int, std::string> parts;
  for (int step = 0; step < static_cast<int>(view->plan.steps.size()); ++step) {
    if (view->plan.steps[step].stored)
      parts[step] = view->stores ? pg::relation_sql(view->stores->parts.at(step).table) : "(not built)";
  }
  std::string text = (view->deferred ? "Deferred incremental view " : "Incremental view ") +
                     pg::relation_sql(view->oid) + "\n" + render::explain(view->plan, parts, view->deferred);
  const std::vector<std::string> indexes = catalog::missing_indexes(*view);
  text += indexes.empty() ? "No index is missing." : "Missing indexes:";
  for (const std::string& statement : indexes) text += "\n  " + statement;
  return pg::make_bytes(text);
}

IVM_FUNCTION(ivm_counts) {
  const catalog::ViewPtr view = api::readable_view(PG_GETARG_OID(0), true);
  // A count can tell more than the view does, such as the size of a group.
  if (!pg::call(pg::owns_relation, view->oid, GetUserId())) {
    pg::raise(ERRCODE_INSUFFICIENT_PRIVILEGE, "must be owner of materialized view " + pg::relation_label(view->oid));
  }
  if (!view->stores)
    pg::raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
              "a backing table of " + pg::relation_label(view->oid) + " is missing", "Refresh the view.");
  const pg::ShapePtr shape = read::shape_of(view->oid);
  const maintain::Grouping grouping = maintain::Grouping::rows(*shape, shape->all());
  maintain::Grouper grouper(*shape, grouping);
  {
    const pg::TransientLocks locks;
    const maintain::AsOwner owner(*view);
    const std::string sql = maintain::Program::of(*view).queries.derivations().value_or("SELECT *, 1::bigint FROM " +
                                                                                        pg::relation_sql(view->oid));
    maintain::Statement(*view, sql, shape).run({}, [&](pg::Row row, int64 count) { grouper.add(row, count); });
  }
  api::TupleList result(fcinfo, *shape);
  grouper.drain([&](std::span<maintain::Group> groups) {
    for (const maintain::Group& group : groups) result.add(group.key, group.weight);
  });
  return 0;
}

IVM_FUNCTION(ivm_counters) {
  const Oid oid = PG_GETARG_OID(0);
  // ivm.views may come across a view that has just been dropped.
  if (!pg::class_row(oid)) PG_RETURN_NULL();
  if (!catalog::is_incremental(oid)) api::readable_view(oid, false);
  const maintain::Tally tally = maintain::read_counters(oid);
  std::array<Datum, maintain::kCounters> values{};
  std::array<bool, maintain::kCounters> nulls{};
  std::transform(tally.begin(), tally.end(), values.begin(), [](int64 count) { return Int64GetDatum(count); });
  Interval time{tally[maintain::kMicroseconds], 0, 0};
  values[maintain::kMicroseconds] = PointerGetDatum(&time);
  return api::make_result(fcinfo, {values.data(), nulls.data()});
}

IVM_FUNCTION(ivm_execute) {
  const std::string sql = client::rewrite(pg::contents(PG_GETARG_DATUM(0)), standard_conforming_strings);
  const int status = pg::call([&] {
    SPI_connect();
    const int own = SPI_execute(sql.c_str(), false, 0);
    SPI_finish();
    return own;
  });
  if (status < 0)
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, "ivm.execute cannot control transactions or copy to or from the client");
  return 0;
}
