#include "online/twin.hpp"

#include "catalog/bodies.hpp"
#include "catalog/callers.hpp"
#include "catalog/indexes.hpp"
#include "catalog/meaning.hpp"
#include "catalog/registry.hpp"
#include "catalog/rights.hpp"
#include "catalog/suspension.hpp"
#include "catalog/twins.hpp"
#include "ddl/lifecycle.hpp"
#include "maintain/deferred.hpp"
#include "maintain/errors.hpp"
#include "pg/matviews.hpp"
#include "pg/nodes.hpp"
#include "pg/patience.hpp"

extern "C" {
#include "access/reloptions.h"
#include "commands/extension.h"
}

namespace ivm::online {
namespace {

// The storage parameters of a relation, as in WITH (...). Call it through pg::call.
List* options_of(Oid relation, const char* prefix) {
  HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));
  bool null = row == nullptr;
  const Datum stored = null ? 0 : SysCacheGetAttr(RELOID, row, Anum_pg_class_reloptions, &null);
  if (null) return NIL;
  List* options = untransformRelOptions(stored);
  for (int i = 0; i < list_length(options); ++i)
    list_nth_node(DefElem, options, i)->defnamespace = const_cast<char*>(prefix);
  return options;
}

// An empty materialized view beside `view`, with its owner, tablespace and storage parameters.
Oid create_beside(Oid view, const Query* query) {
  const pg::ClassRow row = pg::class_row(view).value();
  const std::string name = catalog::twin_name(view);
  const pg::AsRole owner(row.relowner);
  const pg::WithSettings settings(pg::Settings{{"default_tablespace", ""}});
  auto* statement = pg::call([&] {
    auto* create = makeNode(CreateTableAsStmt);
    create->query = pg::node(copyObjectImpl(query));
    create->objtype = OBJECT_MATVIEW;
    IntoClause* into = create->into = makeNode(IntoClause);
    into->rel = makeRangeVar(get_namespace_name(row.relnamespace), pstrdup(name.c_str()), -1);
    into->accessMethod = pstrdup("heap");
    into->options = list_concat(options_of(view, nullptr), options_of(row.reltoastrelid, "toast"));
    into->tableSpaceName = row.reltablespace != InvalidOid ? get_tablespace_name(row.reltablespace) : nullptr;
    into->viewQuery = static_cast<decltype(into->viewQuery)>(copyObjectImpl(query));
    into->skipData = true;
    return create;
  });
  pg::run_utility(pg::node(statement), "CREATE MATERIALIZED VIEW " + pg::qualify(row.relnamespace, name));
  return pg::call(get_relname_relid, name.c_str(), row.relnamespace);
}

// Gives the twin its plan and its empty stores, which needs it to be in a schema where its owner may create them.
void prepare_stores(Oid oid, Oid of) {
  catalog::ViewPtr twin = catalog::load_view(oid);
  catalog::refuse_unmaintainable(*twin);
  catalog::check_privileges_of_owner(*twin);
  if (twin->uses.user_code) catalog::resolve_calls_afresh();
  for (const Oid source : catalog::tables_scanned_by(*twin, AccessShareLock)) {
    ddl::admit_source(of, source);
    pg::call(CacheInvalidateRelcacheByRelid, source);
  }
  catalog::record_bodies(oid, twin->uses.inlined);
  maintain::renew_plan(*twin);
  twin = catalog::load_view(oid);
  catalog::reset_stores(*twin);
  catalog::Label label = catalog::Label::read(oid);
  label.layout = twin->layout;
  label.write(oid);
}

void hide(Oid twin, Oid view) {
  const pg::Table relation(twin, AccessExclusiveLock);
  pg::call(AlterTableNamespaceInternal, static_cast<Relation>(relation), RelationGetNamespace(relation),
           catalog::own_schema(), pg::call(new_object_addresses));
  pg::call(CommandCounterIncrement);
  catalog::reset_privileges(twin);
  const ObjectAddress dependent{RelationRelationId, twin, 0}, referenced{RelationRelationId, view, 0};
  pg::call(recordDependencyOn, &dependent, &referenced, DEPENDENCY_AUTO);
}

void check_copyable(Oid oid, Oid view) {
  const pg::Table index(oid, AccessShareLock);
  const auto is_whole_row = [](Node* node) { return IsA(node, Var) && castNode(Var, node)->varattno == 0; };
  for (const auto read : {RelationGetIndexExpressions, RelationGetIndexPredicate}) {
    if (!pg::any_node(pg::call(read, static_cast<Relation>(index)), is_whole_row)) continue;
    pg::raise(ERRCODE_FEATURE_NOT_SUPPORTED,
              pg::relation_label(view) + " cannot be built online, because its index " + pg::relation_label(oid) +
                  " reads its whole row",
              "Drop the index first, or run the statement in a transaction block, where it makes writers wait.");
  }
}

std::vector<Oid> indexes_of_user(Oid view) { return catalog::describe_store(view, 0).other_indexes; }

// Whether the view still has the index, and has not moved it.
bool is_copy_wanted(const std::vector<Oid>& wanted, Oid index, Oid copy) {
  return std::ranges::count(wanted, index) > 0 &&
         pg::call(get_rel_tablespace, index) == pg::call(get_rel_tablespace, copy);
}

// Gives the owner of a view above the rights on the twin that it has on the twin's view.
void share_rights(const Twin& twin, Oid role) {
  const auto has = [&](AclMode right, Oid relation) {
    return pg::call(pg_class_aclcheck, relation, role, right) == ACLCHECK_OK;
  };
  if (has(ACL_SELECT, twin.oid) && has(ACL_TRIGGER, twin.oid)) return;
  std::string rights = "TRIGGER";
  AttrNumber number = 0;
  for (const std::string& column : ddl::column_names(twin.view)) {
    if (pg::call(pg_attribute_aclcheck, twin.view, ++number, role, ACL_SELECT) == ACLCHECK_OK ||
        has(ACL_SELECT, twin.view))
      rights += ", SELECT (" + pg::quote(column) + ")";
  }
  const pg::AsRole owner(pg::class_row(twin.oid).value().relowner);
  pg::run_utility("GRANT " + rights + " ON " + pg::relation_sql(twin.oid) + " TO " +
                  pg::quote(pg::call(GetUserNameFromId, role, false)));
}

// Makes a new twin scan the twins beneath it: see catalog/twins.hpp.
void link_to(const Twins& beneath, Oid oid, const catalog::View& view) {
  std::set<frontend::Object> twins;
  for (const Twin& twin : beneath) {
    if (!view.uses.tables.contains(twin.view)) continue;
    share_rights(twin, view.owner);
    twins.insert({RelationRelationId, twin.oid});
  }
  catalog::record_bodies(oid, twins);
}

}  // namespace

Twin::Twin(Oid of, const ddl::Definition& definition, const Twins& beneath, Names& names)
    : view(of), mode(definition.mode), outline_(outline_of_view()), label_(pg::relation_label(of)) {
  const pg::Override<bool> no_member(creating_extension, false);
  oid = create_beside(view, definition.query);
  pg::copy_column_storage(view, oid);
  pg::set_access_method(oid, ddl::access_method_for(ddl::Mode::kDeferred));
  catalog::Label label = definition.label;
  label.lag.reset();
  label.write(oid);
  if (!beneath.empty()) link_to(beneath, oid, *catalog::load_view(view));
  prepare_stores(oid, view);
  hide(oid, view);
  catalog::set_populated(oid, true);
  const catalog::ViewPtr twin = catalog::load_view(oid);
  ddl::check_views_per_table(*twin);
  update_indexes(names);
  stack_ = catalog::with_relations_beneath({view, oid});
  std::erase_if(stack_, [&](Oid relation) { return relation != view && !catalog::is_incremental(relation); });
  // Its cursor keeps the log from being trimmed while the twin is computed.
  pg::call(GetTopFullTransactionId);
  log::Position{oid, "", twin->owner, log::Cursor::now(), log::Position::State::kLost, GetCurrentTimestamp(), ""}
      .save();
}

// What the twin was made from.
std::string Twin::outline_of_view() const {
  const pg::ClassRow row = pg::class_row(view).value();
  std::string outline = catalog::meaning_of_view(view);
  rows::append(outline, std::array{row.relowner, row.relam, row.reltablespace});
  // An index is copied by the names of its columns.
  for (const std::string& name : ddl::column_names(view)) outline.append(name).push_back('\0');
  if (!catalog::is_incremental(view)) return outline;
  const catalog::Label label = catalog::Label::read(view);
  for (const auto& [name, value] : label.settings) outline.append(name).append(value);
  for (const std::string& signature : label.trusted) outline.append(signature);
  return outline;
}

void Twin::add_locks(std::vector<pg::Lock>& locks) const { pg::add_locks_on(stack_, AccessShareLock, locks); }

void lock_for_reading(const Twins& twins) {
  std::vector<pg::Lock> locks;
  for (const Twin& twin : twins) twin.add_locks(locks);
  pg::LockSet().acquire(locks);
}

bool Twin::is_intact() const {
  std::vector<pg::Lock> locks;
  add_locks(locks);
  pg::LockSet().acquire(locks);
  return pg::class_row(view) && catalog::is_twin(oid) && outline_of_view() == outline_;
}

catalog::ViewPtr Twin::load() const {
  if (!is_intact()) {
    pg::raise(ERRCODE_OBJECT_IN_USE, "materialized view " + label_ + " was altered or dropped while it was being built",
              "Run the statement again.");
  }
  catalog::refuse_if_suspended(oid);
  return catalog::load_view(oid);
}

bool Twin::has_all_indexes() const {
  const std::vector<Oid> wanted = indexes_of_user(view);
  return wanted.size() == copies.size() &&
         std::ranges::all_of(copies, [&](const auto& own) { return is_copy_wanted(wanted, own.first, own.second); });
}

void Twin::update_indexes(Names& names) {
  const std::vector<Oid> wanted = indexes_of_user(view);
  const pg::AsRole owner(pg::class_row(view).value().relowner);
  const pg::WithSettings settings(pg::Settings{{"default_tablespace", ""}});
  // REINDEX CONCURRENTLY, too, replaces an index with another.
  for (const auto& [index, copy] : std::map(copies)) {
    if (is_copy_wanted(wanted, index, copy)) continue;
    const pg::Lock lock = pg::Lock::on_relation(oid, AccessExclusiveLock);
    pg::acquire_patiently([&](std::vector<pg::Lock>& locks) { locks.push_back(lock); });
    pg::drop_relation(copy);
    copies.erase(index);
    // Writers wait for that lock, so no index is built under it.
    return;
  }
  for (const Oid index : wanted) {
    if (copies.contains(index)) continue;
    check_copyable(index, view);
    copies[index] = pg::clone_index(index, oid);
    names[pg::relation_label(copies[index])] = pg::relation_label(index);
  }
}

void Twin::take_back_rights() const {
  const Oid owner = pg::class_row(oid).value().relowner;
  // Every role that has a right on a column has TRIGGER too.
  Oid* roles = nullptr;
  const int count = pg::call([&] {
    bool null = false;
    HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(oid));
    const Datum list = SysCacheGetAttr(RELOID, row, Anum_pg_class_relacl, &null);
    return null ? 0 : aclmembers(DatumGetAclP(list), &roles);
  });
  const pg::AsRole as_owner(owner);
  for (const Oid role : std::span(roles, count)) {
    if (role == owner) continue;
    pg::run_utility("REVOKE ALL ON " + pg::relation_sql(oid) + " FROM " +
                    pg::quote(pg::call(GetUserNameFromId, role, false)));
  }
}

void Twin::compute() const {
  const catalog::ViewPtr twin = load();
  maintain::with_sources_caught_up(oid, [&] {
    // A command such as CREATE OR REPLACE FUNCTION may have rebuilt the twin already.
    const bool is_empty = pg::blocks_of(oid, AccessShareLock) == 0;
    maintain::build_for_command(*twin, is_empty ? maintain::Contents::kEmpty : maintain::Contents::kStale);
  });
}

void Twin::add_backlog(log::Backlog& backlog) const {
  const pg::LatestSnapshot snapshot;
  const catalog::ViewPtr twin = load();
  const std::optional<log::Position> position = log::find_position(oid, "");
  backlog.has_gap |= !position || position->is_lost() || maintain::needs_rebuild(*twin);
  for (const Oid table : twin->uses.tables) {
    if (position) log::add_backlog(table, position->cursor, backlog);
  }
}

void Twin::catch_up() const {
  load();
  maintain::catch_up_now(oid);
}

}  // namespace ivm::online
