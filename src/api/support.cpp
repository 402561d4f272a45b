// The functions that generated SQL and the indexes of backing tables call.
#include "catalog/registry.hpp"
#include "store/locator.hpp"

using namespace ivm;

namespace {

// Returns a codec for each argument. They are cached in the call site's fn_extra.
const rows::Codec* codecs_of(FunctionCallInfo call) {
  FmgrInfo& site = *call->flinfo;
  if (site.fn_extra != nullptr) return static_cast<const rows::Codec*>(site.fn_extra);
  const pg::Use lasting(site.fn_mcxt);
  auto* codecs = pg::allocate<rows::Codec>(call->nargs);
  for (int i = 0; i < call->nargs; ++i) {
    const Oid type = pg::call(get_fn_expr_argtype, &site, i);
    if (type == InvalidOid) pg::raise(ERRCODE_INDETERMINATE_DATATYPE, "could not determine the type of an argument");
    new (&codecs[i]) rows::Codec(type, -1, InvalidOid);
  }
  return static_cast<const rows::Codec*>(site.fn_extra = codecs);
}

// The codecs for the fields of a record, cached in the same way. A dropped field, or one of type ivm.box, has a null
// pointer.
struct Fields {
  TupleDesc columns;
  const rows::Codec** codecs;
};

const Fields& fields_of(FmgrInfo& site, HeapTupleHeader record) {
  const Oid type = HeapTupleHeaderGetTypeId(record);
  const int32 typmod = HeapTupleHeaderGetTypMod(record);
  const auto* known = static_cast<const Fields*>(site.fn_extra);
  if (known != nullptr && known->columns->tdtypeid == type && known->columns->tdtypmod == typmod) return *known;
  const pg::Use lasting(site.fn_mcxt);
  TupleDesc columns = pg::call(lookup_rowtype_tupdesc_copy, type, typmod);
  auto* fields = new (pg::allocate<Fields>()) Fields{columns, pg::allocate<const rows::Codec*>(columns->natts)};
  for (int i = 0; i < columns->natts; ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(columns, i);
    if (column.attisdropped || column.atttypid == catalog::own_type("box")) continue;
    fields->codecs[i] = new (pg::allocate<rows::Codec>()) rows::Codec(column.atttypid, -1, InvalidOid);
  }
  site.fn_extra = fields;
  return *fields;
}

rows::Value argument(FunctionCallInfo call, int number) {
  return {call->args[number].value, call->args[number].isnull};
}

Datum result(FunctionCallInfo call, rows::Value value) {
  call->isnull = value.null;
  return value.datum;
}

Datum numeric(PGFunction function, Datum a, Datum b) {
  return pg::call(DirectFunctionCall2Coll, function, InvalidOid, a, b);
}
Datum numeric(PGFunction function, Datum a) { return pg::call(DirectFunctionCall1Coll, function, InvalidOid, a); }
Datum number(int64 value) { return NumericGetDatum(pg::call(int64_to_numeric, value)); }

}  // namespace

// The marker in the query of a backing table; see catalog/placement.hpp.
IVM_FUNCTION(ivm_part_of) { return BoolGetDatum(false); }

IVM_FUNCTION(ivm_row_hash) {
  const rows::Codec* codecs = codecs_of(fcinfo);
  return UInt64GetDatum(rows::Codec::hash_row(PG_NARGS(), rows::Sameness::kImage, [&](size_t i) {
    return std::pair(&codecs[i], argument(fcinfo, static_cast<int>(i)));
  }));
}

IVM_FUNCTION(ivm_whole_row_hash) {
  HeapTupleData tuple = {};
  tuple.t_data = pg::call([&] { return PG_GETARG_HEAPTUPLEHEADER(0); });
  tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
  const Fields& fields = fields_of(*fcinfo->flinfo, tuple.t_data);
  const size_t width = fields.columns->natts;
  auto* values = pg::allocate<Datum>(width);
  auto* nulls = pg::allocate<bool>(width);
  pg::call(heap_deform_tuple, &tuple, fields.columns, values, nulls);
  return Int64GetDatum(store::whole_row_hash({values, nulls}, width, [&](size_t i) { return fields.codecs[i]; }));
}

IVM_FUNCTION(ivm_key_hash) {
  return UInt64GetDatum(codecs_of(fcinfo)->hash(PG_GETARG_DATUM(0), rows::Sameness::kEquality));
}

IVM_FUNCTION(ivm_is_short) { return BoolGetDatum(rows::is_short(*codecs_of(fcinfo), argument(fcinfo, 0))); }

IVM_FUNCTION(ivm_image) {
  const rows::Codec* codecs = codecs_of(fcinfo);
  std::string image;
  for (int i = 0; i < PG_NARGS(); ++i) codecs[i].write(argument(fcinfo, i), image);
  return rows::make_bytes(image);
}

IVM_FUNCTION(ivm_box_in) { pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, "cannot accept a value of type ivm.box"); }

IVM_FUNCTION(ivm_unbox) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  const Oid type = pg::call(get_fn_expr_argtype, fcinfo->flinfo, 1);
  std::string_view image = rows::contents(PG_GETARG_DATUM(0));
  if (rows::take<Oid>(image) != type) pg::raise(ERRCODE_DATATYPE_MISMATCH, "the box holds a value of another type");
  return result(fcinfo, codecs_of(fcinfo)[1].read(image));
}

IVM_FUNCTION(ivm_field) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1)) PG_RETURN_NULL();
  const int number = PG_GETARG_INT32(1);
  return pg::call([&] {
    HeapTupleHeader record = PG_GETARG_HEAPTUPLEHEADER(0);
    TupleDesc columns = lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(record), HeapTupleHeaderGetTypMod(record));
    const bool fits = number >= 1 && number <= columns->natts &&
                      TupleDescAttr(columns, number - 1)->atttypid == get_fn_expr_argtype(fcinfo->flinfo, 2);
    ReleaseTupleDesc(columns);
    if (!fits)
      ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("the record has no field %d of that type", number));
    return GetAttributeByNum(record, static_cast<AttrNumber>(number), &fcinfo->isnull);
  });
}

IVM_FUNCTION(ivm_single) {
  if (!PG_ARGISNULL(0) && PG_GETARG_INT64(0) > 1) {
    pg::raise(ERRCODE_CARDINALITY_VIOLATION, "more than one row returned by a subquery used as an expression");
  }
  return result(fcinfo, argument(fcinfo, 1));
}

IVM_FUNCTION(ivm_keep_first) { return PG_GETARG_DATUM(0); }

// The variance or standard deviation of exact values, with the same digits as the server's own aggregates. The
// arguments are the count, the sum, the sum of squares, whether the values are a sample, and whether to take the square
// root.
IVM_FUNCTION(ivm_spread) {
  constexpr int kGuardDigits = 40;
  const int64 count = PG_GETARG_INT64(0), freedom = count - (PG_GETARG_BOOL(3) ? 1 : 0);
  if (freedom <= 0) PG_RETURN_NULL();
  const Datum sum = PG_GETARG_DATUM(1);
  const Datum spread =
      numeric(numeric_sub, numeric(numeric_mul, number(count), PG_GETARG_DATUM(2)), numeric(numeric_mul, sum, sum));
  if (numeric_is_nan(DatumGetNumeric(spread))) return spread;
  if (DatumGetBool(numeric(numeric_le, spread, number(0)))) return number(0);
  const Datum variance = numeric(numeric_div, spread, numeric(numeric_mul, number(count), number(freedom)));
  if (!PG_GETARG_BOOL(4)) return variance;
  // The server gives the root the scale of the variance, which numeric_sqrt alone would not choose.
  const int scale = DatumGetInt32(numeric(numeric_scale, variance));
  return numeric(numeric_round,
                 numeric(numeric_sqrt, numeric(numeric_round, variance, Int32GetDatum(scale + kGuardDigits))),
                 Int32GetDatum(scale));
}
