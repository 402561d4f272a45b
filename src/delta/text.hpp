// The text form of a delta: {-public.orders(part='brakes', quantity=150), +public."Notes"(body=NULL)}
#pragma once

#include "delta/atoms.hpp"

namespace ivm::delta {

std::string table_text(const Heading& heading);
std::string atom_text(const Atom& atom);
// Whether it could name a schema, a table or a column.
inline bool is_name(std::string_view name) { return !name.empty() && name.size() < NAMEDATALEN; }

}  // namespace ivm::delta
