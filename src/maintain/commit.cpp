#include "maintain/commit.hpp"

#include "capture/routes.hpp"
#include "catalog/suspension.hpp"
#include "maintain/gates.hpp"

namespace ivm::maintain {
namespace {

// Names the view in an error, and keeps the values in it from a writer who may not read them.
// The transaction has failed, so this must not look anything up.
void blame(ErrorData& error, const catalog::View& view, bool trusted) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  if (category == ERRCODE_OPERATOR_INTERVENTION) return;
  std::string message = error.message;
  const bool harmless = category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
                        category == ERRCODE_INSUFFICIENT_RESOURCES ||
                        category == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE ||
                        error.sqlerrcode == ERRCODE_DATA_CORRUPTED;
  if (!trusted && !harmless) {
    // A message without parameters, or one that names an index, shows no value.
    const bool fixed = error.sqlerrcode == ERRCODE_DIVISION_BY_ZERO || error.sqlerrcode == ERRCODE_UNIQUE_VIOLATION;
    error.detail_log = error.detail != nullptr && fixed ? error.detail : error.message;
    if (!fixed) message = "its query failed; the server log has the message";
    error.detail = error.hint = error.context = error.internalquery = nullptr;
  }
  message = "could not maintain incremental view \"" + view.name + "\": " + message;
  error.message = pg::call(MemoryContextStrdup, TopTransactionContext, message.c_str());
  error.cursorpos = 0;
}

// Whether the current user can see every row that maintenance of the view sees.
bool sees_everything(const catalog::View& view) {
  const Oid user = GetUserId();
  return user == view.owner || std::all_of(view.uses.tables.begin(), view.uses.tables.end(), [&](Oid table) {
           return pg::call(pg_class_aclcheck, table, user, ACL_SELECT) == ACLCHECK_OK &&
                  pg::call(check_enable_rls, table, InvalidOid, true) != RLS_ENABLED;
         });
}

// Runs `work` as the owner. It receives a consumer of the view's changes, which passes them on to the views above.
void run(catalog::View& view, pg::Callback<void(Program&, pg::Consumer)> work) {
  const TimestampTz start = GetCurrentTimestamp();
  const std::shared_ptr<capture::Routes> above = capture::Routes::of(view.oid);
  Program& program = Program::of(view);
  program.tally = {};
  const AsOwner owner(view);
  work(program, [&](pg::Row row, int64 weight) {
    program.tally[kRowsOut] += std::abs(weight);
    above->record(row, weight);
  });
  program.tally[kRuns] = 1;
  program.tally[kMicroseconds] = GetCurrentTimestamp() - start;
  add_to_counters(view.oid, program.tally);
}

void maintain(catalog::ViewPtr view) {
  const Oid oid = view->oid;
  if (view->denial) return catalog::suspend(oid, *view->denial, catalog::Occasion::kCommit);
  const auto must_rebuild = [&] { return !view->stores || capture::replaced_since_built(oid, view->uses.tables); };
  pg::call(LockRelationOid, oid, must_rebuild() ? ExclusiveLock : RowExclusiveLock);
  if (view->generation > 0) view = catalog::live_view(oid);
  if (!view) return;
  if (std::optional<std::vector<Delta>> deltas = must_rebuild() ? std::nullopt : Program::of(*view).captured()) {
    if (std::all_of(deltas->begin(), deltas->end(), [](const Delta& delta) { return !delta; })) return;
    return run(*view, [&](Program& program, pg::Consumer observe) { program.apply(std::move(*deltas), observe); });
  }
  pg::call(LockRelationOid, oid, ExclusiveLock);
  build(oid, false);
}

}  // namespace

void build(Oid oid, bool is_empty) {
  const pg::LatestSnapshot snapshot;
  catalog::ViewPtr view = catalog::load_view(oid);
  catalog::reset_stores(*view);
  catalog::Label label = view->label;
  label.layout = view->layout;
  label.suspended = false;
  label.write(oid);
  view = catalog::load_view(oid);
  capture::note_built(oid);
  pg::LatestSnapshot::advance();
  run(*view, [&](Program& program, pg::Consumer observe) {
    program.validate();
    program.build(is_empty, observe);
    program.tally[kRebuilds] = is_empty ? 0 : 1;
  });
  pg::call(CommandCounterIncrement);
}

void build_for_command(const catalog::View& view, bool is_empty) {
  const bool trusted = pg::call(has_privs_of_role, GetUserId(), view.owner) || sees_everything(view);
  try {
    build(view.oid, is_empty);
  } catch (const pg::Error& error) {
    if (!trusted) blame(*error.data, view, false);
    throw;
  }
}

void maintain_before_commit() {
  if (!capture::pending()) return;
  const pg::Use transaction(TopTransactionContext);
  const pg::LatestSnapshot snapshot;
  std::map<std::pair<int, Oid>, catalog::ViewPtr> views;
  std::vector<Oid> changed;
  const auto add_readers = [&](Oid relation) {
    for (const catalog::ViewPtr& view : catalog::readers_of(relation)) {
      if (!views.emplace(std::pair(view->depth, view->oid), view).second) continue;
      // Wait for schema changes now, while holding nothing that their own commits could wait for.
      for (const Oid table : view->uses.tables) pg::call(LockRelationOid, table, AccessShareLock);
      changed.push_back(view->oid);
    }
  };
  for (const Oid relation : capture::changed_relations()) add_readers(relation);
  for (size_t i = 0; i < changed.size(); ++i) add_readers(changed[i]);
  reset_lock_budget();
  for (const auto& [order, view] : views) {
    const bool trusted = sees_everything(*view);
    try {
      maintain(view);
    } catch (const pg::Error& error) {
      catalog::forget_view(view->oid);
      blame(*error.data, *view, trusted);
      throw;
    }
    // A view may have been stacked on this one while we waited for its lock.
    if (view->generation > 0) add_readers(view->oid);
  }
  capture::end_transaction(false);
}

}  // namespace ivm::maintain
