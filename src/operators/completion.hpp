// Finishes the aggregates whose accumulators could not apply a change from the stored state alone, and which need only
// a few rows of a stored step to do so, or must see the rows themselves. operators/reduce.cpp drives it.
//
// It runs while the group's row is locked, under a snapshot that was taken after that. Every writer of a source also
// updates that row, so the source then shows exactly the changes that the row has.
#pragma once

#include "aggregates/accumulators.hpp"
#include "operators/program.hpp"

namespace ivm::operators {

// A group's new stored row, whose values are in the current memory context.
using OpenGroups = std::vector<rows::RowBuffer>;

class Completion {
 public:
  // Where an aggregate is, in a step and in that step's stored rows.
  struct Place {
    Program& program;
    int step;
    size_t aggregate;
    size_t value_column, state_column;
  };

  Completion(const Place& place, const aggregates::AccumulatorSpec& spec);
  virtual ~Completion() = default;

  // Writes the aggregate's value and state into the rows that lack them. Returns false if the source does not fit them.
  virtual bool complete(Run& run, OpenGroups& groups) = 0;
  virtual void validate() = 0;

 protected:
  // Puts a group's keys, without the dependent ones, at the start of `key`. Returns how many there are.
  size_t copy_keys(rows::Row group, rows::RowBuffer& key) const;

  const Place place_;
  const aggregates::AccumulatorSpec& spec_;
  const algebra::Rel& rel_;
  std::vector<size_t> key_positions_;
  std::vector<rows::Column> key_types_;
};

std::unique_ptr<Completion> make_cursor_walks(const Completion::Place& place, const aggregates::AccumulatorSpec& spec);
std::unique_ptr<Completion> make_refolds(const Completion::Place& place, const aggregates::AccumulatorSpec& spec);

}  // namespace ivm::operators
