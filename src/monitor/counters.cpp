// The counters are a hash table in a dynamic shared memory segment. A library that is not preloaded gets only a little
// of the server's fixed shared memory, so that holds just the segment's handle.
#include "monitor/counters.hpp"

#include "pg/memory.hpp"
#include "rows/value.hpp"

namespace ivm::monitor {
namespace {

// Views beyond this many in one cluster are not counted.
constexpr size_t kSlots = 8192;
constexpr uint64 kNeverUsed = 0, kFreed = 1, kKeyOfCluster = 2;

struct alignas(PG_CACHE_LINE_SIZE) Slot {
  pg_atomic_uint64 key;
  std::array<pg_atomic_uint64, kSharedWords> values;
};
static_assert(kCounters <= kSharedWords);

Slot* slots() {
  static Slot* attached = nullptr;
  if (attached != nullptr) return attached;
  const pg::Use lasting(TopMemoryContext);
  return attached = pg::call([] {
           bool found = false;
           LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
           auto* handle = static_cast<dsm_handle*>(ShmemInitStruct("ivm counters 1", sizeof(dsm_handle), &found));
           if (!found) *handle = DSM_HANDLE_INVALID;
           dsm_segment* segment = *handle != DSM_HANDLE_INVALID
                                      ? dsm_attach(*handle)
                                      : dsm_create(kSlots * sizeof(Slot), DSM_CREATE_NULL_IF_MAXSEGMENTS);
           Slot* table = segment != nullptr ? static_cast<Slot*>(dsm_segment_address(segment)) : nullptr;
           if (segment != nullptr && *handle == DSM_HANDLE_INVALID) {
             for (size_t i = 0; i < kSlots; ++i) {
               pg_atomic_init_u64(&table[i].key, kNeverUsed);
               for (pg_atomic_uint64& value : table[i].values) pg_atomic_init_u64(&value, 0);
             }
             dsm_pin_segment(segment);
             *handle = dsm_segment_handle(segment);
           }
           if (segment != nullptr) dsm_pin_mapping(segment);
           LWLockRelease(AddinShmemInitLock);
           return table;
         });
}

uint64 key_of(Oid view) { return static_cast<uint64>(MyDatabaseId) << 32U | view; }

// Returns the key's slot, or null if it has none. `vacant` receives the first free slot that the key could take.
Slot* find(uint64 key, Slot** vacant = nullptr) {
  Slot* const table = slots();
  const uint64 start = rows::Codec::mix(key);
  for (size_t i = 0; table != nullptr && i < kSlots; ++i) {
    Slot& slot = table[(start + i) % kSlots];
    const uint64 held = pg_atomic_read_u64(&slot.key);
    if (held == key) return &slot;
    if (held <= kFreed && vacant != nullptr && *vacant == nullptr) *vacant = &slot;
    if (held == kNeverUsed) break;
  }
  return nullptr;
}

Slot* find_or_take(uint64 key) {
  for (;;) {
    Slot* vacant = nullptr;
    if (Slot* slot = find(key, &vacant); slot != nullptr || vacant == nullptr) return slot;
    uint64 held = std::min(pg_atomic_read_u64(&vacant->key), kFreed);
    if (pg_atomic_compare_exchange_u64(&vacant->key, &held, key)) return vacant;
  }
}

// If the table is full, the process has words of its own, and so acts as if it were alone.
std::span<pg_atomic_uint64> words_of(uint64 key, Slot& own) {
  Slot* slot = find_or_take(key);
  return slot != nullptr ? slot->values : own.values;
}

}  // namespace

void add_to_counters(Oid view, const Tally& tally) {
  Slot* slot = find_or_take(key_of(view));
  for (size_t i = 0; slot != nullptr && i < kCounters; ++i) {
    if (tally[i] != 0) pg_atomic_fetch_add_u64(&slot->values[i], tally[i]);
  }
}

std::span<pg_atomic_uint64> words_of_database() {
  static Slot own;
  return words_of(key_of(InvalidOid), own);
}

std::span<pg_atomic_uint64> words_of_cluster() {
  static Slot own;
  return words_of(kKeyOfCluster, own);
}

Tally read_counters(Oid view) {
  Tally result{};
  Slot* slot = find(key_of(view));
  for (size_t i = 0; slot != nullptr && i < kCounters; ++i)
    result[i] = static_cast<int64>(pg_atomic_read_u64(&slot->values[i]));
  return result;
}

void drop_counters(Oid view) {
  Slot* slot = find(key_of(view));
  if (slot == nullptr) return;
  for (pg_atomic_uint64& value : slot->values) pg_atomic_write_u64(&value, 0);
  pg_atomic_exchange_u64(&slot->key, kFreed);
}

}  // namespace ivm::monitor
