#include "capture/changes.hpp"

#include "capture/savepoint_ranges.hpp"
#include "pg/before_commit.hpp"
#include "pg/session.hpp"

namespace ivm::capture {
namespace {

static_assert(SavepointRanges::kTopLevel == TopSubTransactionId);

// A list of captured rows that have one layout. It only grows: a rollback to a savepoint marks a range of it as void.
struct Segment {
  rows::LayoutPtr layout;
  uint64 sequence;
  std::shared_ptr<rows::Rows> rows;
  SavepointRanges savepoints;
};

struct Event {
  enum class Kind { kReplaced, kBuilt, kMoved } kind;
  Oid relation;
  uint64 sequence;
  SubTransactionId subtransaction;
};

// The captured changes of the current transaction. end_transaction() empties it, and the object lasts for the session.
struct State {
  std::vector<Segment> segments;
  std::vector<Event> events;
  std::map<Oid, int> truncations;           // see note_truncating
  uint64 sequence = 0;                      // numbers the segments and events in the order of their creation
  CommandId last_command = FirstCommandId;  // the last one that recorded a row
  size_t first_open = 0;                    // earlier segments take no more rows
  // The relation whose row is being recorded. It stays set if an error, such as a full disk, interrupts that.
  Oid writing = InvalidOid;
  bool unfetched = false;        // a recorded row has a pointer to a TOASTed value
  bool had_unfetched = false;    // one has had such a pointer
  bool fetches_at_once = false;  // fetch_large_values() has run
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// The sequence number of the last note_built for the view, or 0.
uint64 built_at(Oid view) {
  uint64 result = 0;
  for (const Event& event : state().events) {
    if (event.kind == Event::Kind::kBuilt && event.relation == view) result = event.sequence;
  }
  return result;
}

void note(Event::Kind kind, Oid relation) {
  pg::expect_work_at_commit(relation);
  state().events.push_back({kind, relation, ++state().sequence, GetCurrentSubTransactionId()});
}

// Copies some columns of the rows that no rollback has voided. An update that has changed none of those columns is left
// out, so each removed row is held back until the next row is known.
void copy_rows(const Segment& segment, const std::vector<size_t>& positions, rows::Rows& out, int64 first = 0) {
  rows::RowBuffer buffer(positions.size());
  auto next_is_void = segment.savepoints.void_filter(first);
  pg::Arena memory;
  std::optional<rows::Row> removed;
  const auto copy = [&](rows::Row row, int64 weight) {
    if (next_is_void()) return;
    for (size_t i = 0; i < positions.size(); ++i) buffer.set(i, row[positions[i]]);
    if (const std::optional<rows::Row> old = std::exchange(removed, std::nullopt)) {
      if (weight == 1 && out.shape().same(*old, buffer)) return;
      out.put(*old, -1);
    }
    if (weight != -1) return out.put(buffer, weight);
    memory.reset();
    const pg::Use lasting(memory);
    removed = out.shape().copy(buffer);
  };
  segment.rows->for_each(copy, first);
  if (removed) out.put(*removed, -1);
}

// Adds the opposites of the rows before a place that have been voided after it.
void take_back_rows(const Segment& segment, const std::vector<size_t>& positions, Mark::Place place, rows::Rows& out) {
  rows::RowBuffer buffer(positions.size());
  const auto take_back = [&](rows::Row row, int64 weight) {
    for (size_t i = 0; i < positions.size(); ++i) buffer.set(i, row[positions[i]]);
    out.put(buffer, -weight);
  };
  for (const SavepointRanges::Range& range : segment.savepoints.voided_since(place.rollbacks))
    segment.rows->for_each(take_back, range.start, std::min(range.end, place.rows));
}

// Where the wanted attributes are in the segment's rows. No value if one is missing.
std::optional<std::vector<size_t>> positions_in(const Segment& segment, const rows::Layout& wanted) {
  const std::vector<int>& stored = segment.layout->attributes;
  std::vector<size_t> positions;
  for (const int attribute : wanted.attributes) {
    positions.push_back(std::ranges::find(stored, attribute) - stored.begin());
    if (positions.back() == stored.size()) return std::nullopt;
  }
  return positions;
}

Mark::Place place_in(const Segment& segment, const Mark& mark) {
  const auto found = mark.places.find(segment.sequence);
  return found != mark.places.end() ? found->second : Mark::Place();
}

[[noreturn, gnu::cold]] void report_incomplete(Oid relation) {
  // A rollback to a savepoint may have undone the creation of the relation.
  const char* name = pg::call(get_rel_name, relation);
  const std::string table = name != nullptr ? '"' + std::string(name) + '"' : "a table";
  pg::raise(
      ERRCODE_IO_ERROR,
      "an earlier error kept this transaction's changes to " + table + " from being recorded for incremental views",
      "Roll back the whole transaction, and run it again.");
}

void check_whole() {
  if (state().writing != InvalidOid) report_incomplete(state().writing);
}

}  // namespace

void record(const rows::LayoutPtr& layout, rows::Row row, int64 weight) {
  State& all = state();
  check_whole();
  const bool latest = all.segments.size() > all.first_open && all.segments.back().layout == layout;
  const auto fits = [&](const Segment& open) {
    const rows::Layout& own = *open.layout;
    return open.layout == layout || (own.source == layout->source && own.attributes == layout->attributes &&
                                     own.logged == layout->logged && own.shape->columns() == layout->shape->columns());
  };
  auto segment =
      latest ? all.segments.end() - 1
             : std::find_if(all.segments.begin() + static_cast<ptrdiff_t>(all.first_open), all.segments.end(), fits);
  pg::expect_work_at_commit(layout->source.relation);
  if (segment == all.segments.end()) {
    segment = all.segments.insert(segment, {layout, ++all.sequence, std::make_shared<rows::Rows>(layout->shape), {}});
  }
  segment->savepoints.note_write(GetCurrentSubTransactionId(), segment->rows->size());
  all.last_command = GetCurrentCommandId(false);
  all.writing = layout->source.relation;
  segment->rows->put(row, weight);
  all.writing = InvalidOid;
}

bool leave_unfetched() {
  state().unfetched = !state().fetches_at_once;
  state().had_unfetched |= state().unfetched;
  return state().unfetched;
}

// A void row keeps its place, by which the savepoints count. Its data may be gone, so it gets NULLs.
void fetch_large_values() {
  if (!state().unfetched) {
    state().fetches_at_once = true;
    return;
  }
  const pg::LatestSnapshot snapshot;
  for (Segment& segment : state().segments) {
    const rows::Shape& shape = segment.rows->shape();
    const auto copy = std::make_shared<rows::Rows>(segment.rows->shape_ptr());
    rows::RowBuffer buffer(shape.width());
    auto next_is_void = segment.savepoints.void_filter();
    segment.rows->for_each([&](rows::Row row, int64 weight) {
      const bool is_void = next_is_void();
      buffer.assign(row, shape.width());
      for (const size_t i : shape.indirect()) {
        if (is_external(shape.codec(i), row[i])) buffer.set(i, is_void ? rows::Value() : fetched(row[i]));
      }
      copy->put(buffer, weight);
    });
    segment.rows = copy;
  }
  state().unfetched = false;
  state().fetches_at_once = true;
}

void note_replaced(Oid relation) {
  // A second event for the relation adds nothing, unless a view has been built since the first.
  for (auto event = state().events.rbegin(); event != state().events.rend() && event->kind != Event::Kind::kBuilt;
       ++event) {
    if (event->kind == Event::Kind::kReplaced && event->relation == relation) return;
  }
  note(Event::Kind::kReplaced, relation);
}

void note_built(Oid view) {
  note(Event::Kind::kBuilt, view);
  state().first_open = state().segments.size();
}

void note_moved(Oid relation) { note(Event::Kind::kMoved, relation); }

bool ignored_snapshots(const std::set<Oid>& relations) {
  return std::any_of(state().events.begin(), state().events.end(), [&](const Event& event) {
    return event.kind != Event::Kind::kBuilt && relations.contains(event.relation);
  });
}

void note_truncating(Oid table, int depth) { state().truncations[table] = depth; }

std::optional<int> truncated_at(Oid table) {
  const auto found = state().truncations.find(table);
  return found != state().truncations.end() ? std::optional(found->second) : std::nullopt;
}

bool complete_before(CommandId command) {
  const State& all = state();
  return all.events.empty() && all.writing == InvalidOid && (all.segments.empty() || all.last_command < command);
}

void seal() {
  check_whole();
  std::erase_if(state().segments,
                [](const Segment& segment) { return segment.savepoints.void_rows() == segment.rows->size(); });
  state().first_open = state().segments.size();
}

bool pending() { return !state().segments.empty() || !state().events.empty(); }

std::set<Oid> changed_relations() {
  check_whole();
  std::set<Oid> result;
  for (const Segment& segment : state().segments) result.insert(segment.layout->source.relation);
  for (const Event& event : state().events) {
    if (event.kind != Event::Kind::kBuilt && event.relation != InvalidOid) result.insert(event.relation);
  }
  return result;
}

bool replaced_since_built(Oid view, const std::set<Oid>& relations) {
  const uint64 built = built_at(view);
  return std::any_of(state().events.begin(), state().events.end(), [&](const Event& event) {
    return event.kind == Event::Kind::kReplaced && event.sequence > built && relations.contains(event.relation);
  });
}

std::optional<std::shared_ptr<rows::Rows>> changes_for(Oid view, const rows::Layout& wanted) {
  const uint64 built = built_at(view);
  const auto relevant = [&](const Segment& segment) {
    return segment.layout->source == wanted.source && segment.sequence > built;
  };
  const auto count = std::count_if(state().segments.begin(), state().segments.end(), relevant);
  std::shared_ptr<rows::Rows> result;
  for (const Segment& segment : state().segments) {
    if (!relevant(segment)) continue;
    if (count == 1 && !segment.savepoints.any_void() && segment.layout->attributes == wanted.attributes)
      return segment.rows;
    const std::optional<std::vector<size_t>> positions = positions_in(segment, wanted);
    if (!positions) return std::nullopt;
    if (!result) result = std::make_shared<rows::Rows>(wanted.shape);
    copy_rows(segment, *positions, *result);
  }
  return result && result->size() > 0 ? result : nullptr;
}

Mark mark() {
  Mark result;
  for (const Segment& segment : state().segments)
    result.places[segment.sequence] = {segment.rows->size(), segment.savepoints.rollbacks()};
  return result;
}

// A void row cannot be taken back if its list has been freed, or if its TOASTed values may be gone.
bool can_continue(const Mark& mark) {
  const State& all = state();
  size_t kept = 0;
  for (const Segment& segment : all.segments) {
    const auto place = mark.places.find(segment.sequence);
    if (place == mark.places.end()) continue;
    ++kept;
    const int64 rollbacks = place->second.rollbacks;
    if (segment.savepoints.merged_since(rollbacks) || (all.had_unfetched && segment.savepoints.rollbacks() > rollbacks))
      return false;
  }
  return kept == mark.places.size();
}

int64 rows_since(const Mark& mark, const std::set<Oid>& relations) {
  int64 count = 0;
  for (const Segment& segment : state().segments) {
    if (relations.contains(segment.layout->source.relation))
      count += segment.rows->size() - place_in(segment, mark).rows;
  }
  return count;
}

std::optional<std::shared_ptr<rows::Rows>> changes_since(const Mark& mark, const rows::Layout& wanted) {
  const auto result = std::make_shared<rows::Rows>(wanted.shape);
  for (const Segment& segment : state().segments) {
    if (segment.layout->source != wanted.source) continue;
    const std::optional<std::vector<size_t>> positions = positions_in(segment, wanted);
    if (!positions) return std::nullopt;
    const Mark::Place place = place_in(segment, mark);
    take_back_rows(segment, *positions, place, *result);
    copy_rows(segment, *positions, *result, place.rows);
  }
  return result->size() > 0 ? result : nullptr;
}

// The log keeps track of what it has taken as if it were a view with the OID InvalidOid.
void take_unlogged(pg::Callback<void(Oid)> replaced,
                   pg::Callback<void(const rows::Layout&, const std::shared_ptr<rows::Rows>&)> changed) {
  check_whole();
  const uint64 taken = built_at(InvalidOid);
  bool any = false;
  for (const Event& event : state().events) {
    if (event.kind != Event::Kind::kReplaced || event.sequence < taken) continue;
    replaced(event.relation);
    any = true;
  }
  for (const Segment& segment : state().segments) {
    if (!segment.layout->logged || segment.sequence < taken) continue;
    const auto rows =
        segment.savepoints.any_void() ? std::make_shared<rows::Rows>(segment.layout->shape) : segment.rows;
    if (rows != segment.rows) copy_rows(segment, rows->shape().all(), *rows);
    if (rows->size() > 0) changed(*segment.layout, rows);
    any = true;
  }
  if (any) note_built(InvalidOid);
}

void end_subtransaction(bool committed, SubTransactionId own, SubTransactionId parent) {
  for (Segment& segment : state().segments) {
    if (committed) {
      segment.savepoints.release(own, parent);
    } else {
      segment.savepoints.roll_back(own, segment.rows->size());
    }
  }
  if (!committed) std::erase_if(state().events, [&](const Event& event) { return event.subtransaction >= own; });
}

void end_transaction() {
  for (const Segment& segment : state().segments) segment.rows->abandon();
  clear();
}

void clear() {
  State& all = state();
  all.segments.clear();
  all.events.clear();
  all.truncations.clear();
  all.first_open = 0;
  all.writing = InvalidOid;
  all.unfetched = all.had_unfetched = all.fetches_at_once = false;
}

}  // namespace ivm::capture
