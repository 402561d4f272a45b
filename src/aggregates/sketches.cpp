// The accumulator for ivm.sketch and ivm.sketch_merge. A sketch's counts can be subtracted, so the aggregate's stored
// value serves as its state.
//
// Only a merge of sketches with different accuracies needs more. Its value has the coarsest accuracy, and must become
// finer again when the last sketch of that accuracy is removed. Its state therefore holds a separate sum for each
// accuracy.
#include "aggregates/accumulators.hpp"
#include "algebra/sketch.hpp"
#include "pg/resource.hpp"

namespace ivm::aggregates {
using algebra::Sketch;

namespace {

using SumsByBits = std::map<int, Sketch>;

class Sketches : public Accumulator {
 public:
  explicit Sketches(const AccumulatorSpec& spec) : spec_(spec) { bytes = sizeof *this + sizeof(Sketch); }

  void add(rows::Row row, int64 weight) override {
    if (std::any_of(spec_.args.begin(), spec_.args.end(), [&](size_t arg) { return row.nulls[arg]; })) return;
    const Datum value = row.values[spec_.args[0]];
    if (spec_.kind == algebra::Aggregate::Kind::kSketchMerge) {
      const Sketch sketch = Sketch::decode(rows::contents(value));
      change(sketch.bits()).add(sketch, weight);
    } else {
      const bool has_accuracy = spec_.args.size() > 1;
      change(has_accuracy ? Sketch::bits_for(DatumGetFloat8(row.values[spec_.args[1]])) : Sketch::kDefaultBits)
          .add(DatumGetFloat8(value), weight);
    }
  }

  bool idle() const override {
    return std::all_of(changes_.begin(), changes_.end(), [](const auto& sum) { return sum.second.buckets().empty(); });
  }

  rows::Value revise(Revision& group, rows::Value stored) const override {
    SumsByBits sums = group.exists ? read(group.old_state, stored) : SumsByBits();
    for (const auto& [bits, change] : changes_) {
      Sketch& sum = sums.try_emplace(bits, bits).first->second;
      sum.add(change);
      group.overdrawn |= sum.overdrawn();
      if (group.overdrawn) return {};
      if (sum.buckets().empty()) sums.erase(bits);
    }
    write(sums, group.new_state);
    if (sums.empty()) return {};
    Sketch& coarsest = sums.begin()->second;
    for (auto finer = std::next(sums.begin()); finer != sums.end(); ++finer) coarsest.add(finer->second);
    return {rows::make_bytes(coarsest.encode()), false};
  }

 private:
  Sketch& change(int bits) { return changes_.try_emplace(bits, bits, &memory_).first->second; }

  static SumsByBits read(std::string_view& state, rows::Value stored) {
    SumsByBits sums;
    const auto keep = [&](std::string_view encoded) {
      Sketch sum = Sketch::decode(encoded);
      const int bits = sum.bits();
      sums.emplace(bits, std::move(sum));
    };
    for (auto count = rows::take<uint8>(state); count > 0; --count) keep(rows::take(state, rows::take<uint32>(state)));
    if (sums.empty() && !stored.null) keep(rows::contents(stored.datum));
    return sums;
  }

  static void write(const SumsByBits& sums, std::string& state) {
    if (sums.size() <= 1) return rows::append(state, uint8{0});
    rows::append(state, static_cast<uint8>(sums.size()));
    for (const auto& [bits, sum] : sums) {
      const std::string bytes = sum.encode();
      rows::append(state, static_cast<uint32>(bytes.size()));
      state += bytes;
    }
  }

  const AccumulatorSpec& spec_;
  pg::ContextResource memory_;  // the Grouper's context, so the buckets count towards its memory limit
  SumsByBits changes_;
};

}  // namespace

std::unique_ptr<Accumulator> make_sketches(const AccumulatorSpec& spec) { return std::make_unique<Sketches>(spec); }

}  // namespace ivm::aggregates
