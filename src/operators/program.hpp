// A view's plan, made runnable: an operator for each step, with its prepared queries.
#pragma once

#include "capture/changes.hpp"
#include "catalog/source_locks.hpp"
#include "monitor/counters.hpp"
#include "query/statement.hpp"
#include "render/queries.hpp"

namespace ivm::operators {

class Program;
class KeyLocks;

class Operator {
 public:
  Operator(Program& program, int position);
  virtual ~Operator() = default;

  // Turns the deltas of the inputs, at least one of which is not null, into the step's own, and updates its state.
  virtual rows::Delta apply(std::span<rows::Delta> inputs) = 0;
  // The same delta, under the active snapshot and without touching the state. `outdated` marks the inputs whose
  // stored rows lack their own delta. No value if the step cannot do that.
  virtual std::optional<rows::Delta> pending_delta(std::span<rows::Delta> /*inputs*/,
                                                   const std::vector<bool>& /*outdated*/) {
    return std::nullopt;
  }
  // Fills the step's empty backing table from its inputs.
  virtual void build() {}
  // Has the server check the step's queries.
  virtual void validate() {}

 protected:
  const catalog::Store& store() const;
  query::Statement statement(std::string sql, rows::ShapePtr result) const;
  // The shape of the backing table's rows.
  rows::ShapePtr stored_shape() const;

  Program& program_;
  const int position_;
  const plan::Step& step_;
  const algebra::Rel& rel_;
  const rows::ShapePtr shape_;
};

class Program {
 public:
  // The view must have its stores.
  static Program& of(catalog::View& view);
  explicit Program(const catalog::View& view);
  ~Program();

  // The delta of each Scan step, from the transition tables or the log. No value if one cannot be had.
  std::optional<std::vector<rows::Delta>> gather(
      pg::Callback<std::optional<rows::Delta>(const rows::Layout&)> changes) const;
  // The same, of what this transaction has captured.
  std::optional<std::vector<rows::Delta>> captured() const;
  // Whether so much has changed that computing the view anew should cost less, and no partition is busy.
  bool cheaper_to_rebuild(const std::vector<rows::Delta>& deltas) const;
  // Runs every step that the scans' deltas reach, and writes the view. Reports its net change to `observe`.
  void apply(std::vector<rows::Delta> deltas, rows::Consumer observe);
  // The view's net change alone, if every step that it reaches can pending_delta its own.
  std::optional<rows::Delta> pending_delta(std::vector<rows::Delta> deltas);
  // Fills the empty backing tables. Then it loads the view if that is empty too, or else writes the difference.
  void build(bool view_is_empty, rows::Consumer observe);
  // Refuses the view if the server rejects one of its queries.
  void validate();

  // Runs one step on the deltas of the steps before it.
  rows::Delta evaluate(int position, const std::vector<rows::Delta>& deltas);
  // Waits for the writers that the step's input deltas conflict with, and takes a snapshot that shows their work.
  void take_key_locks(int position, query::Arguments inputs);
  // Whether a table's primary key is sure to have told its rows apart, both before and after the change in hand.
  bool key_has_held(Oid table) const;
  rows::ShapePtr shape_of(const algebra::Cols& cols) const;

  const catalog::View& view;
  const render::Queries queries;
  catalog::Sources sources;
  monitor::Tally tally{};
  const std::vector<rows::Delta>* current = nullptr;  // the deltas of the run in progress

 private:
  bool foreseeing_ = false;
  rows::ShapePtr rows_;
  std::vector<std::unique_ptr<Operator>> operators_;
  std::vector<std::unique_ptr<KeyLocks>> key_locks_;
  std::vector<std::pair<int, rows::Layout>> scans_;
};

std::unique_ptr<Operator> make_stateless(Program& program, int position);
std::unique_ptr<Operator> make_reduce(Program& program, int position);
std::unique_ptr<Operator> make_rescope(Program& program, int position);
std::unique_ptr<Operator> make_counting_recursion(Program& program, int position);
std::unique_ptr<Operator> make_dred(Program& program, int position);

}  // namespace ivm::operators
