// Keeps views correct when DDL changes them, or something that they read.
//
// Each command goes through these stages. A Command carries what one stage learns to the next.
//
//   1. Start, in the event trigger on ddl_command_start. A Command is pushed on a stack, since commands can nest.
//      before_view_command and before_schema_command take locks, record rows that are about to become unreadable, and
//      may edit the statement. ddl/skip.hpp turns some statements into ones that do nothing.
//   2. The server runs the statement. The object access hook (`observe` in ddl.cpp) notes in the Command what it
//      creates, alters and drops. The catalogs are half changed at that point, so most work is left to the next stage.
//   3. End, in the event trigger on ddl_command_end. The Command is popped. after_view_command and
//      after_schema_command build, rebuild, suspend or resume views, or raise an error that fails the statement.
//   4. Commit. finish_commands does the work that was put off; see ddl/rebuilds.hpp and ddl/compaction.hpp.
//
// After an error, abandon_commands pops the Command instead.
//
// The commands move a view between three states, which ivm.views.state shows:
//
//   unpopulated -> current    CREATE or REFRESH                                    populate
//   current -> suspended      a disabled trigger, a revoked privilege and so on    catalog::suspend
//   suspended -> current      the command that removes the obstacle, or REFRESH    resume, populate
//   any -> unpopulated        REFRESH ... WITH NO DATA                             after_refresh in views.cpp
//
// To handle a new command, choose the file by what the command changes:
//
//   the incremental view itself                              views.cpp
//   the type of a column that views read                     retype.cpp
//   which partitions or children a table has                 children.cpp
//   a view's result, without changing its query or any row   redefinition.cpp: add the view to Command::redefined
//   whether a view can be maintained (triggers, privileges)  schema.cpp: add the view to `affected`
//   what a name in a function's body means                   names.cpp
//   which views a cascading drop reaches                     drop.cpp
//
// If the end stage needs a fact that the statement destroys, add a field to Command, and set it in stage 1 or 2. If the
// command will lock something that a committing writer needs, take the locks of ddl/locks.hpp in stage 1.
#pragma once

#include "frontend/definition.hpp"
#include "pg/error.hpp"
#include "read/hooks.hpp"

namespace ivm::ddl {

struct Retype;

// What one DDL command has done, as far as it matters to views.
struct Command {
  Node* statement = nullptr;
  SubTransactionId subtransaction = InvalidSubTransactionId;

  Oid decoy_schema = InvalidOid;  // set if the statement is made to do nothing; see ddl/skip.cpp

  // For CREATE and REFRESH of a view.
  Oid view = InvalidOid;
  bool creates = false, with_data = false, was_populated = false;
  std::optional<read::ConcurrentRefresh> concurrent_refresh;

  // For ALTER ... SET ACCESS METHOD: the relation, and whether it was incremental.
  Oid converted = InvalidOid;
  bool was_incremental = false, was_deferred = false;

  std::string replaced_query;  // for CREATE OR REPLACE VIEW: the view's earlier meaning; see catalog/meaning.hpp

  std::shared_ptr<Retype> retype;  // for ALTER COLUMN ... TYPE, if views read the column; see ddl/retype.hpp

  std::map<Oid, std::set<Oid>> trusted;  // for a rename: the trusted functions of each view; see catalog/trust.hpp

  std::set<Oid> altered;                 // relations that were created or altered, or have lost a child
  std::set<Oid> triggers_changed;        // tables whose triggers were created, altered or dropped
  std::set<std::pair<Oid, Oid>> moved;   // (child, parent) for each child that joined or left a parent
  std::set<Oid> rows_recorded;           // leaving children whose rows are already recorded as deleted
  std::map<Oid, std::string> functions;  // functions that were created or altered, with their earlier meaning
  std::set<Oid> renamed;                 // functions that now have another name or schema
  std::set<Oid> cast_to_json;            // types whose cast to json was created, dropped or changed
  std::set<Oid> redefined;               // views whose query may now give another result
  std::set<Oid> tables_to_release;       // tables that may no longer need capture triggers

  // For the bodies of inlined functions; see ddl/names.hpp.
  std::map<frontend::Object, std::string> names;  // what was created, altered or dropped, with its earlier name
  bool lookup_changed = false;                    // a schema or a cast has changed
  bool changed_inlined = false;                   // a changed function was one that is inlined, whatever its body
};

void install_object_hook();
// Called before a commit. It does the work that this transaction's commands have put off.
void finish_commands();
// Forgets the commands that an abort of this subtransaction has ended. InvalidSubTransactionId stands for the end of
// the whole transaction.
void abandon_commands(SubTransactionId subtransaction);

// views.cpp: commands on the views themselves.
void before_view_command(Command& command);
void after_view_command(Command& command);
// schema.cpp: commands on the tables, plain views and functions that they use.
void before_schema_command(Command& command);
void after_schema_command(Command& command);

// The subcommands of an ALTER TABLE. Any other statement has none.
std::vector<AlterTableCmd*> actions_of(Node* statement);
bool has_action(Node* statement, std::initializer_list<AlterTableType> kinds);
// Looks up and locks the relation that a statement names. Returns InvalidOid if it does not exist or the user does not
// own it, and leaves the error to the server.
Oid lock_if_owned(const RangeVar* name, LOCKMODE mode);
// The same for a view that the user may refresh. Since PostgreSQL 17 that needs MAINTAIN rather than ownership.
Oid lock_if_refreshable(const RangeVar* name, LOCKMODE mode);

// Whether the session has the settings with which a dump is restored. A restore creates a suspended view before its
// triggers, indexes and privileges, and those statements would fail if the view had been rebuilt by then.
inline bool may_be_restoring() { return !check_function_bodies && *namespace_search_path == '\0'; }

}  // namespace ivm::ddl
