// Scopes that change who the session is, and what it sees.
// If an error ends one, the abort of the transaction or subtransaction undoes it.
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

// Makes everything that is committed now visible, and this transaction's own work, at every isolation level.
class LatestSnapshot {
 public:
  LatestSnapshot();
  LatestSnapshot(const LatestSnapshot&) = delete;
  ~LatestSnapshot() noexcept(false);
  // Moves the innermost one forward. No query may be running on it.
  static void advance();

  // While one of these exists, "latest" means its own moment, plus this transaction's later work.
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

  // Lifts that for a scope, for what is cached beyond it.
  struct Unfixed : Override<Snapshot> {
    Unfixed();
  };

 private:
  Unwinding unwinding_;
};

// Reads in this scope are not the transaction's own, so SERIALIZABLE does not track them.
class Untracked {
 public:
  Untracked();
  Untracked(const Untracked&) = delete;
  ~Untracked() noexcept(false);

 private:
  SerializableXactHandle transaction_ = nullptr;
};

// The locks that are taken in this scope end with it.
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
// Runs one DDL statement as part of the current one, so that it fires no event trigger.
void run_utility(const std::string& sql);

}  // namespace ivm::pg
