// All writes to all tables are one statement. Foreign keys are checked when a statement ends, so they see only the
// final state, and no order of tables has to be found, even for a cycle.
#include "changeset/apply.hpp"

#include "changeset/query.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

namespace ivm::changeset {
namespace {

using Tuples = std::vector<const Tuple*>;

// Builds and runs that statement. Deletions run first and insertions last, so that a unique value is free before it is
// taken again.
class Writes {
 public:
  enum Kind : size_t { kDelete, kUpdate, kInsert };

  Batch& add_batch(const Target& target, std::vector<int> positions) {
    std::string name = "rows" + std::to_string(batches_.size());
    return *batches_.emplace_back(std::make_unique<Batch>(std::move(name), target, std::move(positions)));
  }
  void add(Kind kind, std::string sql) { commands_.at(kind).push_back(std::move(sql)); }

  // Returns the number of rows written. A command in WITH runs when it is first read, so counting the rows of each in
  // turn also sets their order.
  int64 run() const {
    std::string commands, counts;
    int number = 0;
    for (const auto& of_kind : commands_) {
      for (const std::string& sql : of_kind) {
        const std::string name = "write" + std::to_string(number++);
        commands.append(commands.empty() ? "WITH " : ", ").append(name).append(" AS (" + sql + " RETURNING 1)");
        counts.append(counts.empty() ? "" : " UNION ALL").append(" SELECT pg_catalog.count(*) FROM " + name);
      }
    }
    int64 total = 0;
    if (number > 0)
      run_query(commands + counts, batches_, Access::kReadWrite, [&](Datum count) { total += DatumGetInt64(count); });
    return total;
  }

 private:
  std::vector<std::unique_ptr<Batch>> batches_;
  std::array<std::vector<std::string>, 3> commands_;
};

Oid equality_of(Oid type) { return pg::call(lookup_type_cache, type, TYPECACHE_EQ_OPR)->eq_opr; }

// The columns by which an index can find the tuples: the primary key, or else indexed ones in which none has a NULL.
std::vector<int> search_columns(const Target& target) {
  if (!target.key.empty()) return target.key;
  std::set<int> indexed;
  const pg::Table table(target.oid, NoLock);
  for (const Oid oid : pg::oids(pg::call(RelationGetIndexList, static_cast<Relation>(table)))) {
    const pg::Table index(oid, AccessShareLock);
    for (int i = 0; i < index->rd_index->indnkeyatts; ++i) indexed.insert(index->rd_index->indkey.values[i] - 1);
  }
  std::vector<int> result;
  for (const int i : indexed) {
    if (i < 0 || result.size() == INDEX_MAX_KEYS) continue;
    // Only the equality of a B-tree operator class guarantees that a value equals itself.
    const Oid type = pg::call(getBaseType, target.column(i).atttypid);
    if (pg::call(lookup_type_cache, type, TYPECACHE_CMP_PROC)->cmp_proc != InvalidOid &&
        std::none_of(target.tuples.begin(), target.tuples.end(), [&](const Tuple& t) { return t.row.nulls[i]; })) {
      result.push_back(i);
    }
  }
  return result;
}

// Turns one table's tuples into commands. In its SQL the table is `t` and the batch is `d`.
class TableWrites {
 public:
  TableWrites(const Target& target, Writes& writes)
      : target_(target), writes_(writes), table_(own_rows_sql(target.oid) + " t"), searched_(search_columns(target)) {
    for (const int i : searched_) {
      const Oid type = pg::call(getBaseType, target.column(i).atttypid);
      const std::string cast = "::" + pg::type_sql(type);
      match_.append("t." + target.name(i) + cast).append(" " + pg::operator_sql(equality_of(type)));
      match_.append(" d.c" + std::to_string(i) + cast + " AND ");
    }
    match_ += tuple_sql(target) + " OPERATOR(pg_catalog.=) d.tuple";
  }

  void plan() {
    Tuples removed, replaced, added;
    for (const Tuple& tuple : target_.tuples) {
      pg::check_interrupts();
      if (tuple.sign == Sign::kMinus)
        (tuple.successor != nullptr && can_update(tuple) ? replaced : removed).push_back(&tuple);
    }
    // Lock the rows that will be updated. If another transaction changed one first, our UPDATE would match nothing, and
    // the plus would be lost along with the minus.
    replaced = select(replaced, {.present = true, .lock_rows = true});
    std::vector<bool> updated(target_.tuples.size());
    for (const Tuple* old : replaced) updated[old->successor - target_.tuples.data()] = true;
    for (size_t i = 0; i < updated.size(); ++i) {
      if (target_.tuples[i].sign == Sign::kPlus && !updated[i]) added.push_back(&target_.tuples[i]);
    }
    added = select(added, {.present = false});
    if (!removed.empty()) remove(removed);
    if (!replaced.empty()) update(replaced);
    if (!added.empty()) insert(added);
  }

 private:
  // Calls `visit` with each column that a minus's successor changes.
  void for_each_change(const Tuple& old, pg::Callback<void(int)> visit) const {
    std::string_view before = old.text, after = old.successor->text;
    for (const int i : target_.format.columns()) {
      if (take_field(before) != take_field(after)) visit(i);
    }
  }

  // UPDATE cannot give a value to a column that is GENERATED ALWAYS AS IDENTITY.
  bool can_update(const Tuple& old) const {
    bool result = true;
    for_each_change(old, [&](int i) { result &= target_.column(i).attidentity != ATTRIBUTE_IDENTITY_ALWAYS; });
    return result;
  }

  struct Selection {
    bool present;  // whether to keep the tuples that are in the table, or those that are not
    bool lock_rows = false;
  };

  Tuples select(const Tuples& tuples, Selection wanted) const {
    if (tuples.empty()) return {};
    const char* locking = wanted.lock_rows ? " FOR NO KEY UPDATE OF t" : "";
    const auto batch = std::make_unique<Batch>("d", target_, searched_);
    for (size_t i = 0; i < tuples.size(); ++i) batch->put(static_cast<int64>(i), tuples[i]->text, tuples[i]->row);
    std::vector<bool> found(tuples.size());
    run_query("SELECT d.number FROM d JOIN " + table_ + " ON " + match_ + locking, {&batch, 1}, Access::kReadWrite,
              [&](Datum number) { found[DatumGetInt64(number)] = true; });
    Tuples result;
    for (size_t i = 0; i < tuples.size(); ++i) {
      if (found[i] == wanted.present) result.push_back(tuples[i]);
    }
    return result;
  }

  void remove(const Tuples& tuples) {
    Batch& batch = writes_.add_batch(target_, searched_);
    for (const Tuple* tuple : tuples) batch.put(0, tuple->text, tuple->row);
    writes_.add(Writes::kDelete, "DELETE FROM " + table_ + " USING " + batch.name() + " d WHERE " + match_);
  }

  // Only columns that change are set, as column privileges and UPDATE OF triggers expect.
  void update(const Tuples& tuples) {
    std::set<int> columns;
    for (const Tuple* old : tuples) for_each_change(*old, [&](int i) { columns.insert(i); });
    std::string assignments;
    for (const int i : columns)
      assignments += (assignments.empty() ? "" : ", ") + target_.name(i) + " = d.c" + std::to_string(i);
    columns.insert(searched_.begin(), searched_.end());
    Batch& batch = writes_.add_batch(target_, {columns.begin(), columns.end()});
    for (const Tuple* old : tuples) batch.put(0, old->text, old->successor->row);
    writes_.add(Writes::kUpdate,
                "UPDATE " + table_ + " SET " + assignments + " FROM " + batch.name() + " d WHERE " + match_);
  }

  void insert(const Tuples& tuples) {
    const std::span<const int> columns = target_.format.columns();
    std::string names, values;
    for (const int i : columns) {
      names += (names.empty() ? " (" : ", ") + target_.name(i);
      values += (values.empty() ? "d.c" : ", d.c") + std::to_string(i);
    }
    Batch& batch = writes_.add_batch(target_, {columns.begin(), columns.end()});
    for (const Tuple* tuple : tuples) batch.put(0, "", tuple->row);
    writes_.add(Writes::kInsert, "INSERT INTO " + pg::relation_sql(target_.oid) + (names.empty() ? "" : names + ")") +
                                     " OVERRIDING SYSTEM VALUE SELECT " + values + " FROM " + batch.name() + " d");
  }

  const Target& target_;
  Writes& writes_;
  const std::string table_;
  const std::vector<int> searched_;
  std::string match_;
};

// Refuses a delta that names both a partitioned table and one of its partitions. Two atoms could then mean the same
// row, and neither a smash nor the check for conflicts would notice.
void check_no_overlap(const std::vector<std::unique_ptr<Target>>& targets) {
  std::set<Oid> tables;
  for (const auto& target : targets) tables.insert(target->oid);
  for (const Oid table : tables) {
    if (!pg::call(get_rel_relispartition, table)) continue;
    for (const Oid ancestor : pg::with_ancestors(table)) {
      if (ancestor == table || !tables.contains(ancestor)) continue;
      pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
                "cannot apply a delta that names both " + pg::relation_label(ancestor) + " and its partition " +
                    pg::relation_label(table),
                "Make all the atoms from rows of the partitioned table.");
    }
  }
}

}  // namespace

int64 apply(Datum delta) {
  const pg::Arena memory;
  const pg::Use own(memory);
  const std::vector<std::unique_ptr<Target>> targets = consistent_targets(delta);
  check_no_overlap(targets);
  Writes writes;
  for (const auto& target : targets) TableWrites(*target, writes).plan();
  return writes.run();
}

}  // namespace ivm::changeset

IVM_FUNCTION(ivm_apply) { return Int64GetDatum(ivm::changeset::apply(PG_GETARG_DATUM(0))); }
