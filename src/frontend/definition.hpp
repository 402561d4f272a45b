// The entry point of this folder. It lowers (translates) a view's analysed query to the algebra, or refuses it.
#pragma once

#include "algebra/rel.hpp"
#include "pg/error.hpp"

namespace ivm::frontend {

// What a definition depends on.
struct Uses {
  std::set<Oid> tables;            // the tables that it scans
  std::set<Oid> with_children;     // the tables that it scans without ONLY
  std::set<Oid> relations;         // all its tables, plain views and composite types
  std::set<Oid> row_types;         // the relations whose row type it uses, and so all of whose columns
  std::set<Oid> types, functions;  // those that it names, unless they are built in
  Oid secured = InvalidOid;        // a table whose row security applies to the owner; the algebra ignores policies
  bool settings = false;           // the result may depend on settings such as TimeZone
  bool user_code = false;          // it calls a function that is not built in
  bool foreign_bytes = false;      // it computes a value that may have uninitialised bytes: see rows::may_be_padded
  // The names of the bugs in earlier releases that gave this view wrong rows. They enter its fingerprint, so that a
  // view which such a release stored is rebuilt once. The names are part of the stored format, and must never change.
  std::set<std::string> corrections;
  // The properties of the server that its stored rows depend on and that pg_upgrade may change: see traits.hpp.
  std::set<std::string> server_traits;
  // Why the view cannot be maintained. Some refusals are stored here instead of being thrown, because an existing view
  // may have the construct, and it must still be possible to load that view.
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
