// An accumulator maintains one aggregate of one group. It collects a delta's rows for the group, and then adds them to
// the state that is stored in the group's row. operators/reduce.cpp drives it.
//
// An aggregate without an accumulator of its own still works: it is Kind::kHolistic, and is recomputed for each changed
// group. To maintain one incrementally:
//
// 1. Recognise it in frontend/aggregates.cpp. If it can be computed from existing kinds, as avg is from a sum and a
//    count, write that expression there, and you are done.
// 2. Otherwise add a value to algebra::Aggregate::Kind. The compiler then points at the switches that need it, among
//    them optimize::has_inverse, the stable tags in plan/layout.cpp, and make_accumulator.
// 3. Write its accumulator in this folder. If removing a row is the inverse of adding it, that is a small State for
//    invertible.hpp; IntegerSum in integers.cpp is an example. Otherwise derive from Accumulator, as extreme.cpp does.
// 4. Test it in sql/aggregates.sql. Its state is a stored format from then on; see docs/formats.md.
#pragma once

#include "algebra/rel.hpp"
#include "rows/grouper.hpp"

namespace ivm::aggregates {

// A stored group, as an accumulator reads and rewrites it.
struct Revision {
  bool exists = false;         // false for a new group, which has no old state
  std::string_view old_state;  // each accumulator takes its own bytes off the front
  std::string new_state;       // and appends them here
  bool stale = false;          // the group's rows must be read again
  bool overdrawn = false;      // the change removes a value that the group does not have
  bool incomplete = false;     // some aggregate's value is left to its operators::Completion
  rows::Value own_state = {};  // for an aggregate with a column for its state: the old one, which it replaces
};

// Summary::add collects the change, and revise() applies it.
class Accumulator : public rows::Summary {
 public:
  // Whether the change leaves the aggregate as it was, whatever other transactions do to the group.
  virtual bool idle() const = 0;
  // Adds `count` values that SQL has aggregated to `subtotal`, for the kinds that plan::has_subtotals accepts.
  virtual void add_subtotal(rows::Value /*subtotal*/, int64 /*count*/) {}
  // Adds the change to the group's stored state. Returns the aggregate's new value, given the stored one.
  virtual rows::Value revise(Revision& group, rows::Value stored) const = 0;
};

// An accumulator whose changes can be added up without the stored state. Only a step with an escrow or with shown
// groups (plan/groups.hpp) needs this, and all its accumulators have it.
class Additive : public Accumulator {
 public:
  // Appends the change. load() takes such a change off the front of `in`, and adds it to this one.
  virtual void save(std::string& out) const = 0;
  virtual void load(std::string_view& in) = 0;
  // Whether the change could take the aggregate out of its type's range, unless that is nearly there already.
  virtual bool is_large() const = 0;
  // Appends the most likely state of a group that has so many rows and shows this value. It is a stored format.
  virtual void write_implied(rows::Value shown, int64 rows, std::string& out) const = 0;
};

class Folder;

// Describes one aggregate of a step. It must outlive the accumulators that are made from it.
struct AccumulatorSpec {
  bool passes_filter(rows::Row row) const {
    return !filter || (!row.nulls[*filter] && DatumGetBool(row.values[*filter]));
  }

  algebra::Aggregate::Kind kind;
  std::vector<size_t> args;  // positions in the input
  const rows::Shape* input;
  Oid argument_type;  // of the first argument, beneath any domain
  Oid result_type;
  const algebra::Aggregate* aggregate = nullptr;
  std::optional<size_t> filter = {};  // the position of Aggregate::filter
  rows::ShapePtr arguments = {};      // the shape of `args`, for the kinds that are completed
  Folder* folder = nullptr;           // of a user's aggregate; valid while the step runs
};

std::unique_ptr<Accumulator> make_accumulator(const AccumulatorSpec& spec);

// make_accumulator chooses among these.
std::unique_ptr<Accumulator> make_count(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_integer_sum(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_interval_sum(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_bit_counts(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_numeric_sum(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_float_sum(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_comoment(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_extreme(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_sketches(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_sole(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_percentile(const AccumulatorSpec& spec);
std::unique_ptr<Accumulator> make_fold(const AccumulatorSpec& spec);

}  // namespace ivm::aggregates
