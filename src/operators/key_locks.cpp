#include "operators/key_locks.hpp"

#include "pg/locks.hpp"

namespace ivm::operators {
namespace {

constexpr uint64 kBuckets = 1024;

LOCKMODE server_mode(LockMode mode) {
  switch (mode) {
    case LockMode::kIntent:
      return RowExclusiveLock;
    case LockMode::kShared:
      return ShareLock;
    case LockMode::kBoth:
      return ShareRowExclusiveLock;
    case LockMode::kNone:
      break;
  }
  return NoLock;
}

uint16 tag_field(int lock) {
  if (lock >= kFirstBucket) return pg::kFirstBucketLock + (lock - kFirstBucket);
  return lock == kFirstSide ? pg::kFirstSideLock : pg::kSecondSideLock;
}

}  // namespace

KeyLocks::KeyLocks(const Program& program, int position)
    : view_(program.view.oid), position_(position), step_(program.view.plan.steps[position]) {
  for (size_t input = 0; input < step_.lock_keys.size(); ++input) {
    const algebra::Exprs& keys = step_.lock_keys[input].keys;
    const bool bare =
        std::all_of(keys.begin(), keys.end(), [](const algebra::Expr& key) { return key.as_column() != 0; });
    Keys& own = keys_.emplace_back();
    std::vector<rows::Column> columns;
    for (const algebra::Expr& key : keys) {
      own.positions.push_back(bare ? algebra::position(step_.rel->inputs[input]->cols, key.as_column())
                                   : columns.size());
      columns.push_back({key.type->oid, key.type->typmod, key.type->collation});
    }
    if (bare) continue;
    own.shape = rows::make_shape(std::move(columns));
    own.computed.emplace(program.view, program.queries.lock_keys(step_, input), own.shape, position);
  }
}

void KeyLocks::collect(Run& run, size_t input, const rows::Delta& delta, std::vector<Sides>& touched) {
  Keys& keys = keys_[input];
  const rows::Shape& shape = keys.computed ? *keys.shape : delta->shape();
  // In a join a NULL key matches nothing. As the key of a partition it is a value like any other.
  const bool joins = step_.rel->inputs.size() > 1;
  std::vector<std::pair<const plan::Conflict::Side*, TouchedBuckets*>> sides;
  for (size_t conflict = 0; conflict < step_.conflicts.size(); ++conflict) {
    for (const size_t which : {0, 1}) {
      const plan::Conflict::Side& side =
          which == 0 ? step_.conflicts[conflict].first : step_.conflicts[conflict].second;
      if (side.input != static_cast<int>(input)) continue;
      touched[conflict][which].all = side.keys.empty();
      if (!side.keys.empty()) sides.emplace_back(&side, &touched[conflict][which]);
    }
  }
  const auto add_row = [&](rows::Row row, int64 /*weight*/) {
    for (const auto& [side, buckets] : sides) {
      uint64 hash = 0;
      bool skipped = buckets->all;
      for (size_t i = 0; i < side->keys.size() && !skipped; ++i) {
        const size_t column = keys.positions[side->keys[i]];
        skipped = joins && row.nulls[column];
        hash = rows::Codec::combine(
            hash, row.nulls[column] ? 1 : shape.codec(column).hash(row.values[column], rows::Sameness::kEquality));
      }
      if (!skipped) buckets->add(rows::Codec::mix(hash) % kBuckets);
    }
  };
  if (sides.empty()) return;
  if (keys.computed) return keys.computed->run(run.queries, {&delta, 1}, add_row);
  // A large delta soon touches too many buckets, and then its other rows do not matter.
  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  const auto needs_more_rows = [&] {
    return std::any_of(sides.begin(), sides.end(), [](const auto& side) { return !side.second->all; });
  };
  rows::Rows::Reader reader(*delta);
  for (rows::Row row{}; needs_more_rows() && reader.next(row); MemoryContextReset(scratch)) add_row(row, 0);
}

void KeyLocks::lock(size_t conflict, Sides sides, LockBudget& budget) const {
  for_each_lock(
      step_.conflicts[conflict], std::move(sides[0]), std::move(sides[1]), budget, [&](int lock, LockMode mode) {
        const LOCKTAG tag = pg::own_lock(view_, static_cast<uint32>(position_) << 16U | conflict, tag_field(lock));
        pg::call(LockAcquire, &tag, server_mode(mode), false, false);
      });
}

void KeyLocks::take(Run& run, query::Arguments inputs) {
  std::vector<Sides> touched(step_.conflicts.size());
  for (size_t input = 0; input < keys_.size() && input < inputs.size(); ++input) {
    if (inputs[input]) collect(run, input, inputs[input], touched);
  }
  const TimestampTz start = run.profile.now();
  for (size_t conflict = 0; conflict < touched.size(); ++conflict) {
    // A conflict that names no input locks the whole step, whatever has changed.
    if (step_.conflicts[conflict].second.input == plan::kConstant) touched[conflict][1].all = true;
    lock(conflict, std::move(touched[conflict]), run.lock_budget);
  }
  run.profile.add_wait(start);
}

CreationLock::CreationLock(Oid table, int64 hash) : tag_(pg::own_lock(table, range_of(hash), pg::kCreationLock)) {
  pg::call(LockAcquire, &tag_, ExclusiveLock, false, false);
}

CreationLock::~CreationLock() noexcept(false) {
  if (!unwinding_) pg::call(LockRelease, &tag_, ExclusiveLock, false);
}

}  // namespace ivm::operators
