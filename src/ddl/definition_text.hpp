// Reads a view's new definition from the text that a user has passed. The position in an error refers to that text.
#pragma once

#include "ddl/definitions.hpp"

namespace ivm::ddl {

// The mode that has this name, or that of its access method.
std::optional<Mode> mode_named(const std::string& text);

// The text must be one CREATE MATERIALIZED VIEW that names the access method of a mode.
CreateTableAsStmt* parse_creation(const std::string& sql);
// The query of such a statement. Its results have the names of the statement's columns.
Query* analyze_creation(const std::string& sql);
// The same for a text that is only the query.
Query* analyze_select(const std::string& sql);

}  // namespace ivm::ddl
