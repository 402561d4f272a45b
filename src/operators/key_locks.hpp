// Takes the key locks of one step: those of each plan::Conflict that its input deltas touch. They are advisory locks,
// and last until the transaction ends. operators/lock_modes.hpp chooses the locks and their modes.
//
// Every commit requests them in the same order (view, step, conflict, lock), and never upgrades a mode, so commits
// cannot deadlock on them.
#pragma once

#include "operators/program.hpp"

namespace ivm::operators {

class KeyLocks {
 public:
  KeyLocks(const Program& program, int position);
  void take(Run& run, query::Arguments inputs);

 private:
  using Sides = std::array<TouchedBuckets, 2>;
  // How to get the lock keys from a row of one input.
  struct Keys {
    std::optional<query::Statement> computed;  // absent if the keys are bare columns
    rows::ShapePtr shape;
    std::vector<size_t> positions;
  };

  void collect(Run& run, size_t input, const rows::Delta& delta, std::vector<Sides>& touched);
  void collect_times(Run& run, size_t input, const rows::Delta& delta, Sides& touched);
  void lock(size_t conflict, Sides sides, LockBudget& budget) const;

  Oid view_;
  int position_;
  const plan::Step& step_;
  std::vector<Keys> keys_;
  // For a conflict by time range: the base types of each pair of keys, and the type in which the two are compared.
  std::vector<std::array<Oid, 3>> time_types_;
};

// A group that has no stored row yet has nothing to lock, so two writers could both create it. This short lock prevents
// that, for all the hashes in a range. Its holder must not wait for anything.
class CreationLock {
 public:
  enum class IfBusy { kWait, kGiveUp };

  CreationLock(Oid table, int64 hash, IfBusy if_busy = IfBusy::kWait);
  CreationLock(const CreationLock&) = delete;
  ~CreationLock() noexcept(false);
  bool is_held() const { return held_; }
  bool covers(int64 hash) const { return tag_.locktag_field3 == range_of(hash); }

 private:
  // Neighbouring keys should share a range. A hash is the key itself if that is one integer, and has the key in its
  // high bits if more columns follow (see Codec::hash_row), so the size of the hash says which bits to take.
  static uint32 range_of(int64 hash) {
    const auto bits = static_cast<uint64>(hash);
    return (bits >> (bits >> 32U == 0 ? 6U : bits >> 57U == 0 ? 38U : 58U)) % 64;
  }

  LOCKTAG tag_{};
  bool held_;
  pg::Unwinding unwinding_;
};

}  // namespace ivm::operators
