// Reads the system catalogs: the names of objects as SQL needs them, inheritance, dependencies and open relations.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

std::string quote(const std::string& identifier);
std::string quote_text(const std::string& text);
std::string qualify(Oid schema, const std::string& name);
// The relation's name, schema-qualified and quoted, for use in SQL.
std::string relation_sql(Oid relation);
// The relation's name in double quotes and without its schema, for use in a message.
std::string relation_label(Oid relation);
std::string type_sql(Oid type, int32 typmod = -1);
std::string operator_sql(Oid op);
// " COLLATE name", or nothing for InvalidOid.
std::string collate_sql(Oid collation);

// The type and every type nested in it, through domains, arrays, ranges and composite types.
std::set<Oid> types_within(Oid type);

// A copy of a relation's current row in pg_class. Reading it takes no lock on the relation.
struct ClassRow : FormData_pg_class {
  TransactionId xmin;

  bool written_after(Snapshot snapshot) const {
    return TransactionIdIsNormal(xmin) && call(XidInMVCCSnapshot, xmin, snapshot);
  }
};
std::optional<ClassRow> class_row(Oid relation);

// The tables whose rows a scan of `table` reads, itself first.
std::vector<Oid> with_descendants(Oid table, LOCKMODE lock = NoLock);
// The tables whose scans read the rows of `table`, itself first.
std::vector<Oid> with_ancestors(Oid table);

// An open relation. Its lock lasts until the end of the transaction.
class Table {
 public:
  Table(Oid oid, LOCKMODE lock) : relation_(call(relation_open, oid, lock)) {}
  Table(const Table&) = delete;
  ~Table() noexcept(false) {
    if (!unwinding_) call(relation_close, relation_, NoLock);
  }
  operator Relation() const { return relation_; }  // NOLINT(google-explicit-constructor)
  Relation operator->() const { return relation_; }

 private:
  Relation relation_;
  Unwinding unwinding_;
};

BlockNumber blocks_of(Oid table, LOCKMODE lock);
// The planner's estimate of a table's rows, without its children's. No value if the table is locked or gone.
std::optional<double> estimated_rows(Oid table);

// Whether a statement of this transaction is in the middle of writing the table.
bool is_being_written(Oid table);
// How many triggers are running, one inside another.
int trigger_depth();

// Calls `visit` for the rows of a catalog whose given columns have the given OIDs.
void scan_catalog(Oid catalog, Oid index, std::initializer_list<std::pair<AttrNumber, Oid>> keys,
                  const std::function<void(HeapTuple, TupleDesc)>& visit, Snapshot snapshot = nullptr);

template <class Form>
const Form& form(HeapTuple tuple) {
  return *reinterpret_cast<const Form*>(GETSTRUCT(tuple));
}

// A column of a function's row in pg_proc whose type is text or a node tree, or null.
const char* function_text(HeapTuple row, AttrNumber column);

// The rows of pg_depend that refer to an object, one for each dependency on it.
std::vector<FormData_pg_depend> dependants(Oid catalog, Oid object);

// A copy of the query that defines a view or a materialized view.
Query* stored_query(Relation view);

}  // namespace ivm::pg
