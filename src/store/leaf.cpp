#include "store/leaf.hpp"

#include "pg/compat.hpp"

extern "C" {
#include "catalog/pg_opfamily.h"
#include "pg/integers.hpp"
}

namespace ivm::store {
namespace {

// NULLs come last, so this stands for one. A search for the number itself needs an index scan.
constexpr int64 kNullKey = PG_INT64_MAX;

}  // namespace

// The first column of the entries of a locked page. Only the first entry of an inner page lacks it.
class LeafCursor::Keys {
 public:
  Keys(Relation index, Buffer buffer)
      : page_(BufferGetPage(buffer)), bytes_(TupleDescAttr(RelationGetDescr(index), 0)->attlen) {}

  BTPageOpaque kind() const { return BTPageGetOpaque(page_); }
  OffsetNumber first() const { return P_FIRSTDATAKEY(kind()); }
  OffsetNumber end() const { return PageGetMaxOffsetNumber(page_) + 1; }
  bool is_dead(OffsetNumber offset) const { return ItemIdIsDead(PageGetItemId(page_, offset)); }
  IndexTuple entry(OffsetNumber offset) const {
    return reinterpret_cast<IndexTuple>(PageGetItem(page_, PageGetItemId(page_, offset)));
  }

  int64 at(OffsetNumber offset) const {
    const IndexTuple own = entry(offset);
    const auto* start = reinterpret_cast<const bits8*>(own);
    if (IndexTupleHasNulls(own) && att_isnull(0, start + sizeof(IndexTupleData))) return kNullKey;
    const void* value = start + IndexInfoFindDataOffset(own->t_info);
    if (bytes_ == sizeof(int64)) return *static_cast<const int64*>(value);
    return bytes_ == sizeof(int32) ? *static_cast<const int32*>(value) : *static_cast<const int16*>(value);
  }

  // No page to the right has a smaller key.
  int64 high_key() const { return P_RIGHTMOST(kind()) ? kNullKey : at(P_HIKEY); }

  // The first entry from `low` on whose key is not smaller.
  OffsetNumber lower_bound(OffsetNumber low, int64 key) const {
    for (OffsetNumber high = end(); low < high;) {
      const auto middle = static_cast<OffsetNumber>((low + high) / 2);
      if (at(middle) < key) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  // Whether all entries for the key must be on this page. The page may have been split, deleted or reused since it was
  // last read, so this relies only on its current contents.
  bool is_only_leaf_for(int64 key) const {
    return !PageIsNew(page_) && P_ISLEAF(kind()) && !P_IGNORE(kind()) && first() < end() && at(first()) < key &&
           key < high_key();
  }

 private:
  Page page_;
  int16 bytes_;
};

// An extension may add types of its own to the family, such as unsigned integers.
bool LeafCursor::can_read(Relation index) {
  return index->rd_opfamily[0] == INTEGER_BTREE_FAM_OID && pg::is_integer(index->rd_opcintype[0]) &&
         index->rd_indoption[0] == 0;
}

// Descends from the root to the first leaf that can hold the key, and leaves it locked in leaf_. An empty index has
// none. A page may be split or deleted before we lock it, and its keys are then further right.
void LeafCursor::descend(int64 key) {
  close();
  for (leaf_ = pg::btree_root(index_); BufferIsValid(leaf_);) {
    const Keys page(index_, leaf_);
    const bool is_further_right = P_IGNORE(page.kind()) || page.high_key() < key;
    if (is_further_right && P_RIGHTMOST(page.kind()))
      elog(ERROR, "ivm: index \"%s\" ends in a deleted page", RelationGetRelationName(index_));
    if (!is_further_right && P_ISLEAF(page.kind())) break;
    const BlockNumber next = is_further_right
                                 ? page.kind()->btpo_next
                                 : BTreeTupleGetDownLink(page.entry(page.lower_bound(page.first() + 1, key) - 1));
    leaf_ = _bt_relandgetbuf(index_, leaf_, next, BT_READ);
  }
  if (!BufferIsValid(leaf_)) return;
  const Keys page(index_, leaf_);
  if (page.first() >= page.end()) return;
  const BlockNumber block = BufferGetBlockNumber(leaf_);
  auto& leaves = known_.leaves;
  auto* slot = std::find_if(leaves.begin(), leaves.end(), [&](const Leaf& own) { return own.block == block; });
  if (slot == leaves.end()) slot = &leaves[known_.noted++ % leaves.size()];
  *slot = {block, page.at(page.first()), page.high_key()};
}

// Locks that leaf without descending, if it is one of the remembered pages. Returns whether it was.
bool LeafCursor::revisit(int64 key) {
  auto& leaves = known_.leaves;
  if (std::exchange(known_.file, index_->rd_rel->relfilenode) != index_->rd_rel->relfilenode) leaves.fill({});
  auto* known =
      std::find_if(leaves.begin(), leaves.end(), [&](const Leaf& own) { return own.first < key && key < own.end; });
  if (known == leaves.end()) return false;
  leaf_ = ReleaseAndReadBuffer(leaf_, index_, known->block);
  _bt_lockbuf(index_, leaf_, BT_READ);
  if (Keys(index_, leaf_).is_only_leaf_for(key)) return true;
  _bt_unlockbuf(index_, leaf_);
  *known = {};
  return false;
}

// Copies the TIDs of the page's live entries for the key. Returns false if there are too many.
bool LeafCursor::collect(const Keys& page, int64 key) {
  for (OffsetNumber offset = page.lower_bound(page.first(), key); offset < page.end() && page.at(offset) == key;
       ++offset) {
    if (page.is_dead(offset)) continue;
    const IndexTuple entry = page.entry(offset);
    const bool is_posting_list = BTreeTupleIsPosting(entry);
    const size_t tids = is_posting_list ? BTreeTupleGetNPosting(entry) : 1;
    if (count_ + tids > tids_.size()) return false;
    std::copy_n(is_posting_list ? BTreeTupleGetPosting(entry) : &entry->t_tid, tids, &tids_[count_]);
    count_ += tids;
    in_posting_list_ |= is_posting_list;
  }
  return true;
}

bool LeafCursor::find(Relation index, int64 key) {
  index_ = index;
  count_ = position_ = 0;
  in_chain_ = in_posting_list_ = met_dead_ = false;
  if (!revisit(key)) descend(key);
  if (!BufferIsValid(leaf_)) return true;
  const Keys page(index, leaf_);
  const bool whole = key < page.high_key() && collect(page, key);
  _bt_unlockbuf(index, leaf_);
  if (!whole) return false;
  pgstat_count_index_scan(index);
  pgstat_count_index_tuples(index, count_);
  return true;
}

bool LeafCursor::next(IndexFetchTableData* fetch, Snapshot snapshot, TupleTableSlot* slot) {
  while (position_ < count_) {
    bool dead = false;
    const bool found = table_index_fetch_tuple(fetch, &tids_[position_], snapshot, slot, &in_chain_, &dead);
    met_dead_ |= dead;
    // Only a dirty snapshot shows several versions of a row.
    in_chain_ &= snapshot != SnapshotSelf;
    position_ += in_chain_ ? 0 : 1;
    if (found) {
      pgstat_count_heap_fetch(index_);
      return true;
    }
  }
  return false;
}

void LeafCursor::close() {
  if (BufferIsValid(leaf_)) ReleaseBuffer(std::exchange(leaf_, InvalidBuffer));
}

}  // namespace ivm::store
