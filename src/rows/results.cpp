#include "rows/results.hpp"

#include "pg/compat.hpp"

namespace ivm::rows {

Datum make_result(FunctionCallInfo call, Row row) {
  return pg::call([&] {
    TupleDesc columns = nullptr;
    get_call_result_type(call, nullptr, &columns);
    return HeapTupleGetDatum(
        heap_form_tuple(BlessTupleDesc(columns), const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls)));
  });
}

void add_result(FunctionCallInfo call, Row row) {
  const auto& result = *reinterpret_cast<ReturnSetInfo*>(call->resultinfo);
  pg::call(tuplestore_putvalues, result.setResult, result.setDesc, const_cast<Datum*>(row.values),
           const_cast<bool*>(row.nulls));
}

void add_counted(FunctionCallInfo call, TupleDesc columns, Row row, int64 count) {
  const Datum tuple = pg::call([&] {
    return HeapTupleGetDatum(heap_form_tuple(columns, const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls)));
  });
  const std::array values{tuple, Int64GetDatum(count)};
  const std::array<bool, 2> nulls{};
  add_result(call, {values.data(), nulls.data()});
}

TupleList::TupleList(FunctionCallInfo call, const Shape& shape)
    : result_(*reinterpret_cast<ReturnSetInfo*>(call->resultinfo)) {
  pg::call([&] {
    InitMaterializedSRF(call, 0);
    columns_ = CreateTemplateTupleDesc(static_cast<int>(shape.width()));
    for (int i = 1; i <= columns_->natts; ++i) TupleDescCopyEntry(columns_, i, shape.descriptor(), i);
    BlessTupleDesc(columns_);
  });
}

void TupleList::add(Row row, int64 number) {
  pg::call([&] {
    const Datum record =
        HeapTupleGetDatum(heap_form_tuple(columns_, const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls)));
    std::array<Datum, 2> values{CStringGetTextDatum(OidOutputFunctionCall(F_RECORD_OUT, record)),
                                Int64GetDatum(number)};
    std::array<bool, 2> nulls{};
    tuplestore_putvalues(result_.setResult, result_.setDesc, values.data(), nulls.data());
  });
}

}  // namespace ivm::rows
