// The worker's session: its settings, its transactions, and the error that it leaves behind when it dies.
#pragma once

#include "log/positions.hpp"

namespace ivm::worker {

// Call it before connecting, which already runs a transaction under the server's and the database's settings.
void override_settings();
// Call it once connected.
void prepare_session();

struct Failure {
  int sqlstate;
  std::string message, hidden;  // the second is for the server log alone
};

std::optional<Failure> in_transaction(const std::function<void()>& work);
// The same, but if a FATAL error ends the process meanwhile, its message becomes the view's last error.
std::optional<Failure> for_view(Oid view, const std::function<void()>& work);

// Changes a position in a transaction of its own, unless that would take a wait.
void change_position(Oid view, const std::string& name, const std::function<void(log::Position&)>& change);

}  // namespace ivm::worker
