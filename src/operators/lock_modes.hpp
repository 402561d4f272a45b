// Which key locks a writer takes for one plan::Conflict, and in which modes. It needs no server.
//
// A conflict has two sides, such as the two inputs of a join. Writers on the same side do not wait for each other,
// but writers on opposite sides do. So there are two modes that conflict with each other and not with themselves, and
// a third that is both at once:
//
//                  kIntent   kShared   kBoth      the server's mode
//        kIntent      -       waits    waits      RowExclusiveLock
//        kShared    waits       -      waits      ShareLock
//        kBoth      waits     waits    waits      ShareRowExclusiveLock
//
// These are intention locks with escalation. Keys are hashed to buckets, and each bucket has a lock: the first side
// takes it as kIntent, and the second as kShared. Each side also has a lock of its own, which every writer on that side
// takes as kIntent. A writer that touches too many buckets escalates: it takes none of them, and instead takes the
// other side's lock as kShared, which keeps all of that side's writers out.
//
// In an exclusive conflict the writers on the second side wait for each other too, so they ask for kBoth.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "plan/plan.hpp"

namespace ivm::operators {

enum class LockMode { kNone, kIntent, kShared, kBoth };

constexpr LockMode operator|(LockMode a, LockMode b) {
  return static_cast<LockMode>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

// The locks of a conflict are numbered in the order in which they are taken.
inline constexpr int kFirstSide = 0, kSecondSide = 1, kFirstBucket = 2;

// The buckets that a writer touches on one side of a conflict.
struct TouchedBuckets {
  static constexpr size_t kMostBeforeEscalation = 32;

  bool all = false;  // the writer has escalated, or the side has no keys
  std::vector<uint16_t> buckets;

  bool any() const { return all || !buckets.empty(); }
  bool has(uint16_t bucket) const { return std::find(buckets.begin(), buckets.end(), bucket) != buckets.end(); }
  void add(uint16_t bucket) {
    if (all || has(bucket)) return;
    buckets.push_back(bucket);
    all = buckets.size() > kMostBeforeEscalation;
  }
};

// How many more bucket locks a commit may take. It keeps one commit from filling the server's shared lock table.
class LockBudget {
 public:
  explicit LockBudget(int locks) : left_(locks) {}

  // Pays for the side's buckets, or else escalates it. One bucket is always affordable.
  void spend(TouchedBuckets& side) {
    side.all |= static_cast<int>(side.buckets.size()) > std::max(left_, 1);
    if (side.all) side.buckets.clear();
    left_ -= static_cast<int>(side.buckets.size());
  }

 private:
  int left_;
};

// Calls `take(lock, mode)` for each lock that the writer needs: once, in its final mode, and in ascending order.
template <class Take>
void for_each_lock(const plan::Conflict& conflict, TouchedBuckets first, TouchedBuckets second, LockBudget& budget,
                   const Take& take) {
  const auto intent_if = [](bool condition) { return condition ? LockMode::kIntent : LockMode::kNone; };
  const auto shared_if = [](bool condition) { return condition ? LockMode::kShared : LockMode::kNone; };
  const auto request = [&](int lock, LockMode mode) {
    if (mode != LockMode::kNone) take(lock, mode);
  };
  // Without keys, one lock serves as the only bucket.
  if (conflict.second.keys.empty())
    return request(kFirstSide, intent_if(first.all || (conflict.exclusive && second.all)) | shared_if(second.all));

  budget.spend(first);
  budget.spend(second);
  request(kFirstSide, intent_if(first.any()) | shared_if(second.all));
  request(kSecondSide, intent_if(second.any()) | shared_if(first.all || (conflict.exclusive && second.all)));

  std::vector<uint16_t> buckets = first.buckets;
  buckets.insert(buckets.end(), second.buckets.begin(), second.buckets.end());
  std::sort(buckets.begin(), buckets.end());
  buckets.erase(std::unique(buckets.begin(), buckets.end()), buckets.end());
  for (const uint16_t bucket : buckets) {
    const bool in_second = second.has(bucket);
    request(kFirstBucket + bucket,
            intent_if(first.has(bucket) || (conflict.exclusive && in_second)) | shared_if(in_second));
  }
}

}  // namespace ivm::operators
