// The functions that a view's creator has vouched for with ivm.trusted_functions.
//
// The view's label keeps them by name, because a restore gives them other OIDs. So a rename has to update the label.
#pragma once

#include "catalog/view.hpp"
#include "frontend/rules.hpp"

namespace ivm::catalog {

// The functions in this session's ivm.trusted_functions, as a label keeps them. Raises an error for a bad entry.
std::set<std::string> functions_to_trust();
// The functions that a label lists, except those that no longer exist.
std::set<Oid> trusted_functions(const Label& label);

// The rules under which the view's query is lowered. The view must have its label.
frontend::Rules rules_of(const View& view);

using TrustedByView = std::map<Oid, std::set<Oid>>;
// Called before a command. If it may rename a function, or a type or a schema in a signature, this returns the trusted
// functions of each view that has any.
TrustedByView trusted_before(const Node* statement);
// Called after that command. Writes the new names into the labels.
void follow_renames(const TrustedByView& before);

}  // namespace ivm::catalog
