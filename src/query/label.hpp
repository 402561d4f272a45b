// How a delta query appears to pg_stat_statements, auto_explain and other extensions that watch the executor.
#pragma once

#include "catalog/view.hpp"

namespace ivm::query {

struct Label {
  // `step` is the position in the view's plan of the step that runs the query, if one does.
  Label(const catalog::View& view, std::optional<int> step, const std::string& sql);

  // The ID by which statistics are kept, or 0 if this run of the query should not be counted.
  uint64 query_id() const;

  // For people only: it is never parsed. For example `/* ivm: view sales, step 2 */ SELECT ...`.
  std::string text;

 private:
  uint64 hash_;
};

}  // namespace ivm::query
