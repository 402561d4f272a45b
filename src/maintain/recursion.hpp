// What the two maintainers of WITH RECURSIVE share: R = base + step(R), where the step is linear in R.
//
// Both work on derivations: a row with a rank, which is 0 from the base, and else one more than the rank of the
// row that it was derived from. A change starts them off with d(base) + (new step - old step)(stored R), and each
// change to R adds new step(dR). No query of theirs ever reads R backwards.
#pragma once

#include "maintain/program.hpp"

namespace ivm::maintain {

// The settings ivm.max_recursion_depth, ivm.max_recursion_rows and ivm.recursion_ranks.
extern int max_recursion_depth, max_recursion_rows;
extern bool recursion_ranks;

class Recursion : public Operator {
 public:
  Recursion(Program& program, int position);
  Delta apply(std::span<Delta> inputs) final;
  void build() final;

 protected:
  // Brings the stored rows up to date with the first derivations. `out` is null during a build.
  virtual void settle(const Delta& seeds, pg::Rows* out) = 0;

  // The derivations that some rows, each with its rank, give or take away.
  void derive(const Delta& rows, pg::Consumer consume);
  Delta make_rows() const { return std::make_shared<pg::Rows>(ranked_); }
  // Fail once the recursion looks endless.
  static void check_depth(int64 depth);
  void count_rows(int64 rows);

  const size_t width_;
  const pg::ShapePtr ranked_;

 private:
  void start(const Delta& seeds, pg::Rows* out);
  void as_derivations(size_t input, const Delta& delta, pg::Consumer consume) const;
  void run_step(std::vector<Delta>& deltas, pg::Consumer consume);

  std::vector<int> inner_;  // the steps that read Self, in order
  int self_ = plan::kConstant;
  int64 rows_ = 0;
};

std::unique_ptr<Operator> make_dred(Program& program, int position);

}  // namespace ivm::maintain
