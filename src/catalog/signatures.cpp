#include "catalog/signatures.hpp"

#include "pg/catalog.hpp"
#include "rows/value.hpp"

extern "C" {
#include "catalog/pg_auth_members.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_database.h"
}

namespace ivm::catalog {
namespace {

struct Signatures {
  std::map<Oid, uint64> of_relations, of_roles;
  uint64 forgotten = 0;  // counts invalidations, which may arrive while a signature is computed
};

Signatures& signatures() {
  static auto* const instance = new Signatures;
  return *instance;
}

uint64 cached_signature(std::map<Oid, uint64>& known, Oid oid, const std::function<std::string()>& describe) {
  if (const auto found = known.find(oid); found != known.end()) return found->second;
  const uint64 before = signatures().forgotten, result = rows::hash_of(describe());
  if (signatures().forgotten == before) known[oid] = result;
  return result;
}

// Any change to a catalog's row makes a new version of it.
void add_version(HeapTuple row, std::string& text) {
  rows::append(text, row->t_self);
  rows::append(text, HeapTupleHeaderGetRawXmin(row->t_data));
}

// Calls `visit` with the row of a system cache, if there is one.
void with_cached_row(int cache, Oid oid, const std::function<void(HeapTuple)>& visit) {
  HeapTuple row = pg::call(SearchSysCache1, cache, ObjectIdGetDatum(oid));
  if (row == nullptr) return;
  visit(row);
  pg::call(ReleaseSysCache, row);
}

}  // namespace

uint64 signature_of_class(Oid relation) {
  std::string text;
  with_cached_row(RELOID, relation, [&](HeapTuple tuple) {
    const auto& row = pg::form<FormData_pg_class>(tuple);
    rows::append(text, row.relname);
    rows::append(text, std::array{row.relnamespace, row.relowner, row.relam});
    rows::append(text, std::array{row.relkind, row.relpersistence});
    rows::append(text, std::array{row.relhassubclass, row.relispartition, row.relispopulated, row.relrowsecurity,
                                  row.relforcerowsecurity});
    bool null = false;
    const Datum options = pg::call(SysCacheGetAttr, RELOID, tuple, AttrNumber{Anum_pg_class_reloptions}, &null);
    if (!null) text += rows::contents(options);
  });
  return text.empty() ? 0 : rows::hash_of(text);
}

uint64 signature_of_relation(Oid relation) {
  return cached_signature(signatures().of_relations, relation, [&] {
    std::string text;
    rows::append(text, signature_of_class(relation));
    const auto add = [&](HeapTuple row, TupleDesc) { add_version(row, text); };
    pg::scan_catalog(AttributeRelationId, AttributeRelidNumIndexId, {{Anum_pg_attribute_attrelid, relation}}, add);
    const char kind = pg::call(get_rel_relkind, relation);
    if (kind == RELKIND_VIEW || kind == RELKIND_MATVIEW) {
      pg::scan_catalog(RewriteRelationId, RewriteRelRulenameIndexId, {{Anum_pg_rewrite_ev_class, relation}}, add);
    } else {
      pg::scan_catalog(ConstraintRelationId, ConstraintRelidTypidNameIndexId, {{Anum_pg_constraint_conrelid, relation}},
                       add);
    }
    return text;
  });
}

uint64 signature_of_role(Oid role) {
  return cached_signature(signatures().of_roles, role, [&] {
    std::string text;
    with_cached_row(DATABASEOID, MyDatabaseId,
                    [&](HeapTuple row) { rows::append(text, pg::form<FormData_pg_database>(row).datdba); });
    std::set<Oid> seen{role};
    for (std::vector<Oid> pending{role}; !pending.empty();) {
      const Oid member = pending.back();
      pending.pop_back();
      with_cached_row(AUTHOID, member, [&](HeapTuple row) { add_version(row, text); });
      CatCList* grants = pg::call([&] { return SearchSysCacheList1(AUTHMEMMEMROLE, ObjectIdGetDatum(member)); });
      for (int i = 0; i < grants->n_members; ++i) {
        HeapTuple grant = &grants->members[i]->tuple;
        add_version(grant, text);
        if (const Oid group = pg::form<FormData_pg_auth_members>(grant).roleid; seen.insert(group).second)
          pending.push_back(group);
      }
      pg::call(ReleaseCatCacheList, grants);
    }
    return text;
  });
}

void forget_signature_of(Oid relation) {
  ++signatures().forgotten;
  relation == InvalidOid ? signatures().of_relations.clear() : void(signatures().of_relations.erase(relation));
}

void forget_signatures_of_roles() {
  ++signatures().forgotten;
  signatures().of_roles.clear();
}

}  // namespace ivm::catalog
