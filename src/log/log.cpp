// An entry is a row of ivm.log. Its payload starts with a header: whether the source is read with ONLY, and the number
// and type of each attribute. Then come the rows, each a weight and, for each attribute, a size and an image. An entry
// without a payload says that the relation's rows were replaced.
#include "log/log.hpp"

#include "log/log_table.hpp"

namespace ivm::log {
namespace {

enum Field : size_t { kRelation, kTransaction, kCommand, kWrittenAt, kRows, kPayload, kFields };

// Rows are split into payloads of at most this size, which keeps them out of TOAST.
constexpr size_t kBatchBytes = 1800;
constexpr size_t kUsualBytes = 256;
// What an entry takes on disk besides its payload, in the table and in the index.
constexpr size_t kEntryBytes = 100;

size_t insert(const LogTable& table, Oid relation, int rows, std::optional<std::string_view> payload) {
  rows::RowBuffer entry(kFields);
  entry.set(kRelation, {ObjectIdGetDatum(relation), false});
  entry.set(kTransaction, static_cast<int64>(U64FromFullTransactionId(pg::call(GetTopFullTransactionId))));
  entry.set(kCommand, pg::call(GetCurrentCommandId, true));
  entry.set(kWrittenAt, GetCurrentTimestamp());
  entry.set(kRows, rows);
  entry.set(kPayload, payload ? rows::Value{rows::make_bytes(*payload), false} : rows::Value());
  table.insert(entry);
  return kEntryBytes + (payload ? payload->size() : 0);
}

bool covers(const Cursor& cursor, rows::Row entry) {
  return cursor.covers(DatumGetUInt64(entry.values[kTransaction]), DatumGetInt64(entry.values[kCommand]));
}

using Visitor = pg::Callback<bool(rows::Row, ItemPointer)>;

// Visits the entries that `after` does not cover, until `visit` returns false. Each transaction that was open is looked
// up separately, because one scan from the oldest would cross everything that was logged since that began.
void scan_after(const LogTable& table, Oid relation, const Cursor& after, Visitor visit) {
  bool more = true;
  const auto scan = [&](StrategyNumber strategy, Oid function, uint64 transaction) {
    if (!more) return;
    std::array<ScanKeyData, 2> keys{LogTable::relation_is(relation)};
    pg::call(ScanKeyInit, &keys[1], AttrNumber{kTransaction + 1}, strategy, function, UInt64GetDatum(transaction));
    table.scan(keys,
               [&](rows::Row entry, ItemPointer place) { return more = covers(after, entry) || visit(entry, place); });
  };
  for (const uint64 transaction : after.open()) scan(BTEqualStrategyNumber, F_INT8EQ, transaction);
  scan(BTGreaterEqualStrategyNumber, F_INT8GE, after.horizon());
}

void scan_after(Oid relation, const Cursor& after, pg::Callback<bool(rows::Row)> visit) {
  scan_after(LogTable("log", AccessShareLock), relation, after,
             [&](rows::Row entry, ItemPointer) { return visit(entry); });
}

// Passes on the rows of one entry. Returns false if they lack a wanted attribute, or have it with another type.
bool decode(std::string_view payload, const rows::Layout& wanted, Gaps gaps, rows::RowBuffer& row,
            rows::Consumer consume) {
  if (rows::take<bool>(payload) != wanted.source.only) return true;
  std::vector<size_t> targets;  // for each logged attribute, its place in the row; past the end if it is not wanted
  size_t found = 0;
  for (auto left = rows::take<uint16>(payload); left > 0; --left) {
    const int attribute = rows::take<int16>(payload);
    const Oid type = rows::take<Oid>(payload);
    targets.push_back(std::find(wanted.attributes.begin(), wanted.attributes.end(), attribute) -
                      wanted.attributes.begin());
    found += targets.back() < wanted.attributes.size() && wanted.shape->columns()[targets.back()].type == type ? 1 : 0;
  }
  // A view may have gained columns since the entry, which then has all the earlier ones.
  const bool is_prefix = found == targets.size() && (targets.empty() || std::ranges::max(targets) < found);
  if (found < wanted.attributes.size() && (gaps == Gaps::kMatter || !is_prefix)) return false;
  for (size_t added = found; added < wanted.attributes.size(); ++added) row.set(added, rows::Value());
  while (!payload.empty()) {
    const auto weight = rows::take<int64>(payload);
    for (const size_t target : targets) {
      std::string_view image = rows::take(payload, rows::take<uint32>(payload));
      if (target < found) row.set(target, wanted.shape->codec(target).read(image));
    }
    consume(row, weight);
  }
  return true;
}

}  // namespace

size_t append(const rows::Layout& layout, const rows::Rows& rows) {
  std::string payload;
  payload.reserve(kUsualBytes);
  rows::append(payload, layout.source.only);
  rows::append(payload, static_cast<uint16>(layout.attributes.size()));
  for (size_t i = 0; i < layout.attributes.size(); ++i) {
    rows::append(payload, static_cast<int16>(layout.attributes[i]));
    rows::append(payload, layout.shape->columns()[i].type);
  }
  const size_t header = payload.size();
  const LogTable table("log", RowExclusiveLock);
  size_t written = 0;
  int count = 0;
  rows.for_each([&](rows::Row row, int64 weight) {
    const size_t start = payload.size();
    rows::append(payload, weight);
    for (const size_t column : layout.shape->all()) {
      const size_t place = payload.size();
      rows::append(payload, uint32{0});
      layout.shape->codec(column).write(row[column], payload);
      const auto size = static_cast<uint32>(payload.size() - place - sizeof(uint32));
      memcpy(&payload[place], &size, sizeof size);
    }
    if (count > 0 && payload.size() > kBatchBytes) {
      written +=
          insert(table, layout.source.relation, std::exchange(count, 0), std::string_view(payload).substr(0, start));
      payload.erase(header, start - header);
    }
    ++count;
  });
  if (count > 0) written += insert(table, layout.source.relation, count, payload);
  return written;
}

size_t append_replacement(Oid relation) { return insert(LogTable("log", RowExclusiveLock), relation, 0, std::nullopt); }

bool read(const rows::Layout& wanted, const Cursor& after, Gaps gaps, rows::Consumer consume) {
  bool whole = true;
  rows::RowBuffer row(wanted.attributes.size());
  scan_after(wanted.source.relation, after, [&](rows::Row entry) {
    return whole = entry.nulls[kPayload] ? gaps == Gaps::kIgnored
                                         : decode(rows::contents(entry.values[kPayload]), wanted, gaps, row, consume);
  });
  return whole;
}

void add_backlog(Oid relation, const Cursor& after, Backlog& backlog) {
  scan_after(relation, after, [&](rows::Row entry) {
    const TimestampTz written = DatumGetTimestampTz(entry.values[kWrittenAt]);
    backlog.has_gap |= entry.nulls[kPayload];
    backlog.rows += DatumGetInt64(entry.values[kRows]);
    const size_t payload = entry.nulls[kPayload] ? 0 : pg::call(toast_raw_datum_size, entry.values[kPayload]);
    backlog.bytes += static_cast<int64>(kEntryBytes + payload);
    backlog.oldest = std::min(backlog.oldest.value_or(written), written);
    return true;
  });
}

std::optional<TimestampTz> first_unread(Oid relation, const Cursor& after) {
  std::optional<TimestampTz> found;
  scan_after(relation, after,
             [&](rows::Row entry) { return !(found = DatumGetTimestampTz(entry.values[kWrittenAt])); });
  return found;
}

void trim(Oid relation, const std::vector<Cursor>& cursors, const Cursor& after) {
  uint64 end = PG_UINT64_MAX;
  for (const Cursor& cursor : cursors) end = std::min(end, cursor.high());
  const LogTable table("log", RowExclusiveLock);
  scan_after(table, relation, after, [&](rows::Row entry, ItemPointer place) {
    if (std::all_of(cursors.begin(), cursors.end(), [&](const Cursor& cursor) { return covers(cursor, entry); }))
      table.remove(place);
    return DatumGetUInt64(entry.values[kTransaction]) < end;
  });
}

std::vector<Oid> logged_relations() {
  std::vector<Oid> result;
  const LogTable table("log", AccessShareLock);
  for (size_t known = SIZE_MAX; known != result.size();) {
    known = result.size();
    ScanKeyData key = LogTable::relation_is(result.empty() ? InvalidOid : result.back(), BTGreaterStrategyNumber);
    table.scan({&key, 1}, [&](rows::Row entry, ItemPointer) {
      result.push_back(DatumGetObjectId(entry.values[kRelation]));
      return false;
    });
  }
  return result;
}

}  // namespace ivm::log
