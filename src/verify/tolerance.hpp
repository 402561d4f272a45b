// Compares values and rows, and accepts the differences between which PostgreSQL itself chooses freely: equal values
// that print differently (1.0 and 1.00), floats that differ by rounding, and values with uninitialised bytes.
#pragma once

#include "catalog/view.hpp"
#include "rows/grouper.hpp"

namespace ivm::verify {

// How the values of one column are compared.
class Tolerance {
 public:
  enum class Rule {
    kEquality,  // by the type's own equality
    kImage,     // byte by byte, because the type has no equality
    kPrinted,   // by their text, because some of their bytes may be uninitialised
    kReal,      // within the rounding of a real
    kDouble,    // within the rounding of a double precision
  };

  Tolerance(const catalog::View& view, const algebra::Type& type);
  Tolerance(const catalog::View& view, algebra::Col col) : Tolerance(view, *view.plan.columns.type(col)) {}

  const rows::Codec& codec() const { return codec_; }
  Rule rule() const { return rule_; }
  bool is_float() const { return rule_ == Rule::kReal || rule_ == Rule::kDouble; }
  bool alike(rows::Value a, rows::Value b) const;
  // Stricter: 1.0 is not 1.00, though floats may still differ by rounding.
  bool same(rows::Value a, rows::Value b) const;
  // Bytes that identify a value. They are the same for two values that differ only in uninitialised bytes.
  std::string image(rows::Value value) const;

 private:
  rows::Codec codec_;
  Rule rule_;
  bool foreign_bytes_;
};

std::vector<Tolerance> tolerances_of(const catalog::View& view, const algebra::Cols& cols);

// What is left of some weighted rows, which have a column for each tolerance, once each row with a positive
// weight has cancelled one like it with a negative weight. Null if nothing is left.
rows::Delta cancel_alike(const std::vector<Tolerance>& tolerances, const rows::Delta& weighted);

}  // namespace ivm::verify
