// Checks a new definition for an existing view, and writes it to the catalogs. ddl/replace.hpp and online/build.hpp
// give the view the rows that go with it.
#pragma once

#include "catalog/label.hpp"

namespace ivm::ddl {

enum class Mode { kImmediate, kDeferred };

struct Definition {
  Query* query;
  Mode mode;
  catalog::Label label;  // without what describes stored rows
};

// The names of a view's columns.
std::vector<std::string> column_names(Oid view);

// The definition that a view has. An ordinary materialized view gets this session's settings, as a new view does.
// Without `mode` the view keeps its own, and an ordinary one becomes immediate.
Definition present_definition(Oid view, std::optional<Mode> mode = std::nullopt);
// The definition with another query, under this session's settings. A frozen view stays frozen, and keeps its time
// zone. Raises an error unless the query begins with the view's columns, and does not read the view.
Definition replaced_definition(Oid view, Query* query, std::optional<Mode> mode);
bool are_same(const Definition& one, const Definition& other);

Oid access_method_for(Mode mode);
// Gives the view the definition's columns, query, mode and label. The caller has locked it exclusively.
void write_definition(Oid view, const Definition& definition);
// Called once the view has its new rows. It has the views above rebuilt that use its whole rows, if those have become
// wider than `width`, and refuses a stack that has become too high.
void update_views_above(Oid view, size_t width);

}  // namespace ivm::ddl
