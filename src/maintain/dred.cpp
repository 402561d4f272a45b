// UNION recursion, by delete and rederive, with ranks and counts.
//
// Each row stores how many derivations it has, and its support: how many of them come from rows ranked below it.
// Support cannot run in a circle, so a row that has some is truly derivable. One that loses its last is deleted, and
// takes its derivations along. Afterwards a deleted row that still has a derivation is restored, with a rank above
// all of its sources, and then new rows are added. No step searches for derivations: the counts already say.
#include "maintain/derived_rows.hpp"
#include "maintain/recursion.hpp"

namespace ivm::maintain {
namespace {

class Dred : public Recursion {
 public:
  Dred(Program& program, int position)
      : Recursion(program, position),
        stored_(stored_shape()),
        by_image_(Grouping::rows(*ranked_, shape_->all(), pg::Sameness::kEquality)),
        row_(width_ + 1) {}

 private:
  using Entry = DerivedRows::Entry;

  struct Pass {
    DerivedRows rows;
    bool counted;     // it is no build
    Delta changed;    // the rows that came or went in this round
    Delta undecided;  // rows that are not live but have derivations
    Delta deleted;
  };

  // Decides about a row whose derivations are up to date. `weight` is one of the changes to them.
  using Decide = void (Dred::*)(Pass&, Entry&, const Entry* first, int64 weight);

  void settle(const Delta& seeds, pg::Rows* out) override {
    Pass pass{{store(), *shape_, *stored_, out}, out != nullptr, nullptr, make_rows(), make_rows()};
    bool removes = false;
    seeds->for_each([&](pg::Row, int64 weight) { removes |= weight < 0; });
    Delta derivations = or_null(seeds);
    if (removes) {
      while (derivations) derivations = round(pass, *derivations, true, &Dred::overdelete);
      derivations = round(pass, *pass.undecided, false, &Dred::revive);
    }
    for (int64 depth = 0; derivations; ++depth) {
      derivations = round(pass, *derivations, true, &Dred::revive);
      if (pass.changed->size() > 0) check_depth(depth);
    }
    pass.rows.begin_sweep();
    if (pass.rows.overflowed()) round(pass, *pass.deleted, false, nullptr);
    pass.rows.close();
  }

  // Visits the given rows, after adding them if they are derivations. Returns the derivations that follow from the
  // rows that came or went.
  Delta round(Pass& pass, const pg::Rows& rows, bool are_derivations, Decide decide) {
    Grouper grouper(*ranked_, by_image_);
    grouper.add(rows);
    pass.changed = make_rows();
    std::vector<std::pair<Entry*, int64>> touched;
    grouper.drain([&](std::span<Group> groups) {
      touched.clear();
      if (std::all_of(groups.begin(), groups.end(), [](const Group& group) { return group.weight == 0; })) return;
      Entry*& first = pass.rows.with_hash(groups[0].hash);
      for (const Group& group : groups) {
        if (group.weight == 0) continue;
        Entry& entry = pass.rows.find(group.key, first);
        if (are_derivations) add(DatumGetInt64(group.key.values[width_]), group.weight, entry);
        touched.emplace_back(&entry, group.weight);
      }
      for (const auto& [entry, weight] : touched) {
        if (entry->derivations < 0 || entry->support < 0) report_damage();
        if (decide != nullptr) (this->*decide)(pass, *entry, first, weight);
      }
    });
    pass.changed->netted = true;
    return derive(pass.changed);
  }

  // Calls `visit` for the row and its twins: those that are equal to it, but print differently.
  void for_equal(const Entry& entry, const Entry* first, pg::Callback<void(const Entry&)> visit) const {
    for (const Entry* other = first; other != nullptr; other = other->next) {
      if (other == &entry || shape_->same(entry.row, other->row, pg::Sameness::kEquality)) visit(*other);
    }
  }

  bool any_live(const Entry& entry, const Entry* first) const {
    bool found = false;
    for_equal(entry, first, [&](const Entry& other) { found |= other.live; });
    return found;
  }

  static void add(int64 rank, int64 weight, Entry& entry) {
    entry.derivations += weight;
    if (entry.live && rank <= entry.rank) entry.support += weight;
    if (weight > 0) entry.top = std::max(entry.top, rank);
  }

  void put(const Entry& entry, int64 weight, pg::Rows& rows) {
    row_.assign(entry.row, width_);
    row_.set(width_, entry.rank);
    rows.put(row_, weight);
  }

  void set_live(Pass& pass, Entry& entry, bool live) {
    entry.live = live;
    entry.support = live ? entry.derivations : 0;
    put(entry, live ? 1 : -1, *pass.changed);
  }

  void overdelete(Pass& pass, Entry& entry, const Entry* first, int64 weight) {
    // Without ranks, as in the original algorithm, losing any derivation is enough.
    if (entry.live && (entry.support == 0 || (!recursion_ranks && weight < 0))) {
      set_live(pass, entry, false);
      ++program_.tally[kOverdeleted];
    }
    if (entry.derivations == 0) put(entry, 1, *pass.deleted);
    for_equal(entry, first, [&](const Entry& other) {
      if (!other.live && other.derivations > 0) put(other, 1, *pass.undecided);
    });
  }

  void revive(Pass& pass, Entry& entry, const Entry* first, int64 /*weight*/) {
    if (entry.derivations == 0 || any_live(entry, first)) return;
    const bool fresh = entry.rank == DerivedRows::kNeverLive;
    if (fresh) count_rows(1);
    if (pass.counted) ++program_.tally[fresh ? kInserted : kRederived];
    entry.rank = entry.top;
    set_live(pass, entry, true);
  }

  const pg::ShapePtr stored_;
  const Grouping by_image_;
  pg::RowBuffer row_;
};

}  // namespace

std::unique_ptr<Operator> make_dred(Program& program, int position) {
  return std::make_unique<Dred>(program, position);
}

}  // namespace ivm::maintain
