#include "ddl/notices.hpp"

#include "catalog/advice.hpp"
#include "catalog/settings_read.hpp"
#include "ddl/impurity.hpp"
#include "explain/warnings.hpp"

namespace ivm::ddl {

void advise(const catalog::View& view) {
  warn_of_impure_functions(view);
  const std::string name = "incremental view " + pg::relation_label(view.oid) + " ";
  for (const explain::Warning& warning : explain::warnings(view.plan, catalog::table_indexes(view), view.deferred))
    pg::notify(NOTICE, name + warning.message, warning.hint);
  for (const Oid table : view.uses.tables) {
    if (!pg::class_row(table).value().relrowsecurity) continue;
    pg::notify(NOTICE, name + "shows its readers all rows, whatever the row security of " + pg::relation_label(table),
               "Grant SELECT on it only to roles that may see every row. Give the others a view WITH "
               "(security_barrier) that selects their rows from it.");
  }
  // Of all pinned settings, this is the one that commonly differs from client to client.
  if (catalog::settings_read_by(view).contains("TimeZone")) {
    pg::notify(
        NOTICE,
        name + "will always be computed in this session's time zone, \"" + pg::current_setting("TimeZone") + "\"",
        "For another zone, name it in the query with AT TIME ZONE, or SET TimeZone before you create the view.");
  }
}

}  // namespace ivm::ddl
