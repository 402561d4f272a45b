#include "operators/completion.hpp"

namespace ivm::operators {

Completion::Completion(const Place& place, const aggregates::AccumulatorSpec& spec)
    : place_(place), spec_(spec), rel_(*place.program.view.plan.steps[place.step].rel) {
  const algebra::Keys& keys = plan::keys_of(rel_);
  algebra::Cols cols;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].dependent) continue;
    key_positions_.push_back(i);
    cols.push_back(keys[i].col);
  }
  key_types_ = rows::columns_of(place.program.view.plan.columns, cols);
}

size_t Completion::copy_keys(rows::Row group, rows::RowBuffer& key) const {
  for (size_t i = 0; i < key_positions_.size(); ++i) key.set(i, group[key_positions_[i]]);
  return key_positions_.size();
}

}  // namespace ivm::operators
