// The storage of class Rows. Rows are kept in a chain of blocks, in the form in which they are used, so reading one
// takes no decoding. A row is its values and weight, their NULL flags, its size, and then the data that the values
// point to. Once the blocks exceed work_mem, the last one is written to a temporary file whenever it is full, and used
// again.
#include "rows/rows.hpp"

extern "C" {
#include "commands/tablespace.h"
}

namespace ivm::rows {

struct Rows::Block {
  Block* next;
  size_t room, used;
  int64 rows;
  char* start;  // the address of the rows; a block that is read from the file adjusts its pointers by this
};

namespace {

constexpr size_t kFirstBlock = 512, kLargestBlock = 65536;

// Calls FileRead or FileWrite until all the bytes are done.
template <class Transfer>
void transfer(Transfer function, const char* verb, File file, void* data, size_t bytes, int64 offset) {
  pg::call([&] {
    for (size_t done = 0; done < bytes;) {
      const auto count =
          function(file, static_cast<char*>(data) + done, static_cast<int>(std::min(bytes - done, MaxAllocSize)),
                   offset + static_cast<int64>(done), PG_WAIT_EXTENSION);
      if (count <= 0) {
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not %s temporary file \"%s\": %m", verb, FilePathName(file)),
                errhint("Changes that exceed work_mem are kept in this file. Check its disk, or change fewer rows in "
                        "one transaction."));
      }
      done += count;
    }
  });
}

// The files of lists that an error has destroyed, in TopTransactionContext. Closing a file can raise an error of its
// own, so it has to wait until the first one has been dealt with.
struct Orphan {
  File file;
  Orphan* next;
};
Orphan* orphans = nullptr;

}  // namespace

Rows::~Rows() noexcept(false) {
  while (first_ != nullptr) pfree(std::exchange(first_, first_->next));
  if (file_ < 0) return;
  if (std::uncaught_exceptions() == 0) {
    pg::call(FileClose, file_);
  } else if (void* room = MemoryContextAllocExtended(TopTransactionContext, sizeof(Orphan), MCXT_ALLOC_NO_OOM)) {
    orphans = new (room) Orphan{file_, orphans};
  }
}

void Rows::close_orphaned_files() {
  while (orphans != nullptr) pg::call(FileClose, std::exchange(orphans, orphans->next)->file);
}

void Rows::forget_orphaned_files() { orphans = nullptr; }

void Rows::abandon() {
  first_ = last_ = nullptr;
  file_ = -1;
  if (netted_copy) netted_copy->abandon();
}

void Rows::spill() {
  if (file_ < 0) {
    const pg::Override<ResourceOwner> owner(CurrentResourceOwner, TopTransactionResourceOwner);
    pg::call(PrepareTempTablespaces);
    file_ = pg::call(OpenTemporaryFile, false);
  }
  const size_t bytes = sizeof(Block) + last_->used;
  transfer(FileWrite, "write", file_, last_, bytes, spilled_);
  spilled_ += static_cast<int64>(bytes);
  last_->used = last_->rows = 0;
}

// Returns the place for a row that does not fit in the last block, after spilling that block or adding another.
char* Rows::reserve(size_t bytes) {
  if (last_ != nullptr && (file_ >= 0 || allocated_ > pg::work_mem_bytes())) spill();
  if (last_ == nullptr || last_->used + bytes > last_->room) {
    const size_t size = std::max(sizeof(Block) + bytes, std::clamp(allocated_, kFirstBlock, kLargestBlock));
    auto* block = static_cast<Block*>(pg::call(MemoryContextAllocHuge, TopTransactionContext, size));
    *block = {nullptr, size - sizeof(Block), 0, 0, reinterpret_cast<char*>(block + 1)};
    allocated_ += size;
    Block** place = last_ != nullptr ? &last_->next : &first_;
    if (file_ >= 0) {
      // The last block has just been written out, and is too small for this row.
      for (place = &first_; *place != last_;) place = &(*place)->next;
      pfree(last_);
    }
    *place = last_ = block;
  }
  return last_->start + last_->used;
}

void Rows::put(Row row, int64 weight) {
  const size_t width = shape_->width(), fixed = MAXALIGN(size_offset(width) + sizeof(uint32));
  size_t size = fixed;
  for (const size_t column : shape_->indirect()) {
    Datum value = row.values[column];
    if (!row.nulls[column]) size += MAXALIGN(shape_->codec(column).size(value));
  }
  if (size > PG_UINT32_MAX)
    pg::raise(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "a row that an incremental view reads or computes is larger than 4 GB",
              "Leave its largest columns out of the view's query.");
  char* const record =
      last_ != nullptr && last_->used + size <= last_->room ? last_->start + last_->used : reserve(size);
  // Capture adds a row between long stretches of other work, and would then wait for memory each time.
  __builtin_prefetch(record + size + PG_CACHE_LINE_SIZE, 1);
  last_->used += size;
  ++last_->rows;
  auto* values = reinterpret_cast<Datum*>(record);
  auto* nulls = reinterpret_cast<bool*>(values + width + 1);
  for (size_t column = 0; column < width; ++column) {
    values[column] = row.values[column];
    nulls[column] = row.nulls[column];
  }
  values[width] = Int64GetDatum(weight);
  nulls[width] = false;
  *reinterpret_cast<uint32*>(record + size_offset(width)) = size;
  char* data = record + fixed;
  for (const size_t column : shape_->indirect()) {
    if (nulls[column]) continue;
    const size_t bytes = shape_->codec(column).size(values[column]);
    values[column] = PointerGetDatum(memcpy(data, DatumGetPointer(values[column]), bytes));
    data += MAXALIGN(bytes);
  }
  ++size_;
  (weight > 0 ? adds_ : removes_) = true;
  if (netted_copy) netted_copy = nullptr;
}

Rows::Reader::Reader(const Rows& rows, int64 first) : Reader(rows) {
  left_ -= first;
  if (left_ <= 0) return;
  if (const int64 before_last = rows.size_ - rows.last_->rows; first >= before_last) {
    first -= before_last;
    block_ = rows.last_;
    offset_ = rows.spilled_;
  }
  while (at_ == end_) first -= open_block(first);
  for (; first > 0; --first) at_ += size_of(at_, width_);
}

int64 Rows::Reader::open_block(int64 skipped) {
  pg::check_interrupts();
  if (block_ != rows_.last_ || offset_ == rows_.spilled_) {
    const Block& block = *std::exchange(block_, block_->next);
    if (block.rows <= skipped) return block.rows;
    at_ = block.start;
    end_ = at_ + block.used;
    return 0;
  }
  Block header{};
  transfer(FileRead, "read", rows_.file_, &header, sizeof header, offset_);
  if (header.rows <= skipped) {
    offset_ += static_cast<int64>(sizeof header + header.used);
    return header.rows;
  }
  loaded_.resize(header.used / sizeof(Datum));
  auto* start = reinterpret_cast<char*>(loaded_.data());
  transfer(FileRead, "read", rows_.file_, start, header.used, offset_ + static_cast<int64>(sizeof header));
  offset_ += static_cast<int64>(sizeof header + header.used);
  at_ = start;
  end_ = start + header.used;
  const Shape& shape = *rows_.shape_;
  const Datum moved = PointerGetDatum(start) - PointerGetDatum(header.start);
  for (char* record = start; record != end_ && !shape.indirect().empty(); record += size_of(record, shape.width())) {
    for (const size_t column : shape.indirect()) reinterpret_cast<Datum*>(record)[column] += moved;
  }
  return 0;
}

bool Rows::with_pair(pg::Callback<bool(Row, Row)> test) const {
  if (size_ != 2 || file_ >= 0) return false;
  Reader reader(*this);
  Row first{}, second{};
  return reader.next(first) && reader.next(second) && test(first, second);
}

void Rows::for_each(Consumer consume, int64 first, int64 end) const {
  int64 left = std::min(end, size_) - first;
  if (left <= 0) return;
  pg::Arena scratch;
  const pg::Use per_row(scratch);
  Reader reader = first == 0 ? Reader(*this) : Reader(*this, first);
  for (Row row{}; left-- > 0 && reader.next(row); scratch.reset()) {
    pg::check_interrupts();
    consume(row, DatumGetInt64(row.values[shape_->width()]));
  }
}

}  // namespace ivm::rows
