#include "catalog/column_types.hpp"

#include "pg/catalog_rows.hpp"
#include "pg/matviews.hpp"
#include "pg/nodes.hpp"
#include "plan/layout.hpp"

extern "C" {
#include "catalog/pg_statistic_ext.h"
}

namespace ivm::catalog {
namespace {

// ALTER TABLE knows how to redo indexes and statistics objects.
void alter_types(Oid view, const ColumnTypes& types, const char* conversion) {
  if (types.empty()) return;
  const pg::WithSettings portable(pg::portable_settings());
  std::string sql;
  for (const auto& [number, type] : types) {
    sql += (number == types.begin()->first ? "ALTER " : ", ALTER ") +
           pg::quote(pg::call(get_attname, view, number, false)) + " TYPE " + pg::type_sql(type.type, type.typmod) +
           pg::collate_sql(type.collation) + conversion;
  }
  pg::alter_as_table(view, sql);
}

void set_typmod(Oid relation, AttrNumber number, int32 typmod) {
  pg::edit_column(relation, number, [&](FormData_pg_attribute& column) { column.atttypmod = typmod; });
  pg::call(CommandCounterIncrement);
}

// Updates the references to columns in a stored expression. The planner matches an expression only if they are equal
// to the query's, typmod included.
void set_typmods_in(Oid catalog, int cache, Oid object, int field, const ColumnTypes& types) {
  pg::edit_catalog_row(catalog, cache, {ObjectIdGetDatum(object), 0}, [&](HeapTuple row, TupleDesc fields) {
    bool null = false;
    Datum value = pg::call(heap_getattr, row, field, fields, &null);
    if (null) return row;
    const void* tree = pg::call([&] { return stringToNode(TextDatumGetCString(value)); });
    pg::any_node(tree, [&](Node* node) {
      if (Var* var = IVM_AS(Var, node); var != nullptr && types.contains(var->varattno))
        var->vartypmod = types.at(var->varattno).typmod;
      return false;
    });
    value = pg::call([&] { return CStringGetTextDatum(nodeToString(tree)); });
    return pg::call(heap_modify_tuple_by_cols, row, fields, 1, &field, &value, &null);
  });
  pg::call(CommandCounterIncrement);
}

// ALTER TABLE would build every index on an expression again, and most locators are such indexes.
void set_typmods(Oid view, const ColumnTypes& types) {
  if (types.empty()) return;
  const pg::Table relation(view, AccessExclusiveLock);
  pg::call(find_composite_type_dependencies, relation->rd_rel->reltype, static_cast<Relation>(relation), nullptr);
  for (const auto& [number, type] : types) set_typmod(view, number, type.typmod);
  for (const Oid index : pg::oids(pg::call(RelationGetIndexList, static_cast<Relation>(relation)))) {
    std::vector<AttrNumber> keys;
    {
      const pg::Table opened(index, AccessExclusiveLock);
      keys.assign(opened->rd_index->indkey.values, opened->rd_index->indkey.values + opened->rd_index->indnatts);
    }
    for (size_t i = 0; i < keys.size(); ++i) {
      const auto own = static_cast<AttrNumber>(i + 1);
      // An operator class may store another type than the column's.
      const auto type = types.find(keys[i]);
      if (type != types.end() && column_type(index, own).type == type->second.type)
        set_typmod(index, own, type->second.typmod);
    }
    for (const int field : {Anum_pg_index_indexprs, Anum_pg_index_indpred})
      set_typmods_in(IndexRelationId, INDEXRELID, index, field, types);
  }
  for (const Oid statistics : pg::oids(pg::call(RelationGetStatExtList, static_cast<Relation>(relation))))
    set_typmods_in(StatisticExtRelationId, STATEXTOID, statistics, Anum_pg_statistic_ext_stxexprs, types);
}

}  // namespace

rows::Column column_type(Oid relation, AttrNumber number) {
  rows::Column column{};
  pg::call(get_atttypetypmodcoll, relation, number, &column.type, &column.typmod, &column.collation);
  return column;
}

ColumnTypes changed_columns(Oid view, const Query* query) {
  ColumnTypes changed;
  for (const TargetEntry* entry : pg::results_of(query)) {
    const Node* value = pg::node(entry->expr);
    const rows::Column type{pg::call(exprType, value), pg::call(exprTypmod, value), pg::call(exprCollation, value)};
    if (type == column_type(view, entry->resno)) continue;
    // This raises the errors of CREATE for a pseudo-type, and for a conflict of collations.
    pg::call(CheckAttributeType, pg::call(get_attname, view, entry->resno, false), type.type, type.collation,
             static_cast<List*>(NIL), 0);
    changed[entry->resno] = type;
  }
  return changed;
}

bool has_same_values(const rows::Column& before, const rows::Column& after) {
  const auto is_text = [](const rows::Column& own) { return own.type == TEXTOID || own.type == VARCHAROID; };
  return before.collation == after.collation &&
         (before.type == after.type || (is_text(before) && is_text(after) && after.typmod == -1));
}

void replace_column_types(Oid view, const ColumnTypes& types) { alter_types(view, types, " USING NULL"); }

void relabel_column_types(Oid view, const ColumnTypes& types) {
  ColumnTypes typmods, others;
  for (const auto& [number, type] : types)
    (type.type == column_type(view, number).type ? typmods : others)[number] = type;
  set_typmods(view, typmods);
  alter_types(view, others, "");
}

void relabel_backing_tables(const View& before, const View& after) {
  for (const auto& [step, store] : before.stores.value().backing_tables) {
    Query* query = pg::definition_of(store.table);
    ColumnTypes types;
    AttrNumber number = 0;
    for (const plan::Field& field : plan::fields_of(after.plan, after.plan.steps[step])) {
      const rows::Column type{field.type->oid, field.type->typmod, field.type->collation};
      const rows::Column old = column_type(store.table, ++number);
      if (field.type->anonymous || (type.type == old.type && type.typmod == old.typmod)) continue;
      types[number] = type;
      list_nth_node(TargetEntry, query->targetList, number - 1)->expr =
          reinterpret_cast<Expr*>(pg::call(makeNullConst, type.type, type.typmod, type.collation));
    }
    if (types.empty()) continue;
    relabel_column_types(store.table, types);
    pg::store_definition(store.table, query);
  }
}

}  // namespace ivm::catalog
