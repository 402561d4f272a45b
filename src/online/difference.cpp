#include "online/difference.hpp"

#include "capture/changes.hpp"
#include "catalog/registry.hpp"
#include "log/positions.hpp"
#include "maintain/twins.hpp"
#include "rows/canceller.hpp"

namespace ivm::online {
namespace {

rows::Layout layout_of_columns(Oid relation, const std::vector<rows::Column>& all, const std::set<int>& attributes,
                               bool only) {
  std::vector<rows::Column> columns;
  columns.reserve(attributes.size());
  for (const int attribute : attributes) columns.push_back(all[attribute - 1]);
  return {{relation, only}, {attributes.begin(), attributes.end()}, rows::make_shape(std::move(columns))};
}

std::set<int> first_attributes(int count) {
  std::set<int> attributes;
  for (int attribute = 1; attribute <= count; ++attribute) attributes.insert(attribute);
  return attributes;
}

rows::Layout whole_layout(Oid relation) {
  const std::vector<rows::Column> all = rows::columns_of(pg::Table(relation, AccessShareLock));
  return layout_of_columns(relation, all, first_attributes(static_cast<int>(all.size())), false);
}

void subscribe_to(Oid relation) {
  const std::string name = maintain::build_subscription(relation);
  log::lock_position(relation, name);
  pg::call(GetTopFullTransactionId);
  pg::LatestSnapshot::advance();
  const Oid owner = pg::class_row(relation).value().relowner;
  log::Position{relation, name, owner, log::Cursor::now(), log::Position::State::kActive, GetCurrentTimestamp(), ""}
      .save();
  pg::call(CacheInvalidateRelcacheByRelid, relation);
  pg::call(CommandCounterIncrement);
}

// Reads a view's stored rows under the active snapshot, from its first page on.
class StoredRows {
 public:
  explicit StoredRows(Oid view)
      : table_(view, AccessShareLock),
        slot_(pg::call(table_slot_create, static_cast<Relation>(table_), nullptr)),
        scan_(pg::call(table_beginscan_strat, static_cast<Relation>(table_), pg::call(GetActiveSnapshot), 0, nullptr,
                       /*allow_strat=*/true, /*allow_sync=*/false)) {}

  // Passes on the next row. Returns false, now and in later calls, if there is none.
  bool read(rows::Consumer consume) {
    if (scan_ == nullptr) return false;
    const bool found = pg::call([&] {
      CHECK_FOR_INTERRUPTS();
      if (table_scan_getnextslot(scan_, ForwardScanDirection, slot_)) return slot_getallattrs(slot_), true;
      ExecDropSingleTupleTableSlot(slot_);
      table_endscan(std::exchange(scan_, nullptr));
      return false;
    });
    if (!found) return false;
    const pg::Use per_row(scratch_);
    consume({slot_->tts_values, slot_->tts_isnull}, 1);
    scratch_.reset();
    return true;
  }

 private:
  const pg::Table table_;
  TupleTableSlot* slot_;
  TableScanDesc scan_;
  pg::Arena scratch_;
};

}  // namespace

bool start_following(Oid view, const Twins& twins) {
  if (!catalog::is_incremental(view) || Difference::outlets_of(view, 0, twins).empty()) return false;
  subscribe_to(view);
  return true;
}

Difference::Outlets Difference::outlets_of(Oid view, int width, const Twins& twins) {
  Outlets outlets;
  const pg::LatestSnapshot snapshot;
  for (const log::Position& position : log::positions_of(view)) {
    if (position.is_subscription() && !position.is_lost() && position.name != maintain::build_subscription(view))
      outlets[{.only = false, .logged = true}] = first_attributes(width);
  }
  for (const catalog::ViewPtr& reader : catalog::readers_of(view)) {
    if (std::ranges::count(twins, reader->oid, &Twin::view) > 0) continue;
    for (const plan::Step& step : reader->plan.steps) {
      const auto* scan = step.rel->as<algebra::Scan>();
      if (scan == nullptr || scan->table->oid != view) continue;
      std::set<int>& attributes = outlets[{.only = scan->table->only, .logged = reader->deferred}];
      for (const algebra::Scan::Attribute& attribute : scan->attributes) attributes.insert(attribute.number);
    }
  }
  return outlets;
}

Difference::Difference(const Twin& twin, const Twins& twins)
    : twin_(twin),
      twins_(twins),
      old_(whole_layout(twin.view)),
      new_(whole_layout(twin.oid)),
      outlets_(outlets_of(twin.view, static_cast<int>(new_.attributes.size()), twins_)) {
  if (outlets_.empty()) return;
  if (catalog::is_incremental(twin.view)) {
    const std::string name = maintain::build_subscription(twin.view);
    log::lock_position(twin.view, name);
    pg::LatestSnapshot::advance();
    const std::optional<log::Position> position = log::find_position(twin.view, name);
    followed_ = position && !position->is_lost();
    if (!followed_) return;
  } else {
    // Only REFRESH changes an ordinary materialized view.
    pg::call(LockRelationOid, twin.view, RowShareLock);
  }
  subscribe_to(twin.oid);
  for (const auto& [outlet, attributes] : outlets_) {
    layouts_[outlet] =
        std::make_shared<rows::Layout>(layout_of_columns(twin.view, new_.shape->columns(), attributes, outlet.only));
  }
  add([&](rows::Consumer take_old, rows::Consumer take_new) {
    StoredRows old_rows(twin.view), new_rows(twin.oid);
    for (bool more = true; more;) {
      more = old_rows.read(take_old);
      more |= new_rows.read(take_new);
    }
  });
}

bool Difference::is_complete() const {
  return followed_ && outlets_of(twin_.view, static_cast<int>(new_.attributes.size()), twins_) == outlets_;
}

void Difference::advance() {
  if (layouts_.empty()) return;
  add([&](rows::Consumer take_old, rows::Consumer take_new) {
    followed_ &= log::read(old_, cursor_, log::Gaps::kIgnored, take_old);
    followed_ &= log::read(new_, cursor_, log::Gaps::kIgnored, take_new);
  });
}

void Difference::add(pg::Callback<void(rows::Consumer, rows::Consumer)> read) {
  const pg::LatestSnapshot snapshot;
  const pg::LatestSnapshot::Fixed fixed;
  std::map<Outlet, rows::Canceller> changes;
  for (const auto& [outlet, layout] : layouts_) changes.emplace(outlet, layout->shape);
  rows::RowBuffer buffer(new_.attributes.size());
  const auto take = [&](const rows::Layout& source, rows::Row row, int64 weight) {
    for (const auto& [outlet, layout] : layouts_) {
      for (size_t i = 0; i < layout->attributes.size(); ++i) {
        // The old rows are NULL in the new columns. Their TOASTed values are dropped at the switch.
        const size_t column = layout->attributes[i] - 1;
        const rows::Value value = column < source.attributes.size() ? row[column] : rows::Value();
        buffer.set(i, is_external(layout->shape->codec(i), value) ? fetched(value) : value);
      }
      changes.at(outlet).put(buffer, weight);
    }
  };
  read([&](rows::Row row, int64 weight) { take(old_, row, -weight); },
       [&](rows::Row row, int64 weight) { take(new_, row, weight); });
  for (const auto& [outlet, layout] : layouts_) {
    const rows::Delta netted = changes.at(outlet).finish();
    if (!netted) continue;
    if (outlet.logged) {
      log::append(*layout, *netted);
      continue;
    }
    netted->for_each([this, &own = layout](rows::Row row, int64 weight) {
      capture::record(own, row, weight);
      captured_rows_ += std::abs(weight);
    });
  }
  // The cursor must cover the entries that were just appended to the view's log.
  pg::LatestSnapshot::advance();
  cursor_ = log::Cursor::now();
}

}  // namespace ivm::online
