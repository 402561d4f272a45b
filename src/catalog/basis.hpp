// What a cached view was made from. After an invalidation it tells whether the view must be read and planned again.
#pragma once

#include "pg/error.hpp"

namespace ivm::catalog {

struct View;

struct Basis {
  // Call it while the view is loaded, once everything else in it is set. `scanned` is from tables_scanned_by.
  static Basis of(const View& view, const std::vector<Oid>& scanned);

  // Whether the catalogs still say the same. It loads the views beneath, and looks only at what has been invalidated
  // since View::checked.
  bool holds_for(const View& view) const;

  // These are signatures: see catalog/signatures.hpp.
  uint64 own = 0;
  std::map<Oid, uint64> roles;            // of its owner, and of the owners of the plain views that it reads
  std::map<Oid, uint64> named;            // of the tables, views and composite types in its query
  std::map<Oid, uint64> children;         // of the other tables that it scans
  std::map<int, uint64> backing_classes;  // of its backing tables, by step

  std::map<Oid, std::weak_ptr<const View>> beneath;
  // The hashes in the system caches of the types and functions that it names, or that a view beneath it does.
  std::set<uint32> objects;
};

}  // namespace ivm::catalog
