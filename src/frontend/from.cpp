// Lowers the FROM clause. Every column of a FROM item becomes a column of the algebra, and not an expression over
// columns, so that an outer join can set it to NULL.
#include "frontend/scope.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"

namespace ivm::frontend {
using algebra::Builder;

namespace {

std::vector<std::string> column_names(const RangeTblEntry& entry) {
  std::vector<std::string> names;  // a dropped column has an empty one
  for (const String* name : pg::items<String>(entry.eref->colnames)) names.emplace_back(name->sval);
  return names;
}

// The relation's column names as they are now. A stored query has those from the time when the view was created.
std::vector<std::string> present_column_names(Oid relation) {
  const pg::Table table(relation, AccessShareLock);
  std::vector<std::string> names;
  for (int i = 0; i < table->rd_att->natts; ++i) {
    const FormData_pg_attribute& attribute = *TupleDescAttr(table->rd_att, i);
    names.emplace_back(attribute.attisdropped ? "" : NameStr(attribute.attname));
  }
  return names;
}

// The plain view that the rewriter has replaced by this subquery, or InvalidOid. From PostgreSQL 16 on the entry keeps
// the view's OID. Before, the view is the first entry of the subquery's own range table.
Oid plain_view_of(const RangeTblEntry& subquery) {
  if (subquery.relid != InvalidOid || subquery.subquery->rtable == NIL) return subquery.relid;
  const RangeTblEntry* first = rt_fetch(1, subquery.subquery->rtable);
  return first->rtekind == RTE_RELATION && first->relkind == RELKIND_VIEW ? first->relid : InvalidOid;
}

bool enforces_key(Relation table) {
  const bool has_heirs = table->rd_rel->relkind == RELKIND_RELATION && pg::with_descendants(table->rd_id).size() > 1;
  return !has_heirs && pg::call(pg::primary_key_index, table) != InvalidOid;
}

std::vector<int> primary_key(Oid table) {
  Oid constraint = InvalidOid;
  const Bitmapset* columns = pg::call(get_primary_key_attnos, table, /*deferrableOk=*/true, &constraint);
  std::vector<int> result;
  for (int member = -1; (member = bms_next_member(columns, member)) >= 0;) {
    result.push_back(member + FirstLowInvalidHeapAttributeNumber);
  }
  return result;
}

}  // namespace

// Joins `right`, which is the FROM item `item`, to `left`. The caller applies the join's condition, if it has one. In
// `FROM t, generate_series(1, 3)`, with no condition, the function's rows keep their order for each left row, whichever
// side the server makes the outer loop.
Lowered Scope::cross_join(Lowered left, const Lowered& right, Node* item, JoinCondition condition) {
  const RangeTblRef* leaf = IVM_AS(RangeTblRef, item);
  const bool crossed =
      condition == JoinCondition::kNone && leaf && rt_fetch(leaf->rtindex, query_->rtable)->rtekind == RTE_FUNCTION;
  Ordering order = order_of_join(left, right, crossed ? Nesting::kAlways : Nesting::kEitherWay, item);
  const bool lateral = algebra::overlaps(right.rel->free, algebra::set_of(left.rel->cols));
  return {lateral ? Builder::apply(left.rel, right.rel) : builder_.product({left.rel, right.rel}),
          {},
          std::move(order),
          left.single && right.single};
}

Lowered Scope::from_item(Node* item) {
  pg::call(check_stack_depth);
  if (const JoinExpr* joined = IVM_AS(JoinExpr, item)) {
    Lowered result = join(*joined);
    result.rel = with_whole_row(result.rel, joined->rtindex);
    return result;
  }
  const int index = castNode(RangeTblRef, item)->rtindex;
  // A subquery in the item's own expressions, as in `unnest((SELECT ...))`, is joined to this one-row relation, and not
  // to the rows of the other items.
  const pg::Override<RelPtr> own(rel_, Builder::unit());
  Lowered lowered = range_entry(*rt_fetch(index, query_->rtable));
  for (size_t i = 0; i < lowered.outputs.size(); ++i) {
    if (lowered.outputs[i] != 0) variables_[{index, static_cast<int>(i) + 1}] = builder_.ref(lowered.outputs[i]);
  }
  lowered.rel = with_whole_row(lowered.rel, index);
  return lowered;
}

Lowered Scope::join(const JoinExpr& join) {
  Lowered left = from_item(join.larg);
  Lowered right = from_item(join.rarg);
  const auto filtered = [&](const RelPtr& rel) {
    const pg::Override<RelPtr> own(rel_, rel);
    filter(join.quals);
    return rel_;
  };
  const auto outer = [&](const RelPtr& kept, const RelPtr& padded) {
    if (pg::contains(join.quals, T_SubLink) || algebra::overlaps(padded->free, algebra::set_of(kept->cols))) {
      return Builder::apply(kept, filtered(padded), {.outer = true});
    }
    const RelPtr matching = filtered(padded);
    return Builder::left_join(kept, padded, matching == padded ? Exprs() : matching->as<algebra::Block>()->conjuncts);
  };
  if (join.jointype == JOIN_FULL) return {builder_.full_join(left.rel, right.rel, outer), {}, {}};
  if (join.jointype == JOIN_INNER) {
    const bool conditional = join.quals != nullptr && !IsA(join.quals, Const);
    Lowered result =
        cross_join(std::move(left), right, join.rarg, conditional ? JoinCondition::kPresent : JoinCondition::kNone);
    result.rel = filtered(result.rel);
    return result;
  }
  if (join.jointype == JOIN_RIGHT) std::swap(left, right);
  Ordering order = order_of_join(left, right, Nesting::kLeftOutside, join.rarg);
  return {outer(left.rel, right.rel), {}, std::move(order), left.single && right.single};
}

// If the query refers to a FROM item's whole row, as in `SELECT to_jsonb(t) FROM t`, builds that value from its
// columns.
RelPtr Scope::with_whole_row(RelPtr rel, int index) {
  const auto used = whole_rows_.find(index);
  if (used == whole_rows_.end()) return rel;
  const Oid type = used->second->vartype;
  const Oid composite = pg::call(get_typ_typrelid, type);
  const std::vector<std::string> all_names =
      composite != InvalidOid ? present_column_names(composite) : column_names(*rt_fetch(index, query_->rtable));
  Exprs fields;
  std::vector<std::string> names;
  for (size_t i = 0; i < all_names.size(); ++i) {
    Var field = *used->second;
    field.varlevelsup = 0;
    field.varattno = static_cast<AttrNumber>(i + 1);
    if (all_names[i].empty()) continue;
    // The stored query lacks the fields that were added to a function's result type later. Those are NULL.
    const bool added = composite != InvalidOid && !variables_.contains({index, field.varattno});
    fields.push_back(added ? Scalar("NULL") : variable(field));
    names.push_back(all_names[i]);
  }
  Scalar value;
  if (type == RECORDOID) {
    value = named_record(fields, names);
  } else if (pg::call(type_is_rowtype, type)) {
    value = ("ROW(" + algebra::join(fields, ", ") + ")::" + context_.type(type)->name).typed(context_.type(type));
  } else {
    value = fields.at(0);
  }
  const bool padded = pg::kJoinRowsArePadded || rt_fetch(index, query_->rtable)->rtekind != RTE_JOIN;
  variables_[{index, 0}] = padded ? builder_.ref(builder_.compute(rel, value)) : value;
  return rel;
}

Lowered Scope::range_entry(const RangeTblEntry& entry) {
  switch (entry.rtekind) {
    case RTE_RELATION:
      return table(entry);
    case RTE_SUBQUERY: {
      const Oid view = plain_view_of(entry);
      const pg::Override<Oid> inside(context_.plain_view, view != InvalidOid ? view : context_.plain_view);
      return lower(entry.subquery);
    }
    case RTE_CTE:
      return common_table(entry);
    case RTE_FUNCTION:
      return functions(entry);
    case RTE_VALUES:
      return values(entry);
    case RTE_TABLEFUNC:
      return source("SELECT * FROM " + deparse(pg::node(entry.tablefunc)), entry, RowCount::kAny);
    default:
      throw context_.unsupported(std::string("the FROM item \"") + entry.eref->aliasname + "\"",
                                 "Read only tables, views, subqueries, VALUES and functions in FROM.");
  }
}

Lowered Scope::table(const RangeTblEntry& named) {
  RangeTblEntry entry = named;
  const std::map<Oid, Oid>& substitutes = WithRules::current().substitutes;
  if (const auto substitute = substitutes.find(named.relid); substitute != substitutes.end())
    context_.definition.relations.insert(entry.relid = substitute->second);
  context_.admit_source(entry);
  const pg::Table relation(entry.relid, AccessShareLock);
  const TupleDesc columns = RelationGetDescr(relation);
  algebra::Scan scan;
  scan.table = std::make_shared<const algebra::Table>(algebra::Table{
      entry.relid, pg::relation_sql(entry.relid), !entry.inh, primary_key(entry.relid), enforces_key(relation)});
  Lowered result;
  result.outputs.resize(columns->natts);
  Cols stored;
  Scope row(context_, lowering_, query_, this);
  std::map<int, Node*> generated;
  for (int i = 0; i < columns->natts; ++i) {
    const FormData_pg_attribute& attribute = *TupleDescAttr(columns, i);
    if (attribute.attisdropped) continue;
    if (Node* expression = pg::call(pg::virtual_column, static_cast<Relation>(relation), attribute.attnum)) {
      generated[i] = expression;
      continue;
    }
    scan.attributes.push_back({attribute.attnum, pg::quote(NameStr(attribute.attname))});
    stored.push_back(builder_.add(context_.type(attribute.atttypid, attribute.atttypmod, attribute.attcollation)));
    result.outputs[i] = stored.back();
    row.variables_[{1, attribute.attnum}] = builder_.ref(stored.back());
  }
  row.rel_ = algebra::make(std::move(scan), stored);
  for (const auto& [position, expression] : generated) result.outputs[position] = row.column(expression);
  result.rel = row.rel_;
  return result;
}

// A FROM item that reads no table, and whose rows are those of the SQL in `query`.
Lowered Scope::source(Scalar query, const RangeTblEntry& entry, RowCount count) {
  const bool several = count == RowCount::kAny;
  const std::vector<std::string> names = column_names(entry);
  const List* vars = pg::call(pg::columns_of_entry, &entry);
  Lowered result;
  result.outputs.resize(names.size());
  Cols cols;
  for (const Var* var : pg::items<Var>(vars)) {
    cols.push_back(builder_.add(context_.type_of(var)));
    result.outputs.at(var->varattno - 1) = cols.back();
  }
  result.single = !several;
  if (several && entry.rtekind == RTE_FUNCTION && entry.funcordinality) {
    result.order = {ascending(builder_, cols.back(), OrderKey::Cause::kPosition, &entry)};
    result.order[0].unique = true;
  } else if (several) {
    result.order = {position(query, cols, &entry)};
  }
  result.rel = algebra::make(algebra::Source{query}, cols);
  if (!rel_->cols.empty()) result.rel = Builder::apply(rel_, result.rel);
  return result;
}

Lowered Scope::functions(const RangeTblEntry& entry) {
  Exprs calls;
  bool several = false;
  for (const RangeTblFunction* function : pg::items<RangeTblFunction>(entry.functions)) {
    Scalar call = translate(function->funcexpr);
    several |= pg::call(expression_returns_set, function->funcexpr);
    const FuncExpr* plain = IVM_AS(FuncExpr, function->funcexpr);
    // ROWS FROM accepts only function calls. A cast or an operator is not printed as one, so COALESCE() wraps it.
    if (!plain || plain->funcformat != COERCE_EXPLICIT_CALL) call = "COALESCE(" + call + ")";
    Exprs definitions;
    for (int i = 0; i < list_length(function->funccolnames); ++i) {
      const auto type =
          context_.type(list_nth_oid(function->funccoltypes, i), list_nth_int(function->funccoltypmods, i));
      definitions.emplace_back(pg::quote(strVal(list_nth(function->funccolnames, i))) + " " + type->name +
                               pg::collate_sql(list_nth_oid(function->funccolcollations, i)));
    }
    calls.push_back(definitions.empty() ? call : call + " AS (" + algebra::join(definitions, ", ") + ")");
  }
  const char* ordinality = entry.funcordinality ? " WITH ORDINALITY" : "";
  return source("SELECT * FROM ROWS FROM (" + algebra::join(calls, ", ") + ")" + ordinality + " calls", entry,
                several ? RowCount::kAny : RowCount::kOne);
}

Lowered Scope::values(const RangeTblEntry& entry) {
  Exprs rows;
  for (const List* row : pg::items<List>(entry.values_lists)) {
    Exprs fields;
    for (const Node* field : pg::items<Node>(row)) fields.push_back(translate(field));
    rows.push_back("(" + algebra::join(fields, ", ") + ")");
  }
  return source("VALUES " + algebra::join(rows, ", "), entry, rows.size() > 1 ? RowCount::kAny : RowCount::kOne);
}

}  // namespace ivm::frontend
