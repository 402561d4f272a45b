// The size of a join's delta, and when it evaluates what may raise.
#include "fixture.hpp"
#include "render/queries.hpp"

namespace ivm::test {
namespace {
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Le;
using testing::Not;

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class JoinDelta : public PlanTest {
 protected:
  void plan_chain(size_t length) {
    Rels tables{scan("r")};
    Exprs links;
    while (tables.size() < length) {
      const RelPtr next = scan("r");
      links.push_back(equal(x(tables.back()), k(next)));
      tables.push_back(next);
    }
    plan_for(b.product(tables, links));
  }

  std::vector<render::Stage> stages(render::InputSet changed) const {
    return render::Queries(plan, {}).delta(plan.steps.back(), changed);
  }

  // The number of terms in each stage.
  std::vector<size_t> terms(render::InputSet changed) const {
    std::vector<size_t> result;
    for (const render::Stage& stage : stages(changed)) result.push_back(occurrences(stage.sql, "UNION ALL") + 1);
    return result;
  }
};

TEST_F(JoinDelta, HasATermForEachSubsetOfAFewChangedInputs) {
  plan_chain(6);
  EXPECT_THAT(terms(0b000100), ElementsAre(1));
  EXPECT_THAT(terms(0b100001), ElementsAre(3));
  EXPECT_THAT(terms(0b101001), ElementsAre(7));
}

TEST_F(JoinDelta, GrowsLinearlyWithManyChangedInputs) {
  constexpr size_t kInputs = 20;
  plan_chain(kInputs);
  const render::InputSet all = (render::InputSet{1} << kInputs) - 1;
  EXPECT_THAT(terms(all), Each(Le(7)));
  EXPECT_LE(terms(all).size(), kInputs / 2);
  EXPECT_EQ(stages(all).back().cols, plan.root->cols);
}

TEST_F(JoinDelta, ReadsAChangedTableOnlyIfAnotherChangedToo) {
  const RelPtr r = scan("orders"), s = scan("customers");
  plan_for(b.product({r, s}, {equal(x(r), k(s))}));
  EXPECT_THAT(stages(0b01).at(0).sql, testing::AllOf(HasSubstr("customers"), Not(HasSubstr("orders"))));
  EXPECT_THAT(stages(0b11).at(0).sql, testing::AllOf(HasSubstr("customers"), HasSubstr("orders")));
}

TEST_F(JoinDelta, DefersWhatMayRaiseForAPairOfChangedRows) {
  const RelPtr r = scan("r"), s = scan("s"), t = scan("t");
  const RelPtr joined = b.product({r, s, t}, {equal(k(r), k(s)), equal(k(s), k(t))});
  const Expr quotient = divide(x(r), x(s));
  for (const RelPtr& view : {b.project(joined, {quotient}), b.filter(joined, {less(quotient, "1")})}) {
    plan_for(view);
    const std::vector<render::Stage> both = stages(0b011);
    ASSERT_EQ(both.size(), 2U);
    EXPECT_THAT(both[0].sql, Not(HasSubstr(" / ")));
    EXPECT_THAT(both[1].sql, HasSubstr(" / "));
    // With one input changed, every row is real.
    EXPECT_EQ(stages(0b001).size(), 1U);
  }
}

TEST_F(JoinDelta, DefersAnOutputOfOneRowButNotAFilter) {
  const RelPtr r = scan("r"), s = scan("s");
  // The row may join only one that has just left.
  plan_for(b.project(b.product({r, s}), {divide("1", x(r))}));
  EXPECT_EQ(stages(0b11).size(), 2U);
  plan_for(b.filter(b.product({r, s}), {less(divide("1", x(r)), "1")}));
  EXPECT_EQ(stages(0b11).size(), 1U);
}

TEST_F(JoinDelta, FollowsAHazardThroughAProjection) {
  const RelPtr r = scan("r"), s = scan("s");
  const RelPtr gaps = b.project(b.product({r, s}), {(x(r) + " - " + x(s)).typed(bigint())});
  plan_for(b.project(gaps, {divide("1", k(gaps))}));
  EXPECT_EQ(stages(0b11).size(), 2U);
}

}  // namespace
}  // namespace ivm::test
