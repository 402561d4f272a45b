// The text of a label has one `name=value` on each line. A backslash escapes the next character of a value.
#include "catalog/label.hpp"

#include "catalog/fingerprint.hpp"
#include "catalog/pinned.hpp"
#include "catalog/registry.hpp"
#include "catalog/trust.hpp"
#include "pg/config.hpp"

namespace ivm::catalog {
namespace {

constexpr const char* kFormat = "1";

ObjectAddress address_of(Oid view) { return {RelationRelationId, view, 0}; }

constexpr const char* kLabelHint = "Copy the label unchanged from a dump, or leave the SECURITY LABEL statement out.";

[[noreturn]] void malformed(Oid view, const std::string& problem, const char* hint = kLabelHint) {
  pg::raise(ERRCODE_INVALID_PARAMETER_VALUE, "invalid ivm label on " + pg::relation_label(view) + ": " + problem, hint);
}

constexpr size_t kMostLagDigits = 16, kMostCutDigits = 9;

bool is_number(const std::string& text, size_t most_digits) {
  return !text.empty() && text.size() <= most_digits && text.find_first_not_of("0123456789") == std::string::npos;
}

Label parse(Oid view, std::string_view text) {
  Label label;
  while (!text.empty()) {
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) malformed(view, "a line has no \"=\"");
    const std::string name(text.substr(0, equals));
    std::string value;
    size_t end = equals + 1;
    for (; end < text.size() && text[end] != '\n'; ++end)
      value += text[text[end] == '\\' && end + 1 < text.size() ? ++end : end];
    text.remove_prefix(std::min(end + 1, text.size()));
    if (name == "format") {
      if (value != kFormat)
        malformed(view, "format " + value + " needs a later version of the extension",
                  "Install the version of ivm that wrote the label, or a later one.");
    } else if (name == "layout") {
      label.layout = value;
    } else if (name == "lag") {
      const bool number = is_number(value, kMostLagDigits);
      if (!number && value != "manual") malformed(view, "the lag must be a number of microseconds, or manual");
      label.lag = number ? std::optional<int64>(std::stoll(value)) : std::nullopt;
    } else if (name == "suspended") {
      label.suspended = value == "true";
    } else if (name == "damaged") {
      label.damaged = value == "true";
    } else if (name == "trusted") {
      label.trusted.insert(value);
    } else if (name == "without") {
      const std::optional<algebra::CostRule> rule = algebra::cost_rule_named(value);
      if (!rule) malformed(view, "unknown rule \"" + value + "\"");
      label.disabled_rules.insert(*rule);
    } else if (name == "partial") {
      if (!is_number(value, kMostCutDigits)) malformed(view, "the place of a partial aggregate must be a number");
      label.cuts.push_back({std::stoi(value)});
    } else if (name == "ungated") {
      if (!is_number(value, kMostCutDigits) || label.cuts.empty())
        malformed(view, "a dimension without a gate must be a number that follows a partial aggregate");
      label.cuts.back().ungated.insert(std::stoi(value));
    } else if (name == "escrow") {
      if (!is_number(value, kMostCutDigits)) malformed(view, "a step with an escrow must be a number");
      label.escrow.insert(std::stoi(value));
    } else if (is_pinned(name)) {
      label.settings[name] = value;
    } else {
      malformed(view, "unknown name \"" + name + "\"");
    }
  }
  return label;
}

// The views whose labels pg_upgrade has set in this transaction.
std::vector<Oid> upgraded;

// Applies after_pg_upgrade to those labels. It has to wait for the commit, because the server stores a label's text
// after check_label has returned.
void mark_upgraded(XactEvent event, void* /*argument*/) {
  pg::entry([&] {
    const std::vector<Oid> views = std::exchange(upgraded, {});
    if (event != XACT_EVENT_PRE_COMMIT || views.empty()) return;
    const pg::LatestSnapshot snapshot;
    for (const Oid view : views) {
      Label label = Label::read(view);
      label.layout = after_pg_upgrade(label.layout);
      label.write(view);
    }
  });
}

// The server calls this for each SECURITY LABEL FOR ivm.
void check_label(const ObjectAddress* object, const char* text) {
  pg::entry([&] {
    // Any relation may have no label: see ddl/skip.cpp.
    if (text == nullptr && object->classId == RelationRelationId && !is_incremental(object->objectId)) return;
    if (object->classId != RelationRelationId || object->objectSubId != 0 || !is_incremental(object->objectId)) {
      pg::raise(ERRCODE_WRONG_OBJECT_TYPE,
                "only an incremental view can have an ivm label, and " +
                    std::string(pg::call(getObjectDescription, object, false)) + " is not one",
                "Leave the SECURITY LABEL statement out.");
    }
    // The stored rows were computed under the settings in the current label.
    if (is_populated(object->objectId) && !IsBinaryUpgrade) {
      pg::raise(
          ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
          "the ivm label of " + pg::relation_label(object->objectId) + " cannot be changed while the view is populated",
          "Run REFRESH MATERIALIZED VIEW " + pg::relation_sql(object->objectId) + " WITH NO DATA first.");
    }
    if (text != nullptr) parse(object->objectId, text);
    if (text != nullptr && IsBinaryUpgrade) upgraded.push_back(object->objectId);
    pg::call(CacheInvalidateRelcacheByRelid, object->objectId);
  });
}

}  // namespace

Label Label::of_this_session() {
  Label label;
  label.settings = settings_to_pin();
  label.trusted = functions_to_trust();
  label.disabled_rules = pg::disabled_rules();
  return label;
}

Label Label::read(Oid view) {
  const ObjectAddress address = address_of(view);
  const char* text = pg::call(GetSecurityLabel, &address, kProvider);
  if (text != nullptr) return parse(view, text);
  Label label;
  label.settings = settings_to_pin();
  return label;
}

void Label::write(Oid view) const {
  std::string text = std::string("format=") + kFormat;
  const auto add = [&](const std::string& name, const std::string& value) {
    text += "\n" + name + "=";
    for (const char character : value)
      text += character == '\n' || character == '\\' ? std::string{'\\', character} : std::string{character};
  };
  if (!layout.empty()) add("layout", layout);
  if (lag != Label().lag) add("lag", lag ? std::to_string(*lag) : "manual");
  if (suspended) add("suspended", "true");
  if (damaged) add("damaged", "true");
  for (const std::string& signature : trusted) add("trusted", signature);
  for (const auto& [rule, name] : algebra::kCostRuleNames) {
    if (disabled_rules.contains(rule)) add("without", std::string(name));
  }
  for (const optimize::ChosenCut& cut : cuts) {
    add("partial", std::to_string(cut.position));
    for (const int dimension : cut.ungated) add("ungated", std::to_string(dimension));
  }
  for (const int step : escrow) add("escrow", std::to_string(step));
  for (const auto& [name, value] : settings) add(name, value);
  const ObjectAddress address = address_of(view);
  pg::call(SetSecurityLabel, &address, kProvider, text.c_str());
  pg::call(CacheInvalidateRelcacheByRelid, view);
  pg::call(CommandCounterIncrement);
}

void Label::erase(Oid view) {
  const ObjectAddress address = address_of(view);
  pg::call(SetSecurityLabel, &address, kProvider, nullptr);
}

void Label::register_provider() {
  pg::call(register_label_provider, kProvider, check_label);
  if (IsBinaryUpgrade) pg::call(RegisterXactCallback, mark_upgraded, nullptr);
}

}  // namespace ivm::catalog
