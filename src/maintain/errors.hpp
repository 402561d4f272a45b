// Errors in work that runs as a view's owner. Their messages may quote rows that the current user cannot read.
#pragma once

#include "catalog/view.hpp"
#include "rows/rows.hpp"

namespace ivm::maintain {

// Makes an error in `work` name the view, and show no value that the current user may not read.
void with_view_named_in_errors(const catalog::View& view, pg::Callback<void()> work);
// The same, but an error that the user may see whole stays as it is. `verb` says what could not be done to the view.
void with_redacted_errors(const catalog::View& view, const char* verb, pg::Callback<void()> work);

}  // namespace ivm::maintain
