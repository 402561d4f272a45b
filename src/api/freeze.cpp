// ivm.freeze, and the columns of ivm.views that concern frozen views.
#include "ddl/freeze.hpp"

#include "catalog/access.hpp"
#include "catalog/frozen.hpp"
#include "catalog/registry.hpp"
#include "pg/outline.hpp"
#include "rows/results.hpp"
#include "rows/value.hpp"

using namespace ivm;

IVM_FUNCTION(ivm_freeze) {
  const Oid view = catalog::owned_view(fcinfo, "ivm.freeze()");
  if (PG_ARGISNULL(1) || PG_ARGISNULL(2)) {
    pg::raise(ERRCODE_NULL_VALUE_NOT_ALLOWED, "the column and the bound of ivm.freeze() must not be null",
              "Write, for example, ivm.freeze('daily', 'day', date '2026-01-01').");
  }
  const Const* before = pg::call([&] {
    Const* value = makeNullConst(get_fn_expr_argtype(fcinfo->flinfo, 2), -1, InvalidOid);
    value->constvalue = PG_GETARG_DATUM(2);
    value->constisnull = false;
    return value;
  });
  ddl::freeze(view, std::string(rows::contents(PG_GETARG_DATUM(1))), *before);
  return 0;
}

// It takes no lock, so that monitoring goes on during a long build.
IVM_FUNCTION(ivm_frozen) {
  const Oid view = PG_GETARG_OID(0);
  const std::optional<catalog::Frozen> frozen =
      catalog::is_incremental(view) ? catalog::frozen_form(view) : std::nullopt;
  const auto columns = pg::attributes_of(view);
  if (!frozen || frozen->column >= columns.size()) PG_RETURN_NULL();
  const std::array values{rows::make_bytes(columns[frozen->column].first),
                          rows::make_bytes(catalog::bound_text(*frozen->bound)), ObjectIdGetDatum(frozen->history)};
  const std::array<bool, 3> nulls{};
  return rows::make_result(fcinfo, {values.data(), nulls.data()});
}
