// How the server's planner and executor see the deltas that a query reads.
#pragma once

#include <list>

#include "query/sieve.hpp"
#include "query/statement.hpp"

namespace ivm::query {

// A plan made for 100,000 rows is slow for one row, and the reverse. So plans are cached by size class: class 1 has up
// to 4 rows, class 2 up to 16, class 3 up to 64, and so on.
inline int size_class(int64 rows) {
  return rows <= 4 ? 1 : static_cast<int>(std::bit_width(static_cast<uint64>(rows - 1)) + 1) / 2;
}

// An environment for parsing and planning: named relations with the arguments' columns and sizes, but no rows.
QueryEnvironment* environment_of(Arguments arguments);
QueryEnvironment* environment_of(std::span<const rows::ShapePtr> shapes);

// While one exists, the planner estimates a delta's columns from the statistics of the table columns that they come
// from. If `probing` is true, it also looks rows up wherever it can: see query/probe_paths.hpp.
class DeltaStatistics {
 public:
  DeltaStatistics(const plan::Plan& plan, bool probing);

 private:
  pg::Override<const plan::Plan*> plan_;
  pg::Override<bool> probing_;
};

// The tuplestores behind the named relations of a running plan. If `copied` is true, they hold copies of the arguments'
// rows. Otherwise they are empty, and ArgumentScans supplies the rows.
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

// Redirects a started query's scans of named relations, so that they read the arguments' rows without copying them.
class ArgumentScans {
 public:
  ArgumentScans(const QueryDesc& query, Arguments arguments);

  struct Scan {
    const rows::Rows& rows;
    Sieve sieve;
    std::optional<rows::Rows::Reader> reader;
  };

 private:
  std::list<Scan> scans_;
};

}  // namespace ivm::query
