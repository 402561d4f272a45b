#include "catalog/pinned.hpp"

#include "catalog/settings_read.hpp"

namespace ivm::catalog {
namespace {

// Which views are computed under a setting.
enum class Reach {
  // Even IMMUTABLE built-in functions read these, as quote_ident and AT TIME ZONE do.
  kAll,
  // Only STABLE functions, and the user's, read these. They name objects, such as a locale, that a server may lack.
  kStable,
  // These decide how the body of a function is parsed, or belong to extensions. A label has them only if they differ
  // from the default, so the labels of 0.1, which has none of them, mean the default too.
  kUserCode,
};

struct Pinned {
  const char* name;
  const char* fallback;  // for a label that lacks it
  Reach reach;
};

constexpr auto kPinned = std::to_array<Pinned>({
    {"TimeZone", "GMT", Reach::kAll},
    {"DateStyle", "ISO, MDY", Reach::kAll},
    {"IntervalStyle", "postgres", Reach::kAll},
    {"timezone_abbreviations", "Default", Reach::kAll},
    {"extra_float_digits", "1", Reach::kAll},
    {"bytea_output", "hex", Reach::kAll},
    {"xmlbinary", "base64", Reach::kAll},
    {"xmloption", "content", Reach::kAll},
    {"array_nulls", "on", Reach::kAll},
    {"quote_all_identifiers", "off", Reach::kAll},
    {"lc_monetary", "C", Reach::kStable},
    {"lc_numeric", "C", Reach::kStable},
    {"lc_time", "C", Reach::kStable},
    {"default_text_search_config", "pg_catalog.simple", Reach::kStable},
    {"search_path", "", Reach::kStable},
    {"standard_conforming_strings", "on", Reach::kUserCode},
    {"backslash_quote", "safe_encoding", Reach::kUserCode},
    {"transform_null_equals", "off", Reach::kUserCode},
    {"pg_trgm.similarity_threshold", "0.3", Reach::kUserCode},
    {"pg_trgm.word_similarity_threshold", "0.6", Reach::kUserCode},
    {"pg_trgm.strict_word_similarity_threshold", "0.5", Reach::kUserCode},
    {"isn.weak", "off", Reach::kUserCode},
});

// Any other value makes a query leave rows out or fail, so not even the view's creator chooses these.
constexpr auto kFixed = std::to_array<std::pair<const char*, const char*>>({
    {"gin_fuzzy_search_limit", "0"},
    {"restrict_nonsystem_relation_kind", ""},
    {"row_security", "on"},
});

bool is_valid(const char* name, const std::string& value) {
  return pg::current_setting(name) == value || pg::call(set_config_option, name, value.c_str(), PGC_USERSET,
                                                        PGC_S_SESSION, GUC_ACTION_SAVE, false, DEBUG5, false) != 0;
}

bool reaches(Reach reach, const frontend::Uses& uses) {
  return reach == Reach::kAll || uses.user_code || (reach == Reach::kStable && uses.settings);
}

std::string pinned_value(const View& view, const Pinned& setting) {
  const auto kept = view.label.settings.find(setting.name);
  return kept != view.label.settings.end() ? kept->second : setting.fallback;
}

}  // namespace

bool is_pinned(std::string_view name) {
  return std::ranges::any_of(kPinned, [&](const Pinned& setting) { return name == setting.name; });
}

pg::Settings settings_to_pin() {
  pg::Settings settings;
  for (const Pinned& setting : kPinned) {
    const std::string value = pg::current_setting(setting.name);
    if (setting.reach != Reach::kUserCode || (!value.empty() && value != setting.fallback))
      settings[setting.name] = value;
  }
  return settings;
}

// The others would not give the creator's value. Maintenance adds pg_temp to the search_path, and only a view that
// calls the user's code is computed under the rest.
std::vector<std::string> readable_settings() {
  std::vector<std::string> names;
  for (const Pinned& setting : kPinned) {
    if (setting.reach != Reach::kUserCode && std::string_view(setting.name) != "search_path")
      names.emplace_back(setting.name);
  }
  return names;
}

pg::ParsedSettings settings_of(const View& view) {
  pg::ParsedSettings settings;
  for (const auto& [name, value] : kFixed) settings.add(name, value, true);
  for (const Pinned& setting : kPinned) {
    if (!reaches(setting.reach, view.uses)) continue;
    std::string value = pinned_value(view, setting);
    // A time zone may vanish with an update of the system. That must not stop the writers of a view that has no use for
    // it.
    if (!view.uses.settings && !view.uses.user_code && !is_valid(setting.name, value)) value = setting.fallback;
    // A writer's temporary objects must not capture names in the owner's functions.
    if (std::string_view(setting.name) == "search_path") value += value.empty() ? "pg_temp" : ", pg_temp";
    settings.add(setting.name, value, value == setting.fallback);
  }
  return settings;
}

pg::Settings settings_that_matter(const View& view) {
  std::set<std::string> read = settings_read_by(view);
  if (view.uses.user_code) read.insert("TimeZone");
  pg::Settings settings;
  for (const Pinned& setting : kPinned) {
    const std::string value = pinned_value(view, setting);
    if (read.contains(setting.name) || (view.uses.user_code && value != setting.fallback))
      settings[setting.name] = value;
  }
  return settings;
}

}  // namespace ivm::catalog
