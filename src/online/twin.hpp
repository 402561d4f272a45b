// Creates a twin, and brings it up to date. The object lasts through all the transactions of an online build.
#pragma once

#include "catalog/view.hpp"
#include "ddl/definitions.hpp"
#include "log/log.hpp"
#include "online/names.hpp"
#include "pg/lock_set.hpp"

namespace ivm::online {

class Twin;
// The twins of one build: first that of its view, and then perhaps those of the views above, from the bottom up.
using Twins = std::list<Twin>;

class Twin {
 public:
  // Creates it, populated but without rows. It reads the twins `beneath` in place of their views.
  Twin(Oid view, const ddl::Definition& definition, const Twins& beneath, Names& names);

  // Adds the locks for reading the twin, its view, and the views beneath both. A command that has locked one of those
  // may go on to lock the ones above it, so they must be taken together.
  void add_locks(std::vector<pg::Lock>& locks) const;
  // False if the twin is gone, or if the view has been given another definition or owner.
  bool is_intact() const;
  // Raises an error unless the twin is intact, and not suspended.
  catalog::ViewPtr load() const;
  // Whether the twin has a copy of each of the user's indexes on the view.
  bool has_all_indexes() const;
  // Drops one copy that is no longer needed, or else builds those that are missing.
  void update_indexes(Names& names);

  // Revokes what the owners of the twins above were granted on this one.
  void take_back_rights() const;

  void compute() const;
  // Adds what catch_up() would apply. It counts as having a gap if the twin would be rebuilt.
  void add_backlog(log::Backlog& backlog) const;
  void catch_up() const;

  const Oid view;
  const ddl::Mode mode;  // that the view will have
  Oid oid = InvalidOid;
  std::map<Oid, Oid> copies;  // of the view's indexes

 private:
  std::string outline_of_view() const;

  std::set<Oid> stack_;  // what add_locks() locks
  std::string outline_;
  std::string label_;  // the view's name, for a message
};

// Takes the locks of Twin::add_locks for all of them at once.
void lock_for_reading(const Twins& twins);

}  // namespace ivm::online
