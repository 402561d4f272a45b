// Conditions on a view that can be handed to the query which stands in for it.
#pragma once

#include "read/definition.hpp"

namespace ivm::read {

// Whether a clause, as the planner has it, equates a column of the relation with a value from elsewhere.
bool is_join_key(Node* clause, Index relation);

struct Pushdown : Filter {
  // With `changing`, values that differ from one scan to the next qualify too.
  Pushdown(const List* clauses, ExprContext* context, bool changing);

  bool changes = false;
};

}  // namespace ivm::read
