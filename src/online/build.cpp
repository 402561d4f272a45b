#include "online/build.hpp"

#include "catalog/triggers.hpp"
#include "catalog/twins.hpp"
#include "maintain/deferred.hpp"
#include "maintain/twins.hpp"
#include "maintain/wake.hpp"
#include "monitor/progress.hpp"
#include "online/above.hpp"
#include "online/finish.hpp"
#include "online/start.hpp"
#include "pg/compat.hpp"

namespace ivm::online {
namespace {

// Holds a view's build lock across transactions.
class BuildLock {
 public:
  explicit BuildLock(Oid view) : tag_(catalog::build_lock(view)) {
    pg::call(LockAcquire, &tag_, ExclusiveLock, /*sessionLock=*/true, /*dontWait=*/false);
  }
  BuildLock(const BuildLock&) = delete;
  ~BuildLock() { LockRelease(&tag_, ExclusiveLock, /*sessionLock=*/true); }

 private:
  LOCKTAG tag_;
};

void analyze_if_free(Oid relation) {
  if (!pg::call(ConditionalLockRelationOid, relation, ShareUpdateExclusiveLock) || !pg::class_row(relation)) return;
  const pg::AsRole owner(pg::class_row(relation).value().relowner);
  pg::call(pg::analyze_table, relation);
}

class Build {
 public:
  Build(pg::Procedure& procedure, Oid view) : procedure_(procedure), view_(view) {}

  void run(pg::Callback<ddl::Definition()> define) {
    claim(view_);
    try {
      drop_twin_of(view_);
      procedure_.run([&] { create_twin(define); });
      capture_and_compute(procedure_, twins_.front());
      while (!try_to_finish()) pg::check_interrupts();
    } catch (const pg::Error& error) {
      reword(*error.data, names_);
      tidy_up();
      throw;
    }
    tidy_up();
    for (const Twin& twin : twins_) afterwards([&] { analyze_if_free(twin.view); });
  }

 private:
  void claim(Oid view) {
    procedure_.wait([&] { claimed_.try_emplace(view, view); });
  }

  void create_twin(pg::Callback<ddl::Definition()> define) {
    monitor::report_phase(view_, monitor::Phase::kComputing);
    pg::call(LockRelationOid, view_, AccessShareLock);
    const ddl::Definition definition = define();
    tables_.merge(catalog::tables_and_children_named_by(view_));
    note_names(view_, names_);
    twins_.emplace_back(view_, definition, twins_, names_);
  }

  bool try_to_finish() {
    using enum Finish::LargeDifference;
    try {
      const Finish::Result result = finish_.attempt(may_have_twins_above_ ? kStops : kIsApplied);
      if (result == Finish::Result::kSwitched) return true;
      if (result == Finish::Result::kTooLarge && twins_.size() == 1) add_twins_above();
      if (have_views_above_changed()) drop_twins_above();
    } catch (const pg::Error& error) {
      if (!recover_from(*error.data)) throw;
    }
    return false;
  }

  // Each is computed before the next is created, because a plan is chosen by the rows beneath it.
  void add_twins_above() {
    std::vector<Oid> views;
    procedure_.run([&] {
      for (const auto& [order, view] : immediate_views_above(view_)) views.push_back(view->oid);
      if (!views.empty()) announce(views);
    });
    above_ = {views.begin(), views.end()};
    for (const Oid view : views) {
      claim(view);
      drop_twin_of(view);
      procedure_.run([&] { analyze_if_free(twins_.back().oid); });
      bool added = false;
      procedure_.run([&] { added = add_twin_above(view, twins_, names_); });
      if (!added) return drop_twins_above();
      capture_and_compute(procedure_, twins_.back());
    }
  }

  void announce(const std::vector<Oid>& views) const {
    std::string list;
    for (const Oid view : views) list += (list.empty() ? "" : ", ") + pg::relation_label(view);
    pg::notify(NOTICE, "the views above " + pg::relation_label(view_) + " are built online too: " + list,
               "Applying the difference to them would make writers wait. To apply it anyway, raise "
               "ivm.max_switch_rows.");
  }

  // What others do to a view above does not end the build. Nor does a view that cannot have a twin, for example because
  // its owner may not create one. Returns false if the error has another cause.
  bool recover_from(ErrorData& error) {
    if (above_.empty() || error.sqlerrcode == ERRCODE_QUERY_CANCELED) return false;
    if (error.sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED && !have_views_above_changed()) {
      if (error.sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED && error.sqlerrcode != ERRCODE_INSUFFICIENT_PRIVILEGE)
        return false;
      reword(error, names_);
      pg::notify(NOTICE, std::string("writers will wait while the views above apply the difference: ") + error.message);
      may_have_twins_above_ = false;
    }
    drop_twins_above();
    return true;
  }

  bool have_views_above_changed() {
    bool changed = false;
    if (!above_.empty()) procedure_.run([&] { changed = !is_unchanged(above_, twins_); });
    return changed;
  }

  // The next attempt makes new ones if it needs them.
  void drop_twins_above() {
    twins_.erase(std::next(twins_.begin()), twins_.end());
    for (const Oid view : std::exchange(above_, {})) {
      if (claimed_.contains(view)) drop_twin_of(view);
      claimed_.erase(view);
    }
    procedure_.run([&] {
      if (twins_.front().is_intact()) twins_.front().take_back_rights();
    });
  }

  // The twin may be one that an earlier build has left. Returns false if it is busy.
  bool try_drop_twin_of(Oid view) {
    const Oid twin = catalog::twin_of(view);
    std::optional<std::set<Oid>> tables = twin != InvalidOid ? maintain::try_drop_twin(twin) : std::set<Oid>();
    if (tables) tables_.merge(*tables);
    return tables.has_value();
  }

  void drop_twin_of(Oid view) {
    for (std::vector<pg::Lock> locks;; outwait(procedure_, std::exchange(locks, {}))) {
      procedure_.run([&] {
        if (!try_drop_twin_of(view)) locks = maintain::locks_to_drop(catalog::twin_of(view));
      });
      if (locks.empty()) return;
    }
  }

  // A twin that stays busy is left to the worker.
  void tidy_up() {
    constexpr int kAttempts = 8;
    for (const auto& entry : claimed_) {
      afterwards([&] {
        for (int attempt = 1; !try_drop_twin_of(entry.first) && attempt < kAttempts;) ++attempt;
      });
    }
    for (const Oid table : tables_) afterwards([&] { catalog::release_triggers_without_delay(table); });
    afterwards([] {
      maintain::trim_all_logs();
      // Transactions that are still running may log for the twin.
      maintain::wake_worker();
    });
    monitor::end_phases();
  }

  // The outcome of the build is settled, so a failure is only a warning. One cancel is ignored, because the server
  // signals each twice, and the second signal can arrive late. Another cancel ends all such work.
  void afterwards(pg::Callback<void()> work) {
    while (cancels_ < 2) {
      const ErrorData* error = procedure_.attempt(work);
      if (error == nullptr) return;
      if (error->sqlerrcode == ERRCODE_QUERY_CANCELED && ++cancels_ < 2) continue;
      return pg::notify(WARNING, std::string("could not tidy up after the build: ") + error->message);
    }
  }

  pg::Procedure& procedure_;
  const Oid view_;
  std::map<Oid, BuildLock> claimed_;
  std::set<Oid> above_;  // the views above that have a twin, or are about to get one
  Twins twins_;
  Names names_;
  Finish finish_{procedure_, twins_, names_};
  bool may_have_twins_above_ = true;
  std::set<Oid> tables_;  // those that may no longer need their triggers
  int cancels_ = 0;
};

}  // namespace

void build(pg::Procedure& procedure, Oid view, pg::Callback<ddl::Definition()> define) {
  Build(procedure, view).run(define);
}

}  // namespace ivm::online
