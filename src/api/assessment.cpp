#include "api/assessment.hpp"

#include "catalog/advice.hpp"
#include "catalog/privileges.hpp"
#include "catalog/registry.hpp"
#include "catalog/stack_limit.hpp"
#include "catalog/suspension.hpp"
#include "catalog/trust.hpp"
#include "explain/warnings.hpp"
#include "frontend/context.hpp"
#include "operators/program.hpp"
#include "pg/compat.hpp"
#include "pg/config.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::api {
namespace {

ObjectAddress relation_address(Oid relation) { return {RelationRelationId, relation, 0}; }

// Whether the role may create a view anywhere. The query does not say in which schema it will be.
bool may_create_somewhere(Oid role) {
  bool found = false;
  pg::scan_catalog(NamespaceRelationId, NamespaceOidIndexId, {}, [&](HeapTuple tuple, TupleDesc) {
    const Oid schema = pg::form<FormData_pg_namespace>(tuple).oid;
    found = found || (!pg::call(isAnyTempNamespace, schema) &&
                      pg::call(pg::has_schema_privilege, schema, role, AclMode{ACL_CREATE}));
  });
  return found;
}

class Assessment {
 public:
  Assessment() {
    view_.owner = GetUserId();
    view_.label = catalog::Label::of_this_session();
  }

  std::vector<Finding> run(RawStmt* select, const std::string& sql) {
    Query* query = nullptr;
    const auto analyze = [&] { query = pg::call(parse_analyze_fixedparams, select, sql.c_str(), nullptr, 0, nullptr); };
    if (!attempt(analyze)) return findings_;
    std::set<Oid> named = pg::relations_named_in(query);
    const bool planned = make_plan(query);
    check_columns(*query);
    check_privileges(std::move(named));
    check_sources();
    std::stable_partition(findings_.begin(), findings_.end(),
                          [](const Finding& finding) { return finding.kind == "refusal"; });
    if (!planned) return findings_;
    // Lowering leaves out what it refuses, so only the queries of a view without refusals are the real ones.
    if (findings_.empty()) attempt([&] { validate(); });
    add_costs();
    return findings_;
  }

 private:
  void refuse(ObjectAddress object, const std::string& message, const std::string& remedy) {
    if (!refused_.insert(message).second) return;
    findings_.push_back({"refusal", {}, message, remedy});
    if (object.objectId != InvalidOid) findings_.back().objects.push_back(object);
  }

  void refuse(ObjectAddress object, const algebra::Unsupported& refusal) {
    refuse(object, std::string("cannot use ") + refusal.what(), refusal.hint);
  }

  void refuse(ObjectAddress object, const ErrorData& error, const char* remedy) {
    const char* construct = strstr(error.message, "cannot use ");
    const bool own = error.sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED && construct != nullptr;
    refuse(object, own ? construct : std::string("cannot be created: ") + error.message,
           error.hint != nullptr ? error.hint : remedy);
  }

  // Runs a check. If it raises a refusal, or finds that a privilege is missing, that becomes a finding and the result
  // is false. Any other error is passed on.
  bool attempt(pg::Callback<void()> check, ObjectAddress object = {}) {
    ErrorData* error = pg::in_subtransaction(pg::Outcome::kKeep, check);
    if (error == nullptr) return true;
    if (error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE) {
      refuse(object, *error, "Have the privilege granted, or create the view as a role that has it.");
    } else if (error->sqlerrcode == ERRCODE_FEATURE_NOT_SUPPORTED ||
               ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_PROGRAM_LIMIT_EXCEEDED) {
      refuse(object, *error, "Rewrite the query without that, or divide it into several views.");
    } else {
      throw pg::Error{error};
    }
    return false;
  }

  bool make_plan(const Query* query) {
    std::vector<frontend::Refusal> refusals;
    frontend::Rules rules = catalog::rules_of(view_);
    rules.refusals = &refusals;
    const bool planned = attempt([&] {
      const pg::AsRole owner(view_.owner);
      const frontend::WithRules collecting(rules);
      frontend::Definition definition = frontend::lower(pg::copy(query), catalog::is_incremental);
      view_.uses = definition;
      view_.plan = plan::make_plan(definition.rel, std::move(definition.columns), definition.shaping);
    });
    for (const frontend::Refusal& refusal : refusals) refuse(holder_of(refusal), refusal.reason);
    if (view_.uses.refusal) refuse({}, *view_.uses.refusal);
    return planned;
  }

  // Outside a plain view, a construct that came from an inlined function is reported for that function. Only the
  // refusal's text says which one it is: see frontend::with_function_named.
  ObjectAddress holder_of(const frontend::Refusal& refusal) const {
    if (refusal.object.classId == RelationRelationId &&
        pg::call(get_rel_relkind, refusal.object.objectId) == RELKIND_VIEW)
      return refusal.object;
    for (const frontend::Object& object : view_.uses.inlined) {
      const char* name = object.catalog == ProcedureRelationId ? pg::call(get_func_name, object.oid) : nullptr;
      if (name != nullptr &&
          std::string_view(refusal.reason.what()).ends_with(std::string(", in the function ") + name + "()"))
        return {ProcedureRelationId, object.oid, 0};
    }
    return refusal.object;
  }

  // The server's own check of a new relation: no two columns of one name, no column of type record, and so on.
  void check_columns(const Query& query) {
    const ErrorData* error = pg::in_subtransaction(pg::Outcome::kKeep, [&] {
      pg::call([&] { CheckAttributeNamesTypes(ExecCleanTypeFromTL(query.targetList), RELKIND_MATVIEW, 0); });
    });
    if (error == nullptr) return;
    const int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
    if (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION && category != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
      throw pg::Error{const_cast<ErrorData*>(error)};
    refuse({}, *error,
           error->sqlerrcode == ERRCODE_DUPLICATE_COLUMN ? "Give the column another name with AS."
                                                         : "Select only columns that a table could have.");
  }

  void check_privileges(std::set<Oid> named) {
    for (const frontend::Object& object : view_.uses.inlined) {
      if (object.catalog == RelationRelationId) named.insert(object.oid);
    }
    for (const catalog::MissingPrivilege& missing : catalog::missing_privileges(view_, named))
      refuse(missing.object, "needs an owner with " + missing.label, missing.hint);
    if (may_create_somewhere(view_.owner)) return;
    refuse({}, "needs an owner with CREATE on a schema",
           "Grant CREATE on the view's schema to " + pg::quote(pg::call(GetUserNameFromId, view_.owner, false)) + ".");
  }

  void check_sources() {
    for (const Oid relation : view_.uses.relations) {
      const std::optional<pg::ClassRow> row = pg::class_row(relation);
      if (!row || row->relkind != RELKIND_VIEW || row->relpersistence != RELPERSISTENCE_TEMP) continue;
      refuse(relation_address(relation),
             "cannot use the temporary view " + pg::relation_label(relation) + ", which only one session sees",
             "Create that view without TEMPORARY.");
    }
    for (const Oid source : catalog::tables_scanned_by(view_, AccessShareLock)) {
      const ObjectAddress object = relation_address(source);
      const std::string name = pg::relation_label(source);
      attempt([&] { frontend::admit_storage(source); }, object);
      if (!catalog::is_populated(source)) {
        // This is no refusal, because the view can be created WITH NO DATA.
        findings_.push_back({"unpopulated",
                             {object},
                             "cannot be populated before the materialized view " + name + " is",
                             catalog::refresh_hint(source)});
      } else if (catalog::is_incremental(source) && catalog::load_view(source)->depth >= catalog::kMostViewsBeneath) {
        refuse(object, catalog::stack_too_high());
      }
    }
    for (const Oid table : view_.uses.tables) check_views_on(table);
  }

  void check_views_on(Oid table) {
    const int most = pg::config().max_views_per_table;
    if (std::ranges::count_if(catalog::views_using(RelationRelationId, table), catalog::is_populated) < most) return;
    refuse(relation_address(table),
           "cannot be populated, because " + pg::relation_label(table) + " cannot have more than " +
               std::to_string(most) + " incremental views",
           "Drop or merge some of them, or raise ivm.max_views_per_table together with max_locks_per_transaction.");
  }

  void validate() const {
    const pg::AsRole owner(view_.owner);
    operators::Program(view_).validate();
  }

  void add_costs() {
    for (const explain::Warning& warning : explain::warnings(view_.plan, catalog::table_indexes(view_))) {
      // An index is no remedy for a relation that the view cannot read at all, such as a system table.
      const auto is_read = [&](Oid table) { return view_.uses.tables.contains(table); };
      if (warning.kind == "index" && !std::ranges::all_of(warning.tables, is_read)) continue;
      findings_.push_back({warning.kind, {}, warning.message, warning.hint});
      Finding& finding = findings_.back();
      for (const Oid table : warning.tables) {
        if (table != plan::kClockTable) finding.objects.push_back(relation_address(table));
      }
    }
  }

  catalog::View view_;  // it has no OID and no stores
  std::vector<Finding> findings_;
  std::set<std::string> refused_;  // the messages of the refusals, since a query may repeat a construct
};

}  // namespace

std::vector<Finding> assess(RawStmt* select, const std::string& sql) { return Assessment().run(select, sql); }

}  // namespace ivm::api
