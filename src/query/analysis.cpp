// Parse analysis of a generated query, and the check that its columns have the types that the plan expects.
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "query/arguments.hpp"
#include "query/carried.hpp"
#include "query/clock.hpp"
#include "query/statement.hpp"

namespace ivm::query {

Query* Statement::analyze(QueryEnvironment* environment) const {
  const pg::WithSettings portable(pg::portable_settings());
  const std::vector<Oid> clock = clock_types(view_);
  Query* query = view_.uses.carried.empty() ? pg::analyze(sql_, environment, clock)
                                            : analyze_carrying(sql_, view_.uses.carried, environment, clock);
  for (size_t i = 0; i <= result_->width(); ++i) {
    const Oid wanted = TupleDescAttr(result_->descriptor(), static_cast<int>(i))->atttypid;
    const Oid found =
        pg::call(exprType, pg::node(list_nth_node(TargetEntry, query->targetList, static_cast<int>(i))->expr));
    if (found != wanted && pg::call(getBaseType, found) != pg::call(getBaseType, wanted)) {
      pg::raise(ERRCODE_DATATYPE_MISMATCH,
                "an expression has type " + pg::type_sql(found) + " where the view's query has " + pg::type_sql(wanted),
                "Add an explicit cast to the expression in the view's query.");
    }
  }
  return query;
}

void Statement::validate(std::span<const rows::ShapePtr> arguments) const {
  const pg::Arena scratch;
  const pg::Use temporary(scratch);
  analyze(environment_of(arguments));
}

}  // namespace ivm::query
