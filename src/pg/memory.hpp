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
  void reset() { MemoryContextReset(context_); }
  size_t size() const { return MemoryContextMemAllocated(context_, false); }

 private:
  MemoryContext context_;
};

// An array that lives as long as the current context.
template <class T>
T* allocate(size_t count = 1) {
  return static_cast<T*>(call(palloc0, sizeof(T) * count));
}

inline size_t work_mem_bytes() { return static_cast<size_t>(work_mem) * 1024; }

}  // namespace ivm::pg
