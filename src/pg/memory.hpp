// Ties the server's memory contexts to C++ scopes and objects.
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
  // Returns zeroed memory that is freed only with the whole arena. Small pieces are cut from a larger chunk, which
  // costs much less than one palloc each.
  void* take(size_t bytes) {
    constexpr size_t kLargestChunk = 8192;
    bytes = MAXALIGN(bytes);
    if (bytes > unused_.size()) {
      chunk_size_ = std::max(bytes, std::min(2 * chunk_size_, kLargestChunk));
      unused_ = {static_cast<char*>(call(MemoryContextAllocZero, context_, chunk_size_)), chunk_size_};
    }
    return std::exchange(unused_, unused_.subspan(bytes)).data();
  }
  void reset() {
    unused_ = {};
    chunk_size_ = 0;
    if (!context_->isReset || context_->firstchild != nullptr) MemoryContextReset(context_);
  }
  size_t size() const { return MemoryContextMemAllocated(context_, false); }

 private:
  MemoryContext context_;
  std::span<char> unused_;  // the end of the last chunk
  size_t chunk_size_ = 0;
};

// A zeroed array that lives as long as the current memory context.
template <class T>
T* allocate(size_t count = 1) {
  return static_cast<T*>(call(palloc0, sizeof(T) * count));
}

// Moves an object into a context, which destroys it when it is reset or deleted.
template <class T>
T* keep_in(MemoryContext context, T object) {
  struct Kept : MemoryContextCallback {
    T object;
  };
  auto* kept = new (call(MemoryContextAlloc, context, sizeof(Kept))) Kept{{}, std::move(object)};
  kept->arg = kept;
  kept->func = [](void* own) { std::destroy_at(static_cast<Kept*>(own)); };
  MemoryContextRegisterResetCallback(context, kept);
  return &kept->object;
}

inline size_t work_mem_bytes() { return static_cast<size_t>(work_mem) * 1024; }

}  // namespace ivm::pg
