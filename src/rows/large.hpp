// Values of many megabytes. The C library maps new memory for each, and faulting that in page by page costs more than
// a pass over the value does, so these ask the kernel for huge pages.
#pragma once

#include "rows/value.hpp"

namespace ivm::rows {

// Room for a varlena with contents of this size, which is not set yet.
varlena* allocate_large(size_t bytes);
// As contents().
std::string_view large_contents(Datum value);

}  // namespace ivm::rows
