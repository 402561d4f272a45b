#include "pg/settings.hpp"

#include "pg/compat.hpp"

namespace ivm::pg {

std::string current_setting(const std::string& name) {
  const char* value = call(GetConfigOption, name.c_str(), true, false);
  return value != nullptr ? value : "";
}

// An extension's setting is looked up by name each time, because loading the extension replaces its variable. So is
// a setting whose value does not parse, so that set_config_option gets to report the error.
ParsedSettings::Variable ParsedSettings::find_variable(const char* name, const char* value) {
  using Kind = Variable::Kind;
  config_generic* setting = strchr(name, '.') == nullptr ? find_setting(name) : nullptr;
  if (setting == nullptr) return {};
  int number = 0;
  bool flag = false;
  switch (setting->vartype) {
    case PGC_BOOL:
      if (!parse_bool(value, &flag)) return {};
      return {Kind::kBool, static_cast<int>(flag), reinterpret_cast<config_bool*>(setting)->variable};
    case PGC_INT:
      if (!parse_int(value, &number, setting->flags, nullptr)) return {};
      return {Kind::kInt, number, reinterpret_cast<config_int*>(setting)->variable};
    case PGC_ENUM:
      if (!config_enum_lookup_by_name(reinterpret_cast<config_enum*>(setting), value, &number)) return {};
      return {Kind::kInt, number, reinterpret_cast<config_enum*>(setting)->variable};
    case PGC_STRING:
      return {Kind::kString, 0, reinterpret_cast<config_string*>(setting)->variable};
    default:
      return {};
  }
}

void ParsedSettings::add(const std::string& name, const std::string& value, bool is_default) {
  variables_.push_back(call(find_variable, name.c_str(), value.c_str()));
  entries_.push_back({name, value, is_default});
}

inline bool ParsedSettings::is_in_effect(size_t index) const {
  const Variable& variable = variables_[index];
  const Entry& entry = entries_[index];
  switch (variable.kind) {
    case Variable::Kind::kBool:
      return variable.wanted == static_cast<int>(*static_cast<const bool*>(variable.address));
    case Variable::Kind::kInt:
      return variable.wanted == *static_cast<const int*>(variable.address);
    case Variable::Kind::kString: {
      const char* current = *static_cast<char* const*>(variable.address);
      return current != nullptr && strcmp(current, entry.value.c_str()) == 0;
    }
    case Variable::Kind::kByName:
      break;
  }
  const std::string current = current_setting(entry.name);
  return current == entry.value || (current.empty() && entry.is_default);
}

WithSettings::WithSettings(const Settings& settings) {
  for (const auto& [name, value] : settings) {
    if (current_setting(name) != value) set(name, value);
  }
}

WithSettings::WithSettings(const ParsedSettings& settings, bool isolate) {
  if (isolate) level_ = NewGUCNestLevel();
  for (size_t i = 0; i < settings.entries_.size(); ++i) {
    if (!settings.is_in_effect(i)) set(settings.entries_[i].name, settings.entries_[i].value);
  }
}

void WithSettings::set(const std::string& name, const std::string& value) {
  if (level_ == 0) level_ = NewGUCNestLevel();
  call(set_config_option, name.c_str(), value.c_str(), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}

WithSettings::~WithSettings() noexcept(false) {
  if (level_ != 0 && !unwinding_) call(AtEOXact_GUC, false, level_);
}

const Settings& portable_settings() {
  static const Settings settings{{"search_path", "pg_catalog, pg_temp"},
                                 {"DateStyle", "ISO, MDY"},
                                 {"IntervalStyle", "postgres"},
                                 {"extra_float_digits", "1"},
                                 {"standard_conforming_strings", "on"},
                                 {"array_nulls", "on"},
                                 {"transform_null_equals", "off"},
                                 {"quote_all_identifiers", "off"},
                                 {"lc_monetary", "C"},
                                 {"row_security", "on"},
                                 {"restrict_nonsystem_relation_kind", ""},
                                 {"xmloption", "content"}};
  return settings;
}

}  // namespace ivm::pg
