// The words of ivm.explain: tidied expressions, cuts, and the descriptions of steps.
#include "explain/explain.hpp"

#include "explain/tidy.hpp"
#include "fixture.hpp"

namespace ivm::test {
namespace {

using explain::abbreviate;
using explain::tidy;
using testing::HasSubstr;

TEST(Tidy, DropsSchemasAndTheCastsOfConstants) {
  EXPECT_EQ(tidy("(((a) OPERATOR(pg_catalog.=) ('x'::text)) AND (pg_catalog.abs(b) > (0)::numeric))"),
            "a = 'x' AND abs(b) > 0");
  EXPECT_EQ(tidy("CASE WHEN (a ~~ 'x%'::text) THEN '-1'::integer ELSE NULL::double precision END"),
            "CASE WHEN a LIKE 'x%' THEN -1 END");
  EXPECT_EQ(tidy("((name)::text || (id)::text)", {"name"}), "name || id::text");
}

TEST(Tidy, KeepsTheCastsThatMeanSomething) {
  for (const char* sql : {"'2024-01-01'::date", "'{a}'::text[]", "a::numeric / 2", "1.25::numeric(3,1)"})
    EXPECT_EQ(tidy(sql), sql);
}

TEST(Tidy, KeepsTheParenthesesThatMeanSomething) {
  for (const char* sql : {"(a OR b) AND c", "a - (b - c)", "a / (b * c)", "(a + b) * c", "(a + b)::text", "(a).f",
                          "(f(a))[1]", "NOT (a OR b)", "(a < b) IS NULL", "a IS DISTINCT FROM (b OR c)", "a = ANY (b)",
                          "(a, b) < (c, d)", "count(*) FILTER (WHERE a)", "- (a + b)", "(- a)::text"})
    EXPECT_EQ(tidy("((" + std::string(sql) + "))"), sql);
  EXPECT_EQ(tidy("(((a - b) - c) + (d * (e)))"), "a - b - c + d * e");
  EXPECT_EQ(tidy("(((a + b)) * c)"), "(a + b) * c");
}

TEST(Tidy, LeavesWhatIsQuoted) {
  const std::string sql = "\"(pg_catalog.a)\" = 'it''s ((1)::text OPERATOR(pg_catalog.=)'";
  EXPECT_EQ(tidy(sql), sql);
}

TEST(Abbreviate, ClosesWhatIsOpenAndSplitsNoCharacter) {
  EXPECT_EQ(abbreviate("f(a)", 4), "f(a)");
  EXPECT_EQ(abbreviate("f(ARRAY['a)b', 'cde'])", 17), "f(ARRAY['a)b', 'c...'])");
  EXPECT_EQ(abbreviate("'a\u00e9\u00e9z'", 3), "'...'");
}

class Explain : public PlanTest {};

TEST_F(Explain, DescribesAStepInTheUsersNames) {
  const RelPtr sale = scan("public.sale"), shop = scan("public.shop");
  const RelPtr joined = b.product({sale, shop}, {equal(x(sale), k(shop))});
  plan_for(group(joined, x(shop), Kind::kIntegerSum, y(sale)));
  EXPECT_EQ(explain::describe_step(plan, 2), "join of sale and shop");
  EXPECT_EQ(explain::describe_step(plan, 3), "aggregate by shop.x");
}

TEST_F(Explain, StartsANewTreeWhereOneGetsTooDeep) {
  RelPtr rel = scan("r");
  for (int i = 0; i < 100; ++i) rel = limit(rel, {}, k(rel), "5");
  plan_for(rel);
  const std::string text = explain::describe_view(plan, {}, explain::Detail::kPlan);
  EXPECT_THAT(text, HasSubstr("(see below)"));
  EXPECT_THAT(text, HasSubstr("Step 0: table r"));
  EXPECT_THAT(text, testing::Not(HasSubstr(std::string(40, ' '))));
}

}  // namespace
}  // namespace ivm::test
