// Makes the server keep room on a table's pages for a scope, so that updates stay on their page and off the indexes.
// A stored fillfactor would do that too, but it also makes the server prune a page whenever it has less room than
// that, which is at every update.
#pragma once

#include "pg/error.hpp"

namespace ivm::store {

class Headroom {
 public:
  // Percentages to fill: for rows that change now and then, and for those that change all at once.
  static constexpr int kSomeChange = 70, kAllChange = 45;

  // A fillfactor that the user has set stands. The table must stay open.
  Headroom(Relation table, int fill) : table_(table), saved_(table->rd_options) {
    if (RelationGetFillFactor(table, HEAP_DEFAULT_FILLFACTOR) != HEAP_DEFAULT_FILLFACTOR) return;
    own_ = static_cast<StdRdOptions*>(pg::call(MemoryContextAllocZero, CacheMemoryContext, sizeof(StdRdOptions)));
    own_->fillfactor = fill;
    own_->toast_tuple_target = RelationGetToastTupleTarget(table, TOAST_TUPLE_TARGET);
    own_->parallel_workers = -1;
    table->rd_options = reinterpret_cast<bytea*>(own_);
  }
  Headroom(const Headroom&) = delete;
  // If the table's cache entry has been rebuilt meanwhile, the server has freed our options and read the real ones.
  ~Headroom() {
    if (own_ == nullptr) return;
    if (table_->rd_options == reinterpret_cast<bytea*>(own_)) std::swap(table_->rd_options, saved_);
    if (saved_ != nullptr) pfree(saved_);
  }

 private:
  Relation table_;
  bytea* saved_;
  StdRdOptions* own_ = nullptr;
};

}  // namespace ivm::store
