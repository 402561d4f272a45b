#include "frontend/shortcuts.hpp"

#include "frontend/aggregates.hpp"
#include "pg/catalog.hpp"

namespace ivm::frontend {
using algebra::CostRule;

namespace {

// A change costs this many rows at most, and twice as many cursors.
constexpr int kLongestPrefix = 1000, kMostFractions = 1000;

std::optional<int> integer_in(Node* node) {
  const Const* constant = IVM_AS(Const, node);
  if (constant == nullptr || constant->constisnull || constant->consttype != INT4OID) return std::nullopt;
  return DatumGetInt32(constant->constvalue);
}

// The prefix of `list` up to the element `index`, where the first element has the index `base`.
Prefix prefix_of(Node* list, std::optional<int> index, int base) {
  if (!index || *index < base || *index - base >= kLongestPrefix) return {};
  Prefix result{.count = *index - base + 1};
  if (const FuncExpr* removal = IVM_AS(FuncExpr, list); removal && removal->funcid == F_ARRAY_REMOVE) {
    const Const* removed = IVM_AS(Const, lsecond(removal->args));
    if (removed == nullptr || !removed->constisnull) return {};
    result.skips_nulls = true;
    list = pg::node(linitial(removal->args));
  }
  const Aggref* call = IVM_AS(Aggref, list);
  if (call &&
      (call->aggfnoid == F_ARRAY_AGG_ANYNONARRAY || call->aggfnoid == F_JSON_AGG || call->aggfnoid == F_JSONB_AGG))
    result.call = call;
  return result;
}

// The call's sort keys that are not constants.
Ordering ordering_of(const PreparedCall& prepared) {
  Ordering result;
  for (SortGroupClause* clause : pg::items<SortGroupClause>(prepared.call.aggorder)) {
    const Col col = prepared.args[pg::call(get_sortgroupclause_tle, clause, prepared.call.args)->resno - 1];
    if (col != 0) result.push_back({col, clause});
  }
  return result;
}

// The value of an expression that is made of literals and the server's own functions. Null for any other.
const Const* constant_in(Node* expression) {
  const auto is_open = [](Node* node) {
    return IsA(node, Var) || IsA(node, Param) || IsA(node, SubLink) || involves_user_object(node);
  };
  if (pg::any_node(expression, is_open)) return nullptr;
  Node* folded = pg::call(eval_const_expressions, nullptr, expression);
  return IVM_AS(Const, folded);
}

// Returns false unless the fractions are constants that the server accepts.
bool read_fractions(Node* argument, algebra::Percentiles& result) {
  const Const* constant = constant_in(argument);
  if (constant == nullptr || constant->constisnull) return false;
  result.is_array = constant->consttype == FLOAT8ARRAYOID;
  if (result.is_array) {
    Datum* values = nullptr;
    bool* nulls = nullptr;
    int count = 0;
    ArrayType* array = pg::call([&] { return DatumGetArrayTypeP(constant->constvalue); });
    pg::call([&] {
      deconstruct_array(array, FLOAT8OID, sizeof(double), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &values, &nulls, &count);
    });
    for (int i = 0; i < count; ++i)
      result.fractions.push_back(nulls[i] ? std::nullopt : std::optional(DatumGetFloat8(values[i])));
    result.dimensions.assign(ARR_DIMS(array), ARR_DIMS(array) + ARR_NDIM(array));
    result.lower_bounds.assign(ARR_LBOUND(array), ARR_LBOUND(array) + ARR_NDIM(array));
  } else {
    result.fractions = {DatumGetFloat8(constant->constvalue)};
  }
  const auto is_valid = [](std::optional<double> fraction) { return !fraction || (*fraction >= 0 && *fraction <= 1); };
  return std::ssize(result.fractions) <= kMostFractions && std::ranges::all_of(result.fractions, is_valid);
}

std::optional<algebra::Shortcut> order_statistic(const algebra::Builder& builder, const PreparedCall& prepared) {
  const Aggref& call = prepared.call;
  const algebra::Order order = prepared.sort_keys(ordering_of(prepared));
  if (!built_in(call.aggfnoid) || order.size() != 1 || !order[0].indexable) return std::nullopt;
  const algebra::Type& type = *builder.type(order[0].col);
  if (type.anonymous) return std::nullopt;
  if (call.aggfnoid == F_MODE) return algebra::Shortcut{algebra::MostFrequent{order[0]}};

  const std::string name = pg::call(get_func_name, call.aggfnoid);
  algebra::Percentiles result{.value = order[0].col,
                              .continuous = name == "percentile_cont",
                              .descending = order[0].direction.starts_with("DESC")};
  if (!name.starts_with("percentile_") || !read_fractions(pg::node(linitial(call.aggdirectargs)), result))
    return std::nullopt;
  const TypeCacheEntry* entry = pg::call(lookup_type_cache, type.oid, TYPECACHE_BTREE_OPFAMILY);
  for (const auto& [sql, strategy] : {std::pair{&result.at_least, int16{BTGreaterEqualStrategyNumber}},
                                      std::pair{&result.at_most, int16{BTLessEqualStrategyNumber}}}) {
    const Oid op =
        pg::call(get_opfamily_member, entry->btree_opf, entry->btree_opintype, entry->btree_opintype, strategy);
    if (op == InvalidOid) return std::nullopt;
    *sql = pg::operator_sql(op);
  }
  return algebra::Shortcut{std::move(result)};
}

std::optional<algebra::Shortcut> distinct_values(const PreparedCall& prepared) {
  if (!uses_default_equality(prepared.call.aggdistinct, prepared.call.args)) return std::nullopt;
  algebra::DistinctValues result{.reads = algebra::concat(prepared.args, {prepared.filter})};
  std::erase(result.reads, 0);
  if (prepared.args[0] != 0) result.kind = single_accumulator(prepared.call);
  return algebra::Shortcut{std::move(result)};
}

const SortGroupClause* reversed(const SortGroupClause* clause) {
  SortGroupClause* result = pg::copy(clause);
  result->sortop = pg::call(get_commutator, clause->sortop);
  result->nulls_first = !clause->nulls_first;
  return result;
}

// Without an order any row would do, but then the view would seldom show the row that the query happens to take.
std::optional<algebra::Shortcut> first_rows(Context& context, const PreparedCall& prepared) {
  const Aggref& call = prepared.call;
  Ordering ordering = ordering_of(prepared);
  const algebra::Order order = prepared.sort_keys(ordering);
  if (order.empty() || prepared.args[0] == 0 || !std::ranges::all_of(order, &algebra::SortKey::indexable))
    return std::nullopt;
  const Col value = prepared.args[0];
  algebra::FirstRows result{.order = order, .count = prepared.prefix.count};
  const Scalar element = context.definition.columns.ref(value);
  if (prepared.prefix.call != nullptr) {
    result.required = prepared.prefix.skips_nulls ? value : 0;
    if (call.aggfnoid == F_ARRAY_AGG_ANYNONARRAY)
      result.of_one = ("ARRAY[" + element + "]").typed(context.type_of(&call));
    return algebra::Shortcut{std::move(result)};
  }
  const std::optional<Pick> pick = pick_of(call);
  if (!pick) return std::nullopt;
  for (OrderKey& key : ordering) key.clause = pick->last ? reversed(key.clause) : key.clause;
  result.order = prepared.sort_keys(ordering);
  if (result.order.size() != order.size()) return std::nullopt;
  result.count = 1;
  result.required = pick->skips_nulls ? value : 0;
  result.of_one = element;
  return algebra::Shortcut{std::move(result)};
}

std::optional<algebra::Shortcut> shortcut_for(Context& context, const PreparedCall& prepared) {
  const algebra::Builder& builder = context.definition.columns;
  const Aggref& call = prepared.call;
  if (call.aggkind == AGGKIND_HYPOTHETICAL) return std::nullopt;
  if (call.aggkind == AGGKIND_ORDERED_SET)
    return builder.uses(CostRule::kOrderStatistics) ? order_statistic(builder, prepared) : std::nullopt;
  if (call.aggdistinct != NIL) return builder.uses(CostRule::kDistinctLists) ? distinct_values(prepared) : std::nullopt;
  if (call.aggorder != NIL)
    return builder.uses(CostRule::kFirstElements) ? first_rows(context, prepared) : std::nullopt;
  std::optional<algebra::Fold> fold = fold_of(context, prepared);
  return fold ? std::optional(algebra::Shortcut{std::move(*fold)}) : std::nullopt;
}

}  // namespace

Prefix prefix_taken_by(Node* expression) {
  if (const SubscriptingRef* element = IVM_AS(SubscriptingRef, expression)) {
    if (element->refassgnexpr != nullptr || list_length(element->refupperindexpr) != 1) return {};
    const Prefix prefix =
        prefix_of(pg::node(element->refexpr), integer_in(pg::node(linitial(element->refupperindexpr))),
                  element->refcontainertype == JSONBOID ? 0 : 1);
    // A slice tells a group that has only NULLs from one without rows.
    return prefix.skips_nulls && element->reflowerindexpr != NIL ? Prefix() : prefix;
  }
  const OpExpr* op = IVM_AS(OpExpr, expression);
  const std::initializer_list<Oid> arrows{F_JSON_ARRAY_ELEMENT, F_JSON_ARRAY_ELEMENT_TEXT, F_JSONB_ARRAY_ELEMENT,
                                          F_JSONB_ARRAY_ELEMENT_TEXT};
  if (op == nullptr || std::ranges::count(arrows, pg::call(get_opcode, op->opno)) == 0) return {};
  return prefix_of(pg::node(linitial(op->args)), integer_in(pg::node(lsecond(op->args))), 0);
}

std::shared_ptr<const algebra::Shortcut> find_shortcut(Context& context, const PreparedCall& prepared) {
  std::optional<algebra::Shortcut> found = shortcut_for(context, prepared);
  return found ? std::make_shared<const algebra::Shortcut>(std::move(*found)) : nullptr;
}

}  // namespace ivm::frontend
