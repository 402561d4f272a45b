#include "query/label.hpp"

#include "algebra/carried.hpp"
#include "rows/value.hpp"

namespace ivm::query {

Label::Label(const catalog::View& view, std::optional<int> step, const std::string& sql) {
  // A */ in the view's name must not end the comment, in case someone copies the text and runs it.
  std::string name = view.name;
  std::replace(name.begin(), name.end(), '*', '_');
  text = "/* ivm: view " + name + (step ? ", step " + std::to_string(*step) : "") + " */ " + algebra::readable(sql);
  // The server's own query ID would be the same for two views with similar filters, because it ignores which table a
  // delta comes from.
  hash_ = rows::Codec::combine(view.oid, rows::hash_of(text)) | 1U;
}

// A commit runs after its statement has ended, so pg_stat_statements takes a delta query for a top-level statement,
// and would list it with track = top too.
uint64 Label::query_id() const {
  const char* track = pg::call(GetConfigOption, "pg_stat_statements.track", true, false);
  return track != nullptr && std::string_view(track) == "all" ? hash_ : 0;
}

}  // namespace ivm::query
