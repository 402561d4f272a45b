// Lowers scalar expressions. The server prints each one as SQL, with parameters where the algebra supplies a value
// (operands.hpp). One that involves a user-defined object is also kept as a node: see algebra/carried.hpp.
#include <algorithm>

#include "algebra/carried.hpp"
#include "frontend/index_support.hpp"
#include "frontend/operands.hpp"
#include "frontend/risks.hpp"
#include "frontend/scope.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"

namespace ivm::frontend {
namespace {

// Whether the node is NULL if one of its children is.
bool is_strict(Node* node) {
  if (const OpExpr* op = IVM_AS(OpExpr, node)) return pg::call(op_strict, op->opno);
  if (const FuncExpr* call = IVM_AS(FuncExpr, node)) return pg::call(func_strict, call->funcid);
  return IsA(node, List) || IsA(node, RelabelType);
}

// If the operator compares a timestamp with a timestamptz, the position of the timestamp.
std::optional<size_t> local_operand(Oid op) {
  Oid left = InvalidOid, right = InvalidOid;
  pg::call(op_input_types, op, &left, &right);
  if (std::set{left, right} != std::set<Oid>{TIMESTAMPOID, TIMESTAMPTZOID}) return std::nullopt;
  return left == TIMESTAMPOID ? 0 : 1;
}

// Whether the operator's result is NULL exactly if an operand is, and a B-tree can find the rows for it or its negator.
bool is_comparison(Oid op) {
  const Oid estimator = built_in(op) ? pg::call(get_oprrest, op) : InvalidOid;
  const std::initializer_list<Oid> estimators{F_EQSEL,       F_NEQSEL,      F_SCALARLTSEL,
                                              F_SCALARLESEL, F_SCALARGTSEL, F_SCALARGESEL};
  if (std::ranges::count(estimators, estimator) == 0 || pg::call(get_negator, op) == InvalidOid) return false;
  return (estimator != F_EQSEL && estimator != F_NEQSEL) || !local_operand(op);
}

// Whether the operator is the equality of the cast's result, but not of its argument, as in `citext = text`.
bool changes_equality(const RelabelType& cast, Oid op) {
  return btree_strategy(op, cast.resulttype) != 0 &&
         btree_strategy(op, pg::call(getBaseType, pg::call(exprType, pg::node(cast.arg)))) == 0;
}

std::string infix_of(Oid op) { return " " + pg::operator_sql(op) + " "; }

// The server can print a window function only as part of its query, so one is turned into a plain call first.
std::string print(Node* node) {
  if (const WindowFunc* call = IVM_AS(WindowFunc, node)) {
    node = pg::node(pg::call(makeFuncExpr, call->winfnoid, call->wintype, call->args, call->wincollid,
                             call->inputcollid, COERCE_EXPLICIT_CALL));
  }
  return pg::call(deparse_expression, node, NIL, /*forceprefix=*/false, /*showimplicit=*/true);
}

// Whether a part of XMLTABLE or JSON_TABLE is a call that can be a carried expression by itself. The whole cannot.
bool is_separable_call(Node* node) {
  const bool call = function_of(node) != InvalidOid || !operators_of(node).empty();
  return IsA(node, CaseExpr) || (call && !pg::contains(node, T_CaseTestExpr));
}

std::vector<std::string> field_names(const RowExpr& row) {
  std::vector<std::string> names;
  bool numbered = true;
  for (const String* name : pg::items<String>(row.colnames)) {
    names.emplace_back(name->sval);
    numbered &= names.back() == "f" + std::to_string(names.size());
  }
  return numbered ? std::vector<std::string>() : names;
}

}  // namespace

Scalar Scope::translate(const void* expression) {
  Node* node = pg::node(expression);
  if (std::optional<Scalar> known = resolve(node)) return *known;
  Scalar result = deparse(node);
  if (builder_.uses(algebra::CostRule::kJoinRanges) && !IsA(node, NamedArgExpr)) result.form = form_of(node, result);
  return result;
}

// A condition's form translates its operands again. If conditions within those had forms too, the time would be
// exponential.
Scalar Scope::translate_operand(const void* expression) {
  const pg::Override<bool> within(in_operand_, true);
  return translate(expression);
}

// The value of a node that must not simply be printed, such as a column, an aggregate or a subquery. Returns nothing
// for any other node.
std::optional<Scalar> Scope::resolve(Node* node) {
  pg::call(check_stack_depth);
  pg::check_interrupts();
  if (const auto placed = values_by_address_.find(node); placed != values_by_address_.end()) return placed->second;
  if (!IsA(node, Const)) {
    for (const auto& [expression, value] : values_by_equality_) {
      if (pg::same(node, expression)) return value;
    }
  }
  if (const Var* var = IVM_AS(Var, node)) return variable(*var);
  if (const Aggref* call = IVM_AS(Aggref, node)) return above(call->agglevelsup).values_by_address_.at(node);
  if (const GroupingFunc* call = IVM_AS(GroupingFunc, node))
    return above(call->agglevelsup).values_by_address_.at(node);
  if (const SubLink* link = IVM_AS(SubLink, node)) return subquery(*link).typed(context_.type_of(node));
  if (const Param* param = IVM_AS(Param, node)) return parameter(*param);
  if (const OpExpr* op = IVM_AS(OpExpr, node)) {
    std::optional<Scalar> result = equality(*op);
    return result ? result : inequality(*op);
  }
  if (const CaseExpr* choice = IVM_AS(CaseExpr, node); choice && !choice->arg && pg::contains(node, T_SubLink)) {
    return guarded_case(*choice);
  }
  if (((IsA(node, BoolExpr) && !is_notclause(node)) || IsA(node, CoalesceExpr)) && pg::contains(node, T_SubLink))
    return guarded_list(node);
  if (const RowExpr* row = IVM_AS(RowExpr, node); row && row->row_typeid == RECORDOID) {
    const std::vector<std::string> names = field_names(*row);
    // `ROW(a, b) = ROW(c, d)` compares field by field, and a NULL makes it unknown, whereas between record values NULL
    // equals NULL. COALESCE() around the constructor makes the parser treat it as a value.
    if (names.empty() && pg::call(expression_returns_set, node)) return std::nullopt;
    if (names.empty()) return ("COALESCE(" + deparse(node) + ")").typed(context_.type(RECORDOID));
    Exprs fields;
    for (const Node* field : pg::items<Node>(row->args)) fields.push_back(translate(field));
    return named_record(fields, names);
  }
  if (const FieldSelect* field = IVM_AS(FieldSelect, node);
      field && pg::call(exprType, pg::node(field->arg)) == RECORDOID) {
    const algebra::TypePtr type = context_.type_of(node);
    return ("ivm.field(" + translate(field->arg) + ", " + std::to_string(field->fieldnum) + ", " + type->null + ")")
        .typed(type);
  }
  return std::nullopt;
}

// Has the server print a node, with a parameter for each part of it that resolve() has a value for.
Scalar Scope::deparse(Node* node) {
  // An argument of a window function is computed as a column beforehand. The name in `name => value` stays in the call.
  if (const NamedArgExpr* named = IVM_AS(NamedArgExpr, node)) return translate(named->arg);
  const bool table = IsA(node, TableFunc);
  Operands operands;
  std::vector<algebra::ColSet> hazards;
  bool partial = false, fragile = false, fails_in_practice = false, user_defined = false;
  bool passes_null = true;  // all the nodes above the one in hand are strict
  Exprs nulling;
  std::function<Node*(Node*)> replace;
  const auto replace_operands = [&](Node* parent) {
    context_.admit(parent);
    user_defined |= involves_user_object(parent);
    const size_t first = operands.size();
    const pg::Override<bool> strict(passes_null, passes_null && is_strict(parent));
    Node* with_parameters = pg::map_children(parent, replace);
    Risk risk = risk_of(parent);
    if (risk == Risk::kAny && builder_.uses(algebra::CostRule::kJoinRanges))
      risk = lesser_risk_of(parent).value_or(risk);
    const algebra::ColSet reads = operands.columns_from(first);
    if (risk != Risk::kNone && !reads.empty())
      fails_in_practice |= risk != Risk::kOverflow || pg::call(exprType, parent) != NUMERICOID;
    if (risk == Risk::kBadOperand) {
      for (const Col col : reads) hazards.push_back({col});
    } else if (risk != Risk::kNone && !reads.empty()) {
      hazards.push_back(reads);
      partial |= risk == Risk::kAny;
      fragile |= risk == Risk::kAny && !converts_times(parent);
    }
    return with_parameters;
  };
  replace = [&](Node* child) {
    std::optional<Scalar> known = resolve(child);
    if (!known && table && is_separable_call(child)) known = deparse(child);
    if (!known) return replace_operands(child);
    if (passes_null) nulling.push_back(*known);
    Node* param = operands.add(child, std::move(*known));
    user_defined |= involves_user_object(param);
    return IsA(child, NamedArgExpr) ? pg::map_children(child, [&](Node*) { return param; }) : param;
  };
  // The caller adds the FILTER of a window call, and the star of one without arguments.
  WindowFunc* window = IsA(node, WindowFunc) ? castNode(WindowFunc, node) : nullptr;
  std::optional<pg::Override<::Expr*>> unfiltered;
  if (window != nullptr) unfiltered.emplace(window->aggfilter, nullptr);
  Node* with_parameters = replace_operands(node);

  const std::string text = print(with_parameters);
  const bool carried = user_defined && !table && !(window && window->winstar);
  if (context_.collations_compete(with_parameters)) operands.keep_collations();
  Scalar result = operands.fill(text, carried);
  if (carried) {
    operands.share_unprinted();
    result = algebra::mark_carried(context_.carry(with_parameters, text), result);
  }
  result.hazards.insert(result.hazards.end(), hazards.begin(), hazards.end());
  result.partial |= partial;
  result.fragile |= fragile;
  result.fails_in_practice |= fails_in_practice;
  for (const Scalar& operand : nulling) result.null_with(operand);
  result.stable |= pg::call(contain_mutable_functions, with_parameters);
  return table ? result : result.typed(context_.type_of(node));
}

Scalar Scope::variable(const Var& var) {
  if (var.varlevelsup > 0) {
    Var local = var;
    local.varlevelsup = 0;
    return above(var.varlevelsup).translate(&local);
  }
  if (var.varattno < 0) {
    std::string name = NameStr(pg::call(SystemAttributeDefinition, var.varattno)->attname);
    // The expression of a generated column has a scope of its own, in which `varno` is no index into the range table.
    const bool generated = parent_ != nullptr && parent_->query_ == query_;
    if (!generated) name = rt_fetch(var.varno, query_->rtable)->eref->aliasname + ("." + name);
    context_.reject("the system column " + name + ", which can change without a write",
                    var.varattno == TableOidAttributeNumber
                        ? "Use the partition key, or another column that tells the tables apart, instead."
                        : "Use the table's primary key, or another of its own columns, instead.");
    return algebra::null_of(context_.type_of(&var));
  }
  if (const auto known = variables_.find({var.varno, var.varattno}); known != variables_.end()) return known->second;
  const Node* alias = pg::alias_expression(rt_fetch(var.varno, query_->rtable), var.varattno);
  if (alias == nullptr) throw std::logic_error("a column is read outside its scope");
  return translate(alias);
}

Scalar Scope::parameter(const Param& parameter) {
  const auto index = static_cast<size_t>(parameter.paramid) - 1;
  if (parameter.paramkind != PARAM_EXTERN) return subquery_outputs_.at(index);
  algebra::ClockValues& clock = builder_.clock;
  if (parameter.paramid == kTransactionStart) return builder_.ref(clock.transaction_start);
  if (parameter.paramid == kStatementStart) return builder_.ref(clock.statement_start);
  // A clock value is translated where it is first used, so that a refusal can say where that is.
  if (clock.values.at(index).expression.empty()) {
    const LiftedValue& lifted = lowering_.clock_values[index];
    const std::string text = pg::call(deparse_expression, lifted.original, NIL, false, /*showimplicit=*/false);
    const Scalar value = Scope(context_, lowering_, query_, nullptr).translate(lifted.expression);
    clock.values[index] = {value.typed(context_.type_of(&parameter)), text, lifted.pace};
  }
  return Scalar::clock_value(parameter.paramid, context_.type_of(&parameter));
}

// Translates `a < b` and its like to an algebra::Comparison. With a constant operand there is nothing to gain,
// unless the other may be a rank: see optimize/capped_ranks.hpp.
std::optional<Scalar> Scope::inequality(const OpExpr& op) {
  if (!is_comparison(op.opno) || op.inputcollid != InvalidOid || pg::contains(&op, T_CaseTestExpr) ||
      pg::call(expression_returns_set, pg::node(&op)))
    return std::nullopt;
  const std::vector<Node*> operands = pg::items<Node>(op.args);
  const auto may_be_rank = [&](Node* operand) {
    return (IsA(operand, Var) || IsA(operand, WindowFunc)) && pg::call(exprType, operand) == INT8OID &&
           context_.has_ranks && builder_.uses(algebra::CostRule::kCappedRanks);
  };
  const auto is_plain = [&](Node* operand) {
    const Oid type = pg::call(exprType, operand);
    return (!IsA(operand, Const) || std::ranges::any_of(operands, may_be_rank)) && built_in(type) &&
           pg::call(get_typtype, type) == TYPTYPE_BASE;
  };
  if (!std::ranges::all_of(operands, is_plain)) return std::nullopt;
  context_.admit(pg::node(&op));
  // A column of a domain stays a bare column, and its cast to the base type goes into the comparison's text.
  const auto operand = [&](Node* node) {
    const RelabelType* relabel = IVM_AS(RelabelType, node);
    const bool of_domain =
        relabel && pg::call(getBaseType, pg::call(exprType, pg::node(relabel->arg))) == relabel->resulttype;
    return of_domain && !resolve(node)
               ? std::pair(translate_operand(relabel->arg), "::" + context_.type(relabel->resulttype)->name)
               : std::pair(translate_operand(node), std::string());
  };
  auto [left, left_cast] = operand(operands[0]);
  auto [right, right_cast] = operand(operands[1]);
  std::optional<algebra::Comparison::LocalTime> local_time;
  if (const auto local = local_operand(op.opno); local && !(local == 0 ? left : right).columns().empty()) {
    (local == 0 ? left_cast : right_cast) += "::timestamp with time zone";
    local_time = {local == 0, (*pg::call(get_opname, op.opno) == '>') == (local == 0)};
  }
  Scalar result = Scalar::compare({left, right, left_cast + infix_of(op.opno), right_cast,
                                   left_cast + infix_of(pg::call(get_negator, op.opno)), local_time});
  result.stable |= pg::call(op_volatile, op.opno) != PROVOLATILE_IMMUTABLE;
  return result;
}

// Translates `a = b` to an expression whose operands the planner can see, if the operator is one that joins can use.
std::optional<Scalar> Scope::equality(const OpExpr& op) {
  if (list_length(op.args) != 2 || pg::contains(&op, T_CaseTestExpr) ||
      pg::call(expression_returns_set, pg::node(&op)) || !pg::call(op_strict, op.opno)) {
    return std::nullopt;
  }
  const Oid first_type = pg::call(exprType, pg::node(linitial(op.args)));
  if (!pg::call(op_mergejoinable, op.opno, first_type) && !pg::call(op_hashjoinable, op.opno, first_type))
    return std::nullopt;
  context_.admit(pg::node(&op));

  struct Operand {
    Scalar value;
    std::string cast;
    bool hashable, groups;
  };
  const auto operand = [&](Node* node) {
    // An index on the bare column serves only the operators of the column's own type and collation. For any other, the
    // key is an expression.
    const bool names_key = builder_.uses(algebra::CostRule::kJoinRanges);
    std::string cast;
    if (const RelabelType* relabel = IVM_AS(RelabelType, node);
        relabel && !resolve(node) && !(names_key && changes_equality(*relabel, op.opno))) {
      cast = "::" + context_.type(relabel->resulttype)->name;
      node = pg::node(relabel->arg);
    }
    Scalar value = translate_operand(node);
    if (const algebra::TypePtr own = value.type; names_key && !value.columns().empty() &&
                                                 own->collation != InvalidOid && op.inputcollid != InvalidOid &&
                                                 own->collation != op.inputcollid) {
      value = ("((" + value + ")" + pg::collate_sql(op.inputcollid) + ")")
                  .typed(context_.type(own->oid, own->typmod, op.inputcollid));
    }
    const algebra::Type& type = *value.type;
    const TypeCacheEntry* entry =
        pg::call(lookup_type_cache, type.oid, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_HASH_OPFAMILY);
    const bool exact = deterministic(op.inputcollid) && deterministic(type.collation);
    return Operand{value, cast, exact && type.hashable && pg::call(op_in_opfamily, op.opno, entry->hash_opf),
                   (exact || type.collation == op.inputcollid) && pg::call(op_in_opfamily, op.opno, entry->btree_opf)};
  };
  const Operand left = operand(pg::node(linitial(op.args))), right = operand(pg::node(lsecond(op.args)));
  algebra::Equality result;
  const bool overruled = op.inputcollid != left.value.type->collation && context_.names_collations();
  const std::string before = left.cast + (overruled ? pg::collate_sql(op.inputcollid) : "");
  result.infix = before + infix_of(op.opno);
  if (is_comparison(op.opno)) result.negated_infix = before + infix_of(pg::call(get_negator, op.opno));
  result.suffix = right.cast;
  if (op.inputcollid != left.value.type->collation || op.inputcollid != right.value.type->collation) {
    result.suffix += pg::collate_sql(op.inputcollid);
  }
  result.hashable = left.hashable && right.hashable;
  // Between types that have no common hash, such as timestamp and timestamptz, two different values may both equal a
  // third. Grouping by one side would then not put together all the values that match.
  const bool comparable = result.hashable || first_type == pg::call(exprType, pg::node(lsecond(op.args)));
  result.groups_left = left.groups && comparable;
  result.groups_right = right.groups && comparable;
  return result.with(left.value, right.value);
}

// A CASE that contains a subquery. In `CASE WHEN n <> 0 THEN (SELECT 1 / n ...) END` the subquery must not raise an
// error for the rows that do not take its branch, so it is translated with the branch's conditions in `guard_`.
Scalar Scope::guarded_case(const CaseExpr& expression) {
  const pg::Override<Exprs> restore(guard_, guard_);
  Scalar result = "CASE";
  for (const CaseWhen* branch : pg::items<CaseWhen>(expression.args)) {
    const Scalar condition = translate(branch->expr);
    guard_.push_back(condition);
    result += " WHEN " + condition + " THEN " + translate(branch->result);
    guard_.back() = "(" + condition + ") IS NOT TRUE";
  }
  return (result + " ELSE " + translate(expression.defresult) + " END").typed(context_.type_of(&expression));
}

// The same for AND, OR and COALESCE, which stop at the first operand that decides.
Scalar Scope::guarded_list(Node* node) {
  const pg::Override<Exprs> restore(guard_, guard_);
  const BoolExpr* logic = IsA(node, BoolExpr) ? castNode(BoolExpr, node) : nullptr;
  const char* undecided = !logic                      ? ") IS NOT DISTINCT FROM NULL"
                          : logic->boolop == AND_EXPR ? ") IS NOT FALSE"
                                                      : ") IS NOT TRUE";
  Exprs operands;
  for (const Node* operand : pg::items<Node>(logic ? logic->args : castNode(CoalesceExpr, node)->args)) {
    operands.push_back(translate(operand));
    guard_.push_back("(" + operands.back() + undecided);
  }
  const char* separator = !logic ? "), (" : logic->boolop == AND_EXPR ? ") AND (" : ") OR (";
  return ((logic ? "((" : "COALESCE((") + algebra::join(operands, separator) + "))").typed(context_.type_of(node));
}

Scalar Scope::translate_if(Col condition, const void* expression) {
  if (condition == 0) return translate(expression);
  const pg::Override<Exprs> restore(guard_, guard_);
  guard_.push_back(builder_.ref(condition));
  return when(builder_.ref(condition), translate(expression));
}

// An anonymous record with the given field names. ROW() would name them f1, f2 and so on, which to_json() would show.
Scalar Scope::named_record(const Exprs& fields, const std::vector<std::string>& names) {
  Exprs items;
  for (const Scalar& field : fields) {
    if (field.type) context_.note_record_field(field.type->oid);
  }
  for (size_t i = 0; i < fields.size(); ++i) items.push_back(fields[i] + " AS " + pg::quote(names[i]));
  return ("(SELECT COALESCE(whole.*) FROM (SELECT " + algebra::join(items, ", ") + ") whole)")
      .typed(context_.type(RECORDOID));
}

}  // namespace ivm::frontend
