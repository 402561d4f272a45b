// A scope that changes the session's settings. If an error ends it, the abort undoes it.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

using Settings = std::map<std::string, std::string>;

class WithSettings {
 public:
  // `isolate` also undoes whatever the code in the scope sets.
  explicit WithSettings(const Settings& settings, bool isolate = false);
  WithSettings(const WithSettings&) = delete;
  ~WithSettings() noexcept(false);

 private:
  int level_ = 0;
  Unwinding unwinding_;
};

// Under these, printed SQL parses back to the same thing in any session.
const Settings& portable_settings();

}  // namespace ivm::pg
