#include "rows/grouper.hpp"

namespace ivm::rows {
namespace {

constexpr size_t kAlwaysInMemory = 8;

void add_to_group(Group& group, Row row, int64 weight) {
  group.weight += weight;
  if (group.summary) group.summary->add(row, weight);
}

}  // namespace

Grouper::Grouper(const Shape& shape, const Grouping& grouping, Summarize summarize, size_t summary_size)
    : shape_(shape),
      grouping_(grouping),
      summarize_(std::move(summarize)),
      group_size_(2 * sizeof(Group) + summary_size),
      arena_(TopTransactionContext),
      index_(shape, grouping) {}

Group Grouper::make_group(int64 hash, Row row, pg::Arena& memory) const {
  const pg::Use lasting(memory);
  const size_t width = shape_.width();
  auto* values = static_cast<Datum*>(memory.take(width * (sizeof(Datum) + 1)));
  auto* nulls = reinterpret_cast<bool*>(values + width);
  std::fill_n(nulls, width, true);
  for (const auto& [column, sameness] : grouping_.compared) {
    nulls[column] = row.nulls[column];
    if (!nulls[column]) values[column] = shape_.codec(column).copy(row.values[column]);
  }
  const Row key{values, nulls};
  return {hash, key, 0, summarize_ ? summarize_(key) : nullptr};
}

size_t Grouper::memory_used() const {
  return arena_.size() + groups_.size() * group_size_ + index_.bytes() + summary_bytes_;
}

bool Grouper::has_room(bool for_new_group) {
  if (groups_.size() <= kAlwaysInMemory || !(for_new_group || summarize_)) return true;
  if (overflow_ && for_new_group) return false;
  if (memory_used() <= memory_limit_) return true;
  if (overflow_) return false;
  overflow_ = std::make_unique<Sorter>(shape_);
  // Most summaries grow only a little. Allow for that, so that the groups in memory need not spill too.
  memory_limit_ = memory_used() + memory_limit_ / 2;
  return !for_new_group;
}

void Grouper::add(int64 hash, Row row, int64 weight) {
  Group* group = index_.find(groups_, hash, row);
  if (!has_room(group == nullptr)) return overflow_->put(hash, row, weight);
  if (group == nullptr) {
    group = &groups_.emplace_back(make_group(hash, row, arena_));
    index_.extend(groups_);
  } else if (group->summary) {
    summary_bytes_ -= group->summary->bytes;
  }
  add_to_group(*group, row, weight);
  if (group->summary) summary_bytes_ += group->summary->bytes;
}

void Grouper::add(const Rows& rows) {
  rows.for_each([&](Row row, int64 weight) { add(row, weight); });
}

void Grouper::drain(pg::Callback<void(std::span<Group>)> visit) {
  const auto by_hash = [](const Group& a, const Group& b) { return a.hash < b.hash; };
  if (!std::is_sorted(groups_.begin(), groups_.end(), by_hash)) std::sort(groups_.begin(), groups_.end(), by_hash);
  pg::Arena scratch;
  std::vector<Group> merged;
  for (auto first = groups_.begin();;) {
    pg::check_interrupts();
    const bool spilled = overflow_ && overflow_->next_key();
    if (first == groups_.end() && !spilled) break;
    const int64 spilled_hash = spilled ? overflow_->next_key().value() : PG_INT64_MAX;
    const int64 hash = first != groups_.end() ? std::min(first->hash, spilled_hash) : spilled_hash;
    const auto last = std::find_if(first, groups_.end(), [&](const Group& group) { return group.hash != hash; });
    std::span<Group> run(first, last);
    const pg::Use per_run(scratch);
    if (spilled && spilled_hash == hash) {
      merged.assign(std::make_move_iterator(first), std::make_move_iterator(last));
      GroupIndex index(shape_, grouping_);
      overflow_->take([&](Row row, int64 weight) {
        index.extend(merged);
        Group* found = index.find(merged, hash, row);
        add_to_group(found != nullptr ? *found : merged.emplace_back(make_group(hash, row, scratch)), row, weight);
      });
      run = merged;
    }
    visit(run);
    merged.clear();
    scratch.reset();
    first = last;
  }
}

Delta net(const Delta& delta) {
  if (!delta || delta->netted || delta->size() == 1) return delta;
  const Shape& shape = delta->shape();
  // Comparing the two rows of an update is cheaper than hashing them, which would also fetch their TOASTed values.
  if (!delta->netted_copy && delta->with_pair([&](Row a, Row b) { return !shape.same(a, b); })) return delta;
  if (!delta->netted_copy) {
    const Grouping grouping = Grouping::rows(shape, shape.all());
    Grouper grouper(shape, grouping);
    grouper.add(*delta);
    const Delta result = std::make_shared<Rows>(delta->shape_ptr());
    grouper.drain([&](std::span<Group> groups) {
      for (const Group& group : groups) {
        if (group.weight != 0) result->put(group.key, group.weight);
      }
    });
    result->netted = true;
    delta->netted_copy = result;
  }
  return or_null(delta->netted_copy);
}

}  // namespace ivm::rows
