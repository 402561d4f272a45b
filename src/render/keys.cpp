#include "render/keys.hpp"

namespace ivm::render {
using namespace algebra;

Expr same_hash(const Expr& a, const Expr& b) {
  return "ivm.key_hash(" + a + ") OPERATOR(pg_catalog.=) ivm.key_hash(" + b + ")";
}

std::string key_name(size_t position) { return "k" + std::to_string(position); }

Expr key_item(const Rel& rel, size_t further) {
  std::string names;
  for (size_t i = 0; i < plan::keys_of(rel).size() + further; ++i) names += key_name(i) + ", ";
  return argument_name(0) + " keys(" + names + "id)";
}

std::map<Col, Expr> from_keys(const Cols& cols, size_t count) {
  std::map<Col, Expr> result;
  for (size_t i = 0; i < count; ++i) result[cols[i]] = key_name(i);
  return result;
}

// The conditions that pick the rows of one key, from the step's input or from its own backing table.
Exprs Queries::matches_key(const Rel& rel, const NullKeys& nulls, RowsOf rows) const {
  Exprs result;
  const Keys& keys = plan::keys_of(rel);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].dependent) continue;
    const Expr column = columns().ref(keys[i].col), key = Expr(key_name(i)).typed(column.type);
    const bool hashed = !column.type->bounded && column.type->hashable &&
                        (rows == RowsOf::kStep || plan_.hashed_keys.contains(keys[i].col));
    if (nulls[i]) {
      // IS NULL would also accept a row value whose fields are all NULL.
      result.push_back(column + " IS NOT DISTINCT FROM NULL");
      if (hashed) result.push_back("ivm.key_hash(" + column + ") IS NULL");
    } else {
      result.push_back(equal(column, key));
      if (hashed) result.push_back(same_hash(column, key));
    }
  }
  return result;
}

// The rows among which the first ones must be: the first of those whose sort keys are short, which an index gives in
// order, and all those with a long sort key. See plan::Index::unbounded.
Expr Queries::candidates(const Rel& rel, Exprs conjuncts, const Cols& unbounded, const Limit& first) const {
  const Expr select = "SELECT * FROM " + from(*rel.inputs[0]), are_short = all_short(columns().refs(unbounded));
  conjuncts.push_back(are_short);
  const Expr ordered = first_rows(rel.inputs[0]->cols, from(*rel.inputs[0]) + where(conjuncts), first);
  conjuncts.back() = "NOT " + are_short;
  return "((" + ordered + ") UNION ALL " + select + where(conjuncts) + ") scope";
}

}  // namespace ivm::render
