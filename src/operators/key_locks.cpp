// The two sides of a gate use two lock modes that conflict with each other but not with themselves.
//
// A keyed gate has a lock for each bucket, and one for each side as a whole. A writer announces its changes on its
// own side's lock. One that touches too many buckets takes none, and shuts out the other side's lock instead.
#include "operators/key_locks.hpp"

#include "pg/locks.hpp"

namespace ivm::operators {
namespace {

constexpr uint64 kBuckets = 1024;
constexpr size_t kMaxBucketsPerSide = 32;

int budget = 0;

LOCKMODE mode_of(bool writes, bool shuts_out) {
  return writes && shuts_out ? ShareRowExclusiveLock : writes ? RowExclusiveLock : shuts_out ? ShareLock : NoLock;
}

}  // namespace

void reset_lock_budget() { budget = 2 * max_locks_per_xact; }

void KeyLocks::Touched::add(uint16 bucket) {
  if (all || std::find(buckets.begin(), buckets.end(), bucket) != buckets.end()) return;
  buckets.push_back(bucket);
  all = buckets.size() > kMaxBucketsPerSide;
}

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
    own.computed.emplace(program.view, program.queries.lock_keys(step_, input), own.shape);
  }
}

void KeyLocks::collect(size_t input, const rows::Delta& delta, std::vector<std::array<Touched, 2>>& touched) {
  Keys& keys = keys_[input];
  const rows::Shape& shape = keys.computed ? *keys.shape : delta->shape();
  // In a join a NULL key matches nothing. As the key of a partition it is a value like any other.
  const bool joins = step_.rel->inputs.size() > 1;
  std::vector<std::pair<const plan::Conflict::Side*, Touched*>> sides;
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
  if (keys.computed) return keys.computed->run({&delta, 1}, add_row);
  // A large delta soon touches too many buckets, and then its other rows do not matter.
  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  const auto open = [&] {
    return std::any_of(sides.begin(), sides.end(), [](const auto& side) { return !side.second->all; });
  };
  rows::Rows::Reader reader(*delta);
  for (rows::Row row{}; open() && reader.next(row); MemoryContextReset(scratch)) add_row(row, 0);
}

void KeyLocks::lock(size_t conflict, Touched first, Touched second) const {
  const auto acquire = [&](uint16 object, LOCKMODE mode) {
    if (mode == NoLock) return;
    const LOCKTAG tag = pg::own_lock(view_, static_cast<uint32>(position_) << 16U | conflict, object);
    pg::call(LockAcquire, &tag, mode, false, false);
  };
  const bool exclusive = step_.conflicts[conflict].exclusive;
  if (step_.conflicts[conflict].second.keys.empty())
    return acquire(pg::kFirstSideLock, mode_of(first.all || (exclusive && second.all), second.all));

  for (Touched* side : {&first, &second}) {
    side->all |= static_cast<int>(side->buckets.size()) > std::max(budget, 1);
    if (side->all) side->buckets.clear();
    budget -= static_cast<int>(side->buckets.size());
  }
  acquire(pg::kFirstSideLock, mode_of(first.any(), second.all));
  acquire(pg::kSecondSideLock, mode_of(second.any(), first.all || (exclusive && second.all)));
  std::vector<uint16> buckets = first.buckets;
  buckets.insert(buckets.end(), second.buckets.begin(), second.buckets.end());
  std::sort(buckets.begin(), buckets.end());
  buckets.erase(std::unique(buckets.begin(), buckets.end()), buckets.end());
  for (const uint16 bucket : buckets) {
    const auto in = [&](const Touched& side) {
      return std::find(side.buckets.begin(), side.buckets.end(), bucket) != side.buckets.end();
    };
    acquire(pg::kFirstBucketLock + bucket, mode_of(in(first) || (exclusive && in(second)), in(second)));
  }
}

void KeyLocks::pass(query::Arguments inputs) {
  std::vector<std::array<Touched, 2>> touched(step_.conflicts.size());
  for (size_t input = 0; input < keys_.size() && input < inputs.size(); ++input) {
    if (inputs[input]) collect(input, inputs[input], touched);
  }
  for (size_t conflict = 0; conflict < touched.size(); ++conflict) {
    // A gate on no input in particular is the step's own.
    if (step_.conflicts[conflict].second.input == plan::kConstant) touched[conflict][1].all = true;
    lock(conflict, std::move(touched[conflict][0]), std::move(touched[conflict][1]));
  }
}

CreationLock::CreationLock(Oid table, int64 hash) : tag_(pg::own_lock(table, range_of(hash), pg::kCreationLock)) {
  pg::call(LockAcquire, &tag_, ExclusiveLock, false, false);
}

CreationLock::~CreationLock() noexcept(false) {
  if (!unwinding_) pg::call(LockRelease, &tag_, ExclusiveLock, false);
}

}  // namespace ivm::operators
