// Scope guards that change the session's role, snapshot or locking, and functions that run SQL inside a statement.
// If an error ends such a scope, the abort of the transaction or subtransaction undoes the change.
#pragma once

#include "pg/settings.hpp"

namespace ivm::pg {

// Acts as a role, in a security-restricted operation.
class AsRole {
 public:
  explicit AsRole(Oid role);
  AsRole(const AsRole&) = delete;
  ~AsRole() { SetUserIdAndSecContext(user_, context_); }

 private:
  Oid user_ = InvalidOid;
  int context_ = 0;
};

// Pushes a snapshot that sees everything committed so far and this transaction's own work, at every isolation level.
class LatestSnapshot {
 public:
  LatestSnapshot();
  LatestSnapshot(const LatestSnapshot&) = delete;
  ~LatestSnapshot() noexcept(false);
  // Replaces the active snapshot with a new one of that kind. No query may be running on the old one.
  static void advance();

  // Advances the snapshot once more and then freezes it. While this object exists, every LatestSnapshot sees what had
  // been committed when it was made, plus this transaction's later work.
  class Fixed {
   public:
    Fixed();
    Fixed(const Fixed&) = delete;
    ~Fixed() noexcept(false);
    static bool active();

   private:
    Snapshot outer_;
    Unwinding unwinding_;
  };

  // Suspends a Fixed for a scope. Use it to read something that will be cached for longer than the Fixed lasts.
  struct Unfixed : Override<Snapshot> {
    Unfixed();
  };

 private:
  Unwinding unwinding_;
};

// Reads in this scope take no predicate locks under SERIALIZABLE. It is for reads that the extension makes for its own
// purposes, which should not cause serialization failures.
class Untracked {
 public:
  Untracked();
  Untracked(const Untracked&) = delete;
  ~Untracked() noexcept(false);

 private:
  SerializableXactHandle transaction_ = nullptr;
};

// Releases the locks that were taken in this scope when it ends, instead of at the end of the transaction.
class TransientLocks {
 public:
  TransientLocks()
      : own_(call(ResourceOwnerCreate, CurrentResourceOwner, "ivm")),
        current_(std::in_place, CurrentResourceOwner, own_) {}
  TransientLocks(const TransientLocks&) = delete;
  ~TransientLocks() noexcept(false);

 private:
  ResourceOwner own_;
  std::optional<Override<ResourceOwner>> current_;
  Unwinding unwinding_;
};

// Parses and analyses one statement.
Query* analyze(const std::string& sql, QueryEnvironment* environment = nullptr, std::span<const Oid> parameters = {});
// Runs statements as a function would, so they fire event triggers. Returns the status of SPI_execute.
int execute(const std::string& sql);
// Runs one DDL statement as part of the current one, so that it fires no event trigger.
void run_utility(const std::string& sql);
// The same for one that has been analysed. `sql` is shown to other extensions.
void run_utility(Node* statement, const std::string& sql);

}  // namespace ivm::pg
