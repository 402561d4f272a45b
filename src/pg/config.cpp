#include "pg/config.hpp"

#include "pg/nodes.hpp"

namespace ivm::pg {

Config detail::config{};

namespace {

// Returns nothing if the text is not a list of rules.
std::optional<algebra::CostRules> parse_rules(const char* text) {
  List* names = NIL;
  if (!call([&] { return SplitIdentifierString(pstrdup(text), ',', &names); })) return std::nullopt;
  algebra::CostRules rules;
  for (const char* name : items<char>(names)) {
    if (strcmp(name, "all") == 0) {
      rules = algebra::all_cost_rules();
    } else if (const std::optional<algebra::CostRule> rule = algebra::cost_rule_named(name)) {
      rules.insert(*rule);
    } else {
      return std::nullopt;
    }
  }
  return rules;
}

bool check_rules(char** text, void** /*extra*/, GucSource /*source*/) {
  return entry([&] {
    if (parse_rules(*text)) return true;
    std::string names;
    for (const auto& [rule, name] : algebra::kCostRuleNames) names += std::string(name) + ", ";
    call([&] { GUC_check_errhint("List some of these, with commas between them: %sall.", names.c_str()); });
    return false;
  });
}

}  // namespace

algebra::CostRules disabled_rules() { return parse_rules(config().disabled_rules).value(); }

void define_config() {
  Config& own = detail::config;
  const auto number = [](const char* name, const char* help, int* variable, int initial) {
    DefineCustomIntVariable(name, help, nullptr, variable, initial, 1, INT_MAX, PGC_USERSET, 0, nullptr, nullptr,
                            nullptr);
  };
  const auto flag = [](const char* name, const char* help, bool* variable) {
    DefineCustomBoolVariable(name, help, nullptr, variable, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  };
  number("ivm.max_recursion_depth", "The most iterations that a recursive view may take.", &own.max_recursion_depth,
         10'000);
  number("ivm.max_recursion_rows", "The most rows that one build or one transaction may add to a recursion.",
         &own.max_recursion_rows, 10'000'000);
  flag("ivm.recursion_ranks",
       "Avoids deleting and rederiving the rows of a recursive view that are known to be still derivable.",
       &own.recursion_ranks);
  flag("ivm.inline_capture", "Captures rows as they are written, without queueing a trigger event.",
       &own.inline_capture);
  DefineCustomIntVariable(
      "ivm.batch_rows",
      "A change of more rows than this is planned by cost. A smaller one uses indexes wherever it can.", nullptr,
      &own.batch_rows, 64, 0, INT_MAX, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  flag("ivm.direct_evaluation", "Runs simple delta queries without the executor.", &own.direct_evaluation);
  flag("ivm.keyed_joins", "Skips the index lookup when a joined row was written in the same transaction.",
       &own.keyed_joins);
  flag("ivm.leaf_lookups", "Finds stored rows, and rows with an integer key, without starting an index scan for each.",
       &own.leaf_lookups);
  DefineCustomIntVariable("ivm.max_views_per_table", "The most incremental views that may read one table.", nullptr,
                          &own.max_views_per_table, 250, 1, INT_MAX, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("ivm.max_switch_rows",
                          "The most rows that the views above an online build may process while writers wait.",
                          "Beyond that, they are built online too.", &own.max_switch_rows, 10'000, 0, INT_MAX,
                          PGC_USERSET, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("ivm.partial_fan_out",
                          "A view keeps partial aggregates beneath a join if a joined row has this many matches.",
                          "0 keeps them wherever it can.", &own.partial_fan_out, 100, 0, INT_MAX, PGC_USERSET, 0,
                          nullptr, nullptr, nullptr);
  DefineCustomRealVariable(
      "ivm.rebuild_threshold",
      "Rebuilds a view instead of maintaining it when this fraction of its tables' rows has changed.",
      "0 turns this off.", &own.rebuild_threshold, 0.7, 0, 1000, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable(
      "ivm.max_backlog", "The most unread changes that the log keeps for a deferred view or a subscription.", nullptr,
      &own.max_backlog, 1024 * 1024, 1, INT_MAX, PGC_SIGHUP, GUC_UNIT_KB, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("ivm.max_extra_workers",
                          "The most workers that the cluster runs besides each database's first.", nullptr,
                          &own.max_extra_workers, 3, 0, kMostExtraWorkers, PGC_SIGHUP, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("ivm.log_min_duration", "Logs the maintenance of a view if it takes at least this long.",
                          "0 logs all maintenance, and -1 none.", &own.log_min_duration, -1, -1, INT_MAX, PGC_SUSET,
                          GUC_UNIT_MS, nullptr, nullptr, nullptr);
  // The list is checked when a view is created, because its functions need not exist when it is set.
  DefineCustomStringVariable("ivm.trusted_functions",
                             "The functions that a new view treats as IMMUTABLE, whatever their label.", nullptr,
                             &own.trusted_functions, "", PGC_USERSET, GUC_LIST_INPUT, nullptr, nullptr, nullptr);
  DefineCustomStringVariable("ivm.disabled_rules", "The planner's rules that a new view does without.", nullptr,
                             &own.disabled_rules, "", PGC_USERSET, GUC_LIST_INPUT, check_rules, nullptr, nullptr);
  MarkGUCPrefixReserved("ivm");
}

}  // namespace ivm::pg
