// The query by which a Reduce reads groups again.
#include <algorithm>

#include "optimize/keys.hpp"
#include "render/keys.hpp"

namespace ivm::render {
using namespace algebra;

namespace {

// Whether the column is read as it is from a table or a backing table. A condition on any other could make the server
// compute it, and so raise an error, for a row that a join or a filter drops.
bool is_read_as_stored(const plan::Plan& plan, const Rel& rel, Col col) {
  const int step = plan.step_of(rel);
  if (rel.as<Scan>() || (step != plan::kConstant && plan.steps[step].stored)) return true;
  const Col source = rel.as<Block>() ? rel.as<Block>()->outputs[position(rel.cols, col)].as_column() : 0;
  return std::ranges::any_of(rel.inputs, [&](const RelPtr& input) {
    return std::ranges::count(input->cols, source) > 0 && is_read_as_stored(plan, *input, source);
  });
}

}  // namespace

// A group usually loses its min or max because rows leave in order, as from a queue. Their index entries stay until
// they are vacuumed, so a search from the index's end would step over more of them each time.
bool Queries::resumes_rescans(const Rel& rel) const {
  return std::ranges::all_of(std::get<Reduce>(rel.op).aggregates, [&](const Aggregate& aggregate) {
    if (!optimize::is_rescanned(aggregate)) return true;
    return aggregate.kind != Aggregate::Kind::kHolistic && aggregate.call.type->scale != Scale::kNone &&
           is_read_as_stored(plan_, *rel.inputs[0], aggregate.args[0]);
  });
}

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
  const bool resumes = resumes_rescans(rel);
  const Expr keys = key_item(rel, resumes ? reduce.aggregates.size() : 0);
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
    return {(select_weighted(extremes, "id") + " FROM " + keys).sql(), ""};
  }
  result.per_key = ("SELECT fresh.*, id FROM " + keys + ", LATERAL (SELECT " + join(calls, ", ") + " FROM " + input +
                    matches + ") fresh")
                       .sql();
  if (!reads_keys && !reduce.keys.empty()) {
    result.joined = (select_weighted(calls, "id") + " FROM " + keys + ", " + input + matches + " GROUP BY id").sql();
  }
  Exprs extremes;
  for (size_t i = 0; resumes && i < reduce.aggregates.size(); ++i) {
    const Aggregate& aggregate = reduce.aggregates[i];
    if (!optimize::is_rescanned(aggregate)) continue;
    Exprs conjuncts = matches_key(rel, nulls);
    const Expr value = columns().ref(aggregate.args[0]);
    conjuncts.push_back(value + value.type->relabel + (aggregate.kind == Aggregate::Kind::kMin ? " >= " : " <= ") +
                        key_name(reduce.keys.size() + i));
    extremes.push_back("(SELECT " + aggregate.call + " FROM " + input + where(conjuncts) + ")");
  }
  if (resumes) result.resumed = (select_weighted(extremes, "id") + " FROM " + keys).sql();
  return result;
}

}  // namespace ivm::render
