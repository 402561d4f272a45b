// What the two operators for WITH RECURSIVE share: counting for UNION ALL (recursion.cpp), and DRed for UNION
// (dred.cpp). Both maintain R = base + step(R), where the step is linear in R.
//
// Both work on derivations. A derivation is a row with a rank: 0 if it comes from the base, and otherwise one more than
// the rank of the row that it was derived from. With d(x) for the change to x:
//
//   the first derivations, or seeds = d(base) + (new step - old step)(stored R)
//   those of each further round     = new step(the last round's change to R)
//
// No query ever searches backwards, from a row to the rows that derive it.
#pragma once

#include "operators/program.hpp"

namespace ivm::operators {

class Recursion : public Operator {
 public:
  Recursion(Program& program, int position);
  rows::Delta apply(Run& run, std::span<rows::Delta> inputs) final;
  void build(Run& run) final;

 protected:
  // Follows the seeds until nothing more changes, and updates the stored rows. `out` receives the change to R, and is
  // null during a build.
  virtual void propagate(Run& run, const rows::Delta& seeds, rows::Rows* out) = 0;

  // Applies the step to `rows`, a change to R with ranks. `consume` receives the derivations that are gained or lost.
  void derive(Run& run, const rows::Delta& rows, rows::Consumer consume);
  rows::Delta make_rows() const { return std::make_shared<rows::Rows>(ranked_); }
  // These raise an error past ivm.max_recursion_depth and ivm.max_recursion_rows, since the recursion may be endless.
  static void check_depth(int64 depth);
  void count_rows(int64 rows);

  const size_t width_;
  const rows::ShapePtr ranked_;

 private:
  void start(Run& run, const rows::Delta& seeds, rows::Rows* out);
  void as_derivations(size_t input, const rows::Delta& delta, rows::Consumer consume) const;
  void run_step(Run& run, std::vector<rows::Delta>& deltas, rows::Consumer consume);

  std::vector<int> inner_;  // the steps that read Self, in order
  int self_ = plan::kConstant;
  int64 rows_ = 0;
};

}  // namespace ivm::operators
