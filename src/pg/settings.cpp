#include "pg/settings.hpp"

namespace ivm::pg {

WithSettings::WithSettings(const Settings& settings, bool isolate) {
  if (isolate) level_ = NewGUCNestLevel();
  for (const auto& setting : settings) {
    const char *name = setting.first.c_str(), *value = setting.second.c_str();
    call([&] {
      const char* current = GetConfigOption(name, false, false);
      if (current != nullptr && strcmp(current, value) == 0) return;
      if (level_ == 0) level_ = NewGUCNestLevel();
      set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    });
  }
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
                                 {"xmloption", "content"}};
  return settings;
}

}  // namespace ivm::pg
