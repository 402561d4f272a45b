// Makes a generated SQL expression look as a person would write it. The result is for reading, and is never run.
//
//     (((a) OPERATOR(pg_catalog.=) ('x'::text)) AND (pg_catalog.abs(b) > (0)::numeric))
//     a = 'x' AND abs(b) > 0
#pragma once

#include <set>
#include <string>

namespace ivm::explain {

// `strings` has the operands whose cast to text says nothing, such as the columns of type varchar.
std::string tidy(const std::string& sql, const std::set<std::string>& strings = {});

}  // namespace ivm::explain
