// Expressions, and the facts that nodes derive about themselves.
#include "fixture.hpp"

namespace ivm::test {
namespace {
using testing::ElementsAre;
using testing::IsEmpty;

using Algebra = PlanTest;

TEST_F(Algebra, SubstitutionKeepsPrecedenceAndIsSimultaneous) {
  const RelPtr r = scan("r");
  const Expr product = x(r) + " * " + y(r);
  EXPECT_EQ(product.substitute({{r->cols[1], y(r) + " + 1"}, {r->cols[2], k(r)}}).sql(names), "(r.y + 1) * r.k");
}

TEST_F(Algebra, TextThatLooksLikeAColumnIsNotOne) {
  const RelPtr r = scan("r");
  const Expr literal("'" + name_of(r->cols[0]) + "'");
  EXPECT_THAT(literal.columns(), IsEmpty());
  EXPECT_EQ(literal.substitute({{r->cols[0], "1"}}).sql(), literal.sql());
}

TEST_F(Algebra, AnEqualitySurvivesSubstitutionButNotExtension) {
  const RelPtr r = scan("r");
  const Expr equality = equal(k(r), x(r));
  const Expr renamed = equality.substitute({{r->cols[0], y(r)}});
  ASSERT_NE(renamed.equality, nullptr);
  EXPECT_EQ(renamed.equality->left.as_column(), r->cols[2]);
  EXPECT_EQ((equality + " OR true").equality, nullptr);
}

TEST_F(Algebra, ACorrelatedColumnIsFreeUntilItsApply) {
  const RelPtr outer = scan("outer"), inner = scan("inner");
  const RelPtr subquery = count(b.filter(inner, {equal(k(inner), x(outer))}));
  EXPECT_THAT(subquery->free, ElementsAre(outer->cols[1]));
  EXPECT_THAT(Builder::apply(outer, subquery)->free, IsEmpty());
  EXPECT_THAT(substitute(subquery, {{outer->cols[1], "7"}})->free, IsEmpty());
}

TEST_F(Algebra, ARecursionOverNoTableIsConstantThoughItsTermIsNot) {
  const RelPtr one = make(Source{"VALUES (1)"}, {b.add(bigint())});
  const RelPtr counted = recursion(one, [&](const RelPtr& self) { return b.filter(self, {less(k(self), "9")}); });
  EXPECT_FALSE(counted->inputs[1]->constant());
  EXPECT_TRUE(counted->constant());
}

TEST_F(Algebra, ATransformVisitsASharedNodeOnceAndKeepsItShared) {
  const RelPtr r = scan("r"), replacement = b.filter(r, {"true"});
  int visits = 0;
  const RelPtr result = transform(b.product({b.alias(r), b.alias(r)}), [&](const RelPtr& rel) {
    visits += rel == r ? 1 : 0;
    return rel == r ? replacement : rel;
  });
  EXPECT_EQ(visits, 1);
  for (const RelPtr& alias : result->inputs) EXPECT_EQ(alias->inputs[0], replacement);
}

}  // namespace
}  // namespace ivm::test
