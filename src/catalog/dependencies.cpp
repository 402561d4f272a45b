#include "catalog/dependencies.hpp"

#include "catalog/registry.hpp"
#include "catalog/view.hpp"

namespace ivm::catalog {

std::set<Oid> relations_in_rule_of(Oid view) {
  std::set<Oid> result;
  const auto add_dependency = [&](HeapTuple tuple, TupleDesc) {
    const auto& row = pg::form<FormData_pg_depend>(tuple);
    if (row.refclassid == RelationRelationId) result.insert(row.refobjid);
  };
  pg::scan_catalog(RewriteRelationId, RewriteRelRulenameIndexId, {{Anum_pg_rewrite_ev_class, view}},
                   [&](HeapTuple rule, TupleDesc) {
                     pg::scan_catalog(DependRelationId, DependDependerIndexId,
                                      {{Anum_pg_depend_classid, RewriteRelationId},
                                       {Anum_pg_depend_objid, pg::form<FormData_pg_rewrite>(rule).oid}},
                                      add_dependency);
                   });
  return result;
}

std::set<Oid> tables_named_by(Oid view) {
  std::set<Oid> result, seen{view};
  for (std::vector<Oid> pending{view}; !pending.empty();) {
    const Oid current = pending.back();
    pending.pop_back();
    for (const Oid used : relations_in_rule_of(current)) {
      if (!seen.insert(used).second) continue;
      const char kind = pg::call(get_rel_relkind, used);
      if (kind == RELKIND_VIEW) pending.push_back(used);
      if (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE || kind == RELKIND_MATVIEW) result.insert(used);
    }
  }
  return result;
}

std::set<Oid> tables_and_children_named_by(Oid view) {
  std::set<Oid> result;
  for (const Oid named : tables_named_by(view)) {
    for (const Oid table : pg::with_descendants(named)) result.insert(table);
  }
  return result;
}

std::set<Oid> with_relations_beneath(const std::set<Oid>& views) {
  std::set<Oid> relations;
  for (std::vector<Oid> pending(views.begin(), views.end()); !pending.empty();) {
    const Oid relation = pending.back();
    pending.pop_back();
    if (!relations.insert(relation).second || !is_incremental(relation)) continue;
    for (const Oid source : tables_and_children_named_by(relation)) pending.push_back(source);
  }
  return relations;
}

std::set<Oid> base_tables_beneath(const std::set<Oid>& views) {
  std::set<Oid> tables = with_relations_beneath(views);
  std::erase_if(tables, is_incremental);
  return tables;
}

std::vector<Oid> tables_scanned_by(const View& view, LOCKMODE lock) {
  std::set<Oid> all = view.uses.tables;
  for (const Oid table : view.uses.with_children) {
    for (const Oid child : pg::with_descendants(table, lock)) all.insert(child);
  }
  std::vector<Oid> result(all.begin(), all.end());
  // Callers lock in this order, which is that of a committing writer: it holds its tables while it waits for a view.
  std::stable_partition(result.begin(), result.end(), [](Oid source) { return !is_incremental(source); });
  return result;
}

Oid relation_of_rule(Oid rule) {
  Oid result = InvalidOid;
  pg::scan_catalog(RewriteRelationId, RewriteOidIndexId, {{Anum_pg_rewrite_oid, rule}},
                   [&](HeapTuple tuple, TupleDesc) {
                     const auto& row = pg::form<FormData_pg_rewrite>(tuple);
                     if (row.ev_type == '0' + CMD_SELECT) result = row.ev_class;
                   });
  return result;
}

std::set<Oid> views_using(Oid catalog, Oid object) {
  std::set<Oid> result;
  std::set<std::pair<Oid, Oid>> seen{{catalog, object}};
  for (std::vector<std::pair<Oid, Oid>> pending{{catalog, object}}; !pending.empty();) {
    const auto [used_catalog, used] = pending.back();
    pending.pop_back();
    for (const FormData_pg_depend& row : pg::dependants(used_catalog, used)) {
      std::pair<Oid, Oid> user{row.classid, row.objid};
      if (row.deptype != DEPENDENCY_NORMAL) continue;
      if (row.classid == RewriteRelationId) {
        user = {RelationRelationId, relation_of_rule(row.objid)};
        if (user.second != object && is_incremental(user.second)) result.insert(user.second);
        if (pg::call(get_rel_relkind, user.second) != RELKIND_VIEW) continue;
      } else if (row.classid != ProcedureRelationId && row.classid != OperatorRelationId) {
        continue;
      }
      if (seen.insert(user).second) pending.push_back(user);
    }
  }
  return result;
}

std::set<Oid> views_over(Oid table) {
  std::set<Oid> views;
  for (const Oid scanned : pg::with_ancestors(table)) views.merge(views_using(RelationRelationId, scanned));
  return views;
}

std::set<Oid> views_that_may_use_row_of(Oid relation) {
  const Oid type = pg::call(get_rel_type_id, relation), array = type != InvalidOid ? pg::call(get_array_type, type) : 0;
  // A row type always has one dependant, its array type. If it has more, any view may use it indirectly.
  if (array == InvalidOid ||
      (pg::dependants(TypeRelationId, type).size() == 1 && pg::dependants(TypeRelationId, array).empty()))
    return views_using(RelationRelationId, relation);
  const std::vector<Oid> all = all_views();
  return {all.begin(), all.end()};
}

std::set<Oid> views_above(const std::set<Oid>& relations, bool (*counts)(Oid view)) {
  std::set<Oid> views;
  for (std::vector<Oid> pending(relations.begin(), relations.end()); !pending.empty();) {
    const std::set<Oid> readers = views_using(RelationRelationId, pending.back());
    pending.pop_back();
    for (const Oid reader : readers) {
      if ((counts == nullptr || counts(reader)) && views.insert(reader).second) pending.push_back(reader);
    }
  }
  return views;
}

}  // namespace ivm::catalog
