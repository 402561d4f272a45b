#include "verify/ties.hpp"

#include <numeric>

#include "rows/image.hpp"

namespace ivm::verify {
namespace {

Sequence::iterator at(Sequence& sequence, size_t position) {
  return sequence.begin() + static_cast<std::ptrdiff_t>(position);
}

}  // namespace

Ties::Ties(const std::vector<Member>& members) : forward_(members.size()) {
  std::iota(forward_.begin(), forward_.end(), 0);
  std::sort(forward_.begin(), forward_.end(), [&](size_t a, size_t b) {
    pg::check_interrupts();
    return std::tie(members[a].rank, members[a].image) < std::tie(members[b].rank, members[b].image);
  });
  for (size_t position = 0; position < forward_.size(); ++position) {
    const Member& member = members[forward_[position]];
    if (position == 0 || members[forward_[position - 1]].rank != member.rank) {
      runs_.push_back({position, position});
    } else if (members[forward_[position - 1]].image != member.image) {
      matter_ = true;
    }
    ++runs_.back().end;
  }
}

const Ties::Run& Ties::run_at(size_t position) const {
  return *std::partition_point(runs_.begin(), runs_.end(), [&](const Run& run) { return run.end <= position; });
}

Sequence Ties::backward() const {
  Sequence result = forward_;
  for (const Run& run : runs_) std::reverse(at(result, run.begin), at(result, run.end));
  return result;
}

bool Ties::are_few() const {
  constexpr size_t kMostOrders = 24;
  size_t orders = 1;
  for (const Run& run : runs_) {
    for (size_t factor = 2; factor <= run.size(); ++factor) {
      orders *= factor;
      if (orders > kMostOrders) return false;
    }
  }
  return true;
}

// Counts through the orders like an odometer, in which each run is a wheel.
bool Ties::any_order(pg::Callback<bool(const Sequence&)> test) const {
  Sequence sequence = forward_;
  for (const Run& run : runs_) std::sort(at(sequence, run.begin), at(sequence, run.end));
  const auto advance = [&](const Run& run) {
    return std::next_permutation(at(sequence, run.begin), at(sequence, run.end));
  };
  while (!test(sequence)) {
    bool advanced = false;
    for (auto run = runs_.begin(); run != runs_.end() && !advanced; ++run) advanced = advance(*run);
    if (!advanced) return false;
  }
  return true;
}

Trial::Trial(const Evaluator& evaluator, const algebra::Expr& select, const algebra::Cols& cols,
             std::vector<rows::Column> result)
    : input_(evaluator.shape_of(cols)),
      result_(rows::make_shape(std::move(result))),
      statement_(evaluator.view, select.sql(), result_) {}

std::vector<rows::Row> Trial::run(std::span<const rows::Row> group, const Sequence& sequence) {
  const std::array<rows::Delta, 1> input{std::make_shared<rows::Rows>(input_)};
  for (size_t position = 0; position < sequence.size(); ++position)
    input[0]->put(group[sequence[position]], static_cast<int64>(position));
  MemoryContext lasting = CurrentMemoryContext;
  std::vector<rows::Row> results;
  statement_.run(input, [&](rows::Row row, int64 position) {
    const std::string bytes = rows::image_of(*result_, row);
    const pg::Use callers(lasting);
    results.resize(std::max(results.size(), static_cast<size_t>(position) + 1));
    results[position] = row_from_bytes(*result_, bytes);
  });
  return results;
}

algebra::Expr rank_by(const algebra::Order& order) {
  return order.empty() ? "0::bigint" : "pg_catalog.dense_rank() OVER (" + algebra::order_by(order) + ")";
}

}  // namespace ivm::verify
