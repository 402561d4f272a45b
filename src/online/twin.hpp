// Creates a twin, and brings it up to date. The object lasts through all the transactions of an online build.
#pragma once

#include "catalog/view.hpp"
#include "ddl/definitions.hpp"
#include "log/log.hpp"
#include "online/names.hpp"

namespace ivm::online {

class Twin {
 public:
  // Creates it, populated but without rows.
  Twin(Oid view, const ddl::Definition& definition, Names& names);

  // Raises an error if the twin is gone or suspended, or if the view has been given another definition or owner.
  catalog::ViewPtr load() const;
  // Whether the twin has a copy of each of the user's indexes on the view.
  bool has_all_indexes() const;
  // Drops one copy that is no longer needed, or else builds those that are missing.
  void update_indexes(Names& names);

  void compute() const;
  // What catch_up() would apply. It counts as having a gap if the twin would be rebuilt.
  log::Backlog backlog() const;
  void catch_up() const;

  const Oid view;
  const ddl::Mode mode;  // that the view will have
  Oid oid = InvalidOid;
  std::map<Oid, Oid> copies;  // of the view's indexes

 private:
  std::string outline_of_view() const;

  std::string outline_;
  std::string label_;  // the view's name, for a message
};

}  // namespace ivm::online
