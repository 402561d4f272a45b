// Smash, merge and invert. They never look at a table, so a failed delta is a value like any other.
#include "delta/atoms.hpp"

namespace ivm::delta {
namespace {

// An aggregate's state: its inputs end to end. They are combined whenever they have grown fourfold, which bounds the
// memory by the size of the result and the time by that of two sorts.
class Pile {
 public:
  static Datum add(FunctionCallInfo call, bool smash) {
    MemoryContext lasting = nullptr;
    if (AggCheckCallContext(call, &lasting) == 0) throw std::logic_error("not called as an aggregate");
    auto* pile = call->args[0].isnull ? nullptr : reinterpret_cast<Pile*>(DatumGetPointer(call->args[0].value));
    if (pile == nullptr) {
      const pg::Use own(lasting);
      pile = pg::allocate<Pile>();
      pg::call(initStringInfo, &pile->bytes_);
    }
    if (!call->args[1].isnull) pile->append(pg::contents(call->args[1].value), smash);
    return PointerGetDatum(pile);
  }

  Datum result() const { return make_delta(read_atoms({bytes_.data, static_cast<size_t>(bytes_.len)})); }

 private:
  static constexpr size_t kSmallest = size_t{1} << 20U;

  void append(std::string_view delta, bool smash) {
    const size_t size = bytes_.len + delta.size() + 1;
    if (size > std::max(kSmallest, 4 * settled_) || size >= MaxAllocSize) settle();
    pg::call([&] {
      if (smash) appendStringInfoChar(&bytes_, kNextRound);
      appendBinaryStringInfo(&bytes_, delta.data(), static_cast<int>(delta.size()));
    });
  }

  void settle() {
    const std::string_view combined = pg::contents(result());
    settled_ = combined.size();
    resetStringInfo(&bytes_);
    pg::call(appendBinaryStringInfo, &bytes_, combined.data(), static_cast<int>(combined.size()));
  }

  StringInfoData bytes_;
  size_t settled_;
};

}  // namespace
}  // namespace ivm::delta

using namespace ivm;

IVM_FUNCTION(ivm_smash) { return delta::combine(PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), true); }

IVM_FUNCTION(ivm_merge) { return delta::combine(PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), false); }

IVM_FUNCTION(ivm_invert) {
  std::vector<delta::Atom> atoms = delta::atoms_of(PG_GETARG_DATUM(0));
  for (delta::Atom& atom : atoms) atom.plus = !atom.plus;
  return delta::make_delta(std::move(atoms));
}

IVM_FUNCTION(ivm_smash_step) { return delta::Pile::add(fcinfo, true); }

IVM_FUNCTION(ivm_merge_step) { return delta::Pile::add(fcinfo, false); }

IVM_FUNCTION(ivm_delta_final) {
  return PG_ARGISNULL(0) ? delta::make_delta({}) : reinterpret_cast<delta::Pile*>(PG_GETARG_POINTER(0))->result();
}
