// Times the steps of one run of a view's program, for ivm.log_min_duration and for log_min_messages = debug1.
// If both are off it never reads the clock.
#pragma once

#include "catalog/view.hpp"
#include "monitor/counters.hpp"
#include "pg/config.hpp"
#include "rows/rows.hpp"

namespace ivm::monitor {

class Profile {
 public:
  // Stands for what follows the last step: writing the view's own rows.
  static constexpr int kWritingTheView = -1;

  explicit Profile(const catalog::View& view) : view_(view) {}

  // The time to pass to one of the next two functions afterwards.
  TimestampTz now() const { return enabled_ ? GetCurrentTimestamp() : 0; }
  // `delta` is the step's result, if it has one.
  void add_step(int position, TimestampTz start, const rows::Rows* delta = nullptr) {
    if (enabled_) record_step(position, start, delta);
  }
  // A wait for another writer. It is part of the time of a step.
  void add_wait(TimestampTz start) { waited_ += now() - start; }

  void note_build() { is_build_ = true; }

  // Call it as the user whose write is being maintained, not as the view's owner.
  void log_if_slow(const Tally& tally) const {
    if (enabled_) log(tally);
  }

 private:
  void record_step(int position, TimestampTz start, const rows::Rows* delta);
  void log(const Tally& tally) const;

  const catalog::View& view_;
  const bool enabled_ = pg::config().log_min_duration >= 0 || log_min_messages <= DEBUG1;
  bool is_build_ = false;
  int slowest_step_ = kWritingTheView;
  int64 slowest_ = 0, waited_ = 0;  // in microseconds
};

}  // namespace ivm::monitor
