// What the lowering of all query levels shares: types, and the rules for what a definition may use.
#pragma once

#include "frontend/definition.hpp"

namespace ivm::frontend {

class Context {
 public:
  explicit Context(std::function<bool(Oid)> is_incremental) : is_incremental_(std::move(is_incremental)) {}

  algebra::TypePtr type(Oid oid, int32 typmod = -1, Oid collation = InvalidOid);
  algebra::TypePtr type_of(const void* expression);

  // These throw algebra::Unsupported. admit() looks at one node, not at its children.
  void admit(Node* node);
  void admit_table(const RangeTblEntry& entry);

  Definition definition;

 private:
  void admit_function(Oid function, Node* call);
  void admit_printing(Oid type);

  std::function<bool(Oid)> is_incremental_;
  std::map<std::tuple<Oid, int32, Oid>, algebra::TypePtr> types_;
};

// Refuses a table whose rows can change or vanish without a trigger firing.
void admit_storage(Oid table);

inline bool built_in(Oid object) { return object < FirstNormalObjectId; }
bool deterministic(Oid collation);

}  // namespace ivm::frontend
