// The record of a mirror is a trigger on its table, which pg_dump keeps:
//
//   CREATE TRIGGER ivm_mirror AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE ON t FOR EACH STATEMENT
//   WHEN (ivm.is_mirror_of('v'::ivm.view_name)) EXECUTE FUNCTION ivm.note_mirror_write(lag, search_path, columns)
//
// The condition is always true. It is there to name the view in a way that follows renames. Creating such a trigger,
// by ivm.mirror or in a restore, starts the mirror, and dropping it ends the mirror.
#pragma once

#include "log/positions.hpp"

namespace ivm::mirror {

// The trigger's arguments.
struct Options {
  int64 lag = 0;  // in microseconds
  std::string search_path;
  // How many columns the view had. The table must have those, but not the ones that the view gains later.
  int64 required_columns = 0;
};

struct Record {
  Oid trigger = InvalidOid, table = InvalidOid;
  Oid view = InvalidOid;  // InvalidOid if a restore has left the view out
  Options options;
};

// These read only the catalogs, and find nothing in a database that is at version 0.1 of the extension.
std::optional<Record> record_of(Oid table);
// The records of the table and of its ancestors.
std::vector<Record> records_over(Oid table);
std::vector<Record> all_records();

// The name of a mirror's position, and the reverse. pg_upgrade keeps the OIDs of tables, but not those of triggers.
std::string position_name(Oid table);
Oid table_of(const log::Position& position);

// The caller has locked the table, and checked that the user owns it.
void create_trigger(const Record& record);
void drop_trigger(const Record& record);
// The object access hook calls these for every trigger.
void trigger_created(Oid trigger);
void trigger_dropped(Oid trigger);
// Removes a mirror's position, if it has one, and its requests for a resync.
void erase_positions(Oid table);

// A statement that names a partition does not fire its parent's triggers. So each partition gets an internal trigger
// with the same function, which is not dumped, and is dropped with the record.
bool watches_all_partitions(const Record& record);
void watch_partitions(const Record& record);

}  // namespace ivm::mirror
