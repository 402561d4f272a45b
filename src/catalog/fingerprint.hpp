// A view's label keeps the fingerprint under which its rows were stored. If that is not today's, it is rebuilt.
// See docs/formats.md.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Today's fingerprint. If the label has one that says less, and yet the stored rows are good, this gives `view.label`
// today's, so that the two are equal exactly when no rebuild is due.
std::string fingerprint_of(View& view);

// What a fingerprint becomes when pg_upgrade carries it to another server.
std::string after_pg_upgrade(const std::string& fingerprint);

}  // namespace ivm::catalog
