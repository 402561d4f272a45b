#include "read/pending.hpp"

#include "capture/changes.hpp"
#include "catalog/registry.hpp"
#include "maintain/ticks.hpp"
#include "pg/catalog.hpp"
#include "pg/session.hpp"
#include "read/hooks.hpp"

extern "C" {
#include "access/detoast.h"
}

namespace ivm::read {
namespace {

using Method = plan::PervasiveReads::Method;

// With more captured rows than this, the view's query is run instead. Each read processes all of the transaction's
// changes, so up to this limit a loop of writes and reads takes quadratic time.
constexpr int64 kMostRows = 1000;

// The view and the immediate views beneath it, from the bottom up. Empty if the stored rows of a view beneath it are of
// no use to the snapshot.
std::vector<catalog::ViewPtr> stack_of(const catalog::ViewPtr& top, Snapshot snapshot) {
  std::vector<catalog::ViewPtr> stack{top};
  if (top->depth == 0) return stack;
  for (const Oid oid : top->upstream) {
    if (oid == top->oid || !catalog::is_incremental(oid)) continue;
    const catalog::ViewPtr view = catalog::live_view(oid);
    if (!view || (view->deferred ? must_bypass(oid, snapshot) : refreshed_after(oid, snapshot))) return {};
    if (!view->deferred) stack.push_back(view);
  }
  std::ranges::sort(stack, {}, [](const catalog::ViewPtr& view) { return view->depth; });
  return stack;
}

std::optional<rows::Delta> pending_delta_of(maintain::Driver& driver, catalog::View& view, Snapshot snapshot,
                                            bool own_writes) {
  if (maintain::readiness_of(view) != maintain::Readiness::kReady || (own_writes && view.uses.foreign_bytes))
    return std::nullopt;
  if (!lock_backing_tables(view, snapshot)) return std::nullopt;
  maintain::Work work = maintain::pending_work(view, driver.pending_deltas(), own_writes);
  if (work.readiness != maintain::Readiness::kReady) return std::nullopt;
  using Pervasive = maintain::Tick::Pervasive;
  work.tick = {maintain::Tick::To::kReader,
               view.pervasive_reads.method == Method::kReevaluate ? Pervasive::kIgnore : Pervasive::kMove};
  const size_t before = driver.pending_deltas().size();
  std::optional<rows::Delta> delta = driver.pending_delta(view, std::move(work), snapshot);
  // A row with uninitialised bytes would not match the stored one that it must remove.
  return view.uses.foreign_bytes && driver.pending_deltas().size() > before ? std::nullopt : delta;
}

// A delta may point into the TOAST table of a table that it was read from. Once that is unlocked, it can be truncated.
rows::Delta with_values_fetched(const rows::Delta& delta) {
  if (!delta || delta->shape().indirect().empty()) return delta;
  const rows::Shape& shape = delta->shape();
  const auto is_external = [&](rows::Row row, size_t column) {
    return !row.nulls[column] && TupleDescAttr(shape.descriptor(), static_cast<int>(column))->attlen == -1 &&
           VARATT_IS_EXTERNAL(DatumGetPointer(row.values[column]));
  };
  bool any = false;
  delta->for_each([&](rows::Row row, int64 /*weight*/) {
    for (const size_t column : shape.indirect()) any |= is_external(row, column);
  });
  if (!any) return delta;

  rows::Delta result = std::make_shared<rows::Rows>(delta->shape_ptr());
  rows::RowBuffer buffer(shape.width());
  delta->for_each([&](rows::Row row, int64 weight) {
    buffer.assign(row, shape.width());
    for (const size_t column : shape.indirect()) {
      if (!is_external(row, column)) continue;
      auto* pointer = reinterpret_cast<varlena*>(DatumGetPointer(row.values[column]));
      buffer.set(column, {PointerGetDatum(pg::call(detoast_external_attr, pointer)), false});
    }
    result->put(buffer, weight);
  });
  result->netted = delta->netted;
  return result;
}

}  // namespace

bool lock_backing_tables(const catalog::View& view, Snapshot snapshot) {
  return std::ranges::all_of(view.stores.value().backing_tables, [&](const auto& entry) {
    if (!pg::call(ConditionalLockRelationOid, entry.second.table, AccessShareLock)) return false;
    const auto row = pg::class_row(entry.second.table);
    return row && !row->written_after(snapshot);
  });
}

std::optional<Pending> find_pending(Oid oid, Snapshot snapshot) {
  // Under SERIALIZABLE the read must take predicate locks on the rows that it depends on, which delta queries do not.
  if (IsolationIsSerializable() || IsInParallelMode()) return std::nullopt;
  const catalog::ViewPtr top = catalog::load_view(oid);
  const bool own_writes = written_by_this_transaction(oid);
  if (top->deferred || (own_writes && (!capture::complete_before(snapshot->curcid, kMostRows) ||
                                       std::ranges::any_of(top->upstream, pg::is_being_written))))
    return std::nullopt;

  // The locks on the backing tables must not be kept. A rebuild would wait for them while it holds a lock that this
  // transaction's commit needs, which is a deadlock.
  const pg::TransientLocks locks;
  const std::vector<catalog::ViewPtr> stack = stack_of(top, snapshot);
  const auto needs_query = [&](const catalog::ViewPtr& view) {
    const Method method = view->pervasive_reads.method;
    return method == Method::kQuery || (method == Method::kReevaluate && view != top);
  };
  if (stack.empty() || std::ranges::any_of(stack, needs_query)) return std::nullopt;

  const uint64 generation = catalog::cache_generation();
  maintain::Driver driver;
  std::optional<rows::Delta> delta;
  for (const catalog::ViewPtr& view : stack) {
    delta = pending_delta_of(driver, *view, snapshot, own_writes);
    if (!delta) return std::nullopt;
  }
  // A delta query may have waited for a table's lock while a TRUNCATE committed.
  const auto is_outdated = [&](const catalog::ViewPtr& view) { return refreshed_after(view->oid, snapshot); };
  if (generation != catalog::cache_generation() && std::ranges::any_of(stack, is_outdated)) return std::nullopt;
  return Pending{with_values_fetched(*delta),
                 top->pervasive_reads.method == Method::kReevaluate ? driver.clock_values() : nullptr};
}

}  // namespace ivm::read
