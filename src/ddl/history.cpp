#include "ddl/history.hpp"

#include "algebra/sql.hpp"
#include "catalog/indexes.hpp"
#include "catalog/triggers.hpp"
#include "ddl/definitions.hpp"
#include "maintain/as_owner.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"
#include "query/execution.hpp"

namespace ivm::ddl {
namespace {

// The relation's rows from the earlier bound, if there is one, up to the new one. It is what follows FROM.
std::string rows_between(Oid relation, AttrNumber number, const Const* earlier, const Const& bound) {
  const std::string column = pg::quote(pg::call(get_attname, relation, number, false));
  return pg::relation_sql(relation) + " WHERE " + catalog::below_sql(column, bound) +
         (earlier != nullptr ? " AND NOT " + catalog::below_sql(column, *earlier) : "");
}

}  // namespace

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

Oid create_history(Oid oid) {
  const catalog::ViewPtr view = catalog::load_view(oid);
  const pg::AsRole owner(view->owner);
  const std::string name = catalog::unused_name(*view, view->name, "frozen");
  pg::run_utility("CREATE TABLE " + pg::qualify(view->schema, name) + " () USING heap");
  // It has no key, and a publication FOR ALL TABLES would otherwise forbid correcting its rows.
  pg::run_utility("ALTER TABLE " + pg::qualify(view->schema, name) + " REPLICA IDENTITY FULL");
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
  const std::string alter = "ALTER TABLE " + pg::relation_sql(frozen.history);
  for (size_t i = frozen.stored.size(); i < names.size(); ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(relation->rd_att, static_cast<int>(i));
    // Another column of the view may have had the name.
    std::string name = names[i];
    for (int number = 1; pg::call(get_attnum, frozen.history, name.c_str()) != InvalidAttrNumber; ++number)
      name = pg::call(makeObjectName, names[i].c_str(), nullptr, std::to_string(number).c_str());
    // The default keeps a domain's own from showing in the rows that are frozen already.
    pg::run_utility(alter + " ADD " + pg::quote(name) + " " + pg::type_sql(column.atttypid, column.atttypmod) +
                    pg::collate_sql(column.attcollation) + " DEFAULT NULL");
    pg::run_utility(alter + " ALTER " + pg::quote(name) + " DROP DEFAULT");
    frozen.stored.push_back(pg::call(get_attnum, frozen.history, name.c_str()));
  }
}

void copy_to_history(Oid oid, const catalog::Frozen& frozen, const Const* earlier) {
  const catalog::ViewPtr view = catalog::load_view(oid);
  const maintain::AsOwner owner(*view);
  const pg::LatestSnapshot snapshot;
  const pg::WithSettings portable(pg::portable_settings());
  algebra::Exprs targets;
  for (const AttrNumber number : frozen.stored)
    targets.emplace_back(pg::quote(pg::call(get_attname, frozen.history, number, false)));
  // An outer join can give NULL in a domain that forbids it. A restore could not load such a row, so the domain checks
  // each value here.
  algebra::Exprs values;
  for (const auto& [name, type] : pg::attributes_of(oid))
    values.emplace_back(pg::quote(name) + "::" + pg::type_sql(pg::call(getBaseType, type)));
  const std::string in_view = rows_between(oid, static_cast<AttrNumber>(frozen.column + 1), earlier, *frozen.bound),
                    in_history = rows_between(frozen.history, frozen.stored.at(frozen.column), earlier, *frozen.bound);
  // The owner may have put rows into the history there. The view has those too, so they come back with the others.
  if (run_on_stored_rows("SELECT FROM " + in_history + " LIMIT 1") > 0) run_on_stored_rows("DELETE FROM " + in_history);
  run_on_stored_rows("INSERT INTO " + pg::relation_sql(frozen.history) + " (" + algebra::join(targets, ", ").sql() +
                     ") SELECT " + algebra::join(values, ", ").sql() + " FROM " + in_view);
  const auto count = [](const std::string& rows) { return "(SELECT pg_catalog.count(*) FROM " + rows + ")"; };
  if (!may_alter_new_rows(frozen.history) ||
      run_on_stored_rows("SELECT WHERE " + count(in_view) + " OPERATOR(pg_catalog.=) " + count(in_history)) > 0)
    return;
  pg::raise(ERRCODE_TRIGGERED_ACTION_EXCEPTION,
            "cannot freeze incremental view " + pg::relation_label(oid) + ": its history " +
                pg::relation_label(frozen.history) + " has not taken exactly the rows that it was given",
            "Let the triggers and rules of that table accept an INSERT as it is.");
}

bool may_alter_new_rows(Oid history) {
  const pg::Table table(history, AccessShareLock);
  const TriggerDesc* triggers = table->trigdesc;
  const auto is_users = [](const Trigger& own) { return !own.tgisinternal && !catalog::is_capture_trigger(own); };
  return table->rd_rules != nullptr ||
         (triggers != nullptr && std::ranges::any_of(std::span(triggers->triggers, triggers->numtriggers), is_users));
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

}  // namespace ivm::ddl
