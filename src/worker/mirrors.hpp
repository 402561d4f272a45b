// When the worker brings each mirror up to date, and what it does after a failure.
#pragma once

#include "mirror/mirror.hpp"
#include "worker/session.hpp"

namespace ivm::worker {

class MirrorKeeper {
 public:
  // Does what is due for the mirrors among `positions`, in transactions of its own, and calls `before_batch` before
  // each piece of work that may be long. Returns whether some mirror had work, even if that could not be done yet.
  bool tend(std::span<const log::Position> positions, const std::function<void()>& before_batch);
  void forget_schedules() { schedules_.clear(); }

 private:
  struct Schedule {
    TimestampTz check_at = 0;
    TimestampTz work_at = 0;  // no batch starts before this, after a failure or a resync
    int failures = 0;
  };

  static bool tend(const log::Position& position, Schedule& schedule, const std::function<void()>& before_batch);
  static void note_failure(const log::Position& position, const std::string& label, const Failure& failure,
                           Schedule& schedule);

  std::map<std::string, Schedule> schedules_;  // by the name of the position
};

}  // namespace ivm::worker
