#include "store/bag.hpp"

#include "store/removal.hpp"

namespace ivm::store {
namespace {

void insert(Storage& storage, rows::Row row, int64 hash, int64 copies) {
  if (copies > 0) storage.insert(row, hash);
  if (copies <= 1) return;
  pg::Arena scratch;
  const pg::Use per_copy(scratch);
  for (; copies > 1; --copies, scratch.reset()) {
    pg::check_interrupts();
    storage.insert(row, hash);
  }
}

void ignore(rows::Row /*row*/, int64 /*weight*/) {}

}  // namespace

BagChange::BagChange(const catalog::Store& store, rows::ShapePtr shape)
    : store_(store),
      shape_(std::move(shape)),
      grouping_(rows::Grouping::rows(*shape_, {})),
      grouper_(*shape_, grouping_) {}

bool BagChange::write(rows::Consumer observe, rows::Consumer unwritten) {
  std::optional<Storage> storage;
  std::optional<Removal> removal;
  rows::Rows additions(shape_);
  std::vector<int64> wanted;
  bool all_found = true;
  const auto observe_substitute = [&](rows::Row row, int64 weight) {
    netted_ = false;
    observe(row, weight);
  };
  grouper_.drain([&](std::span<rows::Group> groups) {
    if (std::all_of(groups.begin(), groups.end(), [](const rows::Group& group) { return group.weight == 0; })) return;
    if (!storage)
      removal.emplace(storage.emplace(store_, *shape_, Storage::Mode::kChange), grouping_, observe_substitute);
    wanted.clear();
    for (const rows::Group& group : groups) wanted.push_back(group.weight);
    all_found = all_found && removal->perform(groups, wanted);
    for (size_t i = 0; i < groups.size(); ++i, pg::check_interrupts()) {
      rows::Group& group = groups[i];
      if (all_found && store_.unique_columns.empty())
        insert(*storage, group.key, group.hash, std::exchange(group.weight, 0));
      if (group.weight != wanted[i]) observe(group.key, wanted[i] - group.weight);
      if (group.weight != 0) all_found ? additions.put(group.key, group.weight) : unwritten(group.key, group.weight);
    }
  });
  additions.for_each([&](rows::Row row, int64 copies) {
    if (!all_found) return unwritten(row, copies);
    insert(*storage, row, locator_hash(store_, *shape_, row), copies);
    observe(row, copies);
  });
  if (storage) storage->close();
  return all_found;
}

void BagChange::apply(Damage& damage, rows::Consumer observe) {
  if (!damage && !write(observe, &ignore)) damage.note();
}

rows::Delta BagChange::apply(Damage& damage) {
  const rows::Delta result = std::make_shared<rows::Rows>(shape_);
  apply(damage, [&](rows::Row row, int64 weight) { result->put(row, weight); });
  result->netted = netted_;
  return rows::or_null(result);
}

void BagChange::add_stored(int64 weight, StoredRows stored) {
  Storage storage(store_, *shape_, Storage::Mode::kChange);
  pg::Arena scratch;
  const pg::Use per_row(scratch);
  storage.scan(SnapshotSelf, [&](rows::Row row, ItemPointer tid) {
    add(row, weight);
    if (stored == StoredRows::kRemove && !storage.remove(tid))
      throw std::logic_error("a stored row was changed during a rebuild");
    scratch.reset();
    return true;
  });
  storage.close();
}

// If the locator fails to find one row, it may have lost others too. So in that case every row is removed and inserted
// again, which gives it a new index entry.
void BagChange::replace(rows::Consumer observe) {
  add_stored(-1, StoredRows::kKeep);
  BagChange everything(store_, shape_);
  const auto postpone = [&](rows::Row row, int64 weight) {
    observe(row, weight);
    everything.add(row, weight);
  };
  if (write(observe, postpone)) return;
  pg::call(CommandCounterIncrement);
  everything.add_stored(1, StoredRows::kRemove);
  if (!everything.write(&ignore, &ignore)) throw std::logic_error("a rebuild lost a stored row");
}

void load_bag(const catalog::Store& store, const rows::Shape& shape, pg::Callback<void(rows::Consumer)> source) {
  Storage storage(store, shape, Storage::Mode::kLoad);
  source([&](rows::Row row, int64 copies) {
    insert(storage, row, storage.mode() == Storage::Mode::kLoad ? 0 : locator_hash(store, shape, row), copies);
  });
  storage.close();
}

}  // namespace ivm::store
