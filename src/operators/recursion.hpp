// What the two maintainers of WITH RECURSIVE share: R = base + step(R), where the step is linear in R.
//
// Both work on derivations: a row with a rank, which is 0 from the base, and else one more than the rank of the
// row that it was derived from. A change starts them off with d(base) + (new step - old step)(stored R), and each
// change to R adds new step(dR). No query of theirs ever reads R backwards.
#pragma once

#include "operators/program.hpp"

namespace ivm::operators {

class Recursion : public Operator {
 public:
  Recursion(Program& program, int position);
  rows::Delta apply(Run& run, std::span<rows::Delta> inputs) final;
  void build(Run& run) final;

 protected:
  // Brings the stored rows up to date with the first derivations. `out` is null during a build.
  virtual void propagate(Run& run, const rows::Delta& seeds, rows::Rows* out) = 0;

  // The derivations that some rows, each with its rank, give or take away.
  void derive(Run& run, const rows::Delta& rows, rows::Consumer consume);
  rows::Delta make_rows() const { return std::make_shared<rows::Rows>(ranked_); }
  // Fail once the recursion looks endless.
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
