#include "read/own_delta.hpp"

#include "maintain/commit.hpp"
#include "maintain/errors.hpp"
#include "operators/program.hpp"

namespace ivm::read {
namespace {

// Each read works through all of the transaction's changes, so a loop of writes and reads is quadratic up to here.
constexpr int64 kMostRows = 1000;

// A rebuild empties the backing tables in a way that ignores snapshots.
bool is_intact(Oid part, Snapshot snapshot) {
  if (!pg::call(ConditionalLockRelationOid, part, AccessShareLock)) return false;
  const auto row = pg::class_row(part);
  return row && !row->written_after(snapshot);
}

}  // namespace

std::optional<rows::Delta> own_delta(Oid oid, Snapshot snapshot) {
  // A serializable reader must be seen to read the other side of a join.
  if (IsolationIsSerializable() || IsInParallelMode() || !capture::complete_before(snapshot->curcid, kMostRows))
    return std::nullopt;
  const catalog::ViewPtr view = catalog::load_view(oid);
  if (view->deferred || view->depth > 0 || !view->stores || view->why_unmaintainable || view->label.damaged)
    return std::nullopt;
  // A row with uninitialised bytes would not match the stored one that it must remove.
  if (view->uses.foreign_bytes) return std::nullopt;
  if (std::any_of(view->upstream.begin(), view->upstream.end(), pg::is_being_written)) return std::nullopt;
  // A rebuild waits for locks on the backing tables while it holds the one that this transaction's commit needs.
  const pg::TransientLocks locks;
  for (const auto& [step, part] : view->stores->backing_tables) {
    if (!is_intact(part.table, snapshot)) return std::nullopt;
  }
  operators::Program& program = operators::Program::of(*view);
  auto deltas = program.captured();
  if (!deltas) return std::nullopt;
  try {
    std::optional<rows::Delta> result;
    maintain::with_redacted_errors(*view, "read", [&] {
      const maintain::AsOwner owner(*view);
      pg::call(PushActiveSnapshot, snapshot);
      const pg::OnSuccess pop(PopActiveSnapshot);
      result = program.pending_delta(std::move(*deltas));
    });
    return result;
  } catch (const pg::Error&) {
    catalog::forget_view(oid);
    throw;
  }
}

}  // namespace ivm::read
