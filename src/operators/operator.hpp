// The run-time form of one step of a plan. make_operator says which class serves which plan::Strategy.
//
// An operator lives as long as the session's cached view, and keeps its prepared queries. Whatever belongs to a single
// run is in the Run.
#pragma once

#include "operators/run.hpp"
#include "query/statement.hpp"

namespace ivm::operators {

class Program;

class Operator {
 public:
  Operator(Program& program, int position);
  virtual ~Operator() = default;

  // Turns the deltas of the inputs, at least one of which is not null, into the step's own, and updates its state.
  virtual rows::Delta apply(Run& run, std::span<rows::Delta> inputs) = 0;
  // Computes the same delta under the active snapshot, without changing the state. `outdated` marks the inputs whose
  // rows would be read from a store that lacks its pending delta, because that is too large for an overlay. Returns no
  // value if the step cannot do that.
  virtual std::optional<rows::Delta> pending_delta(Run& /*run*/, std::span<rows::Delta> /*inputs*/,
                                                   const std::vector<bool>& /*outdated*/) {
    return std::nullopt;
  }
  // Fills the step's empty backing table from its inputs.
  virtual void build(Run& run) = 0;
  // Has the server check the step's queries.
  virtual void validate() {}

 protected:
  const catalog::Store& store() const;
  query::Statement statement(std::string sql, rows::ShapePtr result) const;
  // The shape of the backing table's rows.
  rows::ShapePtr stored_shape() const;
  // A build for a step whose backing table holds just its output.
  void store_output(Run& run) const;

  Program& program_;
  const int position_;
  const plan::Step& step_;
  const algebra::Rel& rel_;
  const rows::ShapePtr shape_;  // of the step's output
};

// Null for a step whose delta comes from outside: a Scan, or a recursion's Self.
std::unique_ptr<Operator> make_operator(Program& program, int position);

// Each of these is defined in its operator's file.
std::unique_ptr<Operator> make_stateless(Program& program, int position);
std::unique_ptr<Operator> make_clock(Program& program, int position);
std::unique_ptr<Operator> make_reduce(Program& program, int position);
std::unique_ptr<Operator> make_ordered_window(Program& program, int position);
std::unique_ptr<Operator> make_rescope(Program& program, int position);
std::unique_ptr<Operator> make_counting_recursion(Program& program, int position);
std::unique_ptr<Operator> make_dred(Program& program, int position);

}  // namespace ivm::operators
