// TABLESAMPLE over the rows that a read computes. The sampling method itself chooses among their ctids, so that any
// method works, and REPEATABLE picks the same stored rows as before a write.
#pragma once

#include <bitset>

#include "pg/error.hpp"

namespace ivm::read {

// It is allocated in the executor's memory. It raises server errors, so call it from the executor or inside pg::call.
class Sample {
 public:
  static Sample* start(const TableSampleClause& clause, ScanState& scan, int flags);

  // Offer every row before asking about any.
  void offer(ItemPointerData tid);
  bool includes(ItemPointerData tid);
  void rescan();
  void end();

 private:
  struct Block {
    std::bitset<MaxHeapTuplesPerPage + 1> offered, drawn;
    OffsetNumber last;
  };
  void begin_method();
  void draw();

  SampleScanState* method_;
  ExprContext* context_;
  Block* blocks_;
  BlockNumber block_count_, capacity_;
  bool drawn_;
  bool varies_;  // the arguments come from an outer row
};

}  // namespace ivm::read
