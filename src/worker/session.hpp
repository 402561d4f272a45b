// The worker's database session: its settings, its transactions, and the recording of a FATAL error that ends it.
#pragma once

#include "log/positions.hpp"

namespace ivm::worker {

// Call it before connecting, because connecting already runs a transaction under the settings of the server and the
// database.
void override_settings();
// Call it once connected.
void prepare_session();

struct Failure {
  int sqlstate;
  std::string message;
  std::string log_detail;  // may quote rows, so it goes only to the server log

  std::string text_for_log() const { return message + (log_detail.empty() ? "" : " (" + log_detail + ")"); }
};
// How long to wait after a failure, in microseconds. It doubles with each failure in a row that came before.
int64 back_off(int earlier_failures);

// Runs `work` in a transaction of its own. If that fails, it rolls back and returns the error.
std::optional<Failure> in_transaction(const std::function<void()>& work);
// The same, but if a FATAL error ends the process meanwhile, its message becomes a position's last error.
std::optional<Failure> for_position(Oid view, const std::string& name, const std::function<void()>& work);

// Changes a position in a transaction of its own. It does nothing if it would have to wait for a lock.
void change_position(Oid view, const std::string& name, const std::function<void(log::Position&)>& change);

}  // namespace ivm::worker
