#include "frontend/inline_trees.hpp"

#include "pg/nodes.hpp"

namespace ivm::frontend::trees {
namespace {

::Expr* expr(void* node) { return static_cast<::Expr*>(node); }

// Adds the query's only range table entry, whose columns are `columns`.
RangeTblEntry* add_entry(Query* query, RTEKind kind, const char* name, const List* columns) {
  RangeTblEntry* entry = makeNode(RangeTblEntry);
  entry->rtekind = kind;
  entry->eref = makeAlias(name, NIL);
  for (int i = 1; i <= list_length(columns); ++i)
    entry->eref->colnames = lappend(entry->eref->colnames, makeString(psprintf("c%d", i)));
  query->rtable = lappend(NIL, entry);
  return entry;
}

}  // namespace

List* outputs(const Query* query) {
  List* values = NIL;
  for (int i = 0; i < list_length(query->targetList); ++i) {
    const TargetEntry* target = list_nth_node(TargetEntry, query->targetList, i);
    if (!target->resjunk) values = lappend(values, target->expr);
  }
  return values;
}

bool is_bare(const Query& query) {
  return query.rtable == NIL && query.cteList == NIL && query.jointree->quals == nullptr && !query.hasAggs &&
         !query.hasWindowFuncs && !query.hasTargetSRFs && query.groupClause == NIL && query.groupingSets == NIL &&
         query.havingQual == nullptr && query.limitCount == nullptr && query.limitOffset == nullptr;
}

Query* select(const List* values) {
  Query* query = makeNode(Query);
  query->commandType = CMD_SELECT;
  query->canSetTag = true;
  query->jointree = makeFromExpr(NIL, nullptr);
  set_outputs(query, values);
  return query;
}

Query* select_from(Query* query) {
  List* columns = outputs(query);
  for (int i = 0; i < list_length(columns); ++i) {
    const Node* value = pg::node(list_nth(columns, i));
    lfirst(list_nth_cell(columns, i)) =
        makeVar(1, static_cast<AttrNumber>(i + 1), exprType(value), exprTypmod(value), exprCollation(value), 0);
  }
  Query* upper = select(columns);
  RangeTblEntry* entry = add_entry(upper, RTE_SUBQUERY, "body", columns);
  entry->subquery = query;
  entry->inFromCl = true;
  RangeTblRef* item = makeNode(RangeTblRef);
  item->rtindex = 1;
  upper->jointree->fromlist = lappend(NIL, item);
  return upper;
}

void set_outputs(Query* query, const List* values) {
  query->targetList = NIL;
  for (int i = 0; i < list_length(values); ++i) {
    query->targetList =
        lappend(query->targetList, makeTargetEntry(expr(list_nth(values, i)), static_cast<AttrNumber>(i + 1),
                                                   psprintf("c%d", i + 1), /*resjunk=*/false));
  }
}

void add_ordinality(Query* query) {
  WindowClause* window = makeNode(WindowClause);
  window->frameOptions = FRAMEOPTION_DEFAULTS;
  window->winref = 1;
  WindowFunc* call = makeNode(WindowFunc);
  call->winfnoid = F_ROW_NUMBER;
  call->wintype = INT8OID;
  call->winref = window->winref;
  query->windowClause = lappend(NIL, window);
  query->hasWindowFuncs = true;
  set_outputs(query, lappend(outputs(query), call));
}

void keep_first_row(Query* query) {
  Node* count = pg::node(makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(1), false, FLOAT8PASSBYVAL));
  if (query->limitCount != nullptr) {
    MinMaxExpr* least = makeNode(MinMaxExpr);
    least->op = IS_LEAST;
    least->minmaxtype = INT8OID;
    least->args = lappend(lappend(NIL, query->limitCount), count);
    count = pg::node(least);
  }
  query->limitCount = count;
  query->limitOption = LIMIT_OPTION_COUNT;
}

Node* subquery(SubLinkType kind, Query* query) {
  SubLink* link = makeNode(SubLink);
  link->subLinkType = kind;
  link->subselect = pg::node(query);
  return pg::node(link);
}

Node* binding(const char* function, List* arguments, Node* value) {
  if (arguments == NIL) arguments = lappend(NIL, makeBoolConst(true, false));
  Query* query = select(lappend(NIL, value));
  add_entry(query, RTE_RESULT, function, arguments);
  Node* link = subquery(EXPR_SUBLINK, query);
  castNode(SubLink, link)->testexpr = pg::node(arguments);
  return link;
}

Node* row(Oid type, List* fields, List* names) {
  RowExpr* result = makeNode(RowExpr);
  result->row_typeid = type;
  result->row_format = type == RECORDOID ? COERCE_EXPLICIT_CALL : COERCE_EXPLICIT_CAST;
  result->args = fields;
  result->colnames = type == RECORDOID ? names : NIL;
  return pg::node(result);
}

Node* field(Node* row, int number, Oid type, int32 typmod, Oid collation) {
  FieldSelect* result = makeNode(FieldSelect);
  result->arg = expr(row);
  result->fieldnum = static_cast<AttrNumber>(number);
  result->resulttype = type;
  result->resulttypmod = typmod;
  result->resultcollid = collation;
  return pg::node(result);
}

Node* collated(Node* value, Oid collation) {
  if (collation == InvalidOid || exprCollation(value) == collation) return value;
  // COLLATE "default" would overrule the collation of a column that the value is compared with. A field of a record has
  // its collation implicitly.
  if (collation == DEFAULT_COLLATION_OID) {
    Node* record = row(RECORDOID, lappend(NIL, value), lappend(NIL, makeString(pstrdup("f1"))));
    return field(record, 1, exprType(value), exprTypmod(value), collation);
  }
  CollateExpr* clause = makeNode(CollateExpr);
  clause->arg = expr(value);
  clause->collOid = collation;
  return pg::node(clause);
}

Node* with_explicit_cast(Node* value) {
  if (const CollateExpr* clause = IVM_AS(CollateExpr, value)) {
    CollateExpr* result = makeNode(CollateExpr);
    *result = *clause;
    result->arg = expr(with_explicit_cast(pg::node(clause->arg)));
    return pg::node(result);
  }
  if (strip_implicit_coercions(value) == value) return value;
  value = pg::node(copyObjectImpl(value));
  // A third argument tells the function whether the cast is explicit. If it were, varchar(n) would cut a long value
  // short instead of failing.
  if (FuncExpr* call = IVM_AS(FuncExpr, value))
    call->funcformat = list_length(call->args) == 3 ? COERCE_EXPLICIT_CALL : COERCE_EXPLICIT_CAST;
  if (RelabelType* cast = IVM_AS(RelabelType, value)) cast->relabelformat = COERCE_EXPLICIT_CAST;
  if (CoerceViaIO* cast = IVM_AS(CoerceViaIO, value)) cast->coerceformat = COERCE_EXPLICIT_CAST;
  if (ArrayCoerceExpr* cast = IVM_AS(ArrayCoerceExpr, value)) cast->coerceformat = COERCE_EXPLICIT_CAST;
  if (ConvertRowtypeExpr* cast = IVM_AS(ConvertRowtypeExpr, value)) cast->convertformat = COERCE_EXPLICIT_CAST;
  if (CoerceToDomain* cast = IVM_AS(CoerceToDomain, value)) cast->coercionformat = COERCE_EXPLICIT_CAST;
  return value;
}

Node* cast_to_own_type(Node* value) {
  return pg::node(
      makeRelabelType(expr(value), exprType(value), exprTypmod(value), exprCollation(value), COERCE_EXPLICIT_CAST));
}

Node* only_if(Node* condition, Node* value) {
  if (condition == nullptr) return value;
  CaseWhen* branch = makeNode(CaseWhen);
  branch->expr = expr(condition);
  branch->result = expr(value);
  CaseExpr* choice = makeNode(CaseExpr);
  choice->casetype = exprType(value);
  choice->casecollid = exprCollation(value);
  choice->args = lappend(NIL, branch);
  // A NULL of the base type, since the domain may forbid NULL.
  choice->defresult = expr(makeNullConst(getBaseType(choice->casetype), -1, choice->casecollid));
  return pg::node(choice);
}

Node* none_null(const List* values) {
  List* tests = NIL;
  for (int i = 0; i < list_length(values); ++i) {
    NullTest* test = makeNode(NullTest);
    test->arg = expr(list_nth(values, i));
    test->nulltesttype = IS_NOT_NULL;
    tests = lappend(tests, test);
  }
  return tests == NIL ? nullptr : pg::node(make_ands_explicit(tests));
}

Node* unnest(Node* array) {
  const Oid collation = exprCollation(array);
  FuncExpr* call = makeFuncExpr(F_UNNEST_ANYARRAY, get_element_type(exprType(array)), lappend(NIL, array), collation,
                                collation, COERCE_EXPLICIT_CALL);
  call->funcretset = true;
  return pg::node(call);
}

}  // namespace ivm::frontend::trees
