// ivm.explain. This gathers what the catalogs say about a view, and explain/ words it.
#include "explain/explain.hpp"

#include "catalog/access.hpp"
#include "catalog/advice.hpp"
#include "catalog/pinned.hpp"
#include "catalog/registry.hpp"
#include "catalog/suspension.hpp"
#include "catalog/trust.hpp"
#include "maintain/deposits.hpp"
#include "rows/value.hpp"

extern "C" {
#include "utils/regproc.h"
}

namespace ivm::api {
namespace {

explain::Strings column_names_of(Oid view) {
  const pg::Table table(view, AccessShareLock);
  explain::Strings names;
  for (int i = 0; i < table->rd_att->natts; ++i)
    names.push_back(pg::quote(NameStr(TupleDescAttr(table->rd_att, i)->attname)));
  return names;
}

std::string state_in_words(const catalog::View& view) {
  if (catalog::is_suspended(view.oid)) {
    const std::optional<std::string> reason = catalog::obstacle(view);
    return (reason ? "It is suspended while " + *reason : "It is suspended until REFRESH MATERIALIZED VIEW") +
           ". It cannot be read, and writes cost nothing. What follows applies once it resumes.";
  }
  if (!catalog::is_populated(view.oid))
    return "It is not populated, so writes cost nothing. What follows applies after REFRESH MATERIALIZED VIEW.";
  return view.why_unmaintainable ? "It cannot be maintained while " + *view.why_unmaintainable + "." : "";
}

explain::ViewFacts facts_about(const catalog::View& view) {
  explain::ViewFacts facts;
  facts.name = pg::relation_sql(view.oid);
  facts.columns = column_names_of(view.oid);
  facts.deferred = view.deferred;
  facts.state = state_in_words(view);
  if (const char* obstacle = maintain::escrow_obstacle(view)) facts.why_no_escrow = obstacle;
  facts.indexes = catalog::table_indexes(view);
  for (const Oid table : view.uses.tables) {
    if (catalog::is_incremental(table)) facts.views.insert(table);
  }
  if (view.stores) {
    for (const auto& [step, store] : view.stores->backing_tables)
      facts.backing_tables[step] = pg::relation_sql(store.table);
  }
  for (const auto& [name, value] : catalog::settings_that_matter(view))
    facts.settings.push_back({name, value, pg::current_setting(name)});
  for (const Oid function : catalog::trusted_functions(view.label))
    facts.trusted_functions.emplace_back(pg::call(format_procedure, function));
  return facts;
}

}  // namespace
}  // namespace ivm::api

// Both ivm.explain(view) and ivm.explain(view, verbose) call this.
IVM_FUNCTION(ivm_explain) {
  using namespace ivm;
  const catalog::ViewPtr view = catalog::readable_view(PG_GETARG_OID(0), catalog::Unpopulated::kAllowed);
  const bool verbose = PG_NARGS() > 1 && PG_GETARG_BOOL(1);
  return rows::make_bytes(explain::describe_view(view->plan, api::facts_about(*view),
                                                 verbose ? explain::Detail::kDeltaQueries : explain::Detail::kPlan));
}
