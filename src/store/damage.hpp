// Records that a view's stored rows do not follow from its tables. That happens when a function that is declared
// IMMUTABLE returns something new: a row that should be removed is then not there.
//
// An operator that finds such a mismatch notes it and stops as soon as it can. Its delta and its backing table are then
// worthless, but every change that it has made to the view itself has been reported. The view must be rebuilt.
#pragma once

namespace ivm::store {

class Damage {
 public:
  void note() { found_ = true; }
  explicit operator bool() const { return found_; }

 private:
  bool found_ = false;
};

}  // namespace ivm::store
