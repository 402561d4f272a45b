// A moment in the life of the database, in a form that can be stored: which changes had happened by then.
//
// It is a snapshot, not a position in a sequence, so a transaction that wrote early and commits late is not missed.
#pragma once

#include "rows/value.hpp"

namespace ivm::log {

// A new one covers nothing.
class Cursor {
 public:
  // The moment of the active snapshot. It includes what this transaction has logged so far.
  static Cursor now();
  static Cursor from_bytes(std::string_view bytes);
  std::string bytes() const;

  // Whether this transaction made it, after getting its ID.
  bool is_own() const { return own_ != 0 && own_ == U64FromFullTransactionId(GetTopFullTransactionIdIfAny()); }
  bool covers(uint64 transaction, CommandId command) const;
  // Nothing is covered from this transaction on.
  uint64 high() const { return std::max(xmax_, own_ + 1); }
  // Everything below this transaction is covered, except for the open ones, which are listed in order.
  uint64 horizon() const { return xmax_; }
  std::vector<uint64> open() const;

 private:
  uint64 xmax_ = 0, own_ = 0;
  CommandId command_ = 0;
  std::vector<uint64> running_;  // sorted
};

}  // namespace ivm::log
