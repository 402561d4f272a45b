#include "ddl/history.hpp"

#include "catalog/column_types.hpp"
#include "catalog/indexes.hpp"
#include "ddl/ddl.hpp"
#include "ddl/definitions.hpp"
#include "ddl/retype_dependencies.hpp"
#include "maintain/as_owner.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"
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

// Whether a cast between the types keeps all values in their order.
bool keeps_order(const rows::Column& from, const rows::Column& to) {
  const Oid before = pg::call(getBaseType, from.type), after = pg::call(getBaseType, to.type);
  const auto widens = [&](std::initializer_list<Oid> types) {
    return std::ranges::find(types, before) < std::ranges::find(types, after) && std::ranges::count(types, after) > 0;
  };
  return from.collation == to.collation &&
         (before == after || widens({INT2OID, INT4OID, INT8OID, NUMERICOID}) || widens({VARCHAROID, TEXTOID}) ||
          widens({TEXTOID, VARCHAROID}) || widens({DATEOID, TIMESTAMPOID, TIMESTAMPTZOID}));
}

// Under another order or time zone, a row could cross the bound. It would then vanish from the view, or stand beside
// its frozen copy.
void check_bound_may_follow(Oid view, const rows::Column& from, const rows::Column& to, Conversion conversion) {
  const auto refuse = [](const std::string& reason) { pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED, reason); };
  if (!keeps_order(from, to)) refuse("the column by which it is frozen would be ordered differently");
  if (from.type == to.type) return;
  if (conversion == Conversion::kComputed) refuse("its bound can be cast, but cannot be computed by USING");
  const std::string zone = catalog::Label::read(view).settings["TimeZone"];
  if (pg::call(getBaseType, to.type) == TIMESTAMPTZOID && zone != pg::current_setting("TimeZone"))
    refuse("its bound is cast in the time zone \"" + zone + "\", which the session must have too");
}

// A smaller scale or precision may round a frozen row up to the bound.
void retype_bound(catalog::Frozen& frozen, Oid type) {
  frozen.bound = cast_bound(*frozen.bound, type, COERCION_EXPLICIT);
  const std::string column = pg::quote(pg::call(get_attname, frozen.history, frozen.stored.at(frozen.column), false));
  if (run_on_stored_rows("SELECT FROM " + pg::relation_sql(frozen.history) + " WHERE NOT " +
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
  const std::string column = pg::quote(column_names(oid)[frozen.column]);
  const std::string sql = "INSERT INTO " + pg::relation_sql(frozen.history) + " (" +
                          algebra::join(targets, ", ").sql() + ") SELECT " + algebra::join(values, ", ").sql() +
                          " FROM " + pg::relation_sql(oid) + " WHERE " + catalog::below_sql(column, *frozen.bound) +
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

Conversion conversion_of(Node* statement) {
  const auto computes = [](const AlterTableCmd* action) {
    Node* value = action->subtype == AT_AlterColumnType ? castNode(ColumnDef, action->def)->raw_default : nullptr;
    if (const TypeCast* cast = IVM_AS(TypeCast, value)) value = cast->arg;
    return value != nullptr && !IsA(value, ColumnRef);
  };
  return std::ranges::any_of(actions_of(statement), computes) ? Conversion::kComputed : Conversion::kCast;
}

HistoryRows retype_history(Oid view, catalog::Frozen& frozen, Conversion conversion) {
  const catalog::ColumnTypes changed = catalog::changed_columns(view, frozen.live);
  const auto bound = changed.find(static_cast<AttrNumber>(frozen.column + 1));
  if (bound != changed.end())
    check_bound_may_follow(view, catalog::column_type(view, bound->first), bound->second, conversion);
  const pg::AsRole owner(pg::class_row(view).value().relowner);
  // A cast between a date and a time with a zone must use the view's zone.
  pg::Settings settings = pg::portable_settings();
  if (const pg::Settings pinned = catalog::Label::read(view).settings; pinned.contains("TimeZone"))
    settings["TimeZone"] = pinned.at("TimeZone");
  const pg::WithSettings portable(settings);
  const pg::LatestSnapshot snapshot;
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
  if (bound != changed.end()) retype_bound(frozen, pg::call(getBaseType, bound->second.type));
  return pg::class_row(frozen.history).value().relfilenode == file ? HistoryRows::kSame : HistoryRows::kConverted;
}

void refuse_to_retype_history(Oid view) {
  pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
            "cannot alter the type of a column in the history of incremental view " + pg::relation_label(view),
            "Change the type in the view's own tables. The history follows it.");
}

}  // namespace ivm::ddl
