// Lets a query cancel interrupt the folders that are compiled without the server's headers.
#pragma once

namespace ivm::algebra {

// The hook throws if the statement has been cancelled, or if the stack is nearly full. It is null outside the server.
inline void (*checkpoint_hook)() = nullptr;

// Call this in every loop or recursion whose length depends on the view's definition.
inline void checkpoint() {
  if (checkpoint_hook != nullptr) checkpoint_hook();
}

}  // namespace ivm::algebra
