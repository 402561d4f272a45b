// Follows a Window's functions along consecutive rows: which rows each one sees, and the values of those that follow
// from the row before.
#pragma once

#include "operators/window_rows.hpp"

namespace ivm::operators {

// The functions' rules, in the form in which they are applied. It lasts as long as its operator.
class WindowFunctions {
 public:
  // An algebra::Distance of one function.
  struct Reach {
    algebra::Distance::Unit unit;
    int64 count;
    size_t peer_keys;  // the number of leading sort keys in which the function's peers agree
    Oid in_range, collation;
    Datum offset;
  };
  struct Argument {
    std::optional<size_t> column;
    rows::Value constant;
    Oid type;
  };
  struct Function {
    const algebra::WindowRule& rule;
    size_t column, peer_keys;
    std::vector<Argument> arguments = {};
    // The rest is for a running aggregate.
    std::optional<size_t> filter = {};
    Reach end = {};
  };

  WindowFunctions(const algebra::Rel& rel, const WindowLayout& layout);

  // Whether a function counts or adds up tied rows one by one, so that removing one changes those after it.
  bool numbers_ties() const;

  std::vector<Function> carried;  // all but those of kind kFromFrame, with the row numbers first
  std::vector<Reach> behind, ahead;
  std::vector<Reach> frames_behind;  // those of `behind` that belong to the kind kFromFrame

 private:
  Reach reach_of(const algebra::Distance& distance, size_t peer_keys) const;
  const Const& constant(const std::string& text) const;

  pg::Arena memory_{CacheMemoryContext};
};

// The state of those functions during one run of the operator.
class WindowValues {
 public:
  WindowValues(const WindowFunctions& functions, const WindowLayout& layout, WindowRows& rows);

  // Whether `other`, which must have been read, is within one of the distances of `row`.
  bool sees_ahead(int64 row, int64 other);
  bool sees_behind(const std::vector<WindowFunctions::Reach>& distances, int64 row, int64 other);

  // Finds the values of the functions of kinds kLastValue and kRowCount. It starts the rows anew.
  void find_partition_values(std::span<WindowChange> changes);
  // Whether those differ from the ones in a stored row.
  bool has_other_partition_values(rows::Row stored) const;

  // Takes the state from the row before this one, whose stored values must be right.
  void start_at(int64 row);
  // Moves on to the next row, and sets its values in `out`. Returns whether the row has those already. The rows that
  // it sees ahead must have been read.
  bool advance(int64 row, rows::RowBuffer& out);
  // The first row that advance() still needs after this one.
  int64 first_needed(int64 row) const;
  // Frees the values that advance() has given out.
  void release_values();
  size_t bytes() const { return memory_->size(); }

 private:
  struct State {
    const WindowFunctions::Function& function;
    rows::Value value = {}, initial = {};
    int64 next = 0;  // the first row that a running aggregate has not taken in
    FunctionCallInfo transition = nullptr;
  };

  void prepare_transition(State& state);
  // Whether `other` is not beyond the place that is `reach` away from `row`. `side` is 1 if the place is where a frame
  // ends, and -1 if it is where one starts. `direction` is 1 if it follows the row, and -1 if it precedes it.
  bool is_within(const WindowFunctions::Reach& reach, int side, int direction, int64 row, int64 other);
  int64 count_rows(const State& state, std::span<const WindowChange> changes);
  bool is_in_frame(const State& state, int64 row, int64 other);
  bool take_in(State& state, rows::Row row);
  void take_in_frame(State& state, int64 row);
  rows::Value copy(const State& state, rows::Value value) const;

  const WindowFunctions& functions_;
  const WindowLayout& layout_;
  WindowRows& rows_;
  pg::Arena lasting_;
  std::array<pg::Arena, 2> scratch_;
  std::unique_ptr<pg::Arena> memory_ = std::make_unique<pg::Arena>(TopTransactionContext);
  std::map<Oid, FmgrInfo> in_range_;
  std::vector<State> states_;  // parallel to WindowFunctions::carried
};

}  // namespace ivm::operators
