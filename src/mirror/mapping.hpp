// Which tables can be mirrors, and how the columns of a view correspond to those of its mirror.
#pragma once

#include "mirror/record.hpp"
#include "rows/rows.hpp"

namespace ivm::mirror {

// Refuses a relation that is not a table, or whose rows could change without its triggers or the worker knowing.
// It also refuses one that the view reads, directly or through other mirrors.
void check_table(const Record& record);

class Mapping {
 public:
  // A column of the table that gets its values from the view.
  struct Column {
    std::string name;  // quoted
    size_t source;     // its position in the view
    Expr* cast;        // over a CaseTestExpr; null if the value needs none
    bool updatable;    // false for GENERATED ALWAYS AS IDENTITY
  };

  // Refuses columns that do not fit, foreign keys that lead back to the table, and an owner who may not read the view.
  // Both relations must be locked.
  explicit Mapping(const Record& record);

  Oid table() const { return table_; }
  const std::vector<Column>& columns() const { return columns_; }
  // The types that those columns have in the table.
  const rows::ShapePtr& shape() const { return shape_; }
  // Which of them are the primary key. Empty if the table has none, or the view lacks a part of it.
  const std::vector<size_t>& key() const { return key_; }

  // Appends rows of the view to a list of that shape.
  void convert(const rows::Rows& from, rows::Rows& to) const;

 private:
  Oid table_;
  std::vector<Column> columns_;
  rows::ShapePtr shape_;
  std::vector<size_t> key_;
};

}  // namespace ivm::mirror
