#include "catalog/indexes.hpp"

#include "algebra/sql.hpp"
#include "catalog/registry.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"
#include "plan/keys.hpp"
#include "plan/layout.hpp"

namespace ivm::catalog {
namespace {

constexpr size_t kMaxHashedColumns = 16;
// For the locator of groups. Their duplicates are old versions, which could not be marked dead in a shared entry.
constexpr const char* kUnshared = " WITH (deduplicate_items = off)";

// The columns of ivm.row_hash(...), if that is all that the index holds.
std::optional<std::vector<size_t>> hashed_columns(const pg::IndexOutline& index) {
  const FuncExpr* call = list_length(index.expressions) == 1 ? IVM_AS(FuncExpr, linitial(index.expressions)) : nullptr;
  if (call == nullptr || call->funcid != own_function("row_hash") || call->funcvariadic) return std::nullopt;
  std::vector<size_t> columns;
  for (Node* argument : pg::items<Node>(call->args)) {
    const Var* var = IVM_AS(Var, argument);
    if (var == nullptr || var->varattno <= 0) return std::nullopt;
    columns.push_back(var->varattno - 1);
  }
  return columns;
}

}  // namespace

std::string free_name(const View& view, const std::string& base, const std::string& suffix) {
  return pg::call(ChooseRelationName, base.c_str(), nullptr, suffix.c_str(), view.schema, false);
}

Store describe_store(Oid table, AttrNumber hash_column) {
  Store store;
  store.table = table;
  for (const pg::IndexOutline& index : pg::indexes_of(table)) {
    const bool plain = index.method == BTREE_AM_OID && index.keys.size() == 1 && !index.partial && !index.unique &&
                       index.valid && index.first_class == INT8_BTREE_OPS_OID;
    const auto hashed = hash_column == 0 ? hashed_columns(index) : std::nullopt;
    if (plain && store.locator == InvalidOid &&
        (hash_column != 0 ? index.keys[0] == hash_column : hashed.has_value())) {
      store.locator = index.oid;
      store.identity = hashed.value_or(std::vector<size_t>());
      continue;
    }
    store.other_indexes.push_back(index.oid);
    const bool computed = index.expressions != NIL || index.partial;
    store.runs_user_code |= computed && is_incremental(table);
    const size_t count = !index.unique ? 0 : computed ? pg::attributes_of(table).size() : index.keys.size();
    for (size_t i = 0; i < count; ++i) store.unique_columns.push_back(computed ? i : index.keys[i] - 1);
  }
  return store;
}

std::vector<size_t> identity_of(const View& view, const algebra::Rel& rel) {
  std::vector<size_t> result;
  for (const algebra::Col col : plan::in_hash_order(view.plan, rel, plan::identity_of(rel))) {
    if (!view.plan.columns.type(col)->anonymous && result.size() < kMaxHashedColumns)
      result.push_back(algebra::position(rel.cols, col));
  }
  return result;
}

void create_index(const View& view, Oid table, const std::string& suffix, const algebra::Exprs& keys,
                  const std::string& clauses) {
  const std::string name = free_name(view, pg::call(get_rel_name, table), suffix);
  pg::run_utility("CREATE INDEX " + pg::quote(name) + " ON " + pg::relation_sql(table) + " (" +
                  algebra::join(keys, ", ").sql() + ")" + clauses);
}

void create_locator(const View& view, Oid table, const algebra::Rel& rel) {
  algebra::Exprs names;
  for (const size_t column : identity_of(view, rel)) {
    names.emplace_back(pg::quote(pg::call(get_attname, table, static_cast<AttrNumber>(column + 1), false)));
  }
  if (!names.empty())
    create_index(view, table, table == view.oid ? "ivm_rows" : "rows",
                 {"ivm.row_hash(" + algebra::join(names, ", ") + ")"},
                 table == view.oid && plan::shows_aggregates(view.plan) ? kUnshared : "");
}

void create_hash_locator(const View& view, Oid part) { create_index(view, part, "rows", {"hash"}, kUnshared); }

std::optional<Store> find_rows(const View& view) {
  Store store = describe_store(view.oid, 0);
  store.often_updated = plan::shows_aggregates(view.plan);
  return store.locator != InvalidOid || identity_of(view, *view.plan.root).empty() ? std::optional(store)
                                                                                   : std::nullopt;
}

}  // namespace ivm::catalog
