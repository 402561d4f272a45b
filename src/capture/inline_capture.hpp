// Inline capture: records a statement's rows as they are written, instead of firing the row trigger for each of them
// when the statement ends. The setting ivm.inline_capture turns it off.
#pragma once

namespace ivm::capture {

// Installs the executor hook. Call it once, when the library is loaded.
void install_inline_capture();

}  // namespace ivm::capture
