// Remembers what index probes have returned, within work_mem. The rows that they read must not change while it exists.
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
    uint64 cache_id = 0;  // to which the rest refers
    uint64 id = 0;        // 0 until it first asks
    int64 lookups = 0, hits = 0;
  };

  // It serves the plans that run while it is the innermost one.
  ProbeCache();
  static bool exists() { return current_ != nullptr; }
  // Null while a probe has seldom run, and once its keys have proved not to repeat.
  static ProbeCache* if_worthwhile(Probe& probe);

  // Emits the rows for the probe's key: from memory through `slot`, or else as `scan` does. Returns false if `emit`
  // did.
  bool answer(Probe& probe, TupleTableSlot* slot, pg::Callback<bool(Emit)> scan, Emit emit);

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
