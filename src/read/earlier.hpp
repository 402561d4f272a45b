// Keeps what a transaction's reads of a view have computed, so that the next read only adds what was written since.
// A loop of writes and reads then takes linear time.
//
// That is sound while the reads' snapshots differ in nothing but this transaction's own writes. So a read starts again
// if another transaction has maintained one of the views in between.
#pragma once

#include "capture/changes.hpp"
#include "maintain/driver.hpp"

namespace ivm::read {

struct Progress {
  maintain::Driver driver;  // it holds the pending rows
  capture::Mark captured;   // the changes that those have had
  int64 reads = 0;
  uint64 generation = catalog::cache_generation();
  // What the last read's snapshot did not see.
  TransactionId xmax = InvalidTransactionId;
  std::vector<TransactionId> running;
};

// Takes the progress of the earlier reads of the stack's last view, if it is still valid, and otherwise starts anew.
// Null if so much has been written that the view's query should be run instead.
std::unique_ptr<Progress> resume_reads(const std::vector<catalog::ViewPtr>& stack, Snapshot snapshot);
// Gives it back, once it has had all the captured changes.
void suspend_reads(Oid view, std::unique_ptr<Progress> progress, Snapshot snapshot);
// Call it when the transaction ends.
void forget_reads();

}  // namespace ivm::read
