// How the server's planner and executor see the deltas that a query reads.
#pragma once

#include <list>

#include "query/statement.hpp"

namespace ivm::query {

// A plan made for 100,000 rows is slow for one, and the reverse. Each class holds four times the rows of the last.
inline int size_class(int64 rows) {
  return rows <= 4 ? 1 : static_cast<int>(std::bit_width(static_cast<uint64>(rows - 1)) + 1) / 2;
}

// Named relations with the arguments' columns and sizes, but no rows.
QueryEnvironment* environment_of(Arguments arguments);
QueryEnvironment* environment_of(std::span<const rows::ShapePtr> shapes);

// In this scope the planner takes a delta for a sample of the tables that its columns come from.
class DeltaStatistics {
 public:
  explicit DeltaStatistics(const plan::Plan& plan);

 private:
  pg::Override<const plan::Plan*> plan_;
};

// The named relations of a plan that runs. Unless `copied`, they are empty, and ArgumentScans supplies the rows.
class ArgumentStores {
 public:
  ArgumentStores(Arguments arguments, bool copied);
  ArgumentStores(const ArgumentStores&) = delete;
  ~ArgumentStores() noexcept(false);

  QueryEnvironment* environment() const { return environment_; }

 private:
  QueryEnvironment* environment_;
  std::vector<Tuplestorestate*> copies_;
  pg::Unwinding unwinding_;
};

// Makes the scans of a started query read the arguments' rows where they are.
class ArgumentScans {
 public:
  ArgumentScans(const QueryDesc& query, Arguments arguments);

  struct Scan {
    const rows::Rows& rows;
    std::optional<rows::Rows::Reader> reader;
  };

 private:
  std::list<Scan> scans_;
};

}  // namespace ivm::query
