// UNION recursion, by delete and rederive, with ranks and counts.
//
// Each row stores how many derivations it has, and its support: how many of them come from rows ranked below it.
// Support cannot run in a circle, so a row that has some is truly derivable. One that loses its last is deleted, and
// takes its derivations along. Afterwards a deleted row that still has a derivation is restored, with a rank above
// all of its sources, and then new rows are added. No step searches for derivations: the counts already say.
#include "maintain/recursion.hpp"
#include "maintain/storage.hpp"
#include "plan/layout.hpp"

namespace ivm::maintain {
namespace {

constexpr int64 kNeverLive = -1;

// The change to one row's derivations, by rank.
struct Derivations : Summary {
  explicit Derivations(size_t rank) : rank_column(rank) {}
  void add(pg::Row row, int64 weight) override {
    const int64 rank = DatumGetInt64(row.values[rank_column]);
    if ((by_rank[rank] += weight) == 0) by_rank.erase(rank);
  }
  size_t rank_column;
  std::map<int64, int64> by_rank;
};

class Dred : public Recursion {
 public:
  Dred(Program& program, int position)
      : Recursion(program, position),
        stored_(stored_shape()),
        by_image_(Grouping::rows(*shape_, shape_->all(), pg::Sameness::kEquality)),
        row_(stored_->width()) {}

 private:
  // Rows that are equal but print differently are stored apart. At most one of them is live, that is, in the result.
  struct State {
    int64 rank = kNeverLive, derivations = 0, support = 0;
    int64 top = 0;  // no derivation has a higher rank
    bool live = false;
    std::optional<ItemPointerData> place;
  };

  struct Pass {
    Storage storage;
    pg::Rows* out;
    Delta changed;    // the rows that came or went in this round
    Delta undecided;  // rows that are not live, or whose twin is not
  };

  void settle(const Delta& seeds, pg::Rows* out) override {
    Pass pass{{store(), *stored_, Storage::Mode::kChange}, out, nullptr, make_rows()};
    bool removes = false;
    seeds->for_each([&](pg::Row, int64 weight) { removes |= weight < 0; });
    Delta derivations = or_null(seeds);
    if (removes) {
      while (derivations) derivations = round(pass, *derivations, &Dred::overdelete);
      derivations = round(pass, *pass.undecided, &Dred::restore);
    }
    for (int64 depth = 0; derivations; ++depth) {
      derivations = round(pass, *derivations, &Dred::extend);
      if (pass.changed->size() > 0) check_depth(depth);
    }
    if (removes) round(pass, *pass.undecided, &Dred::sweep);
    pass.storage.close();
  }

  // Visits each row once, and returns the derivations that follow from those that came or went.
  Delta round(Pass& pass, const pg::Rows& rows, void (Dred::*visit)(Pass&, const Group&)) {
    Grouper grouper(
        *ranked_, by_image_, [this](pg::Row) { return std::make_unique<Derivations>(width_); },
        2 * sizeof(Derivations));
    grouper.add(rows);
    pass.changed = make_rows();
    grouper.drain([&](std::span<Group> groups) {
      for (const Group& group : groups) (this->*visit)(pass, group);
    });
    pg::LatestSnapshot::advance();
    pass.changed->netted = true;
    return derive(pass.changed);
  }

  // Reads a row's state, and says whether it or a twin is live.
  bool read(Pass& pass, const Group& group, State& state) {
    bool any_live = false;
    pass.storage.probe(group.hash, SnapshotSelf, [&](pg::Row stored, ItemPointer place) {
      if (!shape_->same(group.key, stored, pg::Sameness::kEquality)) return true;
      const auto number = [&](size_t field) { return DatumGetInt64(stored.values[width_ + field]); };
      const bool live = DatumGetBool(stored.values[width_ + plan::kLive]);
      any_live |= live;
      if (shape_->same(group.key, stored)) {
        state = {number(plan::kRank),
                 number(plan::kDerivations),
                 number(plan::kSupport),
                 number(plan::kTopRank),
                 live,
                 *place};
      } else if (!live && collecting_twins_) {
        pass.undecided->put(stored, 1);
      }
      return true;
    });
    return any_live;
  }

  static void add(const Group& group, State& state) {
    for (const auto& [rank, weight] : static_cast<const Derivations&>(*group.summary).by_rank) {
      state.derivations += weight;
      if (state.live && rank <= state.rank) state.support += weight;
      if (weight > 0) state.top = std::max(state.top, rank);
    }
    if (state.derivations < 0 || state.support < 0) report_damage();
  }

  void fill(const Group& group, const State& state) {
    row_.assign(group.key, width_);
    row_.set(width_ + plan::kRank, state.rank);
    row_.set(width_ + plan::kRowHash, group.hash);
    row_.set(width_ + plan::kLive, {BoolGetDatum(state.live), false});
    row_.set(width_ + plan::kDerivations, state.derivations);
    row_.set(width_ + plan::kSupport, state.support);
    row_.set(width_ + plan::kTopRank, state.top);
  }

  // Stores the state, and reports the row with `weight` unless that is 0. Until the end a deleted row is kept even
  // without derivations, to be updated if it comes back.
  void write(Pass& pass, const Group& group, State state, int64 weight, bool keep = true) {
    fill(group, state);
    if (!state.place) {
      if (state.derivations > 0) pass.storage.insert(row_, group.hash);
    } else if (state.derivations == 0 && !keep ? !pass.storage.remove(&*state.place)
                                               : !pass.storage.update(&*state.place, row_, group.hash)) {
      report_damage();
    }
    if (weight == 0) return;
    pass.changed->put(row_, weight);
    if (pass.out != nullptr) pass.out->put(row_, weight);
  }

  void overdelete(Pass& pass, const Group& group) {
    const auto& ranks = static_cast<const Derivations&>(*group.summary).by_rank;
    State state;
    const pg::Override<bool> twins(collecting_twins_, true);
    read(pass, group, state);
    add(group, state);
    // Without ranks, as in the original algorithm, losing any derivation is enough.
    const bool lost =
        !recursion_ranks && std::any_of(ranks.begin(), ranks.end(), [](const auto& entry) { return entry.second < 0; });
    const bool dies = state.live && (state.support == 0 || lost);
    if (dies) {
      state.live = false;
      state.support = 0;
      ++program_.tally[kOverdeleted];
    }
    write(pass, group, state, dies ? -1 : 0);
    if (!state.live) pass.undecided->put(row_, 1);
  }

  void revive(Pass& pass, const Group& group, State& state) {
    const bool fresh = state.rank == kNeverLive;
    if (fresh) count_rows(1);
    if (pass.out != nullptr) ++program_.tally[fresh ? kInserted : kRederived];
    state.live = true;
    state.rank = state.top;
    state.support = state.derivations;
    write(pass, group, state, 1);
  }

  void restore(Pass& pass, const Group& group) {
    State state;
    if (!read(pass, group, state) && state.derivations > 0) revive(pass, group, state);
  }

  void sweep(Pass& pass, const Group& group) {
    State state;
    read(pass, group, state);
    if (state.place && state.derivations == 0) write(pass, group, state, 0, false);
  }

  void extend(Pass& pass, const Group& group) {
    State state;
    const bool any_live = read(pass, group, state);
    add(group, state);
    if (any_live || state.derivations == 0) return write(pass, group, state, 0);
    revive(pass, group, state);
  }

  const pg::ShapePtr stored_;
  const Grouping by_image_;
  pg::RowBuffer row_;
  bool collecting_twins_ = false;
};

}  // namespace

std::unique_ptr<Operator> make_dred(Program& program, int position) {
  return std::make_unique<Dred>(program, position);
}

}  // namespace ivm::maintain
