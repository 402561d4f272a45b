#include "ddl/history.hpp"

#include "catalog/indexes.hpp"
#include "ddl/definitions.hpp"
#include "maintain/as_owner.hpp"
#include "query/execution.hpp"

namespace ivm::ddl {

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
  pg::call([&] {
    SPI_connect();
    SPIPlanPtr plan = SPI_prepare_cursor(sql.c_str(), 0, nullptr, query::kPlanStoredRows);
    SPI_execute_snapshot(plan, nullptr, nullptr, GetActiveSnapshot(), InvalidSnapshot, /*read_only=*/false,
                         /*fire_triggers=*/true, /*tcount=*/0);
    SPI_finish();
    CommandCounterIncrement();
  });
}

}  // namespace ivm::ddl
