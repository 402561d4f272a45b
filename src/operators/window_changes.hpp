// The changes to one partition of a Window, each with its place in the order. It holds as many as fit in memory.
#pragma once

#include "operators/window_layout.hpp"
#include "store/storage.hpp"

namespace ivm::operators {

struct WindowChange {
  enum class Kind {
    kAdded,
    kRemoved,
    kReplaced,  // by a row with the same sort keys
    kRelabeled  // likewise, and with the same arguments, so that no function's value changes
  };
  Kind kind;
  rows::Row row;  // the new row with the old values of the functions, or else the removed row
  rows::Row old = {};
  ItemPointerData tid = {};
  uint64 arguments = 0;  // their hash
  bool written = false;
};

class WindowChanges {
 public:
  // The arrival of an added row, until the rows that it ties with are known. It comes after all of those.
  static constexpr int64 kArriving = PG_INT64_MAX;

  // Visits stored rows until it returns false.
  using Visitor = pg::Callback<bool(rows::Row, const ItemPointerData&)>;
  // Visits those before a place in the order, starting with the nearest.
  using Backwards = std::function<void(rows::Row, Visitor)>;

  // With `backwards`, it removes the last of many equal rows, so that the others keep their numbers.
  WindowChanges(const WindowLayout& layout, store::Storage& storage, Backwards backwards)
      : layout_(layout), storage_(storage), backwards_(std::move(backwards)) {}

  // These take copies of a row of the input, until memory is full. They return how many they have taken. A removed row
  // is looked up under the active snapshot, and if too few copies are stored, the result has no value.
  int64 add(rows::Row row, int64 copies);
  std::optional<int64> remove(rows::Row row, int64 copies);
  bool is_full() const;

  // Sorts the changes, and gives each added row the place of a removed one that ties with it, if there is one.
  std::span<WindowChange> arrange();
  void clear();

  // Sets a column of a change's own row.
  static void set(WindowChange& change, size_t column, rows::Value value);

 private:
  void pair_off(std::span<WindowChange> ties) const;
  void replace(WindowChange& removed, WindowChange& added) const;

  const WindowLayout& layout_;
  store::Storage& storage_;
  Backwards backwards_;
  pg::Arena memory_;
  std::vector<WindowChange> changes_;
};

}  // namespace ivm::operators
