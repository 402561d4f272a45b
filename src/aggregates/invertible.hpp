// The accumulator for aggregates that have an inverse. Their state is a sum, so a removed row is simply added with a
// negative weight, and the group never has to be read again.
//
// Invertible<State> counts the rows, skips those with a NULL argument, and reads and writes the stored state.
// A State has these members:
//
//   add(spec, row, weight)            adds a row whose arguments are not NULL
//   value(spec, count)                the aggregate's value; only called with a count above zero, unless the State
//                                     declares kHasValueWhenEmpty
//   fields()                          std::tie of its members, in their stored order
//   add_subtotal(spec, value, count)  optional; see Accumulator::add_subtotal
//   is_large(spec)                    optional; see Additive::is_large
//
// Each field has merge(), which adds a stored field to it, write() and zero(). It may have heap_bytes(), and
// overdrawn(), which says that more was removed than had been added. It has save() if write() is only for a whole
// state.
#pragma once

#include "aggregates/accumulators.hpp"

namespace ivm::aggregates {

// A field that is a fixed number of integers.
template <class Integer, size_t N>
struct Counters : std::array<Integer, N> {
  Counters() : std::array<Integer, N>{} {}
  void merge(std::string_view& in) {
    for (Integer& counter : *this) counter += rows::take<Integer>(in);
  }
  void write(std::string& out) const { rows::append(out, *this); }
  bool zero() const {
    return std::all_of(this->begin(), this->end(), [](Integer counter) { return counter == 0; });
  }
};

// A field that counts the values that are NaN, +Infinity and -Infinity. They are kept out of the sum, from which they
// could not be subtracted again.
struct NonFiniteCounts : Counters<int64, 3> {
  // Returns false, and counts nothing, if the value is finite.
  bool add(double value, int64 weight) {
    if (!std::isfinite(value)) (*this)[std::isnan(value) ? 0 : value > 0 ? 1 : 2] += weight;
    return !std::isfinite(value);
  }
  bool overdrawn() const { return *std::min_element(begin(), end()) < 0; }
  // The sum of values among which at least one is not finite.
  double value() const {
    if ((*this)[0] > 0 || ((*this)[1] > 0 && (*this)[2] > 0)) return NAN;
    return (*this)[1] > 0 ? INFINITY : -INFINITY;
  }
};

template <class Field>
bool is_overdrawn(const Field& field) {
  if constexpr (requires { field.overdrawn(); }) return field.overdrawn();
  return false;
}

template <class Field>
size_t heap_bytes(const Field& field) {
  if constexpr (requires { field.heap_bytes(); }) return field.heap_bytes();
  return 0;
}

template <class Field>
void save_field(const Field& field, std::string& out) {
  if constexpr (requires { field.save(out); }) return field.save(out);
  field.write(out);
}

template <class State>
class Invertible : public Additive {
 public:
  explicit Invertible(const AccumulatorSpec& spec) : spec_(spec) { bytes = sizeof *this; }

  void add(rows::Row row, int64 weight) override {
    for (const size_t arg : spec_.args) {
      if (row.nulls[arg]) return;
    }
    count_ += weight;
    state_.add(spec_, row, weight);
    measure();
  }

  void add_subtotal(rows::Value subtotal, int64 count) override {
    if constexpr (requires { state_.add_subtotal(spec_, subtotal.datum, count); }) {
      count_ += count;
      if (count > 0) state_.add_subtotal(spec_, subtotal.datum, count);
      measure();
    }
  }

  bool idle() const override {
    return count_ == 0 && std::apply([](const auto&... field) { return (field.zero() && ...); }, state_.fields());
  }

  rows::Value revise(Revision& group, rows::Value /*stored*/) const override {
    State state = state_;
    int64 count = count_;
    if (group.exists) {
      count += rows::take<int64>(group.old_state);
      std::apply([&](auto&... field) { (field.merge(group.old_state), ...); }, state.fields());
    }
    rows::append(group.new_state, count);
    std::apply([&](auto&... field) { (field.write(group.new_state), ...); }, state.fields());
    group.overdrawn |=
        count < 0 || std::apply([](const auto&... field) { return (is_overdrawn(field) || ...); }, state.fields());
    if (group.overdrawn) return {};
    if (count == 0 && !requires { State::kHasValueWhenEmpty; }) return {};
    return {state.value(spec_, count), false};
  }

  void save(std::string& out) const override {
    rows::append(out, count_);
    std::apply([&](const auto&... field) { (save_field(field, out), ...); }, state_.fields());
  }

  void load(std::string_view& in) override {
    count_ += rows::take<int64>(in);
    std::apply([&](auto&... field) { (field.merge(in), ...); }, state_.fields());
  }

  bool is_large() const override {
    if constexpr (requires { state_.is_large(spec_); }) return state_.is_large(spec_);
    return false;
  }

  // A count shows its whole state. A sum most likely has a value from each row, and all of one scale.
  void write_implied(rows::Value shown, int64 rows, std::string& out) const override {
    State state;
    const bool counts = spec_.kind == algebra::Aggregate::Kind::kCount;
    const int64 count = shown.null ? 0 : counts ? DatumGetInt64(shown.datum) : rows;
    if constexpr (requires { state.add_subtotal(spec_, shown.datum, count); }) {
      if (count > 0) state.add_subtotal(spec_, shown.datum, count);
    }
    rows::append(out, count);
    std::apply([&](const auto&... field) { (field.write(out), ...); }, state.fields());
  }

 private:
  void measure() {
    bytes = std::apply([](const auto&... field) { return (sizeof(Invertible) + ... + heap_bytes(field)); },
                       state_.fields());
  }

  const AccumulatorSpec& spec_;
  int64 count_ = 0;
  mutable State state_;  // fields() is not const
};

}  // namespace ivm::aggregates
