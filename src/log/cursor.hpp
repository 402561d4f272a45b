// A moment in the life of the database, in a form that can be stored: which changes had happened by then.
//
// It is a snapshot, not a position in a sequence, so a transaction that wrote early and commits late is not missed.
#pragma once

#include "pg/value.hpp"

namespace ivm::log {

class Cursor {
 public:
  // The moment of the active snapshot. It includes what this transaction has logged so far.
  static Cursor now();
  static Cursor from_bytes(std::string_view bytes);
  std::string bytes() const;

  bool covers(uint64 transaction, CommandId command) const;
  // Everything by a transaction below the first is covered, and nothing from the second on.
  uint64 low() const { return own_ != 0 ? std::min(xmin_, own_) : xmin_; }
  uint64 high() const { return std::max(xmax_, own_ + 1); }

 private:
  uint64 xmin_ = 0, xmax_ = 0, own_ = 0;
  CommandId command_ = 0;
  std::vector<uint64> running_;  // sorted
};

}  // namespace ivm::log
