// Moves the cursors of a percentile (aggregates/percentiles.hpp) along the index of the counted values.
//
// A cursor walks from its own value or from either end of the group, whichever is nearest. Cursors that start at the
// same place share a walk, and all the walks in one direction are one query.
#include "aggregates/percentiles.hpp"
#include "operators/completion.hpp"
#include "query/keyed.hpp"

namespace ivm::operators {
namespace {

using render::Direction;

struct Walk {
  size_t group;
  Direction direction;
  rows::Value from;  // the first value to read, or NULL for an end of the group
  int64 position;    // how many values are below the point that the walk has reached
  int64 length;      // the most distinct values that it can need
  // The cursors that are still to be placed, each with its rank. The last is the next one.
  std::vector<std::pair<int64, aggregates::Cursor*>> targets = {};
};

Walk shortest_walk(size_t group, const aggregates::Cursor& cursor, int64 rank, int64 total) {
  Walk from_end = rank < total - rank ? Walk{group, Direction::kUp, {}, 0, rank + 1}
                                      : Walk{group, Direction::kDown, {}, total, total - rank};
  if (cursor.value.null) return from_end;
  const int64 above = cursor.below + cursor.equal;
  const Walk own = rank >= cursor.below ? Walk{group, Direction::kUp, cursor.value, cursor.below,
                                               std::max<int64>(rank - above + 1, 0) + 1}
                                        : Walk{group, Direction::kDown, cursor.value, above, cursor.below - rank + 1};
  return own.length <= from_end.length ? own : from_end;
}

class CursorWalks : public Completion {
 public:
  CursorWalks(const Place& place, const aggregates::AccumulatorSpec& spec)
      : Completion(place, spec), up_(statement(Direction::kUp)), down_(statement(Direction::kDown)) {
    std::vector<rows::Column> columns = key_types_;
    columns.insert(columns.end(), {spec.arguments->columns()[0], {INT8OID}});
    requests_ = rows::make_shape(std::move(columns));
  }

  bool complete(Run& run, OpenGroups& groups) override {
    std::map<size_t, aggregates::Cursors> moving;  // by group
    std::vector<Walk> walks;
    for (size_t i = 0; i < groups.size(); ++i, pg::check_interrupts()) {
      aggregates::Cursors cursors(spec_, groups[i][place_.state_column]);
      if (!cursors.settle()) plan_walks(i, moving.emplace(i, std::move(cursors)).first->second, walks);
    }
    take_walks(run, groups, walks);
    for (auto& [i, cursors] : moving) {
      if (!cursors.settle()) return false;
      groups[i].set(place_.value_column, cursors.result());
      groups[i].set(place_.state_column, cursors.state());
    }
    return true;
  }

  void validate() override { up_.validate(requests_); }

 private:
  query::KeyedStatement statement(Direction direction) {
    const auto render = [this, direction](const render::NullKeys& nulls) {
      return place_.program.queries.walk(rel_, place_.aggregate, direction, nulls);
    };
    return {place_.program.view, place_.step, render, rows::make_shape({spec_.arguments->columns()[0], {INT8OID}})};
  }

  static void plan_walks(size_t group, aggregates::Cursors& cursors, std::vector<Walk>& walks) {
    const std::vector<int64> ranks = cursors.wanted_ranks();
    std::map<std::pair<Direction, int64>, Walk> own;  // by where they start
    for (size_t i = 0; i < ranks.size(); ++i) {
      aggregates::Cursor& cursor = cursors.all()[i];
      if (cursor.covers(ranks[i])) continue;
      const Walk needed = shortest_walk(group, cursor, ranks[i], cursors.total());
      Walk& walk = own.try_emplace({needed.direction, needed.position}, needed).first->second;
      walk.length = std::max(walk.length, needed.length);
      walk.targets.emplace_back(ranks[i], &cursor);
    }
    for (auto& [start, walk] : own) {
      std::ranges::sort(walk.targets);
      if (walk.direction == Direction::kUp) std::ranges::reverse(walk.targets);
      walks.push_back(std::move(walk));
    }
  }

  void take_walks(Run& run, const OpenGroups& groups, std::vector<Walk>& walks) {
    query::KeySet upwards(requests_), downwards(requests_);
    rows::RowBuffer request(requests_->width());
    for (size_t i = 0; i < walks.size(); ++i) {
      const size_t keys = copy_keys(groups[walks[i].group], request);
      request.set(keys, walks[i].from);
      request.set(keys + 1, walks[i].length);
      (walks[i].direction == Direction::kUp ? upwards : downwards).add(request, static_cast<int64>(i));
    }
    MemoryContext lasting = CurrentMemoryContext;
    const auto pass_value = [&](rows::Row counted, int64 number) {
      Walk& walk = walks[number];
      const int64 equal = DatumGetInt64(counted.values[1]);
      const bool up = walk.direction == Direction::kUp;
      aggregates::Cursor here{counted[0], up ? walk.position : walk.position - equal, equal, true};
      walk.position += up ? equal : -equal;
      for (; !walk.targets.empty() && here.covers(walk.targets.back().first); walk.targets.pop_back()) {
        const pg::Use own(lasting);
        *walk.targets.back().second = here;
        // Reading the image back gives a copy that is not compressed, and does not point into the source.
        std::string image;
        spec_.arguments->codec(0).write(here.value, image);
        std::string_view in = image;
        walk.targets.back().second->value = spec_.arguments->codec(0).read(in);
      }
    };
    // However many walks there are, each is short, and only the index gives its values without a sort.
    const pg::Override<int> by_index(run.queries.batch_rows, std::numeric_limits<int>::max());
    up_.run(run.queries, upwards, pass_value);
    down_.run(run.queries, downwards, pass_value);
  }

  rows::ShapePtr requests_;  // the keys, then a walk's first value and its length
  query::KeyedStatement up_, down_;
};

}  // namespace

std::unique_ptr<Completion> make_cursor_walks(const Completion::Place& place, const aggregates::AccumulatorSpec& spec) {
  return std::make_unique<CursorWalks>(place, spec);
}

}  // namespace ivm::operators
