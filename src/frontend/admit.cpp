// Checks an expression node: finds every function that it calls, including those that its SQL text does not show.
#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

std::vector<Node*> checks_of(Oid domain) {
  std::vector<Node*> checks;
  const auto read = [&](HeapTuple tuple, TupleDesc columns) {
    bool null = false;
    const Datum stored = pg::call(heap_getattr, tuple, Anum_pg_constraint_conbin, columns, &null);
    if (!null) checks.push_back(pg::call([&] { return pg::node(stringToNode(TextDatumGetCString(stored))); }));
  };
  pg::scan_catalog(ConstraintRelationId, ConstraintTypidIndexId, {{Anum_pg_constraint_contypid, domain}}, read);
  return checks;
}

// The types of the fields, if the node makes an anonymous record.
std::vector<Oid> record_fields_of(Node* node) {
  std::vector<Oid> types;
  if (pg::call(exprType, node) != RECORDOID) return types;
  const TupleDesc fields = pg::call(get_expr_result_tupdesc, node, /*noError=*/true);
  for (int i = 0; fields != nullptr && i < fields->natts; ++i) types.push_back(TupleDescAttr(fields, i)->atttypid);
  return types;
}

}  // namespace

Oid function_of(Node* node) {
  if (const FuncExpr* call = IVM_AS(FuncExpr, node)) return call->funcid;
  if (const Aggref* call = IVM_AS(Aggref, node)) return call->aggfnoid;
  return IsA(node, WindowFunc) ? castNode(WindowFunc, node)->winfnoid : InvalidOid;
}

std::vector<Oid> operators_of(Node* node) {
  if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
    return {reinterpret_cast<OpExpr*>(node)->opno};
  if (const ScalarArrayOpExpr* list = IVM_AS(ScalarArrayOpExpr, node)) return {list->opno};
  return IsA(node, RowCompareExpr) ? pg::oids(castNode(RowCompareExpr, node)->opnos) : std::vector<Oid>();
}

void Context::admit_tree(Node* node) {
  pg::call(check_stack_depth);
  admit(node);
  pg::any_child(node, [&](Node* child) { return admit_tree(child), false; });
}

// When a row is deleted, maintenance evaluates the view's expressions for it again, and that includes casts to domains.
// If a CHECK constraint could give another answer by then, its error would keep the row from being deleted.
void Context::admit_domain(Oid type) {
  if (pg::call(get_typtype, type) != TYPTYPE_DOMAIN || !domains_.insert(type).second) return;
  definition.settings = definition.user_code = true;
  const ViaRoute via(*this, "a CHECK constraint of the domain " + type_label(type),
                     "Use the domain's base type, " + type_label(pg::call(getBaseType, type)) + ", instead.");
  for (Node* check : checks_of(type)) admit_tree(check);
  admit_domain(pg::call([&] { return GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype, ObjectIdGetDatum(type)); }));
}

void Context::admit(Node* node) {
  const pg::Override<Node*> admitting(admitting_, node);
  note_unprinted_operators(node);
  if (const Oid function = function_of(node)) admit_function(function, node);
  for (const Oid op : operators_of(node)) admit_function(pg::call(get_opcode, op), node);
  const auto note_type = [&] { type_of(node); };
  const auto note_fields = [&] {
    for (const Oid field : record_fields_of(node)) note_record_field(field);
  };
  switch (nodeTag(node)) {
    case T_FuncExpr:
      note_type();
      note_fields();
      return admit_defaults(function_of(node), castNode(FuncExpr, node)->args);
    case T_WindowFunc:
      if (castNode(WindowFunc, node)->winagg) return admit_support_functions(function_of(node), node);
      return admit_defaults(function_of(node), castNode(WindowFunc, node)->args);
    case T_Aggref:
      for (const List* keys : {castNode(Aggref, node)->aggorder, castNode(Aggref, node)->aggdistinct})
        admit_keys(keys, castNode(Aggref, node)->args);
      return admit_support_functions(function_of(node), node);
    case T_RowCompareExpr:
      for (const Oid op : operators_of(node)) admit_sort_operator(op);
      return;
    case T_MinMaxExpr:
      return admit_ordering(castNode(MinMaxExpr, node)->minmaxtype);
    case T_CoerceViaIO:
      note_type();
      admit_parsing(castNode(CoerceViaIO, node)->resulttype);
      return admit_printing(pg::call(exprType, pg::node(castNode(CoerceViaIO, node)->arg)));
    case T_SQLValueFunction:
      return admit_value_function(node);
    case T_CoerceToDomain:
      note_type();
      return admit_domain(castNode(CoerceToDomain, node)->resulttype);
    case T_Const:
      if (castNode(Const, node)->consttype == REGCLASSOID && !castNode(Const, node)->constisnull) {
        definition.relations.insert(DatumGetObjectId(castNode(Const, node)->constvalue));
      }
      return note_type();
    case T_RowExpr:
      note_fields();
      return note_type();
    case T_RelabelType:
    case T_ArrayExpr:
    case T_ArrayCoerceExpr:
    case T_ConvertRowtypeExpr:
    case T_FieldSelect:
      return note_type();
    case T_TableFunc:
      for (const Oid type : pg::oids(castNode(TableFunc, node)->coltypes)) admit_parsing(type);
      return;
    default:
      if (IsA(node, XmlExpr) || pg::is_sql_json(node)) admit_conversions(node);
  }
}

}  // namespace ivm::frontend
