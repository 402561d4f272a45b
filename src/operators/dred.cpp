// UNION recursion, by delete and rederive (DRed), with ranks and counts.
//
// Equation: R = distinct(base + step(R)). See operators/recursion.hpp for how a change becomes derivations.
// State: each row of R, with its rank and its counts of derivations.
// Cost: one run of the step's delta queries per round, over the rows that entered or left R in the round before. That
// includes rows which are deleted and then restored.
//
// Each row stores how many derivations it has, and its support: how many of them come from rows ranked below it.
// Support cannot run in a circle, so a row that has some is truly derivable. A row that loses its last support is
// deleted, and the derivations that came from it are retracted. Afterwards a deleted row that still has a derivation is
// restored, with a rank above all of its sources, and then new rows are added. No query searches for derivations,
// because the counts already say whether there are any.
//
// The gap between a row's rank and those of its sources is pseudo-random. If ranks were depths, only the shortest
// derivations would count as support. With scattered ranks many longer ones count too, so fewer rows are deleted.
#include "operators/recursion.hpp"
#include "pg/config.hpp"
#include "plan/layout.hpp"
#include "store/derived_rows.hpp"

namespace ivm::operators {
namespace {

class Dred : public Recursion {
 public:
  Dred(Program& program, int position)
      : Recursion(program, position),
        stored_(stored_shape()),
        hashed_(plan::hashed_fields(program.view.plan, step_)),
        row_(width_ + 1) {}

 private:
  using Entry = store::DerivedRows::Entry;
  using Source = pg::Callback<void(rows::Consumer)>;

  struct Pass {
    Run& run;
    store::DerivedRows rows;
    bool tallied;           // false in a build, whose rows are not counted as insertions
    rows::Delta changed;    // the rows that entered or left the result in this round
    rows::Delta undecided;  // rows that are not live but have derivations
    rows::Delta deleted;    // rows that have lost all derivations, to be removed from the table at the end
  };

  // What the rows given to a round are.
  enum class Given {
    kDerivations,  // gained or lost derivations, each with a rank and a weight
    kCandidates,   // rows to decide about again, whose counts stay as they are
  };
  // Decides whether a row is live, once its counts are up to date.
  using Decide = void (Dred::*)(Pass&, Entry&);

  void propagate(Run& run, const rows::Delta& seeds, rows::Rows* out) override {
    Pass pass{run, {store(), *shape_, *stored_, out, run.damage}, out != nullptr, nullptr, make_rows(), make_rows()};
    const auto all_of = [](const rows::Delta& rows) {
      return [&rows](rows::Consumer visit) { rows->for_each(visit); };
    };
    const auto next_round = [&](Decide decide) {
      const rows::Delta changed = pass.changed;
      return round(
          pass, [&](rows::Consumer visit) { derive(run, changed, visit); }, Given::kDerivations, decide);
    };
    bool removes = false;
    seeds->for_each([&](rows::Row, int64 weight) { removes |= weight < 0; });
    bool more = round(pass, all_of(seeds), Given::kDerivations, removes ? &Dred::overdelete : &Dred::make_live);
    if (removes) {
      while (more) more = next_round(&Dred::overdelete);
      more = round(pass, all_of(pass.undecided), Given::kCandidates, &Dred::make_live);
    }
    for (int64 depth = removes ? 0 : 1; more && next_round(&Dred::make_live); ++depth) check_depth(depth);
    pass.rows.begin_sweep();
    if (pass.rows.overflowed()) round(pass, all_of(pass.deleted), Given::kCandidates, nullptr);
    pass.rows.close();
  }

  // One round: adds the given derivations to their rows' counts, and calls `decide` for each row that was given.
  // Returns whether any row entered or left the result.
  bool round(Pass& pass, Source rows, Given given, Decide decide) {
    pass.changed = make_rows();
    std::vector<Entry*> touched;
    const auto decide_touched = [&] {
      for (Entry* entry : touched) {
        if (entry->derivations < 0 || entry->support < 0) pass.run.damage.note();
        if (decide != nullptr && !pass.run.damage) (this->*decide)(pass, *entry);
        entry->touched = entry->lost_derivation = false;
      }
      touched.clear();
      if (pass.rows.is_full()) pass.rows.write();
    };
    const auto touch = [&](int64 hash, rows::Row row, int64 weight) {
      Entry& entry = pass.rows.find(hash, row);
      if (given == Given::kDerivations) add(DatumGetInt64(row.values[width_]), weight, entry);
      if (!std::exchange(entry.touched, true)) touched.push_back(&entry);
    };
    // Once the cache is full, the remaining rows are sorted by hash, so that no stored row is read twice in the round.
    std::optional<rows::Sorter> rest;
    rows([&](rows::Row row, int64 weight) {
      const auto hash = static_cast<int64>(shape_->hash(row, hashed_, rows::Sameness::kEquality));
      if (!pass.rows.is_full() || pass.rows.has(hash)) return touch(hash, row, weight);
      if (!rest) rest.emplace(*ranked_);
      rest->put(hash, row, weight);
    });
    while (const std::optional<int64> hash = rest ? rest->next_key() : std::nullopt) {
      if (pass.rows.is_full()) decide_touched();
      rest->take([&](rows::Row row, int64 weight) { touch(*hash, row, weight); });
    }
    decide_touched();
    pass.changed->netted = true;
    return pass.changed->size() > 0 && !pass.run.damage;
  }

  // Calls `visit` for the row, and for the rows that are equal to it but print differently.
  void for_equal(const Pass& pass, const Entry& entry, pg::Callback<void(const Entry&)> visit) const {
    for (const Entry* other = pass.rows.first_with_same_hash(entry); other != nullptr; other = other->next) {
      if (other == &entry || shape_->same(entry.row, other->row, rows::Sameness::kEquality)) visit(*other);
    }
  }

  bool any_live(const Pass& pass, const Entry& entry) const {
    bool found = false;
    for_equal(pass, entry, [&](const Entry& other) { found |= other.live; });
    return found;
  }

  static void add(int64 rank, int64 weight, Entry& entry) {
    entry.derivations += weight;
    if (entry.live && rank <= entry.rank) entry.support += weight;
    if (weight > 0) entry.top_rank = std::max(entry.top_rank, rank);
    entry.lost_derivation |= weight < 0;
  }

  void put(const Entry& entry, int64 weight, rows::Rows& rows) {
    row_.assign(entry.row, width_);
    row_.set(width_, entry.rank);
    rows.put(row_, weight);
  }

  void set_live(Pass& pass, Entry& entry, bool live) {
    entry.live = live;
    entry.support = live ? entry.derivations : 0;
    put(entry, live ? 1 : -1, *pass.changed);
  }

  // Deletes the row if it has no support. It may still be derivable, so it is noted as a candidate for make_live(), and
  // so are the rows equal to it.
  void overdelete(Pass& pass, Entry& entry) {
    // Without ranks, as in the original algorithm, losing any derivation is enough.
    if (entry.live && (entry.support == 0 || (!pg::config().recursion_ranks && entry.lost_derivation))) {
      set_live(pass, entry, false);
      ++pass.run.tally[monitor::kOverdeleted];
    }
    if (entry.derivations == 0) put(entry, 1, *pass.deleted);
    for_equal(pass, entry, [&](const Entry& other) {
      if (!other.live && other.derivations > 0) put(other, 1, *pass.undecided);
    });
  }

  // Adds a row to the result if it has a derivation and no equal row is live. The row is either new or rederived.
  void make_live(Pass& pass, Entry& entry) {
    constexpr uint64 kMagnitudes = 21;  // gaps are at most 2^20, so a 64-bit rank lasts for about 10^13 rounds
    if (entry.derivations == 0 || any_live(pass, entry)) return;
    const bool fresh = entry.rank == store::DerivedRows::kNeverLive;
    if (fresh) count_rows(1);
    if (pass.tallied) ++pass.run.tally[fresh ? monitor::kInserted : monitor::kRederived];
    const uint64 random = rows::Codec::mix(rows::Codec::combine(pass.rows.hash_of(entry), entry.top_rank));
    entry.rank = entry.top_rank + (int64{1} << (random % kMagnitudes));
    set_live(pass, entry, true);
  }

  const rows::ShapePtr stored_;
  const std::vector<size_t> hashed_;
  rows::RowBuffer row_;
};

}  // namespace

std::unique_ptr<Operator> make_dred(Program& program, int position) {
  return std::make_unique<Dred>(program, position);
}

}  // namespace ivm::operators
