// Reports a running build to the server's progress statistics, where ivm.progress finds it.
#pragma once

#include "pg/error.hpp"

namespace ivm::monitor {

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
