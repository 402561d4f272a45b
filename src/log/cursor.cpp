#include "log/cursor.hpp"

namespace ivm::log {

Cursor Cursor::now() {
  const SnapshotData& snapshot = *pg::call(GetActiveSnapshot);
  const uint64 next = U64FromFullTransactionId(pg::call(ReadNextFullTransactionId));
  const auto widen = [&](TransactionId id) { return next - static_cast<uint32>(static_cast<uint32>(next) - id); };
  Cursor result;
  result.xmax_ = widen(snapshot.xmax);
  result.own_ = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
  result.command_ = snapshot.curcid;
  std::transform(snapshot.xip, snapshot.xip + snapshot.xcnt, std::back_inserter(result.running_), widen);
  std::sort(result.running_.begin(), result.running_.end());
  return result;
}

Cursor Cursor::from_bytes(std::string_view bytes) {
  Cursor result;
  for (uint64* field : {&result.xmax_, &result.own_}) *field = rows::take<uint64>(bytes);
  result.command_ = rows::take<CommandId>(bytes);
  while (!bytes.empty()) result.running_.push_back(rows::take<uint64>(bytes));
  return result;
}

std::string Cursor::bytes() const {
  std::string out;
  for (const uint64 field : {xmax_, own_}) rows::append(out, field);
  rows::append(out, command_);
  for (const uint64 id : running_) rows::append(out, id);
  return out;
}

bool Cursor::covers(uint64 transaction, CommandId command) const {
  if (transaction == own_) return command < command_;
  return transaction < xmax_ && !std::binary_search(running_.begin(), running_.end(), transaction);
}

std::vector<uint64> Cursor::open() const {
  std::vector<uint64> result = running_;
  if (own_ != 0 && own_ < xmax_) result.insert(std::lower_bound(result.begin(), result.end(), own_), own_);
  return result;
}

}  // namespace ivm::log
