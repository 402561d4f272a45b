// A view's plan, made runnable: an operator for each step, with its prepared queries and its key locks.
// Only the driver (maintain/driver.hpp) runs a program.
#pragma once

#include "catalog/source_locks.hpp"
#include "operators/anew.hpp"
#include "operators/operator.hpp"
#include "render/queries.hpp"
#include "rows/layout.hpp"

namespace ivm::operators {

class KeyLocks;

// What a view's own table holds when a build starts.
enum class Contents {
  kEmpty,  // nothing, so all rows are inserted
  kStale,  // earlier rows, so only the difference is written
};

// How far a view's stored clock is from the moment of a tick.
struct ClockLag {
  enum class Detail { kValues, kRows };

  TimestampTz moment;  // the stored one
  bool moved;          // a clock value differs
  // With Detail::kRows, how many rows the tick would change in the steps that read the clock, if that can be told.
  std::optional<int64> rows = {};
};

class Program {
 public:
  // The session's cached program for the view, which must have its stores.
  static Program& of(catalog::View& view);
  explicit Program(const catalog::View& view);
  ~Program();

  // The initial deltas of a run: those of the Scan steps, which `changes` looks up. Returns no value if `changes` does
  // for any of them.
  std::optional<std::vector<rows::Delta>> gather(
      pg::Callback<std::optional<rows::Delta>(const rows::Layout&)> changes) const;

  // Runs every step that the run's deltas reach, and writes the view. Reports its net change to `observe`.
  void apply(Run& run, rows::Consumer observe);
  // Computes that net change without writing anything. No value if a step that the deltas reach cannot do that.
  std::optional<rows::Delta> pending_delta(Run& run);
  // Looks at the run's tick without making it.
  ClockLag clock_lag(Run& run, ClockLag::Detail detail);
  // Fills the empty backing tables. Then it loads the view if that is empty too, or else writes the difference.
  void build(Run& run, Contents contents, rows::Consumer observe);
  // Refuses the view if the server rejects one of its queries.
  void validate();

  // The rest is for operators.

  // Runs one step on the deltas of the steps before it.
  rows::Delta evaluate(Run& run, int position, const std::vector<rows::Delta>& deltas);
  // Whether the step must settle deposits, even if its inputs have not changed.
  bool settles(const Run& run, int position) const {
    return run.escrow.settle != Settle::kChangedGroups && view.label.escrow.contains(position);
  }
  // Waits for the writers that the step's input deltas conflict with, and takes a snapshot that shows their work.
  void take_key_locks(Run& run, int position, query::Arguments inputs);
  // Whether a table's primary key is certain to have been unique both before and after the run's change.
  bool key_was_enforced(const Run& run, Oid table) const;
  rows::ShapePtr shape_of(const algebra::Cols& cols) const;

  const catalog::View& view;
  const render::Queries queries;
  catalog::Sources sources;
  Outgrowth outgrowth{view};

 private:
  query::Statement all_rows() const;
  void for_each_row(Run& run, rows::Consumer consume) const;
  rows::Delta compute_anew(Run& run, int position);
  void replace_view(Run& run, rows::Consumer observe);
  bool add_pending_delta(Run& run, int position, std::vector<bool>& outdated);
  std::optional<rows::Delta> pending_delta_of_window(Run& run, int position, const rows::Rows& input);

  uint64 checked_ = 0;                                // View::checked when it was last asked for
  rows::ShapePtr rows_;                               // of the view
  std::vector<std::unique_ptr<Operator>> operators_;  // by step
  std::vector<std::unique_ptr<KeyLocks>> key_locks_;  // likewise
  std::vector<std::pair<int, rows::Layout>> scans_;   // each Scan step, with the columns that it reads
};

}  // namespace ivm::operators
