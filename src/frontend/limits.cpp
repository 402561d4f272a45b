// Counts the subqueries that a definition will have once its plain views are expanded.
#include "frontend/limits.hpp"

#include "algebra/checkpoint.hpp"
#include "algebra/expr.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

constexpr size_t kMaxSubqueries = 5000;

class SubqueryCounter {
 public:
  size_t within(Node* node) {
    if (const RangeTblEntry* entry = IVM_AS(RangeTblEntry, node))
      return entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_VIEW ? of_view(entry->relid) : 0;
    size_t count = 0;
    const auto add = [&](Node* child) {
      check_subquery_count(count += within(child) + (IsA(child, Query) ? 1 : 0));
      return false;
    };
    pg::any_child(node, add, QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
    return count;
  }

 private:
  // A view that is reached again while it is being counted adds 0. The server's rewriter reports a real cycle.
  size_t of_view(Oid view) {
    const auto [known, first] = views_.emplace(view, 0);
    if (first) known->second = 1 + within(pg::node(pg::stored_query(pg::Table(view, AccessShareLock))));
    return known->second;
  }

  std::map<Oid, size_t> views_;
};

}  // namespace

void check_subquery_count(size_t count) {
  if (count <= kMaxSubqueries) return;
  throw algebra::Unsupported(
      "more than " + std::to_string(kMaxSubqueries) +
          " subqueries, counting a plain view or a correlated CTE once for each time that it is read",
      "Turn the plain views and CTEs that are read several times into incremental views.");
}

void check_plain_views(Query* query) { SubqueryCounter().within(pg::node(query)); }

void install_checkpoint() {
  algebra::checkpoint_hook = [] {
    pg::check_interrupts();
    if (stack_is_too_deep()) pg::call(check_stack_depth);
  };
}

}  // namespace ivm::frontend
