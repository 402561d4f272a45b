// The two sides of a gate use two lock modes that conflict with each other but not with themselves.
//
// A keyed gate has a lock for each bucket, and one for each side as a whole. A writer announces its changes on its
// own side's lock. One that touches too many buckets takes none, and shuts out the other side's lock instead.
#include "maintain/gates.hpp"

#include "pg/locks.hpp"

namespace ivm::maintain {
namespace {

constexpr uint64 kBuckets = 1024;
constexpr size_t kMaxBucketsPerSide = 32;

int budget = 0;

LOCKMODE mode_of(bool writes, bool shuts_out) {
  return writes && shuts_out ? ShareRowExclusiveLock : writes ? RowExclusiveLock : shuts_out ? ShareLock : NoLock;
}

}  // namespace

void reset_lock_budget() { budget = 2 * max_locks_per_xact; }

void Gates::Touched::add(uint16 bucket) {
  if (all || std::find(buckets.begin(), buckets.end(), bucket) != buckets.end()) return;
  buckets.push_back(bucket);
  all = buckets.size() > kMaxBucketsPerSide;
}

Gates::Gates(const Program& program, int position)
    : view_(program.view.oid), position_(position), step_(program.view.plan.steps[position]) {
  for (size_t input = 0; input < step_.lock_keys.size(); ++input) {
    const algebra::Exprs& keys = step_.lock_keys[input].keys;
    const bool bare =
        std::all_of(keys.begin(), keys.end(), [](const algebra::Expr& key) { return key.as_column() != 0; });
    Keys& own = keys_.emplace_back();
    std::vector<pg::Column> columns;
    for (const algebra::Expr& key : keys) {
      own.positions.push_back(bare ? algebra::position(step_.rel->inputs[input]->cols, key.as_column())
                                   : columns.size());
      columns.push_back({key.type->oid, key.type->typmod, key.type->collation});
    }
    if (bare) continue;
    own.shape = pg::make_shape(std::move(columns));
    own.computed.emplace(program.view, program.queries.lock_keys(step_, input), own.shape);
  }
}

void Gates::collect(size_t input, const Delta& delta, std::vector<std::array<Touched, 2>>& touched) {
  Keys& keys = keys_[input];
  const pg::Shape& shape = keys.computed ? *keys.shape : delta->shape();
  // In a join a NULL key matches nothing. As the key of a partition it is a value like any other.
  const bool joins = step_.rel->inputs.size() > 1;
  std::vector<std::pair<const plan::Gate::Side*, Touched*>> sides;
  for (size_t gate = 0; gate < step_.gates.size(); ++gate) {
    for (const size_t which : {0, 1}) {
      const plan::Gate::Side& side = which == 0 ? step_.gates[gate].first : step_.gates[gate].second;
      if (side.input != static_cast<int>(input)) continue;
      touched[gate][which].all = side.keys.empty();
      if (!side.keys.empty()) sides.emplace_back(&side, &touched[gate][which]);
    }
  }
  const auto add_row = [&](pg::Row row, int64 /*weight*/) {
    for (const auto& [side, buckets] : sides) {
      uint64 hash = 0;
      bool skipped = buckets->all;
      for (size_t i = 0; i < side->keys.size() && !skipped; ++i) {
        const size_t column = keys.positions[side->keys[i]];
        skipped = joins && row.nulls[column];
        hash = pg::Codec::combine(
            hash, row.nulls[column] ? 1 : shape.codec(column).hash(row.values[column], pg::Sameness::kEquality));
      }
      if (!skipped) buckets->add(pg::Codec::mix(hash) % kBuckets);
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
  pg::Rows::Reader reader(*delta);
  for (pg::Row row{}; open() && reader.next(row); MemoryContextReset(scratch)) add_row(row, 0);
}

void Gates::lock(size_t gate, Touched first, Touched second) const {
  const auto acquire = [&](uint16 object, LOCKMODE mode) {
    if (mode == NoLock) return;
    const LOCKTAG tag = pg::own_lock(view_, static_cast<uint32>(position_) << 16U | gate, object);
    pg::call(LockAcquire, &tag, mode, false, false);
  };
  const bool exclusive = step_.gates[gate].exclusive;
  if (step_.gates[gate].second.keys.empty())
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

void Gates::pass(Arguments inputs) {
  std::vector<std::array<Touched, 2>> touched(step_.gates.size());
  for (size_t input = 0; input < keys_.size() && input < inputs.size(); ++input) {
    if (inputs[input]) collect(input, inputs[input], touched);
  }
  for (size_t gate = 0; gate < touched.size(); ++gate) {
    // A gate on no input in particular is the step's own.
    if (step_.gates[gate].second.input == plan::kConstant) touched[gate][1].all = true;
    lock(gate, std::move(touched[gate][0]), std::move(touched[gate][1]));
  }
}

CreationLock::CreationLock(Oid table, int64 hash) : tag_(pg::own_lock(table, range_of(hash), pg::kCreationLock)) {
  pg::call(LockAcquire, &tag_, ExclusiveLock, false, false);
}

CreationLock::~CreationLock() noexcept(false) {
  if (!unwinding_) pg::call(LockRelease, &tag_, ExclusiveLock, false);
}

}  // namespace ivm::maintain
