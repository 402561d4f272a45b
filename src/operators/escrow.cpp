#include "operators/escrow.hpp"

#include "operators/key_locks.hpp"
#include "pg/stamps.hpp"

namespace ivm::operators {
namespace {

// Every read adds up all the deposits, so their number and size are limited. A writer waits where it would exceed that.
constexpr size_t kMostSlots = 1024, kMostDepositBytes = 16384;
constexpr int kMostDepositsOfPass = 64;
// From this many slots on, a writer that finds none empty first tries to merge its group's deposits. They pile up while
// the group's row stays busy, as it does for a prepared transaction.
constexpr size_t kManySlots = 64;

}  // namespace

void Escrow::close() {
  if (slots_) slots_->close();
}

store::Slots& Escrow::slots() { return slots_ ? *slots_ : slots_.emplace(store(), *form_.stored, mode_); }

store::Deposit Escrow::deposit_of(const rows::Group& group) const {
  store::Deposit result{group.hash, group.weight, {}};
  for (const size_t column : form_.key_columns) form_.input->codec(column).write(group.key[column], result.change);
  GroupChange::of(group).save(result.change);
  return result;
}

rows::RowBuffer Escrow::take_key(std::string_view& change) const {
  rows::RowBuffer key(form_.input->width());
  for (const size_t column : form_.input->all()) key.set(column, rows::Value());
  for (const size_t column : form_.key_columns) key.set(column, form_.input->codec(column).read(change));
  return key;
}

bool Escrow::belongs_to(const store::Deposit& deposit, const rows::Group& group) const {
  std::string_view change = deposit.change;
  return form_.has_key(group, [&](size_t i) { return form_.input->codec(form_.key_columns[i]).read(change); });
}

void Escrow::add_groups_to(rows::Grouper& grouper) {
  seen_ = slots().deposits(pg::call(GetActiveSnapshot), [](int64 /*hash*/) { return true; });
  std::ranges::sort(seen_, {}, &store::Deposit::hash);
  for (const store::Deposit& deposit : seen_) {
    std::string_view change = deposit.change;
    grouper.add(take_key(change), 0);
  }
}

std::vector<store::Deposit> Escrow::seen_of(const rows::Group& group) const {
  std::vector<store::Deposit> result;
  for (auto own = std::ranges::lower_bound(seen_, group.hash, {}, &store::Deposit::hash);
       own != seen_.end() && own->hash == group.hash; ++own) {
    if (belongs_to(*own, group)) result.push_back(*own);
  }
  return result;
}

rows::Group Escrow::sum(const rows::Group& group, std::span<const store::Deposit> deposits, bool with_own) const {
  std::unique_ptr<GroupChange> total = form_.make_change(group.key);
  int64 rows = with_own ? group.weight : 0;
  if (with_own) {
    std::string own;
    GroupChange::of(group).save(own);
    total->load(own);
  }
  for (const store::Deposit& deposit : deposits) {
    std::string_view change = deposit.change;
    take_key(change);
    total->load(change);
    rows += deposit.rows;
  }
  return {group.hash, group.key, rows, std::move(total)};
}

bool Escrow::may_hold(const rows::Group& group) const {
  if (knowledge_.hashes.contains(group.hash)) return true;
  const Oid table = store().table;
  return !learned_ && (pg::Stamp::of_deposits(table, group.hash).is_set_since(knowledge_.horizon) ||
                       pg::Stamp::of_all_deposits(table).is_set_since(knowledge_.horizon));
}

Escrow::Claim Escrow::claim(const rows::Group& group) {
  const pg::LatestSnapshot latest;
  const pg::Untracked untracked;
  Snapshot snapshot = pg::call(GetActiveSnapshot);
  Knowledge fresh{pg::horizon_of(snapshot), {}};
  std::vector<store::Deposit> found = slots().deposits(snapshot, [&](int64 hash) {
    fresh.hashes.insert(hash);
    return hash == group.hash;
  });
  knowledge_ = std::move(fresh);
  learned_ = true;
  Claim result;
  for (store::Deposit& deposit : found) {
    if (!belongs_to(deposit, group)) continue;
    if (const std::optional<TransactionId> writer = slots().writer_of(deposit); writer != InvalidTransactionId) {
      result.whole = false;
      result.rival = writer.value_or(result.rival);
    } else {
      result.deposits.push_back(std::move(deposit));
    }
  }
  return result;
}

// Removals are stamped too, since a rollback would bring back deposits that this session has seen go.
void Escrow::stamp(int64 hash) const {
  pg::Stamp::of_deposits(store().table, hash).set();
  pg::Stamp::of_deposits(form_.view.oid).set();
  pg::Stamp::of_deposits().set();
}

void Escrow::note_all_removed() const {
  pg::Stamp::of_all_deposits(store().table).set();
  pg::Stamp::of_deposits(form_.view.oid).set();
}

void Escrow::remove(std::span<store::Deposit> deposits) {
  if (!deposits.empty()) stamp(deposits[0].hash);
  for (store::Deposit& deposit : deposits) slots().empty(deposit);
}

// Replaces the group's free deposits with one that also has its own change.
bool Escrow::absorb(const rows::Group& group) {
  const CreationLock lock(store().table, group.hash, CreationLock::IfBusy::kGiveUp);
  if (!lock.is_held()) return false;
  std::vector<store::Deposit> deposits = claim(group).deposits;
  if (deposits.empty()) return false;
  slots().replace(deposits[0], deposit_of(sum(group, deposits)));
  remove(std::span(deposits).subspan(1));
  return true;
}

bool Escrow::deposit(const rows::Group& group) {
  if (deposited_ == kMostDepositsOfPass || GroupChange::of(group).is_large()) return false;
  const store::Deposit own = deposit_of(group);
  if (own.change.size() > kMostDepositBytes) return false;
  stamp(group.hash);
  if (const std::optional<size_t> count = slots().fill_empty(own); count && (*count < kManySlots || !absorb(group))) {
    if (*count >= kMostSlots) return false;
    slots().add(own);
  }
  ++deposited_;
  return true;
}

}  // namespace ivm::operators
