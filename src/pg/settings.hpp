// A scope that changes the session's settings. If an error ends it, the abort undoes it.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

using Settings = std::map<std::string, std::string>;

// The session's value. It is empty if the server, or an extension that is not loaded yet, has no such setting.
std::string current_setting(const std::string& name);

// Settings that are applied at every commit. Their values are parsed once, so that finding that the session has them
// already takes one comparison each.
class ParsedSettings {
 public:
  // `is_default` says that a session which has no such setting needs none.
  void add(const std::string& name, const std::string& value, bool is_default);

 private:
  friend class WithSettings;
  struct Entry {
    std::string name, value;
    bool is_default;
  };
  // The server's variable for an entry. These stand apart from the entries, so that a commit reads few cache lines.
  struct Variable {
    enum class Kind { kBool, kInt, kString, kByName };

    Kind kind = Kind::kByName;
    int wanted = 0;  // for kBool and kInt
    const void* address = nullptr;
  };

  static Variable find_variable(const char* name, const char* value);
  bool holds(size_t index) const;

  std::vector<Entry> entries_;
  std::vector<Variable> variables_;
};

class WithSettings {
 public:
  explicit WithSettings(const Settings& settings);
  // `isolate` also undoes whatever the code in the scope sets.
  WithSettings(const ParsedSettings& settings, bool isolate);
  WithSettings(const WithSettings&) = delete;
  ~WithSettings() noexcept(false);

 private:
  void set(const std::string& name, const std::string& value);

  int level_ = 0;
  Unwinding unwinding_;
};

// Under these, printed SQL parses back to the same thing in any session.
const Settings& portable_settings();

}  // namespace ivm::pg
