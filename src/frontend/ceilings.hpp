// Recognises a condition that holds only up to some value of a bigint column, such as `place <= 3` or `place IN (1,
// 2)`.
#pragma once

#include "pg/nodes.hpp"

namespace ivm::frontend {

struct VarCeiling {
  const Var* var;
  int64 most;
};
std::optional<VarCeiling> ceiling_of(Node* condition);

}  // namespace ivm::frontend
