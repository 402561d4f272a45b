// Works out which stored rows of a partition its changes affect, and their new values. It writes nothing.
//
// A sweep starts at the first row that sees a change, and carries the functions' state on from the row before. It stops
// at the first row that sees no change and already has the values that it should. The next change starts a new sweep.
#pragma once

#include "operators/window_values.hpp"
#include "query/statement.hpp"

namespace ivm::operators {

// Rows of the backing table. The weight of each is a TID as a number, or kNoTid.
struct WindowEdits {
  static constexpr int64 kNoTid = -1;

  explicit WindowEdits(const rows::ShapePtr& shape) : before(shape), after(shape) {}
  void remove(const WindowChange& change);
  // `old` has no value for a new row.
  void write(std::optional<rows::Row> old, const ItemPointerData& tid, rows::Row row);

  rows::Rows before;  // the old rows; those with a TID are deleted
  rows::Rows after;   // the new rows; those with a TID replace that row
};

// The query for the functions of kind kFromFrame: see render::frame_values.
struct FrameQuery {
  query::Statement statement;
  rows::ShapePtr argument;
  std::vector<size_t> sources, targets;  // the stored columns that its argument has, and that its result is for
  bool may_raise;                        // for a row that is only there to be seen, and whose own frame is cut short
};

class WindowSweep {
 public:
  // `frames` is null if there is no such function.
  WindowSweep(const WindowFunctions& functions, const WindowLayout& layout, WindowRows& rows, FrameQuery* frames,
              query::Context& context)
      : functions_(functions),
        layout_(layout),
        rows_(rows),
        values_(functions, layout, rows),
        frames_(frames),
        context_(context),
        row_(layout.shape->width()) {}

  // Returns false if the rows that one row sees do not fit in memory, or if a function has raised an error that may not
  // be the query's. The edits are then incomplete.
  bool run(std::span<WindowChange> changes, WindowEdits& edits);

 private:
  void sweep(const WindowChange& change, WindowEdits& edits);
  int64 first_affected(const WindowChange& change);
  int64 first_in_frames(int64 row);
  void evaluate_frames(const rows::Delta& argument, rows::Consumer consume);
  // Completes the rows from `first` on that advance() has given values. `horizon` is the last row that they see.
  void finish(int64 first, int64 horizon, WindowEdits& edits);

  const WindowFunctions& functions_;
  const WindowLayout& layout_;
  WindowRows& rows_;
  WindowValues values_;
  FrameQuery* frames_;
  query::Context& context_;
  rows::RowBuffer row_;
  std::vector<rows::Value> carried_;  // for each unfinished row, the values of WindowFunctions::carried
  int64 unfinished_ = 0;
  bool raised_ = false;
};

}  // namespace ivm::operators
