#include "catalog/planning.hpp"

#include "catalog/bodies.hpp"
#include "catalog/fingerprint.hpp"
#include "catalog/registry.hpp"
#include "catalog/trust.hpp"
#include "frontend/inline.hpp"
#include "frontend/inline_trees.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::catalog {
namespace {

// The settings under which the view's functions run.
pg::Settings settings_of_bodies(const View& view) {
  pg::Settings settings{{"backslash_quote", "safe_encoding"}, {"search_path", ""}};
  for (const auto& [name, value] : view.label.settings) {
    // Those of extensions have no part in parsing.
    if (name.find('.') == std::string::npos) settings[name] = value;
  }
  return settings;
}

void plan_query(View& view, Query* query, algebra::Shaping shaping, frontend::Inlining& inlining) {
  const pg::AsRole owner(view.owner);
  const frontend::WithRules rules(rules_of(view));
  frontend::Definition definition = frontend::lower(query, is_incremental, shaping, inlining);
  view.plan = plan::make_plan(definition.rel, std::move(definition.columns), shaping, view.label.cuts);
  view.uses = std::move(definition);
}

// A query with the view's columns and no rows.
Query* empty_query(Oid view) {
  const pg::Table relation(view, AccessShareLock);
  return pg::call([&] {
    List* nulls = NIL;
    for (int i = 0; i < relation->rd_att->natts; ++i) {
      const FormData_pg_attribute& column = *TupleDescAttr(relation->rd_att, i);
      nulls = lappend(nulls, makeNullConst(column.atttypid, column.atttypmod, column.attcollation));
    }
    Query* query = frontend::trees::select(nulls);
    query->jointree->quals = makeBoolConst(false, false);
    return query;
  });
}

// The refusal that the error reports, if it is one.
std::optional<algebra::Unsupported> refusal_in(const ErrorData& error, Oid view) {
  const std::string opening = "incremental view " + pg::relation_label(view) + " cannot use ";
  if (error.sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED || !std::string_view(error.message).starts_with(opening))
    return std::nullopt;
  return algebra::Unsupported(error.message + opening.size(), error.hint != nullptr ? error.hint : "");
}

// What a function's body means can change under a view, as when a table that it names is renamed. The
// view must then still load, so that it can be suspended. So a refusal that may come from a body is kept in `uses`, and
// the view gets a stand-in for a plan, with the tables that are recorded for it.
void plan_with_bodies(View& view, Query* query, algebra::Shaping shaping, frontend::Inlining& inlining) {
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kKeep, [&] {
    // A subtransaction's locks would last until the commit, even if the caller means to release them.
    const pg::TransientLocks locks;
    pg::naming_view(view.oid, [&] { plan_query(view, query, shaping, inlining); });
  });
  if (error == nullptr) {
    for (const Oid relation : view.uses.relations) pg::call(LockRelationOid, relation, AccessShareLock);
  } else if (auto refusal = refusal_in(*error, view.oid); refusal && inlining.attempted) {
    frontend::Inlining none;
    plan_query(view, empty_query(view.oid), shaping, none);
    view.uses.refusal = frontend::with_function_named(*refusal, inlining);
    view.uses.unplanned = true;
    view.uses.tables = view.uses.with_children = tables_named_by(view.oid);
    view.uses.relations = relations_in_rule_of(view.oid);
    view.uses.functions = readable_functions_of(view.oid);
  } else {
    throw pg::Error{error};
  }
}

void plan_view(View& view, algebra::Shaping shaping) {
  Query* query = pg::stored_query(pg::Table(view.oid, AccessShareLock));
  frontend::Inlining inlining{.settings = settings_of_bodies(view)};
  // Parallel mode allows no subtransaction.
  if (may_inline(view.oid) && !IsInParallelMode()) {
    plan_with_bodies(view, query, shaping, inlining);
  } else {
    plan_query(view, query, shaping, inlining);
  }
  if (view.uses.refusal) view.uses.refusal->view = pg::relation_label(view.oid);
}

// Returns whether the view's stored rows have this layout.
bool derive(View& view, algebra::Shaping shaping) {
  plan_view(view, shaping);
  view.layout = fingerprint_of(view);
  return view.layout == view.label.layout;
}

}  // namespace

// Release 0.1 divided large definitions into different steps. If the stored fingerprint matches that older plan, the
// view keeps it, and so needs no rebuild.
void derive_plan(View& view) {
  const bool matches = pg::naming_view(view.oid, [&] { return derive(view, algebra::Shaping::kBounded); });
  if (matches || view.label.layout.empty() || view.uses.unplanned || !view.uses.inlined.empty()) return;
  View literal = view;
  try {
    if (derive(literal, algebra::Shaping::kLiteral)) view = std::move(literal);
  } catch (const algebra::Unsupported&) {  // NOLINT(bugprone-empty-catch): then 0.1 cannot have stored it
  }
}

Query* expanded_query(const View& view) {
  const pg::AsRole owner(view.owner);
  const frontend::WithRules rules(rules_of(view));
  frontend::Inlining inlining{.settings = settings_of_bodies(view)};
  return frontend::expand(pg::stored_query(pg::Table(view.oid, AccessShareLock)), inlining);
}

std::set<frontend::Object> inlined_by(Oid oid) {
  View view;
  view.oid = oid;
  view.owner = pg::class_row(oid).value().relowner;
  view.label = Label::read(oid);
  // This must not fail for a view that is refused for another reason.
  ErrorData* error =
      pg::in_subtransaction(pg::Outcome::kRollBack, [&] { plan_view(view, algebra::Shaping::kBounded); });
  if (error != nullptr && error->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED) throw pg::Error{error};
  return view.uses.inlined;
}

}  // namespace ivm::catalog
