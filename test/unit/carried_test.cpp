// The marks by which generated SQL refers to a carried expression.
#include "algebra/carried.hpp"

#include <gtest/gtest.h>

namespace ivm::algebra {
namespace {

Expr null_if(size_t number, const Expr& first, const Expr& second) {
  return mark_carried(number, "NULLIF(" + mark_argument(1, first) + ", " + mark_argument(2, second) + ")");
}

TEST(Carried, NestsAndSurvivesSubstitution) {
  const Expr inner = null_if(0, Expr::column(1), Expr::column(2));
  const std::string sql = ("SELECT " + null_if(7, Expr::column(3), "4").substitute({{3, inner}})).sql();
  EXPECT_EQ(readable(sql), "SELECT NULLIF((NULLIF(c1, c2)), 4)");
  EXPECT_EQ(with_carried_calls(sql),
            R"(SELECT  "carried expression"(7, 1, ( "carried expression"(0, 1, c1, 2, c2)), 2, 4))");
}

TEST(Carried, LeavesQuotedTextAlone) {
  const std::string sql = R"(SELECT '/*[1*/ it''s "' AS "/*]*/ '")";
  EXPECT_EQ(readable(sql), sql);
  EXPECT_EQ(with_carried_calls(sql), sql);
}

}  // namespace
}  // namespace ivm::algebra
