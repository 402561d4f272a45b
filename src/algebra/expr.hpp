// Columns, their types, and scalar expressions.
//
// An expression is opaque: SQL text with holes for columns, plus the few facts that planning needs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace ivm::algebra {

// Refuses a construct that cannot be maintained. It reaches the user as SQLSTATE 0A000, with the message
// `incremental view "v" cannot use <construct>` and the remedy as its hint.
struct Unsupported : std::runtime_error {
  Unsupported(const std::string& construct, std::string remedy)
      : std::runtime_error(construct), hint(std::move(remedy)) {}
  std::string hint;
  std::string view;  // the view's name in quotes, which pg::naming_view() fills in
};

// The built-in types whose sums and differences the planner can solve for an operand. A cast widens towards the end.
enum class Scale { kNone, kInteger, kNumeric, kFloat4, kFloat8, kDate, kTimestamp, kTimestampTz, kInterval };
inline bool is_number(Scale scale) { return scale >= Scale::kInteger && scale <= Scale::kFloat8; }

// What the algebra knows about one of the server's types.
struct Type {
  uint32_t oid = 0;
  int32_t typmod = -1;
  uint32_t collation = 0;
  std::string name;
  std::string null;        // SQL for a NULL of this type and collation, which no domain constraint rejects
  std::string fields;      // '+' for each field of the composite types in it, '-' for a dropped one; affects its hash
  std::string equals;      // the operator by which GROUP BY compares; empty if there is none
  std::string relabel;     // a cast that operands of `equals` need, as a suffix
  bool bounded = false;    // sortable, and every value fits a B-tree entry
  bool hashable = false;   // ivm.key_hash agrees with `equals`
  bool is_time = false;    // date, timestamp or timestamptz, or a domain over one
  bool is_coarse = false;  // date, integer, boolean or text, which seldom tell instants apart
  bool anonymous = false;  // record or record[], which no table column can hold
  bool sortable = true;    // it has a default B-tree operator class
  Scale scale = Scale::kNone;
};
using TypePtr = std::shared_ptr<const Type>;

TypePtr boolean();
TypePtr bigint();
TypePtr bytes();
// Whether equal values of the type are alike in every way, so that any one of them can stand for the others.
bool has_one_form(const Type& type);

// A column is named by a number that is unique within one definition.
using Col = int;
using Cols = std::vector<Col>;
using ColSet = std::set<Col>;

bool overlaps(const ColSet& a, const ColSet& b);
bool within(const ColSet& part, const ColSet& whole);
ColSet set_of(const Cols& cols);
Cols concat(Cols a, const Cols& b);
size_t position(const Cols& cols, Col col);
std::string name_of(Col col);

struct Comparison;
struct Equality;
struct Form;
struct Guarded;

// SQL text in which the column references are kept apart from the rest, so that they can be found and replaced.
class Expr {
 public:
  Expr() = default;
  Expr(std::string text) : pieces_{{std::move(text), 0}} {}  // NOLINT(google-explicit-constructor)
  Expr(const char* text) : Expr(std::string(text)) {}        // NOLINT(google-explicit-constructor)
  static Expr column(Col col, TypePtr type = nullptr);
  // A value that depends on the clock alone, numbered from 1: see algebra/clock.hpp. Its SQL is the parameter $number.
  static Expr clock_value(int number, TypePtr type);
  static Expr compare(Comparison comparison);

  Expr& operator+=(const Expr& tail);
  friend Expr operator+(Expr head, const Expr& tail) { return std::move(head += tail); }

  bool empty() const { return pieces_.empty(); }
  Col as_column() const;  // 0 unless the expression is a bare column
  const Comparison* as_comparison() const { return pieces_.size() == 1 ? pieces_[0].comparison.get() : nullptr; }
  ColSet columns() const;
  // Some of the columns whose being NULL makes the whole expression NULL.
  ColSet nulling_columns() const;
  std::set<int> clock_values() const;
  // Columns are written as in `names`, or else by number.
  std::string sql(const std::map<Col, std::string>& names = {}) const;
  Expr typed(TypePtr result) const;
  // The key for a clock value is its negated number.
  Expr substitute(const std::map<Col, Expr>& values) const;
  // Replaces the comparisons for which `replace` returns something. It is asked about the outer ones first.
  using Replace = std::function<std::optional<Expr>(const Comparison&)>;
  Expr replace_comparisons(const Replace& replace) const;
  // Turns every column that is not in `open` into plain text, which columns() and substitute() no longer see. This is
  // for the SQL of a subquery, whose own columns mean nothing outside it.
  Expr close(const ColSet& open) const;
  // Records that the whole expression may raise an error.
  Expr& may_raise();
  // Records that the whole expression is NULL if `operand` is.
  Expr& null_with(const Expr& operand);
  // A form repeats the operands, which would take quadratic space in a long expression.
  bool may_have_form() const;

  TypePtr type;
  // For each subexpression that may raise an error, the columns that it reads.
  std::vector<ColSet> hazards;
  // Whether it may raise an error other than an arithmetic overflow, as `a / b` may: it is a partial function.
  bool partial = false;
  // The same, but the functions of dates and times do not count, which fail only at the ends of their types' ranges.
  bool fragile = false;
  // Whether it may raise any error but an overflow of `numeric`, which takes over 100,000 digits.
  bool fails_in_practice = false;
  // Whether it calls a function that is not IMMUTABLE, so that the server cannot index it.
  bool stable = false;
  // Set if the whole expression is `left = right`, with an operator that gives NULL for a NULL operand.
  std::shared_ptr<const Equality> equality;
  // Set if the whole expression is a condition that fails wherever the column is NULL or above `most`.
  struct Ceiling {
    Col col;
    int64_t most;
  };
  std::optional<Ceiling> ceiling;
  // Set for some kinds of expression, unless they are too long: see algebra/form.hpp.
  std::shared_ptr<const Form> form;
  // Set if the whole expression was made by when(), as the argument of an aggregate with a FILTER is.
  std::shared_ptr<const Guarded> guarded;

 private:
  struct Piece {
    std::string text;
    Col col = 0;  // negative for a clock value
    std::shared_ptr<const Comparison> comparison = {};
    bool is_text() const { return col == 0 && !comparison; }
  };
  static Expr of(Piece piece);
  void add_properties(const Expr& part);
  // Visits the columns and clock values, also those in comparisons.
  void for_each_reference(const std::function<void(Col)>& visit) const;

  std::vector<Piece> pieces_;
  ColSet nulling_;
  size_t nested_ = 0;  // the number of pieces in its comparisons
};
using Exprs = std::vector<Expr>;

// `left < right`, or another B-tree operator or <>, which gives NULL exactly if an operand is NULL. It stays
// recognisable inside a larger expression, so that the planner can tell which rows a moving operand affects.
struct Comparison {
  // The same comparison of other operands, and its opposite.
  Expr with(const Expr& new_left, const Expr& new_right) const;
  Expr negated_with(const Expr& new_left, const Expr& new_right) const;

  Expr left, right;
  std::string infix, suffix;  // the SQL between the operands, and after them
  std::string negated_infix;  // empty if the opposite is not known; with() then gives plain text

  // Set if one operand is a timestamp, which `infix` or `suffix` casts to the other's type, timestamptz. That cast does
  // not keep the order where summer time starts: 02:30 does not exist, and becomes later than 03:00. So an index on the
  // timestamp cannot serve the comparison, and generated SQL adds a slightly wider condition that it can.
  struct LocalTime {
    bool is_left;
    bool is_later;  // than the other operand, if the comparison holds
  };
  std::optional<LocalTime> local_time = {};
};

// The parts of an equality, from which the planner makes join keys and grouping keys.
struct Equality : Comparison {
  Expr with(const Expr& new_left, const Expr& new_right) const;

  bool hashable = false;      // equal operands have the same ivm.key_hash
  bool groups_left = false;   // GROUP BY left puts together exactly the values that this operator equates
  bool groups_right = false;  // the same for right
};

struct Guarded {
  Expr condition, value;
};

// `a = b`, for operands of one type.
Expr equal(const Expr& a, const Expr& b);
Expr join(const Exprs& items, const std::string& separator);
Expr conjunction(const Exprs& conjuncts);
// `value` where `condition` holds, else NULL. The value is not evaluated otherwise.
Expr when(const Expr& condition, const Expr& value);
Expr choose(const Expr& condition, const Expr& value, const Expr& otherwise);
Expr null_of(const TypePtr& type);
ColSet columns_of(const Exprs& exprs);
Exprs substitute(const Exprs& exprs, const std::map<Col, Expr>& values);

// Hands out column numbers and remembers their types.
class Columns {
 public:
  Col add(TypePtr type);
  Col copy(Col col) { return add(type(col)); }
  Cols copy(const Cols& cols);
  const TypePtr& type(Col col) const { return types_.at(static_cast<size_t>(col) - 1); }
  Expr ref(Col col) const { return Expr::column(col, type(col)); }
  Exprs refs(const Cols& cols) const;

 private:
  std::vector<TypePtr> types_;
};

}  // namespace ivm::algebra
