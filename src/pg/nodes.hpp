// Lets C++ code iterate over the server's lists, and walk and copy its expression trees.
#pragma once

#include "pg/error.hpp"

namespace ivm::pg {

template <class T>
std::vector<T*> items(const List* list) {
  std::vector<T*> result;
  result.reserve(list_length(list));
  for (int i = 0; i < list_length(list); ++i) result.push_back(static_cast<T*>(list_nth(list, i)));
  return result;
}

inline std::vector<Oid> oids(const List* list) {
  std::vector<Oid> result;
  result.reserve(list_length(list));
  for (int i = 0; i < list_length(list); ++i) result.push_back(list_nth_oid(list, i));
  return result;
}

inline Node* node(const void* pointer) { return static_cast<Node*>(const_cast<void*>(pointer)); }

template <class T>
T* copy(const T* tree) {
  return static_cast<T*>(call(copyObjectImpl, static_cast<const void*>(tree)));
}

inline bool same(const void* a, const void* b) { return call(::equal, a, b); }

// Calls `visit` on each child of a node, until it returns true. The children of a Query are its expressions
// and subqueries; `flags` are those of query_tree_walker.
bool any_child(const void* tree, const std::function<bool(Node*)>& visit, int flags = QTW_IGNORE_JOINALIASES);
// Copies a node, with each child replaced by what `replace` returns for it.
Node* map_children(const void* tree, const std::function<Node*(Node*)>& replace);
// Whether the tree, or a subquery in it, has a node that is `wanted`.
bool any_node(const void* tree, const std::function<bool(Node*)>& wanted);
// Whether the tree, or a subquery in it, has a node with this tag.
bool contains(const void* tree, NodeTag tag);
// The relations in the range tables of the query and of its subqueries.
std::set<Oid> relations_named_in(const Query* query);

// Whether the node itself, and not only an argument of it, is a function or an operator that returns a set.
bool is_set_call(Node* expression);
// The node for `$number`. It may raise a server error, so call it through pg::call.
Node* make_parameter(int number, Oid type, int32 typmod, Oid collation);

}  // namespace ivm::pg

// The node as a T, or null if it is something else.
#define IVM_AS(T, pointer) ((pointer) != nullptr && IsA(pointer, T) ? reinterpret_cast<::T*>(pointer) : nullptr)
