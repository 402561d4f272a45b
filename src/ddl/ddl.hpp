// Follows DDL. Event triggers mark each command's start and end, and an object access hook sees what it touches.
#pragma once

#include "pg/error.hpp"
#include "read/hooks.hpp"

namespace ivm::ddl {

// What one DDL command has done, as far as views care.
struct Command {
  Node* statement = nullptr;
  SubTransactionId subtransaction = InvalidSubTransactionId;

  Oid decoy_schema = InvalidOid;  // set if the statement is skipped; see ddl/skip.cpp

  // For CREATE and REFRESH of a view.
  Oid view = InvalidOid;
  bool creates = false, with_data = false, was_populated = false;
  std::optional<read::ConcurrentRefresh> concurrent_refresh;

  // For ALTER ... SET ACCESS METHOD: the relation, and whether it was incremental.
  Oid converted = InvalidOid;
  bool was_incremental = false, was_deferred = false;

  std::string replaced_query;  // for CREATE OR REPLACE VIEW: the meaning of the view before that

  std::set<Oid> altered;                 // relations
  std::set<Oid> retriggered;             // tables whose triggers changed
  std::set<std::pair<Oid, Oid>> moved;   // children that joined or left a parent
  std::set<Oid> accounted;               // children whose leaving rows are already recorded
  std::map<Oid, std::string> functions;  // created or altered, each with its meaning before that
  std::set<Oid> renamed;                 // functions that go by another name, or are in another schema
  std::set<Oid> cast_to_json;            // types whose cast to json has come, gone or changed
  std::set<Oid> redefined;               // views whose query now means something else
  std::set<Oid> released;                // tables that may no longer need triggers
};

void install_object_hook();
// Does what this transaction's commands have left for its commit.
void finish_commands();
// Forgets the commands that an abort of this subtransaction has ended. InvalidSubTransactionId stands for the end of
// the whole transaction.
void abandon_commands(SubTransactionId subtransaction);

// views.cpp: commands on the views themselves.
void before_view_command(Command& command);
void after_view_command(Command& command);
// schema.cpp: commands on what they read.
void before_schema_command(Command& command);
void after_schema_command(Command& command);

// Those of an ALTER TABLE, or none.
std::vector<AlterTableCmd*> actions_of(Node* statement);
bool has_action(Node* statement, std::initializer_list<AlterTableType> kinds);
// The relation that a statement names, locked, if it exists and the user owns it. Otherwise the server will complain.
Oid lock_if_owned(const RangeVar* name, LOCKMODE mode);
// The same if the user may refresh it, which since PostgreSQL 17 does not take ownership.
Oid lock_if_refreshable(const RangeVar* name, LOCKMODE mode);

// Whether the session has the settings of a restore. That makes a suspended view before its triggers, indexes and
// privileges, and would fail on those if the view were rebuilt first.
inline bool may_be_restoring() { return !check_function_bodies && *namespace_search_path == '\0'; }

}  // namespace ivm::ddl
