// Finds the items of a vector by their hashes. The vector only grows, and belongs to someone else.
#pragma once

#include "rows/value.hpp"

namespace ivm::rows {

class HashIndex {
 public:
  static constexpr size_t kBytesEach = 16;

  // The position of an item that `matches` accepts. It must be one with this hash.
  template <class Matches>
  std::optional<size_t> find(uint64 hash, const Matches& matches) const {
    if (slots_.empty()) {
      for (size_t i = 0; i < size_; ++i) {
        if (matches(i)) return i;
      }
      return std::nullopt;
    }
    const size_t mask = slots_.size() - 1;
    for (size_t slot = Codec::mix(hash) & mask; slots_[slot] != 0; slot = (slot + 1) & mask) {
      if (matches(slots_[slot] - 1)) return slots_[slot] - 1;
    }
    return std::nullopt;
  }

  // Call it after each item that is appended.
  template <class HashOf>
  void add(const HashOf& hash_of) {
    if (++size_ <= kSearchedInOrder) return;
    size_t first = size_ - 1;
    if (2 * size_ > slots_.size()) {
      slots_.assign(std::max(std::bit_ceil(3 * size_), kFewestSlots), 0);
      first = 0;
    }
    const size_t mask = slots_.size() - 1;
    for (size_t i = first; i < size_; ++i) {
      size_t slot = Codec::mix(hash_of(i)) & mask;
      while (slots_[slot] != 0) slot = (slot + 1) & mask;
      slots_[slot] = i + 1;
    }
  }

 private:
  static constexpr size_t kSearchedInOrder = 8, kFewestSlots = 256;

  std::vector<uint32> slots_;  // open addressing: a position plus one. Empty while the items are few.
  size_t size_ = 0;
};

}  // namespace ivm::rows
