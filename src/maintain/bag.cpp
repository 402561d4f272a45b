#include "maintain/bag.hpp"

namespace ivm::maintain {
namespace {

// A scan can miss a row that others are replacing at that moment, so a miss is believed only when it repeats.
constexpr int kQuietAttempts = 20;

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
void BagChange::apply_run(Storage& storage, std::span<Group> run, pg::Rows& additions) {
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
    if (!contended && ++quiet == kQuietAttempts) report_damage();
    if (contended) pg_usleep(100);
    pg::check_interrupts();
  }
  for (Group& group : run) {
    if (group.weight > 0 && !store_.unique_columns.empty()) additions.put(group.key, std::exchange(group.weight, 0));
    for (; group.weight > 0; --group.weight) {
      pg::check_interrupts();
      storage.insert(group.key, group.hash);
    }
  }
}

void BagChange::apply(pg::Consumer observe) {
  std::optional<Storage> storage;
  pg::Rows additions(shape_);
  grouper_.drain([&](std::span<Group> run) {
    for (const Group& group : run) {
      if (group.weight == 0) continue;
      observe(group.key, group.weight);
      if (!storage) storage.emplace(store_, *shape_, Storage::Mode::kChange);
    }
    if (storage) apply_run(*storage, run, additions);
  });
  additions.for_each([&](pg::Row row, int64 copies) {
    const auto hash = static_cast<int64>(shape_->hash(row, store_.identity, pg::Sameness::kImage));
    while (copies-- > 0) storage->insert(row, hash);
  });
  if (storage) storage->close();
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
