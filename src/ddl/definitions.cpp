#include "ddl/definitions.hpp"

#include "catalog/frozen.hpp"
#include "catalog/registry.hpp"
#include "catalog/view.hpp"
#include "ddl/rebuilds.hpp"
#include "mirror/requests.hpp"
#include "pg/matviews.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"

namespace ivm::ddl {
namespace {

[[noreturn]] void refuse_definition(Oid view, const std::string& problem, const std::string& hint,
                                    int sqlstate = ERRCODE_INVALID_TABLE_DEFINITION) {
  pg::raise(sqlstate, "cannot replace incremental view " + pg::relation_label(view) + ": " + problem, hint);
}

void check_kept_column(Oid view, const FormData_pg_attribute& column, const TargetEntry& result) {
  const std::string name = NameStr(column.attname);
  const Node* value = pg::node(result.expr);
  if (name != result.resname) {
    refuse_definition(view, "its column \"" + name + "\" would become \"" + result.resname + "\"",
                      "Keep the columns in their order, and put new ones last. To rename one, use ALTER MATERIALIZED "
                      "VIEW ... RENAME COLUMN.");
  }
  const std::string had = pg::call(format_type_with_typemod, column.atttypid, column.atttypmod);
  const Oid type = pg::call(exprType, value);
  if (const int32 typmod = pg::call(exprTypmod, value); type != column.atttypid || typmod != column.atttypmod) {
    refuse_definition(view,
                      "its column \"" + name + "\" would change from " + had + " to " +
                          pg::call(format_type_with_typemod, type, typmod),
                      "Cast the column to " + had + ", or add the new value as another column.");
  }
  if (pg::call(exprCollation, value) != column.attcollation) {
    refuse_definition(view, "its column \"" + name + "\" would change its collation",
                      "Write" + pg::collate_sql(column.attcollation) + " after the column.");
  }
}

void check_columns(Oid view, const Query* query) {
  const pg::Table relation(view, AccessShareLock);
  const std::vector<TargetEntry*> results = pg::results_of(query);
  if (std::ssize(results) < relation->rd_att->natts) {
    refuse_definition(view, "the query has fewer columns than the view",
                      "Keep every column. To remove one, drop the view and create it again.");
  }
  if (results.size() > MaxHeapAttributeNumber) {
    refuse_definition(view, "it would have more than " + std::to_string(MaxHeapAttributeNumber) + " columns",
                      "Select fewer columns.", ERRCODE_TOO_MANY_COLUMNS);
  }
  std::set<std::string> names;
  for (int i = 0; i < std::ssize(results); ++i) {
    if (i < relation->rd_att->natts) check_kept_column(view, *TupleDescAttr(relation->rd_att, i), *results[i]);
    if (names.insert(results[i]->resname).second) continue;
    refuse_definition(view, std::string("it would have two columns called \"") + results[i]->resname + "\"",
                      "Give one of them another name with AS.", ERRCODE_DUPLICATE_COLUMN);
  }
}

void check_not_circular(Oid view, const Query* query) {
  std::set<Oid> seen = pg::relations_named_in(query);
  for (std::vector<Oid> pending(seen.begin(), seen.end()); !pending.empty();) {
    const Oid relation = pending.back();
    pending.pop_back();
    if (relation == view) {
      refuse_definition(view, "it would read itself",
                        "Read its tables, and not the view, a view above it or a mirror of one.",
                        ERRCODE_INVALID_OBJECT_DEFINITION);
    }
    std::set<Oid> sources = catalog::relations_in_rule_of(relation);
    for (const mirror::Record& record : mirror::records_over(relation)) sources.insert(record.view);
    for (const Oid source : sources) {
      if (seen.insert(source).second) pending.push_back(source);
    }
  }
}

Query* with_history_of(Oid view, Query* query) {
  std::optional<catalog::Frozen> frozen = catalog::frozen_form(view);
  if (!frozen) return query;
  // The user may have edited what pg_get_viewdef prints.
  const std::optional<catalog::Frozen> given = catalog::frozen_form(query);
  frozen->live = given && given->history == frozen->history ? given->live : query;
  std::vector<std::string> names;
  for (const TargetEntry* result : pg::results_of(query)) names.emplace_back(result->resname);
  return catalog::frozen_query(*frozen, names);
}

}  // namespace

std::vector<std::string> column_names(Oid view) {
  std::vector<std::string> names;
  for (const auto& [name, type] : pg::attributes_of(view)) names.push_back(name);
  return names;
}

Definition present_definition(Oid view, std::optional<Mode> mode) {
  Definition definition{
      pg::definition_of(view), mode.value_or(catalog::is_deferred(view) ? Mode::kDeferred : Mode::kImmediate), {}};
  const catalog::Label own =
      catalog::is_incremental(view) ? catalog::Label::read(view) : catalog::Label::of_this_session();
  definition.label.settings = own.settings;
  definition.label.trusted = own.trusted;
  definition.label.disabled_rules = own.disabled_rules;
  definition.label.lag = own.lag;
  // A list of columns in CREATE, or a later RENAME, leaves the query with other names.
  for (TargetEntry* result : pg::results_of(definition.query))
    result->resname = pg::call(get_attname, view, result->resno, false);
  return definition;
}

Definition replaced_definition(Oid view, Query* query, std::optional<Mode> mode) {
  check_columns(view, query);
  check_not_circular(view, query);
  const Definition old = present_definition(view, mode);
  Definition definition{with_history_of(view, query), old.mode, catalog::Label::of_this_session()};
  definition.label.trusted.insert(old.label.trusted.begin(), old.label.trusted.end());
  definition.label.lag = old.label.lag;
  // In another zone a day would begin at another moment, and could fall on the other side of the bound.
  if (catalog::frozen_form(view) && old.label.settings.contains("TimeZone"))
    definition.label.settings["TimeZone"] = old.label.settings.at("TimeZone");
  return definition;
}

bool are_same(const Definition& one, const Definition& other) {
  return one.mode == other.mode && one.label == other.label && pg::same(one.query, other.query);
}

Oid access_method_for(Mode mode) {
  return pg::call(get_table_am_oid, mode == Mode::kDeferred ? catalog::kDeferredMethod : catalog::kViewMethod, false);
}

void write_definition(Oid view, const Definition& definition) {
  pg::call(CheckTableNotInUse, static_cast<Relation>(pg::Table(view, AccessExclusiveLock)), "replace or build");
  // To an older snapshot, a frozen view with a new rule would seem to have a new bound: see catalog::is_frozen_after.
  if (!pg::same(present_definition(view).query, definition.query)) {
    pg::append_columns(view, definition.query);
    pg::store_definition(view, definition.query);
  }
  pg::set_access_method(view, access_method_for(definition.mode));
  definition.label.write(view);
}

void update_views_above(Oid view, size_t width) {
  const bool wider = column_names(view).size() > width;
  // A mirror may have had the new column already, with values that the log says nothing of.
  if (wider) mirror::request_resync_of_mirrors_of(view);
  std::set<Oid> views = catalog::views_above({view}, catalog::is_populated);
  if (wider) views.merge(catalog::views_that_may_use_row_of(view));
  for (const Oid oid : views) {
    const catalog::ViewPtr above = catalog::live_view_without_locks(oid);
    if (above && wider && above->uses.row_types.contains(view)) rebuild_at_commit(*above);
  }
}

}  // namespace ivm::ddl
