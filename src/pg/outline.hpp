// What the catalogs say of a relation, read without opening or locking it. A relation that has gone has nothing.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

struct IndexOutline {
  Oid oid, method, first_class;  // the operator class of its first key
  bool unique, valid, partial;
  std::vector<AttrNumber> keys;  // 0 stands for an expression
  List* expressions;
};
std::vector<IndexOutline> indexes_of(Oid table);

// The name and the type of each column.
std::vector<std::pair<std::string, Oid>> attributes_of(Oid table);

// The query of a view or materialized view, or null.
Query* rule_query_of(Oid view);
// The same from its row in pg_rewrite.
Query* rule_query(HeapTuple rule, TupleDesc columns);

}  // namespace ivm::pg
