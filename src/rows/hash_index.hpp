// A hash index on the items of a vector. The caller owns the vector, and may only append to it.
#pragma once

#include "rows/value.hpp"

namespace ivm::rows {

class HashIndex {
 public:
  static constexpr size_t kBytesEach = 16;

  // The position of an item that `matches` accepts. `matches` is given positions, and must reject items with another
  // hash.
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

  // Call this after appending each item. `hash_of` gives the hash of the item at a position.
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

  // Open addressing: a slot holds a position plus one, or 0. There are no slots while a linear search will do.
  std::vector<uint32> slots_;
  size_t size_ = 0;
};

}  // namespace ivm::rows
