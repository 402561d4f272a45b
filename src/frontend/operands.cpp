// Replaces an expression's operands by parameters, and the parameters in its printed text by values.
#include "frontend/operands.hpp"

#include "algebra/carried.hpp"
#include "pg/catalog.hpp"

namespace ivm::frontend {
namespace {

// Puts values in the place of $1, $2 and so on, except between quotes. The text has no backslash escapes, so the next
// quote character always ends the quoted part.
algebra::Expr splice(const std::string& text, const std::function<algebra::Expr(size_t)>& value_of) {
  algebra::Expr result;
  size_t start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\'' || text[i] == '"') {
      i = std::min(text.find(text[i], i + 1), text.size());
    } else if (text[i] == '$' && isdigit(static_cast<unsigned char>(text[i + 1])) != 0) {
      result += text.substr(start, i - start);
      start = std::min(text.find_first_not_of("0123456789", i + 1), text.size());
      result += value_of(std::stoul(text.substr(i + 1, start - i - 1)));
      i = start - 1;
    }
  }
  return start < text.size() ? result + text.substr(start) : result;
}

// Whether the node has the collation from a COLLATE clause within it, and so passes it on as an explicit one.
bool is_explicit(Node* node, Oid collation) {
  const bool container = IsA(node, List) || IsA(node, TargetEntry) || IsA(node, CaseWhen);
  if (IsA(node, SubLink) || IsA(node, FieldSelect) || IsA(node, SortGroupClause)) return false;
  if (!container && pg::call(exprCollation, node) != collation) return false;
  return IsA(node, CollateExpr) || pg::any_child(node, [&](Node* child) { return is_explicit(child, collation); });
}

}  // namespace

Node* Operands::add(Node* original, algebra::Expr value) {
  values_.push_back(std::move(value));
  Node* param = pg::call([&] {
    return pg::make_parameter(static_cast<int>(values_.size()), exprType(original), exprTypmod(original),
                              exprCollation(original));
  });
  places_.emplace_back(original, castNode(Param, param));
  return param;
}

algebra::ColSet Operands::columns_from(size_t first) const {
  return columns_of(algebra::Exprs(values_.begin() + static_cast<ptrdiff_t>(first), values_.end()));
}

void Operands::keep_collations() {
  for (size_t i = 0; i < values_.size(); ++i) {
    const Oid collation = places_[i].second->paramcollid;
    if (collation == InvalidOid) continue;
    values_[i] = "(" + values_[i] + ")" + pg::collate_sql(collation);
    // `(ROW(x COLLATE "C")).f1` has the collation "C", but implicitly. The server's planner removes the ROW again.
    if (!is_explicit(places_[i].first, collation)) values_[i] = "(ROW(" + values_[i] + ")).f1";
  }
}

algebra::Expr Operands::fill(const std::string& text, bool marked) {
  return splice(text, [&](size_t number) {
    printed_.insert(number - 1);
    const algebra::Expr& value = values_.at(number - 1);
    const algebra::Expr operand = value.as_column() != 0 ? value : "(" + value + ")";
    return marked ? algebra::mark_argument(number, operand) : operand;
  });
}

void Operands::share_unprinted() const {
  for (size_t i = 0; i < places_.size(); ++i) {
    if (printed_.contains(i)) continue;
    const auto printed_copy =
        std::ranges::find_if(printed_, [&](size_t j) { return pg::same(places_[i].first, places_[j].first); });
    if (printed_copy == printed_.end()) throw std::logic_error("an operand is missing from the text of its expression");
    places_[i].second->paramid = places_[*printed_copy].second->paramid;
  }
}

}  // namespace ivm::frontend
