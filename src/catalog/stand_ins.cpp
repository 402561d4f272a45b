#include "catalog/stand_ins.hpp"

#include "plan/layout.hpp"

namespace ivm::catalog {

std::map<int, std::string> backing_table_stand_ins(const plan::Plan& plan) {
  std::map<int, std::string> result;
  for (int position = 0; position < std::ssize(plan.steps); ++position) {
    if (!plan.steps[position].stored) continue;
    algebra::Exprs columns;
    for (const plan::Field& field : plan::fields_of(plan, plan.steps[position]))
      columns.emplace_back((field.type->anonymous ? "NULL::ivm.box" : field.type->null) + " AS " + field.name);
    result[position] = "(SELECT " + algebra::join(columns, ", ").sql() + ") stand_in";
  }
  return result;
}

}  // namespace ivm::catalog
