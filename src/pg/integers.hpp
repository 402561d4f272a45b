// The server's three types of integer.
#pragma once

#include "pg/server.hpp"

namespace ivm::pg {

inline bool is_integer(Oid type) { return type == INT2OID || type == INT4OID || type == INT8OID; }

// The number in a value of one of those types, in a date, or in a 64-bit value such as money or a timestamp.
inline int64 integer_of(Datum value, Oid type) {
  if (type == INT4OID || type == DATEOID) return DatumGetInt32(value);
  return type == INT2OID ? DatumGetInt16(value) : DatumGetInt64(value);
}

}  // namespace ivm::pg
