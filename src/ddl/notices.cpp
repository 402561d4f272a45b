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
  // Of all pinned settings, this is the one that commonly differs from client to client.
  if (catalog::settings_read_by(view).contains("TimeZone")) {
    pg::notify(
        NOTICE,
        name + "will always be computed in this session's time zone, \"" + pg::current_setting("TimeZone") + "\"",
        "For another zone, name it in the query with AT TIME ZONE, or SET TimeZone before you create the view.");
  }
}

}  // namespace ivm::ddl
