#include "operators/window_rows.hpp"

namespace ivm::operators {

WindowRows::WindowRows(const WindowLayout& layout, Relation table, Oid index)
    : layout_(layout),
      ahead_{{table, index, layout.order, ForwardScanDirection}, 1},
      behind_{{table, index, layout.order, BackwardScanDirection}, -1} {}

void WindowRows::close() {
  ahead_.scan.close();
  behind_.scan.close();
}

void WindowRows::visit_partition(store::OrderedScan& scan, rows::Row member, WindowChanges::Visitor visit) const {
  pg::Arena scratch;
  const pg::Use per_row(scratch);
  for (; const std::optional<rows::Row> row = scan.next(); scratch.reset()) {
    if (layout_.same_partition(member, *row) && !visit(*row, scan.tid())) return;
  }
}

void WindowRows::for_each_stored(rows::Row member, int64 part, WindowChanges::Visitor visit) {
  ahead_.scan.start(part, std::nullopt);
  visit_partition(ahead_.scan, member, visit);
}

void WindowRows::for_each_before(rows::Row place, WindowChanges::Visitor visit) {
  behind_.scan.start(layout_.number(place, plan::kWindowPart), place);
  visit_partition(behind_.scan, place, visit);
}

void WindowRows::start(std::span<WindowChange> changes, size_t first) {
  changes_ = changes;
  entries_.clear();
  memory_->reset();
  begin_ = last_changed_ = 0;
  overflowed_ = false;
  const bool at_end = first == changes.size();
  for (Side* side : {&ahead_, &behind_}) {
    side->scan.start(layout_.number(changes[0].row, plan::kWindowPart),
                     at_end ? std::nullopt : std::optional(changes[first].row));
    side->stored.reset();
    side->scanned = side->finished = false;
  }
  ahead_.finished = at_end;
  ahead_.change = static_cast<int64>(first);
  behind_.change = ahead_.change - 1;
  // An added row takes its arrival from the row before it.
  has(-1);
  has(0);
}

// Other partitions may have the same hash.
void WindowRows::peek(Side& side) const {
  while (!side.stored && !side.scanned) {
    side.stored = side.scan.next();
    side.scanned = !side.stored;
    if (side.stored && !layout_.same_partition(changes_[0].row, *side.stored)) side.stored.reset();
  }
}

bool WindowRows::read(Side& side) {
  if (side.finished) return false;
  overflowed_ |= bytes() > std::max(get_hash_memory_limit(), 2 * pg::work_mem_bytes());
  const pg::Use own(*memory_);
  for (; !overflowed_; pg::check_interrupts()) {
    peek(side);
    WindowChange* change = side.change >= 0 && side.change < std::ssize(changes_) ? &changes_[side.change] : nullptr;
    if (!side.stored && change == nullptr) break;
    const int sign = !side.stored        ? 1
                     : change == nullptr ? -1
                                         : side.step * layout_.compare(*side.stored, change->row, layout_.order.size());
    if (sign < 0) append(side, layout_.shape->copy(*side.stored), side.scan.tid(), nullptr);
    if (sign <= 0) side.stored.reset();
    if (sign < 0) return true;
    side.change += side.step;
    if (side.step > 0 && change->kind != WindowChange::Kind::kRelabeled) last_changed_ = end();
    if (change->kind == WindowChange::Kind::kRemoved) continue;
    append(side, change->row, change->tid, change);
    return true;
  }
  side.finished = true;
  return false;
}

void WindowRows::append(const Side& side, rows::Row row, ItemPointerData tid, WindowChange* change) {
  Entry entry{row, tid, change, {}};
  int64 arrival = 1;
  if (!entries_.empty()) {
    const Entry& neighbour = side.step > 0 ? entries_.back() : entries_.front();
    size_t shared = 0;
    while (shared < layout_.sort_keys() && layout_.compare(shared, row, neighbour.row) == 0) ++shared;
    for (size_t keys = 0; keys <= layout_.sort_keys(); ++keys)
      entry.group[keys] = neighbour.group[keys] + (keys > shared ? side.step : 0);
    if (side.step > 0 && shared == layout_.sort_keys()) arrival += layout_.number(neighbour.row, plan::kWindowArrival);
  }
  if (side.step < 0) {
    entries_.push_front(entry);
    --begin_;
    return;
  }
  if (change != nullptr && change->kind == WindowChange::Kind::kAdded)
    WindowChanges::set(*change, layout_.field(plan::kWindowArrival), {Int64GetDatum(arrival), false});
  entries_.push_back(entry);
}

void WindowRows::forget_before(int64 index) {
  entries_.erase(entries_.begin(), entries_.begin() + (index - begin_));
  begin_ = index;
  behind_.finished = true;
  auto fresh = std::make_unique<pg::Arena>(TopTransactionContext);
  const pg::Use own(*fresh);
  for (Entry& entry : entries_) {
    if (entry.change == nullptr) entry.row = layout_.shape->copy(entry.row);
  }
  memory_.swap(fresh);
}

}  // namespace ivm::operators
