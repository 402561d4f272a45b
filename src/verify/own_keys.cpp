#include "verify/own_keys.hpp"

#include "catalog/planning.hpp"
#include "optimize/keys.hpp"
#include "pg/nodes.hpp"

namespace ivm::verify {
namespace {

algebra::Order first_keys(algebra::Order order, size_t count) {
  order.resize(std::min(order.size(), count));
  return order;
}

// The plan leaves out the constant keys of an aggregate.
size_t sort_keys_of(const Aggref& call) {
  const std::vector<SortGroupClause*> keys = pg::items<SortGroupClause>(call.aggorder);
  return std::count_if(keys.begin(), keys.end(), [&](SortGroupClause* key) {
    return pg::contains(pg::call(get_sortgroupclause_expr, key, call.args), T_Var);
  });
}

// The keys of ORDER BY that decide among the rows of one DISTINCT ON group.
size_t keys_within_distinct(const Query& query) {
  std::set<Index> keys;
  for (const SortGroupClause* key : pg::items<SortGroupClause>(query.sortClause)) keys.insert(key->tleSortGroupRef);
  for (const SortGroupClause* key : pg::items<SortGroupClause>(query.distinctClause)) keys.erase(key->tleSortGroupRef);
  return keys.size();
}

}  // namespace

OwnKeys::OwnKeys(const catalog::View& view) : inherits_(view.uses.corrections.contains("inherited order")) {
  Query* query = catalog::expanded_query(view);
  visit(pg::node(query));
  if (query->sortClause != NIL) --sorted_subqueries_;
  // A Limit may stand for an aggregate of which only the first elements are used.
  const auto is_split = [](const plan::Step& step) { return optimize::merges_branches(*step.rel); };
  if (!std::ranges::any_of(view.plan.steps, is_split)) return;
  for (const auto& [function, keys] : aggregates_) {
    const bool may_take_first = function >= FirstNormalObjectId || function == F_ARRAY_AGG_ANYNONARRAY ||
                                function == F_JSON_AGG || function == F_JSONB_AGG;
    if (may_take_first && (inherits_ || sorted_subqueries_ > 0)) first_elements_ = std::min(first_elements_, keys);
  }
}

void OwnKeys::note_aggregate(Oid function, size_t keys) {
  size_t& fewest = aggregates_.try_emplace(function, keys).first->second;
  fewest = std::min(fewest, keys);
}

void OwnKeys::visit(Node* tree) {
  if (const Aggref* call = IVM_AS(Aggref, tree)) {
    if (call->aggdistinct == NIL) note_aggregate(call->aggfnoid, sort_keys_of(*call));
  } else if (const SubLink* link = IVM_AS(SubLink, tree); link != nullptr && link->subLinkType == ARRAY_SUBLINK) {
    const size_t keys = list_length(castNode(Query, link->subselect)->sortClause);
    for (const Oid function : {F_ARRAY_AGG_ANYNONARRAY, F_ARRAY_AGG_ANYARRAY}) note_aggregate(function, keys);
  } else if (const Query* query = IVM_AS(Query, tree)) {
    if (query->sortClause != NIL) ++sorted_subqueries_;
    for (const WindowClause* window : pg::items<WindowClause>(query->windowClause))
      window_ = std::min<size_t>(window_, list_length(window->orderClause));
    if (query->limitCount != nullptr || query->limitOffset != nullptr)
      limit_ = std::min<size_t>(limit_, list_length(query->sortClause));
    if (query->hasDistinctOn) limit_ = std::min(limit_, keys_within_distinct(*query));
  }
  if (tree == nullptr) return;
  pg::any_child(tree, [&](Node* child) {
    visit(child);
    return false;
  });
}

algebra::Order OwnKeys::of_aggregate(algebra::Order order, Oid function, bool grouped) const {
  // Without GROUP BY, nothing comes between a sorted subquery and the aggregate.
  if (!inherits_ && (!grouped || sorted_subqueries_ == 0)) return order;
  const auto fewest = aggregates_.find(function);
  return first_keys(std::move(order), fewest != aggregates_.end() ? fewest->second : 0);
}

algebra::Order OwnKeys::of_window(algebra::Order order) const {
  return first_keys(std::move(order), inherits_ ? window_ : SIZE_MAX);
}

algebra::Order OwnKeys::of_limit(algebra::Order order) const {
  return first_keys(std::move(order), std::min(inherits_ ? limit_ : SIZE_MAX, first_elements_));
}

}  // namespace ivm::verify
