#include "catalog/pinned.hpp"

namespace ivm::catalog {
namespace {

// Every setting on which an accepted function may depend.
constexpr std::array kSettings{"TimeZone",
                               "DateStyle",
                               "IntervalStyle",
                               "timezone_abbreviations",
                               "extra_float_digits",
                               "bytea_output",
                               "lc_monetary",
                               "lc_numeric",
                               "lc_time",
                               "default_text_search_config",
                               "xmlbinary",
                               "xmloption",
                               "array_nulls",
                               "quote_all_identifiers",
                               "search_path"};

}  // namespace

bool is_pinned(std::string_view name) { return std::find(kSettings.begin(), kSettings.end(), name) != kSettings.end(); }

pg::Settings settings_to_pin() {
  pg::Settings settings;
  for (const char* name : kSettings) settings[name] = pg::call(GetConfigOption, name, false, false);
  return settings;
}

pg::Settings settings_of(const View& view) {
  if (!view.uses.settings && !view.uses.user_code) return {};
  pg::Settings settings = view.label.settings;
  // A writer's temporary objects must not capture names in the owner's functions.
  std::string& path = settings["search_path"];
  path += path.empty() ? "pg_temp" : ", pg_temp";
  return settings;
}

}  // namespace ivm::catalog
