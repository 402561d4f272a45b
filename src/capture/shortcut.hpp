// Captures a statement's rows as they are written, in place of firing the row trigger for each at the end.
#pragma once

namespace ivm::capture {

void install_shortcut();

}  // namespace ivm::capture
