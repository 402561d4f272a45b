// Allocates and reads values of many megabytes. The C library maps new memory for each, and faulting that in page by
// page costs more than a pass over the value does, so these ask the kernel for huge pages.
#pragma once

#include "rows/value.hpp"

namespace ivm::rows {

// Allocates a varlena for contents of this size. The caller must set its length.
varlena* allocate_large(size_t bytes);
// Like contents(), but fetches a large uncompressed value from TOAST into huge pages.
std::string_view large_contents(Datum value);

}  // namespace ivm::rows
