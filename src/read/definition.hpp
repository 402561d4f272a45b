// Runs queries on behalf of a view: its definition, or its stored rows.
#pragma once

#include "catalog/view.hpp"
#include "pg/rows.hpp"

namespace ivm::read {

// The view's query, as SQL that parses under the portable settings.
std::string definition_sql(Oid view);
// The shape of the view's rows.
pg::ShapePtr shape_of(Oid view);

struct Parameter {
  Oid type;
  pg::Value value;
};

// Runs a SELECT as the view's owner, under the view's settings and the given snapshot.
// It returns the planner's estimate of the cost.
Cost run_as_owner(const catalog::View& view, const std::string& sql, std::span<const Parameter> parameters,
                  Snapshot snapshot, pg::Callback<void(TupleTableSlot*)> consume);

Cost cost_as_owner(const catalog::View& view, const std::string& sql, std::span<const Parameter> parameters);

}  // namespace ivm::read
