// Translates the INCREMENTAL VIEW statements, which the server's parser does not know, into ones that it does:
//
//   CREATE INCREMENTAL VIEW v (a) AS ...    CREATE MATERIALIZED VIEW v (a) USING incremental AS ...
//   DROP INCREMENTAL VIEW ...               DROP MATERIALIZED VIEW ...      (likewise ALTER and REFRESH)
//   CREATE OR REPLACE INCREMENTAL VIEW ...  CALL ivm.create_or_replace($ivm$CREATE MATERIALIZED VIEW ...$ivm$)
#pragma once

#include <string>
#include <string_view>

#include "client/lexer.hpp"

namespace ivm::client {

// Rewrites each such statement in `sql` and keeps every other byte, so line numbers stay valid. Malformed text is left
// for the server to report. `standard_strings` is the session's standard_conforming_strings.
std::string rewrite(std::string_view sql, bool standard_strings = true);

// The same, for text in any client encoding.
std::string rewrite(std::string_view sql, const Dialect& dialect);

// A quick test. If it is false, rewrite() would return `sql` unchanged.
bool may_need_rewrite(std::string_view sql);

}  // namespace ivm::client
