// Finds the conditions on a view that can be pushed down into the query that a read runs in its place.
#pragma once

#include "read/definition.hpp"

namespace ivm::read {

// A tree walker, which finds whether an expression's value may differ from one scan to the next.
bool reads_executor_parameter(Node* node, void* context);

// Whether a clause, as the planner has it, equates a column of the relation with a value from elsewhere.
bool is_join_key(Node* clause, Index relation);

struct Pushdown : Filter {
  // Which values a pushed-down condition may compare a column with.
  enum class Values {
    kConstant,  // those that are the same for every scan
    kPerScan,   // also those that differ from one scan to the next, such as a join key
  };

  // The conditions' own parameters follow those in `first`.
  Pushdown(const List* clauses, ExprContext* context, Values values, std::vector<Parameter> first);

  bool changes = false;  // the filter has a value that differs from one scan to the next
};

}  // namespace ivm::read
