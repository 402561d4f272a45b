// Reduce: GROUP BY, aggregates, DISTINCT and set operations.
//
// Equation: for each changed group, new state = old state + the group's input delta, and delta = new row - old row.
// State: one row for each group, with its output, its number of input rows and its accumulators.
// Cost: one index lookup and one write for each changed group. A group's input is also read again (a rescan) if it
// loses its min or max, or whenever it changes if it has a holistic aggregate such as string_agg. A percentile or
// a user's aggregate may instead be left incomplete, and is then finished from its source (operators/completion.hpp).
//
// Changes to a group commute, so the only lock is the one on its stored row. The writer that holds that row may also
// rescan the group: every committed change is already in the row, and every other one will be added to it later. If
// nothing needs the new row at once, a writer that finds it busy does not wait: see operators/escrow.hpp.
#include "aggregates/folder.hpp"
#include "operators/completion.hpp"
#include "operators/escrow.hpp"
#include "operators/group_rows.hpp"
#include "operators/key_locks.hpp"
#include "optimize/keys.hpp"
#include "pg/compat.hpp"
#include "plan/layout.hpp"
#include "query/keyed.hpp"

namespace ivm::operators {

namespace {

class Reduce : public Operator {
 public:
  Reduce(Program& program, int position)
      : Operator(program, position),
        op_(*rel_.as<algebra::Reduce>()),
        form_(program, position, stored_shape()),
        keys_(program.shape_of(algebra::columns_of(op_.keys))),
        row_(stored_->width()) {
    algebra::Cols reread;
    for (size_t i = 0; i < op_.aggregates.size(); ++i) {
      if (!optimize::is_rescanned(op_.aggregates[i])) continue;
      reread_.push_back(op_.keys.size() + i);
      reread.push_back(rel_.cols[reread_.back()]);
    }
    add_completions();
    if (program.view.plan.shows_groups_of(position)) showing_.emplace(program, form_);
    if (reread.empty()) return;
    if (program.queries.resumes_rescans(rel_)) requests_ = shape_;
    rescan_.emplace(
        program.view, position, [this](const render::NullKeys& nulls) { return program_.queries.rescan(rel_, nulls); },
        program.shape_of(reread));
  }

  rows::Delta apply(Run& run, std::span<rows::Delta> inputs) override {
    // Cancelling first avoids rescans for rows that were inserted and deleted again.
    const rows::Delta input = rescan_ || !completions_.empty() ? rows::cancel(inputs[0]) : inputs[0];
    const bool settles = program_.settles(run, position_);
    if (!input && !settles) return nullptr;
    rows::Grouper grouper = form_.make_grouper(*form_.input);
    if (input) grouper.add(*input);
    Pass pass(*this, run, store::Storage::Mode::kChange, std::make_shared<rows::Rows>(shape_));
    if (settles) {
      pg::LatestSnapshot::advance();
      const pg::Untracked untracked;
      pass.escrow->add_groups_to(grouper);
    }
    grouper.drain([&](std::span<rows::Group> groups) {
      // Every writer must lock groups in the same order. That is by hash, and then by key, because different keys such
      // as 5 and -5 can have the same hash.
      std::sort(groups.begin(), groups.end(), [&](const auto& a, const auto& b) { return form_.precedes(a, b); });
      for (const rows::Group& group : groups) {
        if (run.damage) return;
        if (settles || has_change(group)) apply_group(pass, group);
      }
    });
    pass.creating.reset();
    if (settles && run.escrow.settle == Settle::kAllGroups) pass.escrow->drop_empty_slots();
    pass.out->netted = pass.stale.by_nulls().empty() && !pass.incomplete && !run.hid_settling;
    finish(pass);
    return rows::or_null(pass.out);
  }

  std::optional<rows::Delta> pending_delta(Run& run, std::span<rows::Delta> inputs,
                                           const std::vector<bool>& outdated) override {
    rows::Grouper grouper = form_.make_grouper(*form_.input);
    if (const rows::Delta input = rows::cancel(inputs[0])) grouper.add(*input);
    Pass pass(*this, run, store::Storage::Mode::kRead, std::make_shared<rows::Rows>(shape_));
    if (program_.settles(run, position_)) pass.escrow->add_groups_to(grouper);
    const bool can_read = std::ranges::count(outdated, true) == 0 && !plan::recomputes_everything(step_);
    bool known = true;
    std::vector<rows::Row> stale;  // the new rows of the groups to rescan
    const pg::Arena memory;
    const auto emit = [&](rows::Row row, int64 /*number*/) {
      pass.out->put(row, 1);
      keep_pending(run, row);
    };
    const auto read_group = [&](const rows::Group& group) {
      const std::optional<Outcome> outcome = revise_pending(pass, group);
      if (!outcome) return;
      if (outcome == Outcome::kKnown) emit(row_, 0);
      known &= outcome == Outcome::kKnown ||
               (outcome != Outcome::kOverdrawn && can_read && memory.size() < pg::work_mem_bytes());
      if (known && outcome == Outcome::kIncomplete) postpone(pass, 0);
      if (!known || outcome != Outcome::kStale) return;
      const pg::Use lasting(memory);
      pass.stale.add(row_, std::ssize(stale));
      stale.push_back(stored_->copy(row_));
    };
    grouper.drain([&](std::span<rows::Group> groups) {
      for (const rows::Group& group : groups) {
        const std::vector<store::Deposit> seen = pass.escrow ? pass.escrow->seen_of(group) : decltype(seen)();
        seen.empty() ? read_group(group) : read_group(pass.escrow->sum(group, seen));
      }
    });
    pass.close();
    if (!known) return std::nullopt;
    if (!stale.empty()) {
      rescan_->run(run.queries, pass.stale, [&](rows::Row values, int64 number) {
        row_.assign(stale[number], stored_->width());
        for (size_t i = 0; i < reread_.size(); ++i) row_.set(reread_[i], values[i]);
        completions_.empty() ? emit(row_, 0) : postpone(pass, 0);
      });
    }
    if (!complete(pass, emit)) return std::nullopt;
    return rows::or_null(pass.out);
  }

  void build(Run& run) override {
    const bool summed = plan::has_subtotals(op_) && !form_.keys_vary_in_image;
    const size_t keys = op_.keys.size(), inputs = form_.input->width();
    // The keys keep their places in the input's row, and the subtotals follow it.
    std::vector<rows::Column> subtotals = keys_->columns(), columns = form_.input->columns();
    for (size_t i = 0; summed && i < op_.aggregates.size(); ++i) {
      for (auto* list : {&subtotals, &columns}) list->insert(list->end(), {shape_->columns()[keys + i], {INT8OID}});
    }
    const rows::Shape shape(std::move(columns));
    rows::RowBuffer row(shape.width());
    for (const size_t column : shape.all()) row.set(column, rows::Value());
    rows::Grouper grouper = form_.make_grouper(shape, summed ? std::optional(inputs) : std::nullopt);
    // An aggregate without GROUP BY has one group even if it has no input rows.
    if (op_.scalar) grouper.add(row, 0);
    if (summed) {
      statement(program_.queries.subtotals(rel_), rows::make_shape(std::move(subtotals)))
          .run(run.queries, {}, [&](rows::Row own, int64 rows) {
            for (size_t i = 0; i < keys; ++i) row.set(form_.key_columns[i], own[i]);
            for (size_t i = 0; i < 2 * op_.aggregates.size(); ++i) row.set(inputs + i, own[keys + i]);
            if (rows > 0) grouper.add(row, rows);
          });
    } else {
      all_input().run(run.queries, {}, [&](rows::Row own, int64 weight) { grouper.add(own, weight); });
    }
    if (showing_) run.shown_rows = std::make_shared<rows::Rows>(showing_->shape);
    Pass pass(*this, run, holistic_ ? store::Storage::Mode::kChange : store::Storage::Mode::kLoad, nullptr);
    if (pass.escrow) pass.escrow->note_all_removed();
    grouper.drain([&](std::span<rows::Group> groups) {
      for (const rows::Group& group : groups) write(pass, group, std::nullopt, nullptr);
    });
    finish(pass);
  }

  void validate() override {
    all_input().validate({});
    if (rescan_) rescan_->validate(requests_);
    for (const auto& completion : completions_) completion->validate();
  }

 private:
  enum class Outcome {
    kKnown,
    kIncomplete,  // some aggregate needs its Completion
    kStale,       // the group's input must be read again, and it may be incomplete too
    kOverdrawn,   // the change removes something that the group does not have, so the view is damaged
  };

  // Whether it is known in advance that the group's input will be read again.
  enum class Rescan { kIfNeeded, kCertain };

  // One try to write a group. If it fails, `rival` may say which transaction is in the way.
  struct Attempt {
    bool done = false;
    TransactionId rival = InvalidTransactionId;
  };

  struct Pass {
    // `delta` is null for a build.
    Pass(Reduce& owner, Run& own_run, store::Storage::Mode mode, rows::Delta delta)
        : run(own_run),
          groups(owner.form_, owner.showing_ ? &*owner.showing_ : nullptr, mode, delta ? nullptr : run.shown_rows),
          out(std::move(delta)),
          stale(owner.requests_, owner.requests_->width() - owner.keys_->width()) {
      if (!owner.completions_.empty()) owner.make_folders(folders);
      if (owner.has_escrow_) escrow.emplace(owner.form_, owner.deposits_known_, mode);
    }
    void close() {
      groups.close();
      if (escrow) escrow->close();
    }

    Run& run;
    GroupRows groups;
    std::optional<Escrow> escrow;
    rows::Delta out;
    query::KeySet stale;     // groups to rescan, each with the TID of its row
    rows::Delta incomplete;  // the new stored rows of the groups to complete, each with its TID as its weight
    std::list<aggregates::Folder> folders;
    // New groups tend to be consecutive, so the lock is kept until an existing group is met.
    std::optional<CreationLock> creating;
  };

  query::Statement all_input() const {
    return statement(program_.queries.contents(*rel_.inputs[0], rel_.inputs[0]->cols), form_.input);
  }

  void add_completions() {
    size_t next_field = width_ + plan::kGroupState + 1;
    state_columns_.resize(op_.aggregates.size());
    for (size_t i = 0; i < op_.aggregates.size(); ++i) {
      const algebra::Aggregate& aggregate = op_.aggregates[i];
      if (optimize::has_inverse(aggregate) || optimize::is_rescanned(aggregate)) continue;
      const bool fold = aggregate.kind != algebra::Aggregate::Kind::kPercentile;
      form_.specs[i].arguments = program_.shape_of(aggregate.args);
      const size_t value = op_.keys.size() + i, state = plan::has_state_field(aggregate) ? next_field++ : value;
      state_columns_[i] = state;
      completions_.push_back(
          (fold ? make_refolds : make_cursor_walks)({program_, position_, i, value, state}, form_.specs[i]));
    }
  }

  void make_folders(std::list<aggregates::Folder>& folders) {
    for (aggregates::AccumulatorSpec& spec : form_.specs) {
      const auto* fold = algebra::shortcut_of<algebra::Fold>(*spec.aggregate);
      if (fold && spec.arguments) spec.folder = &folders.emplace_back(*fold);
    }
  }

  static bool has_change(const rows::Group& group) { return group.weight != 0 || !GroupChange::of(group).idle(); }

  static void wait_for(Run& run, TransactionId writer) {
    const TimestampTz start = run.profile.now();
    pg::call(XactLockTableWait, writer, nullptr, nullptr, XLTW_None);
    run.profile.add_wait(start);
  }

  // Deals with a busy group without waiting, if that is allowed. Returns whether it has.
  static bool pass_by(Pass& pass, const rows::Group& group) {
    if (!has_change(group)) return pass.run.escrow.settle == Settle::kFreeGroups;
    const bool deposited = pass.escrow && pass.run.escrow.may_deposit && pass.escrow->deposit(group);
    pass.run.deposited |= deposited;
    return deposited;
  }

  // Updates or creates the group's stored row. If another transaction is changing it, makes a deposit, or else waits
  // for that one and tries again.
  void apply_group(Pass& pass, const rows::Group& group) {
    std::optional<CreationLock>& creating = pass.creating;
    if (creating && !creating->covers(group.hash)) creating.emplace(store().table, group.hash);
    for (Attempt attempt; !attempt.done; pg::check_interrupts()) {
      // A dirty snapshot also shows the rows of running transactions, and says whose they are.
      InitDirtySnapshot(dirty_);
      const uint64 finished = creating ? pg::finished_transactions() : 0;
      bool found = false;
      attempt = {};
      pass.groups.find(group, &dirty_, [&](rows::Row stored, ItemPointer tid) {
        found = true;
        attempt.rival = TransactionIdIsValid(dirty_.xmin) ? dirty_.xmin : dirty_.xmax;
        if (!TransactionIdIsValid(attempt.rival)) attempt = settle_and_write(pass, group, stored, tid);
      });
      if (!found && !creating) {
        creating.emplace(store().table, group.hash);
      } else if (!found && finished == pg::finished_transactions()) {
        // The creation lock keeps others from inserting the row. And no transaction has ended during the scan, so the
        // scan cannot have missed a row that was being updated.
        attempt = settle_and_write(pass, group, std::nullopt, nullptr);
      }
      const bool busy = TransactionIdIsValid(attempt.rival);
      if (found || busy) creating.reset();
      if (busy && !(attempt.done = pass_by(pass, group))) wait_for(pass.run, attempt.rival);
    }
  }

  // Adds the group's deposits and its own change to its row, which was free when it was read.
  Attempt settle_and_write(Pass& pass, const rows::Group& group, const std::optional<rows::Row>& stored,
                           ItemPointer tid) {
    if (!pass.escrow || !pass.escrow->may_hold(group)) return {write(pass, group, stored, tid)};
    // Writers that queued for this lock would each find that the row has changed meanwhile, and queue again.
    if (!pass.creating && !pass.creating.emplace(store().table, group.hash, CreationLock::IfBusy::kGiveUp).is_held()) {
      pass.creating.reset();
      if (pass_by(pass, group)) return {true};
      pass.creating.emplace(store().table, group.hash);
    }
    Escrow::Claim claim = pass.escrow->claim(group);
    if (!claim.whole) return {false, claim.rival};
    if (claim.deposits.empty()) return {write(pass, group, stored, tid)};
    if (!write(pass, pass.escrow->sum(group, claim.deposits), stored, tid)) return {};
    if (pass.run.escrow.hides_settling && !pass.run.damage)
      hide_settling(pass, pass.escrow->sum(group, claim.deposits, false), stored);
    pass.escrow->remove(claim.deposits);
    return {true};
  }

  // Takes back from the pass's delta the change that the deposits alone make to a group.
  void hide_settling(Pass& pass, const rows::Group& deposits, const std::optional<rows::Row>& stored) {
    pass.run.hid_settling = true;
    if (stored) pass.out->put(*stored, 1);
    const int64 rows = rows_after(deposits, stored);
    if (rows == 0 && !op_.scalar) return;
    if (revise(deposits, stored, rows, Rescan::kIfNeeded) != Outcome::kKnown) return pass.run.damage.note();
    pass.out->put(row_, -1);
  }

  void keep_pending(Run& run, rows::Row row) const {
    const int64 hash = DatumGetInt64(row.values[width_ + plan::kGroupHash]);
    if (run.earlier != nullptr) run.earlier->groups[store().table].add(*stored_, hash, row);
  }

  // The group's row as a read sees it before the change: as an earlier read has left it, or else as it is stored.
  std::optional<rows::Row> find_pending(Pass& pass, const rows::Group& group) {
    const auto is_it = [&](rows::Row row) { return form_.has_key(group, [&](size_t i) { return row[i]; }); };
    PendingGroups* earlier = pass.run.earlier != nullptr ? &pass.run.earlier->groups[store().table] : nullptr;
    if (earlier != nullptr && earlier->find(*stored_, group.hash, is_it, earlier_row_)) {
      earlier->forget_found();
      const bool is_gone = !op_.scalar && DatumGetInt64(earlier_row_[width_ + plan::kGroupRows].datum) == 0;
      return is_gone ? std::nullopt : std::optional<rows::Row>(earlier_row_);
    }
    std::optional<rows::Row> stored;
    pass.groups.find(group, pg::call(GetActiveSnapshot), [&](rows::Row row, ItemPointer) { stored = row; });
    return stored;
  }

  // For a read: retracts the group's old row, and computes its new one into row_. No value if it has none.
  std::optional<Outcome> revise_pending(Pass& pass, const rows::Group& group) {
    const std::optional<rows::Row> stored = find_pending(pass, group);
    if (stored) pass.out->put(*stored, -1);
    const int64 rows = rows_after(group, stored);
    if (rows != 0 || op_.scalar) return revise(group, stored, rows, Rescan::kIfNeeded);
    // A row without inputs tells later reads that the group is gone.
    for (const size_t i : stored_->all()) row_.set(i, i < op_.keys.size() ? form_.key_of(group, i) : rows::Value());
    row_.set(width_ + plan::kGroupHash, group.hash);
    row_.set(width_ + plan::kGroupRows, rows);
    keep_pending(pass.run, row_);
    return std::nullopt;
  }

  int64 rows_after(const rows::Group& group, const std::optional<rows::Row>& stored) const {
    return group.weight + (stored ? DatumGetInt64(stored->values[width_ + plan::kGroupRows]) : 0);
  }

  // Computes the group's new row into row_.
  Outcome revise(const rows::Group& group, const std::optional<rows::Row>& stored, int64 rows, Rescan rescan) {
    if (rows < 0) return Outcome::kOverdrawn;
    const bool stale = rescan == Rescan::kCertain;
    const GroupChange& change = GroupChange::of(group);
    aggregates::Revision revision{
        stored.has_value(), stored ? rows::contents(stored->values[width_ + plan::kGroupState]) : "", {}, stale};
    const size_t keys = op_.keys.size();
    for (size_t i = 0; i < keys; ++i) row_.set(i, stored ? (*stored)[i] : form_.key_of(group, i));
    if (change.key_images) change.key_images->revise(revision, rows - group.weight, row_);
    for (size_t i = 0; i < op_.aggregates.size(); ++i) {
      const std::optional<size_t> state = state_columns_[i];
      if (state) revision.own_state = stored ? (*stored)[*state] : rows::Value();
      row_.set(keys + i, change.accumulators[i]->revise(revision, stored ? (*stored)[keys + i] : rows::Value()));
      if (state) row_.set(*state, revision.own_state);
      if (revision.overdrawn) return Outcome::kOverdrawn;
    }
    // A rescan replaces all of the group's extremes, so start again and let each of them reset its count.
    if (revision.stale && !stale) return revise(group, stored, rows, Rescan::kCertain);
    row_.set(width_ + plan::kGroupHash, group.hash);
    row_.set(width_ + plan::kGroupRows, rows);
    row_.set(width_ + plan::kGroupState, {rows::make_bytes(revision.new_state), false});
    return stale ? Outcome::kStale : revision.incomplete ? Outcome::kIncomplete : Outcome::kKnown;
  }

  // Returns false if another transaction changed the stored row first.
  bool write(Pass& pass, const rows::Group& group, const std::optional<rows::Row>& stored, ItemPointer tid) {
    const int64 rows = rows_after(group, stored);
    if (rows == 0 && !op_.scalar) {
      if (stored && !pass.groups.remove(tid)) return false;
      if (stored) pass.out->put(*stored, -1);
      return true;
    }
    const Outcome outcome = revise(group, stored, rows, Rescan::kIfNeeded);
    if (outcome == Outcome::kOverdrawn) {
      // The deposits, or a shown group's state, were read after the row, and may be newer.
      if (stored && !pass.groups.is_untouched(tid)) return false;
      pass.run.damage.note();
      return true;
    }
    // A build locks nothing, so it writes an incomplete row only once that is complete.
    if (outcome == Outcome::kIncomplete && !pass.out) return postpone(pass, 0), true;
    const bool known = outcome == Outcome::kKnown;
    const std::optional<ItemPointerData> written = pass.groups.write(tid, row_, group.hash);
    if (!written) return false;
    if (outcome == Outcome::kStale) pass.stale.add(row_, store::tid_to_number(*written));
    if (outcome == Outcome::kIncomplete) postpone(pass, store::tid_to_number(*written));
    if (!pass.out || (stored && known && shape_->same(*stored, row_))) return true;
    if (stored) pass.out->put(*stored, -1);
    if (known) pass.out->put(row_, 1);
    return true;
  }

  // Keeps row_ for complete().
  void postpone(Pass& pass, int64 number) const {
    if (!pass.incomplete) pass.incomplete = std::make_shared<rows::Rows>(stored_);
    pass.incomplete->put(row_, number);
  }

  // Passes on the postponed rows, once they are complete, with their numbers. Returns false if that fails.
  bool complete(Pass& pass, rows::Consumer consume) {
    // Completions keep several copies of a group's state.
    constexpr size_t kCopies = 8;
    if (!pass.incomplete) return true;
    rows::Rows::Reader reader(*pass.incomplete);
    pg::Arena memory;
    for (bool more = true; more; memory.reset()) {
      const pg::Use own(memory);
      OpenGroups groups;
      std::vector<int64> numbers;
      for (rows::Row row{};
           (groups.empty() || kCopies * memory.size() < pg::work_mem_bytes()) && (more = reader.next(row));) {
        groups.emplace_back(stored_->width()).assign(stored_->copy(row), stored_->width());
        numbers.push_back(DatumGetInt64(row.values[stored_->width()]));
      }
      for (const auto& completion : completions_) {
        if (!completion->complete(pass.run, groups)) return false;
      }
      for (size_t i = 0; i < groups.size(); ++i, pg::check_interrupts()) consume(groups[i], numbers[i]);
    }
    return true;
  }

  // Replaces the row that this pass has written with its final form. The number 0 stands for no such row.
  void rewrite(Pass& pass, rows::Row row, int64 number) const {
    const int64 hash = DatumGetInt64(row.values[width_ + plan::kGroupHash]);
    ItemPointerData tid = store::number_to_tid(number);
    if (!pass.groups.write(number != 0 ? &tid : nullptr, row, hash)) return pass.run.damage.note();
    if (pass.out) pass.out->put(row, 1);
  }

  // Rescans the stale groups, completes those that need it, and closes the backing table.
  void finish(Pass& pass) {
    const bool has_stale = !pass.stale.by_nulls().empty();
    if ((!has_stale && !pass.incomplete) || pass.run.damage) return pass.close();
    pg::LatestSnapshot::advance();
    if (has_stale) {
      rescan_->run(pass.run.queries, pass.stale, [&](rows::Row values, int64 number) {
        ItemPointerData tid = store::number_to_tid(number);
        const std::optional<rows::Row> written = pass.groups.fetch(&tid);
        if (!written) return pass.run.damage.note();
        row_.assign(*written, stored_->width());
        for (size_t i = 0; i < reread_.size(); ++i) row_.set(reread_[i], values[i]);
        completions_.empty() ? rewrite(pass, row_, number) : postpone(pass, number);
        if (pass.out) ++pass.run.tally[monitor::kRescans];
      });
    }
    if (!complete(pass, [&](rows::Row row, int64 number) { rewrite(pass, row, number); })) pass.run.damage.note();
    pass.close();
  }

  const algebra::Reduce& op_;
  GroupForm form_;
  const rows::ShapePtr keys_, stored_ = form_.stored;
  rows::ShapePtr requests_ = keys_;  // the leading columns of a stored row that a rescan takes
  const size_t width_ = form_.width;
  std::vector<size_t> reread_;  // the columns that a rescan returns
  std::optional<query::KeyedStatement> rescan_;
  std::vector<std::unique_ptr<Completion>> completions_;
  std::vector<std::optional<size_t>> state_columns_;  // for each aggregate that has a Completion
  const bool holistic_ = step_.strategy == plan::Strategy::kRecomputeGroups;
  const bool has_escrow_ = program_.view.label.escrow.contains(position_);
  Escrow::Knowledge deposits_known_;
  std::optional<Showing> showing_;
  rows::RowBuffer row_, earlier_row_{stored_->width()};
  SnapshotData dirty_{};
};

}  // namespace

std::unique_ptr<Operator> make_reduce(Program& program, int position) {
  return std::make_unique<Reduce>(program, position);
}

}  // namespace ivm::operators
