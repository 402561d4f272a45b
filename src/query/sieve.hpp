// Rejects rows of a delta where they lie, before they are copied into a slot. It knows the commonest filters:
// comparisons of integers, dates and timestamps, and equalities of text. That is quicker than the
// server's interpreter, which still tests the rows that are left.
#pragma once

#include "rows/rows.hpp"

namespace ivm::query {

class Sieve {
 public:
  // The conditions are those of a scan of a named relation, in a plan that must outlive the sieve.
  explicit Sieve(const List* conditions);

  // Moves the reader to the next row that may meet the conditions. Returns false if there is none.
  bool next(rows::Rows::Reader& reader, rows::Row& row) const;

 private:
  struct Integer {  // a column of integers, dates or timestamps
    size_t column;
    Oid type;
    int64 in(rows::Row row) const;
  };
  struct Range {
    Integer value;
    int64 least, most;
  };
  struct Order {
    Integer lower, higher;
    bool strict;
  };
  struct Choice {
    size_t column;
    bool padded;  // trailing spaces do not count
    std::vector<std::string_view> texts;
    bool may_hold(Datum value) const;
  };

  void add_comparison(Oid op, const Node* left, const Node* right);
  void add_range(Integer value, int strategy, const Const& bound);
  void add_choice(Oid op, Oid collation, const Node* column, std::span<const Datum> texts);
  bool rejects(rows::Row row) const;

  std::vector<Range> ranges_;
  std::vector<Order> orders_;
  std::vector<Choice> choices_;
};

}  // namespace ivm::query
