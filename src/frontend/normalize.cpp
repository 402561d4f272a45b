#include "frontend/normalize.hpp"

#include "pg/compat.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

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

}  // namespace

Query* normalize(Query* query) { return castNode(Query, Normalizer()(pg::node(query))); }

}  // namespace ivm::frontend
