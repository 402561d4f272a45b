// ivm.explain.
#include "render/explain.hpp"

#include "catalog/access.hpp"
#include "catalog/advice.hpp"
#include "rows/value.hpp"

using namespace ivm;

IVM_FUNCTION(ivm_explain) {
  const catalog::ViewPtr view = catalog::readable_view(PG_GETARG_OID(0), false);
  std::map<int, std::string> parts;
  for (int step = 0; step < static_cast<int>(view->plan.steps.size()); ++step) {
    if (view->plan.steps[step].stored)
      parts[step] = view->stores ? pg::relation_sql(view->stores->backing_tables.at(step).table) : "(not built)";
  }
  std::string text = (view->deferred ? "Deferred incremental view " : "Incremental view ") +
                     pg::relation_sql(view->oid) + "\n" + render::explain(view->plan, parts, view->deferred);
  const std::vector<std::string> indexes = catalog::missing_indexes(*view);
  text += indexes.empty() ? "No index is missing." : "Missing indexes:";
  for (const std::string& statement : indexes) text += "\n  " + statement;
  return rows::make_bytes(text);
}
