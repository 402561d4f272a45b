#include "maintain/bag.hpp"

#include "maintain/damage.hpp"

namespace ivm::maintain {
namespace {

// A scan can miss a row that others are replacing at that moment, so a miss is believed only when it repeats.
constexpr int kQuietAttempts = 20;

void insert(Storage& storage, pg::Row row, int64 hash, int64 copies) {
  for (; copies > 0; --copies) {
    pg::check_interrupts();
    storage.insert(row, hash);
  }
}

void ignore(pg::Row /*row*/, int64 /*weight*/) {}

}  // namespace

BagChange::BagChange(const catalog::Store& store, pg::ShapePtr shape)
    : store_(store),
      shape_(std::move(shape)),
      grouping_(Grouping::rows(*shape_, store.identity)),
      grouper_(*shape_, grouping_) {}

// A unique index must judge only the final state, so a row that changes a unique key is inserted after all removals.
bool BagChange::may_replace(pg::Row old, pg::Row row) const {
  return std::all_of(store_.unique_columns.begin(), store_.unique_columns.end(), [&](size_t column) {
    return shape_->same(column, old[column], row[column], pg::Sameness::kImage);
  });
}

// The rows of a run share a locator. Turning a removal and an addition into an update keeps it off the indexes.
bool BagChange::remove_run(Storage& storage, std::span<Group> run) const {
  const auto removing = [&] {
    return std::any_of(run.begin(), run.end(), [](const Group& group) { return group.weight < 0; });
  };
  for (int quiet = 0; removing();) {
    bool contended = false;
    storage.probe(run[0].hash, SnapshotSelf, [&](pg::Row stored, ItemPointer place) {
      const auto old = std::find_if(run.begin(), run.end(), [&](const Group& group) {
        return group.weight < 0 && shape_->same(group.key, stored);
      });
      if (old == run.end()) return true;
      const auto added = std::find_if(run.begin(), run.end(), [&](const Group& group) {
        return group.weight > 0 && may_replace(old->key, group.key);
      });
      if (added != run.end() ? storage.update(place, added->key, added->hash).has_value() : storage.remove(place)) {
        ++old->weight;
        if (added != run.end()) --added->weight;
      } else {
        contended = true;
      }
      return removing();
    });
    if (!removing()) break;
    if (!contended && ++quiet == kQuietAttempts) return false;
    if (contended) pg_usleep(100);
    pg::check_interrupts();
  }
  return true;
}

bool BagChange::write(pg::Consumer observe, pg::Consumer rest) {
  std::optional<Storage> storage;
  pg::Rows additions(shape_);
  std::vector<int64> wanted;
  bool whole = true;
  grouper_.drain([&](std::span<Group> run) {
    if (std::all_of(run.begin(), run.end(), [](const Group& group) { return group.weight == 0; })) return;
    if (!storage) storage.emplace(store_, *shape_, Storage::Mode::kChange);
    wanted.clear();
    for (const Group& group : run) wanted.push_back(group.weight);
    whole = whole && remove_run(*storage, run);
    for (size_t i = 0; i < run.size(); ++i) {
      Group& group = run[i];
      if (whole && store_.unique_columns.empty())
        insert(*storage, group.key, group.hash, std::exchange(group.weight, 0));
      if (group.weight != wanted[i]) observe(group.key, wanted[i] - group.weight);
      if (group.weight != 0) whole ? additions.put(group.key, group.weight) : rest(group.key, group.weight);
    }
  });
  additions.for_each([&](pg::Row row, int64 copies) {
    if (!whole) return rest(row, copies);
    insert(*storage, row, static_cast<int64>(shape_->hash(row, store_.identity, pg::Sameness::kImage)), copies);
    observe(row, copies);
  });
  if (storage) storage->close();
  return whole;
}

void BagChange::apply(pg::Consumer observe) {
  if (!is_damaged() && !write(observe, &ignore)) note_damage();
}

void BagChange::add_stored(int64 weight, bool remove) {
  Storage storage(store_, *shape_, Storage::Mode::kChange);
  pg::Arena scratch;
  storage.scan(SnapshotSelf, [&](pg::Row row, ItemPointer place) {
    const pg::Use per_row(scratch);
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

Delta BagChange::apply() {
  const Delta result = std::make_shared<pg::Rows>(shape_);
  apply([&](pg::Row row, int64 weight) { result->put(row, weight); });
  result->netted = true;
  return or_null(result);
}

void load_bag(const catalog::Store& store, const pg::Shape& shape, pg::Callback<void(pg::Consumer)> source) {
  Storage storage(store, shape, Storage::Mode::kLoad);
  source([&](pg::Row row, int64 copies) {
    while (copies-- > 0) storage.insert(row, 0);
  });
  storage.close();
}

}  // namespace ivm::maintain
