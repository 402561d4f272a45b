// Recognises the functions that a view may call although they are not labelled IMMUTABLE.
#pragma once

#include "pg/error.hpp"

namespace ivm::frontend {

// Whether the function is in a library or in the server itself, and so has no body in SQL or a procedural language.
bool is_written_in_c(const FormData_pg_proc& function);
// Whether a built-in function prints a value of any type.
bool prints_arguments(std::string_view name);
// Whether a built-in STABLE function depends on nothing but its arguments, and on formatting, time zone and text search
// settings.
bool is_pure_built_in(std::string_view name);
// Whether this is a STABLE function of unaccent or pg_trgm. These depend only on a dictionary, or on a pinned
// threshold.
bool is_pure_in_extension(const FormData_pg_proc& function);
// The functions that look a text search dictionary up themselves, as unaccent() does, so that a view which calls them
// has no dependency on it.
std::set<Oid> functions_reading(Oid dictionary);
// Whether an extension's aggregate has this as a support function, and the extension has written it in C and given it
// no label. Authors often leave it out, because the server goes only by the label of the aggregate itself.
bool is_unlabelled_step(const FormData_pg_proc& function, Oid aggregate);

// For a call of current_setting() with a constant name, the one of `settings` that it reads. Otherwise nothing.
std::optional<std::string> setting_named_by(Node* call, const std::vector<std::string>& settings);
// For a call of pg_input_is_valid() with the constant name of a built-in type, that type. Otherwise InvalidOid.
Oid type_tested_by(Node* call);

}  // namespace ivm::frontend
