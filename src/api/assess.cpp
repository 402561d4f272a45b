// ivm.assess: checks that its argument is one SELECT, and returns the findings of api/assessment.hpp as rows.
#include "api/assessment.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/subtransaction.hpp"
#include "rows/results.hpp"
#include "rows/value.hpp"

extern "C" {
#include "utils/regproc.h"
}

namespace ivm::api {
namespace {

// Whether the statement has INTO, or a WITH that writes. In a set operation, INTO belongs to the first SELECT.
bool select_writes(const SelectStmt& select) {
  const SelectStmt* first = &select;
  while (first->larg != nullptr) first = first->larg;
  const auto writes = [](const CommonTableExpr* table) { return !IsA(table->ctequery, SelectStmt); };
  return first->intoClause != nullptr ||
         (select.withClause != nullptr &&
          std::ranges::any_of(pg::items<CommonTableExpr>(select.withClause->ctes), writes));
}

RawStmt* parse_one_select(const std::string& sql) {
  const List* statements = pg::call(raw_parser, sql.c_str(), RAW_PARSE_DEFAULT);
  RawStmt* only = list_length(statements) == 1 ? linitial_node(RawStmt, statements) : nullptr;
  if (only != nullptr && IsA(only->stmt, SelectStmt) && !select_writes(*castNode(SelectStmt, only->stmt))) return only;
  pg::raise(
      ERRCODE_INVALID_PARAMETER_VALUE, "the argument of ivm.assess must be one SELECT that writes nothing",
      "Pass what would follow AS in CREATE MATERIALIZED VIEW. For an existing view, pass pg_get_viewdef('name').");
}

std::vector<Finding> findings_for(const std::string& sql) {
  std::vector<Finding> findings;
  ErrorData* error =
      pg::in_subtransaction(pg::Outcome::kRollBack, [&] { findings = assess(parse_one_select(sql), sql); });
  if (error == nullptr) return findings;
  pg::locate_in(sql, *error);
  throw pg::Error{error};
}

// The name as the caller would write it in SQL.
std::string name_of_object(const ObjectAddress& object) {
  if (object.classId == ProcedureRelationId) return pg::call(format_procedure, object.objectId);
  const Oid output = object.classId == NamespaceRelationId ? F_REGNAMESPACEOUT : F_REGCLASSOUT;
  return pg::call(OidOutputFunctionCall, output, ObjectIdGetDatum(object.objectId));
}

void add_finding(FunctionCallInfo call, const Finding& finding) {
  std::string objects;
  for (const ObjectAddress& object : finding.objects) objects += (objects.empty() ? "" : ", ") + name_of_object(object);
  const std::array values{rows::make_bytes(finding.kind), rows::make_bytes(objects.empty() ? "the query" : objects),
                          rows::make_bytes(finding.message), rows::make_bytes(finding.remedy)};
  const std::array<bool, 4> nulls{};
  rows::add_result(call, {values.data(), nulls.data()});
}

}  // namespace
}  // namespace ivm::api

IVM_FUNCTION(ivm_assess) {
  using namespace ivm;
  pg::call(PreventCommandIfParallelMode, "ivm.assess()");
  const std::string sql = pg::call([&] { return text_to_cstring(PG_GETARG_TEXT_PP(0)); });
  pg::call(InitMaterializedSRF, fcinfo, bits32{0});
  for (const api::Finding& finding : api::findings_for(sql)) api::add_finding(fcinfo, finding);
  return 0;
}
