// An extension cannot add a kind of command to the progress statistics. So a build reports itself as a COPY, and uses
// four parameters that COPY leaves at zero.
#include "monitor/progress.hpp"

extern "C" {
#include "commands/progress.h"
}

namespace ivm::monitor {
namespace {

// The view ivm.progress has these as param17 to param20.
constexpr int kPhase = 16, kStep = 17, kSteps = 18, kMark = 19;
constexpr int64 kIvm = 0x69766d;

}  // namespace

void report_phase(Oid view, Phase phase) {
  pgstat_progress_start_command(PROGRESS_COMMAND_COPY, view);
  pgstat_progress_update_param(kPhase, static_cast<int64>(phase));
  pgstat_progress_update_param(kMark, kIvm);
}

void end_phases() { pgstat_progress_end_command(); }

BuildProgress::BuildProgress(Oid view, size_t steps) : view_(view), steps_(static_cast<int64>(steps)) {}

BuildProgress::~BuildProgress() { pgstat_progress_end_command(); }

// The ANALYZE between two steps reports a command of its own, so each step starts afresh.
void BuildProgress::next_step() {
  rows_ = 0;
  pgstat_progress_start_command(PROGRESS_COMMAND_COPY, view_);
  pgstat_progress_update_param(kStep, ++step_);
  pgstat_progress_update_param(kSteps, steps_);
  pgstat_progress_update_param(kMark, kIvm);
}

void BuildProgress::add_row() { pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, ++rows_); }

}  // namespace ivm::monitor
