#include "capture/unfetched.hpp"

#include "capture/changes.hpp"

namespace ivm::capture {
namespace {

ProcessUtility_hook_type next_utility = nullptr;

// The commands that applications run between their writes. Any that they run in turn comes through the hook again.
bool leaves_tables_alone(const Node* statement) {
  return IsA(statement, TransactionStmt) || IsA(statement, VariableSetStmt) || IsA(statement, VariableShowStmt) ||
         IsA(statement, ExecuteStmt) || IsA(statement, CallStmt) || IsA(statement, DoStmt) ||
         IsA(statement, NotifyStmt) || IsA(statement, ConstraintsSetStmt);
}

void on_utility(PlannedStmt* statement, const char* text, bool read_only, ProcessUtilityContext context,
                ParamListInfo parameters, QueryEnvironment* environment, DestReceiver* destination,
                QueryCompletion* completion) {
  if (!leaves_tables_alone(statement->utilityStmt)) pg::entry(fetch_large_values);
  (next_utility != nullptr ? next_utility : standard_ProcessUtility)(statement, text, read_only, context, parameters,
                                                                     environment, destination, completion);
}

}  // namespace

void install_fetching_before_commands() { next_utility = std::exchange(ProcessUtility_hook, on_utility); }

}  // namespace ivm::capture
