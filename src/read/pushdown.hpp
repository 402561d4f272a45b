// Conditions on a view that can be handed to the query which stands in for it.
#pragma once

#include "read/definition.hpp"

namespace ivm::read {

// A tree walker, which finds whether an expression's value may differ from one scan to the next.
bool reads_executor_parameter(Node* node, void* context);

// Whether a clause, as the planner has it, equates a column of the relation with a value from elsewhere.
bool is_join_key(Node* clause, Index relation);

struct Pushdown : Filter {
  // With `changing`, values that differ from one scan to the next qualify too.
  Pushdown(const List* clauses, ExprContext* context, bool changing);

  bool changes = false;
};

}  // namespace ivm::read
