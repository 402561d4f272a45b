#include "log/positions.hpp"

#include "log/log_table.hpp"
#include "pg/locks.hpp"

namespace ivm::log {
namespace {

enum PositionField : size_t { kView, kName, kRole, kCursor, kState, kMovedAt, kError, kPositionFields };

// Calls `visit` with the place of the position's row, if it has one.
bool with_row(const LogTable& table, const Position& position, pg::Callback<void(ItemPointer)> visit) {
  bool found = false;
  ScanKeyData key = LogTable::relation_is(position.view);
  table.scan({&key, 1}, [&](rows::Row row, ItemPointer place) {
    found = rows::contents(row.values[kName]) == position.name;
    if (found) visit(place);
    return !found;
  });
  return found;
}

}  // namespace

void Position::save() const {
  rows::RowBuffer row(kPositionFields);
  row.set(kView, {ObjectIdGetDatum(view), false});
  row.set(kName, {rows::make_bytes(name), false});
  row.set(kRole, {ObjectIdGetDatum(role), false});
  row.set(kCursor, {rows::make_bytes(cursor.bytes()), false});
  row.set(kState, {CharGetDatum(static_cast<char>(state)), false});
  row.set(kMovedAt, moved_at);
  row.set(kError, {rows::make_bytes(error), false});
  const LogTable table("positions", RowExclusiveLock);
  if (!with_row(table, *this, [&](ItemPointer place) { table.update(place, row); })) table.insert(row);
}

void Position::erase() const {
  const LogTable table("positions", RowExclusiveLock);
  with_row(table, *this, [&](ItemPointer place) { table.remove(place); });
}

std::vector<Position> positions_of(Oid view) {
  std::vector<Position> result;
  ScanKeyData key = LogTable::relation_is(view);
  LogTable("positions", AccessShareLock).scan({&key, view != InvalidOid ? 1U : 0U}, [&](rows::Row row, ItemPointer) {
    Position& position = result.emplace_back();
    position.view = DatumGetObjectId(row.values[kView]);
    position.name = rows::contents(row.values[kName]);
    position.role = DatumGetObjectId(row.values[kRole]);
    std::optional<Cursor> cursor = Cursor::from_bytes(rows::contents(row.values[kCursor]));
    if (!cursor) rows::report_cut_short();
    position.cursor = std::move(*cursor);
    position.state = static_cast<Position::State>(DatumGetChar(row.values[kState]));
    position.moved_at = DatumGetTimestampTz(row.values[kMovedAt]);
    position.error = rows::contents(row.values[kError]);
    return true;
  });
  return result;
}

std::optional<Position> find_position(Oid view, const std::string& name) {
  for (Position& position : positions_of(view)) {
    if (position.name == name) return std::move(position);
  }
  return std::nullopt;
}

void wait_for_unlogged_writers(Oid view) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, view);
  pg::call(WaitForLockers, tag, ShareLock, false);
  pg::call(AcceptInvalidationMessages);
}

// A subscription's name is unique in the database, so its lock depends on the name alone. The lock thus also keeps two
// transactions from creating the same name.
LOCKTAG position_lock(Oid view, const std::string& name) {
  const uint32 hash = hash_bytes(reinterpret_cast<const unsigned char*>(name.data()), static_cast<int>(name.size()));
  return pg::own_lock(name.empty() ? view : InvalidOid, hash, pg::kPositionLock);
}

void lock_position(Oid view, const std::string& name) {
  const LOCKTAG tag = position_lock(view, name);
  pg::call(LockAcquire, &tag, ExclusiveLock, false, false);
}

bool try_lock_position(Oid view, const std::string& name) {
  const LOCKTAG tag = position_lock(view, name);
  return pg::call(LockAcquire, &tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

}  // namespace ivm::log
