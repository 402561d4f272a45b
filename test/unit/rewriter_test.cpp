// The translation of INCREMENTAL VIEW statements, and the quoted text and comments that it must leave alone.
#include "client/rewriter.hpp"

#include <gtest/gtest.h>

#include <string>

namespace ivm::client {
namespace {

// Whether a statement that follows `before` is rewritten, that is, whether `before` leaves no string or comment open.
bool is_closed(const std::string& before, const Dialect& dialect = {}) {
  const std::string input = before + "; DROP INCREMENTAL VIEW v";
  const std::string output = rewrite(input, dialect);
  if (output == input) return false;
  EXPECT_EQ(output, before + "; DROP MATERIALIZED VIEW v");
  return true;
}

// Whether a statement between `open` and `close` is left alone, while one after `close` is rewritten.
bool encloses(const std::string& open, const std::string& close, const Dialect& dialect = {}) {
  return !is_closed(open, dialect) && is_closed(open + "; DROP INCREMENTAL VIEW v; " + close, dialect);
}

TEST(Rewriter, CreatesWithTheAccessMethod) {
  EXPECT_EQ(rewrite("CREATE INCREMENTAL VIEW v AS SELECT 1"),
            "CREATE MATERIALIZED VIEW v USING incremental AS SELECT 1");
}

TEST(Rewriter, PutsTheAccessMethodBetweenColumnsAndOptions) {
  EXPECT_EQ(rewrite("CREATE INCREMENTAL VIEW IF NOT EXISTS s.v (a, \"b)\") WITH (fillfactor = 70) TABLESPACE t "
                    "AS SELECT 1, 2 WITH NO DATA"),
            "CREATE MATERIALIZED VIEW IF NOT EXISTS s.v (a, \"b)\") USING incremental WITH (fillfactor = 70) "
            "TABLESPACE t AS SELECT 1, 2 WITH NO DATA");
}

TEST(Rewriter, WrapsCreateOrReplaceInACall) {
  EXPECT_EQ(rewrite("create Or\nreplace deferred INCREMENTAL VIEW v AS SELECT ';' -- last\n; TABLE v"),
            "CALL ivm.create_or_replace($ivm$create \n  MATERIALIZED VIEW v USING incremental_deferred AS SELECT ';'"
            "$ivm$) -- last\n; TABLE v");
  EXPECT_EQ(rewrite("CREATE OR REPLACE VIEW incremental AS TABLE t"), "CREATE OR REPLACE VIEW incremental AS TABLE t");
}

TEST(Rewriter, ChoosesAQuoteThatTheStatementCannotEnd) {
  EXPECT_EQ(rewrite("CREATE OR REPLACE INCREMENTAL VIEW v AS SELECT '$ivm$' FROM t$ivm_"),
            "CALL ivm.create_or_replace($ivm__$CREATE   MATERIALIZED VIEW v USING incremental AS SELECT '$ivm$' FROM "
            "t$ivm_$ivm__$)");
}

TEST(Rewriter, ReadsEveryFormOfName) {
  for (const std::string name : {"if", "if.if", "tablespace", "incremental", "d . s . v", "s.as", "a$b$", "größe",
                                 R"("a "" AS b")", R"(U&"d!0061t" UESCAPE '!')", R"(u&"s" uescape '!'."v")"}) {
    EXPECT_EQ(rewrite("CREATE INCREMENTAL VIEW " + name + " AS TABLE t"),
              "CREATE MATERIALIZED VIEW " + name + " USING incremental AS TABLE t");
  }
}

TEST(Rewriter, SeparatesTheAccessMethodFromItsNeighbours) {
  EXPECT_EQ(rewrite("CREATE INCREMENTAL VIEW\"v\"AS TABLE t"),
            "CREATE MATERIALIZED VIEW\"v\" USING incremental AS TABLE t");
  EXPECT_EQ(rewrite("CREATE INCREMENTAL VIEW v(a)AS TABLE t"),
            "CREATE MATERIALIZED VIEW v(a) USING incremental AS TABLE t");
}

TEST(Rewriter, DropsAltersAndRefreshesInAnyCase) {
  EXPECT_EQ(rewrite("drop incremental view if exists a, b cascade"), "drop MATERIALIZED view if exists a, b cascade");
  EXPECT_EQ(rewrite("Alter InCreMental View a RENAME TO b"), "Alter MATERIALIZED View a RENAME TO b");
  EXPECT_EQ(rewrite("REFRESH INCREMENTAL VIEW CONCURRENTLY a"), "REFRESH MATERIALIZED VIEW CONCURRENTLY a");
}

TEST(Rewriter, KeepsCommentsAndLines) {
  EXPECT_EQ(rewrite("-- a\nCREATE/*b*/INCREMENTAL\r\n\tVIEW v -- c\nAS TABLE t\n"),
            "-- a\nCREATE/*b*/MATERIALIZED\r\n\tVIEW v USING incremental -- c\nAS TABLE t\n");
}

TEST(Rewriter, RewritesEachStatementOnce) {
  const std::string output = rewrite(";BEGIN;CREATE INCREMENTAL VIEW v AS (TABLE t);;DROP INCREMENTAL VIEW v;");
  EXPECT_EQ(output, ";BEGIN;CREATE MATERIALIZED VIEW v USING incremental AS (TABLE t);;DROP MATERIALIZED VIEW v;");
  EXPECT_EQ(rewrite(output), output);
}

TEST(Rewriter, LeavesOtherTextAlone) {
  for (const char* sql :
       {"", " ", "CREATE", "CREATE INCREMENTAL", "CREATE INCREMENTAL VIEWS v", "CREATE \"incremental\" VIEW v",
        "CREATE VIEW incremental AS SELECT 1", "SELECT refresh incremental view", "ALTER TABLE t DROP incremental view",
        "CREATE RULE r AS ON INSERT TO t DO (SELECT (1); DROP INCREMENTAL VIEW v)"}) {
    EXPECT_EQ(rewrite(sql), sql);
  }
}

TEST(Rewriter, NeverYieldsAnOrdinaryMaterializedView) {
  const std::string sql = "CREATE INCREMENTAL VIEW IF NOT EXISTS U&\"s\" UESCAPE '!'.v (a) AS SELECT E'\\'', $x$ $x$";
  for (std::size_t length = std::string_view("CREATE INCREMENTAL VIEW").size(); length <= sql.size(); ++length) {
    EXPECT_NE(rewrite(sql.substr(0, length)).find(" USING incremental"), std::string::npos) << length;
  }
}

TEST(Rewriter, RespectsStringsAndQuotedIdentifiers) {
  EXPECT_TRUE(encloses("SELECT '", "'"));
  EXPECT_TRUE(encloses("SELECT 'it''s", "'"));
  EXPECT_TRUE(encloses("SELECT \"a\"\"'", "\\\""));
  EXPECT_TRUE(is_closed("SELECT '--', '/*', '$$', '\"', '('"));
}

TEST(Rewriter, TakesBackslashAsAnEscapeOnlyWhereTheServerDoes) {
  EXPECT_TRUE(is_closed(R"(SELECT '\')"));
  EXPECT_TRUE(is_closed(R"(SELECT date'\')"));
  EXPECT_TRUE(is_closed(R"(SELECT E'\\')"));
  EXPECT_TRUE(encloses(R"(SELECT e'\')", "'"));
  EXPECT_TRUE(encloses(R"(SELECT E'''\')", "'"));
}

TEST(Rewriter, FollowsStandardConformingStrings) {
  const std::string sql = R"(SELECT '\'; DROP INCREMENTAL VIEW v; --')";
  EXPECT_EQ(rewrite(sql, /*standard_strings=*/false), sql);
  EXPECT_NE(rewrite(sql, /*standard_strings=*/true), sql);
  EXPECT_TRUE(is_closed(R"(SELECT U&'\' UESCAPE '!')", {false, {}}));
}

TEST(Rewriter, ContinuesAnEscapeStringAcrossLines) {
  EXPECT_TRUE(encloses("SELECT E'a' -- it's\n '\\'", "'"));
  EXPECT_TRUE(is_closed("SELECT E'a' '\\'"));
  EXPECT_TRUE(is_closed("SELECT E'a',\n'\\'"));
}

TEST(Rewriter, RespectsComments) {
  EXPECT_TRUE(encloses("SELECT 1 --", "\n"));
  EXPECT_TRUE(encloses("SELECT 1 +/* /* ' */", "*/ 1"));
  EXPECT_TRUE(encloses("/*/", "*/"));
}

TEST(Rewriter, RespectsDollarQuotes) {
  EXPECT_TRUE(encloses("DO $$", "$$"));
  EXPECT_TRUE(encloses("DO $a1$ $$ $A1$ '", "$a1$"));
  EXPECT_TRUE(is_closed("SELECT a$$, b$c$"));
  EXPECT_TRUE(is_closed("SELECT $1$2"));
}

TEST(Rewriter, DoesNotLookInsideMultibyteCharacters) {
  const Dialect two_bytes{true, [](const char*) -> std::size_t { return 2; }};
  // In SJIS, this is one character whose second byte is that of a backslash.
  const std::string character = "\x95\x5c";
  EXPECT_FALSE(is_closed("SELECT E'" + character + "'"));
  EXPECT_TRUE(is_closed("SELECT E'" + character + "'", two_bytes));
  EXPECT_EQ(rewrite("CREATE INCREMENTAL VIEW " + character + " AS TABLE t", two_bytes),
            "CREATE MATERIALIZED VIEW " + character + " USING incremental AS TABLE t");
  EXPECT_EQ(rewrite("SELECT \x95", two_bytes), "SELECT \x95");
}

TEST(Rewriter, QuickTestLooksForTheKeyword) {
  EXPECT_TRUE(may_need_rewrite("drop Incremental view v"));
  EXPECT_FALSE(may_need_rewrite("SELECT increment FROM t"));
}

}  // namespace
}  // namespace ivm::client
