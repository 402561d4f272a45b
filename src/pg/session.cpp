#include "pg/session.hpp"

namespace ivm::pg {
namespace {

// The snapshot of the innermost LatestSnapshot::Fixed, or null. Only Fixed and Unfixed set it, and their destructors
// restore it, also after an error.
Snapshot fixed_snapshot = nullptr;

void push_latest() {
  CommandCounterIncrement();
  if (fixed_snapshot == nullptr) return PushActiveSnapshot(GetLatestSnapshot());
  PushCopiedSnapshot(fixed_snapshot);
  UpdateActiveSnapshotCommandId();
}

}  // namespace

AsRole::AsRole(Oid role) {
  GetUserIdAndSecContext(&user_, &context_);
  SetUserIdAndSecContext(role, context_ | SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION);
}

LatestSnapshot::LatestSnapshot() { call(push_latest); }

LatestSnapshot::~LatestSnapshot() noexcept(false) {
  if (!unwinding_) call(PopActiveSnapshot);
}

void LatestSnapshot::advance() {
  call([] {
    PopActiveSnapshot();
    push_latest();
    // A transaction that we waited for may have attached a partition. The server reads invalidations when it takes a
    // new relation lock, but we may hold all of ours already.
    AcceptInvalidationMessages();
  });
}

LatestSnapshot::Fixed::Fixed() : outer_(fixed_snapshot) {
  advance();
  fixed_snapshot = call([] { return RegisterSnapshot(GetActiveSnapshot()); });
}

LatestSnapshot::Fixed::~Fixed() noexcept(false) {
  Snapshot own = std::exchange(fixed_snapshot, outer_);
  if (!unwinding_) call(UnregisterSnapshot, own);
}

LatestSnapshot::Unfixed::Unfixed() : Override(fixed_snapshot, nullptr) {}

bool LatestSnapshot::Fixed::active() { return fixed_snapshot != nullptr; }

// The only way to turn tracking off is AttachSerializableXact, by which a parallel worker joins a transaction. That
// asserts that it is called once, so a server built with assertions keeps tracking, and may report more serialization
// failures.
Untracked::Untracked() {
#ifndef USE_ASSERT_CHECKING
  if (!IsolationIsSerializable()) return;
  transaction_ = ShareSerializableXact();
  AttachSerializableXact(nullptr);
#endif
}

Untracked::~Untracked() noexcept(false) {
  if (transaction_ == nullptr) return;
  // Attaching creates a new hash table of this session's predicate locks. The old one would leak, so find its context.
  MemoryContext stale = TopMemoryContext->firstchild;
  while (stale != nullptr && (stale->ident == nullptr || strcmp(stale->ident, "Local predicate lock") != 0)) {
    stale = stale->nextchild;
  }
  call(AttachSerializableXact, transaction_);
  if (stale != nullptr) MemoryContextDelete(stale);
}

// The resource owner is released as if for an abort, which drops its locks. A commit would hand them to its parent.
TransientLocks::~TransientLocks() noexcept(false) {
  current_.reset();
  if (unwinding_) return;
  call([&] {
    for (const auto phase : {RESOURCE_RELEASE_BEFORE_LOCKS, RESOURCE_RELEASE_LOCKS, RESOURCE_RELEASE_AFTER_LOCKS})
      ResourceOwnerRelease(own_, phase, false, false);
    ResourceOwnerDelete(own_);
  });
}

Query* analyze(const std::string& sql, QueryEnvironment* environment, std::span<const Oid> parameters) {
  return call([&] {
    const List* statements = raw_parser(sql.c_str(), RAW_PARSE_DEFAULT);
    if (list_length(statements) != 1) elog(ERROR, "ivm: expected one statement");
    return parse_analyze_fixedparams(linitial_node(RawStmt, statements), sql.c_str(), parameters.data(),
                                     static_cast<int>(parameters.size()), environment);
  });
}

int execute(const std::string& sql) {
  return call([&] {
    SPI_connect();
    const int status = SPI_execute(sql.c_str(), false, 0);
    SPI_finish();
    return status;
  });
}

void run_utility(const std::string& sql) { run_utility(analyze(sql)->utilityStmt, sql); }

void run_utility(Node* statement, const std::string& sql) {
  call([&] {
    PlannedStmt* planned = makeNode(PlannedStmt);
    planned->commandType = CMD_UTILITY;
    planned->utilityStmt = statement;
    planned->stmt_location = -1;
    ProcessUtility(planned, sql.c_str(), false, PROCESS_UTILITY_SUBCOMMAND, nullptr, nullptr, None_Receiver, nullptr);
    CommandCounterIncrement();
  });
}

}  // namespace ivm::pg
