// Runs generated SQL as the caller would: with the caller's rights, settings and triggers.
#pragma once

#include "changeset/target.hpp"

namespace ivm::changeset {

// Passes rows of a table to a query as a named relation, so that no value appears in the SQL text. Its columns are
// `number`, which is the caller's own, `tuple`, which is the row as TupleFormat prints it, and c<position> for each
// chosen column.
class Batch {
 public:
  Batch(std::string name, const Target& target, std::vector<int> positions);
  Batch(const Batch&) = delete;
  ~Batch() noexcept(false);

  void put(int64 number, std::string_view tuple, rows::Row row);
  const std::string& name() const { return name_; }
  EphemeralNamedRelation relation() { return &relation_; }

 private:
  std::string name_;
  std::vector<int> positions_;
  rows::RowBuffer buffer_;
  EphemeralNamedRelationData relation_{};
  pg::Unwinding unwinding_;
};

enum class Access {
  kReadOnly,   // the query uses the calling statement's snapshot
  kReadWrite,  // it runs as a command of its own, and may write and lock rows
};

// Runs a query that returns one column, and calls `consume` with each value.
void run_query(const std::string& sql, std::span<const std::unique_ptr<Batch>> batches, Access access,
               pg::Callback<void(Datum)> consume);

// The SQL expression that prints a row of the target, under the alias `t`, as an atom's tuple.
std::string tuple_sql(const Target& target);

}  // namespace ivm::changeset
