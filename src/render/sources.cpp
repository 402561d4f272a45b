// The queries by which a Reduce completes an aggregate from its source: see algebra::Aggregate::source.
#include "algebra/shortcut.hpp"
#include "render/keys.hpp"

namespace ivm::render {
using namespace algebra;

namespace {

// A node that groups one input of `rel` by the keys of `rel` that are not dependent. It serves only to write a query.
RelPtr grouping_of_input(const Rel& rel, size_t input) {
  Reduce op;
  for (const Key& key : std::get<Reduce>(rel.op).keys) {
    if (!key.dependent) op.keys.push_back({input == 0 ? key.col : rel.inputs[input]->cols[op.keys.size()]});
  }
  return make(std::move(op), {}, {rel.inputs[input]});
}

}  // namespace

Cols member_columns(const Rel& rel, size_t aggregate, size_t input) {
  const Cols& args = std::get<Reduce>(rel.op).aggregates[aggregate].args;
  if (input == 0) return args;
  const Rel& source = *rel.inputs[input];
  const bool has_parts = source.inputs.size() > 1;
  return {source.cols.end() - (has_parts ? 1 : std::ssize(args) + 1), source.cols.end()};
}

KeyedQuery Queries::members(const Rel& rel, size_t aggregate, size_t input, const NullKeys& nulls) const {
  const RelPtr groups = grouping_of_input(rel, input);
  Exprs conjuncts = matches_key(*groups, nulls);
  const Col filter = std::get<Reduce>(rel.op).aggregates[aggregate].filter;
  if (input == 0 && filter != 0) conjuncts.push_back(columns().ref(filter));
  const Expr rows = from(*rel.inputs[input]) + where(conjuncts);
  const Expr head = select_weighted(columns().refs(member_columns(rel, aggregate, input)), "id") + " FROM " +
                    key_item(*groups) + ", ";
  return {(head + "LATERAL (SELECT * FROM " + rows + " OFFSET 0) members").sql(), (head + rows + " ORDER BY id").sql()};
}

KeyedQuery Queries::walk(const Rel& rel, size_t aggregate, Direction direction, const NullKeys& nulls) const {
  const Aggregate& own = std::get<Reduce>(rel.op).aggregates[aggregate];
  const Percentiles& call = *shortcut_of<Percentiles>(own);
  const RelPtr groups = grouping_of_input(rel, own.source);
  const Rel& counts = *groups->inputs[0];
  const size_t keys = plan::keys_of(*groups).size();
  const Expr value = columns().ref(counts.cols[keys]);
  const bool up = direction == Direction::kUp;

  Exprs conjuncts = matches_key(*groups, nulls);
  const std::string& relabel = value.type->relabel;
  conjuncts.push_back(nulls[keys] ? value + " IS DISTINCT FROM NULL"
                                  : value + relabel + " " + (up ? call.at_least : call.at_most) + " origin" + relabel);
  const Limit first{.keys = {}, .order = {{value.as_column(), up ? "ASC" : "DESC"}}, .count = "length"};
  const auto split = plan_.split.find({&counts, value.as_column()});
  const Expr rows = partitioned(*make(first, counts.cols, groups->inputs),
                                split != plan_.split.end() ? candidates(*groups, conjuncts, split->second, first)
                                                           : from(counts) + where(conjuncts));
  std::string names;
  for (size_t i = 0; i < keys; ++i) names += key_name(i) + ", ";
  // A nested loop is the only plan for a lateral subquery with a LIMIT, so each walk's rows keep their order.
  return {(select_weighted({value, columns().ref(counts.cols.back())}, "id") + " FROM " + argument_name(0) + " keys(" +
           names + "origin, length, id), LATERAL (" + rows + ") walk")
              .sql(),
          ""};
}

}  // namespace ivm::render
