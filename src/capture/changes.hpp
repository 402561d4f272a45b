// The transition tables: what this transaction has done to the relations that views read.
#pragma once

#include "pg/rows.hpp"

namespace ivm::capture {

// A relation as a view scans it.
struct Source {
  Oid relation;
  bool only;
  auto operator<=>(const Source&) const = default;
};

// The columns that are captured for a source: all that any view reads.
struct Layout {
  Source source;
  std::vector<int> attributes;
  pg::ShapePtr shape;
};
using LayoutPtr = std::shared_ptr<const Layout>;

void record(const LayoutPtr& layout, pg::Row row, int64 weight);
// The relation's rows were replaced without being recorded, so the views that read it must be rebuilt.
void note_replaced(Oid relation);
// The view has just been computed from scratch, and must ignore all that was recorded before.
void note_built(Oid view);

// Whether anything is recorded.
bool pending();
// The relations for which something is.
std::set<Oid> changed_relations();
bool replaced_since_built(Oid view, const std::set<Oid>& relations);
// The rows that a view has yet to see, with the given attributes, or null if there are none. No value means that
// some rows lack one of the attributes.
std::optional<std::shared_ptr<pg::Rows>> changes_for(Oid view, Source source, const std::vector<int>& attributes,
                                                     const pg::ShapePtr& shape);

void end_subtransaction(bool committed, SubTransactionId own, SubTransactionId parent);
// `failed` leaves memory and files for the abort to release.
void end_transaction(bool failed);

}  // namespace ivm::capture
