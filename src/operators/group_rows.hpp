// Finds and writes the stored rows of a Reduce's groups, for one pass over them. Rows have the backing table's columns.
//
// Usually they are just the rows of that table. But shown groups (plan::ShownGroups) are stored in the view, so that a
// change to a group is one write. The view's row is then the one that writers lock, and the state is the one that the
// row implies: `count(*) = 3, sum(x) = 7` means three values of x that add up to 7. Only a group with another state, as
// when one x is NULL, has a row in the backing table too.
#pragma once

#include "operators/group_change.hpp"
#include "store/storage.hpp"

namespace ivm::operators {

// What an operator with shown groups keeps between its passes.
class Showing {
 public:
  Showing(const Program& program, const GroupForm& form);

  // The state that the output columns of a stored row imply.
  std::string implied_state(rows::Row row) const;
  // False if the backing table is known to be empty, as it usually is. Call it after reading the view's row.
  bool may_have_states(const GroupForm& form);

  const plan::ShownGroups& plan;
  const rows::ShapePtr shape;  // of the view
  rows::RowBuffer view_row, stored_row;
  std::vector<size_t> key_places;  // a column of the view that has each key

 private:
  std::vector<std::unique_ptr<aggregates::Accumulator>> accumulators_;
  std::optional<uint64> generation_;  // of the view, when the backing table's size was last read
  std::optional<uint64> empty_at_;    // a horizon from before that, if the size was zero
};

class GroupRows {
 public:
  // `showing` is null unless the groups are shown. If they are and `built` is set, the view's rows are added to that
  // list, and the view itself is left alone.
  GroupRows(const GroupForm& form, Showing* showing, store::Storage::Mode mode, rows::Delta built = nullptr);
  // Must be called unless there was an error.
  void close();

  // Calls `visit` with the group's row, if it has one. With a dirty snapshot, the row means nothing if it is busy.
  void find(const rows::Group& group, Snapshot snapshot, pg::Callback<void(rows::Row, ItemPointer)> visit);
  // These are as in store::Storage. write() inserts the row if `tid` is null. For shown groups, it and remove() must
  // follow find() for the same group.
  std::optional<ItemPointerData> write(ItemPointer tid, rows::Row row, int64 hash);
  bool remove(ItemPointer tid);
  std::optional<rows::Row> fetch(ItemPointer tid) { return backing().fetch(tid); }
  // Whether nobody has changed, or is changing, the row that find() has given. That row is no longer valid afterwards.
  bool is_untouched(ItemPointer tid);

 private:
  store::Storage& backing();
  void find_in_backing_table(const rows::Group& group, Snapshot snapshot,
                             pg::Callback<void(rows::Row, ItemPointer)> visit);
  void find_in_view(const rows::Group& group, Snapshot snapshot, pg::Callback<void(rows::Row, ItemPointer)> visit);
  rows::Row with_implied_state(rows::Row shown, int64 hash);
  void write_state(std::optional<rows::Row> row, int64 hash);

  const GroupForm& form_;
  Showing* const showing_;
  const store::Storage::Mode mode_;
  const rows::Delta built_;
  std::optional<store::Storage> backing_, view_;
  std::optional<ItemPointerData> state_row_;  // the backing table's row for the shown group that was last found
};

}  // namespace ivm::operators
