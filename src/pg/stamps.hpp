// Lets a session learn, without reading any table, that no other transaction has done a certain thing lately.
//
// A stamp is a word of shared memory with the highest ID of a transaction that has set it. There are only a few hundred
// words, so unrelated stamps may share one. That can only make a session look at a table needlessly. During recovery,
// every stamp counts as set.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

class Stamp {
 public:
  // Set by each transaction that maintains the view.
  static Stamp of_commits(Oid view);
  // Set by each transaction that adds or removes a deposit: in this database, for this view, or for this group of a
  // backing table. See store/escrow.hpp.
  static Stamp of_deposits();
  static Stamp of_deposits(Oid view);
  static Stamp of_deposits(Oid table, int64 hash);
  // Set by each transaction that removes all the deposits of a backing table, in place of their groups' stamps.
  static Stamp of_all_deposits(Oid table) { return of_deposits(table); }
  // Set by each transaction that adds the state of a shown group to a backing table. See operators/group_rows.hpp.
  static Stamp of_states(Oid table);

  // Call it at any time before the commit.
  void set() const;
  // The highest ID that may have set it, or 0.
  uint64 latest() const { return pg_atomic_read_u64(word_); }
  // Whether a transaction whose ID is at least `horizon` may have set it.
  bool is_set_since(uint64 horizon) const { return latest() >= horizon; }

 private:
  explicit Stamp(size_t position);

  pg_atomic_uint64* word_;
};

// The 64-bit form of an ID that is running, or that a snapshot in use mentions.
uint64 full_id(TransactionId id);
// Every transaction with a lower ID had ended when the snapshot was taken. It is 0 if stamps say nothing about the
// snapshot, as on a standby.
uint64 horizon_of(Snapshot snapshot);

}  // namespace ivm::pg
