#include "ddl/freeze.hpp"

#include "capture/changes.hpp"
#include "catalog/access.hpp"
#include "catalog/bodies.hpp"
#include "catalog/frozen.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/twins.hpp"
#include "ddl/ddl.hpp"
#include "ddl/history.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/replace.hpp"
#include "maintain/commit.hpp"
#include "maintain/deferred.hpp"
#include "maintain/deposits.hpp"
#include "maintain/ticks.hpp"
#include "pg/compat.hpp"
#include "pg/integers.hpp"
#include "pg/matviews.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"
#include "pg/patience.hpp"

namespace ivm::ddl {
namespace {

[[noreturn]] void refuse_freeze(int sqlstate, Oid view, const std::string& problem, const std::string& hint) {
  pg::raise(sqlstate, "cannot freeze incremental view " + pg::relation_label(view) + ": " + problem, hint);
}

// The name may be given as it is stored, or as SQL would spell it.
size_t position_of_column(Oid view, const std::string& name) {
  const std::vector<std::string> names = column_names(view);
  auto found = std::ranges::find(names, name);
  List* parsed = NIL;
  if (found == names.end() && pg::call(SplitIdentifierString, pg::call(pstrdup, name.c_str()), '.', &parsed) &&
      list_length(parsed) == 1)
    found = std::ranges::find(names, static_cast<const char*>(linitial(parsed)));
  if (found != names.end()) return found - names.begin();
  refuse_freeze(ERRCODE_UNDEFINED_COLUMN, view, "it has no column \"" + name + "\"",
                "Name a column of the view, and not of its tables.");
}

int compare_values(const Const& one, const Const& other, Oid collation) {
  return pg::call([&] {
    FmgrInfo* compare = &lookup_type_cache(one.consttype, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo;
    return DatumGetInt32(FunctionCall2Coll(compare, collation, one.constvalue, other.constvalue));
  });
}

// The integers below 2.4 are those below 3, and the same holds for the dates below noon.
Const* rounded_up(Const* bound, const Const& given) {
  const Oid type = bound->consttype;
  const bool counts = pg::is_integer(type) || type == DATEOID;
  const Const* back =
      counts && given.consttype != TEXTOID ? cast_bound(*bound, given.consttype, COERCION_EXPLICIT) : nullptr;
  if (back == nullptr || compare_values(*back, given, InvalidOid) >= 0) return bound;
  const Oid add = type == INT2OID ? F_INT2PL : type == INT4OID ? F_INT4PL : type == INT8OID ? F_INT8PL : F_DATE_PLI;
  bound->constvalue = pg::call(OidFunctionCall2Coll, add, InvalidOid, bound->constvalue, Datum{1});
  return bound;
}

// The bound in the column's type, or in its base type if that is a domain.
Const* bound_for(Oid view, size_t column, const Const& before) {
  const auto [name, declared] = pg::attributes_of(view)[column];
  const Oid type = pg::call(getBaseType, declared);
  const std::string described = "its column \"" + name + "\" has the type " + pg::call(format_type_be, declared);
  if (pg::call(lookup_type_cache, type, TYPECACHE_LT_OPR)->lt_opr == InvalidOid) {
    refuse_freeze(ERRCODE_UNDEFINED_FUNCTION, view, described + ", which has no order",
                  "Choose a column such as a date, a time or a number.");
  }
  // A quoted literal arrives as a text.
  const Const* given = before.consttype != TEXTOID ? &before : pg::call([&] {
    return makeConst(UNKNOWNOID, -1, InvalidOid, -2, CStringGetDatum(TextDatumGetCString(before.constvalue)), false,
                     false);
  });
  if (Const* bound = cast_bound(*given, type, COERCION_ASSIGNMENT)) return rounded_up(bound, before);
  refuse_freeze(ERRCODE_DATATYPE_MISMATCH, view,
                described + ", and the bound the type " + pg::call(format_type_be, before.consttype),
                "Cast the bound to the column's type.");
}

// Returns whether the bound is above the one that the view has.
bool moves_forward(Oid view, const catalog::Frozen& frozen, size_t column, const Const& bound) {
  const std::string name = column_names(view)[frozen.column];
  if (column != frozen.column) {
    refuse_freeze(ERRCODE_INVALID_PARAMETER_VALUE, view, "it is frozen by its column \"" + name + "\"",
                  "Pass that column.");
  }
  const Oid collation = TupleDescAttr(pg::Table(view, NoLock)->rd_att, static_cast<int>(column))->attcollation;
  const int order = compare_values(bound, *frozen.bound, collation);
  if (order >= 0) return order > 0;
  refuse_freeze(ERRCODE_INVALID_PARAMETER_VALUE, view,
                "it is frozen before " + catalog::bound_text(*frozen.bound) + ", and the bound only moves forward",
                "Pass a bound that is not below frozen_before in ivm.views.");
}

// Makes the stored rows equal to the query. No other transaction can change them, or the view's tables, meanwhile.
void bring_up_to_date(Oid oid) {
  const catalog::ViewPtr view = catalog::load_view(oid);
  catalog::refuse_unmaintainable(*view);
  catalog::check_privileges_of_owner(*view);
  if (view->deferred) return maintain::catch_up_now(oid);
  maintain::check_not_being_written(*view);
  if (view->depth > 0) maintain::with_sources_caught_up(oid, [] {});
  maintain::request_ticks_beneath(*view);
  const auto reaches_view = [&](Oid relation) { return relation != oid && view->upstream.contains(relation); };
  if (std::ranges::any_of(capture::changed_relations(), reaches_view) || !view->clocks.empty())
    maintain::maintain_immediate_views();
  if (maintain::needs_rebuild(*catalog::load_view(oid))) populate(oid, Contents::kStale, Capture::kRunning);
  maintain::settle_now(oid);
}

// Whether the backing tables that one plan has filled serve the other, which differs from it at most in the bound. The
// planner may have moved the comparison beneath a stored step.
bool keeps_backing_tables(const catalog::View& before, const catalog::View& after) {
  if (!after.stores || after.layout != before.layout) return false;
  const auto text_of = [](const plan::Step& step) {
    std::vector<std::string> text;
    for (const algebra::Expr* expr : algebra::expressions_of(step.rel->op)) text.push_back(expr->sql());
    return text;
  };
  std::vector<bool> differs;
  for (size_t i = 0; i < after.plan.steps.size(); ++i) {
    const plan::Step& step = after.plan.steps[i];
    const auto has_changed = [&](int input) { return input == plan::kConstant || differs[input]; };
    differs.push_back(text_of(step) != text_of(before.plan.steps[i]) || std::ranges::any_of(step.inputs, has_changed));
    if (differs.back() && step.stored) return false;
  }
  return before.uses.carried == after.uses.carried;
}

// Changes only the bound in the definition, because the same rows now come from the history. Returns false if the view
// must be rebuilt nevertheless.
bool move_bound(Oid oid, const Query* query) {
  const catalog::ViewPtr before = catalog::load_view(oid);
  pg::store_definition(oid, query);
  catalog::record_bodies(oid, before->uses.inlined);
  const catalog::ViewPtr after = catalog::load_view(oid);
  if (!keeps_backing_tables(*before, *after)) return false;
  // The view has the rows that were just inserted into its history, and must not get them again.
  capture::note_built(oid);
  if (!after->deferred) return true;
  maintain::log_changes();
  pg::LatestSnapshot::advance();
  maintain::save_position(*after);
  return true;
}

// That happens when a view is created from what pg_get_viewdef prints for a frozen one.
bool shares_history(Oid view, Oid history) {
  return std::ranges::any_of(catalog::views_using(RelationRelationId, history), [&](Oid other) {
    const std::optional<catalog::Frozen> frozen = catalog::frozen_form(other);
    return other != view && !catalog::is_twin(other) && frozen && frozen->history == history;
  });
}

// Returns a frozen view and its history, if the user owns both, and otherwise InvalidOid for the history.
std::pair<Oid, Oid> lock_history_of(const RangeVar* name) {
  const Oid view = lock_if_owned(name, NoLock);
  const auto frozen = catalog::is_incremental(view) ? catalog::frozen_form(view) : std::nullopt;
  if (!frozen || !pg::call(pg::owns_relation, frozen->history, GetUserId())) return {view, InvalidOid};
  pg::LockSet().acquire(std::array{pg::Lock::on_relation(view, AccessExclusiveLock),
                                   pg::Lock::on_relation(frozen->history, AccessExclusiveLock)});
  return {view, frozen->history};
}

}  // namespace

void freeze(Oid oid, const std::string& name, const Const& before) {
  pg::acquire_patiently([&](std::vector<pg::Lock>& locks) { add_locks_to_replace(oid, locks); });
  catalog::readable_view(oid, catalog::Unpopulated::kRefused);
  catalog::check_owner(oid);
  const pg::LatestSnapshot snapshot;
  const size_t column = position_of_column(oid, name);
  Const* bound = bound_for(oid, column, before);
  Definition definition = present_definition(oid);
  std::optional<catalog::Frozen> old = catalog::frozen_form(definition.query);
  if (old && !moves_forward(oid, *old, column, *bound)) return;
  if (old && shares_history(oid, old->history)) definition.query = std::exchange(old, std::nullopt)->live;

  bring_up_to_date(oid);
  catalog::Frozen frozen = old ? *old : catalog::Frozen{definition.query, create_history(oid), {}, column, nullptr};
  frozen.bound = bound;
  complete_history(oid, frozen);
  copy_to_history(oid, frozen, old ? old->bound : nullptr);
  definition.query = catalog::frozen_query(frozen, column_names(oid));
  if (old && old->stored == frozen.stored && !may_alter_new_rows(frozen.history) && move_bound(oid, definition.query))
    return;
  if (pg::Table(oid, NoLock)->rd_refcnt > 1) {
    refuse_freeze(ERRCODE_OBJECT_IN_USE, oid, "this freeze rebuilds it, and a statement of this session is reading it",
                  "Compute the bound in a statement of its own, or from the view's tables.");
  }
  replace(oid, definition, Unpopulated::kIsBuilt);
}

// The server checks that the user may give the table away, or create one in that schema.
void move_history_with_view(Node* statement) {
  for (const AlterTableCmd* action : actions_of(statement)) {
    if (action->subtype != AT_ChangeOwner) continue;
    const Oid history = lock_history_of(castNode(AlterTableStmt, statement)->relation).second;
    if (history == InvalidOid) continue;
    pg::call(ATExecChangeOwner, history, pg::call(get_rolespec_oid, action->newowner, false), /*recursing=*/false,
             AccessExclusiveLock);
    pg::call(CommandCounterIncrement);
  }
  const auto* move = IVM_AS(AlterObjectSchemaStmt, statement);
  if (move == nullptr || move->relation == nullptr) return;
  // Dropping the old schema would otherwise take the frozen rows with it.
  const auto [view, history] = lock_history_of(move->relation);
  if (history != InvalidOid && pg::call(get_rel_namespace, history) == pg::call(get_rel_namespace, view))
    pg::run_utility("ALTER TABLE " + pg::relation_sql(history) + " SET SCHEMA " + pg::quote(move->newschema));
}

}  // namespace ivm::ddl
