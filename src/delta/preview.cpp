// ivm.preview: applies a delta in a subtransaction, finds how a view changes, and rolls back.
#include "api/inspect.hpp"
#include "capture/routes.hpp"
#include "catalog/registry.hpp"
#include "delta/apply.hpp"
#include "delta/target.hpp"
#include "maintain/commit.hpp"
#include "maintain/gates.hpp"
#include "read/definition.hpp"

namespace ivm::delta {
namespace {

// Runs `work` in a subtransaction that is rolled back, and returns its error if it had one.
ErrorData* rolled_back(pg::Callback<void()> work) {
  return pg::call([&] {
    MemoryContext const context = CurrentMemoryContext, outer = CurTransactionContext;
    ResourceOwner const owner = CurrentResourceOwner;
    ErrorData* volatile error = nullptr;
    BeginInternalSubTransaction(nullptr);
    MemoryContextSwitchTo(context);
    PG_TRY();
    { pg::entry(work); }
    PG_CATCH();
    {
      MemoryContextSwitchTo(outer);
      error = CopyErrorData();
      FlushErrorState();
    }
    PG_END_TRY();
    RollbackAndReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    return static_cast<ErrorData*>(error);
  });
}

// A view and the views below it, maintained as a commit would, but with nothing counted or passed further up.
class Stack {
 public:
  explicit Stack(const catalog::ViewPtr& top) {
    for (const Oid oid : top->upstream) {
      if (oid != top->oid && catalog::is_incremental(oid)) views_.push_back(catalog::live_view(oid));
    }
    views_.push_back(top);
    if (std::count(views_.begin(), views_.end(), nullptr) > 0) return;
    std::sort(views_.begin(), views_.end(),
              [](const auto& a, const auto& b) { return std::tie(a->depth, a->oid) < std::tie(b->depth, b->oid); });
  }

  // The maintainer reads the latest rows, not those of a transaction's snapshot. It also must know of every write,
  // and a statement that is still running has yet to fire its triggers.
  bool is_sound() const {
    const std::set<Oid>& upstream = views_.back()->upstream;
    return !IsolationUsesXactSnapshot() && std::none_of(upstream.begin(), upstream.end(), AfterTriggerPendingOnRel) &&
           std::all_of(views_.begin(), views_.end(), [](const catalog::ViewPtr& view) {
             return view && view->stores && view->generation == 0 &&
                    !capture::replaced_since_built(view->oid, view->uses.tables);
           });
  }

  bool is_behind() const {
    const std::set<Oid> changed = capture::changed_relations();
    return std::any_of(changed.begin(), changed.end(), [&](Oid oid) { return views_.back()->upstream.contains(oid); });
  }

  // Brings the views up to date, and reports the change of the top one. False if that would take a rebuild.
  bool maintain(pg::Consumer observe) const {
    const pg::LatestSnapshot snapshot;
    capture::seal();
    maintain::reset_lock_budget();
    for (const catalog::ViewPtr& view : views_) {
      for (const Oid table : view->uses.tables) pg::call(LockRelationOid, table, AccessShareLock);
    }
    for (const catalog::ViewPtr& view : views_) {
      pg::call(LockRelationOid, view->oid, RowExclusiveLock);
      if (!is_sound()) return false;
      maintain::Program& program = maintain::Program::of(*view);
      std::optional<std::vector<maintain::Delta>> deltas =
          program.gather([&](const capture::Layout& wanted) { return capture::changes_for(view->oid, wanted); });
      if (!deltas) return false;
      const std::shared_ptr<capture::Routes> above = capture::Routes::of(view->oid);
      const maintain::AsOwner owner(*view);
      program.apply(std::move(*deltas), [&](pg::Row row, int64 weight) {
        view == views_.back() ? observe(row, weight) : above->record(row, weight);
      });
      capture::note_built(view->oid);
      pg::LatestSnapshot::advance();
    }
    return true;
  }

  void forget() const {
    for (const catalog::ViewPtr& view : views_) catalog::forget_view(view->oid);
  }

 private:
  std::vector<catalog::ViewPtr> views_;
};

// Costs what the change costs. Returns false, perhaps after reporting some rows, if it cannot give the answer.
bool by_maintaining(const catalog::ViewPtr& view, Datum delta, pg::Consumer report) {
  const Stack stack(view);
  if (!stack.is_sound()) return false;
  capture::seal();
  const bool behind = stack.is_behind();
  bool applying = false, done = false;
  ErrorData* error = rolled_back([&] {
    // Catching up first takes locks out of the order that rules out deadlocks, so this gives way instead of waiting.
    const pg::WithSettings impatient(behind ? pg::Settings{{"lock_timeout", "10"}} : pg::Settings{});
    if (behind && !stack.maintain([](pg::Row, int64) {})) return;
    applying = true;
    apply(delta);
    applying = false;
    done = stack.maintain(report);
  });
  if (error == nullptr) return done;
  if (!applying) stack.forget();
  // An error of the maintainer may show values that the caller cannot read, or concern only the stored rows.
  const bool gave_way = behind && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE;
  if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION || (applying && !gave_way))
    throw pg::Error{error};
  return false;
}

// Runs the view's query twice under one snapshot, the first time without the commands that applied the delta.
void by_comparing(const catalog::View& view, Datum delta, pg::Consumer report) {
  ErrorData* error = rolled_back([&] {
    pg::call(CommandCounterIncrement);
    const CommandId before = pg::call(GetCurrentCommandId, false);
    apply(delta);
    pg::call(CommandCounterIncrement);
    const pg::ShapePtr shape = read::shape_of(view.oid);
    const maintain::Grouping grouping = maintain::Grouping::rows(*shape, shape->all());
    maintain::Grouper grouper(*shape, grouping);
    const std::string sql = read::definition_sql(view.oid);
    const auto add = [&](int64 weight) {
      read::run_as_owner(view, sql, {}, GetActiveSnapshot(), [&](TupleTableSlot* slot) {
        grouper.add({slot->tts_values, slot->tts_isnull}, weight);
      });
    };
    pg::call([] { PushCopiedSnapshot(GetTransactionSnapshot()); });
    add(1);
    pg::call([] { PushCopiedSnapshot(GetActiveSnapshot()); });
    GetActiveSnapshot()->curcid = before;
    add(-1);
    grouper.drain([&](std::span<maintain::Group> groups) {
      for (const maintain::Group& group : groups) {
        if (group.weight != 0) report(group.key, group.weight);
      }
    });
    pg::call(PopActiveSnapshot);
    pg::call(PopActiveSnapshot);
  });
  if (error != nullptr) throw pg::Error{error};
}

}  // namespace
}  // namespace ivm::delta

IVM_FUNCTION(ivm_preview) {
  using namespace ivm;
  const Oid type = pg::call(get_fn_expr_argtype, fcinfo->flinfo, 0);
  const catalog::ViewPtr view = api::readable_view(delta::relation_of_type(type), true);
  pg::call(InitMaterializedSRF, fcinfo, bits32{0});
  if (PG_ARGISNULL(1)) return 0;
  const auto& result = *reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  const TupleDesc columns = pg::call(lookup_rowtype_tupdesc_copy, type, -1);
  const auto report = [&](pg::Row row, int64 count) {
    pg::call([&] {
      HeapTuple tuple = heap_form_tuple(columns, const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls));
      std::array<Datum, 2> values{HeapTupleGetDatum(tuple), Int64GetDatum(count)};
      std::array<bool, 2> nulls{};
      tuplestore_putvalues(result.setResult, result.setDesc, values.data(), nulls.data());
    });
  };
  if (delta::by_maintaining(view, PG_GETARG_DATUM(1), report)) return 0;
  pg::call(tuplestore_clear, result.setResult);
  delta::by_comparing(*view, PG_GETARG_DATUM(1), report);
  return 0;
}
