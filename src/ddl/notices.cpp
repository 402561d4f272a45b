#include "ddl/notices.hpp"

#include "catalog/advice.hpp"
#include "render/explain.hpp"

namespace ivm::ddl {

void advise(const catalog::View& view) {
  const std::string name = "incremental view " + pg::relation_label(view.oid);
  for (const std::string& step : render::whole_recomputes(view.plan)) {
    pg::notify(NOTICE, name + " recomputes one stratum in full on every change to it: " + step, "See ivm.explain().");
  }
  for (const std::string& statement : catalog::missing_indexes(view)) {
    pg::notify(NOTICE, name + " has to scan a table for want of this index: " + statement);
  }
}

}  // namespace ivm::ddl
