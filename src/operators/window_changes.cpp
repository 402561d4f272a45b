#include "operators/window_changes.hpp"

namespace ivm::operators {
namespace {

bool is_added(const WindowChange& change) { return change.kind == WindowChange::Kind::kAdded; }

}  // namespace

void WindowChanges::set(WindowChange& change, size_t column, rows::Value value) {
  const_cast<Datum*>(change.row.values)[column] = value.datum;
  const_cast<bool*>(change.row.nulls)[column] = value.null;
}

bool WindowChanges::is_full() const {
  return memory_.size() + changes_.size() * sizeof(WindowChange) > pg::work_mem_bytes();
}

int64 WindowChanges::add(rows::Row row, int64 copies) {
  rows::RowBuffer whole(layout_.shape->width());
  whole.assign(row, layout_.passed);
  for (size_t i = 0; i < layout_.functions; ++i) whole.set(layout_.passed + i, rows::Value());
  layout_.complete(whole, kArriving);
  const pg::Use lasting(memory_);
  int64 taken = 0;
  do {
    changes_.push_back({WindowChange::Kind::kAdded, layout_.shape->copy(whole)});
  } while (++taken < copies && !is_full());
  return taken;
}

std::optional<int64> WindowChanges::remove(rows::Row row, int64 copies) {
  constexpr int64 kManyCopies = 8;
  const size_t first = changes_.size();
  int64 taken = 0, spare = 0;
  bool enough = false;
  const auto take = [&](rows::Row stored, const ItemPointerData& tid) {
    if (!layout_.same_input(row, stored)) return true;
    const pg::Use lasting(memory_);
    const rows::Row copy = layout_.shape->copy(stored);
    changes_.push_back({WindowChange::Kind::kRemoved, copy, copy, tid});
    enough = ++taken == copies || is_full();
    return !enough;
  };
  const bool prefers_last = backwards_ && !layout_.has_long_key(row);
  storage_.probe(layout_.hash_of(row), pg::call(GetActiveSnapshot), [&](rows::Row stored, ItemPointer tid) {
    if (!enough) return take(stored, *tid) || prefers_last;
    return !layout_.same_input(row, stored) || ++spare < kManyCopies;
  });
  if (spare == kManyCopies) {
    set(changes_[first], layout_.field(plan::kWindowArrival), {Int64GetDatum(kArriving), false});
    const rows::Row end_of_ties = changes_[first].row;
    changes_.resize(first);
    taken = 0;
    enough = false;
    backwards_(end_of_ties, take);
  }
  return enough ? std::optional(taken) : std::nullopt;
}

// Afterwards the removed change stands for both, and the added one is marked as written.
void WindowChanges::replace(WindowChange& removed, WindowChange& added) const {
  const size_t arrival = layout_.field(plan::kWindowArrival);
  set(added, arrival, removed.old[arrival]);
  for (size_t i = 0; i < layout_.functions; ++i) set(added, layout_.passed + i, removed.old[layout_.passed + i]);
  removed.kind =
      layout_.same_arguments(removed.old, added.row) ? WindowChange::Kind::kRelabeled : WindowChange::Kind::kReplaced;
  removed.row = added.row;
  added.written = true;
}

// Rows with the same arguments are paired first, since those pairs cost nothing further.
void WindowChanges::pair_off(std::span<WindowChange> ties) const {
  std::vector<WindowChange*> removed, added;
  for (WindowChange& change : ties) (is_added(change) ? added : removed).push_back(&change);
  if (removed.empty() || added.empty()) return;
  for (WindowChange& change : ties) change.arguments = layout_.hash_arguments(change.row);
  const auto by_arguments = [](const WindowChange* a, const WindowChange* b) { return a->arguments < b->arguments; };
  std::ranges::stable_sort(removed, by_arguments);
  std::ranges::stable_sort(added, by_arguments);
  for (size_t i = 0, j = 0; i < removed.size() && j < added.size();) {
    if (removed[i]->arguments == added[j]->arguments) {
      replace(*removed[i++], *added[j++]);
    } else {
      ++(by_arguments(removed[i], added[j]) ? i : j);
    }
  }
  std::erase_if(removed, [](const WindowChange* change) { return change->kind != WindowChange::Kind::kRemoved; });
  std::erase_if(added, [](const WindowChange* change) { return change->written; });
  for (size_t i = 0; i < std::min(removed.size(), added.size()); ++i) replace(*removed[i], *added[i]);
}

std::span<WindowChange> WindowChanges::arrange() {
  if (changes_.size() < 2) return changes_;
  const pg::Use scratch(memory_);
  std::ranges::stable_sort(changes_, [&](const WindowChange& a, const WindowChange& b) {
    pg::check_interrupts();
    return layout_.compare(a.row, b.row, layout_.order.size()) < 0;
  });
  for (auto first = changes_.begin(); first != changes_.end();) {
    const auto last = std::find_if(first + 1, changes_.end(), [&](const WindowChange& change) {
      return layout_.compare(first->row, change.row, layout_.sort_keys()) != 0;
    });
    if (last - first > 1) pair_off({first, last});
    first = last;
  }
  std::erase_if(changes_, [](const WindowChange& change) { return change.written; });
  return changes_;
}

void WindowChanges::clear() {
  changes_.clear();
  memory_.reset();
}

}  // namespace ivm::operators
