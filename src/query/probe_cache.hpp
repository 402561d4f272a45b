// Caches the results of index probes, within work_mem. The probed tables must not change while the cache exists.
#pragma once

#include "rows/hash_index.hpp"
#include "rows/rows.hpp"

namespace ivm::query {

// Receives a row of a plan node, and returns whether it wants more.
using Emit = pg::Callback<bool(TupleTableSlot*)>;

class ProbeCache {
 public:
  // A place in a plan that probes an index.
  struct Probe {
    // Probes with the same description give the same rows for a key, and share their answers.
    Probe(std::string what, std::vector<rows::Column> key_columns, TupleDesc result);

    const std::string description;
    const rows::Shape keys, rows;
    rows::RowBuffer key;
  };
  // How a probe has fared.
  struct Record {
    uint64 cache_id = 0;  // the probe cache that the fields below belong to
    uint64 id = 0;        // the description's number in that cache; 0 until the first lookup
    int64 lookups = 0, hits = 0;
  };

  // Caches may nest. A plan uses the innermost one.
  ProbeCache();
  static bool exists() { return current_ != nullptr; }
  // The cache to use for this run of the probe. Returns null for its first few runs if the cache is empty, and once too
  // few of its lookups have been hits.
  static ProbeCache* if_worthwhile(Record& record);

  // Emits the rows for the probe's key. On a hit they come from the cache, through `slot`. On a miss they come from
  // `scan`, and are cached. Returns false if `emit` did.
  bool answer(Probe& probe, Record& record, TupleTableSlot* slot, pg::Callback<bool(Emit)> scan, Emit emit);

 private:
  struct CachedRow {
    rows::Row row;
    CachedRow* next;
  };
  struct Answer {
    uint64 hash, probe;
    rows::Row key;
    const CachedRow* first;
  };

  CachedRow* keep(const rows::Shape& shape, rows::Row row);
  bool is_full() const;

  static ProbeCache* current_;
  const pg::Override<ProbeCache*> innermost_;
  const uint64 id_;
  std::optional<pg::Arena> arena_;
  std::map<std::string, uint64> ids_;
  std::vector<Answer> answers_;
  rows::HashIndex index_;
};

}  // namespace ivm::query
