// Lets std::pmr containers allocate from one of the server's memory contexts.
#pragma once

#include <memory_resource>

#include "pg/error.hpp"

namespace ivm::pg {

// Its memory counts towards the context's size and is freed only with the context, so a container that uses it needs
// no destructor.
class ContextResource : public std::pmr::memory_resource {
 public:
  explicit ContextResource(MemoryContext context = CurrentMemoryContext) : context_(context) {}

 private:
  void* do_allocate(size_t bytes, size_t alignment) override {
    if (alignment > MAXIMUM_ALIGNOF) throw std::bad_alloc();
    return call(MemoryContextAllocHuge, context_, bytes);
  }
  void do_deallocate(void* /*pointer*/, size_t /*bytes*/, size_t /*alignment*/) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  MemoryContext context_;
};

}  // namespace ivm::pg
