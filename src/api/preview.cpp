// ivm.preview: applies a delta in a subtransaction, finds how a view changes, and rolls back.
#include "capture/routes.hpp"
#include "catalog/access.hpp"
#include "catalog/registry.hpp"
#include "changeset/apply.hpp"
#include "changeset/target.hpp"
#include "maintain/commit.hpp"
#include "maintain/commit_locks.hpp"
#include "maintain/deferred.hpp"
#include "monitor/report.hpp"
#include "pg/compat.hpp"
#include "pg/subtransaction.hpp"
#include "read/definition.hpp"
#include "read/hooks.hpp"
#include "rows/results.hpp"

namespace ivm::api {
namespace {

bool may_write(Oid table) {
  return pg::call(pg_class_aclcheck, table, GetUserId(), ACL_INSERT | ACL_UPDATE | ACL_DELETE) == ACLCHECK_OK ||
         pg::call(pg_attribute_aclcheck_all, table, GetUserId(), ACL_INSERT | ACL_UPDATE, ACLMASK_ANY) == ACLCHECK_OK;
}

// A view and the views below it, maintained as a commit would, but with nothing counted or passed further up.
class Stack {
 public:
  explicit Stack(const catalog::ViewPtr& top) : views_{top} {
    for (size_t i = 0; i < views_.size(); ++i) {
      const catalog::ViewPtr view = views_[i];
      for (const Oid oid : view->upstream) {
        if (!upstream_.insert(oid).second || oid == top->oid || !catalog::is_incremental(oid)) continue;
        if (catalog::ViewPtr base = catalog::live_view(oid)) {
          views_.push_back(std::move(base));
        } else {
          populated_ = false;
        }
      }
    }
    std::sort(views_.begin(), views_.end(),
              [](const auto& a, const auto& b) { return std::tie(a->depth, a->oid) < std::tie(b->depth, b->oid); });
  }

  bool has_deferred() const {
    return std::any_of(views_.begin(), views_.end(), [](const catalog::ViewPtr& view) { return view->deferred; });
  }

  // Whether maintenance gives the right answer here. It reads the latest rows, and not those of a transaction's
  // snapshot. It must also know of every write, and a statement that is still running has yet to fire its triggers.
  // Finally, deferred views need one snapshot throughout and immediate ones a new one after each lock, so the stack
  // cannot mix them.
  bool can_maintain() const {
    return populated_ && !IsolationUsesXactSnapshot() &&
           std::none_of(upstream_.begin(), upstream_.end(), AfterTriggerPendingOnRel) &&
           std::all_of(views_.begin(), views_.end(), [&](const catalog::ViewPtr& view) {
             return maintain::readiness_of(*view) == maintain::Readiness::kReady && !view->is_stale() &&
                    view->deferred == views_.back()->deferred;
           });
  }

  bool is_behind() const {
    const std::set<Oid> changed = capture::changed_relations();
    return has_deferred() || !views_.back()->clocks.empty() ||
           std::any_of(changed.begin(), changed.end(), [&](Oid oid) { return upstream_.contains(oid); });
  }

  // Catching up first keeps the views locked while the delta's triggers run. So it is allowed only for a role that
  // could block them anyway: the view's owner, or a role that may write the delta's tables, if the views read all of
  // those.
  bool may_catch_up_for(Datum delta) const {
    if (pg::call(pg::owns_relation, views_.back()->oid, GetUserId())) return true;
    const std::vector<changeset::Atom> atoms = changeset::atoms_of(delta);
    const std::vector<std::span<const changeset::Atom>> runs = changeset::by_heading(atoms);
    return !runs.empty() && std::all_of(runs.begin(), runs.end(), [&](std::span<const changeset::Atom> run) {
      const Oid table = changeset::find_table(run[0], changeset::MissingTables::kAllowed);
      return upstream_.contains(table) && may_write(table);
    });
  }

  // Applies the changes that precede the delta. Returns false if that would need a rebuild.
  bool catch_up() const {
    if (!has_deferred()) return maintain([](rows::Row, int64) {}, maintain::Tick{maintain::Tick::To::kReader});
    maintain::catch_up(views_.back()->oid);
    for (const catalog::ViewPtr& view : views_) capture::note_built(view->oid);
    return true;
  }

  // Reports the change that the delta makes to the top view. Deferred views also take it from the captured changes and
  // not from the log, which is right only if nobody else has logged a change since they caught up.
  bool maintain_for_delta(rows::Consumer observe) const {
    if (!has_deferred()) return maintain(observe);
    const pg::LatestSnapshot snapshot;
    const pg::LatestSnapshot::Fixed fixed;
    return !maintain::behind_since(*views_.back()) && maintain(observe) && can_maintain();
  }

  void forget() const {
    for (const catalog::ViewPtr& view : views_) catalog::forget_view(view->oid);
  }

 private:
  // Brings the views up to date, and reports the change of the top one. False if that would take a rebuild.
  bool maintain(rows::Consumer observe, std::optional<maintain::Tick> tick = {}) const {
    const pg::LatestSnapshot snapshot;
    capture::seal();
    std::vector<pg::Lock> locks;
    for (const catalog::ViewPtr& view : views_) maintain::add_locks_to_maintain(*view, locks);
    pg::LockSet().acquire(locks);
    pg::LatestSnapshot::advance();
    maintain::Driver driver(query::LockWaits::kGiveUp);
    for (const catalog::ViewPtr& view : views_) {
      if (!can_maintain()) return false;
      maintain::Work work = maintain::captured_work(*view);
      if (work.readiness != maintain::Readiness::kReady) return false;
      work.tick = tick;
      work.escrow.hides_settling = !tick;
      const maintain::Outcome outcome =
          view == views_.back() ? driver.apply(*view, std::move(work), observe) : driver.apply(*view, std::move(work));
      if (outcome == maintain::Outcome::kDamaged) return false;
      capture::note_built(view->oid);
      pg::LatestSnapshot::advance();
    }
    return true;
  }

  std::vector<catalog::ViewPtr> views_;
  std::set<Oid> upstream_;
  bool populated_ = true;
};

// The fast way, whose cost follows the size of the change. Returns false, perhaps after reporting some rows, if it
// cannot give the answer.
bool by_maintaining(const Stack& stack, Datum delta, rows::Consumer report) {
  if (!stack.can_maintain()) return false;
  capture::seal();
  const bool behind = stack.is_behind();
  if (behind && !stack.may_catch_up_for(delta)) return false;
  bool applying = false, done = false;
  std::vector<monitor::Report> uncounted;
  const monitor::Collector collector(uncounted);
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kRollBack, [&] {
    // Catching up first takes locks out of the order that rules out deadlocks, so it gives up instead of waiting.
    const pg::WithSettings short_timeout(behind ? pg::Settings{{"lock_timeout", "10"}} : pg::Settings{});
    if (behind && !stack.catch_up()) return;
    applying = true;
    changeset::apply(delta);
    applying = false;
    done = stack.maintain_for_delta(report);
  });
  if (error == nullptr) return done;
  if (!applying) stack.forget();
  // An error in maintenance may show values that the caller cannot read, or may concern only the stored rows. So it is
  // not raised, and the caller falls back to comparing.
  const bool timed_out = behind && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
  if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION || (applying && !timed_out))
    throw pg::Error{error};
  return false;
}

// The slow way: runs the view's query twice under one snapshot, with and without the commands that applied the delta.
void by_comparing(const catalog::View& view, bool has_deferred, Datum delta, rows::Consumer report) {
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kRollBack, [&] {
    pg::call(CommandCounterIncrement);
    const CommandId before = pg::call(GetCurrentCommandId, false);
    changeset::apply(delta);
    pg::call(CommandCounterIncrement);
    const rows::ShapePtr shape = read::shape_of(view.oid);
    const rows::Grouping grouping = rows::Grouping::rows(*shape, shape->all());
    rows::Grouper grouper(*shape, grouping);
    std::optional<read::AnswerFromQueries> caught_up;
    if (has_deferred) caught_up.emplace();
    const auto add = [&](int64 weight) {
      read::run_as_owner(view, read::From::kQuery, {}, GetActiveSnapshot(), [&](TupleTableSlot* slot) {
        grouper.add({slot->tts_values, slot->tts_isnull}, weight);
      });
    };
    pg::call([] { PushCopiedSnapshot(GetTransactionSnapshot()); });
    add(1);
    pg::call([] { PushCopiedSnapshot(GetActiveSnapshot()); });
    GetActiveSnapshot()->curcid = before;
    add(-1);
    grouper.drain([&](std::span<rows::Group> groups) {
      for (const rows::Group& group : groups) {
        if (group.weight != 0) report(group.key, group.weight);
      }
    });
    pg::call(PopActiveSnapshot);
    pg::call(PopActiveSnapshot);
  });
  if (error != nullptr) throw pg::Error{error};
}

}  // namespace
}  // namespace ivm::api

IVM_FUNCTION(ivm_preview) {
  using namespace ivm;
  const Oid type = pg::call(get_fn_expr_argtype, fcinfo->flinfo, 0);
  const catalog::ViewPtr view =
      catalog::readable_view(changeset::relation_of_type(type), catalog::Unpopulated::kRefused);
  pg::call(InitMaterializedSRF, fcinfo, bits32{0});
  if (PG_ARGISNULL(1)) return 0;
  const auto& result = *reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  const TupleDesc columns = pg::call(lookup_rowtype_tupdesc_copy, type, -1);
  const auto report = [&](rows::Row row, int64 count) { rows::add_counted(fcinfo, columns, row, count); };
  const api::Stack stack(view);
  if (api::by_maintaining(stack, PG_GETARG_DATUM(1), report)) return 0;
  pg::call(tuplestore_clear, result.setResult);
  api::by_comparing(*view, stack.has_deferred(), PG_GETARG_DATUM(1), report);
  return 0;
}
