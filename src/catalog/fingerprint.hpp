// A fingerprint identifies the form in which a view's rows are stored. The view's label keeps the fingerprint under
// which they were stored, and if this session computes another, the view is rebuilt. See docs/formats.md.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

// Computes the view's current fingerprint. The label may have an older form of it, which lacks the second hash,
// although the stored rows are valid. In that case this also updates `view.label.layout` in memory, so that the two are
// equal exactly when no rebuild is due.
std::string fingerprint_of(View& view);

// Whether a view's rows and backing tables are still right after the columns that it reads have changed their types,
// but not their values. Equal fingerprints do not show that, since they leave out what follows from a typmod. Nor are
// they needed, since varchar and text are stored alike.
bool stores_the_same(const View& before, const View& after);

// What a fingerprint becomes when pg_upgrade carries it to another server.
std::string after_pg_upgrade(const std::string& fingerprint);

}  // namespace ivm::catalog
