// Settles the deposits (store/escrow.hpp) that no writer has come back for, and deletes the slots once they are unused.
// Nothing depends on that but the speed of reads.
#pragma once

#include "pg/error.hpp"

namespace ivm::worker {

class EscrowKeeper {
 public:
  // Does what is due, in transactions of its own. Returns whether some view still has slots.
  bool tend();

 private:
  struct Watch {
    uint64 stamp = 0;
    TimestampTz active_at = 0;  // when that stamp was first seen
    TimestampTz retry_at = 0;
  };

  void find_views();
  // Returns false if the view has no slots left.
  static bool tend(Oid view, Watch& watch);

  std::map<Oid, Watch> watches_;
  uint64 horizon_ = 0;  // of the last search for views
  TimestampTz tended_at_ = 0;
};

}  // namespace ivm::worker
