// The extension's own settings. `config().batch_rows` is the session's value of ivm.batch_rows.
#pragma once

#include "algebra/cost_rules.hpp"

namespace ivm::pg {

inline constexpr int kMostExtraWorkers = 10;

struct Config {
  int batch_rows;
  bool direct_evaluation;
  char* disabled_rules;
  int partial_fan_out;
  bool inline_capture;
  bool keyed_joins;
  bool leaf_lookups;
  int log_min_duration;  // in milliseconds; -1 for never
  int max_backlog;       // in kilobytes
  int max_extra_workers;
  int max_recursion_depth;
  int max_recursion_rows;
  int max_switch_rows;
  int max_views_per_table;
  double rebuild_threshold;
  bool recursion_ranks;
  char* trusted_functions;
};

namespace detail {
extern Config config;  // The server writes it.
}  // namespace detail

inline const Config& config() { return detail::config; }

// The rules that ivm.disabled_rules names.
algebra::CostRules disabled_rules();

// Tells the server of the settings. Called once, when the library loads.
void define_config();

}  // namespace ivm::pg
