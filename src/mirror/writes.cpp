// All writes of a batch are one statement, so constraints and AFTER triggers see only its final state. In the SQL the
// table is `t`, and the rows to write are `d`, whose columns are a0, a1 and so on.
#include "mirror/writes.hpp"

#include "mirror/mirror.hpp"
#include "mirror/sql.hpp"
#include "pg/catalog.hpp"
#include "render/queries.hpp"

namespace ivm::mirror {
namespace {

// Deletions run first and insertions last, so that a unique value is free before it is taken again.
enum Kind : size_t { kDelete, kUpdate, kInsert, kKinds };

// The rows for each kind of write. An update has the new row.
struct Writes {
  explicit Writes(const rows::ShapePtr& shape) {
    for (rows::Delta& list : rows) list = std::make_shared<rows::Rows>(shape);
  }
  std::array<rows::Delta, kKinds> rows;
  // Only columns that some update changes are set, as UPDATE OF triggers expect.
  std::set<size_t> changed;
};

[[noreturn]] void report_divergence(const Mapping& mapping) {
  pg::raise(kDiverged, "mirror " + pg::relation_label(mapping.table()) +
                           " did not take all its changes: a trigger has skipped a row, or another "
                           "transaction has written the table");
}

// The table with its partitions, but without inheritance children.
std::string table_sql(const Mapping& mapping) {
  const bool partitioned = pg::call(get_rel_relkind, mapping.table()) == RELKIND_PARTITIONED_TABLE;
  return (partitioned ? "" : "ONLY ") + pg::relation_sql(mapping.table()) + " t";
}

std::string value_sql(size_t column) { return "d.a" + std::to_string(column); }

template <class Columns, class Print>
std::string joined(const Columns& columns, const char* separator, const Print& print) {
  std::string result;
  for (const size_t column : columns) result += (result.empty() ? "" : separator) + print(column);
  return result;
}

// Visits the table's rows. After the mapping's columns each has two more, which say where it is: tableoid and ctid.
void scan_table(const Mapping& mapping, pg::Callback<void(rows::Row)> visit) {
  std::string columns;
  for (const Mapping::Column& column : mapping.columns()) columns += "t." + column.name + ", ";
  run_query("SELECT " + columns + "t.tableoid, t.ctid FROM " + table_sql(mapping), {}, mapping.shape()->columns(),
            visit);
}

// The row that leaves with one key, and the row that comes.
struct Replacement : rows::Summary {
  explicit Replacement(const rows::Shape& own) : shape(own) {}
  void add(rows::Row row, int64 weight) override {
    const pg::Use own(memory);
    (weight < 0 ? removed : added) += std::abs(weight);
    std::optional<rows::Row>& kept = weight < 0 ? old : fresh;
    if (!kept) kept = shape.copy(row);
  }

  const rows::Shape& shape;
  MemoryContext memory = CurrentMemoryContext;
  int64 removed = 0, added = 0;
  std::optional<rows::Row> old, fresh;
};

void add_replacement(const Mapping& mapping, const Replacement& pair, Writes& writes) {
  if (pair.added > 1) {
    pg::raise(ERRCODE_UNIQUE_VIOLATION,
              "the view has several rows for one primary key of its mirror " + pg::relation_label(mapping.table()));
  }
  if (pair.removed > 1) report_divergence(mapping);
  if (pair.old && pair.fresh) {
    std::vector<size_t> changed;
    for (const size_t i : pair.shape.all()) {
      if (!pair.shape.same(i, (*pair.old)[i], (*pair.fresh)[i], rows::Sameness::kImage)) changed.push_back(i);
    }
    if (std::ranges::all_of(changed, [&](size_t i) { return mapping.columns()[i].updatable; })) {
      writes.changed.insert(changed.begin(), changed.end());
      return writes.rows[kUpdate]->put(*pair.fresh, 1);
    }
  }
  if (pair.old) writes.rows[kDelete]->put(*pair.old, 1);
  if (pair.fresh) writes.rows[kInsert]->put(*pair.fresh, 1);
}

// Keys are compared as the primary key compares them, so 1.0 and 1.00 are the same key.
Writes pair_by_key(const Mapping& mapping, const rows::Rows& change) {
  rows::Grouping by_key{mapping.key(), rows::Sameness::kEquality, {}};
  for (const size_t column : mapping.key()) by_key.compared.emplace_back(column, rows::Sameness::kEquality);
  rows::Grouper grouper(
      change.shape(), by_key, [&](rows::Row) { return std::make_unique<Replacement>(change.shape()); },
      sizeof(Replacement));
  grouper.add(change);
  Writes writes(mapping.shape());
  grouper.drain([&](std::span<rows::Group> groups) {
    for (const rows::Group& group : groups)
      add_replacement(mapping, static_cast<const Replacement&>(*group.summary), writes);
  });
  return writes;
}

// Finds the places of the rows that a change removes, in one scan of the table. Rows are compared by their images, so
// their types need no equality.
class RowFinder {
 public:
  explicit RowFinder(const Mapping& mapping)
      : mapping_(mapping), shape_(*mapping.shape()), placed_(with_place(shape_.columns())), sorter_(placed_) {}

  void want(rows::Row row, int64 copies) {
    rows::RowBuffer wide(placed_.width());
    wide.assign(row, shape_.width());
    for (size_t i = shape_.width(); i < placed_.width(); ++i) wide.set(i, rows::Value());
    const uint64 hash = hash_of(row);
    sorter_.put(static_cast<int64>(hash), wide, copies);
    filter_[slot_of(hash)] = true;
    wanted_ += copies;
  }

  // Returns rows of (tableoid, ctid).
  rows::Delta find() {
    auto places = std::make_shared<rows::Rows>(rows::make_shape(with_place({})));
    if (wanted_ == 0) return places;
    scan_table(mapping_, [&](rows::Row row) {
      const uint64 hash = hash_of(row);
      if (filter_[slot_of(hash)]) sorter_.put(static_cast<int64>(hash | kInTable), row, 1);
    });
    pg::Arena memory;
    while (const std::optional<int64> key = sorter_.next_key()) {
      memory.reset();
      take_hash(*key, memory, *places);
    }
    if (places->size() != wanted_) report_divergence(mapping_);
    return places;
  }

 private:
  // The lowest bit of the sort key puts the table's rows just after the wanted rows that have their hash.
  static constexpr uint64 kInTable = 1;
  static constexpr size_t kFilterBits = size_t{1} << 18U;

  static std::vector<rows::Column> with_place(std::vector<rows::Column> columns) {
    columns.insert(columns.end(), {rows::Column{OIDOID}, rows::Column{TIDOID}});
    return columns;
  }
  static size_t slot_of(uint64 hash) { return (hash >> 1U) % kFilterBits; }
  uint64 hash_of(rows::Row row) const {
    return rows::Codec::mix(shape_.hash(row, shape_.all(), rows::Sameness::kImage)) & ~kInTable;
  }

  void take_hash(int64 key, const pg::Arena& memory, rows::Rows& places) {
    const auto in_table = static_cast<int64>(static_cast<uint64>(key) | kInTable);
    std::vector<std::pair<rows::Row, int64>> missing;
    if (key != in_table) {
      sorter_.take([&](rows::Row row, int64 copies) {
        const pg::Use own(memory);
        missing.emplace_back(shape_.copy(row), copies);
      });
    }
    if (sorter_.next_key() != in_table) return;
    sorter_.take([&](rows::Row row, int64) {
      for (auto& [wanted, copies] : missing) {
        if (copies == 0 || !shape_.same(wanted, row)) continue;
        --copies;
        return places.put({row.values + shape_.width(), row.nulls + shape_.width()}, 1);
      }
    });
  }

  const Mapping& mapping_;
  const rows::Shape& shape_;
  const rows::Shape placed_;
  rows::Sorter sorter_;
  std::vector<bool> filter_ = std::vector<bool>(kFilterBits);  // keeps most of the table out of the sort
  int64 wanted_ = 0;
};

Writes split_without_key(const Mapping& mapping, const rows::Rows& change) {
  Writes writes(mapping.shape());
  RowFinder finder(mapping);
  change.for_each([&](rows::Row row, int64 weight) {
    if (weight < 0) finder.want(row, -weight);
    for (int64 copy = 0; copy < weight; ++copy) {
      pg::check_interrupts();
      writes.rows[kInsert]->put(row, 1);
    }
  });
  writes.rows[kDelete] = finder.find();
  return writes;
}

std::string match_sql(const Mapping& mapping) {
  if (mapping.key().empty()) return "t.tableoid OPERATOR(pg_catalog.=) d.a0 AND t.ctid OPERATOR(pg_catalog.=) d.a1";
  return joined(mapping.key(), " AND ", [&](size_t i) {
    const Oid declared = mapping.shape()->columns()[i].type, type = pg::call(getBaseType, declared);
    const std::string cast = type != declared ? "::" + pg::type_sql(type) : "";
    return "t." + mapping.columns()[i].name + cast + " " +
           pg::operator_sql(pg::call(lookup_type_cache, type, TYPECACHE_EQ_OPR)->eq_opr) + " " + value_sql(i) + cast;
  });
}

std::string command_sql(const Mapping& mapping, const Writes& writes, size_t kind) {
  const std::string source = render::argument_name(kind) + " d";
  const auto name = [&](size_t i) { return mapping.columns()[i].name; };
  if (kind == kDelete) return "DELETE FROM " + table_sql(mapping) + " USING " + source + " WHERE " + match_sql(mapping);
  if (kind == kUpdate) {
    return "UPDATE " + table_sql(mapping) + " SET " +
           joined(writes.changed, ", ", [&](size_t i) { return name(i) + " = " + value_sql(i); }) + " FROM " + source +
           " WHERE " + match_sql(mapping);
  }
  const std::vector<size_t>& all = mapping.shape()->all();
  return "INSERT INTO " + pg::relation_sql(mapping.table()) + " AS t" +
         (all.empty() ? "" : " (" + joined(all, ", ", name) + ")") + " OVERRIDING SYSTEM VALUE SELECT " +
         joined(all, ", ", value_sql) + " FROM " + source;
}

bool has_before_triggers(const Mapping& mapping) {
  return std::ranges::any_of(pg::with_descendants(mapping.table(), AccessShareLock), [](Oid oid) {
    const pg::Table table(oid, NoLock);
    const TriggerDesc* triggers = table->trigdesc;
    return triggers != nullptr && (triggers->trig_insert_before_row || triggers->trig_update_before_row);
  });
}

// Tells whether the rows that were written are those that were meant, by their number and by a sum for each column.
class Receipt {
 public:
  // It looks at the values of the first `width` columns.
  Receipt(const Mapping& mapping, size_t width) : mapping_(mapping), sums_(width) {}

  void expect(size_t kind, const rows::Rows& rows) {
    counts_.at(kind) += rows.size();
    if (kind != kDelete && !sums_.empty()) rows.for_each([&](rows::Row row, int64) { add_values(row, 1); });
  }

  void note_written(size_t kind, rows::Row row) {
    --counts_.at(kind);
    if (kind != kDelete) add_values(row, -1);
  }

  void check_balance() const {
    if (counts_ != decltype(counts_){}) report_divergence(mapping_);
    for (size_t i = 0; i < sums_.size(); ++i) {
      if (sums_[i] == 0) continue;
      pg::raise(kDiverged, "a trigger of mirror " + pg::relation_label(mapping_.table()) + " changes its column " +
                               mapping_.columns()[i].name + ", which must have the view's values");
    }
  }

 private:
  void add_values(rows::Row row, int64 weight) {
    for (size_t i = 0; i < sums_.size(); ++i) {
      const uint64 hash = row.nulls[i] ? 1 : mapping_.shape()->codec(i).hash(row.values[i], rows::Sameness::kImage);
      sums_[i] += static_cast<uint64>(weight) * hash;
    }
  }

  const Mapping& mapping_;
  std::array<int64, kKinds> counts_{};
  std::vector<uint64> sums_;
};

}  // namespace

void subtract_table(const Mapping& mapping, rows::Rows& change) {
  scan_table(mapping, [&](rows::Row row) { change.put(row, -1); });
}

void write_change(const Mapping& mapping, const rows::Rows& change) {
  const Writes writes = mapping.key().empty() ? split_without_key(mapping, change) : pair_by_key(mapping, change);
  const size_t width = has_before_triggers(mapping) ? mapping.columns().size() : 0;
  Receipt receipt(mapping, width);
  std::string returned, commands, reads;
  for (size_t i = 0; i < width; ++i) returned += "t." + mapping.columns()[i].name + ", ";
  // A command in WITH runs when it is first read, so reading the rows of each in turn also sets their order.
  for (size_t kind = 0; kind < kKinds; ++kind) {
    if (writes.rows.at(kind)->size() == 0) continue;
    const std::string name = "write" + std::to_string(kind);
    commands += (commands.empty() ? "WITH " : ", ") + name + " AS (" + command_sql(mapping, writes, kind) +
                " RETURNING " + returned + std::to_string(kind) + ")";
    reads += (reads.empty() ? " TABLE " : " UNION ALL TABLE ") + name;
    receipt.expect(kind, *writes.rows.at(kind));
  }
  make_constraints_immediate();
  run_query(commands + reads, writes.rows, std::span(mapping.shape()->columns()).first(width),
            [&](rows::Row row) { receipt.note_written(DatumGetInt32(row.values[width]), row); });
  receipt.check_balance();
}

}  // namespace ivm::mirror
