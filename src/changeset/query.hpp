// Runs generated SQL as the caller would: with the caller's rights, settings and triggers.
#pragma once

#include "changeset/target.hpp"

namespace ivm::changeset {

// Rows of a table as a named relation for a query, so that no value appears in SQL. Its columns are `number`,
// `spelling`, and c<position> for each of the chosen columns.
class Batch {
 public:
  Batch(std::string name, const Target& target, std::vector<int> positions);
  Batch(const Batch&) = delete;
  ~Batch() noexcept(false);

  void put(int64 number, std::string_view spelling, rows::Row row);
  const std::string& name() const { return name_; }
  EphemeralNamedRelation relation() { return &relation_; }

 private:
  std::string name_;
  std::vector<int> positions_;
  rows::RowBuffer buffer_;
  EphemeralNamedRelationData relation_{};
  pg::Unwinding unwinding_;
};

// Calls `consume` with the one column of each row. A query that is `read_only` sees the calling statement's snapshot.
void run_query(const std::string& sql, std::span<const std::unique_ptr<Batch>> batches, bool read_only,
               pg::Callback<void(Datum)> consume);

// The call that spells the row of the table `t`.
std::string spelling_sql(const Target& target);

}  // namespace ivm::changeset
