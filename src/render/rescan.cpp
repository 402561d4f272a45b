// The query by which a Reduce reads groups again.
#include "optimize/keys.hpp"
#include "render/keys.hpp"

namespace ivm::render {
using namespace algebra;

KeyedQuery Queries::rescan(const Rel& rel, const NullKeys& nulls) const {
  const auto& reduce = std::get<Reduce>(rel.op);
  const ColSet own = set_of(rel.cols);
  Exprs calls;
  bool reads_keys = false;
  for (const Aggregate& aggregate : reduce.aggregates) {
    if (!optimize::is_rescanned(aggregate)) continue;
    reads_keys |= overlaps(aggregate.call.columns(), own);
    calls.push_back(aggregate.call.substitute(from_keys(rel.cols, reduce.keys.size())));
  }
  const Expr input = from(*rel.inputs[0]), matches = where(matches_key(rel, nulls));
  KeyedQuery result;
  if (const auto split = plan_.split.lower_bound({&rel, 0}); split != plan_.split.end() && split->first.first == &rel) {
    Exprs extremes;
    for (size_t i = 0; i < reduce.aggregates.size(); ++i) {
      const Aggregate& aggregate = reduce.aggregates[i];
      if (!optimize::is_rescanned(aggregate)) continue;
      const auto own = plan_.split.find({&rel, rel.cols[reduce.keys.size() + i]});
      Exprs conjuncts = matches_key(rel, nulls);
      conjuncts.push_back(columns().ref(aggregate.args[0]) + " IS DISTINCT FROM NULL");
      const SortKey order{aggregate.args[0], aggregate.kind == Aggregate::Kind::kMin ? "ASC" : "DESC"};
      const Limit first{.keys = {}, .order = {order}, .count = "1", .offset = {}};
      extremes.push_back("(SELECT " + aggregate.call + " FROM " +
                         (own != plan_.split.end() ? candidates(rel, conjuncts, own->second, first) : input + matches) +
                         ")");
    }
    return {(select_weighted(extremes, "id") + " FROM " + key_item(rel)).sql(), ""};
  }
  result.per_key = ("SELECT fresh.*, id FROM " + key_item(rel) + ", LATERAL (SELECT " + join(calls, ", ") + " FROM " +
                    input + matches + ") fresh")
                       .sql();
  if (!reads_keys && !reduce.keys.empty()) {
    result.joined =
        (select_weighted(calls, "id") + " FROM " + key_item(rel) + ", " + input + matches + " GROUP BY id").sql();
  }
  return result;
}

}  // namespace ivm::render
