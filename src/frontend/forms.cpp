// Finds the form of an expression: see algebra/form.hpp.
#include <algorithm>

#include "frontend/index_support.hpp"
#include "frontend/scope.hpp"
#include "pg/catalog.hpp"

namespace ivm::frontend {
using algebra::Form;
using algebra::Scale;

namespace {

// A form whose operands are still the server's nodes.
struct Outline {
  Form::Kind kind;
  std::vector<Node*> operands;
  std::array<Form::Side, 2> sides = {};
};

// An index on a varchar serves the operators of text, and so does one on an array of varchar.
Node* unlabelled(Node* node) {
  if (const RelabelType* relabel = IVM_AS(RelabelType, node)) return unlabelled(pg::node(relabel->arg));
  const ArrayCoerceExpr* array = IVM_AS(ArrayCoerceExpr, node);
  const RelabelType* element = array != nullptr ? IVM_AS(RelabelType, pg::node(array->elemexpr)) : nullptr;
  return element != nullptr && IsA(element->arg, CaseTestExpr) ? pg::node(array->arg) : node;
}

std::vector<Node*> unlabelled(const List* arguments) {
  std::vector<Node*> result;
  for (Node* argument : pg::items<Node>(arguments)) result.push_back(unlabelled(argument));
  return result;
}

Oid base_type_of(const Node* node) { return pg::call(getBaseType, pg::call(exprType, node)); }

Scale scale_of_node(const Node* node) { return scale_of(base_type_of(node)); }

Scalar slot_text(size_t operand) { return Scalar::column(Form::slot(operand)); }

// An index has the collation of its column.
bool has_collation(const Node* operand, Oid collation) {
  const Oid own = pg::call(exprCollation, operand);
  return own == InvalidOid || own == collation;
}

std::optional<Outline> outline_of_arithmetic(const OpExpr& op) {
  const std::string_view name = pg::call(get_opname, op.opno);
  const std::vector<Node*> operands = unlabelled(op.args);
  const auto lacks_scale = [](const Node* node) { return scale_of_node(node) == Scale::kNone; };
  if (!built_in(op.opno) || std::ranges::any_of(operands, lacks_scale)) return std::nullopt;
  if (operands.size() == 1) return name == "@" ? std::optional(Outline{Form::Kind::kAbsolute, operands}) : std::nullopt;
  if (name != "+" && name != "-") return std::nullopt;
  return Outline{name == "+" ? Form::Kind::kSum : Form::Kind::kDifference, operands};
}

std::optional<Outline> outline_of_conversion(const FuncExpr& call) {
  const std::vector<Node*> operands = unlabelled(call.args);
  if (!built_in(call.funcid) || operands.empty()) return std::nullopt;
  const Scale from = scale_of_node(operands.back()), to = scale_of(call.funcresulttype);
  if (from == Scale::kNone || to == Scale::kNone) return std::nullopt;
  if (extracts_epoch(call)) return Outline{Form::Kind::kEpoch, {operands[1]}};
  if (operands.size() != 1) return std::nullopt;
  const std::string_view name = pg::call(get_func_name, call.funcid);
  if (name == "abs") return Outline{Form::Kind::kAbsolute, operands};
  const bool cast = call.funcformat == COERCE_IMPLICIT_CAST || call.funcformat == COERCE_EXPLICIT_CAST;
  const bool widens = from <= to && algebra::is_number(from) == algebra::is_number(to) && to != Scale::kInterval;
  return cast && widens ? std::optional(Outline{Form::Kind::kWidening, operands}) : std::nullopt;
}

// No index on boxes or circles finds those around a point, but one finds those that overlap a figure without extent.
void add_point_search(Outline& outline, size_t figure) {
  const Oid type = base_type_of(outline.operands[figure]);
  if (type != BOXOID && type != CIRCLEOID) return;
  const Oid overlaps = pg::call([&] {
    return OpernameGetOprid(lappend(lappend(NIL, makeString(pstrdup("pg_catalog"))), makeString(pstrdup("&&"))), type,
                            type);
  });
  const Scalar point = slot_text(1 - figure);
  outline.sides[figure] = {
      .support = index_support_for_operator(overlaps, type),
      .implied = slot_text(figure) + " OPERATOR(pg_catalog.&&) " +
                 (type == BOXOID ? "pg_catalog.box(" + point + ")" : "pg_catalog.circle(" + point + ", 0)")};
}

std::optional<Outline> outline_of_operator(const OpExpr& op) {
  if (list_length(op.args) != 2 || !pg::call(op_strict, op.opno)) return std::nullopt;
  Outline outline{Form::Kind::kIndexed, unlabelled(op.args)};
  int order = 0;
  for (size_t i = 0; i < 2; ++i) {
    const Node* operand = outline.operands[i];
    const int strategy = btree_strategy(op.opno, base_type_of(operand));
    order = std::max(order, strategy);
    if (!has_collation(operand, op.inputcollid)) continue;
    outline.sides[i].by_btree = strategy != 0;
    if (strategy != 0) continue;
    outline.sides[i].support =
        index_support_for_operator(i == 0 ? op.opno : pg::call(get_commutator, op.opno), base_type_of(operand));
  }
  if (order == BTEqualStrategyNumber) return std::nullopt;
  if (order > BTEqualStrategyNumber) {
    std::swap(outline.operands[0], outline.operands[1]);
    std::swap(outline.sides[0], outline.sides[1]);
  }
  if (order != 0) return Outline{Form::Kind::kLess, outline.operands, outline.sides};
  if (!outline.sides[0].support && !outline.sides[1].support) return std::nullopt;

  const std::string_view name = built_in(op.opno) ? pg::call(get_opname, op.opno) : "";
  if (name != "@>" && name != "<@") return outline;
  if (name == "@>") {
    std::swap(outline.operands[0], outline.operands[1]);
    std::swap(outline.sides[0], outline.sides[1]);
  }
  if (base_type_of(outline.operands[0]) == POINTOID) add_point_search(outline, 1);
  if (scale_of_node(outline.operands[0]) != Scale::kNone && built_in(base_type_of(outline.operands[1])))
    outline.kind = Form::Kind::kWithin;
  return outline;
}

// SQL for the value in the first slot as an element of the array, or nothing if the cast might change an element's
// equal. An integer that is out of the elements' range has no equal, so any other will do.
Scalar as_element(Oid value, Oid element) {
  const std::string cast = "::" + pg::type_sql(element);
  if (scale_of(value) != Scale::kInteger || scale_of(element) != Scale::kInteger)
    return pg::call(IsBinaryCoercible, value, element) ? slot_text(0) + cast : Scalar();
  if (pg::call(get_typlen, value) <= pg::call(get_typlen, element)) return slot_text(0) + cast;
  const std::string most = std::to_string(element == INT2OID ? PG_INT16_MAX : PG_INT32_MAX);
  return "GREATEST(LEAST(" + slot_text(0) + ", " + most + "), -" + most + " - 1)" + cast;
}

std::optional<Outline> outline_of_any(const ScalarArrayOpExpr& op) {
  Outline outline{Form::Kind::kElement, unlabelled(op.args)};
  const Oid value = base_type_of(outline.operands[0]), array = base_type_of(outline.operands[1]);
  const Oid element = pg::call(get_element_type, array);
  if (!op.useOr || element == InvalidOid || !pg::call(op_strict, op.opno)) return std::nullopt;
  const auto is_served = [&](size_t i, Oid type) {
    return btree_strategy(op.opno, type) == BTEqualStrategyNumber && has_collation(outline.operands[i], op.inputcollid);
  };
  outline.sides[0].by_btree = is_served(0, value);
  // The cast to a domain might fail, and that to char would cut the value.
  const bool castable = pg::call(getBaseType, element) == element && element != BPCHAROID && element != BITOID;
  const Scalar item = castable && is_served(1, element) ? as_element(value, element) : Scalar();
  if (item.empty()) return outline;
  outline.sides[1] = {
      .support = index_support_for_operator(OID_ARRAY_CONTAINS_OP, array),
      .implied = slot_text(1) + " OPERATOR(pg_catalog.@>) ARRAY[" + item + pg::collate_sql(op.inputcollid) + "]"};
  return outline;
}

std::optional<Outline> outline_of_call(const FuncExpr& call) {
  if (list_length(call.args) < 2 || !is_index_function(call.funcid)) return std::nullopt;
  Outline outline{Form::Kind::kIndexed, unlabelled(call.args)};
  if (std::ranges::any_of(outline.operands, [](Node* node) { return IsA(node, NamedArgExpr); })) return std::nullopt;
  for (size_t i = 0; i < 2; ++i)
    outline.sides[i].support = index_support_for_function(call.funcid, base_type_of(outline.operands[i]));
  return outline;
}

std::optional<Outline> outline_of(Node* node, bool joins) {
  if (const NullTest* test = IVM_AS(NullTest, node); test && test->nulltesttype == IS_NULL && !test->argisrow)
    return Outline{Form::Kind::kIsNull, {unlabelled(pg::node(test->arg))}};
  const OpExpr* op = IVM_AS(OpExpr, node);
  const FuncExpr* call = IVM_AS(FuncExpr, node);
  if (op != nullptr && op->opresulttype != BOOLOID) return outline_of_arithmetic(*op);
  if (call != nullptr && call->funcresulttype != BOOLOID) return outline_of_conversion(*call);
  if (!joins) return std::nullopt;
  if (op != nullptr) return outline_of_operator(*op);
  if (call != nullptr) return outline_of_call(*call);
  const ScalarArrayOpExpr* any = IVM_AS(ScalarArrayOpExpr, node);
  return any != nullptr ? outline_of_any(*any) : std::nullopt;
}

// The `a IS DISTINCT FROM b` of which the node denies each. The parser writes that of two rows as an OR.
std::vector<Node*> denied_distinctions(Node* node) {
  if (!is_notclause(node)) return {};
  Node* denied = pg::node(linitial(castNode(BoolExpr, node)->args));
  std::vector<Node*> parts{denied};
  for (size_t i = 0; i < parts.size();) {
    if (IsA(parts[i], DistinctExpr)) {
      ++i;
      continue;
    }
    if (!is_orclause(parts[i])) return {};
    const std::vector<Node*> arms = pg::items<Node>(castNode(BoolExpr, parts[i])->args);
    parts.insert(parts.erase(parts.begin() + static_cast<ptrdiff_t>(i)), arms.begin(), arms.end());
  }
  return parts;
}

// Whether translating the node again has no effect, and takes no exponential time.
bool is_plain_operand(const Node* operand) {
  return !pg::any_node(operand, [](Node* node) {
    return IsA(node, CaseTestExpr) || (IsA(node, OpExpr) && castNode(OpExpr, node)->opresulttype == BOOLOID);
  });
}

// The comparison of one pair of fields, by another operator of the same family.
Node* compare_fields(const RowCompareExpr& rows, int field, int strategy) {
  return pg::call([&] {
    const Oid family = list_nth_oid(rows.opfamilies, field);
    Oid left = InvalidOid, right = InvalidOid;
    op_input_types(list_nth_oid(rows.opnos, field), &left, &right);
    ::Expr* result = make_opclause(get_opfamily_member(family, left, right, static_cast<int16>(strategy)), BOOLOID,
                                   /*opretset=*/false, static_cast<::Expr*>(list_nth(rows.largs, field)),
                                   static_cast<::Expr*>(list_nth(rows.rargs, field)), InvalidOid,
                                   list_nth_oid(rows.inputcollids, field));
    set_opfuncid(castNode(OpExpr, result));
    return pg::node(result);
  });
}

}  // namespace

bool extracts_epoch(const FuncExpr& call) {
  if (!built_in(call.funcid) || list_length(call.args) != 2) return false;
  const std::string_view name = pg::call(get_func_name, call.funcid);
  const Const* field = IVM_AS(Const, pg::node(linitial(call.args)));
  return (name == "extract" || name == "date_part") && field != nullptr && !field->constisnull &&
         pg_strcasecmp(pg::call([&] { return TextDatumGetCString(field->constvalue); }), "epoch") == 0;
}

// `a IS NOT DISTINCT FROM b` is `a = b OR (a IS NULL AND b IS NULL)`.
std::shared_ptr<const Form> Scope::form_of_sameness(const std::vector<Node*>& distinctions) {
  Exprs parts;
  for (Node* distinction : distinctions) {
    // The two nodes have the same fields.
    OpExpr op = *reinterpret_cast<OpExpr*>(distinction);
    NodeSetTag(&op, T_OpExpr);
    const std::optional<Scalar> equal = is_plain_operand(pg::node(op.args)) ? equality(op) : std::nullopt;
    if (!equal) return nullptr;
    const Scalar nulls = logical(Form::Kind::kAnd, {logical(Form::Kind::kIsNull, {equal->equality->left}),
                                                    logical(Form::Kind::kIsNull, {equal->equality->right})});
    parts.push_back(logical(Form::Kind::kOr, {*equal, nulls}));
  }
  return parts.size() == 1 ? parts[0].form : logical(Form::Kind::kAnd, parts).form;
}

// `(a, b) <= (c, d)` is `a < c OR (a = c AND b <= d)`.
std::shared_ptr<const Form> Scope::form_of_rows(const RowCompareExpr& comparison) {
  constexpr int kMostFields = 4;
  const int fields = list_length(comparison.opnos);
  // Under a nondeterministic collation, `=` disagrees with the pattern operators of its family, which compare bytes.
  if (fields > kMostFields || !std::ranges::all_of(pg::oids(comparison.inputcollids), deterministic) ||
      !std::ranges::all_of(pg::oids(comparison.opnos), built_in) ||
      !std::ranges::all_of(pg::oids(comparison.opfamilies), built_in) ||
      !is_plain_operand(pg::node(comparison.largs)) || !is_plain_operand(pg::node(comparison.rargs)))
    return nullptr;
  const int last =
      pg::call(get_op_opfamily_strategy, linitial_oid(comparison.opnos), linitial_oid(comparison.opfamilies));
  const int strict = last < BTEqualStrategyNumber ? BTLessStrategyNumber : BTGreaterStrategyNumber;
  Exprs arms, equalities;
  for (int i = 0; i < fields; ++i) {
    Exprs parts = equalities;
    parts.push_back(translate(compare_fields(comparison, i, i + 1 < fields ? strict : last)));
    arms.push_back(i == 0 ? parts[0] : logical(Form::Kind::kAnd, parts));
    if (i + 1 < fields) equalities.push_back(translate(compare_fields(comparison, i, BTEqualStrategyNumber)));
  }
  return logical(Form::Kind::kOr, arms).form;
}

std::shared_ptr<const Form> Scope::form_of(Node* node, const Scalar& value) {
  const size_t columns = value.columns().size();
  if (columns == 0 || !value.may_have_form() || pg::contains(node, T_SubLink) || pg::call(expression_returns_set, node))
    return nullptr;
  if (in_operand_ && value.type->oid == BOOLOID) return nullptr;
  if (IsA(node, BoolExpr) && columns > 1) {
    if (const std::vector<Node*> parts = denied_distinctions(node); !parts.empty()) return form_of_sameness(parts);
    if (is_notclause(node)) return nullptr;
    Form form{is_orclause(node) ? Form::Kind::kOr : Form::Kind::kAnd, {}};
    for (const Node* operand : pg::items<Node>(castNode(BoolExpr, node)->args))
      form.operands.push_back(translate(operand));
    return std::make_shared<const Form>(std::move(form));
  }
  if (const auto* rows = IVM_AS(RowCompareExpr, node)) return columns > 1 ? form_of_rows(*rows) : nullptr;
  const std::optional<Outline> outline = outline_of(node, columns > 1);
  if (!outline || !std::ranges::all_of(outline->operands, is_plain_operand)) return nullptr;
  Form form{.kind = outline->kind, .operands = {}, .sides = outline->sides};
  for (const Node* operand : outline->operands) form.operands.push_back(translate_operand(operand));
  if (value.type->oid == BOOLOID && form.kind != Form::Kind::kIsNull) {
    const pg::Override<std::map<const void*, Scalar>> restore(values_by_address_, values_by_address_);
    for (size_t i = 0; i < form.operands.size(); ++i)
      values_by_address_[outline->operands[i]] = Scalar::column(Form::slot(i), form.operands[i].type);
    form.shape = deparse(node);
    // An operand is missed if it is within a key of the grouping.
    if (std::ranges::any_of(form.shape.columns(), [](Col col) { return col < Form::slot(0); })) return nullptr;
  }
  return std::make_shared<const Form>(std::move(form));
}

}  // namespace ivm::frontend
