// A correlation is lifted into a join condition where that is safe, and else removed by joining in its domain.
#include "fixture.hpp"

namespace ivm::test {
namespace {
using testing::ElementsAre;
using testing::IsEmpty;

class Decorrelation : public PlanTest {
 protected:
  void plan_subquery(const RelPtr& subquery, Apply op = {}) {
    plan_for(Builder::apply(outer, subquery, std::move(op)));
    EXPECT_THAT(steps<Apply>(), IsEmpty());
    for (const plan::Step& step : plan.steps) EXPECT_THAT(step.rel->free, IsEmpty());
  }

  // A domain is a grouping by tokens, and those are the only bytea columns in these tests.
  bool has_domain() const {
    const auto groupings = steps<Reduce>();
    return std::any_of(groupings.begin(), groupings.end(), [&](const plan::Step* step) {
      const Keys& keys = plan::keys_of(*step->rel);
      return std::any_of(keys.begin(), keys.end(),
                         [&](const Key& key) { return plan.columns.type(key.col) == bytes(); });
    });
  }

  const RelPtr outer = scan("outer"), inner = scan("inner");
  const RelPtr same_key = b.filter(inner, {equal(k(inner), k(outer))});
  const RelPtr lower_key = b.filter(inner, {less(k(inner), k(outer))});
};

TEST_F(Decorrelation, AnyFilterBecomesAJoinCondition) {
  plan_subquery(lower_key);
  EXPECT_EQ(only<Block>().inputs.size(), 2U);
  EXPECT_EQ(stored(), 0U);
  plan_subquery(lower_key, {.outer = true});
  EXPECT_EQ(only<LeftJoin>().rel->as<LeftJoin>()->conjuncts.size(), 1U);
  EXPECT_EQ(stored(), 0U);
}

TEST_F(Decorrelation, AnEqualityBecomesTheKeyOfAnAggregate) {
  plan_subquery(count(same_key));
  EXPECT_FALSE(has_domain());
  EXPECT_THAT(columns_of(plan::keys_of(*only<Reduce>().rel)), ElementsAre(inner->cols[0]));
  EXPECT_TRUE(only<LeftJoin>().single_match);
  EXPECT_THAT(advice(), ElementsAre("outer.k"));
}

TEST_F(Decorrelation, AnEqualityBecomesTheKeyOfALimit) {
  plan_subquery(limit(same_key, {}, x(inner), "2"));
  EXPECT_FALSE(has_domain());
  EXPECT_THAT(columns_of(plan::keys_of(*only<Limit>().rel)), ElementsAre(inner->cols[0]));
}

TEST_F(Decorrelation, AnUncorrelatedScalarIsOneRowInAnInnerJoin) {
  plan_subquery(count(inner), {.outer = true});
  EXPECT_TRUE(only<Reduce>().rel->as<Reduce>()->scalar);
  EXPECT_THAT(steps<LeftJoin>(), IsEmpty());
}

TEST_F(Decorrelation, AnInequalityUnderAnAggregateNeedsTheDomain) {
  plan_subquery(count(lower_key));
  EXPECT_TRUE(has_domain());
}

TEST_F(Decorrelation, AnEqualityThatDiffersFromGroupByNeedsTheDomain) {
  Equality coarser = *equal(k(inner), k(outer)).equality;
  coarser.groups_left = false;
  plan_subquery(count(b.filter(inner, {coarser.with(k(inner), k(outer))})));
  EXPECT_TRUE(has_domain());
}

// Lifting the condition would evaluate the division for inner rows that no outer row matches.
TEST_F(Decorrelation, AnArgumentThatMayRaiseNeedsTheDomain) {
  const RelPtr quotients = b.project(same_key, {divide("1", x(inner))});
  plan_subquery(
      b.reduce(quotients, {.keys = {}, .aggregates = {aggregate(Kind::kIntegerSum, k(quotients))}, .scalar = true}));
  EXPECT_TRUE(has_domain());
}

TEST_F(Decorrelation, AnOuterJoinNeedsTheDomainOnlyIfItsConditionMayRaiseForAPair) {
  plan_for(Builder::left_join(outer, inner, {less(divide("1", x(outer)), x(inner))}));
  EXPECT_FALSE(has_domain());
  plan_for(Builder::left_join(outer, inner, {less(divide(x(inner), x(outer)), "1")}));
  EXPECT_TRUE(has_domain());
}

TEST_F(Decorrelation, AFunctionOfTheOuterRowIsLeftAlone) {
  plan_for(Builder::apply(outer, make(Source{"SELECT generate_series(1, " + x(outer) + ")"}, {b.add(bigint())})));
  EXPECT_THAT(only<Apply>().inputs, ElementsAre(0, plan::kConstant));
  EXPECT_EQ(stored(), 0U);
}

}  // namespace
}  // namespace ivm::test
