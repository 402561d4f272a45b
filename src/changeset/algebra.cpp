// ivm.smash, ivm.merge, their aggregates, and ivm.invert. They never look at a table, so they accept a failed delta
// (one whose atoms conflict) like any other.
#include "changeset/combine.hpp"
#include "pg/nodes.hpp"

namespace ivm::changeset {
namespace {

// The state of ivm.smash_agg and ivm.merge_agg, in the aggregate's memory context. Small inputs are appended to a
// buffer until it is about the size of the processor's cache, and are then sorted into a run. The runs are combined
// whenever they have grown fourfold, which bounds the memory by the size of the result.
class AggregateState {
 public:
  static Datum add(FunctionCallInfo call, Combination how) {
    MemoryContext lasting = nullptr;
    if (AggCheckCallContext(call, &lasting) == 0) throw std::logic_error("not called as an aggregate");
    auto* state =
        call->args[0].isnull ? nullptr : reinterpret_cast<AggregateState*>(DatumGetPointer(call->args[0].value));
    const std::string_view delta = call->args[1].isnull ? "" : rows::large_contents(call->args[1].value);
    const pg::Use own(lasting);
    if (state == nullptr) {
      state = pg::allocate<AggregateState>();
      state->how_ = how;
      pg::call(initStringInfo, &state->unsorted_);
    }
    state->append(delta);
    return PointerGetDatum(state);
  }

  Datum result() const { return runs_ == NIL ? sorted() : combined(rows::contents(sorted())); }

 private:
  static constexpr size_t kRunBytes = size_t{512} << 10U, kLeastBytesToCombine = size_t{16} << 20U;

  Datum sorted() const { return make_delta(read_atoms({unsorted_.data, static_cast<size_t>(unsorted_.len)})); }

  Datum combined(std::string_view last) const {
    std::vector<std::string_view> runs;
    for (const varlena* run : pg::items<varlena>(runs_)) runs.push_back(rows::contents(PointerGetDatum(run)));
    runs.push_back(last);
    return combine(runs, how_);
  }

  void append(std::string_view delta) {
    if (unsorted_.len > 0 && unsorted_.len + delta.size() > kRunBytes) {
      add_run(sorted());
      resetStringInfo(&unsorted_);
    }
    if (delta.size() > kRunBytes) return add_run(rows::make_bytes(delta));
    pg::call([&] {
      if (how_ == Combination::kSmash) appendStringInfoChar(&unsorted_, kNextRound);
      appendBinaryStringInfo(&unsorted_, delta.data(), static_cast<int>(delta.size()));
    });
  }

  void add_run(Datum run) {
    runs_ = pg::call(lappend, runs_, DatumGetPointer(run));
    bytes_ += rows::contents(run).size();
    if (bytes_ <= std::max({kLeastBytesToCombine, pg::work_mem_bytes(), 4 * combined_bytes_})) return;
    const Datum all = combined("");
    pg::call(list_free_deep, runs_);
    combined_bytes_ = bytes_ = rows::contents(all).size();
    runs_ = pg::call(lappend, NIL, DatumGetPointer(all));
  }

  StringInfoData unsorted_;
  List* runs_;
  size_t bytes_, combined_bytes_;  // the size of the runs now, and after they were last combined
  Combination how_;
};

Datum combine_arguments(FunctionCallInfo call, Combination how) {
  const std::array deltas{rows::large_contents(call->args[0].value), rows::large_contents(call->args[1].value)};
  return combine(deltas, how);
}

}  // namespace
}  // namespace ivm::changeset

using namespace ivm;

IVM_FUNCTION(ivm_smash) { return changeset::combine_arguments(fcinfo, changeset::Combination::kSmash); }

IVM_FUNCTION(ivm_merge) { return changeset::combine_arguments(fcinfo, changeset::Combination::kMerge); }

IVM_FUNCTION(ivm_invert) {
  std::vector<changeset::Atom> atoms = changeset::atoms_of(PG_GETARG_DATUM(0));
  for (changeset::Atom& atom : atoms)
    atom.sign = atom.sign == changeset::Sign::kPlus ? changeset::Sign::kMinus : changeset::Sign::kPlus;
  return changeset::make_delta(std::move(atoms));
}

IVM_FUNCTION(ivm_smash_step) { return changeset::AggregateState::add(fcinfo, changeset::Combination::kSmash); }

IVM_FUNCTION(ivm_merge_step) { return changeset::AggregateState::add(fcinfo, changeset::Combination::kMerge); }

IVM_FUNCTION(ivm_delta_final) {
  return PG_ARGISNULL(0) ? changeset::make_delta({})
                         : reinterpret_cast<changeset::AggregateState*>(PG_GETARG_POINTER(0))->result();
}
