// Collects computed columns, and adds them to their relation together.
#include "frontend/columns.hpp"

#include <algorithm>

namespace ivm::frontend {
using namespace algebra;

Col NewColumns::add(const Expr& value) {
  const Col bare = value.as_column();
  const bool has = pending_.contains(bare) || std::find(rel_->cols.begin(), rel_->cols.end(), bare) != rel_->cols.end();
  if (has && (!value.type || value.type->collation == builder_.type(bare)->collation)) return bare;
  const Col col = builder_.add(value.type);
  pending_.emplace(col, value.substitute(pending_));
  return col;
}

void NewColumns::flush() {
  if (pending_.empty()) return;
  Cols cols = rel_->cols;
  Block block{{}, builder_.refs(cols)};
  for (auto& [col, value] : std::exchange(pending_, {})) {
    cols.push_back(col);
    block.outputs.push_back(std::move(value));
  }
  rel_ = make(std::move(block), std::move(cols), {rel_});
}

}  // namespace ivm::frontend
