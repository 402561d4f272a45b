#include "pg/settings.hpp"

#include "pg/compat.hpp"

namespace ivm::pg {
namespace {

// A value that does not parse is left for set_config_option to refuse.
std::optional<int> number_of(config_generic* setting, const char* value) {
  int number = 0;
  bool flag = false;
  switch (setting->vartype) {
    case PGC_BOOL:
      return parse_bool(value, &flag) ? std::optional<int>(flag) : std::nullopt;
    case PGC_INT:
      return parse_int(value, &number, setting->flags, nullptr) ? std::optional(number) : std::nullopt;
    case PGC_ENUM:
      return config_enum_lookup_by_name(reinterpret_cast<config_enum*>(setting), value, &number) ? std::optional(number)
                                                                                                 : std::nullopt;
    default:
      return std::nullopt;
  }
}

template <class Kind>
auto value_of(const config_generic* setting) {
  return *reinterpret_cast<const Kind*>(setting)->variable;
}

}  // namespace

std::string current_setting(const std::string& name) {
  const char* value = call(GetConfigOption, name.c_str(), true, false);
  return value != nullptr ? value : "";
}

void ParsedSettings::add(const std::string& name, const std::string& value, bool is_default) {
  config_generic* setting = name.find('.') == std::string::npos ? call(find_setting, name.c_str()) : nullptr;
  entries_.push_back(
      {name, value, is_default, setting, setting != nullptr ? call(number_of, setting, value.c_str()) : std::nullopt});
}

bool ParsedSettings::Entry::holds() const {
  switch (setting != nullptr ? setting->vartype : PGC_REAL) {
    case PGC_BOOL:
      return number == static_cast<int>(value_of<config_bool>(setting));
    case PGC_INT:
      return number == value_of<config_int>(setting);
    case PGC_ENUM:
      return number == value_of<config_enum>(setting);
    case PGC_STRING:
      return value_of<config_string>(setting) != nullptr &&
             strcmp(value_of<config_string>(setting), value.c_str()) == 0;
    default:
      const std::string current = current_setting(name);
      return current == value || (current.empty() && is_default);
  }
}

WithSettings::WithSettings(const Settings& settings) {
  for (const auto& [name, value] : settings) {
    if (current_setting(name) != value) set(name, value);
  }
}

WithSettings::WithSettings(const ParsedSettings& settings, bool isolate) {
  if (isolate) level_ = NewGUCNestLevel();
  for (const ParsedSettings::Entry& entry : settings.entries_) {
    if (!entry.holds()) set(entry.name, entry.value);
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
