#include "pg/stamps.hpp"

extern "C" {
#include "access/twophase.h"
#include "common/hashfn.h"
}

namespace ivm::pg {
namespace {

// A library that is not preloaded shares about 100 kB with all others, and with the lock table when that grows.
constexpr size_t kWordsForEachKind = 256;
enum StampKind : size_t { kCommits, kDepositsOfViews, kDepositsOfGroups, kStates, kStampKinds };

pg_atomic_uint64* attach_stamps() {
  constexpr size_t kWords = kStampKinds * kWordsForEachKind;
  // A transaction that was prepared before the server started has lost its stamps.
  const uint64 first = max_prepared_xacts > 0 ? U64FromFullTransactionId(ReadNextFullTransactionId()) - 1 : 0;
  bool found = false;
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  auto* words = static_cast<pg_atomic_uint64*>(ShmemInitStruct("ivm stamps 1", kWords * sizeof(uint64), &found));
  for (size_t i = 0; !found && i < kWords; ++i) pg_atomic_init_u64(&words[i], first);
  LWLockRelease(AddinShmemInitLock);
  return words;
}

size_t word_for(StampKind kind, Oid relation, int64 hash = 0) {
  const auto bits = static_cast<uint64>(hash);
  const uint32 mixed = murmurhash32(hash_combine(murmurhash32(relation ^ (MyDatabaseId << 16U)), bits ^ (bits >> 32U)));
  return kind * kWordsForEachKind + mixed % kWordsForEachKind;
}

}  // namespace

// A standby must not create the words, since it may yet replay a transaction that is still prepared when it is
// promoted.
Stamp::Stamp(size_t position) {
  static pg_atomic_uint64* words = nullptr;
  if (words == nullptr && RecoveryInProgress()) {
    static pg_atomic_uint64 always_set;
    pg_atomic_init_u64(word_ = &always_set, PG_UINT64_MAX);
    return;
  }
  if (words == nullptr) words = call(attach_stamps);
  word_ = &words[position];
}

Stamp Stamp::of_commits(Oid view) { return Stamp(word_for(kCommits, view)); }
Stamp Stamp::of_deposits() { return of_deposits(InvalidOid); }
Stamp Stamp::of_deposits(Oid view) { return Stamp(word_for(kDepositsOfViews, view)); }
Stamp Stamp::of_deposits(Oid table, int64 hash) { return Stamp(word_for(kDepositsOfGroups, table, hash)); }
Stamp Stamp::of_states(Oid table) { return Stamp(word_for(kStates, table)); }

void Stamp::set() const {
  const uint64 own = U64FromFullTransactionId(call(GetTopFullTransactionId));
  for (uint64 seen = latest(); seen < own && !pg_atomic_compare_exchange_u64(word_, &seen, own);) {
  }
}

uint64 full_id(TransactionId id) {
  const uint64 next = U64FromFullTransactionId(call(ReadNextFullTransactionId));
  return next - static_cast<TransactionId>(static_cast<TransactionId>(next) - id);
}

uint64 horizon_of(Snapshot snapshot) { return snapshot->takenDuringRecovery ? 0 : full_id(snapshot->xmin); }

}  // namespace ivm::pg
