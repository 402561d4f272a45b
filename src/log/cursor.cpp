// The stored form of a cursor is xmax (8 bytes), the cursor's own transaction (8), its command (4), and then each
// running transaction (8), all in the machine's byte order. No rebuild can replace a cursor, so this form must stay
// readable.
#include "log/cursor.hpp"

#include <cstring>

namespace ivm::log {
namespace {

// The latest 64-bit ID, up to `next`, whose low 32 bits are `id`.
uint64_t widen(uint32_t id, uint64_t next) { return next - static_cast<uint32_t>(static_cast<uint32_t>(next) - id); }

template <class T>
void write_field(std::string& out, T field) {
  out.append(reinterpret_cast<const char*>(&field), sizeof field);
}

// Takes a field off the front of `in`. Returns false if too few bytes are left.
template <class T>
bool read_field(std::string_view& in, T& field) {
  if (in.size() < sizeof field) return false;
  std::memcpy(&field, in.data(), sizeof field);
  in.remove_prefix(sizeof field);
  return true;
}

}  // namespace

Cursor::Cursor(const Snapshot& snapshot, uint64_t next_transaction)
    : xmax_(widen(snapshot.xmax, next_transaction)), own_(snapshot.own), command_(snapshot.command) {
  running_.reserve(snapshot.running.size());
  for (const uint32_t id : snapshot.running) running_.push_back(widen(id, next_transaction));
  std::sort(running_.begin(), running_.end());
}

std::optional<Cursor> Cursor::from_bytes(std::string_view bytes) {
  Cursor result;
  bool whole = read_field(bytes, result.xmax_) && read_field(bytes, result.own_) && read_field(bytes, result.command_);
  while (whole && !bytes.empty()) whole = read_field(bytes, result.running_.emplace_back());
  if (!whole) return std::nullopt;
  return result;
}

std::string Cursor::bytes() const {
  std::string out;
  write_field(out, xmax_);
  write_field(out, own_);
  write_field(out, command_);
  for (const uint64_t id : running_) write_field(out, id);
  return out;
}

bool Cursor::covers(uint64_t transaction, uint32_t command) const {
  if (transaction == own_) return command < command_;
  return transaction < xmax_ && !std::binary_search(running_.begin(), running_.end(), transaction);
}

std::vector<uint64_t> Cursor::open() const {
  std::vector<uint64_t> result = running_;
  if (own_ != 0 && own_ < xmax_) result.insert(std::lower_bound(result.begin(), result.end(), own_), own_);
  result.erase(std::unique(result.begin(), result.end()), result.end());
  return result;
}

}  // namespace ivm::log
