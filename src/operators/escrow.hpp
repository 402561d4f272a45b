// How a Reduce makes and settles deposits (store/escrow.hpp).
//
// A writer settles all the deposits of a group that a new snapshot shows, or none. Its own change may depend on any of
// them, as when it deletes a row that another has inserted. So the stored row is always one that the group could have
// had, and its aggregates and the expressions over them are never computed from an impossible state.
//
// Whoever changes a slot that is not empty holds the group's CreationLock, and has checked under that lock that nobody
// else has changed it. An empty slot goes to the first writer that updates it. Nobody ever waits for a slot.
#pragma once

#include "operators/group_change.hpp"
#include "store/escrow.hpp"

namespace ivm::operators {

class Escrow {
 public:
  // What the session learned when it last read the slots. It spares most commits from reading them again.
  struct Knowledge {
    uint64 horizon = 0;
    std::set<int64> hashes;  // of the groups that had deposits
  };

  // The deposits of one group.
  struct Claim {
    std::vector<store::Deposit> deposits;
    bool whole = true;                           // false if another writer has changed one, which is then left out
    TransactionId rival = InvalidTransactionId;  // that writer, if it is still running
  };

  // One of these serves one pass over the groups.
  Escrow(const GroupForm& form, Knowledge& knowledge, store::Storage::Mode mode)
      : form_(form), knowledge_(knowledge), mode_(mode) {}
  // Must be called unless there was an error.
  void close();

  // Makes the grouper visit each group that has a deposit under the active snapshot.
  void add_groups_to(rows::Grouper& grouper);
  // The deposits that add_groups_to() has seen of a group.
  std::vector<store::Deposit> seen_of(const rows::Group& group) const;
  // The sum of some deposits and of a group's own change, if `with_own` is set.
  rows::Group sum(const rows::Group& group, std::span<const store::Deposit> deposits, bool with_own = true) const;

  // False if the group has no deposit that was committed before the pass began.
  bool may_hold(const rows::Group& group) const;
  // The caller holds the group's CreationLock, from before claim() until after remove().
  Claim claim(const rows::Group& group);
  void remove(std::span<store::Deposit> deposits);
  // Returns false if the change is too large, or the escrow is full. The caller must hold no CreationLock.
  bool deposit(const rows::Group& group);
  // Call it when the backing table has been emptied.
  void note_all_removed() const;
  void drop_empty_slots() { slots().drop_empty(); }

 private:
  const catalog::Store& store() const { return form_.view.stores.value().backing_tables.at(form_.position); }
  store::Slots& slots();
  store::Deposit deposit_of(const rows::Group& group) const;
  // Takes the key off the front of a deposit's change, as a row of the input.
  rows::RowBuffer take_key(std::string_view& change) const;
  bool belongs_to(const store::Deposit& deposit, const rows::Group& group) const;
  bool absorb(const rows::Group& group);
  void stamp(int64 hash) const;

  const GroupForm& form_;
  Knowledge& knowledge_;
  const store::Storage::Mode mode_;
  std::optional<store::Slots> slots_;
  std::vector<store::Deposit> seen_;  // by hash
  bool learned_ = false;              // knowledge_ is from this pass
  int deposited_ = 0;
};

}  // namespace ivm::operators
