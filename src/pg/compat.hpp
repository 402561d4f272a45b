// Hides the differences between PostgreSQL versions. These functions may raise a server error, so call them through
// pg::call.
#pragma once

#include "pg/server.hpp"

extern "C" {
#include "commands/cluster.h"
#include "utils/guc_tables.h"
}

// Before 16 the callbacks of tree walkers are declared without parameters.
#if PG_VERSION_NUM >= 160000
#define IVM_CALLBACK(result, function) function
#else
#define IVM_CALLBACK(result, function) reinterpret_cast<result (*)()>(reinterpret_cast<void (*)()>(function))
#endif

namespace ivm::pg {

// Whether the whole-row value of a join is NULL where an outer join above it finds no match. Before 16 it is a row of
// NULLs instead.
inline constexpr bool kJoinRowsArePadded = PG_VERSION_NUM >= 160000;
// Before 16 the server takes no predicate locks on materialized views.
inline constexpr bool kViewsTakePredicateLocks = PG_VERSION_NUM >= 160000;

inline bool owns_relation(Oid relation, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_ownercheck(RelationRelationId, relation, role);
#else
  return pg_class_ownercheck(relation, role);
#endif
}

inline bool may_refresh(Oid view, Oid role) {
#if PG_VERSION_NUM >= 170000
  return pg_class_aclcheck(view, role, ACL_MAINTAIN) == ACLCHECK_OK;
#else
  return owns_relation(view, role);
#endif
}

inline bool may_execute(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

inline bool may_use_type(Oid type, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(TypeRelationId, type, role, ACL_USAGE) == ACLCHECK_OK;
#else
  return pg_type_aclcheck(type, role, ACL_USAGE) == ACLCHECK_OK;
#endif
}

inline bool has_schema_privilege(Oid schema, Oid role, AclMode privilege) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(NamespaceRelationId, schema, role, privilege) == ACLCHECK_OK;
#else
  return pg_namespace_aclcheck(schema, role, privilege) == ACLCHECK_OK;
#endif
}

// Whether the action is ALTER COLUMN ... SET EXPRESSION, which recomputes a generated column.
inline bool regenerates_column([[maybe_unused]] const AlterTableCmd* action) {
#if PG_VERSION_NUM >= 170000
  return action->subtype == AT_SetExpression;
#else
  return false;
#endif
}

// Whether this session holds the lock in the mode `weakest`, or in one with a higher number.
inline bool holds_lock(const LOCKTAG* tag, LOCKMODE weakest) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(tag, weakest, true);
#else
  for (LOCKMODE mode = weakest; mode <= MaxLockMode; ++mode) {
    if (LockHeldByMe(tag, mode)) return true;
  }
  return false;
#endif
}

inline bool holds_lock_in_mode(const LOCKTAG* tag, LOCKMODE mode) {
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(tag, mode, /*orstronger=*/false);
#else
  return LockHeldByMe(tag, mode);
#endif
}

// Null if there is no such setting.
inline config_generic* find_setting(const char* name) {
#if PG_VERSION_NUM >= 160000
  return find_option(name, false, true, ERROR);
#else
  const std::span all(get_guc_variables(), GetNumConfigOptions());
  // The server keeps them sorted by name, whatever its case.
  const auto found =
      std::ranges::partition_point(all, [&](const config_generic* one) { return pg_strcasecmp(one->name, name) < 0; });
  return found != all.end() && strcmp((*found)->name, name) == 0 ? *found : nullptr;
#endif
}

inline void reindex_table(Oid table) {
  ReindexParams params = {};
#if PG_VERSION_NUM >= 170000
  reindex_relation(nullptr, table, REINDEX_REL_CHECK_CONSTRAINTS, &params);
#else
  reindex_relation(table, REINDEX_REL_CHECK_CONSTRAINTS, &params);
#endif
}

inline void run_executor(QueryDesc* query) {
#if PG_VERSION_NUM >= 180000
  ExecutorRun(query, ForwardScanDirection, 0);
#else
  ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
}

inline void truncate_table(Relation table) {
  List *tables = lappend(NIL, table), *oids = lappend_oid(NIL, RelationGetRelid(table));
#if PG_VERSION_NUM >= 160000
  ExecuteTruncateGuts(tables, oids, NIL, DROP_RESTRICT, false, false);
#else
  ExecuteTruncateGuts(tables, oids, NIL, DROP_RESTRICT, false);
#endif
}

// A counter that the server advances whenever a transaction that has written ends.
inline uint64 finished_transactions() {
  pg_memory_barrier();
#if PG_VERSION_NUM >= 170000
  return TransamVariables->xactCompletionCount;
#else
  return ShmemVariableCache->xactCompletionCount;
#endif
}

// Rewrites a table as VACUUM FULL does.
inline void rewrite_table(Oid table) {
  ClusterParams params = {};
#if PG_VERSION_NUM >= 180000
  cluster_rel(table_open(table, AccessExclusiveLock), InvalidOid, &params);
#else
  cluster_rel(table, InvalidOid, &params);
#endif
}

inline void analyze_table(Oid table) {
  VacuumParams params = {};
  params.options = VACOPT_ANALYZE;
  params.log_min_duration = -1;
  analyze_rel(table, nullptr, &params, NIL, true, nullptr);
}

// Which indexes need an entry for a row's new version.
enum class Reindex { kNone, kSummarizing, kAll };

inline TM_Result update_tuple(Relation table, ItemPointer old, TupleTableSlot* slot, Reindex* reindex) {
  TM_FailureData failure;
  LockTupleMode mode;
#if PG_VERSION_NUM >= 160000
  TU_UpdateIndexes indexes = TU_None;
#else
  bool indexes = false;
#endif
  const TM_Result result = table_tuple_update(table, old, slot, GetCurrentCommandId(true), SnapshotAny, InvalidSnapshot,
                                              false, &failure, &mode, &indexes);
#if PG_VERSION_NUM >= 160000
  *reindex = indexes == TU_All ? Reindex::kAll : indexes == TU_Summarizing ? Reindex::kSummarizing : Reindex::kNone;
#else
  *reindex = indexes ? Reindex::kAll : Reindex::kNone;
#endif
  return result;
}

inline bool is_summarizing([[maybe_unused]] Relation index) {
#if PG_VERSION_NUM >= 160000
  return index->rd_indam->amsummarizing;
#else
  return false;
#endif
}

inline void finish_index_inserts([[maybe_unused]] Relation index, [[maybe_unused]] IndexInfo* info) {
#if PG_VERSION_NUM >= 170000
  index_insert_cleanup(index, info);
#endif
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// InvalidOid if the table has no primary key, or a deferrable one.
inline Oid primary_key_index(Relation table) {
#if PG_VERSION_NUM >= 180000
  return RelationGetPrimaryKeyIndex(table, false);
#else
  return RelationGetPrimaryKeyIndex(table);
#endif
}

// The root page, locked for reading, or InvalidBuffer if the index is empty.
inline Buffer btree_root(Relation index) {
#if PG_VERSION_NUM >= 160000
  return _bt_getroot(index, nullptr, BT_READ);
#else
  return _bt_getroot(index, BT_READ);
#endif
}

// Whether old_snapshot_threshold is set. An index scan must then check whether VACUUM has taken rows that it needs.
inline bool snapshots_can_expire() {
#if PG_VERSION_NUM >= 170000
  return false;
#else
  return OldSnapshotThresholdActive();
#endif
}

// The expression of a virtual generated column, over varno 1; null for any other column.
inline Node* virtual_column([[maybe_unused]] Relation table, [[maybe_unused]] AttrNumber number) {
#if PG_VERSION_NUM >= 180000
  if (TupleDescAttr(RelationGetDescr(table), number - 1)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL) {
    return build_generation_expression(table, number);
  }
#endif
  return nullptr;
}

// What a Var that reads a join's or a grouping's range table entry stands for; null for any other Var.
inline Node* alias_expression(const RangeTblEntry* entry, AttrNumber number) {
  if (number <= 0) return nullptr;
#if PG_VERSION_NUM >= 180000
  if (entry->rtekind == RTE_GROUP) return static_cast<Node*>(list_nth(entry->groupexprs, number - 1));
#endif
  return entry->rtekind == RTE_JOIN ? static_cast<Node*>(list_nth(entry->joinaliasvars, number - 1)) : nullptr;
}

// A Var for each column that is not dropped.
inline List* columns_of_entry(const RangeTblEntry* entry) {
  List* vars = NIL;
#if PG_VERSION_NUM >= 180000
  expandRTE(const_cast<RangeTblEntry*>(entry), 1, 0, VAR_RETURNING_DEFAULT, -1, false, nullptr, &vars);
#else
  expandRTE(const_cast<RangeTblEntry*>(entry), 1, 0, -1, false, nullptr, &vars);
#endif
  return vars;
}

// The columns that a query reads from one of its relations. Their numbers are offset by
// FirstLowInvalidHeapAttributeNumber.
inline const Bitmapset* selected_columns([[maybe_unused]] const Query* query, RangeTblEntry* entry) {
#if PG_VERSION_NUM >= 160000
  return entry->perminfoindex != 0 ? getRTEPermissionInfo(query->rteperminfos, entry)->selectedCols : nullptr;
#else
  return entry->selectedCols;
#endif
}

inline void forget_nulling_joins([[maybe_unused]] Var* var) {
#if PG_VERSION_NUM >= 160000
  var->varnullingrels = nullptr;
#endif
}

// JSON_ARRAYAGG and JSON_OBJECTAGG as the ordinary aggregate or window call that they wrap; null for other nodes.
inline Node* unwrap_json_aggregate([[maybe_unused]] Node* node) {
#if PG_VERSION_NUM >= 160000
  if (IsA(node, JsonConstructorExpr) && castNode(JsonConstructorExpr, node)->func != nullptr) {
    const auto* json = castNode(JsonConstructorExpr, node);
    auto* inner = reinterpret_cast<Node*>(json->func);
    return coerce_to_target_type(nullptr, inner, exprType(inner), json->returning->typid, json->returning->typmod,
                                 COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
  }
#endif
  return nullptr;
}

// Whether the node is an SQL/JSON expression, which may print a value according to the settings.
inline bool is_sql_json([[maybe_unused]] const Node* node) {
#if PG_VERSION_NUM >= 170000
  return IsA(node, JsonConstructorExpr) || IsA(node, JsonExpr);
#elif PG_VERSION_NUM >= 160000
  return IsA(node, JsonConstructorExpr);
#else
  return false;
#endif
}

}  // namespace ivm::pg
