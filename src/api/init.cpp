// Loading the library: hooks, settings, and the end of each transaction.
#include "api/ddl.hpp"
#include "api/lifecycle.hpp"
#include "capture/changes.hpp"
#include "capture/shortcut.hpp"
#include "catalog/triggers.hpp"
#include "maintain/commit.hpp"
#include "maintain/deferred.hpp"
#include "maintain/direct.hpp"
#include "maintain/leaf.hpp"
#include "maintain/recursion.hpp"
#include "maintain/worker.hpp"
#include "pg/before_commit.hpp"
#include "read/hooks.hpp"

extern "C" {
PG_MODULE_MAGIC;
PGDLLEXPORT void _PG_init();  // NOLINT(bugprone-reserved-identifier)
}

namespace ivm::api {
namespace {

void before_commit(bool preparing) {
  pg::entry([&] {
    finish_commands();
    maintain::maintain_before_commit();
    // A prepared transaction would keep the tables locked for as long as it likes.
    if (!preparing) catalog::release_triggers_if_free();
  });
}

void on_transaction(XactEvent event, void* /*argument*/) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE || event == XACT_EVENT_PARALLEL_PRE_COMMIT)
    return;
  capture::end_transaction(true);
  if (event == XACT_EVENT_COMMIT) catalog::keep_readers();
  catalog::forget_triggers_to_release();
  maintain::forget_postponed(InvalidSubTransactionId);
  abandon_commands(InvalidSubTransactionId);
}

void on_subtransaction(SubXactEvent event, SubTransactionId own, SubTransactionId parent, void* /*argument*/) {
  if (event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB) return;
  pg::entry([&] { capture::end_subtransaction(event == SUBXACT_EVENT_COMMIT_SUB, own, parent); });
  if (event != SUBXACT_EVENT_ABORT_SUB) return;
  maintain::forget_postponed(own);
  abandon_commands(own);
}

void define_settings() {
  const auto number = [](const char* name, const char* help, int* variable, int initial) {
    DefineCustomIntVariable(name, help, nullptr, variable, initial, 1, INT_MAX, PGC_USERSET, 0, nullptr, nullptr,
                            nullptr);
  };
  const auto flag = [](const char* name, const char* help, bool* variable) {
    DefineCustomBoolVariable(name, help, nullptr, variable, true, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  };
  number("ivm.max_recursion_depth", "The most iterations that a recursive view may take.",
         &maintain::max_recursion_depth, 10'000);
  number("ivm.max_recursion_rows", "The most rows that one build or one transaction may add to a recursion.",
         &maintain::max_recursion_rows, 10'000'000);
  flag("ivm.recursion_ranks", "Spares rows of a recursion that a lower-ranked row still supports.",
       &maintain::recursion_ranks);
  flag("ivm.inline_capture", "Captures rows as they are written, without queueing a trigger event.",
       &capture::inline_capture);
  DefineCustomIntVariable("ivm.batch_rows",
                          "A change of more rows than this is planned as a batch, not as index probes.", nullptr,
                          &maintain::batch_rows, 64, 0, INT_MAX, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  flag("ivm.direct_evaluation", "Runs simple delta queries without the executor.", &maintain::direct_evaluation);
  flag("ivm.keyed_joins", "Looks no row up that a batch itself gives by a unique key.", &maintain::keyed_joins);
  flag("ivm.leaf_lookups", "Finds stored rows without starting an index scan for each.", &maintain::leaf_lookups);
  DefineCustomIntVariable("ivm.max_views_per_table", "The most incremental views that may read one table.", nullptr,
                          &max_views_per_table, 250, 1, INT_MAX, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  DefineCustomRealVariable(
      "ivm.rebuild_threshold",
      "The share of its tables' rows that must change for a view to be rebuilt instead; 0 for never.", nullptr,
      &maintain::rebuild_threshold, 0.7, 0, 1000, PGC_USERSET, 0, nullptr, nullptr, nullptr);
  DefineCustomIntVariable("ivm.max_backlog", "How much of the log a deferred view or a subscription may hold back.",
                          nullptr, &maintain::max_backlog, 1024 * 1024, 1, INT_MAX, PGC_SIGHUP, GUC_UNIT_KB, nullptr,
                          nullptr, nullptr);
  MarkGUCPrefixReserved("ivm");
}

}  // namespace
}  // namespace ivm::api

void _PG_init() {
  using namespace ivm;
  api::define_settings();
  RegisterXactCallback(api::on_transaction, nullptr);
  pg::call_before_commit(api::before_commit);
  RegisterSubXactCallback(api::on_subtransaction, nullptr);
  pg::entry([] {
    catalog::register_invalidations();
    catalog::Label::register_provider();
    capture::install_shortcut();
    read::install_hooks();
    api::install_object_hook();
  });
}

IVM_FUNCTION(ivm_handler) { return PointerGetDatum(GetHeapamTableAmRoutine()); }
