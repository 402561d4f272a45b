#include "rows/large.hpp"

#include <sys/mman.h>

namespace ivm::rows {
namespace {

constexpr size_t kHugePage = size_t{2} << 20U;

}  // namespace

varlena* allocate_large(size_t bytes) {
  auto* result = static_cast<varlena*>(pg::call(palloc, VARHDRSZ + bytes));
#ifdef MADV_HUGEPAGE
  void* start = result;
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes - bytes % kHugePage, MADV_HUGEPAGE);
#endif
  return result;
}

std::string_view large_contents(Datum value) {
  auto* stored = reinterpret_cast<varlena*>(DatumGetPointer(value));
  if (!VARATT_IS_EXTERNAL_ONDISK(stored)) return contents(value);
  varatt_external pointer{};
  memcpy(&pointer, VARDATA_EXTERNAL(stored), sizeof pointer);
  const auto size = static_cast<int32>(VARATT_EXTERNAL_GET_EXTSIZE(pointer));
  if (size != pointer.va_rawsize - VARHDRSZ || size < static_cast<int32>(kHugePage)) return contents(value);
  varlena* result = allocate_large(size);
  SET_VARSIZE(result, VARHDRSZ + size);
  pg::call([&] {
    Relation chunks = table_open(pointer.va_toastrelid, AccessShareLock);
    table_relation_fetch_toast_slice(chunks, pointer.va_valueid, size, 0, size, result);
    table_close(chunks, AccessShareLock);
  });
  return {VARDATA(result), static_cast<size_t>(size)};
}

}  // namespace ivm::rows
