// Sorts aggregates into families, and gives the formula for each family. A new built-in aggregate starts here.
#include "frontend/aggregates.hpp"

#include "pg/catalog.hpp"
#include "pg/integers.hpp"

namespace ivm::frontend {
namespace {

enum class Family { kOther, kCount, kSum, kAverage, kAll, kAny, kBits, kSpread, kRegression, kSketch, kMin, kMax };

bool is_float(Oid type) { return type == FLOAT4OID || type == FLOAT8OID; }

std::string name_of(const Aggref& call) {
  const std::string name = pg::call(get_func_name, call.aggfnoid);
  return name == "variance" ? "var_samp" : name == "stddev" ? "stddev_samp" : name;
}

// An aggregate works like min() or max() if its sort operator is the default < or > of its argument's type.
Family min_max_family(const Aggref& call, Oid type) {
  Oid op = InvalidOid;
  pg::scan_catalog(AggregateRelationId, AggregateFnoidIndexId, {{Anum_pg_aggregate_aggfnoid, call.aggfnoid}},
                   [&](HeapTuple tuple, TupleDesc) { op = pg::form<FormData_pg_aggregate>(tuple).aggsortop; });
  if (op == InvalidOid || type != call.aggtype || type == RECORDOID || type == RECORDARRAYOID) return Family::kOther;
  const TypeCacheEntry* entry = pg::call(lookup_type_cache, type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  return op == entry->lt_opr ? Family::kMin : op == entry->gt_opr ? Family::kMax : Family::kOther;
}

Family family_of(const Aggref& call) {
  if (call.aggkind != AGGKIND_NORMAL) return Family::kOther;
  if (accumulable_sketch(call)) return Family::kSketch;
  const Oid type = call.aggargtypes != NIL ? linitial_oid(call.aggargtypes) : InvalidOid;
  const std::string name = built_in(call.aggfnoid) ? name_of(call) : "";
  if (name == "count") return Family::kCount;
  if (name == "sum") return Family::kSum;
  if (name == "avg") return Family::kAverage;
  if (name == "bool_and" || name == "every") return Family::kAll;
  if (name == "bool_or") return Family::kAny;
  if (name.starts_with("bit_")) return pg::is_integer(type) ? Family::kBits : Family::kOther;
  if (name.starts_with("var_") || name.starts_with("stddev_")) return Family::kSpread;
  if (name.starts_with("regr_") || name.starts_with("covar_") || name == "corr") return Family::kRegression;
  return list_length(call.aggargtypes) == 1 ? min_max_family(call, type) : Family::kOther;
}

algebra::Aggregate::Kind kind_of_sum(Oid type) {
  using Kind = algebra::Aggregate::Kind;
  return is_float(type)        ? Kind::kFloatSum
         : type == NUMERICOID  ? Kind::kNumericSum
         : type == INTERVALOID ? Kind::kIntervalSum
                               : Kind::kIntegerSum;
}

}  // namespace

algebra::Aggregate::Kind single_accumulator(const Aggref& call) {
  using Kind = algebra::Aggregate::Kind;
  switch (family_of(call)) {
    case Family::kCount:
      return Kind::kCount;
    case Family::kSum:
      return kind_of_sum(linitial_oid(call.aggargtypes));
    case Family::kMin:
      return Kind::kMin;
    case Family::kMax:
      return Kind::kMax;
    default:
      return Kind::kHolistic;
  }
}

bool accumulable(const Aggref& call) {
  const Family family = family_of(call);
  if (!uses_default_equality(call.aggdistinct, call.args)) return false;
  return family != Family::kOther && (call.aggdistinct == NIL || family != Family::kRegression);
}

Col Accumulators::column(const Scalar& value) {
  Col& known = arguments_[value.sql()];
  return known != 0 ? known : known = columns_.add(value);
}

Scalar Accumulators::add(algebra::Aggregate aggregate, const std::string& use) {
  Col& known = calls_[aggregate.call.sql() + use];
  if (known != 0) return builder_.ref(known);
  results_.push_back(known = builder_.add(aggregate.call.type));
  aggregates_.push_back(std::move(aggregate));
  return builder_.ref(results_.back());
}

Scalar Accumulators::primitive(Kind kind, const std::string& function, const Exprs& args, Oid result) {
  Cols cols;
  for (const Scalar& arg : args) cols.push_back(column(arg));
  const Scalar call = function + "(" + algebra::list_of(cols) + ")";
  return add({kind, cols, call.typed(context_.type(result, -1, args[0].type->collation)), {}});
}

Scalar Accumulators::cast(const Scalar& value, Oid type) {
  if (value.type->oid == type) return value;
  return ("(" + value + ")::" + context_.type(type)->name).typed(context_.type(type));
}

Scalar Accumulators::sum(const Scalar& value) {
  const Oid type = value.type->oid;
  return primitive(kind_of_sum(type), "pg_catalog.sum", {value},
                   type == INT8OID        ? NUMERICOID
                   : pg::is_integer(type) ? INT8OID
                                          : type);
}

// Computes a statistic such as stddev or corr with the server's own final function. The accumulators supply the array
// that the server's transition function would have built: {N, Sx, Sxx}, or {N, Sx, Sxx, Sy, Syy, Sxy}.
Scalar Accumulators::float_statistic(const std::string& name, const Exprs& args) {
  const auto moment = [&](const Scalar& a, const Scalar& b) {
    return "COALESCE(" + primitive(Kind::kComoment, "pg_catalog.regr_sxy", {a, b}, FLOAT8OID) + ", 0)";
  };
  Exprs state{cast(count(args[0]), FLOAT8OID)};
  for (const Scalar& arg : args) {
    state.push_back("COALESCE(" + sum(arg) + ", 0)");
    state.push_back(moment(arg, arg));
  }
  if (args.size() == 2) state.push_back(moment(args[0], args[1]));
  return "pg_catalog.float8_" + name + "(ARRAY[" + algebra::join(state, ", ") + "])";
}

Scalar Accumulators::add(const Aggref& call, const Exprs& args) {
  const std::string name = name_of(call);
  const Scalar& value = args.at(0);
  const Oid type = value.type->oid;
  const Scalar yes = Scalar("true").typed(algebra::boolean());
  Scalar result;
  switch (const Family family = family_of(call)) {
    case Family::kCount:
      return count(value);
    case Family::kSum:
      return sum(value);
    case Family::kAverage: {
      const Oid divisor = call.aggtype == NUMERICOID ? NUMERICOID : FLOAT8OID;
      const Scalar total = sum(is_float(type) ? cast(value, FLOAT8OID) : value);
      const Scalar dividend = cast(total, call.aggtype);
      result = "(" + dividend + " / " + cast(count(value), divisor) + ")";
      result.null_with(total);
      break;
    }
    case Family::kAll:
    case Family::kAny: {
      // bool_and(x) is "no x is false", and bool_or(x) is "some x is true". Both are NULL if every x is.
      const bool all = family == Family::kAll;
      const Scalar decided = exists(when(all ? "NOT " + value : value, yes));
      result = when(exists(value), (all ? "NOT " + decided : decided).typed(algebra::boolean()));
      break;
    }
    case Family::kBits:
      return primitive(name == "bit_and"  ? Kind::kBitAnd
                       : name == "bit_or" ? Kind::kBitOr
                                          : Kind::kBitXor,
                       "pg_catalog." + name, {value}, type);
    case Family::kSpread:
      if (is_float(type)) {
        result = float_statistic(name, {cast(value, FLOAT8OID)});
      } else {
        const Scalar exact = cast(value, NUMERICOID);
        const Scalar sums =
            count(value) + ", " + cast(sum(value), NUMERICOID) + ", " + sum((exact + " * " + exact).typed(exact.type));
        result = "ivm.spread(" + sums + (name.ends_with("_samp") ? ", true" : ", false") +
                 (name.starts_with("stddev") ? ", true)" : ", false)");
      }
      break;
    case Family::kRegression: {
      const Scalar both = args[0] + " IS NOT NULL AND " + args[1] + " IS NOT NULL";
      const Exprs pair{when(both, args[1]), when(both, args[0])};  // x, then y
      result = name == "regr_count" ? count(pair[0]) : float_statistic(name, pair);
      break;
    }
    case Family::kSketch:
      return sketch(call, value);
    default:
      return primitive(family == Family::kMin ? Kind::kMin : Kind::kMax,
                       pg::qualify(pg::call(get_func_namespace, call.aggfnoid), name), {value}, type);
  }
  return result.typed(context_.type_of(&call));
}

RelPtr Accumulators::reduce(algebra::Keys keys, const Cols& key_names, bool scalar) {
  columns_.flush();
  return algebra::make(algebra::Reduce{std::move(keys), aggregates_, scalar}, algebra::concat(key_names, results_),
                       {input_});
}

}  // namespace ivm::frontend
