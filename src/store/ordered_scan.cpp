#include "store/ordered_scan.hpp"

#include "pg/compat.hpp"

namespace ivm::store {

void OrderedScan::open() {
  const pg::Use own(memory_.emplace(TopTransactionContext));
  keys_ = pg::allocate<ScanKeyData>(order_.size() + 1);
  operators_ = pg::allocate<Operators>(order_.size());
  pg::call([&] {
    Relation index = index_open(index_oid_, AccessShareLock);
    for (size_t i = 0; i < order_.size(); ++i) {
      const auto look_up = [&](int16 strategy, FmgrInfo* info) {
        const Oid type = index->rd_opcintype[i + 1];
        fmgr_info(get_opcode(get_opfamily_member(index->rd_opfamily[i + 1], type, type, strategy)), info);
      };
      const bool rising = order_[i].descending == ScanDirectionIsBackward(direction_);
      look_up(BTEqualStrategyNumber, &operators_[i].equal);
      look_up(rising ? BTGreaterStrategyNumber : BTLessStrategyNumber, &operators_[i].beyond);
    }
    slot_ = table_slot_create(table_, nullptr);
    scan_ = pg::begin_index_scan(table_, index, GetActiveSnapshot(), static_cast<int>(order_.size() + 1));
  });
}

void OrderedScan::close() {
  if (scan_ == nullptr) return;
  pg::call([&] {
    Relation index = scan_->indexRelation;
    ExecDropSingleTupleTableSlot(slot_);
    index_endscan(std::exchange(scan_, nullptr));
    index_close(index, NoLock);
  });
  memory_.reset();
}

void OrderedScan::start(int64 prefix, std::optional<rows::Row> place) {
  prefix_ = prefix;
  place_ = place;
  ranges_left_ = place ? 2 * order_.size() : 1;
  in_range_ = false;
}

bool OrderedScan::is_possible(Range range) const {
  const SortColumn& key = order_[ranges_left_ / 2];
  const bool nulls_come_last = key.nulls_first == ScanDirectionIsBackward(direction_);
  const bool at_null = place_->nulls[key.column];
  return range == Range::kNulls ? key.nullable && nulls_come_last && !at_null : !at_null || !nulls_come_last;
}

// A scan has a fixed number of keys, so the condition on the prefix is repeated to fill them up.
void OrderedScan::begin_range(Range range) {
  const size_t total = order_.size() + 1, used = place_ ? ranges_left_ / 2 + 1 : 0;
  pg::call([&] {
    for (size_t i = 0; i < total - used; ++i)
      ScanKeyInit(&keys_[i], 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(prefix_));
    for (size_t i = 0; i < used; ++i) {
      ScanKey key = &keys_[total - used + i];
      const auto attribute = static_cast<AttrNumber>(i + 2);
      const rows::Value value = (*place_)[order_[i].column];
      const bool equal = i + 1 < used, rising = order_[i].descending == ScanDirectionIsBackward(direction_);
      if (value.null || (!equal && range == Range::kNulls)) {
        const int search = equal || range == Range::kNulls ? SK_SEARCHNULL : SK_SEARCHNOTNULL;
        ScanKeyEntryInitialize(key, SK_ISNULL | search, attribute, InvalidStrategy, InvalidOid, InvalidOid, InvalidOid,
                               0);
        continue;
      }
      const StrategyNumber beyond = rising ? BTGreaterStrategyNumber : BTLessStrategyNumber;
      ScanKeyEntryInitializeWithInfo(key, 0, attribute, equal ? BTEqualStrategyNumber : beyond, InvalidOid,
                                     scan_->indexRelation->rd_indcollation[i + 1],
                                     equal ? &operators_[i].equal : &operators_[i].beyond, value.datum);
    }
    index_rescan(scan_, keys_, static_cast<int>(total), nullptr, 0);
  });
}

bool OrderedScan::begin_next_range() {
  while (ranges_left_ > 0) {
    const Range range = --ranges_left_ % 2 == 1 ? Range::kValues : Range::kNulls;
    if (place_ && !is_possible(range)) continue;
    begin_range(range);
    return true;
  }
  return false;
}

std::optional<rows::Row> OrderedScan::next() {
  if (scan_ == nullptr) open();
  const pg::Use own(memory_.value());
  const auto fetch = [&] {
    CHECK_FOR_INTERRUPTS();
    if (!index_getnext_slot(scan_, direction_, slot_)) return false;
    slot_getallattrs(slot_);
    return true;
  };
  while (!in_range_ || !pg::call(fetch)) {
    in_range_ = begin_next_range();
    if (!in_range_) return std::nullopt;
  }
  return rows::Row{slot_->tts_values, slot_->tts_isnull};
}

}  // namespace ivm::store
