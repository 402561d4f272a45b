// Applies weighted rows to a store that holds a bag: a row that occurs n times is stored n times. The view's own table
// is such a store, and so is the backing table of most stored steps.
//
// Identical copies are interchangeable, so a writer removes any copy that nobody else is removing, and never waits for
// a row lock.
#pragma once

#include "rows/grouper.hpp"
#include "store/damage.hpp"
#include "store/locator.hpp"
#include "store/storage.hpp"

namespace ivm::store {

class BagChange {
 public:
  BagChange(const catalog::Store& store, rows::ShapePtr shape);

  void add(rows::Row row, int64 weight) { grouper_.add(locator_hash(store_, *shape_, row), row, weight); }
  // Writes the net change, and reports each row that it writes to `observe`. If a row to remove is missing, it notes
  // that in `damage` and stops writing.
  void apply(Damage& damage, rows::Consumer observe);
  // The same, but returns the rows that it has written, as a delta.
  rows::Delta apply(Damage& damage);
  // Treats the added rows as the table's complete new contents, and writes and reports the difference from the old
  // ones. It works even if the table or its indexes are damaged. Nobody else may be writing the table.
  void replace(rows::Consumer observe);

 private:
  enum class StoredRows { kKeep, kRemove };

  // Returns false if a row to remove is missing. It then stops writing, and passes the remaining rows to `unwritten`.
  bool write(rows::Consumer observe, rows::Consumer unwritten);
  void add_stored(int64 weight, StoredRows stored);

  const catalog::Store& store_;
  rows::ShapePtr shape_;
  rows::Grouping grouping_;
  rows::Grouper grouper_;
  bool netted_ = true;  // no row has been reported twice
};

// Fills an empty table from a source of weighted rows.
void load_bag(const catalog::Store& store, const rows::Shape& shape, pg::Callback<void(rows::Consumer)> source);

}  // namespace ivm::store
