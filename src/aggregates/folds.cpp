// The accumulator for a user's aggregate. It passes new rows to the transition function, and removed ones to the
// inverse function if there is one.
#include "aggregates/folds.hpp"

#include "aggregates/buffering.hpp"
#include "aggregates/folder.hpp"

namespace ivm::aggregates {
namespace {

// NaN and the infinities have no scale, and each counts as one of its own.
std::string scale_key(rows::Value value) {
  if (value.null) return "null,";
  const Numeric number = pg::call([&] { return DatumGetNumeric(value.datum); });
  if (numeric_is_nan(number) || numeric_is_inf(number))
    return pg::call([&] { return DatumGetCString(DirectFunctionCall1(numeric_out, value.datum)); }) + std::string(",");
  return std::to_string(pg::call([&] { return DatumGetInt32(DirectFunctionCall1(numeric_scale, value.datum)); })) + ",";
}

class Folding : public Buffering {
 public:
  explicit Folding(const AccumulatorSpec& spec)
      : Buffering(spec), fold_(*algebra::shortcut_of<algebra::Fold>(*spec.aggregate)) {}

  void add(rows::Row row, int64 weight) override {
    if (weight != 0 && spec_.passes_filter(row)) keep(row, weight);
  }

  rows::Value revise(Revision& group, rows::Value stored) const override {
    const rows::Delta changed = rows::cancel(changed_);
    if (group.exists && !changed) return stored;
    Folder& folder = *spec_.folder;
    FoldState state = group.exists ? FoldState::decode(group.own_state) : FoldState();
    bool known = !group.exists || state.image;
    state.image ? folder.load(*state.image) : folder.start();
    if (changed) {
      bool removes = false;
      changed->for_each([&](rows::Row /*args*/, int64 weight) { removes |= weight < 0; });
      if (fold_.removal == algebra::Fold::Removal::kInverse) known &= count_scales(*changed, state.scales);
      known = known && (!removes || folder.remove(*changed));
      if (known) changed->for_each([&](rows::Row args, int64 weight) { folder.add(args, weight); });
    }
    state.image = known ? std::optional(folder.save()) : std::nullopt;
    group.incomplete |= !known;
    group.own_state = state.encode();
    const bool is_part = spec_.kind == algebra::Aggregate::Kind::kPartialFold;
    if (known && !is_part) return folder.finish();
    folder.start();
    return is_part ? group.own_state : rows::Value();
  }

 private:
  // Returns false if the last row of some scale has left. 1.5 + 2.25 - 2.25 is 1.50, where the query has 1.5.
  bool count_scales(const rows::Rows& changed, std::map<std::string, int64>& scales) const {
    std::vector<size_t> numbers;
    for (const size_t i : changed.shape().all()) {
      if (pg::call(getBaseType, changed.shape().columns()[i].type) == NUMERICOID) numbers.push_back(i);
    }
    if (numbers.empty()) return true;
    const auto key_of = [&](rows::Row args) {
      std::string key;
      for (const size_t i : numbers) key += scale_key(args[i]);
      return key;
    };
    changed.for_each([&](rows::Row args, int64 weight) {
      if (!spec_.folder->skips(args)) scales[key_of(args)] += weight;
    });
    return std::erase_if(scales, [](const auto& entry) { return entry.second == 0; }) == 0;
  }

  const algebra::Fold& fold_;
};

}  // namespace

std::unique_ptr<Accumulator> make_fold(const AccumulatorSpec& spec) { return std::make_unique<Folding>(spec); }

FoldState FoldState::decode(rows::Value stored) {
  if (stored.null) rows::report_cut_short();
  FoldState result;
  std::string_view in = rows::contents(stored.datum);
  for (auto left = rows::take<uint32>(in); left > 0; --left) {
    const std::string key(rows::take(in, rows::take<uint32>(in)));
    result.scales[key] = rows::take<int64>(in);
  }
  if (!in.empty()) result.image = in;
  return result;
}

rows::Value FoldState::encode() const {
  std::string out;
  rows::append(out, static_cast<uint32>(scales.size()));
  for (const auto& [key, count] : scales) {
    rows::append(out, static_cast<uint32>(key.size()));
    out += key;
    rows::append(out, count);
  }
  return {rows::make_bytes(out + image.value_or("")), false};
}

}  // namespace ivm::aggregates
