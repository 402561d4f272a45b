#include "capture/unfetched.hpp"

#include "capture/changes.hpp"

namespace ivm::capture {
namespace {

ProcessUtility_hook_type next_utility = nullptr;

// The commands that applications run between their writes. Any that they run in turn comes through the hook again.
bool leaves_tables_alone(const Node* statement) {
  constexpr auto kHarmless =
      std::to_array({T_TransactionStmt, T_VariableSetStmt, T_VariableShowStmt, T_PrepareStmt, T_ExecuteStmt,
                     T_DeallocateStmt, T_CallStmt, T_DoStmt, T_NotifyStmt, T_ConstraintsSetStmt, T_LockStmt,
                     T_DeclareCursorStmt, T_FetchStmt, T_ClosePortalStmt, T_CopyStmt, T_ExplainStmt});
  return std::ranges::count(kHarmless, nodeTag(statement)) > 0;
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
