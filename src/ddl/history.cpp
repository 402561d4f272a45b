#include "ddl/history.hpp"

#include "catalog/column_types.hpp"
#include "catalog/indexes.hpp"
#include "ddl/definitions.hpp"
#include "ddl/retype_dependencies.hpp"
#include "maintain/as_owner.hpp"
#include "pg/nodes.hpp"
#include "query/execution.hpp"

namespace ivm::ddl {
namespace {

// Runs under the active snapshot. Returns the number of rows that the statement has written or returned.
uint64 run_on_stored_rows(const std::string& sql) {
  return pg::call([&] {
    SPI_connect();
    SPIPlanPtr plan = SPI_prepare_cursor(sql.c_str(), 0, nullptr, query::kPlanStoredRows);
    SPI_execute_snapshot(plan, nullptr, nullptr, GetActiveSnapshot(), InvalidSnapshot, /*read_only=*/false,
                         /*fire_triggers=*/true, /*tcount=*/0);
    const uint64 count = SPI_processed;
    SPI_finish();
    CommandCounterIncrement();
    return count;
  });
}

// The cast leaves the typmod out. A value that is too long is then an error, and is not cut short.
std::string retype_action(Oid history, AttrNumber number, const rows::Column& type) {
  const std::string name = pg::quote(pg::call(get_attname, history, number, false));
  const Oid from = pg::call(get_atttype, history, number);
  const bool assignable = pg::call(can_coerce_type, 1, &from, &type.type, COERCION_ASSIGNMENT);
  return "ALTER " + name + " TYPE " + pg::type_sql(type.type, type.typmod) + pg::collate_sql(type.collation) +
         (assignable ? "" : " USING " + name + "::" + pg::type_sql(pg::call(getBaseType, type.type)));
}

// The new type may round or sort its values in another way. A frozen row that is no longer below the bound would stand
// beside the one that the query computes.
void retype_bound(catalog::Frozen& frozen, Oid type) {
  frozen.bound = cast_bound(*frozen.bound, type, COERCION_EXPLICIT);
  const std::string column = pg::quote(pg::call(get_attname, frozen.history, frozen.stored.at(frozen.column), false));
  if (frozen.bound == nullptr || pg::call(lookup_type_cache, type, TYPECACHE_LT_OPR)->lt_opr == InvalidOid ||
      run_on_stored_rows("SELECT FROM " + pg::relation_sql(frozen.history) + " WHERE NOT " +
                         catalog::below_sql(column, *frozen.bound) + " LIMIT 1") > 0)
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, "its frozen rows would no longer all be below its bound");
}

}  // namespace

Oid create_history(Oid oid) {
  const catalog::ViewPtr view = catalog::load_view(oid);
  const pg::AsRole owner(view->owner);
  const std::string name = catalog::unused_name(*view, view->name, "frozen");
  pg::run_utility("CREATE TABLE " + pg::qualify(view->schema, name) + " () USING heap");
  const Oid history = pg::call(get_relname_relid, name.c_str(), view->schema);
  // Default privileges could show the rows to roles that may not read the view.
  catalog::reset_privileges(history);
  return history;
}

void complete_history(Oid view, catalog::Frozen& frozen) {
  const pg::Table relation(view, NoLock);
  const pg::AsRole owner(relation->rd_rel->relowner);
  const pg::WithSettings portable(pg::portable_settings());
  const std::vector<std::string> names = column_names(view);
  const size_t known = frozen.stored.size();
  algebra::Exprs additions;
  for (size_t i = known; i < names.size(); ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(relation->rd_att, static_cast<int>(i));
    // The explicit default keeps a domain's own from showing in the rows that are frozen already.
    additions.emplace_back("ADD " + pg::quote(names[i]) + " " + pg::type_sql(column.atttypid, column.atttypmod) +
                           pg::collate_sql(column.attcollation) + " DEFAULT NULL");
  }
  if (additions.empty()) return;
  pg::run_utility("ALTER TABLE " + pg::relation_sql(frozen.history) + " " + algebra::join(additions, ", ").sql());
  for (size_t i = known; i < names.size(); ++i)
    frozen.stored.push_back(pg::call(get_attnum, frozen.history, names[i].c_str()));
}

void copy_to_history(Oid oid, const catalog::Frozen& frozen, const Const* earlier) {
  const catalog::ViewPtr view = catalog::load_view(oid);
  const maintain::AsOwner owner(*view);
  const pg::LatestSnapshot snapshot;
  const pg::WithSettings portable(pg::portable_settings());
  algebra::Exprs targets;
  for (const AttrNumber number : frozen.stored)
    targets.emplace_back(pg::quote(pg::call(get_attname, frozen.history, number, false)));
  const std::string column = pg::quote(column_names(oid)[frozen.column]);
  const std::string sql = "INSERT INTO " + pg::relation_sql(frozen.history) + " (" +
                          algebra::join(targets, ", ").sql() + ") SELECT * FROM " + pg::relation_sql(oid) + " WHERE " +
                          catalog::below_sql(column, *frozen.bound) +
                          (earlier != nullptr ? " AND NOT " + catalog::below_sql(column, *earlier) : "");
  run_on_stored_rows(sql);
}

Const* cast_bound(const Const& bound, Oid type, CoercionContext context) {
  return pg::call([&]() -> Const* {
    Node* cast =
        coerce_to_target_type(nullptr, pg::node(&bound), bound.consttype, type, -1, context, COERCE_IMPLICIT_CAST, -1);
    if (cast == nullptr) return nullptr;
    auto* value = castNode(Const, evaluate_expr(reinterpret_cast<::Expr*>(cast), type, -1, get_typcollation(type)));
    return value->constisnull ? nullptr : value;
  });
}

HistoryRows retype_history(Oid view, catalog::Frozen& frozen) {
  const pg::AsRole owner(pg::class_row(view).value().relowner);
  // A cast between a date and a time with a zone must use the view's zone.
  pg::Settings settings = pg::portable_settings();
  if (const pg::Settings pinned = catalog::Label::read(view).settings; pinned.contains("TimeZone"))
    settings["TimeZone"] = pinned.at("TimeZone");
  const pg::WithSettings portable(settings);
  const pg::LatestSnapshot snapshot;
  pg::call(LockRelationOid, frozen.history, AccessExclusiveLock);
  const catalog::ColumnTypes changed = catalog::changed_columns(view, frozen.live);
  algebra::Exprs actions;
  ColumnNumbers numbers;
  for (const auto& [own, type] : changed) {
    if (own > std::ssize(frozen.stored)) continue;
    numbers.insert(frozen.stored[own - 1]);
    actions.emplace_back(retype_action(frozen.history, frozen.stored[own - 1], type));
  }
  if (numbers.empty()) return HistoryRows::kSame;
  if (views_naming_columns(frozen.history, numbers) != std::set{view}) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              "another incremental view reads its history, " + pg::relation_label(frozen.history));
  }
  refuse_other_dependants(frozen.history, numbers);
  lift_dependencies(frozen.history, numbers);
  const Oid file = pg::class_row(frozen.history).value().relfilenode;
  pg::run_utility("ALTER TABLE " + pg::relation_sql(frozen.history) + " " + algebra::join(actions, ", ").sql());
  if (const auto bound = changed.find(static_cast<AttrNumber>(frozen.column + 1)); bound != changed.end())
    retype_bound(frozen, pg::call(getBaseType, bound->second.type));
  return pg::class_row(frozen.history).value().relfilenode == file ? HistoryRows::kSame : HistoryRows::kConverted;
}

void refuse_to_retype_history(Oid view) {
  pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
            "cannot alter the type of a column in the history of incremental view " + pg::relation_label(view),
            "Change the type in the view's own tables. The history follows it.");
}

}  // namespace ivm::ddl
