// What a plan stores, which indexes it wants, and which writers it makes wait.
#include "fixture.hpp"
#include "optimize/keys.hpp"
#include "plan/layout.hpp"

namespace ivm::test {
namespace {
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

using Steps = PlanTest;

TEST_F(Steps, NestedJoinsAndFiltersBecomeOneBlockWithoutState) {
  const RelPtr r = scan("r"), s = scan("s"), t = scan("t");
  const RelPtr inner = b.filter(b.product({r, s}, {equal(k(r), k(s))}), {less(x(r), "5")});
  plan_for(b.product({inner, t}, {equal(x(s), k(t))}));
  EXPECT_THAT(only<Block>().inputs, ElementsAre(0, 1, 2));
  EXPECT_EQ(only<Block>().rel->as<Block>()->conjuncts.size(), 3U);
  EXPECT_EQ(stored(), 0U);
}

TEST_F(Steps, UnreadColumnsAndAggregatesAreDropped) {
  const RelPtr r = scan("r");
  const RelPtr groups =
      b.reduce(r, {{{r->cols[0]}}, {aggregate(Kind::kMax, x(r)), aggregate(Kind::kIntegerSum, y(r))}});
  plan_for(b.project(groups, {col(groups, 2)}));
  EXPECT_THAT(only<Scan>().rel->cols, ElementsAre(r->cols[0], r->cols[2]));
  EXPECT_EQ(only<Reduce>().strategy, plan::Strategy::kAccumulate);
}

TEST_F(Steps, RowsThatReadNoTableNeedNoStep) {
  const RelPtr r = scan("r"), values = make(Source{"VALUES (1)"}, {b.add(bigint())});
  plan_for(count(values));
  EXPECT_THAT(plan.steps, IsEmpty());
  plan_for(b.product({r, values}, {equal(k(r), k(values))}));
  EXPECT_THAT(plan.steps.back().inputs, ElementsAre(0, plan::kConstant));
  EXPECT_THAT(plan.steps.back().conflicts, IsEmpty());
  EXPECT_THAT(advice(), IsEmpty());
}

TEST_F(Steps, ASharedSubqueryIsStoredOnce) {
  const RelPtr r = scan("r"), groups = group(r, k(r), Kind::kIntegerSum, x(r));
  const RelPtr first = b.alias(groups), second = b.alias(groups);
  plan_for(b.product({first, second}, {equal(x(first), k(second))}));
  EXPECT_TRUE(only<Reduce>().stored);
  EXPECT_EQ(stored(), 1U);
}

TEST_F(Steps, OnlyFiltersOfThePreservedSideMoveBelowAnOuterJoin) {
  const RelPtr r = scan("r"), s = scan("s");
  const Expr on_preserved = less(y(r), "1"), on_padded = less(y(s), "2");
  const Expr where_preserved = less(x(r), "3"), where_padded = less(x(s), "4");
  plan_for(b.filter(Builder::left_join(r, s, {on_preserved, on_padded}), {where_preserved, where_padded}));
  const auto conditions = [&](const RelPtr& rel) { return join(optimize::conjuncts_of(*rel), ", ").sql(names); };
  const RelPtr outer = only<LeftJoin>().rel;
  EXPECT_EQ(conditions(outer->inputs[0]), "r.x < 3");
  EXPECT_EQ(conditions(outer->inputs[1]), "s.y < 2");
  EXPECT_EQ(conditions(outer), "r.y < 1");
  EXPECT_EQ(conditions(plan.root), "s.x < 4");
}

TEST_F(Steps, ARecursionRunsTheStepsThatReadItself) {
  const RelPtr root = scan("root"), edge = scan("edge");
  plan_for(recursion(root, [&](const RelPtr& self) {
    return b.project(b.product({self, edge}, {equal(k(self), k(edge))}), {x(edge)});
  }));
  const int fixpoint = plan.step_of(*only<Fixpoint>().rel);
  const plan::Step& term = plan.steps[only<Fixpoint>().inputs[1]];
  EXPECT_TRUE(only<Fixpoint>().stored);
  EXPECT_EQ(only<Self>().recursion, fixpoint);
  EXPECT_EQ(term.recursion, fixpoint);
  for (const plan::Step* table : steps<Scan>()) EXPECT_EQ(table->recursion, -1);
  EXPECT_EQ(term.rel->cols.back(), only<Self>().rel->cols.back()) << "the rank is carried through";
  EXPECT_THAT(advice(), ElementsAre("edge.k"));
  EXPECT_EQ(only<Fixpoint>().indexes.size(), 1U);
  EXPECT_THAT(term.conflicts, IsEmpty());
  EXPECT_TRUE(only<Fixpoint>().conflicts.at(0).exclusive);
}

TEST_F(Steps, ARecursionThatIsNotLinearIsRecomputed) {
  const RelPtr root = scan("root");
  plan_for(recursion(root, [&](const RelPtr& self) { return limit(self, {}, k(self), "1"); }));
  EXPECT_TRUE(only<Recompute>().stored);
  EXPECT_THAT(steps<Fixpoint>(), IsEmpty());
}

TEST_F(Steps, TooWideAJoinIsRefused) {
  Rels tables;
  while (tables.size() < 60) tables.push_back(scan("r"));
  EXPECT_NO_THROW(plan_for(b.product(tables)));
  tables.push_back(scan("r"));
  EXPECT_THROW(plan_for(b.product(tables)), Unsupported);
}

TEST_F(Steps, TheLayoutDependsOnAggregatesButNotOnNames) {
  const auto layout = [&](const std::string& table, Kind kind) {
    b = {};
    const RelPtr r = scan(table);
    plan_for(group(r, k(r), kind, x(r)));
    return plan::describe_layout(plan);
  };
  EXPECT_EQ(layout("before", Kind::kMin), layout("after", Kind::kMin));
  EXPECT_NE(layout("before", Kind::kMin), layout("before", Kind::kIntegerSum));
}

using Indexes = PlanTest;

TEST_F(Indexes, AJoinProbesEachSideByItsEqualities) {
  const RelPtr r = scan("r"), s = scan("s");
  plan_for(b.product({r, s}, {equal(x(r), k(s)), less(y(r), y(s))}));
  EXPECT_THAT(advice(), ElementsAre("r.x", "s.k"));
}

TEST_F(Indexes, OnlyAnAggregateWithoutAnInverseReadsItsInput) {
  const RelPtr r = scan("r");
  plan_for(group(r, k(r), Kind::kIntegerSum, x(r)));
  EXPECT_THAT(advice(), IsEmpty());
  plan_for(group(r, k(r), Kind::kHolistic, x(r)));
  EXPECT_THAT(advice(), ElementsAre("r.k"));
  plan_for(group(r, k(r), Kind::kMax, x(r)));
  EXPECT_THAT(advice(), ElementsAre("r.k, r.x ASC NULLS LAST"));
}

TEST_F(Indexes, ALongerIndexServesItsPrefix) {
  const RelPtr r = scan("r");
  plan_for(b.reduce(r, {{{r->cols[0]}}, {aggregate(Kind::kHolistic, y(r)), aggregate(Kind::kMin, x(r))}}));
  EXPECT_THAT(advice(), ElementsAre("r.k, r.x ASC NULLS LAST"));
}

TEST_F(Indexes, ALimitRefillsInOrderAndFindsItsOwnRowsByKey) {
  const RelPtr r = scan("r");
  plan_for(limit(r, {{r->cols[0]}}, x(r), "3"));
  EXPECT_THAT(advice(), ElementsAre("r.k, r.x DESC NULLS FIRST"));
  EXPECT_THAT(indexes(only<Limit>()), ElementsAre("r.k"));
}

TEST_F(Indexes, AJoinIsStoredIfNoTableCanGiveTheOrder) {
  const RelPtr r = scan("r"), s = scan("s");
  plan_for(group(b.product({r, s}, {equal(k(r), k(s))}), x(r), Kind::kMin, y(s)));
  const plan::Step& joined = plan.steps[only<Reduce>().inputs[0]];
  EXPECT_TRUE(joined.stored);
  EXPECT_THAT(indexes(joined), ElementsAre("r.x, s.y ASC NULLS LAST"));
}

TEST_F(Indexes, AUnionIsStoredToBeJoined) {
  const RelPtr r = scan("r"), both = b.union_all({scan("s"), scan("t")});
  plan_for(both);
  EXPECT_EQ(stored(), 0U);
  plan_for(b.product({r, both}, {equal(k(r), k(both))}));
  EXPECT_TRUE(only<Union>().stored);
  EXPECT_EQ(only<Union>().indexes.size(), 1U);
}

TEST_F(Indexes, StoredKeysThatMayBeLongAreHashed) {
  const RelPtr r = scan("r", {.type = unbounded()});
  b.disabled_rules = {CostRule::kWindowRanges};
  plan_for(window(r, {{r->cols[0]}}));
  EXPECT_THAT(indexes(only<Window>()), ElementsAre("hash r.k"));
  EXPECT_THAT(advice(), ElementsAre("r.k"));
}

class KeyLocks : public PlanTest {
 protected:
  // Each conflict as "first input(keys) second input(keys)".
  Strings conflicts(const plan::Step& step) const {
    const auto describe = [&](const plan::Conflict::Side& side) -> std::string {
      if (side.input == plan::kConstant) return "-";
      Exprs keys;
      for (const size_t key : side.keys) keys.push_back(step.lock_keys[side.input].keys[key]);
      return std::to_string(side.input) + "(" + join(keys, ", ").sql(names) + ")";
    };
    Strings result;
    for (const plan::Conflict& conflict : step.conflicts) {
      result.push_back(describe(conflict.first) + " " + describe(conflict.second) +
                       (conflict.exclusive ? " exclusive" : ""));
    }
    return result;
  }
};

TEST_F(KeyLocks, FiltersAndGroupsHaveNone) {
  const RelPtr r = scan("r");
  plan_for(group(b.filter(r, {less(y(r), "0")}), k(r), Kind::kMin, x(r)));
  for (const plan::Step& step : plan.steps) EXPECT_THAT(step.conflicts, IsEmpty());
}

TEST_F(KeyLocks, TablesThatShareNoKeyConflictWhole) {
  const RelPtr r = scan("r"), s = scan("s"), t = scan("t");
  plan_for(b.product({r, s, t}, {equal(k(r), k(s)), equal(x(s), x(t)), less(y(r), y(t))}));
  EXPECT_THAT(conflicts(only<Block>()), UnorderedElementsAre("0(r.k) 1(s.k)", "1(s.x) 2(t.x)", "0() 2()"));
}

TEST_F(KeyLocks, AnImpliedEqualityIsAKeyToo) {
  const RelPtr r = scan("r"), s = scan("s"), t = scan("t");
  plan_for(b.product({r, s, t}, {equal(k(r), k(s)), equal(k(s), k(t))}));
  EXPECT_THAT(conflicts(only<Block>()), UnorderedElementsAre("0(r.k) 1(s.k)", "1(s.k) 2(t.k)", "0(r.k) 2(t.k)"));
}

TEST_F(KeyLocks, AnEqualityWithoutAHashIsNoKey) {
  const RelPtr r = scan("r"), s = scan("s");
  Equality unhashable = *equal(k(r), k(s)).equality;
  unhashable.hashable = false;
  plan_for(b.product({r, s}, {unhashable.with(k(r), k(s))}));
  EXPECT_THAT(conflicts(only<Block>()), ElementsAre("0() 1()"));
}

TEST_F(KeyLocks, AComputedKeyIsEvaluatedOnlyBehindItsFilters) {
  const RelPtr r = scan("r"), s = scan("s");
  b.disabled_rules = {CostRule::kStoredJoinKeys};
  plan_for(b.product({r, s}, {less("0", x(r)), equal(divide("1", x(r)), k(s)), less("0", x(s))}));
  EXPECT_EQ(join(only<Block>().lock_keys[0].filters, ", ").sql(names), "0 < r.x");
  EXPECT_THAT(only<Block>().lock_keys[1].filters, IsEmpty());
}

TEST_F(KeyLocks, ThePaddedSideOfAnOuterJoinIsExclusive) {
  const RelPtr r = scan("r"), s = scan("s");
  plan_for(Builder::left_join(r, s, {equal(k(r), x(s))}));
  EXPECT_THAT(conflicts(only<LeftJoin>()), ElementsAre("0(r.k) 1(s.x) exclusive"));
  const RelPtr values = make(Source{"VALUES (1)"}, {b.add(bigint())});
  plan_for(Builder::left_join(values, s, {}));
  EXPECT_THAT(conflicts(only<LeftJoin>()), ElementsAre("0() 1() exclusive"));
}

TEST_F(KeyLocks, PartitionsAreExclusive) {
  const RelPtr r = scan("r");
  plan_for(window(r, {{r->cols[0]}}));
  EXPECT_THAT(conflicts(only<Window>()), ElementsAre("- 0(r.k) exclusive"));
  plan_for(limit(r, {}, x(r), "3"));
  EXPECT_THAT(conflicts(only<Limit>()), ElementsAre("- - exclusive"));
}

using Identity = PlanTest;

TEST_F(Identity, IsTheKeyOfATableOrAGroupOrElseEveryColumn) {
  const RelPtr keyed = keyed_scan("r"), bag = scan("s"), groups = group(bag, x(bag), Kind::kMin, y(bag));
  EXPECT_THAT(optimize::identity_of(*keyed), ElementsAre(keyed->cols[0]));
  EXPECT_THAT(optimize::identity_of(*groups), ElementsAre(groups->cols[0]));
  EXPECT_EQ(optimize::identity_of(*bag), bag->cols);
  const RelPtr without_key = b.project(keyed, {x(keyed), y(keyed)});
  EXPECT_EQ(optimize::identity_of(*without_key), without_key->cols);
}

TEST_F(Identity, AJoinToAKeyAddsNothingToIt) {
  const RelPtr r = keyed_scan("r"), s = keyed_scan("s");
  EXPECT_THAT(optimize::identity_of(*b.product({r, s}, {equal(x(r), k(s))})), ElementsAre(r->cols[0]));
  EXPECT_THAT(optimize::identity_of(*b.product({r, s}, {equal(x(r), x(s))})), ElementsAre(r->cols[0], s->cols[0]));
}

// A constraint can be deferred or dropped, so no result may depend on it.
TEST_F(Identity, ASingleMatchTrustsGroupsButNotPrimaryKeys) {
  const RelPtr r = scan("r"), s = keyed_scan("s"), groups = group(s, x(s), Kind::kMin, y(s));
  EXPECT_FALSE(optimize::matches_once(*Builder::left_join(r, s, {equal(k(r), k(s))})));
  EXPECT_TRUE(optimize::matches_once(*Builder::left_join(r, groups, {equal(k(r), k(groups))})));
  EXPECT_FALSE(optimize::matches_once(*Builder::left_join(r, groups, {equal(k(r), x(groups))})));
  EXPECT_FALSE(optimize::matches_once(*Builder::left_join(r, groups, {less(k(r), k(groups))})));
}

}  // namespace
}  // namespace ivm::test
