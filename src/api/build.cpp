// The procedures ivm.build, ivm.replace and ivm.create_or_replace. Each works online if it may commit, and otherwise
// within the caller's transaction.
#include "online/build.hpp"

#include "catalog/access.hpp"
#include "catalog/pinned.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "catalog/twins.hpp"
#include "ddl/definition_text.hpp"
#include "ddl/notices.hpp"
#include "ddl/replace.hpp"
#include "log/log_table.hpp"
#include "pg/nodes.hpp"
#include "pg/subtransaction.hpp"
#include "rows/value.hpp"

namespace ivm::api {
namespace {

using ddl::Mode;

std::string required_text(FunctionCallInfo fcinfo, int number, const std::string& what) {
  if (PG_ARGISNULL(number)) pg::raise(ERRCODE_NULL_VALUE_NOT_ALLOWED, what + " must not be null");
  return std::string(rows::contents(PG_GETARG_DATUM(number)));
}

void check_buildable(Oid view) {
  if (pg::call(get_rel_relkind, view) != RELKIND_MATVIEW || catalog::is_backing_table(view) ||
      log::is_log_table(view) || catalog::is_twin(view)) {
    const std::string name = pg::class_row(view) ? pg::relation_label(view) : "relation " + std::to_string(view);
    pg::raise(ERRCODE_WRONG_OBJECT_TYPE, name + " is neither an incremental view nor an ordinary materialized view",
              "Create the view with WITH NO DATA, and pass its name.");
  }
}

// A view that was suspended only because this one could not be read is built too, as REFRESH would resume it. This
// view is complete by now, so a failure is only a warning. Returns false after a cancel.
bool build_suspended_readers(pg::Procedure& procedure, Oid view) {
  std::set<Oid> readers;
  procedure.run([&] { readers = catalog::views_using(RelationRelationId, view); });
  for (const Oid reader : readers) {
    std::string hint;
    try {
      procedure.run([&] {
        if (catalog::is_suspended(reader) && !catalog::is_twin(reader) &&
            !catalog::find_obstacle(*catalog::load_view(reader)))
          hint = "Correct that, and run CALL ivm.build(" + pg::quote_text(pg::relation_sql(reader)) + ").";
      });
      if (hint.empty()) continue;
      online::build(procedure, reader, [&] { return ddl::present_definition(reader); });
    } catch (const pg::Error& error) {
      pg::notify(WARNING, std::string("a view above stays suspended: ") + error.data->message, hint);
      if (error.data->sqlerrcode == ERRCODE_QUERY_CANCELED) return false;
      continue;
    }
    if (!build_suspended_readers(procedure, reader)) return false;
  }
  return true;
}

// What a definition depends on. The first commit undoes a SET LOCAL of these.
pg::Settings settings_of_caller() {
  pg::Settings settings{{"search_path", ""}, {"ivm.trusted_functions", ""}, {"ivm.disabled_rules", ""}};
  settings.merge(catalog::settings_to_pin());
  for (auto& [name, value] : settings) value = pg::current_setting(name);
  return settings;
}

struct Request {
  Oid view;
  pg::Callback<ddl::Definition()> define;
  ddl::Unpopulated unpopulated;
  bool advises;  // the definition is new to ivm
  std::function<void()> finish = [] {};
};

void carry_out(FunctionCallInfo fcinfo, const Request& request) {
  const Oid view = request.view;
  const auto define = [&] {
    check_buildable(view);
    catalog::check_owner(view);
    return request.define();
  };
  const auto finish = [&] {
    if (!catalog::is_incremental(view)) return;
    request.finish();
    if (request.advises) ddl::advise(*catalog::load_view(view));
  };
  if (!ddl::gets_rows(view, request.unpopulated) || !pg::Procedure::may_commit(fcinfo)) {
    const pg::LatestSnapshot snapshot;
    pg::acquire_all([&](std::vector<pg::Lock>& locks) { ddl::add_locks_to_replace(view, locks); });
    ddl::replace(view, define(), request.unpopulated);
    return finish();
  }
  pg::Settings settings = settings_of_caller();
  const Oid caller = GetUserId();
  pg::Procedure procedure;
  online::build(procedure, view, [&] {
    std::erase_if(settings, [](const auto& entry) { return pg::current_setting(entry.first) == entry.second; });
    const pg::WithSettings restored(settings);
    const pg::AsRole role(caller);
    return define();
  });
  procedure.run(finish);
  build_suspended_readers(procedure, view);
}

void replace_query(FunctionCallInfo fcinfo, Oid view, pg::Callback<Query*()> analyze, std::optional<Mode> mode,
                   ddl::Unpopulated unpopulated, const std::function<void()>& finish) {
  const auto define = [&] {
    catalog::check_incremental(view);
    return ddl::replaced_definition(view, analyze(), mode);
  };
  const auto changes_nothing = [&] {
    // The locks must not be kept, because stronger ones may follow.
    const pg::TransientLocks transient;
    const pg::LatestSnapshot snapshot;
    pg::call(LockRelationOid, view, AccessShareLock);
    const ddl::Definition wanted = define();
    return catalog::is_populated(view) && ddl::are_same(wanted, ddl::present_definition(view));
  };
  changes_nothing() ? finish() : carry_out(fcinfo, {view, define, unpopulated, true, finish});
}

// Gives an existing view the storage parameters that the statement names.
void apply_options(Oid view, const IntoClause& into) {
  const Oid tablespace = pg::class_row(view).value().reltablespace;
  if (into.tableSpaceName != nullptr && pg::call(get_tablespace_oid, into.tableSpaceName, false) !=
                                            (tablespace != InvalidOid ? tablespace : MyDatabaseTableSpace)) {
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              "CREATE OR REPLACE cannot move " + pg::relation_label(view) + " to another tablespace",
              "Use ALTER MATERIALIZED VIEW ... SET TABLESPACE.");
  }
  if (into.options == NIL) return;
  pg::call([&] {
    AlterTableCmd* action = makeNode(AlterTableCmd);
    action->subtype = AT_SetRelOptions;
    action->def = pg::node(into.options);
    AlterTableInternal(view, lappend(NIL, action), false);
    CommandCounterIncrement();
  });
}

}  // namespace
}  // namespace ivm::api

using namespace ivm;

IVM_FUNCTION(ivm_build) {
  const Oid view = catalog::view_argument(fcinfo, "ivm.build");
  api::check_buildable(view);
  catalog::check_owner(view);
  catalog::check_may_write("ivm.build");
  std::optional<ddl::Mode> mode;
  if (!PG_ARGISNULL(1)) {
    const std::string name(rows::contents(PG_GETARG_DATUM(1)));
    mode = ddl::mode_named(name);
    if (!mode) {
      pg::raise(ERRCODE_INVALID_PARAMETER_VALUE, "an incremental view cannot have the mode \"" + name + "\"",
                "Pass 'immediate' or 'deferred'.");
    }
  }
  const auto define = [&] { return ddl::present_definition(view, mode); };
  api::carry_out(fcinfo, {view, define, ddl::Unpopulated::kIsBuilt, !catalog::is_incremental(view)});
  return 0;
}

IVM_FUNCTION(ivm_replace) {
  const Oid view = catalog::owned_view(fcinfo, "ivm.replace");
  const std::string sql = api::required_text(fcinfo, 1, "the query that is passed to ivm.replace");
  api::replace_query(
      fcinfo, view, [&] { return ddl::analyze_select(sql); }, std::nullopt, ddl::Unpopulated::kStays, [] {});
  return 0;
}

IVM_FUNCTION(ivm_create_or_replace) {
  catalog::check_may_write("CREATE OR REPLACE INCREMENTAL VIEW");
  const std::string sql = api::required_text(fcinfo, 0, "the statement that is passed to ivm.create_or_replace");
  const IntoClause& into = *ddl::parse_creation(sql)->into;
  const Oid view =
      pg::call([&] { return get_relname_relid(into.rel->relname, RangeVarGetCreationNamespace(into.rel)); });
  if (view == InvalidOid) {
    pg::execute(sql);
    return 0;
  }
  catalog::check_incremental(view);
  catalog::check_owner(view);
  // The parameters are set once the view has been replaced, but a bad one must fail first.
  const auto apply_options = [&] { api::apply_options(view, *ddl::parse_creation(sql)->into); };
  if (ErrorData* error = pg::in_subtransaction(pg::Outcome::kRollBack, apply_options)) throw pg::Error{error};
  api::replace_query(
      fcinfo, view, [&] { return ddl::analyze_creation(sql); }, ddl::mode_named(into.accessMethod),
      into.skipData ? ddl::Unpopulated::kStays : ddl::Unpopulated::kIsBuilt, apply_options);
  return 0;
}
