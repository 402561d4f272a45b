// Words a refusal so that the user can find its cause in the query.
//
// The refused function is often not what the user wrote: `a ### b` calls the function of an operator, and a plain view
// hides its whole query. So the message adds the way to it: `the STABLE function lookup(), in the operator ###`.
#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

std::string cast_label(Node* cast, const void* argument) {
  return "the cast from " + type_label(pg::call(exprType, pg::node(argument))) + " to " +
         type_label(pg::call(exprType, cast));
}

// How the query spells an expression node, such as "to_jsonb()" or "the operator ||". Empty for other kinds of node.
std::string as_written(Node* node) {
  if (node == nullptr) return {};
  if (const CoerceViaIO* cast = IVM_AS(CoerceViaIO, node)) return cast_label(node, cast->arg);
  if (IsA(node, XmlExpr)) return "an XML expression";
  if (pg::is_sql_json(node)) return "an SQL/JSON expression";
  if (const std::vector<Oid> operators = operators_of(node); !operators.empty())
    return std::string("the operator ") + pg::call(get_opname, operators[0]);
  const Oid function = function_of(node);
  if (function == InvalidOid) return {};
  const std::string name = pg::call(get_func_name, function);
  if (const FuncExpr* call = IVM_AS(FuncExpr, node); call && call->args != NIL) {
    if (call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST)
      return cast_label(node, linitial(call->args));
    if (call->funcformat == COERCE_SQL_SYNTAX && name == "timezone")
      return list_length(call->args) == 1 ? "AT LOCAL" : "AT TIME ZONE";
  }
  return (IsA(node, Aggref) ? "the aggregate " : "") + name + "()";
}

}  // namespace

std::string type_label(Oid type) { return pg::call(format_type_be, type); }

algebra::Unsupported Context::unsupported(const std::string& construct, const std::string& hint) const {
  if (plain_view == InvalidOid) return {construct, hint};
  return {construct + ", in the plain view " + pg::relation_label(plain_view), hint};
}

algebra::Unsupported Context::located(const std::string& construct, const std::string& hint) const {
  if (route_) return unsupported(construct + ", in " + route_->place, route_->hint.empty() ? hint : route_->hint);
  // If the node is a plain call of the refused function, the message names it already.
  const std::string place = as_written(admitting_);
  return unsupported(construct.find(place) != std::string::npos ? construct : construct + ", in " + place, hint);
}

void Context::refuse(const std::string& construct, const std::string& hint) {
  if (!route_) throw located(construct, hint);
  note_refusal(construct, hint);
}

void Context::note_refusal(const std::string& construct, const std::string& hint) {
  if (!definition.refusal) definition.refusal = located(construct, hint);
}

}  // namespace ivm::frontend
