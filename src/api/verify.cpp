// ivm.verify: compares a view with its query, in one snapshot.
//
// Two right results of a query need not be identical, so the difference is narrowed down in two stages. First rows
// cancel that differ only in how a value is written or rounded (verify/tolerance.hpp). If some are left, those go that
// differ only in an order that the query leaves open (verify/open_order.hpp). docs/verify.md has the rules.
//
// A read of a view with pending writes may not use its stored rows at all, so those are then checked separately. So are
// the stored rows of a view whose clock has moved on, which must be those for the stored clock.
#include "capture/changes.hpp"
#include "catalog/access.hpp"
#include "ddl/rebuilds.hpp"
#include "maintain/as_owner.hpp"
#include "maintain/deposits.hpp"
#include "maintain/errors.hpp"
#include "maintain/ticks.hpp"
#include "pg/session.hpp"
#include "read/definition.hpp"
#include "read/hooks.hpp"
#include "read/pending.hpp"
#include "rows/results.hpp"
#include "verify/evaluator.hpp"
#include "verify/open_order.hpp"
#include "verify/tolerance.hpp"

namespace ivm::api {
namespace {

verify::Contents contents_of(const catalog::View& view) {
  Snapshot snapshot = pg::call(GetActiveSnapshot);
  if (std::any_of(view.upstream.begin(), view.upstream.end(), ddl::may_await_rebuild) ||
      read::refreshed_after(view.oid, snapshot))
    return verify::Contents::kOutdated;
  const std::set<Oid> changed = capture::changed_relations();
  const bool written = std::any_of(changed.begin(), changed.end(), [&](Oid relation) {
    return relation != view.oid && view.upstream.contains(relation);
  });
  if (!written) return verify::Contents::kStored;
  if (!view.deferred) return verify::Contents::kPendingWrites;
  // A deferred view does not show the transaction's writes.
  return read::must_bypass(view.oid, snapshot) ? verify::Contents::kOutdated : verify::Contents::kStored;
}

// `both` has the view's rows with the weight 1, and those that it should have with -1.
verify::Verdict judge(catalog::View& view, verify::Contents contents, const rows::Delta& both) {
  const rows::Delta difference = verify::cancel_alike(verify::tolerances_of(view, view.plan.root->cols), both);
  return difference ? verify::without_open_order(view, contents, difference) : verify::Verdict();
}

// Compares under the active snapshot.
verify::Verdict compare_with_query(catalog::View& view, const rows::ShapePtr& shape, verify::Contents contents) {
  const rows::Delta both = std::make_shared<rows::Rows>(shape);
  const auto add = [&](read::From from, int64 weight) {
    read::run_as_owner(view, from, {}, pg::call(GetActiveSnapshot), [&](TupleTableSlot* slot) {
      both->put({slot->tts_values, slot->tts_isnull}, weight);
    });
  };
  add(read::From::kQuery, -1);
  // Where the stored rows are not what this transaction must see, the view is what a read of it returns.
  add(contents == verify::Contents::kStored ? read::From::kStoredRows : read::From::kView, 1);
  return judge(view, contents, both);
}

// The query cannot be run for another moment, so this evaluates the view's plan, which reads the stored clock.
verify::Verdict compare_at_stored_clock(catalog::View& view, const rows::ShapePtr& shape) {
  const pg::TransientLocks locks;
  if (maintain::readiness_of(view) != maintain::Readiness::kReady ||
      !read::lock_backing_tables(view, pg::call(GetActiveSnapshot)))
    return {nullptr, false};
  const rows::Delta both = std::make_shared<rows::Rows>(shape);
  maintain::with_redacted_errors(view, "verify", [&] {
    const maintain::AsOwner owner(view);
    const verify::Evaluator evaluator(view, nullptr);
    evaluator.run(evaluator.query(*view.plan.root), shape, [&](rows::Row row) { both->put(row, -1); });
  });
  read::run_as_owner(view, read::From::kStoredRows, {}, pg::call(GetActiveSnapshot), [&](TupleTableSlot* slot) {
    both->put({slot->tts_values, slot->tts_isnull}, 1);
  });
  return judge(view, verify::Contents::kStored, both);
}

verify::Verdict compare_stored_rows(catalog::View& view, const rows::ShapePtr& shape) {
  const bool at_other_time = maintain::has_clock(view) || !view.clocks.empty();
  return at_other_time ? compare_at_stored_clock(view, shape)
                       : compare_with_query(view, shape, verify::Contents::kStored);
}

// Whether a snapshot can still show the view and its tables as they were before this transaction wrote to them. It
// cannot after a command such as TRUNCATE, REFRESH or ATTACH PARTITION.
bool can_ignore_own_writes(const catalog::View& view) {
  return capture::complete_before(InvalidCommandId) &&
         std::all_of(view.upstream.begin(), view.upstream.end(), [](Oid relation) {
           const auto row = pg::class_row(relation);
           return row && !pg::call(TransactionIdIsCurrentTransactionId, row->xmin);
         });
}

// Checks the stored rows of a view that has pending writes, against its tables without those writes.
verify::Verdict compare_before_own_writes(catalog::View& view, const rows::ShapePtr& shape) {
  if (!can_ignore_own_writes(view)) return {nullptr, false};
  // A snapshot sees the writes of its own transaction only if an earlier command than `curcid` made them.
  pg::call([] {
    PushCopiedSnapshot(GetActiveSnapshot());
    GetActiveSnapshot()->curcid = FirstCommandId;
  });
  verify::Verdict verdict = compare_stored_rows(view, shape);
  pg::call(PopActiveSnapshot);
  return verdict;
}

verify::Verdict verify_view(catalog::View& view, const rows::ShapePtr& shape, verify::Contents contents) {
  using verify::Contents;
  // The stored rows mean nothing without the deposits, which only a read adds.
  if (maintain::has_deposits(view.oid, pg::call(GetActiveSnapshot)))
    return {compare_with_query(view, shape, Contents::kOutdated).wrong};
  if (contents == Contents::kStored && (view.deferred || view.clocks.empty())) return compare_stored_rows(view, shape);
  // The backing tables do not show which tied rows a read chooses for a later time.
  verify::Verdict verdict = compare_with_query(view, shape, view.clocks.empty() ? contents : Contents::kOutdated);
  if (verdict.wrong || contents == Contents::kOutdated) return verdict;
  return contents == Contents::kStored ? compare_stored_rows(view, shape) : compare_before_own_writes(view, shape);
}

}  // namespace
}  // namespace ivm::api

IVM_FUNCTION(ivm_verify) {
  using namespace ivm;
  const catalog::ViewPtr view = catalog::readable_view(PG_GETARG_OID(0), catalog::Unpopulated::kRefused);
  const rows::ShapePtr shape = read::shape_of(view->oid);
  rows::TupleList result(fcinfo, *shape);

  const verify::Contents contents = api::contents_of(*view);
  const verify::Verdict verdict = api::verify_view(*view, shape, contents);
  if (verdict.wrong) {
    verdict.wrong->for_each([&](rows::Row row, int64 surplus) { result.add(row, surplus); });
  } else if (!verdict.checked || contents == verify::Contents::kOutdated) {
    pg::notify(
        NOTICE,
        "the stored rows of incremental view \"" + view->name + "\" cannot be fully verified in this transaction",
        "Call ivm.verify again in a new transaction.");
  }
  return 0;
}
