// Builds expressions, and substitutes expressions for their columns.
#include "algebra/expr.hpp"

#include <algorithm>

#include "algebra/form.hpp"

namespace ivm::algebra {
namespace {

// The limit on the size of an expression. Nested subqueries that each use a column twice, as in `SELECT x + x AS x FROM
// (...)`, double its text at every level.
constexpr size_t kMaxPieces = 200'000;

struct BuiltinType {
  uint32_t oid;
  std::string name;
  bool bounded;
  Scale scale = Scale::kNone;
};

TypePtr builtin(const BuiltinType& builtin) {
  Type type;
  type.oid = builtin.oid;
  type.name = builtin.name;
  type.null = "NULL::" + builtin.name;
  type.equals = "OPERATOR(pg_catalog.=)";
  type.bounded = builtin.bounded;
  type.hashable = true;
  type.scale = builtin.scale;
  return std::make_shared<const Type>(std::move(type));
}

// A condition on the local time that the comparison implies. Its limit is the other operand as a local time, moved by
// the jump of any change of the zone's offset within three hours. Near a larger jump, such as a day that the zone
// skips, it is moved by 27 hours, which no jump has exceeded.
std::string local_time_limit(const Comparison& comparison) {
  const auto [is_left, is_later] = comparison.local_time.value();
  const std::string local = (is_left ? comparison.left : comparison.right).sql(),
                    other = "(" + (is_left ? comparison.right : comparison.left).sql() + ")";
  // Near the ends of the type's range the sum would overflow. LEAST and GREATEST ignore the NULL.
  const std::string inner =
      "CASE WHEN " + other + " BETWEEN '4713-01-01 00:00+00 BC' AND '294276-01-01 00:00+00' THEN " + other + " END";
  const auto via = [&](const char* there, const char* back) {
    return "(" + inner + there + "interval '3 hours')::timestamp" + back + "interval '3 hours'";
  };
  const auto offset = [&](const char* there) {
    return "EXTRACT(timezone FROM " + inner + there + "interval '27 hours')";
  };
  const std::string slack = "CASE WHEN pg_catalog.abs(" + offset(" + ") + " - " + offset(" - ") +
                            ") > 10800 THEN interval '27 hours' ELSE interval '0' END";
  return "(" + local + (is_later ? ") >= LEAST(" : ") <= GREATEST(") + other + "::timestamp, " + via(" - ", " + ") +
         ", " + via(" + ", " - ") + (is_later ? ") - " : ") + ") + slack;
}

// The column that the expression is, perhaps cast to another width of integer, or 0.
Col integer_column(const Expr& value) {
  const Form* cast = form_of(value, Form::Kind::kWidening);
  return cast != nullptr && value.type && value.type->scale == Scale::kInteger ? cast->operands[0].as_column()
                                                                               : value.as_column();
}

Expr as_text(const Comparison& comparison, const Expr& left, const Expr& right) {
  return "((" + left + ")" + comparison.infix + "(" + right + ")" + comparison.suffix + ")";
}

}  // namespace

TypePtr boolean() {
  static const TypePtr type = builtin({.oid = 16, .name = "boolean", .bounded = true});
  return type;
}

TypePtr bigint() {
  static const TypePtr type = builtin({.oid = 20, .name = "bigint", .bounded = true, .scale = Scale::kInteger});
  return type;
}

TypePtr bytes() {
  static const TypePtr type = builtin({.oid = 17, .name = "bytea", .bounded = false});
  return type;
}

bool has_one_form(const Type& type) {
  constexpr uint32_t kText = 25, kChar = 1042, kVarchar = 1043, kNumeric = 1700;
  // boolean, bigint, smallint, integer, oid, time and uuid
  static const std::set<uint32_t> plain{16, 20, 21, 23, 26, 1083, 2950};
  if (type.oid == kNumeric || type.oid == kChar) return type.typmod >= 0 && type.hashable;
  return type.is_time || plain.contains(type.oid) || ((type.oid == kText || type.oid == kVarchar) && type.hashable);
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

Expr Expr::of(Piece piece) {
  Expr result;
  result.pieces_.push_back(std::move(piece));
  return result;
}

Expr Expr::column(Col col, TypePtr type) {
  Expr result = of({"", col});
  result.type = std::move(type);
  return result;
}

Expr Expr::clock_value(int number, TypePtr type) { return column(-number, std::move(type)); }

Expr Expr::compare(Comparison comparison) {
  Expr result;
  for (Expr* operand : {&comparison.left, &comparison.right}) {
    // substitute() would otherwise copy the operands of a nested equality twice at each level.
    operand->equality = nullptr;
    if (operand->nested_ > 0) operand->form = nullptr;
    result.nested_ += operand->pieces_.size();
    result.add_properties(*operand);
    result.null_with(*operand);
  }
  result.pieces_.push_back({"", 0, std::make_shared<const Comparison>(std::move(comparison))});
  result.type = boolean();
  return result;
}

void Expr::add_properties(const Expr& part) {
  nested_ += part.nested_;
  if (pieces_.size() + nested_ > kMaxPieces) {
    throw Unsupported("an expression that refers to columns more than " + std::to_string(kMaxPieces / 2) +
                          " times, once the columns of its subqueries are replaced by their expressions",
                      "Compute part of the expression in another incremental view, and read that view.");
  }
  for (const ColSet& hazard : part.hazards) {
    if (std::find(hazards.begin(), hazards.end(), hazard) == hazards.end()) hazards.push_back(hazard);
  }
  partial |= part.partial;
  fragile |= part.fragile;
  fails_in_practice |= part.fails_in_practice;
  stable |= part.stable;
}

Expr& Expr::operator+=(const Expr& tail) {
  for (const Piece& piece : tail.pieces_) {
    if (piece.is_text() && !pieces_.empty() && pieces_.back().is_text()) {
      pieces_.back().text += piece.text;
    } else {
      pieces_.push_back(piece);
    }
  }
  add_properties(tail);
  type = nullptr;
  equality = nullptr;
  ceiling.reset();
  form = nullptr;
  guarded = nullptr;
  nulling_.clear();
  return *this;
}

Col Expr::as_column() const { return pieces_.size() == 1 ? std::max(pieces_[0].col, 0) : 0; }

void Expr::for_each_reference(const std::function<void(Col)>& visit) const {
  for (const Piece& piece : pieces_) {
    if (piece.col != 0) visit(piece.col);
    if (!piece.comparison) continue;
    piece.comparison->left.for_each_reference(visit);
    piece.comparison->right.for_each_reference(visit);
  }
}

ColSet Expr::columns() const {
  ColSet result;
  for_each_reference([&](Col col) {
    if (col > 0) result.insert(col);
  });
  return result;
}

ColSet Expr::nulling_columns() const { return as_column() != 0 ? ColSet{as_column()} : nulling_; }

Expr& Expr::null_with(const Expr& operand) {
  nulling_.merge(operand.nulling_columns());
  return *this;
}

std::set<int> Expr::clock_values() const {
  std::set<int> result;
  for_each_reference([&](Col col) {
    if (col < 0) result.insert(-col);
  });
  return result;
}

std::string Expr::sql(const std::map<Col, std::string>& names) const {
  std::string result;
  for (const Piece& piece : pieces_) {
    if (const Comparison* own = piece.comparison.get()) {
      const std::string text =
          "((" + own->left.sql(names) + ")" + own->infix + "(" + own->right.sql(names) + ")" + own->suffix + ")";
      result += own->local_time && names.empty() ? "(" + text + " AND " + local_time_limit(*own) + ")" : text;
    } else if (piece.col == 0) {
      result += piece.text;
    } else if (const auto name = names.find(piece.col); name != names.end()) {
      result += name->second;
    } else {
      result += piece.col > 0 ? name_of(piece.col) : "$" + std::to_string(-piece.col);
    }
  }
  return result;
}

Expr Expr::typed(TypePtr result) const {
  Expr copy = *this;
  copy.type = std::move(result);
  return copy;
}

Expr Expr::substitute(const std::map<Col, Expr>& values) const {
  if (const auto whole = values.find(pieces_.size() == 1 ? pieces_[0].col : 0); whole != values.end()) {
    return whole->second.typed(type ? type : whole->second.type);
  }
  Expr result;
  for (const Piece& piece : pieces_) {
    const auto value = values.find(piece.col);
    if (const Comparison* own = piece.comparison.get()) {
      result += own->with(own->left.substitute(values), own->right.substitute(values));
    } else if (value == values.end()) {
      result += of(piece);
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
  result.fragile |= fragile;
  result.fails_in_practice |= fails_in_practice;
  result.stable |= stable;
  result.type = type;
  for (const Col col : nulling_) {
    const auto value = values.find(col);
    result.nulling_.merge(value == values.end() ? ColSet{col} : value->second.nulling_columns());
  }
  if (ceiling) {
    const auto value = values.find(ceiling->col);
    const Col col = value == values.end() ? ceiling->col : integer_column(value->second);
    if (col != 0) result.ceiling = {col, ceiling->most};
  }
  if (guarded) {
    result.guarded = std::make_shared<const Guarded>(
        Guarded{guarded->condition.substitute(values), guarded->value.substitute(values)});
  }
  if (equality) {
    Equality copy = *equality;
    copy.left = copy.left.substitute(values);
    copy.right = copy.right.substitute(values);
    result.equality = std::make_shared<const Equality>(std::move(copy));
  }
  if (form && result.may_have_form()) {
    Form copy = *form;
    copy.operands = algebra::substitute(copy.operands, values);
    result.form = std::make_shared<const Form>(std::move(copy));
  }
  return result;
}

bool Expr::may_have_form() const {
  constexpr size_t kMostInCondition = 400, kMostInValue = 40;
  const bool is_condition = type && type->oid == boolean()->oid;
  return pieces_.size() + nested_ <= (is_condition ? kMostInCondition : kMostInValue) && (is_condition || nested_ == 0);
}

Expr Expr::replace_comparisons(const Replace& replace) const {
  Expr result;
  bool changed = false;
  const auto noting = [&](const Comparison& comparison) {
    std::optional<Expr> other = replace(comparison);
    changed |= other.has_value();
    return other;
  };
  for (const Piece& piece : pieces_) {
    const Comparison* own = piece.comparison.get();
    std::optional<Expr> other = own != nullptr ? noting(*own) : of(piece);
    if (!other) other = own->with(own->left.replace_comparisons(noting), own->right.replace_comparisons(noting));
    result += *other;
  }
  if (!changed) return *this;
  if (as_comparison() == nullptr) {
    Expr properties = *this;
    properties.nested_ = 0;
    result.add_properties(properties);
  }
  return result.typed(type);
}

Expr Expr::close(const ColSet& open) const {
  Expr result;
  for (const Piece& piece : pieces_) {
    if (const Comparison* own = piece.comparison.get()) {
      result += as_text(*own, own->left.close(open), own->right.close(open));
    } else {
      result += piece.col <= 0 || open.contains(piece.col) ? of(piece) : Expr(name_of(piece.col));
    }
  }
  return result;
}

Expr& Expr::may_raise() {
  hazards = {columns()};
  partial = fragile = fails_in_practice = true;
  return *this;
}

Expr equal(const Expr& a, const Expr& b) {
  const Type& type = *a.type;
  Equality comparison;
  comparison.infix = type.relabel + " " + type.equals + " ";
  comparison.suffix = type.relabel;
  comparison.hashable = type.hashable;
  comparison.groups_left = comparison.groups_right = true;
  return comparison.with(a, b);
}

Expr Comparison::with(const Expr& new_left, const Expr& new_right) const {
  if (negated_infix.empty()) return as_text(*this, new_left, new_right).typed(boolean());
  return Expr::compare({new_left, new_right, infix, suffix, negated_infix, local_time});
}

Expr Comparison::negated_with(const Expr& new_left, const Expr& new_right) const {
  std::optional<LocalTime> opposite = local_time;
  if (opposite) opposite->is_later = !opposite->is_later;
  return Expr::compare({new_left, new_right, negated_infix, suffix, infix, opposite});
}

Expr Equality::with(const Expr& new_left, const Expr& new_right) const {
  Expr result = Comparison::with(new_left, new_right);
  Equality copy = *this;
  copy.left = new_left;
  copy.right = new_right;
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

Expr when(const Expr& condition, const Expr& value) {
  Expr result = choose(condition, value, null_of(value.type));
  Guarded parts{condition, value};
  // substitute() would otherwise copy nested ones twice at each level.
  parts.condition.guarded = parts.value.guarded = nullptr;
  result.guarded = std::make_shared<const Guarded>(std::move(parts));
  return result;
}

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
