#include "pg/catalog.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "optimizer/plancat.h"
}

namespace ivm::pg {
namespace {

// Checks the result of looking up an object's name. `kind` is what to call the object if it does not exist.
std::string existing_name(const char* name, const char* kind, Oid object) {
  if (name == nullptr)
    raise(ERRCODE_UNDEFINED_OBJECT, std::string(kind) + " with OID " + std::to_string(object) + " does not exist");
  return name;
}

std::string relation_name(Oid relation) { return existing_name(call(get_rel_name, relation), "relation", relation); }

// A copy of the fixed-size columns of an object's row in a system cache. `more` may read the rest of the tuple.
template <class Form>
std::optional<Form> cached(int cache, Oid object, const std::function<void(Form&, HeapTuple)>& more = nullptr) {
  HeapTuple tuple = call(SearchSysCache1, cache, ObjectIdGetDatum(object));
  if (tuple == nullptr) return std::nullopt;
  Form result{};
  memcpy(static_cast<void*>(&result), GETSTRUCT(tuple),
         std::min<size_t>(sizeof(Form), tuple->t_len - tuple->t_data->t_hoff));
  if (more) more(result, tuple);
  call(ReleaseSysCache, tuple);
  return result;
}

}  // namespace

std::string quote(const std::string& identifier) { return call(quote_identifier, identifier.c_str()); }

std::string quote_text(const std::string& text) { return call(quote_literal_cstr, text.c_str()); }

std::string qualify(Oid schema, const std::string& name) {
  return quote(existing_name(call(get_namespace_name, schema), "schema", schema)) + "." + quote(name);
}

std::string relation_sql(Oid relation) {
  const std::string name = relation_name(relation);
  return qualify(call(get_rel_namespace, relation), name);
}

std::string relation_label(Oid relation) { return "\"" + relation_name(relation) + "\""; }

std::string type_sql(Oid type, int32 typmod) {
  return call(format_type_extended, type, typmod,
              static_cast<bits16>(FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
}

std::string operator_sql(Oid op) {
  const FormData_pg_operator row = cached<FormData_pg_operator>(OPEROID, op).value();
  return "OPERATOR(" + quote(call(get_namespace_name, row.oprnamespace)) + "." + NameStr(row.oprname) + ")";
}

std::string collate_sql(Oid collation) {
  if (collation == InvalidOid) return "";
  const FormData_pg_collation row = cached<FormData_pg_collation>(COLLOID, collation).value();
  return " COLLATE " + qualify(row.collnamespace, NameStr(row.collname));
}

std::set<Oid> types_within(Oid type) {
  std::set<Oid> result;
  for (std::vector<Oid> pending{type}; !pending.empty();) {
    const Oid current = pending.back();
    pending.pop_back();
    if (current == InvalidOid || !result.insert(current).second) continue;
    for (const auto inner : {getBaseType, get_element_type, get_range_subtype, get_multirange_range})
      pending.push_back(call(inner, current));
    if (call(get_typtype, current) != TYPTYPE_COMPOSITE) continue;
    const TupleDesc fields = call(lookup_rowtype_tupdesc_copy, current, -1);
    for (int i = 0; i < fields->natts; ++i) pending.push_back(TupleDescAttr(fields, i)->atttypid);
  }
  return result;
}

std::optional<ClassRow> class_row(Oid relation) {
  return cached<ClassRow>(RELOID, relation,
                          [](ClassRow& row, HeapTuple tuple) { row.xmin = HeapTupleHeaderGetXmin(tuple->t_data); });
}

std::vector<Oid> with_descendants(Oid table, LOCKMODE lock) {
  return oids(call(find_all_inheritors, table, lock, nullptr));
}

std::vector<Oid> with_ancestors(Oid table) {
  std::vector<Oid> result{table};
  for (size_t next = 0; next < result.size(); ++next) {
    scan_catalog(InheritsRelationId, InheritsRelidSeqnoIndexId, {{Anum_pg_inherits_inhrelid, result[next]}},
                 [&](HeapTuple tuple, TupleDesc) {
                   const auto& row = form<FormData_pg_inherits>(tuple);
                   if (!row.inhdetachpending && std::count(result.begin(), result.end(), row.inhparent) == 0) {
                     result.push_back(row.inhparent);
                   }
                 });
  }
  return result;
}

// A statement keeps the table that it writes open. A foreign key's cascade closes its table early, but its trigger
// events stay pending until the statement that caused it ends.
BlockNumber blocks_of(Oid table, LOCKMODE lock) {
  return call(RelationGetNumberOfBlocksInFork, static_cast<Relation>(Table(table, lock)), MAIN_FORKNUM);
}

std::optional<double> estimated_rows(Oid table) {
  if (!call(ConditionalLockRelationOid, table, AccessShareLock) || !class_row(table)) return std::nullopt;
  BlockNumber pages = 0;
  double rows = 0, visible = 0;
  call(estimate_rel_size, static_cast<Relation>(Table(table, NoLock)), nullptr, &pages, &rows, &visible);
  return pages > 0 ? rows : 0;
}

bool is_being_written(Oid table) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
  // The modes in between only keep other writers out.
  const bool may_write = holds_lock_in_mode(&tag, RowExclusiveLock) || holds_lock(&tag, AccessExclusiveLock);
  return may_write && call(get_rel_relkind, table) == RELKIND_RELATION &&
         (Table(table, NoLock)->rd_refcnt > 1 || (trigger_depth() > 0 && call(AfterTriggerPendingOnRel, table)));
}

int trigger_depth() { return DatumGetInt32(call(DirectFunctionCall1Coll, pg_trigger_depth, InvalidOid, Datum{0})); }

void scan_catalog(Oid catalog, Oid index, std::initializer_list<std::pair<AttrNumber, Oid>> keys,
                  const std::function<void(HeapTuple, TupleDesc)>& visit, Snapshot snapshot) {
  std::vector<ScanKeyData> scan_keys;
  for (const auto& [column, value] : keys) {
    call(ScanKeyInit, &scan_keys.emplace_back(), column, StrategyNumber{BTEqualStrategyNumber}, Oid{F_OIDEQ},
         ObjectIdGetDatum(value));
  }
  Relation relation = call(table_open, catalog, AccessShareLock);
  SysScanDesc scan = call(systable_beginscan, relation, index, index != InvalidOid, snapshot,
                          static_cast<int>(scan_keys.size()), scan_keys.data());
  while (HeapTuple tuple = call(systable_getnext, scan)) visit(tuple, RelationGetDescr(relation));
  call(systable_endscan, scan);
  call(table_close, relation, AccessShareLock);
}

const char* function_text(HeapTuple row, AttrNumber column) {
  return call([&] {
    bool null = false;
    const Datum value = SysCacheGetAttr(PROCOID, row, column, &null);
    return null ? nullptr : TextDatumGetCString(value);
  });
}

std::vector<FormData_pg_depend> dependants(Oid catalog, Oid object) {
  std::vector<FormData_pg_depend> result;
  scan_catalog(DependRelationId, DependReferenceIndexId,
               {{Anum_pg_depend_refclassid, catalog}, {Anum_pg_depend_refobjid, object}},
               [&](HeapTuple tuple, TupleDesc) {
                 // The stored row ends before the structure's padding.
                 memcpy(&result.emplace_back(), GETSTRUCT(tuple), offsetof(FormData_pg_depend, deptype) + 1);
               });
  return result;
}

Query* stored_query(Relation view) {
  for (int i = 0; view->rd_rules != nullptr && i < view->rd_rules->numLocks; ++i) {
    const RewriteRule* rule = view->rd_rules->rules[i];
    if (rule->event == CMD_SELECT) return copy(static_cast<Query*>(linitial(rule->actions)));
  }
  raise(ERRCODE_WRONG_OBJECT_TYPE, relation_label(RelationGetRelid(view)) + " is not a view");
}

}  // namespace ivm::pg
