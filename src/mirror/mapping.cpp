#include "mirror/mapping.hpp"

#include "catalog/dependencies.hpp"
#include "catalog/foreign_code.hpp"
#include "catalog/registry.hpp"
#include "catalog/twins.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "parser/parse_collate.h"
}

namespace ivm::mirror {
namespace {

// The worker stores only an error's message, so that must name both relations.
[[noreturn]] void refuse(const Record& record, int sqlstate, const std::string& reason, const std::string& hint) {
  pg::raise(
      sqlstate,
      "cannot mirror " + pg::relation_label(record.view) + " into " + pg::relation_label(record.table) + ": " + reason,
      hint);
}

bool feeds(Oid table, Oid view) {
  std::set<Oid> seen;
  for (std::vector pending{view}; !pending.empty();) {
    const std::set<Oid> beneath = catalog::with_relations_beneath({pending.back()});
    pending.pop_back();
    for (const Oid relation : beneath) {
      if (!seen.insert(relation).second) continue;
      if (relation == table) return true;
      if (pg::call(get_rel_relispartition, relation) && std::ranges::count(pg::with_ancestors(relation), table) > 0)
        return true;
      // An online replacement may be about to make the view read the table.
      if (const Oid twin = catalog::is_incremental(relation) ? catalog::twin_of(relation) : InvalidOid)
        pending.push_back(twin);
      for (const Record& other : records_over(relation)) {
        if (other.view != InvalidOid) pending.push_back(other.view);
      }
    }
  }
  return false;
}

void check_owner_may_read(const Record& record) {
  const Oid owner = pg::class_row(record.table).value().relowner;
  if (pg::call(pg_class_aclcheck, record.view, owner, ACL_SELECT) == ACLCHECK_OK) return;
  refuse(record, ERRCODE_INSUFFICIENT_PRIVILEGE, "the table's owner lacks the SELECT privilege on the view",
         "Run GRANT SELECT ON " + pg::relation_sql(record.view) + " TO " +
             pg::quote(pg::call(GetUserNameFromId, owner, false)) + ".");
}

// The assignment cast between two columns, or null if there is none.
Node* cast_between(const FormData_pg_attribute& from, const FormData_pg_attribute& to) {
  return pg::call([&] {
    CaseTestExpr* value = makeNode(CaseTestExpr);
    value->typeId = from.atttypid;
    value->typeMod = from.atttypmod;
    value->collation = from.attcollation;
    Node* cast = coerce_to_target_type(nullptr, pg::node(value), from.atttypid, to.atttypid, to.atttypmod,
                                       COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
    if (cast != nullptr) assign_expr_collations(nullptr, cast);
    return cast;
  });
}

void check_cast_is_trusted(const Record& record, Node* cast, const std::string& label) {
  const Oid owner = pg::class_row(record.table).value().relowner;
  std::optional<std::string> foreign;
  pg::any_node(cast, [&](Node* node) {
    if (const FuncExpr* call = IVM_AS(FuncExpr, node))
      foreign = catalog::foreign_to(owner, ProcedureRelationId, call->funcid);
    return foreign.has_value();
  });
  if (!foreign) return;
  refuse(record, ERRCODE_INSUFFICIENT_PRIVILEGE, "the table's owner would cast its " + label + " with " + *foreign,
         "Give the table's column the type that it has in the view.");
}

// The names of the table's foreign keys that change its rows, by the table that they refer to.
std::map<Oid, std::string> cascading_keys_of(Oid table) {
  const auto acts = [](char action) {
    return action != FKCONSTR_ACTION_NOACTION && action != FKCONSTR_ACTION_RESTRICT;
  };
  std::map<Oid, std::string> keys;
  pg::scan_catalog(ConstraintRelationId, ConstraintRelidTypidNameIndexId, {{Anum_pg_constraint_conrelid, table}},
                   [&](HeapTuple tuple, TupleDesc) {
                     const auto& key = pg::form<FormData_pg_constraint>(tuple);
                     if (key.contype == CONSTRAINT_FOREIGN && (acts(key.confdeltype) || acts(key.confupdtype)))
                       keys[key.confrelid] = NameStr(key.conname);
                   });
  return keys;
}

// The mirror's own writes do not ask for a resync, so what they cascade to in the mirror would go unnoticed.
void check_no_cascade(const Record& record) {
  std::set<Oid> seen;
  for (const auto& [first, name] : cascading_keys_of(record.table)) {
    for (std::vector pending{first}; !pending.empty();) {
      const Oid table = pending.back();
      pending.pop_back();
      if (table == record.table) {
        refuse(record, ERRCODE_INVALID_TABLE_DEFINITION,
               "its foreign key \"" + name + "\" would change other rows of the table",
               "Give that key the actions NO ACTION or RESTRICT.");
      }
      if (!seen.insert(table).second) continue;
      for (const auto& [referenced, other] : cascading_keys_of(table)) pending.push_back(referenced);
    }
  }
}

// The positions of the primary key's columns among `numbers`, if they are all there.
std::vector<size_t> key_among(Oid table, const std::vector<AttrNumber>& numbers) {
  Oid constraint = InvalidOid;
  const Bitmapset* members = pg::call(get_primary_key_attnos, table, true, &constraint);
  // A key WITHOUT OVERLAPS has a GiST index, and does not compare by equality.
  if (members == nullptr || pg::class_row(pg::call(get_constraint_index, constraint)).value().relam != BTREE_AM_OID)
    return {};
  std::vector<size_t> key;
  for (int member = -1; (member = bms_next_member(members, member)) >= 0;) {
    const auto found = std::ranges::find(numbers, member + FirstLowInvalidHeapAttributeNumber);
    if (found == numbers.end()) return {};
    key.push_back(found - numbers.begin());
  }
  return key;
}

}  // namespace

void check_table(const Record& record) {
  const char kind = pg::call(get_rel_relkind, record.table);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
    refuse(record, ERRCODE_WRONG_OBJECT_TYPE, "it is not a table", "Pass an ordinary or a partitioned table.");
  for (const Oid table :
       kind == RELKIND_RELATION ? std::vector{record.table} : pg::with_descendants(record.table, AccessShareLock)) {
    const pg::ClassRow row = pg::class_row(table).value();
    const std::string subject = table == record.table ? "the table" : "its partition " + pg::relation_label(table);
    if (row.relkind == RELKIND_FOREIGN_TABLE) {
      refuse(record, ERRCODE_WRONG_OBJECT_TYPE, subject + " is a foreign table",
             "Use local partitions, and publish the mirror to other servers.");
    }
    if (row.relpersistence == RELPERSISTENCE_TEMP) {
      refuse(record, ERRCODE_WRONG_OBJECT_TYPE, subject + " is temporary",
             "Use a permanent table. The worker cannot write a session's temporary tables.");
    }
    if (row.relpersistence == RELPERSISTENCE_UNLOGGED) {
      refuse(record, ERRCODE_WRONG_OBJECT_TYPE, subject + " is unlogged, so a crash would empty it",
             "Run ALTER TABLE " + pg::relation_sql(table) + " SET LOGGED.");
    }
  }
  if (const std::vector<Oid> ancestors = pg::with_ancestors(record.table); ancestors.size() > 1) {
    refuse(record, ERRCODE_WRONG_OBJECT_TYPE,
           "the table is a partition or a child of " + pg::relation_label(ancestors[1]),
           "Use a table that has no parent. It may have partitions of its own.");
  }
  if (pg::Table(record.table, AccessShareLock)->rd_rules != nullptr)
    refuse(record, ERRCODE_WRONG_OBJECT_TYPE, "the table has a rule", "Drop the rule, and use a trigger instead.");
  if (feeds(record.table, record.view)) {
    refuse(record, ERRCODE_INVALID_RECURSION, "the view depends on the table's rows",
           "Use a table that the view does not read, either directly or through other views and mirrors.");
  }
}

Mapping::Mapping(const Record& record) : table_(record.table) {
  check_owner_may_read(record);
  // A key of another table can close the circle at any time.
  check_no_cascade(record);
  const pg::Table view(record.view, NoLock), table(table_, NoLock);
  std::vector<rows::Column> types;
  std::vector<AttrNumber> numbers;
  for (int i = 0; i < RelationGetNumberOfAttributes(view); ++i) {
    const FormData_pg_attribute& from = *TupleDescAttr(RelationGetDescr(view), i);
    const std::string name = NameStr(from.attname), label = "column \"" + name + "\"";
    const AttrNumber number = pg::call(get_attnum, table_, name.c_str());
    if (number <= 0) {
      if (i >= record.options.required_columns) continue;
      refuse(record, ERRCODE_UNDEFINED_COLUMN, "the table has no " + label,
             "Run ALTER TABLE " + pg::relation_sql(table_) + " ADD COLUMN " + pg::quote(name) + " " +
                 pg::type_sql(from.atttypid, from.atttypmod) + ".");
    }
    const FormData_pg_attribute& to = *TupleDescAttr(RelationGetDescr(table), number - 1);
    if (to.attgenerated != '\0') {
      refuse(record, ERRCODE_GENERATED_ALWAYS, "the table's " + label + " is generated",
             "Make it an ordinary column, or give it a name that the view does not have.");
    }
    Node* cast = cast_between(from, to);
    if (cast == nullptr) {
      refuse(record, ERRCODE_DATATYPE_MISMATCH,
             label + " has type " + pg::call(format_type_be, from.atttypid) +
                 " in the view, which cannot be assigned to " + pg::call(format_type_be, to.atttypid),
             "Change the type of the table's column, or add a cast to the view's query.");
    }
    check_cast_is_trusted(record, cast, label);
    columns_.push_back({pg::quote(name), static_cast<size_t>(i),
                        IsA(cast, CaseTestExpr) ? nullptr : reinterpret_cast<Expr*>(cast),
                        to.attidentity != ATTRIBUTE_IDENTITY_ALWAYS});
    types.push_back({to.atttypid, to.atttypmod, to.attcollation});
    numbers.push_back(number);
  }
  shape_ = rows::make_shape(std::move(types));
  key_ = key_among(table_, numbers);
}

void Mapping::convert(const rows::Rows& from, rows::Rows& to) const {
  EState* executor = pg::call(CreateExecutorState);
  ExprContext* context = pg::call(CreateExprContext, executor);
  std::vector<ExprState*> casts;
  casts.reserve(columns_.size());
  for (const Column& column : columns_) casts.push_back(pg::call(ExecPrepareExpr, column.cast, executor));
  rows::RowBuffer converted(columns_.size());
  from.for_each([&](rows::Row row, int64 weight) {
    pg::check_interrupts();
    for (size_t i = 0; i < columns_.size(); ++i) {
      rows::Value value = row[columns_[i].source];
      if (casts[i] != nullptr) {
        context->caseValue_datum = value.datum;
        context->caseValue_isNull = value.null;
        value.datum = pg::call(ExecEvalExprSwitchContext, casts[i], context, &value.null);
      }
      converted.set(i, value);
    }
    to.put(converted, weight);
    ResetExprContext(context);
  });
  pg::call(FreeExecutorState, executor);
}

}  // namespace ivm::mirror
