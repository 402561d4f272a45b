#include "read/versions.hpp"

namespace ivm::read {
namespace {

struct Version {
  TransactionId xmin, xmax;
  CommandId command;
  BlockNumber block;
  uint32 offset;
};

std::vector<rows::Column> with_version(std::vector<rows::Column> columns) {
  columns.push_back({BYTEAOID});
  return columns;
}

// Matches the computed (wanted) rows with the stored ones, by sorting both on the hash of their images. For each hash
// the wanted rows come first.
class Matcher {
 public:
  explicit Matcher(const rows::Shape& shape)
      : shape_(shape), versioned_(with_version(shape.columns())), sorter_(versioned_), row_(versioned_.width()) {}

  void add_wanted(rows::Row row) {
    row_.assign(row, shape_.width());
    row_.set(shape_.width(), {0, true});
    sorter_.put(key_of(row), row_, 1);
  }

  void add_stored(rows::Row row) {
    const Datum* system = row.values + shape_.width();
    const auto* tid = reinterpret_cast<ItemPointer>(DatumGetPointer(system[0]));
    const Version version{DatumGetTransactionId(system[1]), DatumGetTransactionId(system[2]),
                          DatumGetCommandId(system[3]), ItemPointerGetBlockNumber(tid),
                          ItemPointerGetOffsetNumber(tid)};
    first_free_block_ = std::max(first_free_block_, version.block + 1);
    row_.assign(row, shape_.width());
    set_version(version);
    sorter_.put(key_of(row) + 1, row_, 1);
  }

  void drain(CommandId command, RowConsumer consume) {
    // A snapshot that is older than a refresh sees rows that are no longer stored, even if this transaction has written
    // nothing and has no ID. Those rows appear frozen.
    const TransactionId own = GetTopTransactionIdIfAny();
    Version fresh{TransactionIdIsValid(own) ? own : FrozenTransactionId, InvalidTransactionId, command,
                  first_free_block_, InvalidOffsetNumber};
    pg::Arena scratch;
    while (const std::optional<int64> key = sorter_.next_key()) {
      const pg::Use per_hash(scratch);
      for (const auto& [image, count] : match(*key - *key % 2, consume)) {
        read_image(shape_, image, row_);
        for (int64 i = 0; i < count; ++i, pg::check_interrupts()) {
          if (fresh.offset == MaxHeapTuplesPerPage) ++fresh.block, fresh.offset = InvalidOffsetNumber;
          ++fresh.offset;
          set_version(fresh);
          consume(row_);
          pfree(DatumGetPointer(row_[shape_.width()].datum));
        }
      }
      scratch.reset();
      pg::check_interrupts();
    }
  }

 private:
  // The sort key of a wanted row. It is even and not negative; a stored row's key is one more.
  int64 key_of(rows::Row row) const {
    const std::string image = image_of(shape_, row);
    const auto* bytes = reinterpret_cast<const unsigned char*>(image.data());
    return 2 * static_cast<int64>(hash_bytes_extended(bytes, static_cast<int>(image.size()), 0) >> 2);
  }

  void set_version(const Version& version) {
    row_.set(shape_.width(), {rows::make_bytes({reinterpret_cast<const char*>(&version), sizeof(version)}), false});
  }

  // Passes on the stored rows of one hash that are wanted, and counts the wanted ones that are not stored.
  std::map<std::string, int64> match(int64 key, RowConsumer consume) {
    std::map<std::string, int64> missing;
    if (sorter_.next_key() == key) sorter_.take([&](rows::Row row, int64) { ++missing[image_of(shape_, row)]; });
    if (sorter_.next_key() != key + 1) return missing;
    sorter_.take([&](rows::Row row, int64) {
      const auto wanted = missing.find(image_of(shape_, row));
      if (wanted == missing.end()) return;
      consume(row);
      if (--wanted->second == 0) missing.erase(wanted);
    });
    return missing;
  }

  const rows::Shape& shape_;
  const rows::Shape versioned_;
  rows::Sorter sorter_;
  rows::RowBuffer row_;
  BlockNumber first_free_block_ = 0;
};

}  // namespace

void add_versions(const catalog::View& view, const rows::Shape& shape, const Filter& filter, Snapshot snapshot,
                  pg::Callback<void(RowConsumer)> produce, RowConsumer consume) {
  Matcher matcher(shape);
  produce([&](rows::Row row) { matcher.add_wanted(row); });
  run_as_owner(view, From::kStoredRowsWithSystemColumns, filter, snapshot, [&](TupleTableSlot* slot) {
    matcher.add_stored({slot->tts_values, slot->tts_isnull});
  });
  matcher.drain(snapshot->curcid, consume);
}

TupleDesc with_version_column(TupleDesc columns) {
  TupleDesc result = CreateTemplateTupleDesc(columns->natts + 1);
  const auto count = static_cast<AttrNumber>(columns->natts);
  for (AttrNumber number = 1; number <= count; ++number) TupleDescCopyEntry(result, number, columns, number);
  TupleDescInitEntry(result, static_cast<AttrNumber>(result->natts), "version", BYTEAOID, -1, 0);
  return result;
}

void store_with_system_columns(TupleTableSlot* slot, TupleTableSlot* versioned) {
  slot_getallattrs(versioned);
  Version version{};
  const auto* bytes = reinterpret_cast<varlena*>(DatumGetPointer(versioned->tts_values[versioned->tts_nvalid - 1]));
  memcpy(&version, VARDATA_ANY(bytes), sizeof(version));
  MemoryContext previous = MemoryContextSwitchTo(slot->tts_mcxt);
  HeapTuple tuple = heap_form_tuple(slot->tts_tupleDescriptor, versioned->tts_values, versioned->tts_isnull);
  MemoryContextSwitchTo(previous);
  // heap_form_tuple sets the header up for a composite value. Fill it in as an insertion would.
  tuple->t_data->t_infomask &= ~HEAP_XACT_MASK;
  HeapTupleHeaderSetXmin(tuple->t_data, version.xmin);
  HeapTupleHeaderSetXmax(tuple->t_data, version.xmax);
  HeapTupleHeaderSetCmin(tuple->t_data, version.command);
  ItemPointerSet(&tuple->t_self, version.block, static_cast<OffsetNumber>(version.offset));
  tuple->t_data->t_ctid = tuple->t_self;
  slot_getallattrs(ExecStoreHeapTuple(tuple, slot, true));
}

}  // namespace ivm::read
