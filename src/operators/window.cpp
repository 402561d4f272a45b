// Window functions over rows that are stored in their sort order.
//
// Equation: delta = (new rows - stored rows), for the rows whose frames have a changed row, and for as many after those
// as have a new rank or running total. See operators/window_sweep.hpp.
// State: the step's output, indexed by partition and order. Tied rows are in the order in which they arrived.
// Cost: the rows whose values change, plus their frames. The step never reads its input again. If a frame does not fit
// in memory, or a sort key is too long for the index, the server recomputes the partition from its stored rows.
#include "operators/program.hpp"
#include "operators/window_sweep.hpp"
#include "optimize/windows.hpp"
#include "render/windows.hpp"

namespace ivm::operators {
namespace {

// Calls `visit` with the rows of each partition, in the order in which the delta has them.
void for_each_partition(const WindowLayout& layout, const rows::Delta& delta,
                        pg::Callback<void(const rows::Rows&)> visit) {
  // Rows with the same hash nearly always belong to one partition.
  const auto split = [&](rows::Delta rest) {
    pg::Arena memory;
    for (const pg::Use temporary(memory); rest; memory.reset()) {
      const rows::Delta own = std::make_shared<rows::Rows>(delta->shape_ptr());
      const rows::Delta others = std::make_shared<rows::Rows>(delta->shape_ptr());
      std::optional<rows::Row> first;
      rest->for_each([&](rows::Row row, int64 weight) {
        if (const pg::Use lasting(memory); !first) first = delta->shape().copy(row);
        (layout.same_partition(*first, row) ? own : others)->put(row, weight);
      });
      visit(*own);
      rest = rows::or_null(others);
    }
  };
  if (delta->size() == 1 || !layout.has_partitions()) return visit(*delta);

  // The sort key is a hash of the partition, followed by the row's position.
  rows::Sorter sorter(delta->shape());
  uint32 position = 0;
  delta->for_each([&](rows::Row row, int64 weight) {
    const auto hash = static_cast<uint64>(layout.partition_of(row));
    sorter.put(static_cast<int64>((hash ^ (hash >> 32U)) << 32U | position++), row, weight);
  });
  const auto next_hash = [&]() -> std::optional<uint64> {
    const std::optional<int64> key = sorter.next_key();
    return key ? std::optional(static_cast<uint64>(*key) >> 32U) : std::nullopt;
  };
  while (const std::optional<uint64> hash = next_hash()) {
    const rows::Delta same_hash = std::make_shared<rows::Rows>(delta->shape_ptr());
    while (next_hash() == hash) sorter.take([&](rows::Row row, int64 weight) { same_hash->put(row, weight); });
    split(same_hash);
  }
}

class OrderedWindow : public Operator {
 public:
  OrderedWindow(Program& program, int position)
      : Operator(program, position),
        layout_(rel_, stored_shape(), program.view.uses.foreign_bytes),
        functions_(rel_, layout_),
        passed_(program.shape_of({rel_.cols.begin(), rel_.cols.begin() + static_cast<ptrdiff_t>(layout_.passed)})),
        frames_(frame_query()),
        recomputed_(statement(render::partition_values(rel_), with_new_values())) {
    for (const size_t column : passed_->all())
      sources_.push_back(algebra::position(rel_.inputs[0]->cols, rel_.cols[column]));
  }

  rows::Delta apply(Run& run, std::span<rows::Delta> inputs) override {
    const rows::Delta changed = changed_rows(inputs[0]);
    if (!changed) return nullptr;
    program_.take_key_locks(run, position_, inputs);
    return Pass(*this, run).perform(changed).value_or(nullptr);
  }

  std::optional<rows::Delta> pending_delta(Run& run, std::span<rows::Delta> inputs,
                                           const std::vector<bool>& /*outdated*/) override {
    const rows::Delta changed = changed_rows(inputs[0]);
    if (!changed) return nullptr;
    // To recompute everything, the view's own query is cheaper.
    if (plan::recomputes_everything(step_)) return std::nullopt;
    return Pass(*this, run).perform(changed);
  }

  void build(Run& run) override {
    store::Storage storage(store(), *layout_.shape, store::Storage::Mode::kLoad);
    rows::RowBuffer whole(layout_.shape->width());
    statement(render::all_window_rows(program_.queries, rel_), shape_)
        .run(run.queries, {}, [&](rows::Row row, int64 place) {
          whole.assign(row, shape_->width());
          layout_.complete(whole, place);
          storage.insert(whole, layout_.number(whole, plan::kWindowHash));
        });
    storage.close();
  }

  void validate() override {
    statement(render::all_window_rows(program_.queries, rel_), shape_).validate({});
    recomputed_.validate({&layout_.shape, 1});
    if (frames_) frames_->statement.validate({&frames_->argument, 1});
  }

 private:
  // One run of the step.
  class Pass {
   public:
    Pass(OrderedWindow& owner, Run& run)
        : owner_(owner),
          layout_(owner.layout_),
          run_(run),
          writes_(run.access == Access::kWrite),
          storage_(owner.store(), *layout_.shape,
                   writes_ ? store::Storage::Mode::kChange : store::Storage::Mode::kRead),
          changes_(layout_, storage_, backwards()),
          rows_(layout_, storage_.table(), owner.store().sequence_index),
          sweep_(owner.functions_, layout_, rows_, owner.frames_ ? &*owner.frames_ : nullptr, run.queries),
          out_(std::make_shared<rows::Rows>(owner.shape_)) {}

    // Returns no value if the view is damaged, or if this is a read and the change cannot be computed without writing.
    std::optional<rows::Delta> perform(const rows::Delta& changed) {
      const pg::Untracked untracked;
      for_each_partition(layout_, changed, [&](const rows::Rows& own) { change_partition(own); });
      rows_.close();
      storage_.close();
      if (failed_ && writes_) run_.damage.note();
      return failed_ ? std::nullopt : std::optional(rows::or_null(out_));
    }

   private:
    enum class Remainder { kNone, kSome };

    WindowChanges::Backwards backwards() {
      if (!owner_.functions_.numbers_ties()) return nullptr;
      return [this](rows::Row place, WindowChanges::Visitor visit) { rows_.for_each_before(place, visit); };
    }

    // Changes that do not fit in memory are applied in portions.
    void change_partition(const rows::Rows& changed) {
      if (failed_) return;
      pg::Arena memory;
      const pg::Use temporary(memory);
      std::optional<rows::Row> member;
      changed.for_each([&](rows::Row row, int64 weight) {
        if (const pg::Use lasting(memory); !member) member = changed.shape().copy(row);
        for (int64 left = std::abs(weight); left > 0 && !failed_;) {
          if (changes_.is_full()) apply_portion(Remainder::kSome);
          const std::optional<int64> taken = weight > 0 ? changes_.add(row, left) : changes_.remove(row, left);
          failed_ |= !taken;
          left -= taken.value_or(0);
        }
      });
      if (!failed_) apply_portion(Remainder::kNone);
      if (!failed_ && postponed_) recompute(member.value());
      postponed_ = nullptr;
    }

    bool has_long_keys(std::span<const WindowChange> changes) {
      if (!layout_.may_have_long_keys()) return false;
      const auto part = [&](const WindowChange& change) { return layout_.number(change.row, plan::kWindowPart); };
      bool found = std::ranges::any_of(changes, [&](const WindowChange& change) { return part(change) % 2 != 0; });
      if (!found) {
        rows_.for_each_stored(changes[0].row, part(changes[0]) + 1,
                              [&](rows::Row, const ItemPointerData&) { return !(found = true); });
      }
      return found;
    }

    void apply_portion(Remainder remainder) {
      constexpr size_t kMostRowsPerChange = 8;
      const std::span<WindowChange> changes = changes_.arrange();
      std::optional<WindowEdits> edits(layout_.shape);
      const bool swept = !postponed_ && !has_long_keys(changes) && sweep_.run(changes, *edits);
      if (!writes_ && (!swept || remainder == Remainder::kSome)) failed_ = true;
      // If each portion rewrote much of the partition, the work would be quadratic.
      const bool too_wide = remainder == Remainder::kSome &&
                            edits->after.size() > static_cast<int64>(kMostRowsPerChange * changes.size());
      if (!swept || too_wide) postpone(changes, edits.emplace(layout_.shape));
      if (!failed_) write(*edits);
      changes_.clear();
      if (failed_ || (remainder == Remainder::kNone && !postponed_)) return;
      rows_.close();
      pg::LatestSnapshot::advance();
    }

    // Changes the stored rows without their functions, and keeps the added rows for recompute().
    void postpone(std::span<const WindowChange> changes, WindowEdits& edits) {
      if (!postponed_) postponed_ = std::make_shared<rows::Rows>(layout_.shape);
      for (const WindowChange& change : changes) {
        if (change.kind == WindowChange::Kind::kAdded) {
          postponed_->put(change.row, 1);
        } else if (change.kind == WindowChange::Kind::kRemoved) {
          edits.remove(change);
        } else {
          edits.write(change.old, change.tid, change.row);
        }
      }
    }

    void recompute(rows::Row member) {
      ++run_.tally[monitor::kRescans];
      const size_t width = layout_.shape->width();
      const rows::Delta all = std::make_shared<rows::Rows>(layout_.shape);
      int64 arrival = 0;
      for (const int64 long_keys : {0, 1}) {
        rows_.for_each_stored(member, layout_.partition_of(member) + long_keys,
                              [&](rows::Row row, const ItemPointerData& tid) {
                                arrival = std::max(arrival, layout_.number(row, plan::kWindowArrival));
                                all->put(row, store::tid_to_number(tid));
                                return true;
                              });
      }
      rows::RowBuffer buffer(width);
      postponed_->for_each([&](rows::Row row, int64 /*weight*/) {
        buffer.assign(row, width);
        buffer.set(layout_.field(plan::kWindowArrival), ++arrival);
        all->put(buffer, WindowEdits::kNoTid);
      });
      if (all->size() == 0) return;
      owner_.recomputed_.run(run_.queries, {&all, 1}, [&](rows::Row row, int64 tid) {
        buffer.assign(row, width);
        for (size_t i = 0; i < layout_.functions; ++i) buffer.set(layout_.passed + i, row[width + i]);
        if (tid != WindowEdits::kNoTid && layout_.same_values(row, buffer)) return;
        if (tid != WindowEdits::kNoTid) out_->put(row, -1);
        write_row(buffer, tid);
      });
    }

    void write_row(rows::Row row, int64 number) {
      out_->put(row, 1);
      if (!writes_) return;
      const int64 hash = layout_.number(row, plan::kWindowHash);
      if (number == WindowEdits::kNoTid) {
        storage_.insert(row, hash);
        return;
      }
      ItemPointerData tid = store::number_to_tid(number);
      failed_ |= !storage_.update(&tid, row, hash);
    }

    void write(const WindowEdits& edits) {
      edits.before.for_each([&](rows::Row row, int64 number) {
        out_->put(row, -1);
        if (!writes_ || number == WindowEdits::kNoTid) return;
        ItemPointerData tid = store::number_to_tid(number);
        failed_ |= !storage_.remove(&tid);
      });
      edits.after.for_each([&](rows::Row row, int64 number) { write_row(row, number); });
    }

    OrderedWindow& owner_;
    const WindowLayout& layout_;
    Run& run_;
    const bool writes_;
    store::Storage storage_;
    WindowChanges changes_;
    WindowRows rows_;
    WindowSweep sweep_;
    rows::Delta out_;
    rows::Delta postponed_;  // not null once the partition in hand has to be recomputed: its added rows
    bool failed_ = false;
  };

  std::optional<FrameQuery> frame_query() const {
    std::string sql = render::frame_values(rel_);
    if (sql.empty()) return std::nullopt;
    const algebra::Cols reads = render::frame_columns(rel_);
    algebra::Cols results;
    std::vector<size_t> sources, targets;
    for (const algebra::Col col : reads) sources.push_back(algebra::position(rel_.cols, col));
    bool may_raise = false;
    for (size_t i = 0; i < layout_.functions; ++i) {
      const algebra::WindowRule& rule = rel_.as<algebra::Window>()->functions[i].rule;
      if (rule.kind != algebra::WindowRule::Kind::kFromFrame) continue;
      may_raise |= rule.calls_user_code;
      targets.push_back(layout_.passed + i);
      results.push_back(rel_.cols[targets.back()]);
    }
    return FrameQuery{statement(std::move(sql), program_.shape_of(results)), program_.shape_of(reads),
                      std::move(sources), std::move(targets), may_raise};
  }

  rows::ShapePtr with_new_values() const {
    std::vector<rows::Column> columns = layout_.shape->columns();
    for (size_t i = 0; i < layout_.functions; ++i) columns.push_back(shape_->columns()[layout_.passed + i]);
    return rows::make_shape(std::move(columns));
  }

  // The input's delta in the columns that are stored. No row that it removes occurs twice.
  rows::Delta changed_rows(const rows::Delta& input) const {
    const rows::Delta result = std::make_shared<rows::Rows>(passed_);
    rows::RowBuffer narrow(sources_.size());
    bool removes = false;
    input->for_each([&](rows::Row row, int64 weight) {
      for (size_t i = 0; i < sources_.size(); ++i) narrow.set(i, row[sources_[i]]);
      result->put(narrow, weight);
      removes |= weight < 0;
    });
    return removes && result->size() > 1 ? rows::net(result) : rows::or_null(result);
  }

  const WindowLayout layout_;
  const WindowFunctions functions_;
  const rows::ShapePtr passed_;
  std::vector<size_t> sources_;  // for each column of `passed_`, its position in the input
  std::optional<FrameQuery> frames_;
  query::Statement recomputed_;
};

}  // namespace

std::unique_ptr<Operator> make_ordered_window(Program& program, int position) {
  return std::make_unique<OrderedWindow>(program, position);
}

}  // namespace ivm::operators
