// The settings that a view is computed under, whoever writes or reads it.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Whether a view's label keeps the value that this setting had at its creation.
bool is_pinned(std::string_view name);
// This session's values of those settings, as a new label keeps them.
pg::Settings settings_to_pin();
// The pinned settings that a query may read with current_setting().
std::vector<std::string> readable_settings();
// What the view's maintenance must run under.
pg::ParsedSettings settings_of(const View& view);
// The pinned settings that a user should know of: those that the query reads. If it calls the user's own code, which
// may read any, also the time zone and those that differ from the default.
pg::Settings settings_that_matter(const View& view);

}  // namespace ivm::catalog
