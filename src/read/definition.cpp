#include "read/definition.hpp"

#include "maintain/commit.hpp"
#include "pg/compat.hpp"

namespace ivm::read {
namespace {

struct Receiver : DestReceiver {
  explicit Receiver(pg::Callback<void(TupleTableSlot*)> consumer) : DestReceiver(*None_Receiver), consume(consumer) {
    receiveSlot = [](TupleTableSlot* slot, DestReceiver* self) {
      slot_getallattrs(slot);
      pg::entry([&] {
        auto& own = *static_cast<Receiver*>(self);
        const pg::Use per_row(own.scratch);
        own.consume(slot);
        own.scratch.reset();
      });
      return true;
    };
  }
  pg::Callback<void(TupleTableSlot*)> consume;
  pg::Arena scratch;
};

ParamListInfo values_of(std::span<const Parameter> parameters) {
  ParamListInfo values = pg::call(makeParamList, static_cast<int>(parameters.size()));
  for (size_t i = 0; i < parameters.size(); ++i)
    values->params[i] = {parameters[i].value.datum, parameters[i].value.null, PARAM_FLAG_CONST, parameters[i].type};
  return values;
}

PlannedStmt* plan(const std::string& sql, ParamListInfo values) {
  std::vector<Oid> types(values->numParams);
  for (size_t i = 0; i < types.size(); ++i) types[i] = values->params[i].ptype;
  Query* query = nullptr;
  {
    const pg::WithSettings portable(pg::portable_settings());
    query = pg::analyze(sql, nullptr, types);
  }
  return pg::call([&] { return pg_plan_query(linitial_node(Query, QueryRewrite(query)), sql.c_str(), 0, values); });
}

}  // namespace

std::string definition_sql(Oid view) {
  const pg::WithSettings portable(pg::portable_settings());
  return pg::call(pg_get_querydef, pg::stored_query(pg::Table(view, AccessShareLock)), false);
}

pg::ShapePtr shape_of(Oid view) { return pg::make_shape(pg::columns_of(pg::Table(view, AccessShareLock))); }

Cost cost_as_owner(const catalog::View& view, const std::string& sql, std::span<const Parameter> parameters) {
  const pg::Arena memory;
  const pg::Use own(memory);
  const maintain::AsOwner owner(view);
  return plan(sql, values_of(parameters))->planTree->total_cost;
}

Cost run_as_owner(const catalog::View& view, const std::string& sql, std::span<const Parameter> parameters,
                  Snapshot snapshot, pg::Callback<void(TupleTableSlot*)> consume) {
  const pg::Arena memory;
  const pg::Use own(memory);
  const maintain::AsOwner owner(view);
  ParamListInfo values = values_of(parameters);
  Receiver receiver(consume);
  pg::call(PushActiveSnapshot, snapshot);
  PlannedStmt* planned = plan(sql, values);
  pg::call([&] {
    QueryDesc* running =
        CreateQueryDesc(planned, sql.c_str(), GetActiveSnapshot(), InvalidSnapshot, &receiver, values, nullptr, 0);
    ExecutorStart(running, 0);
    pg::run_executor(running);
    ExecutorFinish(running);
    ExecutorEnd(running);
    FreeQueryDesc(running);
    PopActiveSnapshot();
  });
  return planned->planTree->total_cost;
}

}  // namespace ivm::read
