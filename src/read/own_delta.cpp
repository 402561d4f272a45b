#include "read/own_delta.hpp"

#include "capture/changes.hpp"
#include "maintain/driver.hpp"

namespace ivm::read {
namespace {

// With more captured rows than this, the view's query is run instead. Each read processes all of the transaction's
// changes, so up to this limit a loop of writes and reads takes quadratic time.
constexpr int64 kMostRows = 1000;

// Whether the snapshot can still read a backing table. A rebuild truncates it, which is not MVCC-safe.
bool is_intact(Oid table, Snapshot snapshot) {
  if (!pg::call(ConditionalLockRelationOid, table, AccessShareLock)) return false;
  const auto row = pg::class_row(table);
  return row && !row->written_after(snapshot);
}

}  // namespace

std::optional<rows::Delta> own_delta(Oid oid, Snapshot snapshot) {
  // Under SERIALIZABLE the read must take predicate locks on the other side of a join, which delta queries do not.
  if (IsolationIsSerializable() || IsInParallelMode() || !capture::complete_before(snapshot->curcid, kMostRows))
    return std::nullopt;
  const catalog::ViewPtr view = catalog::load_view(oid);
  if (view->deferred || view->depth > 0 || maintain::readiness_of(*view) != maintain::Readiness::kReady)
    return std::nullopt;
  // A row with uninitialised bytes would not match the stored one that it must remove.
  if (view->uses.foreign_bytes) return std::nullopt;
  if (std::any_of(view->upstream.begin(), view->upstream.end(), pg::is_being_written)) return std::nullopt;
  // The locks on the backing tables must not be kept. A rebuild would wait for them while it holds a lock that this
  // transaction's commit needs, which is a deadlock.
  const pg::TransientLocks locks;
  for (const auto& [step, backing] : view->stores->backing_tables) {
    if (!is_intact(backing.table, snapshot)) return std::nullopt;
  }
  maintain::Work work = maintain::captured_work(*view);
  if (work.readiness != maintain::Readiness::kReady) return std::nullopt;
  return maintain::Driver().pending_delta(*view, std::move(work), snapshot);
}

}  // namespace ivm::read
