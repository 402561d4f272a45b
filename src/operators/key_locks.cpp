#include "operators/key_locks.hpp"

#include "operators/time_buckets.hpp"
#include "pg/locks.hpp"

extern "C" {
#include "utils/date.h"
}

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

// A date or time in microseconds, converted as the operators that compare two different types do it.
int64 microseconds_of(Datum value, Oid type, Oid compared_as) {
  int overflow = 0;
  if (type == DATEOID) {
    return pg::call(compared_as == TIMESTAMPTZOID ? date2timestamptz_opt_overflow : date2timestamp_opt_overflow,
                    DatumGetDateADT(value), &overflow);
  }
  const Timestamp time = DatumGetTimestamp(value);
  return type == compared_as ? time : pg::call(timestamp2timestamptz_opt_overflow, time, &overflow);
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
  if (step_.conflicts.empty() || !step_.conflicts[0].by_time_range) return;
  const plan::Conflict& conflict = step_.conflicts[0];
  for (size_t i = 0; i < conflict.first.keys.size(); ++i) {
    const auto type_on = [&](const plan::Conflict::Side& side) {
      return pg::call(getBaseType, step_.lock_keys[side.input].keys[side.keys[i]].type->oid);
    };
    const Oid first = type_on(conflict.first), second = type_on(conflict.second);
    const bool zoned = first == TIMESTAMPTZOID || second == TIMESTAMPTZOID;
    time_types_.push_back({first, second, zoned ? Oid{TIMESTAMPTZOID} : Oid{TIMESTAMPOID}});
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

// The clock's delta is its old and its new row.
void KeyLocks::collect_times(Run& run, size_t input, const rows::Delta& delta, Sides& touched) {
  const plan::Conflict& conflict = step_.conflicts[0];
  const size_t which = static_cast<int>(input) == conflict.first.input ? 0 : 1;
  const std::vector<size_t>& own = (which == 0 ? conflict.first : conflict.second).keys;
  Keys& keys = keys_[input];
  std::vector<std::optional<int64>> earlier;  // the bounds in the clock's first row
  const auto add_row = [&](rows::Row row, int64 /*weight*/) {
    for (size_t i = 0; i < own.size() && !touched[which].all; ++i) {
      const rows::Value value = row[keys.positions[own[i]]];
      std::optional<int64> time;
      if (!value.null) time = microseconds_of(value.datum, time_types_[i][which], time_types_[i][2]);
      if (which == 0) {
        if (time) touch_time(touched[0], *time);
      } else if (earlier.size() < own.size()) {
        earlier.push_back(time);
      } else if (const std::optional<int64> other = earlier[i]; time && other) {
        if (time != other) touch_time_range(touched[1], *time, *other);
      } else {
        touched[1].all = time != other;
      }
    }
  };
  keys.computed ? keys.computed->run(run.queries, {&delta, 1}, add_row) : delta->for_each(add_row);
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
    if (!inputs[input]) continue;
    time_types_.empty() ? collect(run, input, inputs[input], touched)
                        : collect_times(run, input, inputs[input], touched[0]);
  }
  const TimestampTz start = run.profile.now();
  for (size_t conflict = 0; conflict < touched.size(); ++conflict) {
    // A conflict that names no input locks the whole step, whatever has changed.
    if (step_.conflicts[conflict].second.input == plan::kConstant) touched[conflict][1].all = true;
    lock(conflict, std::move(touched[conflict]), run.lock_budget);
  }
  run.profile.add_wait(start);
}

CreationLock::CreationLock(Oid table, int64 hash, IfBusy if_busy)
    : tag_(pg::own_lock(table, range_of(hash), pg::kCreationLock)),
      held_(pg::call(LockAcquire, &tag_, ExclusiveLock, false, if_busy == IfBusy::kGiveUp) != LOCKACQUIRE_NOT_AVAIL) {}

CreationLock::~CreationLock() noexcept(false) {
  if (held_ && !unwinding_) pg::call(LockRelease, &tag_, ExclusiveLock, false);
}

}  // namespace ivm::operators
