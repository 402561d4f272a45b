// The entry point of this folder. It lowers (translates) a view's analysed query to the algebra, or refuses it.
#pragma once

#include "algebra/rel.hpp"
#include "pg/settings.hpp"

namespace ivm::frontend {

// An object, or a column of a relation, as pg_depend refers to it.
struct Object {
  Oid catalog = InvalidOid, oid = InvalidOid;
  int column = 0;
  bool operator==(const Object&) const = default;
  bool operator<(const Object& other) const {
    return std::tie(catalog, oid, column) < std::tie(other.catalog, other.oid, other.column);
  }
};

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
  // The inlined functions, and what their bodies name: see catalog/bodies.hpp.
  std::set<Object> inlined;
  // The query was refused outright, so the plan is a stand-in that gives no rows: see catalog/planning.cpp.
  bool unplanned = false;
};

struct Definition : Uses {
  algebra::Shaping shaping = algebra::Shaping::kBounded;
  algebra::Builder columns;
  algebra::RelPtr rel;  // its columns are the view's
};

// What the inlining of SQL functions needs, and what it leaves for the caller even if lower() throws.
struct Inlining {
  pg::Settings settings;   // the pinned settings, under which bodies are parsed
  bool attempted = false;  // whether the query is accepted depends on a function's body or default argument
  // For each function or table that an inlined body names, spelled as in a refusal, the function whose body it is.
  std::map<std::string, std::string> named_in = {};
  // For each SQL function that could not be inlined, the reason, such as "it calls itself".
  std::map<std::string, std::string> obstacles = {};
};

// Call it as the view's owner. `is_incremental` tells which materialized views may be read.
Definition lower(Query* query, const std::function<bool(Oid)>& is_incremental, algebra::Shaping shaping,
                 Inlining& inlining);
// The same under this session's settings, as a view that it created would pin them.
Definition lower(Query* query, const std::function<bool(Oid)>& is_incremental,
                 algebra::Shaping shaping = algebra::Shaping::kBounded);

}  // namespace ivm::frontend
