// Rewrites built-in aggregates in terms of the few accumulators that maintenance keeps (algebra::Aggregate::Kind). For
// example, avg(x) becomes sum(x) / count(x).
#pragma once

#include "frontend/scope.hpp"

namespace ivm::frontend {

// Whether an aggregate can be written in terms of accumulators, so that maintenance need not read its whole group. The
// extra rows that DISTINCT needs are the caller's job: see grouping.cpp.
bool accumulable(const Aggref& call);
// Whether it is one of the sketch aggregates, with a constant fraction and accuracy.
bool accumulable_sketch(const Aggref& call);

// The one accumulator that gives the aggregate's value from its argument, or Kind::kHolistic if there is no such.
algebra::Aggregate::Kind single_accumulator(const Aggref& call);

// Collects the accumulators of one Reduce.
class Accumulators {
 public:
  Accumulators(Context& context, RelPtr input)
      : context_(context), builder_(context.definition.columns), input_(std::move(input)) {}

  // The value of an accumulable aggregate. `args` are NULL in the rows that it must skip.
  Scalar add(const Aggref& call, const Exprs& args);
  // Equal calls share a column, unless `use` tells them apart.
  Scalar add(algebra::Aggregate aggregate, const std::string& use = "");
  // The Reduce, whose columns are `key_names` and those that add() has used.
  RelPtr reduce(algebra::Keys keys, const Cols& key_names, bool scalar);

 private:
  using Kind = algebra::Aggregate::Kind;
  Col column(const Scalar& value);
  Scalar primitive(Kind kind, const std::string& function, const Exprs& args, Oid result);
  Scalar count(const Scalar& value) { return add(builder_.count(column(value))); }
  Scalar exists(const Scalar& value) { return add(builder_.exists(column(value))); }
  Scalar sum(const Scalar& value);
  Scalar cast(const Scalar& value, Oid type);
  Scalar float_statistic(const std::string& name, const Exprs& args);
  Scalar sketch(const Aggref& call, const Scalar& value);

  Context& context_;
  algebra::Builder& builder_;
  RelPtr input_;
  NewColumns columns_{builder_, input_};
  std::map<std::string, Col> arguments_, calls_;  // by their SQL
  std::vector<algebra::Aggregate> aggregates_;
  Cols results_;
};

}  // namespace ivm::frontend
