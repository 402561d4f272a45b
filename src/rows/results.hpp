// Returns rows from a SQL function.
#pragma once

#include "rows/rows.hpp"

namespace ivm::rows {

// A function's result of several columns, and one row of a result set that InitMaterializedSRF has begun.
Datum make_result(FunctionCallInfo call, Row row);
void add_result(FunctionCallInfo call, Row row);
// The same, for one that returns a row with these columns and its count.
void add_counted(FunctionCallInfo call, TupleDesc columns, Row row, int64 count);

// The result of a function that returns rows of a view as text, each with a number.
class TupleList {
 public:
  TupleList(FunctionCallInfo call, const Shape& shape);
  void add(Row row, int64 number);

 private:
  ReturnSetInfo& result_;
  TupleDesc columns_ = nullptr;
};

}  // namespace ivm::rows
