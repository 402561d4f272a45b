// Brings computed twins up to date, in rounds that get shorter, and switches after the last.
#pragma once

#include "online/twin.hpp"
#include "pg/patience.hpp"
#include "pg/procedure.hpp"

namespace ivm::online {

class Finish {
 public:
  enum class Result {
    kSwitched,
    kPutOff,    // a view has gained an index or a follower, or has a long reader
    kTooLarge,  // the views above need twins: see online/above.hpp
  };
  enum class LargeDifference { kStops, kIsApplied };

  Finish(pg::Procedure& procedure, Twins& twins, Names& names) : procedure_(procedure), twins_(twins), names_(names) {}

  Result attempt(LargeDifference large);

 private:
  Oid view() const { return twins_.front().view; }
  void copy_indexes(Twin& twin);
  void follow_changes_of(const Twin& twin);
  log::Backlog backlog() const;
  void catch_up() const;
  // The same, but it first counts the changed rows, and returns their number.
  int64 round() const;
  void compare_and_switch(LargeDifference large);
  bool may_switch(int64 most_rows) const;
  bool has_twins_for_all_or_none() const;
  [[noreturn]] void give_up(Result result);

  pg::Procedure& procedure_;
  Twins& twins_;
  Names& names_;
  pg::Patience patience_;
  Result failure_ = Result::kPutOff;
};

}  // namespace ivm::online
