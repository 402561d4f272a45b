#include "read/earlier.hpp"

#include "pg/stamps.hpp"

namespace ivm::read {
namespace {

// A read may start from this many captured rows. It may start from more if earlier reads have run the query instead,
// since it is then likely to be in a loop. Each of those earns so many rows again, but half as many for every start
// that later reads had no use for.
constexpr int64 kRowsOfRead = 1000;
constexpr int64 kReadsWorthAStart = 16;

struct Reads {
  std::unique_ptr<Progress> progress;
  int64 earned = 0, earning = kRowsOfRead;
};

std::map<Oid, Reads>& reads_of_views() {
  static auto* const instance = new std::map<Oid, Reads>;
  return *instance;
}

std::vector<TransactionId> running_in(Snapshot snapshot) {
  std::vector<TransactionId> result(snapshot->xip, snapshot->xip + snapshot->xcnt);
  std::ranges::sort(result);
  return result;
}

// The lowest ID that has ended for only one of the two snapshots. No value if they see the same transactions.
std::optional<uint64> first_difference(const Progress& progress, Snapshot snapshot) {
  std::vector<TransactionId> different;
  std::ranges::set_symmetric_difference(progress.running, running_in(snapshot), std::back_inserter(different));
  if (progress.xmax != snapshot->xmax) different.insert(different.end(), {progress.xmax, snapshot->xmax});
  if (different.empty()) return std::nullopt;
  return pg::full_id(*std::ranges::min_element(different, TransactionIdPrecedes));
}

bool is_still_valid(const Progress& progress, const std::vector<catalog::ViewPtr>& stack, Snapshot snapshot) {
  if (progress.generation != catalog::cache_generation() || !capture::can_continue(progress.captured)) return false;
  const std::optional<uint64> first = first_difference(progress, snapshot);
  return !first || std::ranges::none_of(stack, [&](const catalog::ViewPtr& view) {
    return pg::Stamp::of_commits(view->oid).is_set_since(*first);
  });
}

}  // namespace

std::unique_ptr<Progress> resume_reads(const std::vector<catalog::ViewPtr>& stack, Snapshot snapshot) {
  const catalog::View& top = *stack.back();
  Reads& reads = reads_of_views()[top.oid];
  if (std::unique_ptr<Progress> kept = std::move(reads.progress); kept && is_still_valid(*kept, stack, snapshot)) {
    if (kept->reads == kReadsWorthAStart) reads.earning = kRowsOfRead;
    // After a large write, the query may cost less.
    if (capture::rows_since(kept->captured, top.upstream) <= kRowsOfRead + reads.earned) {
      reads.earned = 0;
      return kept;
    }
    reads.progress = std::move(kept);
  } else if (const int64 rows = capture::rows_since({}, top.upstream); rows <= kRowsOfRead + reads.earned) {
    if (rows > kRowsOfRead) reads.earning /= 2;
    reads.earned = 0;
    auto fresh = std::make_unique<Progress>();
    // The clock is another for each read.
    if (top.clocks.empty()) fresh->driver.prepare_for_more_reads();
    return fresh;
  }
  reads.earned += reads.earning;
  return nullptr;
}

void suspend_reads(Oid view, std::unique_ptr<Progress> progress, Snapshot snapshot) {
  if (!progress->driver.can_read_more()) return;
  progress->captured = capture::mark();
  progress->xmax = snapshot->xmax;
  progress->running = running_in(snapshot);
  ++progress->reads;
  reads_of_views()[view].progress = std::move(progress);
}

void forget_reads() { reads_of_views().clear(); }

}  // namespace ivm::read
