#include "ddl/retype.hpp"

#include "capture/changes.hpp"
#include "catalog/bodies.hpp"
#include "catalog/column_types.hpp"
#include "catalog/fingerprint.hpp"
#include "catalog/planning.hpp"
#include "catalog/query_text.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "ddl/definitions.hpp"
#include "ddl/lifecycle.hpp"
#include "ddl/retype_dependencies.hpp"
#include "ddl/retype_history.hpp"
#include "ddl/retype_reach.hpp"
#include "feed/feed.hpp"
#include "maintain/twins.hpp"
#include "monitor/report.hpp"
#include "pg/matviews.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"

extern "C" {
#include "catalog/pg_event_trigger.h"
}

namespace ivm::ddl {

struct Retype {
  // A column that the statement names, in the table or in one of its children, as it was before.
  struct Column {
    Oid table;
    AttrNumber number;
    rows::Column type;
    std::set<Oid> views;
  };
  // A view that reads such a column, or is above one that does.
  struct View {
    catalog::View before;
    bool was_populated = false;
    std::optional<std::string> text = {};  // saved once a column that it names is about to change
    bool outdated = false;                 // its rows must go
    bool emptied = false;
  };

  std::vector<Column> columns;
  std::map<Oid, Oid> files;  // the relfilenode of each table that has one
  std::vector<View> views;   // those beneath first
};

namespace {

// Without the end of the command the views would keep queries of the old types. The server then has to refuse it.
bool end_trigger_fires() {
  return pg::call([] {
    HeapTuple row = SearchSysCacheCopy1(EVENTTRIGGERNAME, CStringGetDatum("ivm_ddl_end"));
    const char enabled = row != nullptr ? pg::form<FormData_pg_event_trigger>(row).evtenabled : TRIGGER_DISABLED;
    const bool replica = SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA;
    return enabled == TRIGGER_FIRES_ALWAYS || enabled == (replica ? TRIGGER_FIRES_ON_REPLICA : TRIGGER_FIRES_ON_ORIGIN);
  });
}

// Lets the columns change their types.
void release_columns(Retype& retype, Oid relation, const ColumnNumbers& columns) {
  const std::set<Oid> naming = views_naming_columns(relation, columns);
  for (Retype::View& view : retype.views) {
    const Oid oid = view.before.oid;
    if (!naming.contains(oid)) continue;
    Query* query = pg::definition_of(oid);
    const std::optional<catalog::Frozen> frozen = catalog::frozen_form(query);
    if (frozen && frozen->history == relation) refuse_to_retype_history(oid);
    if (!view.text) view.text = catalog::query_text_of(oid, frozen ? frozen->live : query);
  }
  lift_dependencies(relation, columns);
}

void outdate(Retype& retype, const std::set<Oid>& views) {
  const std::set<Oid> all = with_views_above(views);
  for (Retype::View& view : retype.views) {
    const Oid oid = view.before.oid;
    if (all.contains(oid) && !std::exchange(view.outdated, true) && view.was_populated)
      catalog::set_populated(oid, false);
  }
}

// Subscribers get the difference between the rows that go here and those of the rebuild.
void empty_outdated(Retype::View& view) {
  const Oid oid = view.before.oid;
  if (!view.outdated || std::exchange(view.emptied, true)) return;
  feed::record_for_subscribers(oid, -1);
  if (view.text) catalog::drop_stores(oid);
  pg::call(CommandCounterIncrement);
  catalog::truncate(oid);
}

// Puts the view's name into an error that the new types cause in `work`.
void blaming_new_types(Oid view, const std::string& hint, pg::Callback<void()> work) {
  const std::string name = "incremental view " + pg::relation_label(view);
  try {
    work();
  } catch (const pg::Error& error) {
    const int category = ERRCODE_TO_CATEGORY(error.data->sqlerrcode);
    if (std::string_view(error.data->message).starts_with(name) ||
        (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION && category != ERRCODE_DATA_EXCEPTION &&
         category != ERRCODE_FEATURE_NOT_SUPPORTED))
      throw;
    // A refusal may know better what to do.
    const bool has_remedy = category == ERRCODE_FEATURE_NOT_SUPPORTED && error.data->hint != nullptr;
    pg::raise(error.data->sqlerrcode, name + " cannot follow the change of type: " + error.data->message,
              has_remedy ? error.data->hint : hint);
  }
}

std::string replace_hint(Oid view) {
  return "First give it a query that holds for both types, with CALL ivm.replace(" +
         pg::quote_text(pg::relation_sql(view)) + ", query), or drop it.";
}

void change_own_columns(Retype& retype, Retype::View& view, const catalog::ColumnTypes& types) {
  const Oid oid = view.before.oid;
  ColumnNumbers numbers;
  for (const auto& [number, type] : types) {
    numbers.insert(number);
    // A subscriber's copy stays right if only a limit of the type has changed.
    const rows::Column old = catalog::column_type(oid, number);
    if (type.type != old.type || (view.outdated && type.typmod != old.typmod))
      feed::type_changed_for_subscribers(oid, old.type);
  }
  refuse_other_dependants(oid, numbers);
  release_columns(retype, oid, numbers);
  empty_outdated(view);
  const std::string hint = "Drop or change what uses the old type, such as an index on " + pg::relation_label(oid) +
                           ", and run the command again.";
  blaming_new_types(oid, hint, [&] {
    const pg::AsRole owner(pg::class_row(oid).value().relowner);
    (view.outdated ? catalog::replace_column_types : catalog::relabel_column_types)(oid, types);
  });
}

// Storing a query removes the record of what its inlined functions name; see catalog/bodies.hpp.
void record_bodies_again(const Retype::View& view) {
  const Oid oid = view.before.oid;
  if ((!view.was_populated && !catalog::is_suspended(oid)) || !catalog::may_inline(oid)) return;
  std::set<frontend::Object> objects = catalog::inlined_by(oid);
  // A body that did not parse before the command says nothing, and the view still has its triggers on these tables.
  for (const Oid table : view.before.uses.unplanned ? view.before.uses.tables : std::set<Oid>())
    objects.insert({RelationRelationId, table, 0});
  catalog::record_bodies(oid, objects);
}

// Returns the view with its new query.
catalog::ViewPtr redefine(Command& command, Retype::View& view) {
  Retype& retype = *command.retype;
  const Oid oid = view.before.oid;
  Query* query = nullptr;
  blaming_new_types(oid, replace_hint(oid), [&] { query = catalog::analyze_query_text(oid, view.text.value()); });
  if (std::optional<catalog::Frozen> frozen = catalog::frozen_form(oid)) {
    frozen->live = query;
    const std::string hint = "Its frozen rows in " + pg::relation_label(frozen->history) +
                             " must follow too. Correct them, or drop the view, which leaves them there.";
    blaming_new_types(oid, hint, [&] {
      if (retype_history(oid, *frozen, conversion_of(command.statement)) == HistoryRows::kConverted)
        outdate(retype, {oid});
      query = catalog::frozen_query(*frozen, column_names(oid));
    });
  }
  catalog::ColumnTypes types;
  blaming_new_types(oid, replace_hint(oid), [&] { types = catalog::changed_columns(oid, query); });
  const auto keeps_values = [&](const auto& entry) {
    return catalog::has_same_values(catalog::column_type(oid, entry.first), entry.second);
  };
  if (!std::ranges::all_of(types, keeps_values) ||
      catalog::calls_in(query) != catalog::calls_in(pg::rule_query_of(oid)))
    outdate(retype, {oid});
  if (!types.empty()) {
    change_own_columns(retype, view, types);
    // Other views may use its row type.
    command.altered.insert(oid);
  }
  empty_outdated(view);
  catalog::ViewPtr after;
  blaming_new_types(oid, replace_hint(oid), [&] {
    {
      const pg::AsRole owner(pg::class_row(oid).value().relowner);
      pg::store_definition(oid, query);
    }
    record_bodies_again(view);
    catalog::forget_view(oid);
    after = catalog::load_view(oid);
  });
  std::set<Oid> new_functions = after->uses.functions;
  for (const Oid known : view.before.uses.functions) new_functions.erase(known);
  refuse_foreign_code(oid, ProcedureRelationId, new_functions);
  if (after->uses.refusal && !view.before.uses.refusal) catalog::refuse_unmaintainable(*after);
  if (view.was_populated && has_action(command.statement, {AT_EnableRowSecurity, AT_ForceRowSecurity}))
    catalog::refuse_unmaintainable(*after);
  return after;
}

// Makes the stores fit the view's new plan, if that needs no rebuild. Returns whether it has.
bool keep_stores(const catalog::View& before, const catalog::View& after) {
  if (!catalog::stores_the_same(before, after)) return false;
  {
    const pg::AsRole owner(after.owner);
    catalog::relabel_backing_tables(before, after);
  }
  // Writing the label sends older snapshots to the query, so it is done only if it must be.
  if (after.label.layout != after.layout) {
    catalog::Label label = catalog::Label::read(after.oid);
    label.layout = after.layout;
    label.write(after.oid);
  }
  pg::call(CacheInvalidateRelcacheByRelid, after.oid);
  pg::call(CommandCounterIncrement);
  catalog::forget_view(after.oid);
  return catalog::load_view(after.oid)->stores.has_value();
}

// The views that name a column whose values may have changed. If the server has not rewritten the table, it has found
// that every value fits the new type as it is.
std::set<Oid> views_of_changed_values(const Retype& retype) {
  const auto has_same_file = [](const auto& entry) {
    return pg::class_row(entry.first).value().relfilenode == entry.second;
  };
  const bool rewritten = retype.files.empty() || !std::ranges::all_of(retype.files, has_same_file);
  std::set<Oid> views;
  for (const Retype::Column& column : retype.columns) {
    const rows::Column type = catalog::column_type(column.table, column.number);
    // A virtual column has no stored values, so the server never rewrites the table for it.
    const char generated = pg::call(get_attgenerated, column.table, column.number);
    const bool is_virtual = generated != '\0' && generated != ATTRIBUTE_GENERATED_STORED;
    // Rows that this transaction has captured have the old type.
    if (rewritten || is_virtual || !catalog::has_same_values(column.type, type) ||
        (type.type != column.type.type && capture::pending()))
      views.insert(column.views.begin(), column.views.end());
  }
  return views;
}

}  // namespace

void before_retype(Command& command) {
  if (!has_action(command.statement, {AT_AlterColumnType}) || !end_trigger_fires()) return;
  const TableColumns columns = lock_for_retype(command.statement);
  // An online build has to start again with the new types.
  for (const Oid view : views_reached_from(columns)) command.tables_to_release.merge(maintain::drop_twin(view));
  for (const auto& [table, numbers] : columns) refuse_other_dependants(table, numbers);
  const std::set<Oid> views = views_reached_from(columns);
  if (views.empty()) return;
  Retype& retype = *(command.retype = std::make_shared<Retype>());
  for (const Oid oid : views) {
    pg::call(CheckTableNotInUse, static_cast<Relation>(pg::Table(oid, NoLock)), "ALTER MATERIALIZED VIEW");
    retype.views.push_back({*catalog::load_view(oid), catalog::is_populated(oid)});
    retype.views.back().before.program.reset();
  }
  std::ranges::stable_sort(retype.views, {}, [](const Retype::View& view) { return view.before.depth; });
  for (const auto& [table, numbers] : columns) {
    if (const Oid file = pg::class_row(table).value().relfilenode) retype.files[table] = file;
    for (const AttrNumber number : numbers)
      retype.columns.push_back(
          {table, number, catalog::column_type(table, number), views_naming_columns(table, {number})});
    release_columns(retype, table, numbers);
  }
}

void redefine_retyped(Command& command) {
  if (!command.retype) return;
  Retype& retype = *command.retype;
  // Another action of the statement may have dropped some, by CASCADE.
  std::erase_if(retype.views, [](const Retype::View& view) { return !catalog::is_incremental(view.before.oid); });
  for (const Retype::Column& column : retype.columns) {
    std::set<Oid> new_types = pg::types_within(catalog::column_type(column.table, column.number).type);
    for (const Oid known : pg::types_within(column.type.type)) new_types.erase(known);
    std::set<Oid> views = with_views_above(column.views);
    std::erase_if(views, std::not_fn(catalog::is_incremental));
    for (const Oid view : views) refuse_foreign_code(view, TypeRelationId, new_types);
    check_zone_of_conversion(command.statement, column.table, column.number, column.type, views);
  }
  outdate(retype, views_of_changed_values(retype));
  for (Retype::View& view : retype.views) {
    if (view.text && !view.was_populated) outdate(retype, {view.before.oid});
    if (view.text) {
      const catalog::ViewPtr after = redefine(command, view);
      if (!view.outdated && !keep_stores(view.before, *after)) outdate(retype, {view.before.oid});
    }
    empty_outdated(view);
  }
}

void rebuild_retyped(const Command& command) {
  if (!command.retype) return;
  for (const Retype::View& view : command.retype->views) {
    const Oid oid = view.before.oid;
    if (!view.outdated || !view.was_populated) continue;
    // Another action of the statement may have disabled a trigger, or have given the table away.
    if (const std::optional<catalog::Obstacle> obstacle = catalog::find_obstacle(*catalog::load_view(oid))) {
      catalog::set_populated(oid, true);
      catalog::suspend(oid, *obstacle);
      continue;
    }
    populate(oid, Contents::kEmpty, Capture::kStarting);
    monitor::Tally tally{};
    tally[monitor::kRebuilds] = 1;
    monitor::publish({oid, tally});
  }
}

}  // namespace ivm::ddl
