#include "explain/lookups.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/keys.hpp"

namespace ivm::explain {
using namespace algebra;
using Method = Lookup::Method;

namespace {

std::string signature(const Search& search) {
  return join(search.keys, ",").sql() + ";" + join(search.compared, ",").sql() + (search.constant_keys ? "!" : ";") +
         (search.order ? search.order->key.sql() + search.order->direction : "") + (search.is_range ? "~" : "");
}

void add_key(Exprs& keys, const Expr& key) {
  if (std::ranges::none_of(keys, [&](const Expr& other) { return other.sql() == key.sql(); })) keys.push_back(key);
}

void add_lookups(Lookups& all, const Lookups& more) {
  for (const Lookup& lookup : more) {
    const auto same = [&](const Lookup& other) {
      return other.step == lookup.step && other.method == lookup.method &&
             columns_of(other.keys) == columns_of(lookup.keys);
    };
    if (std::ranges::none_of(all, same)) all.push_back(lookup);
  }
}

Method worst_of(const Lookups& lookups) {
  Method worst = Method::kFewRows;
  for (const Lookup& lookup : lookups) worst = std::max(worst, lookup.method);
  return worst;
}

// The same search one level down, where `values` define the columns `cols`.
Search rewritten(const Search& search, const Cols& cols, const Exprs& values) {
  std::map<Col, Expr> map;
  for (size_t i = 0; i < cols.size(); ++i) map[cols[i]] = values[i];
  Search result{.constant_keys = search.constant_keys, .is_range = search.is_range};
  for (const Expr& key : substitute(search.keys, map)) {
    if (!key.columns().empty()) add_key(result.keys, key);
  }
  for (const Expr& column : substitute(search.compared, map)) {
    if (column.as_column() != 0) add_key(result.compared, column);
  }
  if (search.order)
    result.order = plan::Index::Column{.key = search.order->key.substitute(map), .direction = search.order->direction};
  return result;
}

// The columns that a node's conditions read, apart from the equalities between two columns' values.
Exprs compared_by(const Rel& rel) {
  Exprs result;
  if (!rel.as<Block>() && !rel.as<LeftJoin>()) return result;
  for (const Expr& conjunct : optimize::conjuncts_of(rel)) {
    const Equality* equality = conjunct.equality.get();
    if (equality && !equality->left.columns().empty() && !equality->right.columns().empty()) continue;
    for (const Col col : conjunct.columns()) add_key(result, Expr::column(col));
  }
  return result;
}

// The part of a search that concerns one input.
Search for_input(const Rel& rel, size_t input, const Search& search, const Exprs& compared) {
  Search result{.constant_keys = search.constant_keys, .is_range = search.is_range};
  // An expression may have a value for a padded row, which no lookup in the right input would find.
  const bool padded = input == 1 && rel.as<LeftJoin>();
  for (const Expr& key : search.keys) {
    if (optimize::input_of(rel, key) == input && (!padded || key.as_column() != 0)) add_key(result.keys, key);
  }
  for (const Exprs* columns : {&search.compared, &compared}) {
    for (const Expr& column : *columns) {
      if (optimize::input_of(rel, column) == input) add_key(result.compared, column);
    }
  }
  const bool in_range = search.is_range && search.order && optimize::input_of(rel, search.order->key) == input;
  if (in_range || (rel.inputs.size() == 1 && rel.as<Block>())) result.order = search.order;
  return result;
}

// The keys that the first columns of an index hold.
template <class Columns, class Holds>
Exprs leading_keys(const Columns& columns, const Exprs& keys, Holds holds_key) {
  Exprs result;
  for (const auto& column : columns) {
    const auto key = std::find_if(keys.begin(), keys.end(), [&](const Expr& own) { return holds_key(column, own); });
    if (key == keys.end()) break;
    result.push_back(*key);
  }
  return result;
}

// Of two lookups by the same method, the one with more keys reads fewer rows.
void keep_better(Lookup& best, Method method, Exprs keys) {
  if (method > best.method || (method == best.method && keys.size() <= best.keys.size())) return;
  best.method = method;
  best.keys = std::move(keys);
}

}  // namespace

const Lookups& LookupModel::find(const Rel& rel, const Search& search) {
  const std::pair key{&rel, signature(search)};
  if (const auto known = known_.find(key); known != known_.end()) return known->second;
  checkpoint();
  Lookups lookups = find_afresh(rel, search);
  return known_[key] = std::move(lookups);
}

Lookups LookupModel::find_afresh(const Rel& rel, const Search& search) {
  if (rel.constant() || rel.as<Clock>()) return {};
  const int position = plan_.step_of(rel);
  const plan::Step& step = plan_.steps[position];
  if (rel.as<Scan>()) return {in_table(position, search)};
  if (step.stored) return {in_backing_table(position, search)};
  if (rel.as<Self>()) {
    // Its last column is the rank.
    const Rel& fixpoint = *plan_.steps[step.recursion].rel;
    return find(fixpoint,
                rewritten(search, Cols(rel.cols.begin(), rel.cols.end() - 1), plan_.columns.refs(fixpoint.cols)));
  }
  if (const auto* all = rel.as<Union>()) {
    const Search pushed = rel.inputs.size() == 1 || search.constant_keys ? search : Search();
    Lookups result;
    for (size_t i = 0; i < rel.inputs.size(); ++i)
      add_lookups(result, find(*rel.inputs[i], rewritten(pushed, rel.cols, plan_.columns.refs(all->sources[i]))));
    return result;
  }
  const auto* block = rel.as<Block>();
  return join_inputs(rel, {}, block ? rewritten(search, rel.cols, block->outputs) : search);
}

Lookups LookupModel::join_change(const Rel& join, std::set<size_t> changed) {
  return join_inputs(join, std::move(changed), {});
}

// Adds one input at a time to those that are `joined`, each time the one that is cheapest to reach.
Lookups LookupModel::join_inputs(const Rel& rel, std::set<size_t> joined, const Search& search) {
  const bool joins = rel.as<Block>() || rel.as<LeftJoin>();
  const std::vector<optimize::JoinClass> classes = joins ? optimize::join_classes(rel) : decltype(classes)();
  const Exprs compared = compared_by(rel);
  std::vector<Search> searches;
  for (size_t i = 0; i < rel.inputs.size(); ++i) searches.push_back(for_input(rel, i, search, compared));
  // The rows of a joined input give a key to every input that has an equality with it.
  const auto spread_keys = [&](size_t from) {
    for (const optimize::JoinClass& equal : classes) {
      for (const optimize::JoinClass::Member& member : equal.members) {
        if (joined.contains(member.input) || !equal.operand_of(from)) continue;
        add_key(searches[member.input].keys, member.operand);
        searches[member.input].constant_keys = false;
      }
    }
  };
  for (const size_t input : joined) spread_keys(input);

  Lookups result;
  while (joined.size() < rel.inputs.size()) {
    std::optional<std::tuple<bool, Method, size_t>> best;  // whether it has no key, its cost, and the input
    for (size_t i = 0; i < rel.inputs.size(); ++i) {
      if (joined.contains(i)) continue;
      const std::tuple own{searches[i].keys.empty(), worst_of(find(*rel.inputs[i], searches[i])), i};
      if (!best || own < *best) best = own;
    }
    const auto [keyless, method, cheapest] = best.value();
    // Without a key for either side, an outer join starts from its left.
    const size_t next = keyless && joined.empty() && rel.as<LeftJoin>() ? 0 : cheapest;
    add_lookups(result, find(*rel.inputs[next], searches[next]));
    joined.insert(next);
    spread_keys(next);
  }
  return result;
}

Lookup LookupModel::in_table(int position, const Search& search) const {
  const Rel& scan = *plan_.steps[position].rel;
  const auto holds_key = [&](const TableIndex::Column& column, const Expr& key) { return holds(column, scan, key); };
  Lookup best{search.keys.empty() ? Method::kNoKey : Method::kNoIndex, position, search.keys, search.order};
  const auto own = indexes_.find(scan.as<Scan>()->table->oid);
  if (own == indexes_.end()) return best;
  Exprs known = search.compared;
  known.insert(known.end(), search.keys.begin(), search.keys.end());
  for (const TableIndex& index : own->second) {
    Exprs keys = leading_keys(index.columns, search.keys, holds_key);
    if (search.order && gives_order(index, scan, search.keys, *search.order)) {
      keys.push_back(search.order->key);
      keep_better(best, index.partial ? Method::kPartialIndex : Method::kFirstRows, std::move(keys));
      best.unsorted.reset();
    } else if (!keys.empty()) {
      const bool one = index.unique && keys.size() == index.columns.size();
      keep_better(best, index.partial ? Method::kPartialIndex : one ? Method::kOneRow : Method::kMatchingRows, keys);
    } else if (keys = leading_keys(index.columns, known, holds_key); !keys.empty()) {
      // An index on (tenant, shop_id) finds a shop's rows if a condition fixes the tenant.
      if (search.keys.empty() || overlaps(columns_of(keys), columns_of(search.keys)))
        keep_better(best, Method::kCondition, std::move(keys));
    }
  }
  return best;
}

Lookup LookupModel::in_backing_table(int position, const Search& search) const {
  const plan::Step& step = plan_.steps[position];
  const Rel& rel = *step.rel;
  const auto* limit = rel.as<Limit>();
  if (plan::keys_of(rel).empty() && (rel.as<Reduce>() || (limit && !limit->count.empty())))
    return {Method::kFewRows, position, {}};

  const auto holds_key = [](const plan::Index::Column& column, const Expr& key) {
    return column.key.as_column() == key.as_column();
  };
  const std::optional<ColSet> unique = optimize::UniqueKeys().of(rel, optimize::PrimaryKeys::kIgnored);
  Lookup best{search.keys.empty() ? Method::kNoKey : Method::kNoIndex, position, search.keys};
  for (const plan::Index& index : step.indexes) {
    if (index.others) continue;
    Exprs keys = leading_keys(index.columns, search.keys, holds_key);
    const size_t next = keys.size();
    if (search.order && next == search.keys.size() && next < index.columns.size() &&
        !index.columns[next].direction.empty() && holds_key(index.columns[next], search.order->key)) {
      keys.push_back(search.order->key);
      keep_better(best, Method::kFirstRows, std::move(keys));
    } else if (!keys.empty()) {
      const bool one = unique && within(*unique, columns_of(keys));
      keep_better(best, one ? Method::kOneRow : Method::kMatchingRows, std::move(keys));
    }
  }
  return best;
}

}  // namespace ivm::explain
