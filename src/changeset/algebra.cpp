// Smash, merge and invert. They never look at a table, so a failed delta is a value like any other.
#include "changeset/combine.hpp"
#include "pg/nodes.hpp"

namespace ivm::changeset {
namespace {

// An aggregate's state. Small inputs lie end to end until they fill the processor's cache, and are then sorted into a
// run. The runs are combined whenever they have grown fourfold, which bounds the memory by the size of the result.
class Pile {
 public:
  static Datum add(FunctionCallInfo call, bool smash) {
    MemoryContext lasting = nullptr;
    if (AggCheckCallContext(call, &lasting) == 0) throw std::logic_error("not called as an aggregate");
    auto* pile = call->args[0].isnull ? nullptr : reinterpret_cast<Pile*>(DatumGetPointer(call->args[0].value));
    const std::string_view delta = call->args[1].isnull ? "" : rows::large_contents(call->args[1].value);
    const pg::Use own(lasting);
    if (pile == nullptr) {
      pile = pg::allocate<Pile>();
      pile->smash_ = smash;
      pg::call(initStringInfo, &pile->loose_);
    }
    pile->append(delta);
    return PointerGetDatum(pile);
  }

  Datum result() const { return runs_ == NIL ? sorted() : combined(rows::contents(sorted())); }

 private:
  static constexpr size_t kRunBytes = size_t{512} << 10U, kSmallest = size_t{16} << 20U;

  Datum sorted() const { return make_delta(read_atoms({loose_.data, static_cast<size_t>(loose_.len)})); }

  Datum combined(std::string_view last) const {
    std::vector<std::string_view> runs;
    for (const varlena* run : pg::items<varlena>(runs_)) runs.push_back(rows::contents(PointerGetDatum(run)));
    runs.push_back(last);
    return combine(runs, smash_);
  }

  void append(std::string_view delta) {
    if (loose_.len > 0 && loose_.len + delta.size() > kRunBytes) {
      add_run(sorted());
      resetStringInfo(&loose_);
    }
    if (delta.size() > kRunBytes) return add_run(rows::make_bytes(delta));
    pg::call([&] {
      if (smash_) appendStringInfoChar(&loose_, kNextRound);
      appendBinaryStringInfo(&loose_, delta.data(), static_cast<int>(delta.size()));
    });
  }

  void add_run(Datum run) {
    runs_ = pg::call(lappend, runs_, DatumGetPointer(run));
    bytes_ += rows::contents(run).size();
    if (bytes_ <= std::max({kSmallest, pg::work_mem_bytes(), 4 * settled_})) return;
    const Datum all = combined("");
    pg::call(list_free_deep, runs_);
    settled_ = bytes_ = rows::contents(all).size();
    runs_ = pg::call(lappend, NIL, DatumGetPointer(all));
  }

  StringInfoData loose_;
  List* runs_;
  size_t bytes_, settled_;  // of the runs: now, and when they were last combined
  bool smash_;
};

Datum combine_arguments(FunctionCallInfo call, bool smash) {
  const std::array deltas{rows::large_contents(call->args[0].value), rows::large_contents(call->args[1].value)};
  return combine(deltas, smash);
}

}  // namespace
}  // namespace ivm::changeset

using namespace ivm;

IVM_FUNCTION(ivm_smash) { return changeset::combine_arguments(fcinfo, true); }

IVM_FUNCTION(ivm_merge) { return changeset::combine_arguments(fcinfo, false); }

IVM_FUNCTION(ivm_invert) {
  std::vector<changeset::Atom> atoms = changeset::atoms_of(PG_GETARG_DATUM(0));
  for (changeset::Atom& atom : atoms) atom.plus = !atom.plus;
  return changeset::make_delta(std::move(atoms));
}

IVM_FUNCTION(ivm_smash_step) { return changeset::Pile::add(fcinfo, true); }

IVM_FUNCTION(ivm_merge_step) { return changeset::Pile::add(fcinfo, false); }

IVM_FUNCTION(ivm_delta_final) {
  return PG_ARGISNULL(0) ? changeset::make_delta({})
                         : reinterpret_cast<changeset::Pile*>(PG_GETARG_POINTER(0))->result();
}
