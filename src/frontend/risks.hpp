// Judges whether a node of an expression may raise an error, so that the planner knows what it may compute early.
#pragma once

#include "pg/nodes.hpp"

namespace ivm::frontend {

// Which errors an expression may raise.
enum class Risk {
  kNone,
  kBadOperand,  // for an operand that is malformed or of the wrong kind, whatever the others are
  kOverflow,
  kAny,
};

// Whether the node itself, given its children's values, may raise an error.
Risk risk_of(Node* node);

// A closer look at the nodes that joins are commonly made of. Release 0.1 took them all to raise any error, and stored
// what follows from that. Returns nothing if risk_of() is right.
std::optional<Risk> lesser_risk_of(Node* node);

// Whether the node is a built-in function of dates, times and constants, such as `date_trunc('day', at)`.
bool converts_times(Node* node);

}  // namespace ivm::frontend
