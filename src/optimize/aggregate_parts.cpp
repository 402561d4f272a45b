#include "optimize/aggregate_parts.hpp"

#include <algorithm>

namespace ivm::optimize {
using namespace algebra;

namespace {

using PartKind = Aggregate::Kind;

constexpr uint32_t kMoneyType = 790, kNumericType = 1700;

TypePtr float_parts() {
  static const TypePtr type = [] {
    Type result;
    result.oid = kFloatPartsType;
    result.name = "double precision[]";
    result.null = "NULL::" + result.name;
    return std::make_shared<const Type>(std::move(result));
  }();
  return type;
}

bool is_one_of(const Aggregate& aggregate, std::initializer_list<PartKind> kinds) {
  return std::ranges::find(kinds, aggregate.kind) != kinds.end();
}

// Whether the aggregate stays the same if a row is repeated.
bool ignores_copies(const Aggregate& aggregate) {
  return is_one_of(aggregate, {PartKind::kMin, PartKind::kMax, PartKind::kBitAnd, PartKind::kBitOr});
}

// Unlike IS NOT NULL, this does not look at the fields of a record.
Expr has_value(const Expr& value) { return ("((" + value + ") IS DISTINCT FROM NULL)").typed(boolean()); }

Expr sum_as(const Expr& value, const TypePtr& type) {
  return ("pg_catalog.sum(" + value + ")::" + type->name).typed(type);
}

// The SQL of a float sum serves only to evaluate a plan from scratch, and rounds as the server does.
Expr float_sum(const Expr& argument) {
  const bool parts = argument.type->oid == kFloatPartsType;
  return "pg_catalog.sum(" + (parts ? argument + "[1] * " + argument + "[2]" : argument + "::double precision") + ")";
}

Aggregate with_argument(Aggregate aggregate, const Expr& argument) {
  aggregate.call = aggregate.call.substitute({{aggregate.args[0], argument}});
  aggregate.args = {argument.as_column()};
  return aggregate;
}

}  // namespace

bool has_parts(const Aggregate& aggregate) {
  return aggregate.args.size() <= 1 &&
         (ignores_copies(aggregate) ||
          is_one_of(aggregate, {PartKind::kCount, PartKind::kExists, PartKind::kIntegerSum, PartKind::kNumericSum,
                                PartKind::kIntervalSum, PartKind::kFloatSum, PartKind::kBitXor}));
}

bool part_may_overflow(const Aggregate& aggregate) {
  return aggregate.kind == PartKind::kIntervalSum ||
         (aggregate.kind == PartKind::kIntegerSum && aggregate.call.type->oid == kMoneyType);
}

Aggregate part_of(const Aggregate& aggregate, const Expr& argument) {
  Aggregate part = with_argument(aggregate, argument);
  if (part.kind == PartKind::kFloatSum) part.call = ("ARRAY[" + float_sum(argument) + ", 1]").typed(float_parts());
  return part;
}

std::optional<Expr> part_of_copies(const Aggregate& aggregate, const Expr& value, const Expr& times) {
  const TypePtr& type = aggregate.call.type;
  if (ignores_copies(aggregate)) return value;
  if (aggregate.kind == PartKind::kCount) return when(has_value(value), times);
  if (aggregate.kind == PartKind::kExists) return has_value(value);
  if (aggregate.kind == PartKind::kFloatSum && value.type->oid != kFloatPartsType)
    return when(has_value(value), ("ARRAY[" + value + ", " + times + "]::double precision[]").typed(float_parts()));
  if (!is_one_of(aggregate, {PartKind::kIntegerSum, PartKind::kNumericSum}) || type->oid == kMoneyType)
    return std::nullopt;
  return ("((" + value + ")::" + type->name + " * " + times + ")").typed(type);
}

Whole whole_of(const Aggregate& aggregate, const Expr& part, Builder& builder) {
  const TypePtr& type = aggregate.call.type;
  const Expr value = aggregate.kind == PartKind::kExists ? when(part, Expr("true").typed(boolean())) : part;
  const Col col = builder.add(value.type);
  const Expr argument = builder.ref(col);
  Aggregate whole{aggregate.kind, {col}, {}, {}};
  if (aggregate.kind == PartKind::kExists) {
    whole = builder.exists(col);
  } else if (aggregate.kind == PartKind::kFloatSum) {
    whole.call = type->oid == kFloatPartsType ? part_of(aggregate, argument).call
                                              : (float_sum(argument) + "::" + type->name).typed(type);
  } else if (is_one_of(aggregate, {PartKind::kCount, PartKind::kIntegerSum})) {
    whole.kind = type->oid == kNumericType ? PartKind::kNumericSum : PartKind::kIntegerSum;
    whole.call = sum_as(argument, type);
  } else {
    whole = with_argument(aggregate, argument);
  }
  return {value, col, whole, aggregate.kind == PartKind::kCount};
}

}  // namespace ivm::optimize
