// A view's plan, made runnable: an operator for each step, with its prepared queries.
#pragma once

#include "capture/changes.hpp"
#include "maintain/counters.hpp"
#include "maintain/sources.hpp"
#include "maintain/statement.hpp"
#include "render/queries.hpp"

namespace ivm::maintain {

// The settings ivm.rebuild_threshold and ivm.keyed_joins.
extern double rebuild_threshold;
extern bool keyed_joins;

class Program;
class Gates;

class Operator {
 public:
  Operator(Program& program, int position);
  virtual ~Operator() = default;

  // Turns the deltas of the inputs, at least one of which is not null, into the step's own, and updates its state.
  virtual Delta apply(std::span<Delta> inputs) = 0;
  // The same delta, under the active snapshot and without touching the state. `outdated` marks the inputs whose
  // stored rows lack their own delta. No value if the step cannot do that.
  virtual std::optional<Delta> foresee(std::span<Delta> /*inputs*/, const std::vector<bool>& /*outdated*/) {
    return std::nullopt;
  }
  // Fills the step's empty backing table from its inputs.
  virtual void build() {}
  // Has the server check the step's queries.
  virtual void validate() {}

 protected:
  const catalog::Store& store() const;
  Statement statement(std::string sql, pg::ShapePtr result) const;
  // The shape of the backing table's rows.
  pg::ShapePtr stored_shape() const;

  Program& program_;
  const int position_;
  const plan::Step& step_;
  const algebra::Rel& rel_;
  const pg::ShapePtr shape_;
};

class Program {
 public:
  // The view must have its stores.
  static Program& of(catalog::View& view);
  explicit Program(const catalog::View& view);
  ~Program();

  // The delta of each Scan step, from the transition tables or the log. No value if one cannot be had.
  std::optional<std::vector<Delta>> gather(pg::Callback<std::optional<Delta>(const capture::Layout&)> changes) const;
  // The same, of what this transaction has captured.
  std::optional<std::vector<Delta>> captured() const;
  // Whether so much has changed that computing the view anew should cost less, and no partition is busy.
  bool cheaper_to_rebuild(const std::vector<Delta>& deltas) const;
  // Runs every step that the scans' deltas reach, and writes the view. Reports its net change to `observe`.
  void apply(std::vector<Delta> deltas, pg::Consumer observe);
  // The view's net change alone, if every step that it reaches can foresee its own.
  std::optional<Delta> foresee(std::vector<Delta> deltas);
  // Fills the empty backing tables. Then it loads the view if that is empty too, or else writes the difference.
  void build(bool view_is_empty, pg::Consumer observe);
  // Refuses the view if the server rejects one of its queries.
  void validate();

  // Runs one step on the deltas of the steps before it.
  Delta evaluate(int position, const std::vector<Delta>& deltas);
  // Waits for the writers that the step's input deltas conflict with, and takes a snapshot that shows their work.
  void pass_gates(int position, Arguments inputs);
  // Whether a table's primary key is sure to have told its rows apart, both before and after the change in hand.
  bool key_has_held(Oid table) const;
  pg::ShapePtr shape_of(const algebra::Cols& cols) const;

  const catalog::View& view;
  const render::Queries queries;
  Sources sources;
  Tally tally{};
  const std::vector<Delta>* current = nullptr;  // the deltas of the run in progress

 private:
  bool foreseeing_ = false;
  pg::ShapePtr rows_;
  std::vector<std::unique_ptr<Operator>> operators_;
  std::vector<std::unique_ptr<Gates>> gates_;
  std::vector<std::pair<int, capture::Layout>> scans_;
};

std::unique_ptr<Operator> make_stateless(Program& program, int position);
std::unique_ptr<Operator> make_reduce(Program& program, int position);
std::unique_ptr<Operator> make_rescope(Program& program, int position);
std::unique_ptr<Operator> make_fixpoint(Program& program, int position);

}  // namespace ivm::maintain
