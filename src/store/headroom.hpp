// Lowers a table's fillfactor for a scope, in this session's relation cache only. The free space lets later updates
// stay on their page, so that they need no new index entries (HOT updates). Storing the fillfactor would do that too,
// but the server then also prunes a page whenever it has less free space than that, which would be at every update.
#pragma once

#include "pg/error.hpp"

namespace ivm::store {

class Headroom {
 public:
  // Fillfactors, in percent: for pages whose rows change now and then, and for pages whose rows all change at once.
  static constexpr int kSomeChange = 70, kAllChange = 45;
  // For the slots of an escrow, which change all the time. Pruning their pages early keeps the chains of versions
  // short.
  static constexpr int kSlots = 15;

  // Does nothing if the user has set a fillfactor. The table must stay open for the scope.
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
