// Adds a semi-join on the outer query's filters to the input of a subquery's GROUP BY.
#include "optimize/narrow.hpp"

#include <algorithm>

#include "algebra/carried.hpp"
#include "optimize/keys.hpp"
#include "optimize/lookup_joins.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// The table column that a node's column is a copy of, and the join, if any, that has the table as an input.
struct Scanned {
  const Rel *join = nullptr, *scan = nullptr;
  Col col = 0;

  bool same_attribute(const Scanned& other) const {
    return scan->as<Scan>()->table->oid == other.scan->as<Scan>()->table->oid && number() == other.number();
  }
  int number() const { return scan->as<Scan>()->attributes[position(scan->cols, col)].number; }
};

// Traces a column of `rel` down to a table. It never enters the nullable side of an outer join, so every row of `rel`
// has passed the conditions of the join that it finds.
std::optional<Scanned> source_of(const Rel& rel, Col col, const Rel* join = nullptr) {
  if (!set_of(rel.cols).contains(col)) return std::nullopt;
  if (rel.as<Scan>()) return Scanned{join, &rel, col};
  if (rel.as<LeftJoin>() || rel.as<Apply>()) return source_of(*rel.inputs[0], col);
  const auto* block = rel.as<Block>();
  for (size_t i = 0; block && i < rel.inputs.size(); ++i) {
    if (auto found = source_of(*rel.inputs[i], block->outputs[position(rel.cols, col)].as_column(), &rel)) return found;
  }
  return std::nullopt;
}

// The join's conditions on the table alone.
Exprs filters_of(const Scanned& source) {
  Exprs filters;
  for (const Expr& conjunct : source.join != nullptr ? conjuncts_of(*source.join) : Exprs()) {
    const ColSet reads = conjunct.columns();
    if (!reads.empty() && within(reads, set_of(source.scan->cols))) filters.push_back(conjunct);
  }
  return filters;
}

// The rows of the table that pass the filters, with new column names in the same order.
RelPtr filtered_copy(const Rel& scan, const Exprs& filters, Builder& builder) {
  const Cols cols = builder.copy(scan.cols);
  std::map<Col, Expr> renamed;
  for (size_t i = 0; i < cols.size(); ++i) renamed[scan.cols[i]] = builder.ref(cols[i]);
  return builder.filter(make(scan.op, cols), substitute(filters, renamed));
}

// The distinct values of a column among the rows of its table that pass the join's filters on that table. Returns null
// if the join has no such filter.
RelPtr filtered_keys(const Scanned& source, Builder& builder) {
  Exprs filters = filters_of(source);
  std::erase_if(filters, [](const Expr& filter) { return !filter.hazards.empty(); });
  if (filters.empty()) return nullptr;
  const RelPtr rows = filtered_copy(*source.scan, filters, builder);
  return builder.distinct(rows, {rows->cols[position(source.scan->cols, source.col)]});
}

// Whether the outer query's join already equates the column `outer` with the same table column as `inner`.
bool outer_query_joins(const Scanned& outer, const Scanned& inner) {
  for (const JoinClass& equal : join_classes(*outer.join)) {
    bool has_outer = false, has_inner = false;
    for (const JoinClass::Member& member : equal.members) {
      const Scanned own{outer.join, outer.join->inputs[member.input].get(), member.operand.as_column()};
      if (own.col == 0 || !own.scan->as<Scan>()) continue;
      has_outer |= own.col == outer.col;
      has_inner |= own.scan != outer.scan && own.same_attribute(inner);
    }
    if (has_outer && has_inner) return true;
  }
  return false;
}

RelPtr narrow_by_same_join(const RelPtr& outer, const RelPtr& groups, const Exprs& conjuncts, Builder& builder) {
  const auto* reduce = groups->as<Reduce>();
  for (size_t i = 0; reduce && i < reduce->keys.size(); ++i) {
    const Col key = reduce->keys[i].col;
    const std::optional<Scanned> inner = source_of(*groups->inputs[0], key);
    for (const Expr& conjunct : conjuncts) {
      // The join must not duplicate an input row, so the equality must agree with the DISTINCT of the keys.
      const Equality* equality = conjunct.equality.get();
      if (!inner || !equality || !equality->groups_left || !equality->groups_right) continue;
      const bool on_left = equality->left.as_column() == groups->cols[i];
      if (!on_left && equality->right.as_column() != groups->cols[i]) continue;
      const auto source = source_of(*outer, (on_left ? equality->right : equality->left).as_column());
      const RelPtr wanted =
          source && source->join && outer_query_joins(*source, *inner) ? filtered_keys(*source, builder) : nullptr;
      if (!wanted) continue;
      const Expr own = builder.ref(key), other = builder.ref(wanted->cols[0]);
      const Expr matches = on_left ? equality->with(own, other) : equality->with(other, own);
      return with_inputs(groups, {builder.product({groups->inputs[0], wanted}, {matches})});
    }
  }
  return nullptr;
}

// Whether a filter looks like a test of a row's state, as `status = 'open'` and `deleted_at IS NULL` do. Such a test
// may pass nearly all rows or nearly none, and updates often change its result.
bool tests_state(const Expr& filter) {
  if (!filter.hazards.empty()) return false;
  const std::string text = readable(filter.sql());
  const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
  return filter.equality || has(" NULL") || has(" ANY ") || has("<>") || has("DISTINCT FROM") ||
         text.find_first_of("<>~&@") == std::string::npos;
}

// An equality between a key of the groups and a column of the outer rows.
struct Link {
  const Equality* equality;
  bool key_is_left;
  Col key;  // in the input of the groups
  Col outer;
  Scanned source;  // of `outer`

  Expr with(const Expr& own, const Expr& other) const {
    return key_is_left ? equality->with(own, other) : equality->with(other, own);
  }
};

// Returns nothing unless each group belongs to one row of an outer table, its parent, by that table's primary key.
std::vector<Link> links_to_parent(const Rel& outer, const Rel& groups, const Exprs& conjuncts) {
  const auto* reduce = groups.as<Reduce>();
  std::vector<Link> links;
  for (size_t i = 0; reduce && groups.selves.empty() && i < reduce->keys.size(); ++i) {
    for (const Expr& conjunct : conjuncts) {
      const Equality* equality = conjunct.equality.get();
      if (!equality || !equality->groups_left || !equality->groups_right) continue;
      const bool on_left = equality->left.as_column() == groups.cols[i];
      if (!on_left && equality->right.as_column() != groups.cols[i]) continue;
      const Col other = (on_left ? equality->right : equality->left).as_column();
      if (const auto source = source_of(outer, other))
        links.push_back({equality, on_left, reduce->keys[i].col, other, *source});
    }
  }
  for (const Link& first : links) {
    std::vector<Link> own;
    std::ranges::copy_if(links, std::back_inserter(own),
                         [&](const Link& link) { return link.source.scan == first.source.scan; });
    const std::vector<int>& key = first.source.scan->as<Scan>()->table->key;
    const auto is_linked = [&](int number) {
      return std::ranges::any_of(own, [&](const Link& link) { return link.source.number() == number; });
    };
    if (!key.empty() && std::ranges::all_of(key, is_linked)) return own;
  }
  return {};
}

// If `col IN (SELECT ...)` holds for all rows of `rel`, the distinct values of that subquery, joined to `key`.
std::optional<Lifted> listed_values(const Rel& rel, Col col, const Expr& key, Builder& builder) {
  if (!set_of(rel.cols).contains(col)) return std::nullopt;
  if (rel.as<LeftJoin>() || rel.as<Apply>()) return listed_values(*rel.inputs[0], col, key, builder);
  const auto* block = rel.as<Block>();
  const Col own = block ? block->outputs[position(rel.cols, col)].as_column() : 0;
  if (own == 0) return std::nullopt;
  for (const RelPtr& input : rel.inputs) {
    if (auto found = listed_values(*input, own, key, builder)) return found;
    if (!input->as<Reduce>() || input->as<Reduce>()->keys.size() != 1 || !input->as<Reduce>()->aggregates.empty() ||
        input->has_clock || !input->selves.empty() || builder.type(own) != key.type)
      continue;
    for (const Expr& conjunct : block->conjuncts) {
      const Equality* equality = conjunct.equality.get();
      if (!equality || !equality->groups_left || !equality->groups_right ||
          ColSet{equality->left.as_column(), equality->right.as_column()} != ColSet{own, input->cols[0]})
        continue;
      const RelPtr values = builder.alias(input);
      return Lifted{values, {conjunct.substitute({{own, key}, {input->cols[0], builder.ref(values->cols[0])}})}};
    }
  }
  return std::nullopt;
}

bool only_tests_existence(const Reduce& reduce) {
  return std::ranges::all_of(reduce.aggregates, [](const Aggregate& aggregate) {
    return aggregate.kind == Aggregate::Kind::kExists && aggregate.args.empty();
  });
}

RelPtr narrow_by_parent(const RelPtr& outer, const RelPtr& groups, const Exprs& conjuncts, Builder& builder) {
  const std::vector<Link> links = links_to_parent(*outer, *groups, conjuncts);
  // A group that is read again needs an index on its rows, which a join beneath it would have to store.
  if (links.empty() || !std::ranges::all_of(groups->as<Reduce>()->aggregates, has_inverse)) return nullptr;
  const RelPtr& rows = groups->inputs[0];
  if (!std::ranges::all_of(links, [&](const Link& link) { return source_of(*rows, link.key).has_value(); }))
    return nullptr;
  for (const Link& link : links) {
    if (const auto values = listed_values(*outer, link.outer, builder.ref(link.key), builder))
      return with_inputs(groups, {builder.product({rows, values->rel}, values->conjuncts)});
  }
  const Rel& scan = *links[0].source.scan;
  Exprs filters = filters_of(links[0].source);
  const auto is_unfit = [](const Expr& own) { return tests_state(own) || own.partial || !own.clock_values().empty(); };
  // A filter that is left out may have kept another from overflowing.
  if (std::erase_if(filters, is_unfit) > 0)
    std::erase_if(filters, [](const Expr& own) { return !own.hazards.empty(); });
  if (filters.empty()) return nullptr;
  const RelPtr parents = filtered_copy(scan, filters, builder);
  Exprs matches;
  for (const Link& link : links)
    matches.push_back(
        link.with(builder.ref(link.key), builder.ref(parents->cols[position(scan.cols, link.source.col)])));
  // A primary key need not hold for inheritance children, and a join would then repeat rows.
  return with_inputs(groups,
                     {only_tests_existence(*groups->as<Reduce>()) ? builder.product({rows, parents}, matches)
                                                                  : semi_join(rows, {parents, matches}, builder)});
}

}  // namespace

RelPtr narrow_groups(const RelPtr& outer, const RelPtr& groups, const Exprs& conjuncts, Builder& builder) {
  RelPtr result = narrow_by_same_join(outer, groups, conjuncts, builder);
  if (!result && builder.uses(CostRule::kNarrowedSubqueries))
    result = narrow_by_parent(outer, groups, conjuncts, builder);
  return result ? result : groups;
}

bool is_better_looked_up(const Rel& outer, const Lifted& groups) {
  const std::vector<Link> links = links_to_parent(outer, *groups.rel, groups.conjuncts);
  if (links.empty() || !only_tests_existence(*groups.rel->as<Reduce>()) ||
      std::ranges::all_of(filters_of(links[0].source), tests_state))
    return false;
  const Rel* rows = groups.rel->inputs[0].get();
  for (; rows->as<Block>() && rows->inputs.size() == 1; rows = rows->inputs[0].get()) {
    if (std::ranges::any_of(rows->as<Block>()->conjuncts, tests_state)) return false;
  }
  return rows->as<Scan>() != nullptr && std::ranges::all_of(links, [&](const Link& link) {
           return source_of(*groups.rel->inputs[0], link.key).has_value();
         });
}

bool has_one_row_for(const Rel& rel, const Cols& cols) {
  std::map<const Rel*, std::set<int>> attributes;
  for (const Col col : cols) {
    if (const auto source = source_of(rel, col)) attributes[source->scan].insert(source->number());
  }
  return std::ranges::any_of(attributes, [](const auto& own) {
    const std::vector<int>& key = own.first->template as<Scan>()->table->key;
    return !key.empty() && std::ranges::all_of(key, [&](int number) { return own.second.contains(number); });
  });
}

}  // namespace ivm::optimize
