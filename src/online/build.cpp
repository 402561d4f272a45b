#include "online/build.hpp"

#include "catalog/registry.hpp"
#include "catalog/triggers.hpp"
#include "catalog/twins.hpp"
#include "maintain/commit_locks.hpp"
#include "maintain/deferred.hpp"
#include "maintain/deposits.hpp"
#include "maintain/twins.hpp"
#include "maintain/wake.hpp"
#include "monitor/progress.hpp"
#include "online/difference.hpp"
#include "online/switch.hpp"
#include "pg/compat.hpp"
#include "pg/patience.hpp"

namespace ivm::online {
namespace {

using monitor::Phase;

// A catch-up with at most this many changed rows counts as short enough for writers to wait for.
constexpr int64 kFewRows = 200;

// Holds the view's build lock across transactions.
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

// Decides when catching up again would no longer shorten the last round, for which writers wait.
class Convergence {
 public:
  // Call it with the backlog of each round. Returns whether that should be the last without locks.
  bool is_reached(int64 rows) {
    constexpr int kMostSetbacks = 3;
    if (rows >= least_) ++setbacks_;
    least_ = std::min(least_, rows);
    return rows <= kFewRows || setbacks_ >= kMostSetbacks;
  }

 private:
  int64 least_ = PG_INT64_MAX;
  int setbacks_ = 0;
};

class Build {
 public:
  Build(pg::Procedure& procedure, Oid view) : procedure_(procedure), view_(view) {}

  void run(pg::Callback<ddl::Definition()> define) {
    const BuildLock lock(view_);
    try {
      drop_earlier_twin();
      procedure_.run([&] { start(define); });
      start_capture();
      repeat_if_partitions_change([&] { twin_->compute(); });
      while (!try_to_finish()) pg::check_interrupts();
    } catch (const pg::Error& error) {
      reword(*error.data, names_);
      tidy_up();
      throw;
    }
    tidy_up();
    analyze();
  }

 private:
  void start(pg::Callback<ddl::Definition()> define) {
    monitor::report_phase(view_, Phase::kComputing);
    pg::call(LockRelationOid, view_, AccessShareLock);
    const ddl::Definition definition = define();
    tables_.merge(catalog::tables_and_children_named_by(view_));
    note_names(view_, names_);
    twin_.emplace(view_, definition, names_);
  }

  void start_capture() {
    std::vector<Oid> sources;
    procedure_.run([&] {
      monitor::report_phase(view_, Phase::kWaitingForWriters);
      sources = catalog::tables_scanned_by(*twin_->load());
    });
    // One table at a time, so that no writer waits while the triggers of many partitions are created.
    for (const Oid source : sources) add_triggers(source);
    outwait_writers_of(sources);
    // A transaction that has attached a partition without seeing the twin has ended by now.
    std::vector<Oid> now;
    procedure_.run([&] { now = catalog::tables_scanned_by(*twin_->load()); });
    if (now != sources) return start_capture();
    for (const Oid source : sources) {
      procedure_.run([&] {
        if (!catalog::is_incremental(source)) return;
        // As when a deferred view is created, the deferred views beneath it are brought up to the present.
        if (catalog::is_deferred(source) && twin_->mode == ddl::Mode::kDeferred) maintain::catch_up(source);
        maintain::settle_now(source);
      });
    }
  }

  void add_triggers(Oid table) {
    const std::vector locks{pg::Lock::on_relation(table, ShareRowExclusiveLock)};
    bool done = false;
    const auto check = [&] {
      pg::call(LockRelationOid, table, AccessShareLock);
      done = !pg::class_row(table) || catalog::is_captured(table);
    };
    procedure_.run(check);
    for (pg::Patience patience; !done;) {
      outwait(locks);
      procedure_.run([&] {
        if (!patience.try_acquire(locks)) return;
        check();
        if (!std::exchange(done, true)) catalog::ensure_triggers(table);
      });
    }
  }

  // It holds no lock and no snapshot meanwhile.
  void outwait(const std::vector<pg::Lock>& locks) {
    procedure_.wait([&] { pg::outwait_holders(locks); });
  }

  void outwait_writers_of(const std::vector<Oid>& relations) {
    std::vector<pg::Lock> locks;
    pg::add_locks_on(relations, ShareLock, locks);
    outwait(locks);
  }

  void repeat_if_partitions_change(pg::Callback<void()> work) {
    while (ErrorData* error = procedure_.attempt(work)) {
      if (error->sqlerrcode != ERRCODE_T_R_SERIALIZATION_FAILURE) throw pg::Error{error};
    }
  }

  void catch_up() {
    Convergence convergence;
    for (int64 rows = PG_INT64_MAX; !convergence.is_reached(rows);) {
      repeat_if_partitions_change([&] {
        monitor::report_phase(view_, Phase::kCatchingUp);
        rows = twin_->backlog().rows;
        twin_->catch_up();
      });
    }
  }

  // Returns false if this must be done again: the view has gained an index or a follower, or has a long reader.
  bool try_to_finish() {
    for (bool complete = false; !complete;) {
      procedure_.run([&] {
        twin_->load();
        twin_->update_indexes(names_);
        complete = twin_->has_all_indexes();
      });
    }
    std::vector<pg::Lock> locks;
    procedure_.run([&] { locks = locks_to_switch(*twin_); });
    monitor::report_phase(view_, Phase::kWaitingToSwitch);
    outwait(locks);
    catch_up();
    bool followed = false;
    procedure_.run([&] {
      twin_->load();
      followed = start_following(view_);
    });
    if (followed) {
      outwait_writers_of({view_});
      procedure_.run([&] { maintain::settle_now(view_); });
    }
    ErrorData* error = procedure_.attempt([&] { compare_and_switch(); });
    if (error != nullptr && error->sqlerrcode != ERRCODE_T_R_SERIALIZATION_FAILURE) throw pg::Error{error};
    return error == nullptr;
  }

  [[noreturn]] static void start_again() { pg::raise(ERRCODE_T_R_SERIALIZATION_FAILURE, "the switch is put off"); }

  void compare_and_switch() {
    twin_->load();
    monitor::report_phase(view_, Phase::kComparing);
    Difference difference(*twin_);
    const auto advance = [&] {
      twin_->catch_up();
      difference.advance();
    };
    for (;;) {
      Convergence convergence;
      int64 rows = 0;
      do {
        monitor::report_phase(view_, Phase::kCatchingUp);
        rows = twin_->backlog().rows;
        advance();
      } while (!convergence.is_reached(rows));
      const std::vector<pg::Lock> locks = locks_to_switch(*twin_);
      if (patience_.try_acquire(locks, [&] { return may_switch(2 * rows + 5 * kFewRows); })) break;
      monitor::report_phase(view_, Phase::kWaitingToSwitch);
      // This transaction has locks on the tables, which others may be queueing for.
      if (!pg::outwait_holders_briefly(locks)) start_again();
    }
    if (!difference.is_complete() || !twin_->has_all_indexes()) start_again();
    advance();
    switch_to(*twin_);
  }

  // Whether the switch would be quick, now that it has its locks.
  bool may_switch(int64 most_rows) const {
    const log::Backlog backlog = twin_->backlog();
    return backlog.rows <= most_rows && !backlog.has_gap && !maintain::is_being_altered(view_) &&
           std::ranges::all_of(locks_to_switch(*twin_), std::mem_fn(&pg::Lock::is_held));
  }

  // Drops this build's twin, or one that an earlier build has left. Returns false if it is busy.
  bool try_drop_twin() {
    const Oid twin = catalog::twin_of(view_);
    std::optional<std::set<Oid>> tables = twin != InvalidOid ? maintain::try_drop_twin(twin) : std::set<Oid>();
    if (tables) tables_.merge(*tables);
    return tables.has_value();
  }

  void drop_earlier_twin() {
    for (std::vector<pg::Lock> locks;; outwait(std::exchange(locks, {}))) {
      procedure_.run([&] {
        if (!try_drop_twin()) maintain::add_locks_on_stores(catalog::twin_of(view_), locks);
      });
      if (locks.empty()) return;
    }
  }

  // A twin that stays busy is left to the worker.
  void tidy_up() {
    constexpr int kAttempts = 8;
    afterwards([&] {
      for (int attempt = 1; !try_drop_twin() && attempt < kAttempts;) ++attempt;
    });
    for (const Oid table : tables_) afterwards([&] { catalog::release_triggers_without_delay(table); });
    afterwards([] {
      for (const Oid relation : log::logged_relations()) maintain::trim_log(relation);
      // Transactions that are still running may log for the twin.
      maintain::wake_worker();
    });
    monitor::end_phases();
  }

  void analyze() {
    afterwards([&] {
      if (pg::call(ConditionalLockRelationOid, view_, ShareUpdateExclusiveLock) && pg::class_row(view_))
        pg::call(pg::analyze_table, view_);
    });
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
  std::optional<Twin> twin_;
  Names names_;
  std::set<Oid> tables_;   // those that may no longer need their triggers
  pg::Patience patience_;  // for the switch
  int cancels_ = 0;
};

}  // namespace

void build(pg::Procedure& procedure, Oid view, pg::Callback<ddl::Definition()> define) {
  Build(procedure, view).run(define);
}

}  // namespace ivm::online
