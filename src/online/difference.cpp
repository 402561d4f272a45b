#include "online/difference.hpp"

#include "capture/changes.hpp"
#include "catalog/registry.hpp"
#include "log/positions.hpp"
#include "maintain/twins.hpp"
#include "store/storage.hpp"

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

void read_stored_rows(const rows::Layout& layout, rows::Consumer consume) {
  catalog::Store store;
  store.table = layout.source.relation;
  store::Storage storage(store, *layout.shape, store::Storage::Mode::kRead);
  pg::Arena scratch;
  const pg::Use per_row(scratch);
  storage.scan(pg::call(GetActiveSnapshot), [&](rows::Row row, ItemPointer) {
    consume(row, 1);
    scratch.reset();
    return true;
  });
  storage.close();
}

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
  add(&read_stored_rows);
}

bool Difference::is_complete() const {
  return followed_ && outlets_of(twin_.view, static_cast<int>(new_.attributes.size()), twins_) == outlets_;
}

void Difference::advance() {
  if (layouts_.empty()) return;
  add([&](const rows::Layout& layout, rows::Consumer consume) {
    followed_ &= log::read(layout, cursor_, log::Gaps::kIgnored, consume);
  });
}

void Difference::add(pg::Callback<void(const rows::Layout&, rows::Consumer)> read) {
  const pg::LatestSnapshot snapshot;
  const pg::LatestSnapshot::Fixed fixed;
  std::map<Outlet, rows::Delta> changes;
  for (const auto& [outlet, layout] : layouts_) changes[outlet] = std::make_shared<rows::Rows>(layout->shape);
  rows::RowBuffer buffer(new_.attributes.size());
  for (const rows::Layout* source : {&old_, &new_}) {
    read(*source, [&](rows::Row row, int64 weight) {
      for (const auto& [outlet, wanted] : layouts_) {
        const rows::Layout& layout = *wanted;
        for (size_t i = 0; i < layout.attributes.size(); ++i) {
          // The old rows are NULL in the new columns. Their TOASTed values are dropped at the switch.
          const size_t column = layout.attributes[i] - 1;
          const rows::Value value = column < source->attributes.size() ? row[column] : rows::Value();
          buffer.set(i, is_external(layout.shape->codec(i), value) ? fetched(value) : value);
        }
        changes[outlet]->put(buffer, source == &old_ ? -weight : weight);
      }
    });
  }
  for (const auto& [outlet, layout] : layouts_) {
    const rows::Delta netted = rows::net(rows::or_null(changes[outlet]));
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
