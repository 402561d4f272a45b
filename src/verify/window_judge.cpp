#include "verify/window_judge.hpp"

#include "verify/elements.hpp"

namespace ivm::verify {
namespace {

using WindowKind = WindowCall::Kind;

algebra::Expr over_window(const WindowCall& call, const algebra::Expr& function, const algebra::Expr& frame) {
  return function + " OVER (" + algebra::order_by(call.function->order) + frame + ")";
}

// The query of a Trial. The server does not sort the subquery's rows again, so the window sees tied rows in the order
// of their positions.
algebra::Expr over_positions(const WindowCall& call, const algebra::Cols& cols, const algebra::Expr& outputs) {
  const std::string position = render::weight_name(0);
  const algebra::Expr order = algebra::order_by(call.function->order);
  return "SELECT " + outputs + ", " + position + " FROM (SELECT * FROM " + render::delta_item(0, cols) +
         (order.empty() ? " ORDER BY " : order + ", ") + position + ") sorted";
}

bool copies_a_value(const WindowCall& call) {
  return call.kind == WindowKind::kShift || call.kind == WindowKind::kFrameValue;
}

// The first and the last position from which a row's value is computed. For an aggregate they ignore EXCLUDE.
algebra::Expr source_positions(const WindowCall& call) {
  const std::string position = render::weight_name(0), frame = call.function->frame.sql();
  if (copies_a_value(call)) {
    const std::string offset = call.offset.empty() ? "" : ", (" + call.offset + ")::integer";
    const algebra::Expr source = over_window(call, "pg_catalog." + call.name + "(" + position + offset + ")", frame);
    return source + ", " + source;
  }
  const std::string bounds = frame.substr(0, frame.find(" EXCLUDE "));
  return over_window(call, "pg_catalog.first_value(" + position + ")", bounds) + ", " +
         over_window(call, "pg_catalog.last_value(" + position + ")", bounds);
}

// The positions that the rows of a run may take their values from, in any order of the ties.
Ties::Run reach_of(const Ties::Run& run, const std::vector<rows::Row>& sources, const Ties& ties) {
  Ties::Run reach{SIZE_MAX, 0};
  for (size_t position = run.begin; position < run.end; ++position) {
    if (sources[position].nulls[0]) continue;
    const Ties::Run& source = ties.run_at(DatumGetInt64(sources[position].values[0]));
    reach = {std::min(reach.begin, source.begin), std::max(reach.end, source.end)};
  }
  return reach;
}

}  // namespace

bool Partition::has_values(size_t column, std::vector<rows::Value> values, const Tolerance& tolerance) const {
  const auto less = [&](rows::Value a, rows::Value b) {
    pg::check_interrupts();
    return tolerance.codec().order(a, b) < 0;
  };
  std::vector<rows::Value> found;
  return std::all_of(twins.begin(), twins.end(), [&](const Twins& own) {
    const std::span<rows::Value> wanted = std::span(values).subspan(own.begin, own.end - own.begin);
    found.clear();
    for (size_t row = own.begin; row < own.end; ++row) found.push_back(stored[row][column]);
    std::sort(wanted.begin(), wanted.end(), less);
    std::sort(found.begin(), found.end(), less);
    return std::equal(found.begin(), found.end(), wanted.begin(),
                      [&](rows::Value a, rows::Value b) { return tolerance.alike(a, b); });
  });
}

WindowJudge::WindowJudge(const Evaluator& evaluator, const algebra::Rel& rel, const WindowCall& call)
    : call_(call),
      input_cols_(rel.inputs[0]->cols),
      type_(evaluator.types_of({rel.cols[call.column]})[0]),
      tolerance_(evaluator.view, rel.cols[call.column]),
      values_(evaluator,
              over_positions(call, input_cols_,
                             call.function->rule.capped(over_window(call, call.function->call, call.function->frame))),
              input_cols_, {type_}),
      sources_(evaluator, over_positions(call, input_cols_, source_positions(call)), input_cols_,
               {{INT8OID}, {INT8OID}}) {}

bool WindowJudge::accepts(const Partition& partition, const Ties& ties) {
  if (!ties.matter()) return gives_stored(partition, ties.forward());
  if (call_.kind == WindowKind::kRowNumber || call_.kind == WindowKind::kNtile)
    return gives_stored(partition, by_stored_number(partition, ties));
  if (ties.are_few()) return ties.any_order([&](const Sequence& order) { return gives_stored(partition, order); });

  // To find the order among many is a hard problem, so what follows checks only what all orders have in common.
  if (call_.kind == WindowKind::kUnknown) return true;
  StoredValues stored(partition.input.size());
  for (const Partition::Twins& twins : partition.twins) {
    for (size_t row = twins.begin; twins.identical && row < twins.end; ++row)
      stored[row] = partition.stored[row][call_.column];
  }
  return copies_a_value(call_) ? are_values_of_sources(partition.input, stored, ties)
                               : fit_their_frames(partition.input, stored, ties);
}

bool WindowJudge::gives_stored(const Partition& partition, const Sequence& sequence) {
  const std::vector<rows::Row> by_position = values_.run(partition.input, sequence);
  std::vector<rows::Value> by_row(sequence.size());
  for (size_t position = 0; position < sequence.size(); ++position)
    by_row[sequence[position]] = by_position[position][0];
  return partition.has_values(call_.column, std::move(by_row), tolerance_);
}

// Row numbers and tiles rise with the position, so they tell the order. Among twins, the row that sorts first has the
// lowest number.
Sequence WindowJudge::by_stored_number(const Partition& partition, const Ties& ties) const {
  Sequence sequence = ties.forward();
  std::vector<size_t> positions(sequence.size());
  for (size_t position = 0; position < sequence.size(); ++position) positions[sequence[position]] = position;
  std::vector<int64> numbers(sequence.size());  // by position in ties.forward()
  for (const Partition::Twins& twins : partition.twins) {
    const std::span<size_t> own = std::span(positions).subspan(twins.begin, twins.end - twins.begin);
    std::vector<int64> stored;
    for (size_t row = twins.begin; row < twins.end; ++row) {
      const rows::Value value = partition.stored[row][call_.column];
      stored.push_back(value.null ? 0 : tolerance_.codec().abbreviate(value.datum));
    }
    std::sort(own.begin(), own.end());
    std::sort(stored.begin(), stored.end());
    for (size_t i = 0; i < own.size(); ++i) numbers[own[i]] = stored[i];
  }
  for (const Ties::Run& run : ties.runs()) {
    std::vector<std::pair<int64, size_t>> tied;
    for (size_t position = run.begin; position < run.end; ++position)
      tied.emplace_back(numbers[position], sequence[position]);
    std::sort(tied.begin(), tied.end());
    for (size_t i = 0; i < tied.size(); ++i) sequence[run.begin + i] = tied[i].second;
  }
  return sequence;
}

// For lag, first_value and the like: each value is that of a row which can come at the position that it is copied
// from. Lag and lead also copy each row only once.
bool WindowJudge::are_values_of_sources(std::span<const rows::Row> input, const StoredValues& stored,
                                        const Ties& ties) {
  const Sequence& sequence = ties.forward();
  const std::vector<rows::Row> values = values_.run(input, sequence), sources = sources_.run(input, sequence);
  const auto argument = [&](size_t number, size_t position) -> std::optional<std::string> {
    if (number >= call_.args.size() || call_.args[number] == 0) return std::nullopt;
    return tolerance_.image(input[sequence[position]][algebra::position(input_cols_, call_.args[number])]);
  };
  struct Occurrences {
    std::vector<size_t> positions;
    size_t copied = 0;
  };
  std::map<std::string, Occurrences> arguments;
  for (size_t position = 0; position < sequence.size(); ++position) {
    pg::check_interrupts();
    if (const auto image = argument(0, position)) arguments[*image].positions.push_back(position);
  }

  constexpr size_t kDefaultArgument = 2;
  for (const Ties::Run& run : ties.runs()) {
    const Ties::Run reach = reach_of(run, sources, ties);
    // The values that need no row to come from: a constant argument, and what a row without a source gets.
    std::set<std::string> given;
    bool may_default = false;
    for (size_t position = run.begin; position < run.end; ++position) {
      may_default |= sources[position].nulls[0];
      if (sources[position].nulls[0] || arguments.empty()) given.insert(tolerance_.image(values[position][0]));
    }
    for (size_t position = run.begin; position < run.end; ++position) {
      pg::check_interrupts();
      const std::optional<rows::Value> value = stored[sequence[position]];
      if (!value) continue;
      const std::string image = tolerance_.image(*value);
      if (given.contains(image) || (may_default && argument(kDefaultArgument, position) == image)) continue;
      Occurrences& found = arguments[image];
      const auto first = std::lower_bound(found.positions.begin(), found.positions.end(), reach.begin);
      if (first == found.positions.end() || *first >= reach.end) return false;
      if (call_.kind == WindowKind::kShift && ++found.copied > found.positions.size()) return false;
    }
  }
  return true;
}

// For an aggregate. A frame that begins or ends among tied rows may hold any of them, and its value is not checked.
// Any other frame has the same rows in every order.
bool WindowJudge::fit_their_frames(std::span<const rows::Row> input, const StoredValues& stored, const Ties& ties) {
  const Sequence& sequence = ties.forward();
  const std::vector<rows::Row> frames = sources_.run(input, sequence);
  const std::vector<rows::Row> forward = values_.run(input, sequence);
  const std::vector<rows::Row> backward = values_.run(input, ties.backward());
  const auto bounds = [&](size_t position) {
    const rows::Row frame = frames[position];
    return frame.nulls[0] ? std::pair<int64, int64>(0, 0)
                          : std::pair<int64, int64>(DatumGetInt64(frame.values[0]), DatumGetInt64(frame.values[1]) + 1);
  };
  const auto is_boundary = [&](size_t position) {
    return position == sequence.size() || ties.run_at(position).begin == position;
  };
  const bool excludes = call_.function->frame.sql().find(" EXCLUDE ") != std::string::npos;
  const auto has_whole_runs = [&](size_t position) {
    return is_boundary(bounds(position).first) && is_boundary(bounds(position).second);
  };

  for (const Ties::Run& run : ties.runs()) {
    const std::span<const size_t> tied = std::span(sequence).subspan(run.begin, run.size());
    const bool one_frame = bounds(run.begin) == bounds(run.end - 1);
    for (size_t position = run.begin; position < run.end; ++position) {
      pg::check_interrupts();
      if (!has_whole_runs(position)) continue;
      if (one_frame) {
        const rows::Value mirrored = backward[run.end - 1 - (position - run.begin)][0];
        const std::optional<rows::Value> value = stored[sequence[position]];
        if (value && !resembles(*value, forward[position][0], mirrored)) return false;
      } else if (!excludes && position == run.end - 1) {
        // Any of the tied rows may come last. In a running total, that one has the total of them all.
        const auto has_value = [&](size_t row) {
          const std::optional<rows::Value> value = stored[row];
          return !value || resembles(*value, forward[position][0], backward[position][0]);
        };
        if (std::none_of(tied.begin(), tied.end(), has_value)) return false;
      }
    }
  }
  return true;
}

// Whether a value has what the values of the same frame in two opposite orders have in common.
bool WindowJudge::resembles(rows::Value value, rows::Value forward, rows::Value backward) const {
  if (call_.kind == WindowKind::kCommutative || tolerance_.same(forward, backward))
    return tolerance_.alike(value, forward);
  if (call_.kind != WindowKind::kList || forward.null || backward.null) return true;
  const std::string text = text_of(type_.type, forward.datum);
  return !is_anagram(text, text_of(type_.type, backward.datum)) ||
         (!value.null && is_anagram(text, text_of(type_.type, value.datum)));
}

}  // namespace ivm::verify
