// Changes the session's settings (GUCs) for a scope. If an error ends the scope, the abort restores them.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

using Settings = std::map<std::string, std::string>;

// The session's value. It is empty if the server, or an extension that is not loaded yet, has no such setting.
std::string current_setting(const std::string& name);

// Settings that are applied at every commit. Their values are parsed once, so it takes only one comparison for each to
// find that the session has the right value already.
class ParsedSettings {
 public:
  // `is_default` says that the value is the setting's default, so it need not be set in a session that does not know
  // the setting.
  void add(const std::string& name, const std::string& value, bool is_default);

 private:
  friend class WithSettings;
  struct Entry {
    std::string name, value;
    bool is_default;
  };
  // The server's variable for an entry. These have a vector of their own, so that a commit reads few cache lines.
  struct Variable {
    enum class Kind { kBool, kInt, kString, kByName };

    Kind kind = Kind::kByName;
    int wanted = 0;  // for kBool and kInt
    const void* address = nullptr;
  };

  static Variable find_variable(const char* name, const char* value);
  bool is_in_effect(size_t index) const;

  std::vector<Entry> entries_;
  std::vector<Variable> variables_;
};

class WithSettings {
 public:
  explicit WithSettings(const Settings& settings);
  // With `isolate`, any setting that the code in the scope changes is restored too.
  WithSettings(const ParsedSettings& settings, bool isolate);
  WithSettings(const WithSettings&) = delete;
  ~WithSettings() noexcept(false);

 private:
  void set(const std::string& name, const std::string& value);

  int level_ = 0;
  Unwinding unwinding_;
};

// Settings under which SQL can be printed in one session and parsed back in another with the same meaning.
const Settings& portable_settings();

}  // namespace ivm::pg
