// Shared by the functions that report on a view.
#pragma once

#include "catalog/view.hpp"
#include "pg/rows.hpp"

namespace ivm::api {

void check_incremental(Oid oid);
// Refuses a function that writes in a read-only transaction, and so on a standby, or in a parallel query.
void check_may_write(const char* function);
// A function's result of several columns, and one row of a result set that InitMaterializedSRF has begun.
Datum make_result(FunctionCallInfo call, pg::Row row);
void add_result(FunctionCallInfo call, pg::Row row);
// The same, for one that returns a row with these columns and its count.
void add_counted(FunctionCallInfo call, TupleDesc columns, pg::Row row, int64 count);

// Checks that the relation is an incremental view, and that the user may read it.
catalog::ViewPtr readable_view(Oid oid, bool must_be_populated);

// The result of a function that returns rows of a view as text, each with a number.
class TupleList {
 public:
  TupleList(FunctionCallInfo call, const pg::Shape& shape);
  void add(pg::Row row, int64 number);

 private:
  ReturnSetInfo& result_;
  TupleDesc columns_ = nullptr;
};

}  // namespace ivm::api
