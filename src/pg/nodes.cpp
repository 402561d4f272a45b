#include "pg/nodes.hpp"

#include "pg/compat.hpp"

namespace ivm::pg {
namespace {

bool visit_child(Node* child, void* visit) {
  return child != nullptr && entry([&] { return (*static_cast<std::function<bool(Node*)>*>(visit))(child); });
}

Node* replace_child(Node* child, void* replace) {
  if (child == nullptr) return nullptr;
  return entry([&] { return (*static_cast<std::function<Node*(Node*)>*>(replace))(child); });
}

void add_relations(Node* node, std::set<Oid>& relations) {
  if (const RangeTblEntry* entry = IVM_AS(RangeTblEntry, node)) {
    if (entry->rtekind == RTE_RELATION) relations.insert(entry->relid);
    return;
  }
  any_child(
      node, [&](Node* child) { return add_relations(child, relations), false; }, QTW_EXAMINE_RTES_BEFORE);
}

}  // namespace

bool any_child(const void* tree, const std::function<bool(Node*)>& visit, int flags) {
  void* const closure = const_cast<std::function<bool(Node*)>*>(&visit);
  Node* const parent = node(tree);
  return call([&] {
    if (Query* query = IVM_AS(Query, parent))
      return query_tree_walker(query, IVM_CALLBACK(bool, visit_child), closure, flags);
    return expression_tree_walker(parent, IVM_CALLBACK(bool, visit_child), closure);
  });
}

Node* map_children(const void* tree, const std::function<Node*(Node*)>& replace) {
  void* const closure = const_cast<std::function<Node*(Node*)>*>(&replace);
  Node* const parent = node(tree);
  return call([&] {
    if (Query* query = IVM_AS(Query, parent)) {
      return node(query_tree_mutator(query, IVM_CALLBACK(Node*, replace_child), closure, QTW_IGNORE_JOINALIASES));
    }
    return expression_tree_mutator(parent, IVM_CALLBACK(Node*, replace_child), closure);
  });
}

bool any_node(const void* tree, const std::function<bool(Node*)>& wanted) {
  return tree != nullptr &&
         (wanted(node(tree)) || any_child(tree, [&](Node* child) { return any_node(child, wanted); }));
}

bool contains(const void* tree, NodeTag tag) {
  return any_node(tree, [&](Node* part) { return nodeTag(part) == tag; });
}

std::set<Oid> relations_named_in(const Query* query) {
  std::set<Oid> relations;
  add_relations(node(query), relations);
  return relations;
}

bool is_set_call(Node* expression) {
  const FuncExpr* function = IVM_AS(FuncExpr, expression);
  const OpExpr* op = IVM_AS(OpExpr, expression);
  return (function != nullptr && function->funcretset) || (op != nullptr && op->opretset);
}

Node* make_parameter(int number, Oid type, int32 typmod, Oid collation) {
  Param* param = makeNode(Param);
  param->paramkind = PARAM_EXTERN;
  param->paramid = number;
  param->paramtype = type;
  param->paramtypmod = typmod;
  param->paramcollid = collation;
  param->location = -1;
  return node(param);
}

}  // namespace ivm::pg
