#include "operators/group_rows.hpp"

#include "pg/stamps.hpp"
#include "plan/layout.hpp"
#include "store/locator.hpp"

namespace ivm::operators {

Showing::Showing(const Program& program, const GroupForm& form)
    : plan(program.view.plan.shown_groups.value()),
      shape(program.shape_of(program.view.plan.root->cols)),
      view_row(shape->width()),
      stored_row(form.stored->width()) {
  for (size_t key = 0; key < form.key_columns.size(); ++key)
    key_places.push_back(std::ranges::find(plan.sources, key) - plan.sources.begin());
  for (const aggregates::AccumulatorSpec& spec : form.specs) accumulators_.push_back(make_accumulator(spec));
}

std::string Showing::implied_state(rows::Row row) const {
  std::string state;
  size_t column = key_places.size();
  for (const auto& accumulator : accumulators_) {
    static_cast<const aggregates::Additive&>(*accumulator)
        .write_implied(row[column++], DatumGetInt64(row.values[plan.count]), state);
  }
  return state;
}

// A rollback of a rebuild brings back the table's old rows. That sets no stamp, but it invalidates the view.
bool Showing::may_have_states(const GroupForm& form) {
  const Oid oid = form.view.stores.value().backing_tables.at(form.position).table;
  if (generation_ == form.view.generation && (!empty_at_ || !pg::Stamp::of_states(oid).is_set_since(*empty_at_)))
    return !empty_at_;
  const uint64 generation = form.view.generation, horizon = pg::horizon_of(pg::call(GetActiveSnapshot));
  const bool empty = pg::blocks_of(oid, AccessShareLock) == 0;
  generation_ = generation;
  empty_at_ = empty ? std::optional(horizon) : std::nullopt;
  return !empty;
}

GroupRows::GroupRows(const GroupForm& form, Showing* showing, store::Storage::Mode mode, rows::Delta built)
    : form_(form), showing_(showing), mode_(mode), built_(std::move(built)) {
  if (showing_ == nullptr || built_) return;
  // The groups are written one by one, but a unique index must check only their final rows.
  view_.emplace(form.view.stores.value().rows, *showing_->shape, mode).postpone_unique_checks();
}

void GroupRows::close() {
  if (backing_) backing_->close();
  if (view_) view_->close();
}

store::Storage& GroupRows::backing() {
  if (!backing_) backing_.emplace(form_.view.stores.value().backing_tables.at(form_.position), *form_.stored, mode_);
  return *backing_;
}

void GroupRows::find(const rows::Group& group, Snapshot snapshot, pg::Callback<void(rows::Row, ItemPointer)> visit) {
  state_row_.reset();
  view_ ? find_in_view(group, snapshot, visit) : find_in_backing_table(group, snapshot, visit);
}

void GroupRows::find_in_backing_table(const rows::Group& group, Snapshot snapshot,
                                      pg::Callback<void(rows::Row, ItemPointer)> visit) {
  const auto key = [&](size_t i) { return form_.key_of(group, i); };
  backing().probe(group.hash, key, snapshot, [&](rows::Row stored, ItemPointer tid) {
    if (!form_.has_key(group, [&](size_t i) { return stored[i]; })) return true;
    visit(stored, tid);
    return false;
  });
}

// A writer reads the backing table after the view. If another writer changes the group in between, the two rows do not
// belong together, but then the write to the view's row fails.
void GroupRows::find_in_view(const rows::Group& group, Snapshot snapshot,
                             pg::Callback<void(rows::Row, ItemPointer)> visit) {
  const std::vector<size_t>& sources = showing_->plan.sources;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] < form_.key_columns.size()) showing_->view_row.set(i, form_.key_of(group, sources[i]));
  }
  const int64 hash = store::locator_hash(view_->store(), view_->shape(), showing_->view_row);
  view_->probe(hash, snapshot, [&](rows::Row shown, ItemPointer tid) {
    if (!form_.has_key(group, [&](size_t i) { return shown[showing_->key_places[i]]; })) return true;
    const bool is_dirty = snapshot->snapshot_type == SNAPSHOT_DIRTY;
    if (is_dirty && (TransactionIdIsValid(snapshot->xmin) || TransactionIdIsValid(snapshot->xmax))) {
      visit(shown, tid);
      return false;
    }
    const auto visit_state = [&](rows::Row stored, ItemPointer own) {
      state_row_ = *own;
      visit(stored, tid);
    };
    if (showing_->may_have_states(form_)) find_in_backing_table(group, is_dirty ? SnapshotSelf : snapshot, visit_state);
    if (!state_row_) visit(with_implied_state(shown, group.hash), tid);
    return false;
  });
}

rows::Row GroupRows::with_implied_state(rows::Row shown, int64 hash) {
  rows::RowBuffer& row = showing_->stored_row;
  const plan::ShownGroups& plan = showing_->plan;
  for (size_t i = 0; i < plan.sources.size(); ++i) row.set(plan.sources[i], shown[i]);
  row.set(form_.width + plan::kGroupHash, hash);
  row.set(form_.width + plan::kGroupRows, row[plan.count]);
  row.set(form_.width + plan::kGroupState, {rows::make_bytes(showing_->implied_state(row)), false});
  return row;
}

// Makes `row` the backing table's row for a shown group, whose row in the view this transaction has just written.
void GroupRows::write_state(std::optional<rows::Row> row, int64 hash) {
  if (!state_row_ && row) {
    pg::Stamp::of_states(backing().store().table).set();
    backing().insert(*row, hash);
  }
  if (state_row_ && !(row ? backing().update(&*state_row_, *row, hash).has_value() : backing().remove(&*state_row_)))
    throw std::logic_error("the state of a group was changed without its row");
}

std::optional<ItemPointerData> GroupRows::write(ItemPointer tid, rows::Row row, int64 hash) {
  const auto put = [&](store::Storage& storage, rows::Row own, int64 own_hash) {
    return tid != nullptr ? storage.update(tid, own, own_hash) : storage.insert(own, own_hash);
  };
  if (showing_ == nullptr) return put(backing(), row, hash);
  rows::RowBuffer& shown = showing_->view_row;
  for (const size_t column : showing_->shape->all()) shown.set(column, row[showing_->plan.sources[column]]);
  if (built_) built_->put(shown, 1);
  const std::optional<ItemPointerData> written =
      built_ ? ItemPointerData() : put(*view_, shown, store::locator_hash(view_->store(), view_->shape(), shown));
  const bool is_implied = showing_->implied_state(row) == rows::contents(row.values[form_.width + plan::kGroupState]);
  if (written) write_state(is_implied ? std::nullopt : std::optional(row), hash);
  return written;
}

bool GroupRows::remove(ItemPointer tid) {
  if (!view_) return backing().remove(tid);
  if (!view_->remove(tid)) return false;
  write_state(std::nullopt, 0);
  return true;
}

bool GroupRows::is_untouched(ItemPointer tid) {
  return (view_ ? *view_ : backing()).writer_of(tid) == InvalidTransactionId;
}

}  // namespace ivm::operators
