// Reduce: GROUP BY, aggregates, DISTINCT and set operations.
//
// Equation: for each changed group, new state = old state + the group's input delta, and delta = new row - old row.
// State: one row for each group, with its output, its number of input rows and its accumulators.
// Cost: one index lookup and one write for each changed group. A group's input is also read again (a rescan) if it
// loses its min or max, or whenever it changes if it has a holistic aggregate such as string_agg. A percentile or
// a user's aggregate may instead be left incomplete, and is then finished from its source (operators/completion.hpp).
//
// Changes to a group commute, so the only lock is the one on its stored row. The writer that holds that row may also
// rescan the group: every committed change is already in the row, and every other one will be added to it later.
#include "aggregates/folder.hpp"
#include "aggregates/key_images.hpp"
#include "operators/completion.hpp"
#include "operators/key_locks.hpp"
#include "operators/program.hpp"
#include "optimize/keys.hpp"
#include "pg/compat.hpp"
#include "plan/layout.hpp"
#include "query/keyed.hpp"
#include "store/storage.hpp"

namespace ivm::operators {

namespace {

constexpr size_t kBytesPerAllocation = 32;

// The change to one group, gathered from the input delta before the stored row is read.
struct GroupChange : rows::Summary {
  void add(rows::Row row, int64 weight) override {
    if (subtotals) {
      for (size_t i = 0, column = *subtotals; i < accumulators.size(); ++i, column += 2)
        accumulators[i]->add_subtotal(row[column], DatumGetInt64(row.values[column + 1]));
    } else {
      for (const auto& accumulator : accumulators) accumulator->add(row, weight);
      if (key_images) key_images->add(row, weight);
    }
    bytes = sizeof *this + (key_images ? key_images->bytes() : 0);
    for (const auto& accumulator : accumulators) bytes += accumulator->bytes;
  }
  bool idle() const {
    return (!key_images || key_images->idle()) &&
           std::all_of(accumulators.begin(), accumulators.end(), [](const auto& a) { return a->idle(); });
  }
  std::vector<std::unique_ptr<aggregates::Accumulator>> accumulators;
  std::unique_ptr<aggregates::KeyImages> key_images;
  std::optional<size_t> subtotals;  // set if the rows hold subtotals instead of values: their first column
};

class Reduce : public Operator {
 public:
  Reduce(Program& program, int position)
      : Operator(program, position),
        op_(*rel_.as<algebra::Reduce>()),
        input_(program.shape_of(rel_.inputs[0]->cols)),
        keys_(program.shape_of(algebra::columns_of(op_.keys))),
        stored_(stored_shape()),
        grouping_(query::grouping_of(rel_)),
        width_(shape_->width()),
        row_(stored_->width()) {
    for (const auto& [column, sameness] : grouping_.compared) {
      key_columns_.push_back(column);
      keys_vary_in_image_ |= sameness == rows::Sameness::kEquality && !input_->codec(column).exact();
    }
    algebra::Cols reread;
    for (size_t i = 0; i < op_.aggregates.size(); ++i) {
      const algebra::Aggregate& aggregate = op_.aggregates[i];
      aggregates::AccumulatorSpec spec{aggregate.kind, {}, input_.get(), InvalidOid, aggregate.call.type->oid};
      for (const algebra::Col arg : aggregate.args) spec.args.push_back(algebra::position(rel_.inputs[0]->cols, arg));
      if (!spec.args.empty()) spec.argument_type = pg::call(getBaseType, input_->columns()[spec.args[0]].type);
      spec.aggregate = &aggregate;
      if (aggregate.filter != 0) spec.filter = algebra::position(rel_.inputs[0]->cols, aggregate.filter);
      specs_.push_back(std::move(spec));
      if (!optimize::is_rescanned(aggregate)) continue;
      reread_.push_back(op_.keys.size() + i);
      reread.push_back(rel_.cols[reread_.back()]);
    }
    add_completions();
    if (reread.empty()) return;
    rescan_.emplace(
        program.view, position, [this](const render::NullKeys& nulls) { return program_.queries.rescan(rel_, nulls); },
        program.shape_of(reread));
  }

  rows::Delta apply(Run& run, std::span<rows::Delta> inputs) override {
    // Cancelling first avoids rescans for rows that were inserted and deleted again.
    const rows::Delta input = rescan_ || !completions_.empty() ? rows::cancel(inputs[0]) : inputs[0];
    if (!input) return nullptr;
    rows::Grouper grouper = make_grouper(*input_);
    grouper.add(*input);
    Pass pass(*this, run, store::Storage::Mode::kChange, std::make_shared<rows::Rows>(shape_));
    grouper.drain([&](std::span<rows::Group> groups) {
      // Every writer must lock groups in the same order. That is by hash, and then by key, because different keys such
      // as 5 and -5 can have the same hash.
      std::sort(groups.begin(), groups.end(),
                [&](const rows::Group& a, const rows::Group& b) { return precedes(a.key, b.key); });
      for (const rows::Group& group : groups) {
        if (run.damage) return;
        if (group.weight != 0 || !change_of(group).idle()) apply_group(pass, group);
      }
    });
    pass.creating.reset();
    pass.out->netted = pass.stale.by_nulls().empty() && !pass.incomplete;
    finish(pass);
    return rows::or_null(pass.out);
  }

  std::optional<rows::Delta> pending_delta(Run& run, std::span<rows::Delta> inputs,
                                           const std::vector<bool>& outdated) override {
    rows::Grouper grouper = make_grouper(*input_);
    if (const rows::Delta input = rows::cancel(inputs[0])) grouper.add(*input);
    Pass pass(*this, run, store::Storage::Mode::kRead, std::make_shared<rows::Rows>(shape_));
    const bool can_read = std::ranges::count(outdated, true) == 0 && !plan::recomputes_everything(step_);
    bool known = true;
    std::vector<rows::Row> stale;  // the new rows of the groups to rescan
    const pg::Arena memory;
    grouper.drain([&](std::span<rows::Group> groups) {
      for (const rows::Group& group : groups) {
        std::optional<rows::Row> stored;
        find(pass, group, pg::call(GetActiveSnapshot), [&](rows::Row row, ItemPointer) { stored = row; });
        if (stored) pass.out->put(*stored, -1);
        const int64 rows = rows_after(group, stored);
        if (rows == 0 && !op_.scalar) continue;
        const Outcome outcome = rows < 0 ? Outcome::kOverdrawn : revise(group, stored, rows, Rescan::kIfNeeded);
        if (outcome == Outcome::kKnown) pass.out->put(row_, 1);
        known &= outcome == Outcome::kKnown ||
                 (outcome != Outcome::kOverdrawn && can_read && memory.size() < pg::work_mem_bytes());
        if (known && outcome == Outcome::kIncomplete) postpone(pass, 0);
        if (!known || outcome != Outcome::kStale) continue;
        const pg::Use lasting(memory);
        pass.stale.add(row_, std::ssize(stale));
        stale.push_back(stored_->copy(row_));
      }
    });
    pass.storage.close();
    if (!known) return std::nullopt;
    const auto emit = [&](rows::Row row, int64 /*number*/) { pass.out->put(row, 1); };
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
    const bool summed = plan::has_subtotals(op_) && !keys_vary_in_image_;
    // The keys keep their places in the input's row, and the subtotals follow it.
    std::vector<rows::Column> subtotals = keys_->columns(), columns = input_->columns();
    for (size_t i = 0; summed && i < specs_.size(); ++i) {
      for (auto* list : {&subtotals, &columns})
        list->insert(list->end(), {shape_->columns()[key_columns_.size() + i], {INT8OID}});
    }
    const rows::Shape shape(std::move(columns));
    rows::RowBuffer row(shape.width());
    for (const size_t column : shape.all()) row.set(column, rows::Value());
    rows::Grouper grouper = make_grouper(shape, summed ? std::optional(input_->width()) : std::nullopt);
    // An aggregate without GROUP BY has one group even if it has no input rows.
    if (op_.scalar) grouper.add(row, 0);
    if (summed) {
      const size_t keys = key_columns_.size();
      statement(program_.queries.subtotals(rel_), rows::make_shape(std::move(subtotals)))
          .run(run.queries, {}, [&](rows::Row own, int64 rows) {
            for (size_t i = 0; i < keys; ++i) row.set(key_columns_[i], own[i]);
            for (size_t i = 0; i < 2 * specs_.size(); ++i) row.set(input_->width() + i, own[keys + i]);
            if (rows > 0) grouper.add(row, rows);
          });
    } else {
      statement(program_.queries.contents(*rel_.inputs[0], rel_.inputs[0]->cols), input_)
          .run(run.queries, {}, [&](rows::Row own, int64 weight) { grouper.add(own, weight); });
    }
    Pass pass(*this, run, holistic_ ? store::Storage::Mode::kChange : store::Storage::Mode::kLoad, nullptr);
    grouper.drain([&](std::span<rows::Group> groups) {
      for (const rows::Group& group : groups) write(pass, group, std::nullopt, nullptr);
    });
    finish(pass);
  }

  void validate() override {
    statement(program_.queries.contents(*rel_.inputs[0], rel_.inputs[0]->cols), input_).validate({});
    if (rescan_) rescan_->validate(keys_);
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

  struct Pass {
    Pass(Reduce& owner, Run& own_run, store::Storage::Mode mode, rows::Delta delta)
        : run(own_run), storage(owner.store(), *owner.stored_, mode), out(std::move(delta)), stale(owner.keys_) {
      if (!owner.completions_.empty()) owner.make_folders(folders);
    }
    Run& run;
    store::Storage storage;
    rows::Delta out;
    query::KeySet stale;     // groups to rescan, each with the TID of its row
    rows::Delta incomplete;  // the new stored rows of the groups to complete, each with its TID as its weight
    std::list<aggregates::Folder> folders;
    // New groups tend to be consecutive, so the lock is kept until an existing group is met.
    std::optional<CreationLock> creating;
  };

  void add_completions() {
    size_t next_field = width_ + plan::kGroupState + 1;
    state_columns_.resize(specs_.size());
    for (size_t i = 0; i < specs_.size(); ++i) {
      const algebra::Aggregate& aggregate = op_.aggregates[i];
      if (optimize::has_inverse(aggregate) || optimize::is_rescanned(aggregate)) continue;
      const bool fold = aggregate.kind != algebra::Aggregate::Kind::kPercentile;
      specs_[i].arguments = program_.shape_of(aggregate.args);
      const size_t value = op_.keys.size() + i, state = plan::has_state_field(aggregate) ? next_field++ : value;
      state_columns_[i] = state;
      completions_.push_back(
          (fold ? make_refolds : make_cursor_walks)({program_, position_, i, value, state}, specs_[i]));
    }
  }

  void make_folders(std::list<aggregates::Folder>& folders) {
    for (aggregates::AccumulatorSpec& spec : specs_) {
      const auto* fold = algebra::shortcut_of<algebra::Fold>(*spec.aggregate);
      if (fold && spec.arguments) spec.folder = &folders.emplace_back(*fold);
    }
  }

  static const GroupChange& change_of(const rows::Group& group) {
    return static_cast<const GroupChange&>(*group.summary);
  }

  rows::Grouper make_grouper(const rows::Shape& shape, std::optional<size_t> subtotals = std::nullopt) const {
    const auto summarize = [this, subtotals](rows::Row key) {
      auto change = std::make_unique<GroupChange>();
      change->subtotals = subtotals;
      change->accumulators.reserve(specs_.size());
      for (const aggregates::AccumulatorSpec& spec : specs_)
        change->accumulators.push_back(aggregates::make_accumulator(spec));
      if (keys_vary_in_image_) change->key_images = std::make_unique<aggregates::KeyImages>(*input_, key_columns_, key);
      return change;
    };
    return {shape, grouping_, summarize, (specs_.size() + 1) * kBytesPerAllocation};
  }

  bool precedes(rows::Row a, rows::Row b) const {
    for (const size_t column : grouping_.hashed) {
      if (const int order = input_->codec(column).order(a[column], b[column]); order != 0) return order < 0;
    }
    return false;
  }

  bool is_row_of(const rows::Group& group, rows::Row stored) const {
    for (size_t i = 0; i < key_columns_.size(); ++i) {
      if (!input_->same(key_columns_[i], group.key[key_columns_[i]], stored[i], grouping_.compared[i].second))
        return false;
    }
    return true;
  }

  // Calls `visit` with the group's stored row, if it has one.
  void find(Pass& pass, const rows::Group& group, Snapshot snapshot,
            pg::Callback<void(rows::Row, ItemPointer)> visit) const {
    const auto key = [&](size_t i) { return group.key[key_columns_[i]]; };
    pass.storage.probe(group.hash, key, snapshot, [&](rows::Row stored, ItemPointer tid) {
      if (!is_row_of(group, stored)) return true;
      visit(stored, tid);
      return false;
    });
  }

  static void wait_for(Run& run, TransactionId writer) {
    const TimestampTz start = run.profile.now();
    pg::call(XactLockTableWait, writer, nullptr, nullptr, XLTW_None);
    run.profile.add_wait(start);
  }

  // Updates or creates the group's stored row. If another transaction is changing it, waits for that one and tries
  // again.
  void apply_group(Pass& pass, const rows::Group& group) {
    std::optional<CreationLock>& creating = pass.creating;
    if (creating && !creating->covers(group.hash)) creating.emplace(store().table, group.hash);
    for (bool done = false; !done; pg::check_interrupts()) {
      // A dirty snapshot also shows the rows of running transactions, and says whose they are.
      InitDirtySnapshot(dirty_);
      const uint64 finished = creating ? pg::finished_transactions() : 0;
      bool found = false;
      TransactionId other = InvalidTransactionId;
      find(pass, group, &dirty_, [&](rows::Row stored, ItemPointer tid) {
        found = true;
        other = TransactionIdIsValid(dirty_.xmin) ? dirty_.xmin : dirty_.xmax;
        done = !TransactionIdIsValid(other) && write(pass, group, stored, tid);
      });
      if (found) {
        creating.reset();
        if (TransactionIdIsValid(other)) wait_for(pass.run, other);
      } else if (!creating) {
        creating.emplace(store().table, group.hash);
      } else if (finished == pg::finished_transactions()) {
        // The creation lock keeps others from inserting the row. And no transaction has ended during the scan, so the
        // scan cannot have missed a row that was being updated.
        done = write(pass, group, std::nullopt, nullptr);
      }
    }
  }

  int64 rows_after(const rows::Group& group, const std::optional<rows::Row>& stored) const {
    return group.weight + (stored ? DatumGetInt64(stored->values[width_ + plan::kGroupRows]) : 0);
  }

  // Computes the group's new row into row_.
  Outcome revise(const rows::Group& group, const std::optional<rows::Row>& stored, int64 rows, Rescan rescan) {
    const bool stale = rescan == Rescan::kCertain;
    const GroupChange& change = change_of(group);
    aggregates::Revision revision{
        stored.has_value(), stored ? rows::contents(stored->values[width_ + plan::kGroupState]) : "", {}, stale};
    const size_t keys = key_columns_.size();
    for (size_t i = 0; i < keys; ++i) row_.set(i, stored ? (*stored)[i] : group.key[key_columns_[i]]);
    if (change.key_images) change.key_images->revise(revision, rows - group.weight, row_);
    for (size_t i = 0; i < specs_.size(); ++i) {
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
      if (stored && !pass.storage.remove(tid)) return false;
      if (stored) pass.out->put(*stored, -1);
      return true;
    }
    const Outcome outcome = rows < 0 ? Outcome::kOverdrawn : revise(group, stored, rows, Rescan::kIfNeeded);
    if (outcome == Outcome::kOverdrawn) {
      pass.run.damage.note();
      return true;
    }
    // A build locks nothing, so it writes an incomplete row only once that is complete.
    if (outcome == Outcome::kIncomplete && !pass.out) return postpone(pass, 0), true;
    const bool known = outcome == Outcome::kKnown;
    const std::optional<ItemPointerData> written =
        stored ? pass.storage.update(tid, row_, group.hash) : pass.storage.insert(row_, group.hash);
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
    if (number == 0) {
      pass.storage.insert(row, hash);
    } else if (!pass.storage.update(&tid, row, hash)) {
      return pass.run.damage.note();
    }
    if (pass.out) pass.out->put(row, 1);
  }

  // Rescans the stale groups, completes those that need it, and closes the backing table.
  void finish(Pass& pass) {
    const bool has_stale = !pass.stale.by_nulls().empty();
    if ((!has_stale && !pass.incomplete) || pass.run.damage) return pass.storage.close();
    pg::LatestSnapshot::advance();
    if (has_stale) {
      rescan_->run(pass.run.queries, pass.stale, [&](rows::Row values, int64 number) {
        ItemPointerData tid = store::number_to_tid(number);
        const std::optional<rows::Row> written = pass.storage.fetch(&tid);
        if (!written) return pass.run.damage.note();
        row_.assign(*written, stored_->width());
        for (size_t i = 0; i < reread_.size(); ++i) row_.set(reread_[i], values[i]);
        completions_.empty() ? rewrite(pass, row_, number) : postpone(pass, number);
        if (pass.out) ++pass.run.tally[monitor::kRescans];
      });
    }
    if (!complete(pass, [&](rows::Row row, int64 number) { rewrite(pass, row, number); })) pass.run.damage.note();
    pass.storage.close();
  }

  const algebra::Reduce& op_;
  const rows::ShapePtr input_, keys_, stored_;
  const rows::Grouping grouping_;
  const size_t width_;
  std::vector<size_t> key_columns_;
  std::vector<aggregates::AccumulatorSpec> specs_;
  std::vector<size_t> reread_;  // the columns that a rescan returns
  std::optional<query::KeyedStatement> rescan_;
  std::vector<std::unique_ptr<Completion>> completions_;
  std::vector<std::optional<size_t>> state_columns_;  // for each aggregate that has a Completion
  const bool holistic_ = step_.strategy == plan::Strategy::kRecomputeGroups;
  bool keys_vary_in_image_ = false;
  rows::RowBuffer row_;
  SnapshotData dirty_{};
};

}  // namespace

std::unique_ptr<Operator> make_reduce(Program& program, int position) {
  return std::make_unique<Reduce>(program, position);
}

}  // namespace ivm::operators
