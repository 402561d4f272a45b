// The state of one aggregate in one group.
#pragma once

#include "algebra/rel.hpp"
#include "rows/grouper.hpp"

namespace ivm::aggregates {

// A stored group, as an accumulator reads and rewrites it.
struct Revision {
  bool exists = false;
  std::string_view old_state;  // each accumulator takes its own bytes off the front
  std::string new_state;       // and appends them here
  bool stale = false;          // the group's rows must be read again
  bool overdrawn = false;      // the change removes a value that the group does not have
};

// Gathers a change to the aggregate, and then adds it to what is stored.
class Accumulator : public rows::Summary {
 public:
  // Whether the change leaves the aggregate as it was, whatever other transactions do to the group.
  virtual bool idle() const = 0;
  // Adds `count` values that SQL has aggregated to `subtotal`, for the kinds that plan::has_subtotals accepts.
  virtual void add_subtotal(rows::Value /*subtotal*/, int64 /*count*/) {}
  // Returns the new value, given the stored one.
  virtual rows::Value revise(Revision& group, rows::Value stored) const = 0;
};

struct AccumulatorSpec {
  algebra::Aggregate::Kind kind;
  std::vector<size_t> args;  // positions in the input
  const rows::Shape* input;
  Oid argument_type;  // of the first argument, beneath any domain
  Oid result_type;
};

std::unique_ptr<Accumulator> make_accumulator(const AccumulatorSpec& spec);
// One for min or max.
std::unique_ptr<Accumulator> make_extreme(const AccumulatorSpec& spec);
// One for a sketch of values or a merge of sketches.
std::unique_ptr<Accumulator> make_sketches(const AccumulatorSpec& spec);

}  // namespace ivm::aggregates
