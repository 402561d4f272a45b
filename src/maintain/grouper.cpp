#include "maintain/grouper.hpp"

namespace ivm::maintain {
namespace {

constexpr size_t kAlwaysInMemory = 8;

void absorb(Group& group, pg::Row row, int64 weight) {
  group.weight += weight;
  if (group.summary) group.summary->add(row, weight);
}

}  // namespace

Grouping Grouping::rows(const pg::Shape& shape, std::vector<size_t> hashed, pg::Sameness hash_by) {
  Grouping result{std::move(hashed), hash_by, {}};
  for (const size_t column : shape.all()) result.compared.emplace_back(column, pg::Sameness::kImage);
  return result;
}

Grouper::Grouper(const pg::Shape& shape, const Grouping& grouping, Summarize summarize, size_t summary_size)
    : shape_(shape),
      grouping_(grouping),
      summarize_(std::move(summarize)),
      group_size_(2 * sizeof(Group) + summary_size),
      arena_(TopTransactionContext) {}

inline bool Grouper::matches(const Group& group, pg::Row row) const {
  for (const auto& [column, sameness] : grouping_.compared) {
    if (!shape_.same(column, group.key[column], row[column], sameness)) return false;
  }
  return true;
}

Group Grouper::start(int64 hash, pg::Row row, pg::Arena& memory) const {
  const pg::Use lasting(memory);
  const size_t width = shape_.width();
  auto* values = static_cast<Datum*>(memory.take(width * (sizeof(Datum) + 1)));
  auto* nulls = reinterpret_cast<bool*>(values + width);
  std::fill_n(nulls, width, true);
  for (const auto& [column, sameness] : grouping_.compared) {
    nulls[column] = row.nulls[column];
    if (!nulls[column]) values[column] = shape_.codec(column).copy(row.values[column]);
  }
  const pg::Row key{values, nulls};
  return {hash, key, 0, summarize_ ? summarize_(key) : nullptr};
}

void Grouper::add(pg::Row row, int64 weight) {
  const auto hash = static_cast<int64>(shape_.hash(row, grouping_.hashed, grouping_.hash_by));
  const auto known = index_.find(hash, [&](size_t i) { return groups_[i].hash == hash && matches(groups_[i], row); });
  if (known) return absorb(groups_[*known], row, weight);
  if (!overflow_ && groups_.size() > kAlwaysInMemory && arena_.size() + groups_.size() * group_size_ > memory_limit_)
    overflow_ = std::make_unique<pg::Sorter>(shape_);
  if (overflow_) return overflow_->put(hash, row, weight);
  absorb(groups_.emplace_back(start(hash, row, arena_)), row, weight);
  index_.add([&](size_t i) { return groups_[i].hash; });
}

void Grouper::add(const pg::Rows& rows) {
  rows.for_each([&](pg::Row row, int64 weight) { add(row, weight); });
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
      overflow_->take([&](pg::Row row, int64 weight) {
        const auto found =
            std::find_if(merged.begin(), merged.end(), [&](const Group& group) { return matches(group, row); });
        absorb(found != merged.end() ? *found : merged.emplace_back(start(hash, row, scratch)), row, weight);
      });
      run = merged;
    }
    visit(run);
    scratch.reset();
    first = last;
  }
}

Delta net(const Delta& delta) {
  if (!delta || delta->netted || delta->size() == 1) return delta;
  if (!delta->netted_copy) {
    const pg::Shape& shape = delta->shape();
    const Grouping grouping = Grouping::rows(shape, shape.all());
    Grouper grouper(shape, grouping);
    grouper.add(*delta);
    const Delta result = std::make_shared<pg::Rows>(delta->shape_ptr());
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

}  // namespace ivm::maintain
