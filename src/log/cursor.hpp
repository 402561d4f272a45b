// A cursor says which entries of the log a consumer has already read. An entry is identified by the transaction and
// the command that wrote it.
//
// A cursor is a stored snapshot, not a position in a sequence, so a transaction that wrote early and commits late is
// not missed. Its transaction IDs have 64 bits, because it may be kept for longer than 32 bits take to wrap around.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ivm::log {

class Cursor {
 public:
  // The fields of the server's snapshot that a cursor is made from.
  struct Snapshot {
    uint32_t xmax = 0;                    // no transaction from this one on had ended
    std::span<const uint32_t> running{};  // the other transactions before xmax that had not ended, in any order
    uint64_t own = 0;                     // the transaction that took the snapshot, or 0 if that had no ID yet
    uint32_t command = 0;                 // the first of its commands that the snapshot does not see
  };

  // A cursor that covers nothing.
  Cursor() = default;
  // `next_transaction` is the next ID that the server will assign. It tells how often the 32-bit IDs have wrapped.
  Cursor(const Snapshot& snapshot, uint64_t next_transaction);

  // The stored form. There is no value if the bytes end in the middle of a field.
  static std::optional<Cursor> from_bytes(std::string_view bytes);
  std::string bytes() const;

  // Whether the snapshot sees what this command of this transaction wrote.
  bool covers(uint64_t transaction, uint32_t command) const;
  // Nothing is covered from this transaction on.
  uint64_t high() const { return std::max(xmax_, own_ + 1); }
  // Every transaction before this one is covered in full, except for those that open() lists.
  uint64_t horizon() const { return xmax_; }
  // The transactions before horizon() that had not ended, each once, in ascending order.
  std::vector<uint64_t> open() const;

  // Only these two need the server. They are defined in cursor_server.cpp.

  // The cursor of the active snapshot. It covers what the current transaction has logged so far.
  static Cursor now();
  // Whether the current transaction made this cursor, after it was assigned its ID.
  bool is_own() const;

 private:
  uint64_t xmax_ = 0, own_ = 0;
  uint32_t command_ = 0;
  // Sorted. A snapshot lists a transaction twice while PREPARE TRANSACTION hands it over from its session.
  std::vector<uint64_t> running_;
};

}  // namespace ivm::log
