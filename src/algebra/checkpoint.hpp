// Lets the server stop the layers that are compiled without its headers.
#pragma once

namespace ivm::algebra {

// It throws if the statement has been cancelled, or if the stack is nearly full. Null outside the server.
inline void (*checkpoint_hook)() = nullptr;

// Every loop or recursion whose length depends on the definition must come through here.
inline void checkpoint() {
  if (checkpoint_hook != nullptr) checkpoint_hook();
}

}  // namespace ivm::algebra
