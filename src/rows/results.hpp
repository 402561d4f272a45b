// Returns rows from a SQL function.
#pragma once

#include "rows/rows.hpp"

namespace ivm::rows {

// The result of a function that returns one row of several columns.
Datum make_result(FunctionCallInfo call, Row row);
// Adds a row to a result set that InitMaterializedSRF has begun.
void add_result(FunctionCallInfo call, Row row);
// Adds a row of two columns to such a result set: `row` as a composite value with these columns, and `count`.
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
