#include "read/pending.hpp"

#include "catalog/registry.hpp"
#include "maintain/deposits.hpp"
#include "pg/catalog.hpp"
#include "pg/session.hpp"
#include "read/earlier.hpp"
#include "read/hooks.hpp"

namespace ivm::read {
namespace {

using Method = plan::PervasiveReads::Method;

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

// Adds to the view's pending rows what has happened since they were computed. `beneath` has the same for the views
// beneath it, and gets the view's. Returns false if that cannot be done.
bool extend(Progress& progress, catalog::View& view, Snapshot snapshot, bool own_writes, maintain::Deltas& beneath) {
  if (maintain::readiness_of(view) != maintain::Readiness::kReady || (own_writes && view.uses.foreign_bytes) ||
      !lock_backing_tables(view, snapshot))
    return false;
  maintain::Work work = maintain::pending_work(view, beneath, own_writes ? &progress.captured : nullptr);
  if (work.readiness != maintain::Readiness::kReady) return false;
  using Pervasive = maintain::Tick::Pervasive;
  work.tick = {maintain::Tick::To::kReader,
               view.pervasive_reads.method == Method::kReevaluate ? Pervasive::kIgnore : Pervasive::kMove};
  if (progress.reads == 0 && maintain::may_have_deposits(view.oid, snapshot))
    work.escrow.settle = maintain::Settle::kAllGroups;
  const size_t before = progress.driver.pending_rows().size();
  const std::optional<rows::Delta> delta = progress.driver.pending_delta(view, std::move(work), snapshot);
  if (delta) beneath[view.oid] = *delta;
  // A row with uninitialised bytes would not match the stored one that it must remove.
  return delta && !(view.uses.foreign_bytes && progress.driver.pending_rows().size() > before);
}

}  // namespace

bool lock_backing_tables(const catalog::View& view, Snapshot snapshot) {
  return std::ranges::all_of(view.stores.value().backing_tables, [&](const auto& entry) {
    return catalog::try_lock_backing_table(entry.second.table, snapshot);
  });
}

std::optional<Pending> find_pending(Oid oid, Snapshot snapshot) {
  // Under SERIALIZABLE the read must take predicate locks on the rows that it depends on, which delta queries do not.
  if (IsolationIsSerializable() || IsInParallelMode()) return std::nullopt;
  const catalog::ViewPtr top = catalog::load_view(oid);
  const bool own_writes = written_by_this_transaction(oid);
  if (top->deferred || (own_writes && (!capture::complete_before(snapshot->curcid) ||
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
  std::unique_ptr<Progress> progress = own_writes ? resume_reads(stack, snapshot) : std::make_unique<Progress>();
  if (!progress) return std::nullopt;
  maintain::Deltas deltas;
  for (const catalog::ViewPtr& view : stack) {
    if (!extend(*progress, *view, snapshot, own_writes, deltas)) return std::nullopt;
  }
  // A delta query may have waited for a table's lock while a TRUNCATE committed.
  const auto is_outdated = [&](const catalog::ViewPtr& view) { return refreshed_after(view->oid, snapshot); };
  if (generation != catalog::cache_generation() && std::ranges::any_of(stack, is_outdated)) return std::nullopt;
  Pending result;
  if (const auto own = progress->driver.pending_rows().find(oid); own != progress->driver.pending_rows().end()) {
    if (!own->second->is_whole()) return std::nullopt;
    if (own->second->size() > 0) result.rows = own->second;
  }
  if (top->pervasive_reads.method == Method::kReevaluate) result.clock = progress->driver.clock_values();
  if (own_writes) suspend_reads(oid, std::move(progress), snapshot);
  return result;
}

}  // namespace ivm::read
