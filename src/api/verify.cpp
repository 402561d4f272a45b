// ivm.verify: compares a view with its query, in one snapshot.
//
// Two right results of a query need not be identical, so the difference is narrowed down in two stages. First rows
// cancel that differ only in how a value is written or rounded (verify/tolerance.hpp). If some are left, those go that
// differ only in an order that the query leaves open (verify/open_order.hpp). docs/verify.md has the rules.
//
// A read of a view with pending writes may not use its stored rows at all, so those are then checked separately.
#include "capture/changes.hpp"
#include "catalog/access.hpp"
#include "ddl/rebuilds.hpp"
#include "read/definition.hpp"
#include "read/hooks.hpp"
#include "rows/results.hpp"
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
  const rows::Delta difference = verify::cancel_alike(verify::tolerances_of(view, view.plan.root->cols), both);
  return difference ? verify::without_open_order(view, contents, difference) : verify::Verdict();
}

// Whether a snapshot can still show the view and its tables as they were before this transaction wrote to them. It
// cannot after a command such as TRUNCATE, REFRESH or ATTACH PARTITION.
bool can_ignore_own_writes(const catalog::View& view) {
  return capture::complete_before(InvalidCommandId, INT64_MAX) &&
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
  verify::Verdict verdict = compare_with_query(view, shape, verify::Contents::kStored);
  pg::call(PopActiveSnapshot);
  return verdict;
}

}  // namespace
}  // namespace ivm::api

IVM_FUNCTION(ivm_verify) {
  using namespace ivm;
  const catalog::ViewPtr view = catalog::readable_view(PG_GETARG_OID(0), catalog::Unpopulated::kRefused);
  const rows::ShapePtr shape = read::shape_of(view->oid);
  rows::TupleList result(fcinfo, *shape);

  const verify::Contents contents = api::contents_of(*view);
  verify::Verdict verdict = api::compare_with_query(*view, shape, contents);
  if (!verdict.wrong && contents == verify::Contents::kPendingWrites)
    verdict = api::compare_before_own_writes(*view, shape);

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
