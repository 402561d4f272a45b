// Takes the locks of a step's lock plan. They last until the transaction ends.
//
// Every transaction asks in one order (view, step, gate, bucket) and in its final mode, so none can deadlock.
#pragma once

#include "operators/program.hpp"

namespace ivm::operators {

class KeyLocks {
 public:
  KeyLocks(const Program& program, int position);
  void pass(query::Arguments inputs);

 private:
  // The buckets that a delta touches on one side of a gate.
  struct Touched {
    bool all = false;
    std::vector<uint16> buckets;
    bool any() const { return all || !buckets.empty(); }
    void add(uint16 bucket);
  };
  struct Keys {
    std::optional<query::Statement> computed;  // absent if the keys are bare columns
    rows::ShapePtr shape;
    std::vector<size_t> positions;
  };

  void collect(size_t input, const rows::Delta& delta, std::vector<std::array<Touched, 2>>& touched);
  void lock(size_t conflict, Touched first, Touched second) const;

  Oid view_;
  int position_;
  const plan::Step& step_;
  std::vector<Keys> keys_;
};

// Starts a transaction's budget of bucket locks.
void reset_lock_budget();

// A short lock under which a transaction may create stored rows whose hashes are near this one. Its holder must not
// wait for anything.
class CreationLock {
 public:
  CreationLock(Oid table, int64 hash);
  CreationLock(const CreationLock&) = delete;
  ~CreationLock() noexcept(false);
  bool covers(int64 hash) const { return tag_.locktag_field3 == range_of(hash); }

 private:
  // Hashes are small if they are one integer, and larger if they begin with one.
  static uint32 range_of(int64 hash) {
    const auto bits = static_cast<uint64>(hash);
    return (bits >> (bits >> 32U == 0 ? 6U : bits >> 57U == 0 ? 38U : 58U)) % 64;
  }

  LOCKTAG tag_{};
  pg::Unwinding unwinding_;
};

}  // namespace ivm::operators
