// Memory contexts with an owner.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

// Makes a context current for a scope.
class Use : Override<MemoryContext> {
 public:
  explicit Use(MemoryContext context) : Override(CurrentMemoryContext, context) {}
};

// A context that is deleted with this object. Its parent must outlive it.
class Arena {
 public:
  explicit Arena(MemoryContext parent = CurrentMemoryContext)
      : context_(call([&] { return AllocSetContextCreate(parent, "ivm", ALLOCSET_DEFAULT_SIZES); })) {}
  Arena(const Arena&) = delete;
  ~Arena() { MemoryContextDelete(context_); }

  operator MemoryContext() const { return context_; }  // NOLINT(google-explicit-constructor)
  // Zeroed room that cannot be freed by itself. For small pieces it costs much less than an allocation each.
  void* take(size_t bytes) {
    constexpr size_t kMostAtOnce = 8192;
    bytes = MAXALIGN(bytes);
    if (bytes > room_.size()) {
      taken_ = std::max(bytes, std::min(2 * taken_, kMostAtOnce));
      room_ = {static_cast<char*>(call(MemoryContextAllocZero, context_, taken_)), taken_};
    }
    return std::exchange(room_, room_.subspan(bytes)).data();
  }
  void reset() {
    room_ = {};
    taken_ = 0;
    if (!context_->isReset || context_->firstchild != nullptr) MemoryContextReset(context_);
  }
  size_t size() const { return MemoryContextMemAllocated(context_, false); }

 private:
  MemoryContext context_;
  std::span<char> room_;
  size_t taken_ = 0;
};

// An array that lives as long as the current context.
template <class T>
T* allocate(size_t count = 1) {
  return static_cast<T*>(call(palloc0, sizeof(T) * count));
}

inline size_t work_mem_bytes() { return static_cast<size_t>(work_mem) * 1024; }

}  // namespace ivm::pg
