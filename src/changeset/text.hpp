// The text form of a delta: {-public.orders(part='brakes', quantity=150), +public."Notes"(body=NULL)}
#pragma once

#include "changeset/atoms.hpp"

namespace ivm::changeset {

std::string table_text(const Heading& heading);
std::string atom_text(const Atom& atom);
// Whether the text could name a schema, a table or a column.
inline bool is_name(std::string_view name) { return !name.empty() && name.size() < NAMEDATALEN; }

}  // namespace ivm::changeset
