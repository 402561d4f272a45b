#include "mirror/requests.hpp"

#include "log/log_table.hpp"
#include "maintain/wake.hpp"
#include "pg/session.hpp"

namespace ivm::mirror {
namespace {

// The ID of the requesting transaction follows this.
std::string request_prefix(Oid table) { return '\0' + ("resync " + std::to_string(table) + " "); }

}  // namespace

void request_resync(const Record& record) {
  if (record.view == InvalidOid || IsBinaryUpgrade || !log::has_log_tables()) return;
  const pg::LatestSnapshot snapshot;
  std::optional<log::Position> request = log::find_position(record.view, position_name(record.table));
  if (!request) return;
  const uint64 transaction = U64FromFullTransactionId(pg::call(GetTopFullTransactionId));
  request->name = request_prefix(record.table) + std::to_string(transaction);
  if (log::find_position(record.view, request->name)) return;
  request->state = log::Position::State::kLost;
  request->moved_at = GetCurrentTimestamp();
  request->error.clear();
  request->save();
  maintain::wake_worker();
}

void request_resync_of_mirrors_of(Oid view) {
  for (const Record& record : all_records()) {
    if (record.view == view) request_resync(record);
  }
}

std::vector<log::Position> resync_requests(const log::Position& mirror) {
  const std::string prefix = request_prefix(table_of(mirror));
  std::vector<log::Position> requests = log::positions_of(mirror.view);
  std::erase_if(requests, [&](const log::Position& position) { return !position.name.starts_with(prefix); });
  return requests;
}

}  // namespace ivm::mirror
