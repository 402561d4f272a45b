#include "explain/lookups.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/branches.hpp"

namespace ivm::explain {
using namespace algebra;
using Method = Lookup::Method;

namespace {

std::string signature(const Search& search) {
  std::string sought;
  for (const plan::Index::Column& column : search.sought) sought += column.key.sql() + (column.support ? "?" : "<");
  return sought + join(search.keys, ",").sql() + ";" + join(search.compared, ",").sql() +
         (search.constant_keys ? "!" : ";") + (search.order ? search.order->key.sql() + search.order->direction : "") +
         (search.is_range ? "~" : "");
}

void add_key(Exprs& keys, const Expr& key) {
  if (std::ranges::none_of(keys, [&](const Expr& other) { return other.sql() == key.sql(); })) keys.push_back(key);
}

// The keys, and then what else the query can search.
IndexColumns searched_columns(const Search& search) {
  IndexColumns columns;
  for (const Expr& key : search.keys) columns.push_back({.key = key});
  columns.insert(columns.end(), search.sought.begin(), search.sought.end());
  return columns;
}

Exprs keys_in(const IndexColumns& columns) {
  Exprs keys;
  for (const plan::Index::Column& column : columns) keys.push_back(column.key);
  return keys;
}

// A B-tree on the two ends of an interval reads the entries of all rows that pass the first.
Method method_for_matches(const Search& search) {
  return search.keys.empty() && search.sought.size() > 1 ? Method::kCondition : Method::kMatchingRows;
}

// If the step asks for an index for this search, and the table's find many more rows than that would, its columns.
Exprs uncovered_keys(const plan::Step& step, const std::vector<TableIndex>& indexes, const Search& search) {
  const Exprs known = keys_in(searched_columns(search));
  const auto is_known = [&](const plan::Index::Column& column) {
    return std::ranges::any_of(known, [&](const Expr& key) { return key.sql() == column.key.sql(); });
  };
  for (const plan::Index& index : step.indexes) {
    for (plan::Index wanted : with_prefixes(index)) {
      std::erase_if(wanted.columns, [](const plan::Index::Column& column) { return !column.direction.empty(); });
      if (wanted.columns.empty() || !std::ranges::all_of(wanted.columns, is_known)) continue;
      if (!is_covered(indexes, *step.rel, wanted)) return keys_in(wanted.columns);
      break;
    }
  }
  return {};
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
  for (plan::Index::Column column : search.sought) {
    column.key = column.key.substitute(map);
    if (!column.key.columns().empty()) result.sought.push_back(std::move(column));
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
  std::ranges::copy_if(search.sought, std::back_inserter(result.sought), [&](const plan::Index::Column& column) {
    return optimize::input_of(rel, column.key) == input && (!padded || column.key.as_column() != 0);
  });
  for (const Exprs* columns : {&search.compared, &compared}) {
    for (const Expr& column : *columns) {
      if (optimize::input_of(rel, column) == input) add_key(result.compared, column);
    }
  }
  const bool in_range = search.is_range && search.order && optimize::input_of(rel, search.order->key) == input;
  if (in_range || (rel.inputs.size() == 1 && rel.as<Block>())) result.order = search.order;
  return result;
}

// Adds what the rows of the `joined` inputs can search in another, besides its equalities.
void add_seeks(const Rel& rel, const optimize::JoinBranch& branch, const std::set<size_t>& joined, size_t input,
               Search& search) {
  for (const Expr& key : optimize::null_keys(rel, branch, input)) add_key(search.keys, key);
  const std::vector<const optimize::Seek*> seeks = optimize::best_seeks(branch.seeks, input, joined);
  if (seeks.empty() || (seeks[0]->beside_key && search.keys.empty())) return;
  search.constant_keys = false;
  search.sought.clear();
  for (const optimize::Seek* seek : seeks)
    search.sought.push_back({.key = seek->subject, .range = seek->is_range(), .support = seek->support});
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

Lookups LookupModel::join_change(const Rel& join, const std::set<size_t>& changed) {
  return join_inputs(join, changed, {});
}

Lookups LookupModel::join_inputs(const Rel& rel, const std::set<size_t>& joined, const Search& search) {
  const optimize::JoinSearch* own = plan_.steps[plan_.step_of(rel)].search.get();
  if (own == nullptr) {
    const bool joins = rel.as<Block>() || rel.as<LeftJoin>();
    return join_branch(rel,
                       joins ? optimize::JoinBranch{.classes = optimize::join_classes(rel)} : optimize::JoinBranch(),
                       joined, search);
  }
  Lookups result;
  for (const optimize::JoinBranch& branch : own->branches) {
    if (!branch.of_nulls) add_lookups(result, join_branch(rel, branch, joined, search));
  }
  return result;
}

// Adds one input at a time to those that are `joined`, each time the one that is cheapest to reach.
Lookups LookupModel::join_branch(const Rel& rel, const optimize::JoinBranch& branch, std::set<size_t> joined,
                                 const Search& search) {
  const std::vector<optimize::JoinClass>& classes = branch.classes;
  Exprs compared = compared_by(rel);
  for (const optimize::Seek& seek : branch.seeks) {
    if (seek.kind == optimize::Seek::Kind::kShiftedKey) add_key(compared, seek.subject);
  }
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
    for (size_t i = 0; i < rel.inputs.size(); ++i) add_seeks(rel, branch, joined, i, searches[i]);
  };
  for (const size_t input : joined) spread_keys(input);

  Lookups result;
  while (joined.size() < rel.inputs.size()) {
    std::optional<std::tuple<bool, Method, size_t>> best;  // whether it has no key, its cost, and the input
    for (size_t i = 0; i < rel.inputs.size(); ++i) {
      if (joined.contains(i)) continue;
      const std::tuple own{searches[i].keys.empty() && searches[i].sought.empty(),
                           worst_of(find(*rel.inputs[i], searches[i])), i};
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
  const auto holds_key = [&](const TableIndex::Column& column, const Expr& key) {
    return (column.has_equality || column.family != 0) && holds(column, scan, key);
  };
  const IndexColumns searched = searched_columns(search);
  Lookup best{searched.empty() ? Method::kNoKey : Method::kNoIndex, position, keys_in(searched), search.order};
  const auto own = indexes_.find(scan.as<Scan>()->table->oid);
  if (own == indexes_.end()) return best;
  Exprs known = search.compared;
  known.insert(known.end(), search.keys.begin(), search.keys.end());
  for (const TableIndex& index : own->second) {
    const std::vector<plan::Index>& wanted = plan_.steps[position].indexes;
    const bool may_lack_rows = !has_wanted_rows(index, scan, wanted.empty() ? plan::Index() : wanted[0]);
    Exprs keys = keys_in(served_by(index, scan, searched));
    if (search.order && gives_order(index, scan, search.keys, *search.order)) {
      keys.push_back(search.order->key);
      keep_better(best, may_lack_rows ? Method::kPartialIndex : Method::kFirstRows, std::move(keys));
      best.unsorted.reset();
    } else if (!keys.empty()) {
      const bool one = index.unique && keys.size() == index.columns.size() &&
                       served_by(index, scan, searched_columns({.keys = search.keys})).size() == keys.size();
      keep_better(best,
                  may_lack_rows ? Method::kPartialIndex
                  : one         ? Method::kOneRow
                                : method_for_matches(search),
                  keys);
    } else if (keys = leading_keys(index.columns, known, holds_key); !keys.empty()) {
      // An index on (tenant, shop_id) finds a shop's rows if a condition fixes the tenant.
      if (search.keys.empty() || overlaps(columns_of(keys), columns_of(search.keys)))
        keep_better(best, Method::kCondition, std::move(keys));
    }
  }
  if (best.method != Method::kMatchingRows) return best;
  const Exprs uncovered = uncovered_keys(plan_.steps[position], own->second, search);
  return uncovered.empty() ? best : Lookup{Method::kSomeKeys, position, uncovered, best.unsorted};
}

Lookup LookupModel::in_backing_table(int position, const Search& search) const {
  const plan::Step& step = plan_.steps[position];
  const Rel& rel = *step.rel;
  const auto* limit = rel.as<Limit>();
  if (plan::keys_of(rel).empty() && (rel.as<Reduce>() || (limit && !limit->count.empty())))
    return {Method::kFewRows, position, {}};

  const auto holds_key = [](const plan::Index::Column& column, const Expr& key) {
    return column.key.sql() == key.sql();
  };
  const std::optional<ColSet> unique = optimize::UniqueKeys().of(rel, optimize::PrimaryKeys::kIgnored);
  const Exprs searched = keys_in(searched_columns(search));
  Lookup best{searched.empty() ? Method::kNoKey : Method::kNoIndex, position, searched};
  for (const plan::Index& index : step.indexes) {
    if (index.others) continue;
    Exprs keys = leading_keys(index.columns, searched, holds_key);
    // LIKE cannot use the B-tree that an equality has asked for.
    const auto needs_other_kind = [&](const plan::Index::Column& own) {
      return !keys.empty() && own.key.sql() == keys[0].sql() && own.support && !index.columns[0].support;
    };
    if (std::ranges::any_of(search.sought, needs_other_kind)) continue;
    const size_t next = keys.size();
    if (search.order && next == search.keys.size() && next < index.columns.size() &&
        !index.columns[next].direction.empty() && holds_key(index.columns[next], search.order->key)) {
      keys.push_back(search.order->key);
      keep_better(best, Method::kFirstRows, std::move(keys));
    } else if (!keys.empty()) {
      const bool one = unique && within(*unique, columns_of(keys)) && within(*unique, columns_of(search.keys));
      keep_better(best, one ? Method::kOneRow : method_for_matches(search), std::move(keys));
    }
  }
  return best;
}

}  // namespace ivm::explain
