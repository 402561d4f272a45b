// Derives the inherited order of joins, groupings and sorts, and makes the columns that hold it. See order.hpp.
#include "frontend/scope.hpp"
#include "optimize/keys.hpp"
#include "pg/catalog.hpp"

extern "C" {
#include "parser/parse_oper.h"
}

namespace ivm::frontend {
using algebra::Builder;
using algebra::ColSet;
using Cause = OrderKey::Cause;

namespace {

// In a chain of subqueries that each read the previous one twice, the number of keys doubles at every level. No query
// can sort by more than this many. followed_by() replaces the excess by one key with neither a column nor a source, and
// use_order() refuses the view if it comes to need that key.
constexpr size_t kMaxKeys = MaxTupleAttributeNumber;

Oid less_than(Oid type) { return pg::call(lookup_type_cache, type, TYPECACHE_LT_OPR)->lt_opr; }

// The columns within `rel` whose values are computed from the given ones, and those themselves.
ColSet derived_from(const RelPtr& rel, ColSet found) {
  for (const RelPtr& node : algebra::bottom_up(rel)) {
    const auto* block = node->as<algebra::Block>();
    const auto* all = node->as<algebra::Union>();
    const bool reads = algebra::overlaps(algebra::reads_of(node->op), found) || algebra::overlaps(node->free, found);
    const ColSet passed = algebra::set_of(algebra::columns_of(node->inputs));
    for (size_t i = 0; i < node->cols.size(); ++i) {
      const auto copies = [&](const Cols& source) { return found.contains(source[i]); };
      const bool derived = block ? algebra::overlaps(block->outputs[i].columns(), found)
                           : all ? std::any_of(all->sources.begin(), all->sources.end(), copies)
                                 : reads && !passed.contains(node->cols[i]);
      if (derived) found.insert(node->cols[i]);
    }
  }
  return found;
}

ColSet visible_columns(const Ordering& order) {
  ColSet result;
  for (const OrderKey& key : order) result.insert(key.visible);
  result.erase(0);
  return result;
}

void erase_keys(Ordering& order, const ColSet& cols) {
  std::erase_if(order, [&](const OrderKey& key) { return cols.contains(key.visible); });
}

bool starts_with(const Ordering& order, const Ordering& prefix) {
  const auto same = [](const OrderKey& a, const OrderKey& b) {
    return a.visible == b.visible && a.clause->sortop == b.clause->sortop &&
           a.clause->nulls_first == b.clause->nulls_first;
  };
  return prefix.size() <= order.size() && std::equal(prefix.begin(), prefix.end(), order.begin(), same);
}

// Gives an identity to rows that have no key. It groups equal rows, and then repeats each as often as it occurred:
//     SELECT image, cols, copy FROM (SELECT ivm.image(cols) AS image, cols, count(*) ...), generate_series(1, count)
//     copy
// Returns the two columns that then tell the rows apart: the binary image of the row, and the number of the copy.
Cols number_copies(Builder& builder, RelPtr& rel, const Cols& cols) {
  Scalar image = "ivm.image(true";
  for (size_t i = 0; i < cols.size(); ++i) {
    if (i % (FUNC_MAX_ARGS - 1) == 0 && i > 0) image = "ivm.image(" + image + ")";
    image += ", " + builder.ref(cols[i]);
  }
  const Col image_column = builder.compute(rel, (image + ")").typed(algebra::bytes()));
  algebra::Reduce counts{.keys = {{image_column}}, .aggregates = {builder.count(0)}};
  for (const Col col : cols) counts.keys.push_back({.col = col, .dependent = true});
  rel = builder.reduce(rel, std::move(counts));
  const Col count = rel->cols.back(), copy = builder.add(algebra::bigint());
  Cols renamed = rel->cols;
  renamed.back() = copy;
  const Scalar copies = "SELECT * FROM pg_catalog.generate_series(1::bigint, " + builder.ref(count) + ")";
  rel = Builder::apply(rel, algebra::make(algebra::Source{copies}, {copy}));
  Cols identity = builder.copy({renamed[0], copy});
  rel = algebra::make(algebra::Block{{}, builder.refs(renamed)},
                      algebra::concat(algebra::concat({identity[0]}, cols), {identity[1]}), {rel});
  return identity;
}

}  // namespace

OrderKey ascending(const algebra::Columns& columns, Col col, Cause cause, const void* source) {
  SortGroupClause* clause = pg::call([] { return makeNode(SortGroupClause); });
  pg::call(get_sort_group_operators, col != 0 ? columns.type(col)->oid : INT8OID, /*needLT=*/true, /*needEQ=*/true,
           /*needGT=*/false, &clause->sortop, &clause->eqop, nullptr, &clause->hashable);
  return {col, clause, cause, source};
}

Ordering as_corrected(Ordering order) {
  for (OrderKey& key : order) key.corrected = true;
  return order;
}

Ordering followed_by(Ordering order, const Ordering& rest) {
  order.insert(order.end(), rest.begin(), rest.end());
  if (order.size() > kMaxKeys) {
    order.resize(kMaxKeys);
    order.push_back({0, order[0].clause, Cause::kOperator, nullptr});
  }
  return order;
}

bool is_requested(const Ordering& order) { return !order.empty() && order[0].cause == Cause::kOrderBy; }

// The server's sort is not stable, so it usually destroys the inherited order. There are two exceptions. The server
// skips a sort that its input already satisfies. And it can sort rows before a set-returning function expands them, if
// the sort does not depend on the function's result.
Ordering tie_breakers(const RelPtr& rel, Ordering inherited, const SortSpec& sort) {
  if (inherited.empty() || (sort.own.empty() && sort.partition.empty())) return inherited;
  const bool requested = sort.keeps_requested && is_requested(inherited);
  Ordering own = sort.own;
  erase_keys(own, sort.partition);
  erase_keys(inherited, sort.partition);
  const ColSet sorted = visible_columns(own);
  const auto expands_later = [&](const OrderKey& key) {
    return !key.expansion.empty() && !algebra::overlaps(sorted, derived_from(rel, algebra::set_of(key.expansion)));
  };
  if (!requested && !starts_with(inherited, own) && std::none_of(inherited.begin(), inherited.end(), expands_later))
    return {};
  erase_keys(inherited, sorted);
  while (!inherited.empty() && inherited.back().cause == Cause::kIdentity) inherited.pop_back();
  return as_corrected(std::move(inherited));
}

Ordering order_of_groups(const Ordering& input, const Cols& keys, const Cols& names) {
  Ordering result;
  for (ColSet missing = algebra::set_of(keys); !missing.empty();) {
    if (result.size() == input.size() || missing.erase(input[result.size()].visible) == 0) return {};
    const OrderKey& key = input[result.size()];
    result.push_back({names[algebra::position(keys, key.visible)], key.clause, Cause::kOperator});
  }
  return as_corrected(std::move(result));
}

Ordering Scope::use_order(const algebra::Rel& rel, Ordering order) {
  // Rows that come from no table are computed by a single query, in which the server keeps their positions by itself.
  const auto is_position = [](const OrderKey& key) { return key.cause >= Cause::kPosition; };
  if (rel.constant() && std::all_of(order.begin(), order.end(), is_position)) return {};
  const auto is_lost = [](const OrderKey& key) { return key.col == 0 && key.source == nullptr; };
  if (std::any_of(order.begin(), order.end(), is_lost)) {
    context_.definition.refusal.emplace(
        "the order of its subqueries' rows, which takes more than " + std::to_string(kMaxKeys) + " sort keys to keep",
        "Give the LIMIT, DISTINCT ON, window function or aggregate that reads those rows an ORDER BY of its own.");
    std::erase_if(order, [](const OrderKey& key) { return key.col == 0; });
  }
  for (const OrderKey& key : order) {
    if (key.col == 0) lowering_.wanted.insert(key.source);
    if (key.corrected || is_position(key)) context_.definition.corrections.insert("inherited order");
  }
  std::erase_if(order, [](const OrderKey& key) { return key.col == 0; });
  return order;
}

algebra::Order Scope::sort_keys(const Ordering& order) const {
  algebra::Order result;
  for (const OrderKey& key : order) {
    const TypeCacheEntry* type =
        pg::call(lookup_type_cache, builder_.type(key.col)->oid, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
    const Oid op = key.clause->sortop;
    if (op == InvalidOid) continue;
    const bool usual = op == type->lt_opr || op == type->gt_opr;
    const std::string direction = !usual ? "USING " + pg::operator_sql(op) : op == type->lt_opr ? "ASC" : "DESC";
    result.push_back({key.col, direction + (key.clause->nulls_first ? " NULLS FIRST" : " NULLS LAST"), usual});
  }
  return result;
}

OrderKey Scope::position(Scalar& query, Cols& cols, const void* source) {
  Col col = 0;
  if (lowering_.numbered.contains(source)) {
    query = "SELECT *, pg_catalog.row_number() OVER () FROM (" + query + ") places";
    cols.push_back(col = builder_.add(algebra::bigint()));
  }
  OrderKey result = ascending(builder_, col, Cause::kPosition, source);
  result.unique = true;
  return result;
}

Ordering Scope::identify_rows(RelPtr& rel, Ordering order, const void* source) {
  if (std::any_of(order.begin(), order.end(), [](const OrderKey& key) { return key.unique; })) return order;
  if (!lowering_.numbered.contains(source))
    return followed_by(std::move(order), {ascending(builder_, 0, Cause::kIdentity, source)});

  const auto sortable = [&](Col col) { return less_than(builder_.type(col)->oid) != InvalidOid; };
  const std::optional<ColSet> key = optimize::presumed_key(*rel);
  Cols identity;
  if (key && std::all_of(key->begin(), key->end(), sortable)) {
    identity.assign(key->begin(), key->end());
  } else if (rel->constant()) {
    identity = {builder_.add(algebra::bigint())};
    rel = algebra::make(algebra::Window{{}, {{"pg_catalog.row_number()", {}, {}}}},
                        algebra::concat(rel->cols, identity), {rel});
  } else {
    ColSet unread = unread_columns();
    for (const OrderKey& own : order) {
      unread.erase(own.col);
      unread.erase(own.visible);
    }
    Cols cols = rel->cols;
    std::erase_if(cols, [&](Col col) { return unread.contains(col); });
    // Binary images sort in an order that means nothing to a user, so an ordinary column is the first key.
    const auto plain = std::find_if(cols.begin(), cols.end(), [&](Col col) { return builder_.type(col)->bounded; });
    if (plain != cols.end() && sortable(*plain)) identity = {*plain};
    identity = algebra::concat(identity, number_copies(builder_, rel, cols));
  }
  for (const Col col : identity) order.push_back(ascending(builder_, col, Cause::kIdentity, source));
  return order;
}

// A lateral join can only be a nested loop, so its order is that of the left rows, and then that of the right rows. The
// server may swap the sides of any other join, so there only the keys of an explicit ORDER BY are kept.
Ordering Scope::order_of_join(Lowered& left, const Lowered& right, Nesting nesting, const void* source) {
  if (right.single) return as_corrected(left.order);
  if (left.single) return as_corrected(right.order);
  const bool nested =
      nesting == Nesting::kAlways || algebra::overlaps(right.rel->free, algebra::set_of(left.rel->cols));
  Ordering result = left.order;
  if (!nested) {
    if (!is_requested(result) && nesting == Nesting::kEitherWay) result = right.order;
    const auto incidental = [](const OrderKey& key) { return key.cause != Cause::kOrderBy; };
    result.erase(std::find_if(result.begin(), result.end(), incidental), result.end());
  } else if (!right.order.empty()) {
    result = identify_rows(left.rel, std::move(result), source);
  }
  for (OrderKey& key : result) key.unique = false;
  Ordering inner = nested ? right.order : Ordering();
  for (OrderKey& key : inner) {
    if (key.expansion.empty()) key.expansion = right.rel->cols;
  }
  return as_corrected(followed_by(std::move(result), inner));
}

}  // namespace ivm::frontend
