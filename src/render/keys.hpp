// The parts of a query that reads a set of keys as argument 0.
#pragma once

#include "render/queries.hpp"

namespace ivm::render {

// The condition that lets an index on ivm.key_hash serve an equality.
algebra::Expr same_hash(const algebra::Expr& a, const algebra::Expr& b);
std::string key_name(size_t position);
// The set of keys as a FROM item: the step's keys, `further` columns that are named like keys, and `id`.
algebra::Expr key_item(const algebra::Rel& rel, size_t further = 0);
// A substitution that replaces the first `count` columns, which are a step's keys, by the columns of the set of keys.
std::map<algebra::Col, algebra::Expr> from_keys(const algebra::Cols& cols, size_t count);

}  // namespace ivm::render
