// Prepares a view's query for lowering: expands its plain views, checks its clauses, and normalises its columns.
#include "frontend/definition.hpp"

#include "frontend/limits.hpp"
#include "frontend/scope.hpp"
#include "frontend/traits.hpp"
#include "pg/compat.hpp"
#include "pg/session.hpp"

namespace ivm::frontend {
namespace {

// Gives each value one representation, so that equal expressions compare equal. A reference to a column of a join or of
// a grouping is replaced by the expression that it stands for: in `a JOIN b USING (k)`, `k` becomes `a.k`.
class Normalizer {
 public:
  Node* operator()(Node* node) {
    if (Query* query = IVM_AS(Query, node)) {
      levels_.push_back(query);
      Node* result = pg::map_children(query, std::ref(*this));
      levels_.pop_back();
      return result;
    }
    if (Node* call = pg::call(pg::unwrap_json_aggregate, node)) return (*this)(call);
    const Var* var = IVM_AS(Var, node);
    if (var == nullptr) return pg::map_children(node, std::ref(*this));

    const Query* owner = levels_.at(levels_.size() - 1 - var->varlevelsup);
    if (const Node* alias = pg::alias_expression(rt_fetch(var->varno, owner->rtable), var->varattno)) {
      Node* shifted = pg::copy(alias);
      pg::call(IncrementVarSublevelsUp, shifted, static_cast<int>(var->varlevelsup), 0);
      return (*this)(shifted);
    }
    Var* result = pg::copy(var);
    pg::forget_nulling_joins(result);
    return pg::node(result);
  }

 private:
  std::vector<const Query*> levels_;
};

// Records the relations, and checks the clauses, of every query level.
void admit_query_levels(Node* node, Context& context) {
  if (const Query* query = IVM_AS(Query, node)) context.admit_clauses(*query);
  if (const RangeTblEntry* entry = IVM_AS(RangeTblEntry, node)) {
    if (entry->relid != InvalidOid) context.definition.relations.insert(entry->relid);
    return;
  }
  pg::any_child(
      node, [&](Node* child) { return admit_query_levels(child, context), false; }, QTW_EXAMINE_RTES_BEFORE);
}

}  // namespace

Definition lower(Query* query, const std::function<bool(Oid)>& is_incremental, algebra::Shaping shaping) {
  install_checkpoint();
  const pg::WithSettings settings(pg::portable_settings());
  check_plain_views(query);
  // The rewriter expands plain views, SEARCH and CYCLE.
  pg::call(AcquireRewriteLocks, query, /*forExecute=*/true, /*forUpdatePushedDown=*/false);
  Node* rewritten = pg::node(linitial(pg::call(QueryRewrite, query)));

  Context context(is_incremental);
  context.definition.shaping = shaping;
  admit_query_levels(rewritten, context);
  note_traits(rewritten, context.definition);
  const Lowered lowered = Scope::lower_definition(context, reinterpret_cast<Query*>(Normalizer()(rewritten)));
  algebra::Builder& columns = context.definition.columns;
  context.definition.rel = columns.project(lowered.rel, columns.refs(lowered.outputs));
  return std::move(context.definition);
}

}  // namespace ivm::frontend
