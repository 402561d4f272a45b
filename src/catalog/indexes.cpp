#include "catalog/indexes.hpp"

#include "algebra/carried.hpp"
#include "algebra/form.hpp"
#include "algebra/sql.hpp"
#include "catalog/registry.hpp"
#include "optimize/keys.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"
#include "plan/layout.hpp"
#include "rows/value.hpp"

namespace ivm::catalog {
namespace {

// For the locator of groups. Duplicate keys there are old versions of one row. If the B-tree merged them into one
// entry, they could not be marked dead one by one.
constexpr const char* kNoDeduplication = " WITH (deduplicate_items = off)";

using Positions = std::vector<size_t>;

// An index key that is NULL in place of a value that is too long for it.
std::string if_short(const std::string& column) {
  return "(CASE WHEN ivm.is_short(" + column + ") THEN " + column + " END)";
}

// If the index is a locator on ivm.row_hash, returns the columns that it hashes. For ivm.whole_row_hash the list is
// empty.
std::optional<Positions> hashed_columns(const pg::IndexOutline& index) {
  const FuncExpr* call = list_length(index.expressions) == 1 ? IVM_AS(FuncExpr, linitial(index.expressions)) : nullptr;
  if (index.keys.size() != 1 || call == nullptr || call->funcvariadic) return std::nullopt;
  const bool whole = call->funcid != own_function("row_hash");
  if (whole && call->funcid != own_function("whole_row_hash")) return std::nullopt;
  Positions columns;
  for (Node* argument : pg::items<Node>(call->args)) {
    const Var* var = IVM_AS(Var, argument);
    if (var == nullptr || (var->varattno == 0) != whole) return std::nullopt;
    if (!whole) columns.push_back(var->varattno - 1);
  }
  return columns;
}

// If the index is a locator on the column `hash`, returns the columns by which it sorts rows of equal hash.
std::optional<Positions> sorted_columns(const pg::IndexOutline& index, AttrNumber hash_column) {
  if (index.keys == std::vector{hash_column}) return Positions();
  if (index.keys != std::vector<AttrNumber>{hash_column, 0}) return std::nullopt;
  const CaseExpr* choice = IVM_AS(CaseExpr, linitial(index.expressions));
  if (choice == nullptr) return std::nullopt;
  const Node* result = pg::call(strip_implicit_coercions, pg::node(linitial_node(CaseWhen, choice->args)->result));
  const Var* var = IVM_AS(Var, pg::node(result));
  return var != nullptr && var->varattno > 0 ? std::optional(Positions{var->varattno - size_t{1}}) : std::nullopt;
}

const plan::Step* step_with_hash(const View& view, Oid table, const algebra::Rel& rel) {
  const plan::Step* step = table != view.oid ? &view.plan.steps[view.plan.step_of(rel)] : nullptr;
  return step != nullptr && plan::has_hash_field(*step) ? step : nullptr;
}

// What sorted_columns should be for a new locator: the first grouping key whose type has an order but no hash function,
// if there is one. Such a key adds nothing to the hash of a group.
Positions columns_to_sort(const View& view, const plan::Step& step) {
  for (const size_t column : step.rel->as<algebra::Reduce>() ? plan::hashed_fields(view.plan, step) : Positions()) {
    const algebra::Type& type = *view.plan.columns.type(step.rel->cols[column]);
    if (type.anonymous || rows::Codec(type.oid, type.typmod, type.collation).exact()) continue;
    const TypeCacheEntry& entry = *pg::call(lookup_type_cache, type.oid, TYPECACHE_HASH_PROC | TYPECACHE_LT_OPR);
    if (entry.hash_proc == InvalidOid && entry.lt_opr != InvalidOid) return {column};
  }
  return {};
}

// What hashed_columns should be for a new locator. Returns nothing if the rows need no locator.
std::optional<Positions> columns_to_hash(const View& view, const algebra::Rel& rel) {
  Positions columns;
  bool padded = false;
  for (const algebra::Col col : plan::in_hash_order(view.plan, rel, optimize::identity_of(rel))) {
    const algebra::Type& type = *view.plan.columns.type(col);
    padded |= view.uses.foreign_bytes && (type.anonymous || rows::may_be_padded(type.oid));
    columns.push_back(algebra::position(rel.cols, col));
  }
  if (columns.empty()) return std::nullopt;
  // ivm.whole_row_hash does not exist until the extension has been updated from 0.1.
  if ((padded || columns.size() > FUNC_MAX_ARGS) && own_function("whole_row_hash") != InvalidOid) return Positions();
  columns.resize(std::min<size_t>(columns.size(), FUNC_MAX_ARGS));
  return columns;
}

std::string index_sql(const View& view, Oid table, const std::string& suffix, const algebra::Exprs& keys,
                      const std::string& clauses, const std::string& method = "btree") {
  const std::string name = unused_name(view, pg::call(get_rel_name, table), suffix);
  return "CREATE INDEX " + pg::quote(name) + " ON " + pg::relation_sql(table) + " USING " + method + " (" +
         algebra::join(keys, ", ").sql() + ")" + clauses;
}

}  // namespace

std::string unused_name(const View& view, const std::string& base, const std::string& suffix) {
  return pg::call([&] {
    for (int number = 0;; ++number) {
      const char* label = number == 0 ? suffix.c_str() : psprintf("%s%d", suffix.c_str(), number);
      char* name = ChooseRelationName(base.c_str(), nullptr, label, view.schema, false);
      // A table's name is that of its row type too.
      if (!SearchSysCacheExists2(TYPENAMENSP, CStringGetDatum(name), ObjectIdGetDatum(view.schema))) return name;
    }
  });
}

Store describe_store(Oid table, AttrNumber hash_column, const std::optional<RowKey>& key) {
  Store store;
  store.table = table;
  store.hash_column = hash_column;
  const auto is_within_key = [&](const Positions& columns) {
    return !columns.empty() && std::ranges::all_of(columns, [&](size_t own) { return key->columns.contains(own); });
  };
  for (const pg::IndexOutline& index : pg::indexes_of(table)) {
    const bool plain = index.method == BTREE_AM_OID && !index.partial && !index.unique && index.valid &&
                       index.first_class == INT8_BTREE_OPS_OID;
    const auto identity = hash_column != 0 ? sorted_columns(index, hash_column) : hashed_columns(index);
    if (plain && store.locator == InvalidOid && identity && (!key || !key->locates || is_within_key(*identity))) {
      store.locator = index.oid;
      store.identity = *identity;
      continue;
    }
    store.other_indexes.push_back(index.oid);
    const bool computed = index.expressions != NIL || index.partial;
    store.runs_user_code |= computed && is_incremental(table);
    const size_t count = !index.unique ? 0 : computed ? pg::attributes_of(table).size() : index.keys.size();
    for (size_t i = 0; i < count; ++i) store.unique_columns.push_back(computed ? i : index.keys[i] - 1);
    const auto is_indexed = [&](size_t column) { return std::ranges::count(index.keys, column + 1) > 0; };
    store.may_refuse_rows |= computed || (index.unique && !(key && std::ranges::all_of(key->columns, is_indexed)));
  }
  return store;
}

std::vector<size_t> identity_of(const View& view, const algebra::Rel& rel) {
  std::vector<size_t> result;
  for (const algebra::Col col : plan::in_hash_order(view.plan, rel, optimize::identity_of(rel))) {
    if (!view.plan.columns.type(col)->anonymous) result.push_back(algebra::position(rel.cols, col));
  }
  return result;
}

void create_key_index(const View& view, Oid table, const algebra::Rel& rel, const plan::Index& index) {
  std::map<algebra::Col, std::string> fields;
  for (size_t i = 0; i < rel.cols.size(); ++i) fields[rel.cols[i]] = plan::stored_name(i);
  algebra::Exprs keys, unbounded;
  std::string method = "btree";
  for (const plan::Index::Column& column : index.columns) {
    const std::string key = "(" + algebra::readable(column.key.sql(fields)) + ") ";
    keys.emplace_back(column.hashed ? "ivm.key_hash" + key
                                    : key + (column.support ? column.support->operator_class : column.direction));
    if (column.support) method = column.support->method;
  }
  for (const algebra::Col col : index.unbounded) unbounded.emplace_back(fields[col]);
  if (keys.empty()) keys.emplace_back("(true)");
  // Every search of a GIN index would read all of its pending entries.
  std::string clauses = method == "gin" ? " WITH (fastupdate = off)" : "";
  if (!unbounded.empty()) clauses += (index.others ? " WHERE NOT " : " WHERE ") + algebra::all_short(unbounded).sql();
  const pg::WithSettings portable(pg::portable_settings());
  pg::run_utility(index_sql(view, table, "key", keys, clauses, method));
}

void create_locator(const View& view, Oid table, const algebra::Rel& rel) {
  if (const std::optional<std::string> sql = locator_sql(view, table, rel)) pg::run_utility(*sql);
}

std::optional<std::string> locator_sql(const View& view, Oid table, const algebra::Rel& rel) {
  const auto name_of = [&](size_t column) {
    return pg::quote(pg::call(get_attname, table, static_cast<AttrNumber>(column + 1), false));
  };
  if (const plan::Step* step = step_with_hash(view, table, rel)) {
    algebra::Exprs keys{"hash"};
    for (const size_t column : columns_to_sort(view, *step)) keys.emplace_back(if_short(name_of(column)));
    return index_sql(view, table, "rows", keys, kNoDeduplication);
  }
  const std::optional<Positions> columns = columns_to_hash(view, rel);
  if (!columns) return std::nullopt;
  algebra::Exprs names;
  for (const size_t column : *columns) names.emplace_back(name_of(column));
  const algebra::Expr key = names.empty() ? "ivm.whole_row_hash(" + pg::quote(pg::call(get_rel_name, table)) + ".*)"
                                          : "ivm.row_hash(" + algebra::join(names, ", ").sql() + ")";
  return index_sql(view, table, table == view.oid ? "ivm_rows" : "rows", {key},
                   table == view.oid && plan::shows_aggregates(view.plan) ? kNoDeduplication : "");
}

void create_sequence_index(const View& view, Oid table, const algebra::Rel& window) {
  algebra::Exprs keys{"part"};
  for (const algebra::SortKey& key : window.as<algebra::Window>()->sequence.value()) {
    const std::string name = plan::stored_name(algebra::position(window.cols, key.col));
    const bool varies = pg::call(get_typlen, view.plan.columns.type(key.col)->oid) == -1;
    keys.emplace_back((varies ? if_short(name) : name) + " " + key.direction);
  }
  keys.emplace_back("arrival");
  pg::run_utility(index_sql(view, table, "order", keys, kNoDeduplication));
}

Oid find_sequence_index(Oid table, const algebra::Rel& window) {
  const auto part = static_cast<AttrNumber>(window.cols.size() + plan::kWindowPart + 1);
  const size_t width = window.as<algebra::Window>()->sequence.value().size() + 2;
  for (const pg::IndexOutline& index : pg::indexes_of(table)) {
    if (index.valid && index.method == BTREE_AM_OID && index.keys.size() == width && index.keys[0] == part)
      return index.oid;
  }
  return InvalidOid;
}

bool should_renew_locator(const View& view, const Store& store, const algebra::Rel& rel) {
  const plan::Step* step = step_with_hash(view, store.table, rel);
  const std::optional<Positions> wanted = step != nullptr ? columns_to_sort(view, *step) : columns_to_hash(view, rel);
  if (!wanted || (store.locator != InvalidOid && *wanted == store.identity)) return false;
  // A locator that hashes uninitialised bytes finds no rows, so replacing it is worth blocking readers for one rebuild.
  // Any other is replaced only if the command has locked the readers out already.
  if (view.uses.foreign_bytes) return pg::call(ConditionalLockRelationOid, view.oid, AccessExclusiveLock);
  const pg::Table relation(view.oid, AccessShareLock);
  return pg::call(CheckRelationLockedByMe, static_cast<Relation>(relation), AccessExclusiveLock, false);
}

std::optional<Store> find_rows(const View& view) {
  std::optional<RowKey> key;
  if (optimize::presumed_key(*view.plan.root)) {
    const std::vector<size_t> columns = identity_of(view, *view.plan.root);
    key = {{columns.begin(), columns.end()}, view.plan.shown_groups.has_value()};
  }
  Store store = describe_store(view.oid, 0, key);
  store.often_updated = plan::shows_aggregates(view.plan);
  store.has_readers = view.twin_of == InvalidOid;
  return store.locator != InvalidOid || identity_of(view, *view.plan.root).empty() ? std::optional(store)
                                                                                   : std::nullopt;
}

}  // namespace ivm::catalog
