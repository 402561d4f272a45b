// Lowers a view's analysed query to the algebra, or refuses it.
#pragma once

#include "algebra/rel.hpp"
#include "pg/error.hpp"

namespace ivm::frontend {

// What a definition depends on.
struct Uses {
  std::set<Oid> tables;            // that it scans
  std::set<Oid> with_children;     // those that it scans without ONLY
  std::set<Oid> relations;         // the tables, plain views, and composite types
  std::set<Oid> row_types;         // the relations whose row type it uses, and so all of whose columns
  std::set<Oid> types, functions;  // that it names, if they are not built in
  Oid secured = InvalidOid;        // a table whose row security applies, and is missing from the algebra
  bool settings = false;           // the result may depend on settings such as TimeZone
  bool user_code = false;          // it calls a function that is not built in
  bool foreign_bytes = false;      // it computes a value that may have uninitialised bytes: see pg/printed.hpp
  // The names of the faults of earlier releases that made this view wrong. They enter its fingerprint, so it is rebuilt
  // once. A name is a stored format, and never changes.
  std::set<std::string> corrections;
  // What its stored rows depend on that pg_upgrade may change, such as the digits that a built-in function returns.
  std::set<std::string> server_traits;
  // Why the view cannot be maintained, for the refusals that must leave a view of an earlier release loadable.
  std::optional<algebra::Unsupported> refusal;
  // The expressions that generated SQL refers to by number, as nodeToString writes them: see algebra/carried.hpp.
  std::vector<std::string> carried;
};

struct Definition : Uses {
  algebra::Shaping shaping = algebra::Shaping::kBounded;
  algebra::Builder columns;
  algebra::RelPtr rel;  // its columns are the view's
};

// Call it as the view's owner. `is_incremental` tells which materialized views may be read.
Definition lower(Query* query, const std::function<bool(Oid)>& is_incremental,
                 algebra::Shaping shaping = algebra::Shaping::kBounded);

}  // namespace ivm::frontend
