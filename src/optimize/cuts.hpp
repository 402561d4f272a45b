// Lists the places at which a definition could keep partial aggregates: see optimize/partial_aggregates.hpp.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

using InputGroup = std::set<size_t>;

// A place for partial aggregates: some inputs of a join beneath a Reduce.
struct Cut {
  algebra::RelPtr reduce;
  std::vector<size_t> path;  // the inputs that lead from the Reduce's input to the join
  InputGroup facts;          // inputs of the join
};

// The cuts of a definition, those with fewer facts first.
std::vector<Cut> cuts_of(const algebra::RelPtr& root);

// A cut as a view's label records it.
struct ChosenCut {
  int position;                // in the cuts_of() the definition, once the cuts before it have been made
  std::set<int> ungated = {};  // the dimensions that have a filter but no gate: see optimize/partial_aggregates.hpp

  bool operator==(const ChosenCut&) const = default;
};
using ChosenCuts = std::vector<ChosenCut>;

// Whether the node is a Block that may be merged into its reader.
bool is_open_block(const algebra::Rel& rel);
// Whether the groups share an input.
bool meet(const InputGroup& a, const InputGroup& b);
// The groups of inputs that the join's conditions connect, once those in `without` are taken away.
std::vector<InputGroup> connected_inputs(const algebra::Rel& join, const InputGroup& without);

}  // namespace ivm::optimize
