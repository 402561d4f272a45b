#include "pg/aggregate.hpp"

#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

namespace ivm::pg {
namespace {

HeapTuple aggregate_tuple(Oid aggregate) {
  HeapTuple tuple = call([&] { return SearchSysCacheCopy1(AGGFNOID, ObjectIdGetDatum(aggregate)); });
  if (tuple == nullptr)
    raise(ERRCODE_UNDEFINED_FUNCTION, "aggregate with OID " + std::to_string(aggregate) + " does not exist");
  return tuple;
}

}  // namespace

FormData_pg_aggregate aggregate_row(Oid aggregate) { return form<FormData_pg_aggregate>(aggregate_tuple(aggregate)); }

const char* initial_state(Oid aggregate, AttrNumber column) {
  HeapTuple tuple = aggregate_tuple(aggregate);
  return call([&]() -> const char* {
    bool null = false;
    const Datum value = SysCacheGetAttr(AGGFNOID, tuple, column, &null);
    return null ? nullptr : TextDatumGetCString(value);
  });
}

Oid state_type(const Aggref& aggregate, Oid declared) {
  std::vector<Oid> types = oids(aggregate.aggargtypes);
  return call(resolve_aggregate_transtype, aggregate.aggfnoid, declared, types.data(), static_cast<int>(types.size()));
}

}  // namespace ivm::pg
