// Joins a dimension's columns back above a Limit or a Reduce that only carries them:
//
//     SELECT p.id, t.title FROM post p JOIN topic t ON t.id = p.topic ORDER BY p.at DESC LIMIT 20
//
// The join and the Limit get only t.id, and the 20 rows are joined to `topic` again. Renaming a topic then costs its
// rows among those 20, and not all its posts. The result is the same only while t.id is unique, so the table must have
// a primary key that holds at all times: see algebra::Table::enforces_key.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::optimize {

// The graph must have been simplified and pruned, and is again afterwards.
algebra::RelPtr join_columns_late(algebra::RelPtr root, algebra::Builder& builder);

// Whether the node is one of the joins that this has added.
bool is_late_join(const algebra::Rel& rel);

}  // namespace ivm::optimize
