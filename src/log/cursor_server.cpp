// The members of Cursor that ask the server. The rest, in cursor.cpp, is compiled and tested without it.
#include "log/cursor.hpp"
#include "pg/error.hpp"

namespace ivm::log {

Cursor Cursor::now() {
  const SnapshotData& snapshot = *pg::call(GetActiveSnapshot);
  return Cursor({.xmax = snapshot.xmax,
                 .running = {snapshot.xip, snapshot.xcnt},
                 .own = U64FromFullTransactionId(GetTopFullTransactionIdIfAny()),
                 .command = snapshot.curcid},
                U64FromFullTransactionId(pg::call(ReadNextFullTransactionId)));
}

bool Cursor::is_own() const { return own_ != 0 && own_ == U64FromFullTransactionId(GetTopFullTransactionIdIfAny()); }

}  // namespace ivm::log
