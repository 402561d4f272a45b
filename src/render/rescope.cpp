// The queries by which a Window or a Limit recomputes the rows of some keys.
#include "render/keys.hpp"

namespace ivm::render {
using namespace algebra;

KeyedQuery Queries::rescope(const Rel& rel, const NullKeys& nulls) const {
  const Keys& keys = plan::keys_of(rel);
  if (const auto split = plan_.split.find({&rel, 0}); split != plan_.split.end()) {
    Limit limit = std::get<Limit>(rel.op), first = limit;
    limit.keys.clear();
    if (!limit.offset.empty())
      first.count =
          "LEAST(COALESCE((" + limit.count + ")::numeric, 9e18) + COALESCE(" + limit.offset + ", 0), 9e18)::bigint";
    first.offset = {};
    const Expr rows =
        partitioned(*make(limit, rel.cols, rel.inputs), candidates(rel, matches_key(rel, nulls), split->second, first));
    return {("SELECT fresh.*, 1::bigint FROM " + key_item(rel) + ", LATERAL (" + rows + ") fresh").sql(), ""};
  }
  if (keys.empty()) return {recomputed(rel), ""};
  const Expr input = from(*rel.inputs[0]), matches = where(matches_key(rel, nulls));

  // Within one key there is nothing to partition by, and the keys are constants.
  Op single = rel.op;
  if (auto* limit = std::get_if<Limit>(&single)) {
    limit->keys.clear();
    const auto constants = from_keys(columns_of(keys), keys.size());
    for (Expr* expr : expressions_of(single)) *expr = expr->substitute(constants);
  } else {
    std::get<Window>(single).keys.clear();
  }
  const RelPtr one = make(std::move(single), rel.cols, rel.inputs);
  const Expr per_key = "SELECT fresh.*, 1::bigint FROM " + key_item(rel) + ", LATERAL (" +
                       partitioned(*one, "(SELECT * FROM " + input + matches + ") scope") + ") fresh";
  const Expr scope =
      "(SELECT " + list_of(rel.inputs[0]->cols) + " FROM " + key_item(rel) + ", " + input + matches + ") scope";
  return {per_key.sql(), ("SELECT *, 1::bigint FROM (" + partitioned(rel, scope) + ") fresh").sql()};
}

std::string Queries::retract(const Rel& rel, const NullKeys& nulls) const {
  return (select_weighted(columns().refs(rel.cols), "(-1)::bigint") + " FROM " + key_item(rel) + ", " + from(rel) +
          where(matches_key(rel, nulls, RowsOf::kStep)))
      .sql();
}

}  // namespace ivm::render
