#include "maintain/bag.hpp"

#include "maintain/damage.hpp"
#include "maintain/removal.hpp"

namespace ivm::maintain {
namespace {

void insert(Storage& storage, pg::Row row, int64 hash, int64 copies) {
  if (copies > 0) storage.insert(row, hash);
  if (copies <= 1) return;
  pg::Arena scratch;
  const pg::Use per_copy(scratch);
  for (; copies > 1; --copies, scratch.reset()) {
    pg::check_interrupts();
    storage.insert(row, hash);
  }
}

void ignore(pg::Row /*row*/, int64 /*weight*/) {}

}  // namespace

BagChange::BagChange(const catalog::Store& store, pg::ShapePtr shape)
    : store_(store), shape_(std::move(shape)), grouping_(Grouping::rows(*shape_, {})), grouper_(*shape_, grouping_) {}

bool BagChange::write(pg::Consumer observe, pg::Consumer rest) {
  std::optional<Storage> storage;
  std::optional<Removal> removal;
  pg::Rows additions(shape_);
  std::vector<int64> wanted;
  bool whole = true;
  const auto observe_alike = [&](pg::Row row, int64 weight) {
    netted_ = false;
    observe(row, weight);
  };
  grouper_.drain([&](std::span<Group> run) {
    if (std::all_of(run.begin(), run.end(), [](const Group& group) { return group.weight == 0; })) return;
    if (!storage) removal.emplace(storage.emplace(store_, *shape_, Storage::Mode::kChange), grouping_, observe_alike);
    wanted.clear();
    for (const Group& group : run) wanted.push_back(group.weight);
    whole = whole && removal->perform(run, wanted);
    for (size_t i = 0; i < run.size(); ++i, pg::check_interrupts()) {
      Group& group = run[i];
      if (whole && store_.unique_columns.empty())
        insert(*storage, group.key, group.hash, std::exchange(group.weight, 0));
      if (group.weight != wanted[i]) observe(group.key, wanted[i] - group.weight);
      if (group.weight != 0) whole ? additions.put(group.key, group.weight) : rest(group.key, group.weight);
    }
  });
  additions.for_each([&](pg::Row row, int64 copies) {
    if (!whole) return rest(row, copies);
    insert(*storage, row, locator_hash(store_, *shape_, row), copies);
    observe(row, copies);
  });
  if (storage) storage->close();
  return whole;
}

void BagChange::apply(pg::Consumer observe) {
  if (!is_damaged() && !write(observe, &ignore)) note_damage();
}

Delta BagChange::apply() {
  const Delta result = std::make_shared<pg::Rows>(shape_);
  apply([&](pg::Row row, int64 weight) { result->put(row, weight); });
  result->netted = netted_;
  return or_null(result);
}

void BagChange::add_stored(int64 weight, bool remove) {
  Storage storage(store_, *shape_, Storage::Mode::kChange);
  pg::Arena scratch;
  const pg::Use per_row(scratch);
  storage.scan(SnapshotSelf, [&](pg::Row row, ItemPointer place) {
    add(row, weight);
    if (remove && !storage.remove(place)) throw std::logic_error("a stored row was changed during a rebuild");
    scratch.reset();
    return true;
  });
  storage.close();
}

// If the locator fails to find one row it may have lost others, which only writing all of them again will index.
void BagChange::replace(pg::Consumer observe) {
  add_stored(-1, false);
  BagChange everything(store_, shape_);
  const auto postpone = [&](pg::Row row, int64 weight) {
    observe(row, weight);
    everything.add(row, weight);
  };
  if (write(observe, postpone)) return;
  pg::call(CommandCounterIncrement);
  everything.add_stored(1, true);
  if (!everything.write(&ignore, &ignore)) throw std::logic_error("a rebuild lost a stored row");
}

void load_bag(const catalog::Store& store, const pg::Shape& shape, pg::Callback<void(pg::Consumer)> source) {
  Storage storage(store, shape, Storage::Mode::kLoad);
  source([&](pg::Row row, int64 copies) {
    insert(storage, row, storage.mode() == Storage::Mode::kLoad ? 0 : locator_hash(store, shape, row), copies);
  });
  storage.close();
}

}  // namespace ivm::maintain
