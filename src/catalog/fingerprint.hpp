// A view's label keeps the fingerprint under which its rows were stored. If that is not today's, it is rebuilt.
#pragma once

#include "catalog/view.hpp"

namespace ivm::catalog {

std::string fingerprint_of(const View& view);

}  // namespace ivm::catalog
