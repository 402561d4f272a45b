// Loading the library: hooks, settings, and the end of each transaction.
#include "capture/changes.hpp"
#include "capture/inline_capture.hpp"
#include "capture/unfetched.hpp"
#include "catalog/triggers.hpp"
#include "ddl/ddl.hpp"
#include "ddl/lifecycle.hpp"
#include "maintain/commit.hpp"
#include "maintain/deferred.hpp"
#include "maintain/deposits.hpp"
#include "maintain/ticks.hpp"
#include "pg/before_commit.hpp"
#include "pg/config.hpp"
#include "read/earlier.hpp"
#include "read/hooks.hpp"

extern "C" {
PG_MODULE_MAGIC;
PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier)
}

namespace ivm::api {
namespace {

void before_commit(bool preparing) {
  pg::entry([&] {
    ddl::finish_commands();
    maintain::maintain_before_commit();
    // A prepared transaction would keep the tables locked for as long as it likes.
    if (!preparing) catalog::release_triggers_if_free();
  });
}

void on_transaction(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE || event == XACT_EVENT_PARALLEL_PRE_COMMIT)
    return;
  read::forget_reads();
  capture::end_transaction();
  rows::Rows::forget_orphaned_files();
  if (event == XACT_EVENT_COMMIT) catalog::keep_readers();
  catalog::forget_triggers_to_release();
  maintain::forget_postponed(InvalidSubTransactionId);
  maintain::forget_ticks(InvalidSubTransactionId);
  maintain::forget_settling();
  ddl::abandon_commands(InvalidSubTransactionId);
}

void on_subtransaction(SubXactEvent event, SubTransactionId own, SubTransactionId parent, void* /*argument*/) {
  if (event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB) return;
  pg::entry([&] { capture::end_subtransaction(event == SUBXACT_EVENT_COMMIT_SUB, own, parent); });
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  maintain::forget_postponed(own);
  maintain::forget_ticks(own);
  ddl::abandon_commands(own);
  pg::entry(rows::Rows::close_orphaned_files);
}

}  // namespace
}  // namespace ivm::api

void _PG_init() {
  using namespace ivm;
  pg::define_config();
  RegisterXactCallback(api::on_transaction, nullptr);
  pg::call_before_commit(api::before_commit);
  RegisterSubXactCallback(api::on_subtransaction, nullptr);
  pg::entry([] {
    catalog::register_invalidations();
    catalog::Label::register_provider();
    capture::install_inline_capture();
    capture::install_fetching_before_commands();
    read::install_hooks();
    ddl::install_object_hook();
  });
}

IVM_FUNCTION(ivm_handler) { return PointerGetDatum(GetHeapamTableAmRoutine()); }
