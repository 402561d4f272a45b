#include "operators/window_sweep.hpp"

#include "pg/subtransaction.hpp"

namespace ivm::operators {

void WindowEdits::remove(const WindowChange& change) { before.put(change.old, store::tid_to_number(change.tid)); }

void WindowEdits::write(std::optional<rows::Row> old, const ItemPointerData& tid, rows::Row row) {
  if (old) before.put(*old, kNoTid);
  after.put(row, old ? store::tid_to_number(tid) : kNoTid);
}

bool WindowSweep::run(std::span<WindowChange> changes, WindowEdits& edits) {
  bool prepared = false;
  for (size_t next = 0; next < changes.size();) {
    if (changes[next].kind == WindowChange::Kind::kRelabeled) {
      ++next;
      continue;
    }
    if (!std::exchange(prepared, true)) values_.find_partition_values(changes);
    rows_.start(changes, next);
    sweep(changes[next], edits);
    if (std::exchange(raised_, false) || rows_.overflowed()) return false;
    next = rows_.next_change();
  }
  for (const WindowChange& change : changes) {
    if (change.kind == WindowChange::Kind::kRemoved) {
      edits.remove(change);
    } else if (!change.written) {
      edits.write(change.old, change.tid, change.row);
    }
  }
  return true;
}

// The rows that saw a removed row are among those that see the row before it.
int64 WindowSweep::first_affected(const WindowChange& change) {
  const bool from_before = change.kind == WindowChange::Kind::kRemoved && !functions_.ahead.empty() && rows_.has(-1);
  const int64 changed = from_before ? -1 : 0;
  const bool all = rows_.has(-1) && values_.has_other_partition_values(rows_[-1].row);
  int64 first = changed;
  while (rows_.has(first - 1) && (all || (rows_.has(changed) && values_.sees_ahead(first - 1, changed)))) --first;
  return first;
}

int64 WindowSweep::first_in_frames(int64 row) {
  int64 first = row;
  while (rows_.has(first - 1) && values_.sees_behind(functions_.frames_behind, row, first - 1)) --first;
  return first;
}

void WindowSweep::sweep(const WindowChange& change, WindowEdits& edits) {
  const auto bytes = [&] { return rows_.bytes() + values_.bytes() + carried_.size() * sizeof(rows::Value); };
  int64 first = first_affected(change), horizon = first, forgotten = PG_INT64_MIN;
  values_.start_at(first);
  size_t kept_bytes = bytes();
  for (int64 row = first; rows_.has(row) && !rows_.overflowed() && !raised_; ++row, pg::check_interrupts()) {
    horizon = std::max(horizon, row);
    while (rows_.has(horizon + 1) && values_.sees_ahead(row, horizon + 1)) ++horizon;
    const bool same = values_.advance(row, row_);
    const int64 changed = rows_.last_changed();
    if (same && changed < row && (changed < forgotten || !values_.sees_behind(functions_.behind, row, changed))) break;
    for (const WindowFunctions::Function& function : functions_.carried) carried_.push_back(row_[function.column]);
    ++unfinished_;
    if (bytes() < kept_bytes + pg::work_mem_bytes() / 2) continue;

    // A long sweep is finished in pieces, and keeps only the rows that later ones see.
    finish(std::exchange(first, row + 1), horizon, edits);
    forgotten = std::min(first_in_frames(row), values_.first_needed(row));
    if (changed < forgotten && rows_.has(changed) && values_.sees_behind(functions_.behind, row, changed))
      forgotten = changed;
    rows_.forget_before(forgotten);
    kept_bytes = bytes();
  }
  finish(first, horizon, edits);
}

void WindowSweep::evaluate_frames(const rows::Delta& argument, rows::Consumer consume) {
  if (!frames_->may_raise) return frames_->statement.run(context_, {&argument, 1}, consume);
  // Parallel mode allows no subtransaction.
  raised_ = IsInParallelMode();
  if (raised_) return;
  rows::Delta values;
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kKeep, [&] {
    values = frames_->statement.collect(context_, {&argument, 1});
  });
  if (error == nullptr) return values->for_each(consume);
  frames_->statement.forget_plans();
  if (!pg::is_caused_by_data(*error)) throw pg::Error{error};
  raised_ = true;
}

void WindowSweep::finish(int64 first, int64 horizon, WindowEdits& edits) {
  const int64 end = first + std::exchange(unfinished_, 0);
  const auto write = [&](int64 index, rows::Row from_frames) {
    const WindowRows::Entry& entry = rows_[index];
    row_.assign(entry.row, layout_.shape->width());
    const rows::Value* carried = carried_.data() + (index - first) * functions_.carried.size();
    for (const WindowFunctions::Function& function : functions_.carried) row_.set(function.column, *carried++);
    for (size_t i = 0; frames_ != nullptr && i < frames_->targets.size(); ++i)
      row_.set(frames_->targets[i], from_frames[i]);
    if (entry.change != nullptr) {
      entry.change->written = true;
      const bool added = entry.change->kind == WindowChange::Kind::kAdded;
      edits.write(added ? std::nullopt : std::optional(entry.change->old), entry.tid, row_);
    } else if (!layout_.same_values(entry.row, row_)) {
      edits.write(entry.row, entry.tid, row_);
    }
  };
  const int64 start = first < end ? first_in_frames(first) : first;
  if (frames_ != nullptr && first < end && !rows_.overflowed()) {
    const rows::Delta argument = std::make_shared<rows::Rows>(frames_->argument);
    rows::RowBuffer narrow(frames_->sources.size());
    for (int64 index = start; index <= horizon; ++index) {
      for (size_t i = 0; i < frames_->sources.size(); ++i) narrow.set(i, rows_[index].row[frames_->sources[i]]);
      argument->put(narrow, index);
    }
    evaluate_frames(argument, [&](rows::Row values, int64 index) {
      if (index >= first && index < end) write(index, values);
    });
  }
  for (int64 index = first; frames_ == nullptr && index < end; ++index) write(index, {});
  carried_.clear();
  values_.release_values();
}

}  // namespace ivm::operators
