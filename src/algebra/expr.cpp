// Builds expressions, and substitutes expressions for their columns.
#include "algebra/expr.hpp"

#include <algorithm>

namespace ivm::algebra {
namespace {

// The limit on the size of an expression. Nested subqueries that each use a column twice, as in `SELECT x + x AS x FROM
// (...)`, double its text at every level.
constexpr size_t kMaxPieces = 200'000;

struct BuiltinType {
  uint32_t oid;
  std::string name;
  bool bounded;
};

TypePtr builtin(const BuiltinType& builtin) {
  Type type;
  type.oid = builtin.oid;
  type.name = builtin.name;
  type.null = "NULL::" + builtin.name;
  type.equals = "OPERATOR(pg_catalog.=)";
  type.bounded = builtin.bounded;
  type.hashable = true;
  return std::make_shared<const Type>(std::move(type));
}

}  // namespace

TypePtr boolean() {
  static const TypePtr type = builtin({.oid = 16, .name = "boolean", .bounded = true});
  return type;
}

TypePtr bigint() {
  static const TypePtr type = builtin({.oid = 20, .name = "bigint", .bounded = true});
  return type;
}

TypePtr bytes() {
  static const TypePtr type = builtin({.oid = 17, .name = "bytea", .bounded = false});
  return type;
}

bool overlaps(const ColSet& a, const ColSet& b) {
  return std::any_of(a.begin(), a.end(), [&](Col col) { return b.contains(col); });
}

bool within(const ColSet& part, const ColSet& whole) {
  return std::includes(whole.begin(), whole.end(), part.begin(), part.end());
}

ColSet set_of(const Cols& cols) { return {cols.begin(), cols.end()}; }

Cols concat(Cols a, const Cols& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

size_t position(const Cols& cols, Col col) {
  const auto found = std::find(cols.begin(), cols.end(), col);
  if (found == cols.end()) throw std::logic_error("column " + name_of(col) + " is not in scope");
  return static_cast<size_t>(found - cols.begin());
}

std::string name_of(Col col) { return "c" + std::to_string(col); }

Expr Expr::column(Col col, TypePtr type) {
  Expr result;
  result.pieces_.push_back({"", col});
  result.type = std::move(type);
  return result;
}

Expr& Expr::operator+=(const Expr& tail) {
  for (const Piece& piece : tail.pieces_) {
    if (piece.col == 0 && !pieces_.empty() && pieces_.back().col == 0) {
      pieces_.back().text += piece.text;
    } else {
      pieces_.push_back(piece);
    }
  }
  if (pieces_.size() > kMaxPieces) {
    throw Unsupported("an expression that refers to columns more than " + std::to_string(kMaxPieces / 2) +
                          " times, once the columns of its subqueries are replaced by their expressions",
                      "Compute part of the expression in another incremental view, and read that view.");
  }
  for (const ColSet& hazard : tail.hazards) {
    if (std::find(hazards.begin(), hazards.end(), hazard) == hazards.end()) hazards.push_back(hazard);
  }
  partial |= tail.partial;
  type = nullptr;
  equality = nullptr;
  return *this;
}

Col Expr::as_column() const { return pieces_.size() == 1 ? pieces_[0].col : 0; }

ColSet Expr::columns() const {
  ColSet result;
  for (const Piece& piece : pieces_) {
    if (piece.col != 0) result.insert(piece.col);
  }
  return result;
}

std::string Expr::sql(const std::map<Col, std::string>& names) const {
  std::string result;
  for (const Piece& piece : pieces_) {
    result += piece.col == 0 ? piece.text : names.contains(piece.col) ? names.at(piece.col) : name_of(piece.col);
  }
  return result;
}

Expr Expr::typed(TypePtr result) const {
  Expr copy = *this;
  copy.type = std::move(result);
  return copy;
}

Expr Expr::substitute(const std::map<Col, Expr>& values) const {
  if (const auto whole = values.find(as_column()); whole != values.end()) {
    return whole->second.typed(type ? type : whole->second.type);
  }
  Expr result;
  for (const Piece& piece : pieces_) {
    const auto value = values.find(piece.col);
    if (value == values.end()) {
      result += piece.col != 0 ? column(piece.col) : Expr(piece.text);
    } else {
      result += value->second.as_column() != 0 ? value->second : "(" + value->second + ")";
    }
  }
  for (const ColSet& hazard : hazards) {
    ColSet reads;
    for (const Col col : hazard) {
      const auto value = values.find(col);
      reads.merge(value == values.end() ? ColSet{col} : value->second.columns());
    }
    result.hazards.push_back(std::move(reads));
  }
  result.partial |= partial;
  result.type = type;
  if (equality) {
    Equality copy = *equality;
    copy.left = copy.left.substitute(values);
    copy.right = copy.right.substitute(values);
    result.equality = std::make_shared<const Equality>(std::move(copy));
  }
  return result;
}

Expr Expr::close(const ColSet& open) const {
  Expr result;
  for (const Piece& piece : pieces_) {
    if (piece.col == 0) {
      result += piece.text;
    } else {
      result += open.contains(piece.col) ? column(piece.col) : Expr(name_of(piece.col));
    }
  }
  return result;
}

Expr& Expr::may_raise() {
  hazards = {columns()};
  partial = true;
  return *this;
}

Expr equal(const Expr& a, const Expr& b) {
  const Type& type = *a.type;
  const Equality comparison{.left = {},
                            .right = {},
                            .infix = type.relabel + " " + type.equals + " ",
                            .suffix = type.relabel,
                            .hashable = type.hashable,
                            .groups_left = true,
                            .groups_right = true};
  return comparison.with(a, b);
}

Expr Equality::with(const Expr& new_left, const Expr& new_right) const {
  Expr result = "((" + new_left + ")" + infix + "(" + new_right + ")" + suffix + ")";
  Equality copy = *this;
  copy.left = new_left;
  copy.right = new_right;
  result.type = boolean();
  result.equality = std::make_shared<const Equality>(std::move(copy));
  return result;
}

Expr join(const Exprs& items, const std::string& separator) {
  Expr result;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) result += separator;
    result += items[i];
  }
  return result;
}

Expr conjunction(const Exprs& conjuncts) {
  return (conjuncts.empty() ? Expr("true") : "(" + join(conjuncts, ") AND (") + ")").typed(boolean());
}

Expr when(const Expr& condition, const Expr& value) { return choose(condition, value, null_of(value.type)); }

Expr choose(const Expr& condition, const Expr& value, const Expr& otherwise) {
  return ("CASE WHEN " + condition + " THEN " + value + " ELSE " + otherwise + " END").typed(value.type);
}

Expr null_of(const TypePtr& type) { return Expr(type->null).typed(type); }

ColSet columns_of(const Exprs& exprs) {
  ColSet result;
  for (const Expr& expr : exprs) result.merge(expr.columns());
  return result;
}

Exprs substitute(const Exprs& exprs, const std::map<Col, Expr>& values) {
  Exprs result;
  result.reserve(exprs.size());
  for (const Expr& expr : exprs) result.push_back(expr.substitute(values));
  return result;
}

Col Columns::add(TypePtr type) {
  if (!type) throw std::logic_error("a column has no type");
  types_.push_back(std::move(type));
  return static_cast<Col>(types_.size());
}

Cols Columns::copy(const Cols& cols) {
  Cols result;
  for (const Col col : cols) result.push_back(copy(col));
  return result;
}

Exprs Columns::refs(const Cols& cols) const {
  Exprs result;
  for (const Col col : cols) result.push_back(ref(col));
  return result;
}

}  // namespace ivm::algebra
