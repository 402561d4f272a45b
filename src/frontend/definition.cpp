// Prepares a view's query for lowering: expands its plain views and SQL functions, and checks its clauses.
#include "frontend/definition.hpp"

#include "frontend/inline.hpp"
#include "frontend/limits.hpp"
#include "frontend/normalize.hpp"
#include "frontend/rules.hpp"
#include "frontend/scope.hpp"
#include "frontend/traits.hpp"
#include "pg/session.hpp"

namespace ivm::frontend {
namespace {

// Records the relations, and checks the clauses, of every query level.
void admit_query_levels(Node* node, Context& context) {
  if (const Query* query = IVM_AS(Query, node)) context.admit_clauses(*query);
  if (const RangeTblEntry* entry = IVM_AS(RangeTblEntry, node)) {
    if (entry->relid != InvalidOid) context.definition.relations.insert(entry->relid);
    return;
  }
  pg::any_child(
      node, [&](Node* child) { return admit_query_levels(child, context), false; }, QTW_EXAMINE_RTES_BEFORE);
}

// The session's values of the settings that lower() replaces, and its time zone.
pg::Settings session_settings() {
  pg::Settings settings{{"TimeZone", pg::current_setting("TimeZone")}};
  for (const auto& [name, portable] : pg::portable_settings()) settings[name] = pg::current_setting(name);
  return settings;
}

// Expands plain views, SEARCH and CYCLE.
Query* rewrite(Query* query) {
  check_plain_views(query);
  pg::call(AcquireRewriteLocks, query, /*forExecute=*/true, /*forUpdatePushedDown=*/false);
  return linitial_node(Query, pg::call(QueryRewrite, query));
}

}  // namespace

Query* expand(Query* query, Inlining& inlining) {
  const pg::WithSettings settings(pg::portable_settings());
  Uses unused;
  return inline_functions(normalize(rewrite(query)), inlining, unused);
}

Definition lower(Query* query, const std::function<bool(Oid)>& is_incremental, algebra::Shaping shaping) {
  Inlining inlining{.settings = session_settings()};
  return lower(query, is_incremental, shaping, inlining);
}

Definition lower(Query* query, const std::function<bool(Oid)>& is_incremental, algebra::Shaping shaping,
                 Inlining& inlining) {
  install_checkpoint();
  const pg::WithSettings settings(pg::portable_settings());
  Query* rewritten = rewrite(query);

  Context context(is_incremental);
  context.definition.shaping = shaping;
  context.definition.columns.disabled_rules =
      shaping == algebra::Shaping::kLiteral ? algebra::all_cost_rules() : WithRules::current().disabled_rules;
  Query* normalized = normalize(rewritten);
  Query* inlined = inline_functions(normalized, inlining, context.definition);
  // Normalising can change the order in which traits are found, and stored fingerprints depend on that order.
  Node* checked = pg::node(inlined != normalized ? inlined : rewritten);
  admit_query_levels(checked, context);
  note_traits(checked, context.definition);
  const Lowered lowered = Scope::lower_definition(context, inlined);
  algebra::Builder& columns = context.definition.columns;
  context.definition.rel = columns.project(lowered.rel, columns.refs(lowered.outputs));
  if (auto& refusal = context.definition.refusal) refusal = with_function_named(*refusal, inlining);
  if (std::vector<Refusal>* collected = WithRules::current().refusals) {
    for (Refusal& refusal : *collected) refusal.reason = with_function_named(refusal.reason, inlining);
  }
  return std::move(context.definition);
}

}  // namespace ivm::frontend
