#include "store/leaf.hpp"

#include "pg/compat.hpp"

namespace ivm::store {

namespace {

IndexTuple entry_at(Page page, OffsetNumber offset) {
  return reinterpret_cast<IndexTuple>(PageGetItem(page, PageGetItemId(page, offset)));
}

// ivm.row_hash is never NULL, and a leaf's high key keeps its one column.
int64 hash_at(Page page, OffsetNumber offset) {
  const IndexTuple entry = entry_at(page, offset);
  if (IndexTupleHasNulls(entry)) return PG_INT64_MAX;
  return *reinterpret_cast<const int64*>(reinterpret_cast<const char*>(entry) + IndexInfoFindDataOffset(0));
}

// Whether the page's key range ends after the hash, so that no page to its right can have an entry for it.
bool ends_after(Page page, int64 hash) { return P_RIGHTMOST(BTPageGetOpaque(page)) || hash < hash_at(page, P_HIKEY); }

// Whether all entries for the hash must be on this page. The page may have been split, deleted or reused since it was
// last read, so this relies only on its current contents.
bool is_only_page_for(Page page, int64 hash) {
  if (PageIsNew(page)) return false;
  const BTPageOpaque kind = BTPageGetOpaque(page);
  return P_ISLEAF(kind) && !P_IGNORE(kind) && P_FIRSTDATAKEY(kind) <= PageGetMaxOffsetNumber(page) &&
         hash_at(page, P_FIRSTDATAKEY(kind)) < hash && ends_after(page, hash);
}

// Copies the TIDs of the page's live entries for the hash to `found`. Returns their number, or -1 if there are too
// many.
int collect(Page page, int64 hash, LeafCursor::Entries& found) {
  const OffsetNumber end = PageGetMaxOffsetNumber(page) + 1;
  OffsetNumber low = P_FIRSTDATAKEY(BTPageGetOpaque(page));
  for (OffsetNumber high = end; low < high;) {
    const auto middle = static_cast<OffsetNumber>((low + high) / 2);
    if (hash_at(page, middle) < hash) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  int count = 0;
  for (; low < end && hash_at(page, low) == hash; ++low) {
    if (ItemIdIsDead(PageGetItemId(page, low))) continue;
    const IndexTuple entry = entry_at(page, low);
    const bool is_posting_list = BTreeTupleIsPosting(entry);
    const int tids = is_posting_list ? BTreeTupleGetNPosting(entry) : 1;
    if (count + tids > LeafCursor::kMostEntries) return -1;
    std::copy_n(is_posting_list ? BTreeTupleGetPosting(entry) : &entry->t_tid, tids, &found.tids[count]);
    count += tids;
    found.in_posting_list |= is_posting_list;
  }
  return count;
}

}  // namespace

// Descends from the root to the first leaf that can hold the hash, and leaves it locked in leaf_. An empty index has
// none.
void LeafCursor::descend(Relation index, int64 hash) {
  if (key_ == nullptr) {
    key_ = _bt_mkscankey(index, nullptr);
    key_->keysz = 1;
    key_->anynullkeys = false;
    key_->scankeys[0].sk_flags &= ~SK_ISNULL;
  }
  key_->scankeys[0].sk_argument = Int64GetDatum(hash);
  close();
  _bt_freestack(pg::search_btree(index, key_, &leaf_));
  if (!BufferIsValid(leaf_)) return;
  const Page page = BufferGetPage(leaf_);
  const BTPageOpaque kind = BTPageGetOpaque(page);
  if (P_FIRSTDATAKEY(kind) > PageGetMaxOffsetNumber(page)) return;
  const BlockNumber block = BufferGetBlockNumber(leaf_);
  auto& leaves = known_.leaves;
  auto* slot = std::find_if(leaves.begin(), leaves.end(), [&](const Leaf& own) { return own.block == block; });
  if (slot == leaves.end()) slot = &leaves[known_.noted++ % leaves.size()];
  *slot = {block, hash_at(page, P_FIRSTDATAKEY(kind)), P_RIGHTMOST(kind) ? PG_INT64_MAX : hash_at(page, P_HIKEY)};
}

// Locks that leaf without descending, if it is one of the remembered pages. Returns whether it was.
bool LeafCursor::revisit(Relation index, int64 hash) {
  auto& leaves = known_.leaves;
  if (std::exchange(known_.file, index->rd_rel->relfilenode) != index->rd_rel->relfilenode) leaves.fill({});
  auto* known =
      std::find_if(leaves.begin(), leaves.end(), [&](const Leaf& own) { return own.first < hash && hash < own.end; });
  if (known == leaves.end()) return false;
  leaf_ = ReleaseAndReadBuffer(leaf_, index, known->block);
  _bt_lockbuf(index, leaf_, BT_READ);
  if (is_only_page_for(BufferGetPage(leaf_), hash)) return true;
  _bt_unlockbuf(index, leaf_);
  *known = {};
  return false;
}

void LeafCursor::find(Relation index, int64 hash, Entries& found) {
  if (!revisit(index, hash)) descend(index, hash);
  found.count = 0;
  found.in_posting_list = false;
  if (!BufferIsValid(leaf_)) return;
  const Page page = BufferGetPage(leaf_);
  found.count = ends_after(page, hash) ? collect(page, hash, found) : -1;
  _bt_unlockbuf(index, leaf_);
  if (found.count < 0) return;
  pgstat_count_index_scan(index);
  pgstat_count_index_tuples(index, found.count);
}

void LeafCursor::close() {
  if (BufferIsValid(leaf_)) ReleaseBuffer(std::exchange(leaf_, InvalidBuffer));
}

}  // namespace ivm::store
