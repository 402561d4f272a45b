#include "query/clock.hpp"

#include "pg/nodes.hpp"
#include "plan/clock.hpp"
#include "store/clock.hpp"

namespace ivm::query {
namespace {

bool has_parameter(Node* node) {
  const Param* parameter = IVM_AS(Param, node);
  return parameter != nullptr ? parameter->paramkind == PARAM_EXTERN : pg::any_child(node, has_parameter);
}

}  // namespace

std::vector<Oid> clock_types(const catalog::View& view) {
  std::vector<Oid> types;
  for (const algebra::ClockValue& value : plan::clock_values(view.plan)) types.push_back(value.expression.type->oid);
  return types;
}

bool reads_clock(const Query& query) { return has_parameter(pg::node(&query)); }

// The parameters are not marked constant, so the planner uses their values only for its estimates.
ParamListInfo clock_parameters(const catalog::View& view, const Context& context) {
  rows::Row row{};
  if (!context.clock || !rows::Rows::Reader(*context.clock).next(row)) row = store::read_clock(view).row;
  const std::vector<algebra::ClockValue>& values = plan::clock_values(view.plan);
  ParamListInfo list = pg::call(makeParamList, static_cast<int>(values.size()));
  for (size_t i = 0; i < values.size(); ++i)
    list->params[i] = {row.values[i], row.nulls[i], 0, values[i].expression.type->oid};
  return list;
}

}  // namespace ivm::query
