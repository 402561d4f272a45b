// Reports a running build to the server's progress statistics, where ivm.progress finds it.
#pragma once

#include "pg/error.hpp"

namespace ivm::monitor {

// What an online build is doing. ivm.progress names them in this order.
enum class Phase { kComputing, kWaitingForWriters, kCatchingUp, kComparing, kWaitingToSwitch };
// Shows the phase until the next report, or until the transaction fails.
void report_phase(Oid view, Phase phase);
void end_phases();

class BuildProgress {
 public:
  BuildProgress(Oid view, size_t steps);
  BuildProgress(const BuildProgress&) = delete;
  ~BuildProgress();

  void next_step();
  // Does nothing outside a build.
  static void count_row() {
    if (running_ != nullptr) running_->add_row();
  }

 private:
  void add_row();

  static inline BuildProgress* running_ = nullptr;
  pg::Override<BuildProgress*> own_{running_, this};
  Oid view_;
  int64 steps_, step_ = 0, rows_ = 0;
};

}  // namespace ivm::monitor
