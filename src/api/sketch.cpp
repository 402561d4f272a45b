// The type ivm.sketch, and its aggregates as the server's executor runs them.
#include "algebra/sketch.hpp"

#include "pg/resource.hpp"
#include "rows/value.hpp"

using namespace ivm;
using algebra::Sketch;

namespace {

Sketch sketch_of(Datum value) { return Sketch::decode(rows::contents(value)); }

Datum accept(Sketch (*read)(std::string_view), std::string_view input, int sqlstate) {
  try {
    return rows::make_bytes(read(input).encode());
  } catch (const algebra::Malformed& reason) {
    pg::raise(sqlstate, std::string("malformed sketch: ") + reason.what());
  }
}

// The transition state of every aggregate here. It is freed with its memory context, so its destructor never runs.
struct State {
  static State& make(MemoryContext context, int bits, double fraction) {
    return *new (pg::call(MemoryContextAlloc, context, sizeof(State))) State(context, bits, fraction);
  }
  State(MemoryContext context, int bits, double wanted) : memory(context), sketch(bits, &memory), fraction(wanted) {}

  pg::ContextResource memory;
  Sketch sketch;
  double fraction;  // 0 unless the aggregate is approx_percentile
};

State& state_at(FunctionCallInfo fcinfo, int number) { return *reinterpret_cast<State*>(PG_GETARG_POINTER(number)); }

// Returns the state that a transition function adds to, and creates it for the first row.
State& open_state(FunctionCallInfo fcinfo, int bits, double fraction = 0) {
  if (PG_ARGISNULL(0)) {
    MemoryContext context = nullptr;
    if (AggCheckCallContext(fcinfo, &context) == 0) throw std::logic_error("a sketch is built outside an aggregate");
    return State::make(context, bits, fraction);
  }
  State& state = state_at(fcinfo, 0);
  if (state.fraction != fraction) {
    pg::raise(ERRCODE_INVALID_PARAMETER_VALUE, "the fraction of a percentile must be the same in all rows of a group",
              "Pass a constant or a grouping column as the second argument of ivm.approx_percentile.");
  }
  state.sketch.coarsen(bits);
  return state;
}

// A row with a NULL argument is skipped.
bool skipped(FunctionCallInfo fcinfo) {
  return std::any_of(fcinfo->args + 1, fcinfo->args + PG_NARGS(), [](const NullableDatum& arg) { return arg.isnull; });
}

Datum unchanged(FunctionCallInfo fcinfo) {
  fcinfo->isnull = PG_ARGISNULL(0);
  return PG_GETARG_DATUM(0);
}

Datum add_value(FunctionCallInfo fcinfo, int accuracy_argument, double fraction) {
  const int bits =
      PG_NARGS() > accuracy_argument ? Sketch::bits_for(PG_GETARG_FLOAT8(accuracy_argument)) : Sketch::kDefaultBits;
  State& state = open_state(fcinfo, bits, fraction);
  state.sketch.add(PG_GETARG_FLOAT8(1));
  return PointerGetDatum(&state);
}

Datum add_sketch(FunctionCallInfo fcinfo, const Sketch& sketch, double fraction) {
  State& state = open_state(fcinfo, sketch.bits(), fraction);
  state.sketch.add(sketch);
  return PointerGetDatum(&state);
}

}  // namespace

IVM_FUNCTION(ivm_sketch_in) { return accept(Sketch::parse, PG_GETARG_CSTRING(0), ERRCODE_INVALID_TEXT_REPRESENTATION); }

IVM_FUNCTION(ivm_sketch_out) {
  const std::string text = sketch_of(PG_GETARG_DATUM(0)).print();
  return CStringGetDatum(pg::call(pstrdup, text.c_str()));
}

IVM_FUNCTION(ivm_sketch_recv) {
  auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
  const int start = std::exchange(message->cursor, message->len);
  return accept(Sketch::decode, {message->data + start, message->data + message->len},
                ERRCODE_INVALID_BINARY_REPRESENTATION);
}

IVM_FUNCTION(ivm_quantile) { return Float8GetDatum(sketch_of(PG_GETARG_DATUM(0)).quantile(PG_GETARG_FLOAT8(1))); }

// The arguments are (state, value [, accuracy]).
IVM_FUNCTION(ivm_sketch_step) { return skipped(fcinfo) ? unchanged(fcinfo) : add_value(fcinfo, 2, 0); }

// The arguments are (state, value, fraction [, accuracy]).
IVM_FUNCTION(ivm_percentile_step) {
  if (skipped(fcinfo)) return unchanged(fcinfo);
  Sketch::check_fraction(PG_GETARG_FLOAT8(2));
  return add_value(fcinfo, 3, PG_GETARG_FLOAT8(2));
}

IVM_FUNCTION(ivm_sketch_merge_step) {
  return skipped(fcinfo) ? unchanged(fcinfo) : add_sketch(fcinfo, sketch_of(PG_GETARG_DATUM(1)), 0);
}

IVM_FUNCTION(ivm_sketch_combine) {
  if (skipped(fcinfo)) return unchanged(fcinfo);
  const State& other = state_at(fcinfo, 1);
  return add_sketch(fcinfo, other.sketch, other.fraction);
}

IVM_FUNCTION(ivm_sketch_serialize) {
  const State& state = state_at(fcinfo, 0);
  std::string bytes;
  rows::append(bytes, state.fraction);
  return rows::make_bytes(bytes + state.sketch.encode());
}

IVM_FUNCTION(ivm_sketch_deserialize) {
  std::string_view bytes = rows::contents(PG_GETARG_DATUM(0));
  const auto fraction = rows::take<double>(bytes);
  const Sketch sketch = Sketch::decode(bytes);
  State& state = State::make(CurrentMemoryContext, sketch.bits(), fraction);
  state.sketch = sketch;
  return PointerGetDatum(&state);
}

IVM_FUNCTION(ivm_sketch_final) { return rows::make_bytes(state_at(fcinfo, 0).sketch.encode()); }

IVM_FUNCTION(ivm_percentile_final) {
  const State& state = state_at(fcinfo, 0);
  return Float8GetDatum(state.sketch.quantile(state.fraction));
}
