#include "ddl/retype_history.hpp"

#include "algebra/sql.hpp"
#include "catalog/column_types.hpp"
#include "catalog/registry.hpp"
#include "ddl/ddl.hpp"
#include "ddl/history.hpp"
#include "ddl/retype_dependencies.hpp"
#include "pg/nodes.hpp"

namespace ivm::ddl {
namespace {

[[noreturn]] void refuse_new_type(Oid view, const std::string& reason, const std::string& hint) {
  pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
            "incremental view " + pg::relation_label(view) + " cannot follow the change of type: " + reason, hint);
}

// The USING of an ALTER COLUMN ... TYPE without its outermost cast, or null.
Node* using_of(const AlterTableCmd* action) {
  Node* value = action->subtype == AT_AlterColumnType ? castNode(ColumnDef, action->def)->raw_default : nullptr;
  const TypeCast* cast = IVM_AS(TypeCast, value);
  return cast != nullptr ? cast->arg : value;
}

// The zone in `column AT TIME ZONE 'zone'`, or null for any other expression.
const char* zone_named_in(Node* value) {
  const FuncCall* call = IVM_AS(FuncCall, value);
  if (call == nullptr || list_length(call->args) != 2 || !IsA(lsecond(call->args), ColumnRef) ||
      std::string_view(strVal(llast(call->funcname))) != "timezone")
    return nullptr;
  const A_Const* zone = IVM_AS(A_Const, linitial(call->args));
  return zone != nullptr && !zone->isnull && IsA(&zone->val, String) ? zone->val.sval.sval : nullptr;
}

// Zones that have always had one offset, such as UTC and Etc/UTC, are compared by that.
bool is_same_zone(const std::string& one, const std::string& other) {
  return pg::call([&] {
    const pg_tz *first = pg_tzset(one.c_str()), *second = pg_tzset(other.c_str());
    if (first == nullptr || second == nullptr) return false;
    long first_offset = 0, second_offset = 0;  // NOLINT(google-runtime-int): the server's type
    return first == second || (pg_get_timezone_offset(first, &first_offset) &&
                               pg_get_timezone_offset(second, &second_offset) && first_offset == second_offset);
  });
}

// The cast leaves the typmod out. A value that is too long is then an error, and is not cut short.
std::string retype_action(Oid view, Oid history, AttrNumber number, const rows::Column& type) {
  const std::string name = pg::quote(pg::call(get_attname, history, number, false));
  const Oid from = pg::call(get_atttype, history, number), base = pg::call(getBaseType, type.type);
  const auto can_cast = [&](CoercionContext context) {
    return pg::call(can_coerce_type, 1, &from, &type.type, context);
  };
  std::string action =
      "ALTER " + name + " TYPE " + pg::type_sql(type.type, type.typmod) + pg::collate_sql(type.collation);
  if (can_cast(COERCION_ASSIGNMENT)) return action;
  if (can_cast(COERCION_EXPLICIT)) return action + " USING " + name + "::" + pg::type_sql(base);
  if (pg::call(type_is_enum, base)) return action + " USING " + name + "::pg_catalog.text::" + pg::type_sql(base);
  const std::string source = pg::call(format_type_be, from), target = pg::call(format_type_be, base);
  refuse_new_type(view, "there is no cast from " + source + " to " + target + " for its frozen rows",
                  "Change the type in two steps, through one that has a cast from the first and to the second, or "
                  "CREATE CAST (" +
                      source + " AS " + target + ").");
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

// Under another order, a row could cross the bound. It would then vanish from the view, or stand beside its frozen
// copy.
void check_bound_may_follow(Oid view, const rows::Column& from, const rows::Column& to, Conversion conversion) {
  if (!keeps_order(from, to)) {
    refuse_new_type(view, "the column by which it is frozen would be ordered differently",
                    "Choose a wider type of the same kind, or drop the view, which leaves its history.");
  }
  if (from.type != to.type && conversion == Conversion::kComputed) {
    refuse_new_type(view, "its bound can be cast, but cannot be computed by USING",
                    "Change the type without USING, and then UPDATE the column.");
  }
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

Conversion conversion_of(Node* statement) {
  const auto computes = [](Node* value) {
    return value != nullptr && !IsA(value, ColumnRef) && zone_named_in(value) == nullptr;
  };
  return std::ranges::any_of(actions_of(statement), computes, using_of) ? Conversion::kComputed : Conversion::kCast;
}

// A day of the view would then have other rows than before, so some could cross its bound.
void check_zone_of_conversion(Node* statement, Oid table, AttrNumber column, const rows::Column& before,
                              const std::set<Oid>& views) {
  const std::set types{pg::call(getBaseType, before.type), pg::call(getBaseType, pg::call(get_atttype, table, column))};
  if (!types.contains(TIMESTAMPTZOID) || (!types.contains(TIMESTAMPOID) && !types.contains(DATEOID))) return;
  const std::string name = pg::call(get_attname, table, column, false);
  std::string zone = pg::current_setting("TimeZone");
  for (const AlterTableCmd* action : actions_of(statement)) {
    const char* named = zone_named_in(using_of(action));
    if (named != nullptr && action->name == name) zone = named;
  }
  for (const Oid frozen : views) {
    if (!catalog::frozen_form(frozen)) continue;
    for (const Oid view : catalog::with_relations_beneath({frozen})) {
      const std::string own = views.contains(view) ? catalog::Label::read(view).settings["TimeZone"] : "";
      if (own.empty() || is_same_zone(own, zone)) continue;
      refuse_new_type(frozen,
                      "its frozen rows were computed in the time zone \"" + own + "\", and the column would be " +
                          "converted in \"" + zone + "\"",
                      "Run SET TimeZone = " + pg::quote_text(own) + " first, and name no other zone in USING.");
    }
  }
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
    actions.emplace_back(retype_action(view, frozen.history, frozen.stored[own - 1], type));
  }
  if (numbers.empty()) return HistoryRows::kSame;
  if (views_naming_columns(frozen.history, numbers) != std::set{view}) {
    refuse_new_type(view, "another incremental view reads its history, " + pg::relation_label(frozen.history),
                    "Drop that view first, and create it again after the change.");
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
