#include "worker/session.hpp"

#include "maintain/pool.hpp"
#include "pg/catalog.hpp"
#include "pg/session.hpp"

extern "C" {
#include "catalog/pg_database.h"
#include "mb/pg_wchar.h"
#include "storage/ipc.h"
}

namespace ivm::worker {
namespace {

// The worker runs no client's statements, so the limits and defaults that are meant for clients must not apply to it.
constexpr auto kOverrides = std::to_array<std::pair<const char*, const char*>>({
    {"synchronous_commit", "off"},  // a crash loses a batch and its position together, so it is redone
    {"lock_timeout", "100ms"},      // a view that is locked must not hold up the others
    {"statement_timeout", "0"},
    {"transaction_timeout", "0"},
    {"default_transaction_read_only", "off"},
    {"default_transaction_isolation", "read committed"},
    {"default_transaction_deferrable", "off"},
    {"exit_on_error", "off"},
    {"zero_damaged_pages", "off"},
    {"role", "none"},
    {"search_path", "pg_catalog, pg_temp"},
});

// Set by for_position.
Oid current_view = InvalidOid;
const std::string* current_name = nullptr;

std::array<char, 1024> fatal_message{};
emit_log_hook_type next_log_hook = nullptr;

// A log hook that keeps the message of a FATAL error. It must not allocate, because the error may be "out of memory".
void note_fatal_error(ErrorData* error) {
  if (error->elevel == FATAL && error->message != nullptr && fatal_message[0] == '\0') {
    const int length = pg_mbcliplen(error->message, static_cast<int>(strlen(error->message)), fatal_message.size() - 1);
    memcpy(fatal_message.data(), error->message, length);
  }
  if (next_log_hook != nullptr) next_log_hook(error);
}

// An exit callback that stores that message as the position's last error. It runs one more transaction, as the server
// does at exit to drop temporary tables. A FATAL error does not unwind the stack, so no destructor has run.
void record_fatal_error(int /*code*/, Datum /*argument*/) {
  if (current_view == InvalidOid || fatal_message[0] == '\0') return;
  AbortOutOfAnyTransaction();
  pg::entry([] {
    const pg::LatestSnapshot::Unfixed unfixed;
    change_position(current_view, *current_name, [](log::Position& position) {
      position.error = std::string("the ivm worker was terminated: ") + fatal_message.data();
    });
  });
}

}  // namespace

void override_settings() {
  for (const auto& [name, value] : kOverrides) {
    // transaction_timeout came with PostgreSQL 17.
    if (pg::call(GetConfigOption, name, true, false) != nullptr)
      pg::call(SetConfigOption, name, value, PGC_SUSET, PGC_S_OVERRIDE);
  }
}

void prepare_session() {
  next_log_hook = std::exchange(emit_log_hook, note_fatal_error);
  pg::call(before_shmem_exit, record_fatal_error, Datum{0});
  in_transaction([] {
    // Count as a process of the database's owner, so that the owner may end it with DROP DATABASE ... WITH (FORCE).
    HeapTuple database = pg::call(SearchSysCache1, DATABASEOID, ObjectIdGetDatum(MyDatabaseId));
    MyProc->roleId = pg::form<FormData_pg_database>(database).datdba;
    pg::call(ReleaseSysCache, database);
  });
}

int64 back_off(int earlier_failures) {
  constexpr int64 kFirst = maintain::kSecond / 4, kLongest = 30 * maintain::kSecond;
  return std::min(kLongest, kFirst << std::min(earlier_failures, 10));
}

std::optional<Failure> in_transaction(const std::function<void()>& work) {
  std::optional<Failure> failure;
  try {
    pg::call(SetCurrentStatementStartTimestamp);
    pg::call(StartTransactionCommand);
    {
      const pg::LatestSnapshot snapshot;
      work();
    }
    pg::call(CommitTransactionCommand);
  } catch (...) {
    const ErrorData* error = pg::detail::current_error();
    failure = {error->sqlerrcode, error->message, error->detail_log != nullptr ? error->detail_log : ""};
  }
  if (failure) pg::call(AbortOutOfAnyTransaction);
  return failure;
}

std::optional<Failure> for_position(Oid view, const std::string& name, const std::function<void()>& work) {
  const pg::Override<Oid> current(current_view, view);
  const pg::Override<const std::string*> named(current_name, &name);
  return in_transaction(work);
}

void change_position(Oid view, const std::string& name, const std::function<void(log::Position&)>& change) {
  in_transaction([&] {
    // Never wait, because this also runs at exit, when nothing could interrupt the wait.
    if (!pg::call(ConditionalLockRelationOid, view, AccessShareLock) || !log::try_lock_position(view, name)) return;
    pg::LatestSnapshot::advance();
    std::optional<log::Position> position = log::find_position(view, name);
    if (!position) return;
    change(*position);
    position->save();
  });
}

}  // namespace ivm::worker
