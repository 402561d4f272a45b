// Describes the server's types to the algebra.
#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

// The largest typmod of a varchar or char that counts as bounded. Several such columns still fit one B-tree entry.
constexpr int32 kMaxBoundedLength = 80;

bool bounded(Oid type, int32 typmod) {
  const Oid base = pg::call(getBaseTypeAndTypmod, type, &typmod);
  // A numeric counts as bounded, because it would need hundreds of digits to be too long.
  if (pg::call(get_typlen, base) > 0 || base == NUMERICOID) return true;
  return (base == VARCHAROID || base == BPCHAROID) && typmod >= 0 && typmod <= kMaxBoundedLength;
}

}  // namespace

bool deterministic(Oid collation) {
  return collation == InvalidOid || pg::call(get_collation_isdeterministic, collation);
}

algebra::Scale scale_of(Oid base_type) {
  using algebra::Scale;
  static const std::map<Oid, Scale> scales{
      {INT2OID, Scale::kInteger},     {INT4OID, Scale::kInteger},        {INT8OID, Scale::kInteger},
      {NUMERICOID, Scale::kNumeric},  {FLOAT4OID, Scale::kFloat4},       {FLOAT8OID, Scale::kFloat8},
      {DATEOID, Scale::kDate},        {TIMESTAMPOID, Scale::kTimestamp}, {TIMESTAMPTZOID, Scale::kTimestampTz},
      {INTERVALOID, Scale::kInterval}};
  const auto found = scales.find(base_type);
  return found != scales.end() ? found->second : Scale::kNone;
}

algebra::TypePtr Context::type(Oid oid, int32 typmod, Oid collation) {
  if (oid == UNKNOWNOID) return type(TEXTOID, -1, DEFAULT_COLLATION_OID);
  if (collation == InvalidOid) collation = pg::call(get_typcollation, oid);
  const bool anonymous = oid == RECORDOID || oid == RECORDARRAYOID;
  if (anonymous) typmod = -1;
  algebra::TypePtr& known = types_[{oid, typmod, collation}];
  if (known) return known;

  algebra::Type result;
  result.oid = oid;
  result.typmod = typmod;
  result.collation = collation;
  result.anonymous = anonymous;
  result.name = pg::type_sql(oid, typmod);
  const Oid base = pg::call(getBaseType, oid);
  result.null = base == oid ? "NULL::" + result.name : "(NULL::" + result.name + "[])[1]";
  if (collation != pg::call(get_typcollation, oid)) result.null = "(" + result.null + pg::collate_sql(collation) + ")";

  const TypeCacheEntry* entry =
      pg::call(lookup_type_cache, oid, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR | TYPECACHE_HASH_PROC);
  if (entry->eq_opr != InvalidOid) result.equals = pg::operator_sql(entry->eq_opr);
  if (base != oid) result.relabel = "::" + pg::type_sql(base);
  result.bounded = entry->lt_opr != InvalidOid && bounded(oid, typmod);
  result.sortable = entry->lt_opr != InvalidOid;
  result.scale = scale_of(base);
  result.is_time = base == DATEOID || base == TIMESTAMPOID || base == TIMESTAMPTZOID;
  result.is_coarse = base == DATEOID || base == INT4OID || base == BOOLOID || base == TEXTOID;
  result.hashable = entry->hash_proc != InvalidOid && !anonymous && deterministic(collation);

  for (const Oid named : pg::types_within(oid)) {
    if (built_in(named)) continue;
    definition.types.insert(named);
    if (const Oid fields = pg::call(get_typ_typrelid, named)) {
      definition.relations.insert(fields);
      definition.row_types.insert(fields);
      const TupleDesc row = pg::call(lookup_rowtype_tupdesc_copy, named, -1);
      for (int i = 0; i < row->natts; ++i) result.fields += TupleDescAttr(row, i)->attisdropped ? '-' : '+';
    }
  }
  return known = std::make_shared<const algebra::Type>(std::move(result));
}

algebra::TypePtr Context::type_of(const void* expression) {
  const Node* node = pg::node(expression);
  return type(pg::call(exprType, node), pg::call(exprTypmod, node), pg::call(exprCollation, node));
}

}  // namespace ivm::frontend
