#include "online/finish.hpp"

#include "maintain/deposits.hpp"
#include "monitor/progress.hpp"
#include "online/above.hpp"
#include "online/difference.hpp"
#include "online/start.hpp"
#include "online/switch.hpp"

namespace ivm::online {
namespace {

using monitor::Phase;

// A catch-up with at most this many changed rows counts as short enough for writers to wait for.
constexpr int64 kFewRows = 200;

// Repeats `round` until another would no longer shorten the last, for which writers wait. Each returns its number of
// rows, and so does this.
int64 converge(pg::Callback<int64()> round) {
  constexpr int kMostSetbacks = 3;
  int64 least = PG_INT64_MAX;
  for (int setbacks = 0;;) {
    const int64 rows = round();
    if (rows <= kFewRows || (rows >= least && ++setbacks == kMostSetbacks)) return rows;
    least = std::min(least, rows);
  }
}

}  // namespace

Finish::Result Finish::attempt(LargeDifference large) {
  for (Twin& twin : twins_) copy_indexes(twin);
  std::vector<pg::Lock> locks;
  procedure_.run([&] { locks = locks_to_switch(twins_); });
  monitor::report_phase(view(), Phase::kWaitingToSwitch);
  outwait(procedure_, locks);
  converge([&] {
    int64 rows = 0;
    procedure_.run_until_serializable([&] { rows = round(); });
    return rows;
  });
  for (const Twin& twin : twins_) follow_changes_of(twin);
  failure_ = Result::kPutOff;
  ErrorData* error = procedure_.attempt([&] { compare_and_switch(large); });
  if (error != nullptr && error->sqlerrcode != ERRCODE_T_R_SERIALIZATION_FAILURE) throw pg::Error{error};
  return error == nullptr ? Result::kSwitched : failure_;
}

void Finish::copy_indexes(Twin& twin) {
  for (bool complete = false; !complete;) {
    procedure_.run([&] {
      twin.load();
      twin.update_indexes(names_);
      complete = twin.has_all_indexes();
    });
  }
}

void Finish::follow_changes_of(const Twin& twin) {
  bool followed = false;
  procedure_.run([&] {
    twin.load();
    followed = start_following(twin.view, twins_);
  });
  if (!followed) return;
  outwait_writers_of(procedure_, {twin.view});
  procedure_.run([&] { maintain::settle_now(twin.view); });
}

log::Backlog Finish::backlog() const {
  log::Backlog backlog;
  for (const Twin& twin : twins_) twin.add_backlog(backlog);
  return backlog;
}

int64 Finish::round() const {
  monitor::report_phase(view(), Phase::kCatchingUp);
  lock_for_reading(twins_);
  const int64 rows = backlog().rows;
  catch_up();
  return rows;
}

void Finish::catch_up() const {
  for (const Twin& twin : twins_) twin.catch_up();
}

void Finish::compare_and_switch(LargeDifference large) {
  lock_for_reading(twins_);
  for (const Twin& twin : twins_) twin.load();
  monitor::report_phase(view(), Phase::kComparing);
  std::list<Difference> differences;
  for (const Twin& twin : twins_) differences.emplace_back(twin, twins_);
  const auto check_size = [&] {
    if (large == LargeDifference::kStops && is_too_large_for_switch(view(), differences.front().captured_rows()))
      give_up(Result::kTooLarge);
  };
  const auto compare = [&] { std::ranges::for_each(differences, &Difference::advance); };
  check_size();
  for (;;) {
    const int64 rows = converge([&] {
      const int64 own = round();
      compare();
      return own;
    });
    const std::vector<pg::Lock> locks = locks_to_switch(twins_);
    if (patience_.try_acquire(locks, [&] { return may_switch(2 * rows + 5 * kFewRows); })) break;
    monitor::report_phase(view(), Phase::kWaitingToSwitch);
    // This transaction has locks on the tables, which others may be queueing for.
    if (!pg::outwait_holders_briefly(locks)) give_up(Result::kPutOff);
    check_size();
  }
  if (!std::ranges::all_of(differences, &Difference::is_complete) ||
      !std::ranges::all_of(twins_, &Twin::has_all_indexes) || !has_twins_for_all_or_none())
    give_up(Result::kPutOff);
  catch_up();
  compare();
  switch_to(twins_);
}

// Whether the switch would be quick, now that it has its locks.
bool Finish::may_switch(int64 most_rows) const {
  const log::Backlog unread = backlog();
  return unread.rows <= most_rows && !unread.has_gap &&
         std::ranges::none_of(twins_, maintain::is_being_altered, &Twin::view) &&
         std::ranges::all_of(locks_to_switch(twins_), &pg::Lock::is_held);
}

// A view above that applied the difference would pass it on to one whose twin already has it.
bool Finish::has_twins_for_all_or_none() const {
  std::set<Oid> above;
  for (const Twin& twin : twins_) above.insert(twin.view);
  above.erase(view());
  return above.empty() || is_unchanged(above, twins_);
}

// Rolls back the transaction that compares.
void Finish::give_up(Result result) {
  failure_ = result;
  pg::raise(ERRCODE_T_R_SERIALIZATION_FAILURE, "the switch is put off");
}

}  // namespace ivm::online
