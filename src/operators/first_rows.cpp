#include "operators/first_rows.hpp"

namespace ivm::operators {
namespace {

// A stored row or an added one, and how many copies of it are now there.
struct Candidate {
  rows::Row row;
  int64 copies;
  bool is_stored;
};

}  // namespace

void FirstRows::KeyChanges::add(rows::Row input, int64 weight) {
  if (!changes) return;
  const rows::Shape& shape = *owner_.shape_;
  rows::RowBuffer own(shape.width());
  for (const size_t i : shape.all()) own.set(i, input[owner_.sources_[i]]);
  const auto same = std::ranges::find_if(*changes, [&](const auto& other) { return shape.same(other.first, own); });
  if (same != changes->end()) {
    same->second += weight;
  } else if (changes->size() == kMost) {
    changes.reset();
  } else {
    const pg::Use lasting(memory_);
    changes->emplace_back(shape.copy(own), weight);
    bytes = changes->capacity() * sizeof(Changes::value_type);
  }
}

FirstRows::FirstRows(const algebra::Rel& limit, rows::ShapePtr shape)
    : shape_(std::move(shape)),
      count_(algebra::literal_count(limit.as<algebra::Limit>()->count).value()),
      ties_(limit.as<algebra::Limit>()->ties) {
  for (const algebra::Col col : limit.cols) sources_.push_back(algebra::position(limit.inputs[0]->cols, col));
  for (const algebra::SortKey& key : limit.as<algebra::Limit>()->order)
    order_.push_back(store::sort_column(algebra::position(limit.cols, key.col), key.direction));
}

int FirstRows::compare(rows::Row a, rows::Row b) const {
  for (const store::SortColumn& key : order_) {
    if (const int sign = key.compare(*shape_, a, b); sign != 0) return sign;
  }
  return 0;
}

// Fewer rows than the limit precede the last row's ties, so the sample has one of those. They stay the last if no
// change precedes them, and if the rest of the sample still fills the limit.
bool FirstRows::change_ties(rows::Row last, const Changes& changes, rows::Consumer consume) const {
  int64 left = sample_size();
  for (const auto& [row, weight] : changes) {
    const int sign = compare(row, last);
    if (sign < 0 && weight != 0) return false;
    if (sign == 0) left += std::min<int64>(weight, 0);
  }
  if (left < count_) return false;
  for (const auto& [row, weight] : changes) {
    if (weight != 0 && compare(row, last) == 0) consume(row, weight);
  }
  return true;
}

bool FirstRows::merge(std::span<const rows::Row> stored, const Changes& changes, rows::Consumer consume) const {
  const auto precedes = [&](rows::Row a, rows::Row b) { return compare(a, b) < 0; };
  // With fewer rows than the limit, the key has no others.
  const bool is_full = std::ssize(stored) >= count_;
  const rows::Row last = is_full ? *std::ranges::max_element(stored, precedes) : rows::Row();
  const auto is_beyond = [&](const auto& change) { return is_full && precedes(last, change.first); };
  if (std::ranges::all_of(changes, is_beyond)) return true;
  if (std::ssize(stored) == sample_size()) return change_ties(last, changes, consume);

  std::vector<Candidate> all;
  for (const rows::Row row : stored) all.push_back({row, 1, true});
  for (const auto& change : changes) {
    if (is_beyond(change)) continue;
    auto [row, weight] = change;
    for (size_t i = 0; weight < 0 && i < stored.size(); ++i) {
      if (all[i].copies == 0 || !shape_->same(all[i].row, row)) continue;
      all[i].copies = 0;
      ++weight;
    }
    if (weight > 0) all.push_back({row, weight, false});
    // Only a row that ties with the last may have been left out.
    if (weight < 0 && (!is_full || ties_ || precedes(row, last))) return false;
  }
  std::stable_sort(all.begin(), all.end(),
                   [&](const Candidate& a, const Candidate& b) { return precedes(a.row, b.row); });

  int64 taken = 0;
  const Candidate* previous = nullptr;
  for (Candidate& candidate : all) {
    if (candidate.copies == 0) continue;
    const bool is_tied = ties_ && previous != nullptr && compare(previous->row, candidate.row) == 0;
    if (!is_tied && taken >= count_) candidate.copies = 0;
    if (!ties_) candidate.copies = std::min(candidate.copies, count_ - taken);
    if (candidate.copies > 0) previous = &candidate;
    taken += candidate.copies;
  }
  if (is_full && taken < count_) return false;
  for (const Candidate& candidate : all) {
    if (const int64 weight = candidate.copies - (candidate.is_stored ? 1 : 0); weight != 0)
      consume(candidate.row, weight);
  }
  return true;
}

}  // namespace ivm::operators
