// The server calls the most recently registered transaction callback first, and an extension may register one at any
// time. To be first, ours must be registered just before they are called. The last thing that a commit does before that
// is to close its portals. So a write opens a hidden portal, the sentinel, whose cleanup function registers our
// callback again.
#include "pg/before_commit.hpp"

#include "pg/catalog.hpp"

extern "C" {
#include "utils/portal.h"
}

namespace ivm::pg {
namespace {

enum class Stage { kIdle, kExpected, kWorking, kOver };

void (*commit_work)(bool preparing) = nullptr;
Stage stage = Stage::kIdle;
Portal sentinel = nullptr;

bool is_before_commit(XactEvent event) { return event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE; }

void run_work(XactEvent event) {
  stage = Stage::kWorking;
  commit_work(event == XACT_EVENT_PRE_PREPARE);
}

void first_callback(XactEvent event, void* /*argument*/) {
  if (is_before_commit(event) && stage == Stage::kIdle) run_work(event);
}

// This callback is registered once, when the library loads. It therefore runs after the callbacks that were registered
// later, and handles what those have written.
void last_callback(XactEvent event, void* /*argument*/) {
  if (!is_before_commit(event)) {
    stage = Stage::kIdle;
    return;
  }
  // Such a write has opened the sentinel after the server closed the other portals. Drop it without its cleanup
  // function, which must not change the list of callbacks while the server is walking it.
  if (sentinel != nullptr) {
    sentinel->cleanup = nullptr;
    PortalDrop(std::exchange(sentinel, nullptr), false);
  }
  run_work(event);
  stage = Stage::kOver;
}

// CLOSE ALL and a rollback to a savepoint close the portal too. The next write opens another.
void close_sentinel(Portal /*portal*/) {
  sentinel = nullptr;
  stage = Stage::kIdle;
  if (!IsTransactionState()) return;
  UnregisterXactCallback(first_callback, nullptr);
  RegisterXactCallback(first_callback, nullptr);
}

}  // namespace

void call_before_commit(void (*work)(bool preparing)) {
  commit_work = work;
  RegisterXactCallback(last_callback, nullptr);
}

void expect_work_at_commit(Oid relation) {
  if (stage == Stage::kOver) {
    raise(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
          "another extension changed " + (class_row(relation) ? relation_label(relation) : "a table") +
              " after this commit had maintained the incremental views",
          "Put ivm before that extension in shared_preload_libraries.");
  }
  if (stage != Stage::kIdle) return;
  sentinel = call(CreatePortal, "<ivm commit>", true, true);
  // Like a cursor that has failed, it can only be closed. COPY FREEZE would object to one that is ready.
  call(MarkPortalFailed, sentinel);
  sentinel->visible = false;
  sentinel->cleanup = close_sentinel;
  stage = Stage::kExpected;
}

}  // namespace ivm::pg
