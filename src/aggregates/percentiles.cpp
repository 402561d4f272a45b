#include "aggregates/percentiles.hpp"

#include "aggregates/buffering.hpp"

namespace ivm::aggregates {
namespace {

class Percentile : public Buffering {
 public:
  using Buffering::Buffering;

  void add(rows::Row row, int64 weight) override {
    if (!row.nulls[spec_.args[0]]) keep(row, weight);
  }

  void add_subtotal(rows::Value /*subtotal*/, int64 count) override { unseen_ += count; }

  rows::Value revise(Revision& group, rows::Value stored) const override {
    if (group.exists && !changed_) return stored;
    Cursors cursors(spec_, group.own_state);
    cursors.add_unseen(unseen_);
    if (changed_) changed_->for_each([&](rows::Row row, int64 weight) { cursors.add(row.values[0], weight); });
    group.overdrawn |= cursors.overdrawn();
    if (group.overdrawn) return {};
    const bool settled = cursors.settle();
    group.incomplete |= !settled;
    group.own_state = cursors.state();
    return settled ? cursors.result() : rows::Value();
  }

 private:
  int64 unseen_ = 0;
};

}  // namespace

std::unique_ptr<Accumulator> make_percentile(const AccumulatorSpec& spec) { return std::make_unique<Percentile>(spec); }

Cursors::Cursors(const AccumulatorSpec& spec, rows::Value state)
    : spec_(spec),
      call_(*algebra::shortcut_of<algebra::Percentiles>(*spec.aggregate)),
      codec_(spec.arguments->codec(0)) {
  const auto given = [](std::optional<double> fraction) { return fraction.has_value(); };
  cursors_.resize(std::ranges::count_if(call_.fractions, given) * (call_.continuous ? 2 : 1));
  if (state.null) return;
  std::string_view in = rows::contents(state.datum);
  total_ = rows::take<int64>(in);
  for (size_t i = 0; total_ > 0 && i < cursors_.size(); ++i) {
    Cursor& cursor = cursors_[i];
    cursor.value = codec_.read(in);
    cursor.below = rows::take<int64>(in);
    cursor.equal = rows::take<int64>(in);
    cursor.current = rows::take<bool>(in);
  }
}

rows::Value Cursors::state() const {
  std::string out;
  rows::append(out, total_);
  for (size_t i = 0; total_ > 0 && i < cursors_.size(); ++i) {
    const Cursor& cursor = cursors_[i];
    codec_.write(cursor.value, out);
    rows::append(out, cursor.below);
    rows::append(out, cursor.equal);
    rows::append(out, cursor.current);
  }
  return {rows::make_bytes(out), false};
}

void Cursors::add(Datum value, int64 copies) {
  total_ += copies;
  for (Cursor& cursor : cursors_) {
    if (cursor.value.null) continue;
    const int order = codec_.compare(value, cursor.value.datum);
    if (order < 0) cursor.below += copies;
    if (order != 0) continue;
    cursor.equal += copies;
    // The last 1.0 may have gone, and left only 1.00.
    if (copies < 0 && !codec_.exact()) cursor.current = false;
  }
}

bool Cursors::overdrawn() const {
  return total_ < 0 || std::ranges::any_of(cursors_, [&](const Cursor& cursor) {
           return cursor.below < 0 || cursor.equal < 0 || cursor.below + cursor.equal > total_;
         });
}

// The arithmetic here and in result() rounds exactly as the server's does, in orderedsetaggs.c.
std::vector<int64> Cursors::wanted_ranks() const {
  std::vector<int64> ranks;
  const auto add = [&](double rank) {
    ranks.push_back(call_.descending ? total_ - 1 - static_cast<int64>(rank) : static_cast<int64>(rank));
  };
  for (const std::optional<double> fraction : call_.fractions) {
    if (!fraction) continue;
    if (call_.continuous) {
      add(std::floor(*fraction * static_cast<double>(total_ - 1)));
      add(std::ceil(*fraction * static_cast<double>(total_ - 1)));
    } else {
      add(std::max(std::ceil(*fraction * static_cast<double>(total_)), 1.0) - 1);
    }
  }
  return ranks;
}

bool Cursors::settle() {
  if (total_ == 0) return true;
  const std::vector<int64> ranks = wanted_ranks();
  const std::vector<Cursor> before = cursors_;
  bool settled = true;
  for (size_t i = 0; i < cursors_.size(); ++i) {
    const size_t neighbour = i ^ 1U;
    if (!before[i].covers(ranks[i]) && neighbour < before.size() && before[neighbour].covers(ranks[i]))
      cursors_[i] = before[neighbour];
    settled &= cursors_[i].covers(ranks[i]);
  }
  return settled;
}

Datum Cursors::interpolate(Datum first, Datum second, double share) const {
  if (spec_.argument_type == FLOAT8OID)
    return Float8GetDatum(DatumGetFloat8(first) + (share * (DatumGetFloat8(second) - DatumGetFloat8(first))));
  return pg::call([&] {
    const Datum distance = DirectFunctionCall2(interval_mi, second, first);
    return DirectFunctionCall2(interval_pl, DirectFunctionCall2(interval_mul, distance, Float8GetDatum(share)), first);
  });
}

rows::Value Cursors::result() const {
  if (total_ == 0) return {};
  rows::RowBuffer values(call_.fractions.size());
  auto cursor = cursors_.begin();
  for (size_t i = 0; i < call_.fractions.size(); ++i) {
    const std::optional<double> fraction = call_.fractions[i];
    values.set(i, fraction ? (cursor++)->value : rows::Value());
    if (!fraction || !call_.continuous) continue;
    const Datum second = (cursor++)->value.datum;
    const auto last = static_cast<double>(total_ - 1);
    const double lower = std::floor(*fraction * last);
    if (lower != std::ceil(*fraction * last))
      values.set(i, {interpolate(values[i].datum, second, (*fraction * last) - lower), false});
  }
  if (!call_.is_array) return values[0];

  const rows::Row row = values;
  const ArrayType* array = pg::call([&] {
    const Oid element = get_element_type(spec_.result_type);
    int16 length = 0;
    bool by_value = false;
    char alignment = 0;
    get_typlenbyvalalign(element, &length, &by_value, &alignment);
    return construct_md_array(const_cast<Datum*>(row.values), const_cast<bool*>(row.nulls),
                              static_cast<int>(call_.dimensions.size()), const_cast<int*>(call_.dimensions.data()),
                              const_cast<int*>(call_.lower_bounds.data()), element, length, by_value, alignment);
  });
  return {PointerGetDatum(array), false};
}

}  // namespace ivm::aggregates
