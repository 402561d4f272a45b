// Reads a relation's indexes, columns and query from the catalogs, without opening or locking it. The results are empty
// for a relation that has been dropped.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

struct IndexOutline {
  Oid oid;
  Oid method;       // the access method
  Oid first_class;  // the operator class of the first key
  bool unique, valid, partial;
  std::vector<AttrNumber> keys;  // 0 stands for an expression
  List* expressions;
};
std::vector<IndexOutline> indexes_of(Oid table);

// The name and the type of each column.
std::vector<std::pair<std::string, Oid>> attributes_of(Oid table);

// The query of a view or materialized view, or null.
Query* rule_query_of(Oid view);
// The query in a view's row of pg_rewrite.
Query* rule_query(HeapTuple rule, TupleDesc columns);

}  // namespace ivm::pg
