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
  if (!route_ && rules_.refusals == nullptr) throw located(construct, hint);
  note_refusal(construct, hint);
}

void Context::note_refusal(const std::string& construct, const std::string& hint) {
  const algebra::Unsupported refusal = located(construct, hint);
  if (!collect(refusal) && !definition.refusal) definition.refusal = refusal;
}

void Context::reject(const std::string& construct, const std::string& hint) {
  if (!collect(unsupported(construct, hint))) throw unsupported(construct, hint);
}

bool Context::collect(const algebra::Unsupported& refusal) const {
  if (rules_.refusals == nullptr) return false;
  rules_.refusals->push_back(
      {refusal, plain_view != InvalidOid ? ObjectAddress{RelationRelationId, plain_view, 0} : culprit_});
  return true;
}

void Context::admit_source(const RangeTblEntry& entry) {
  if (rules_.refusals == nullptr) return admit_table(entry);
  const pg::Override<ObjectAddress> culprit(culprit_, {RelationRelationId, entry.relid, 0});
  try {
    admit_table(entry);
  } catch (const algebra::Unsupported& refusal) {
    collect(refusal);
    // The table will still need its privileges once this refusal is cured.
    if (!built_in(entry.relid) && (entry.relkind == RELKIND_RELATION || entry.relkind == RELKIND_PARTITIONED_TABLE)) {
      definition.tables.insert(entry.relid);
      if (entry.inh) definition.with_children.insert(entry.relid);
    }
  }
  // `secured` has room for only one table, so each is reported as it is found.
  if (std::exchange(definition.secured, InvalidOid) == InvalidOid) return;
  const bool forced = pg::class_row(entry.relid).value().relforcerowsecurity;
  reject("the table " + pg::relation_label(entry.relid) + ", whose row security applies to the view's owner",
         std::string("Create the view as ") + (forced ? "" : "the table's owner, or as ") + "a role with BYPASSRLS.");
}

}  // namespace ivm::frontend
