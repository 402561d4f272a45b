// Planning and rendering do work in proportion to the definition, and can be stopped. Checkpoints are the measure.
#include "algebra/checkpoint.hpp"
#include "explain/explain.hpp"
#include "fixture.hpp"
#include "optimize/keys.hpp"

namespace ivm::test {
namespace {

struct Cancelled {};

class Growth : public PlanTest {
 protected:
  using Level = std::function<RelPtr(const RelPtr&)>;

  ~Growth() override { checkpoint_hook = nullptr; }

  // The checkpoints that it takes to plan and explain `levels` of something. It throws Cancelled at `most`.
  size_t work(const Level& level, int levels, size_t most = 1'000'000) {
    RelPtr rel = keyed_scan("r");
    for (int i = 0; i < levels; ++i) rel = level(rel);
    left_ = most;
    checkpoint_hook = [] {
      if (--left_ == 0) throw Cancelled();
    };
    plan_for(rel);
    explain::describe_view(plan, {}, explain::Detail::kDeltaQueries);
    optimize::identity_of(*plan.root);
    checkpoint_hook = nullptr;
    return most - left_;
  }

  void expect_linear(const Level& level) { EXPECT_LT(work(level, 60), 2.5 * static_cast<double>(work(level, 30))); }

  RelPtr self_join(const RelPtr& rel) {
    const RelPtr first = b.alias(rel), second = b.alias(rel);
    return b.project(b.product({first, second}, {equal(x(first), k(second))}), {k(first), x(second), y(second)});
  }

 private:
  static inline size_t left_ = 0;
};

TEST_F(Growth, SubqueriesThatAreEachJoinedTwice) {
  expect_linear([&](const RelPtr& rel) { return self_join(rel); });
}

TEST_F(Growth, SubqueriesThatAreEachUnitedTwice) {
  expect_linear([&](const RelPtr& rel) { return b.union_all({b.alias(rel), b.alias(rel)}); });
}

TEST_F(Growth, AChainOfOuterJoins) {
  expect_linear([&](const RelPtr& rel) {
    const RelPtr next = scan("s");
    return b.project(Builder::left_join(rel, next, {equal(x(rel), k(next))}), {k(rel), x(next), y(next)});
  });
}

TEST_F(Growth, AnExpressionThatDoubles) {
  expect_linear([&](const RelPtr& rel) { return b.project(rel, {k(rel), divide(x(rel), x(rel)), y(rel)}); });
}

TEST_F(Growth, TheHookStopsPlanning) {
  EXPECT_THROW(work([&](const RelPtr& rel) { return self_join(rel); }, 30, 100), Cancelled);
}

TEST_F(Growth, TheShapingOfTheFirstReleaseStoresNoStepForItsSize) {
  RelPtr rel = scan("r");
  for (int i = 0; i < 6; ++i) rel = self_join(rel);
  plan_for(rel);
  EXPECT_GT(stored(), 0U);
  plan = plan::make_plan(rel, b, Shaping::kLiteral);
  EXPECT_EQ(stored(), 0U);
}

}  // namespace
}  // namespace ivm::test
