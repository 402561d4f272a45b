#include "catalog/placement.hpp"

#include "catalog/registry.hpp"
#include "pg/matviews.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"
#include "rows/value.hpp"

extern "C" {
#include "mb/pg_wchar.h"
}

namespace ivm::catalog {
namespace {

// A placed table is called VIEW_HASH_ivmSTEP. These lengths leave room for the suffix of an index, and for the one that
// REINDEX CONCURRENTLY adds.
constexpr int kViewBytes = 28, kHashDigits = 8, kSuffixBytes = 6;
constexpr std::string_view kDigits = "0123456789abcdef", kMark = "_ivm";

std::string clipped(const std::string& text, int bytes) {
  return text.substr(0, pg::call(pg_mbcliplen, text.c_str(), static_cast<int>(text.size()), bytes));
}

// Renames a table or an index, adding a number if the name is taken in its schema or in the schema ivm. That happens
// when another view had this view's name, and was renamed.
std::string rename(Oid relation, const std::string& wanted) {
  const auto taken = [&](const std::string& name) {
    return pg::call(get_relname_relid, name.c_str(), pg::call(get_rel_namespace, relation)) != InvalidOid ||
           pg::call(get_relname_relid, name.c_str(), own_schema()) != InvalidOid;
  };
  std::string name = wanted;
  for (int number = 1; taken(name); ++number) name = wanted + "_" + std::to_string(number);
  const bool is_index = pg::call(get_rel_relkind, relation) == RELKIND_INDEX;
  pg::call(RenameRelationInternal, relation, name.c_str(), true, is_index);
  pg::call(CommandCounterIncrement);
  return name;
}

std::string last_word(const std::string& text, char separator) { return text.substr(text.rfind(separator) + 1); }

bool is_step(std::string_view name) {
  constexpr std::string_view kStart = "step ";
  return name.starts_with(kStart) && name.size() <= kStart.size() + kSuffixBytes &&
         name.find_first_not_of("0123456789", kStart.size()) == std::string_view::npos;
}

// Gives the table and its indexes their names in the schema ivm, and the marker that has ivm.backs.
void name_for_view(Oid table, const Marker& marker) {
  const std::string name = rename(table, stem_of(marker.view) + last_word(marker.step_name, ' '));
  for (const pg::IndexOutline& index : pg::indexes_of(table))
    rename(index.oid, name + "_" + clipped(last_word(pg::call(get_rel_name, index.oid), '_'), kSuffixBytes));
  Query* query = pg::definition_of(table);
  FuncExpr* call = castNode(FuncExpr, query->jointree->quals);
  call->funcid = own_function("backs");
  linitial_node(Const, call->args)->consttype = own_type("view_name");
  linitial_node(Const, call->args)->constvalue = ObjectIdGetDatum(marker.view);
  pg::store_definition(table, query);
}

}  // namespace

std::optional<Marker> marker_of(const Query* query) {
  const FuncExpr* call =
      query != nullptr && query->jointree != nullptr ? IVM_AS(FuncExpr, query->jointree->quals) : nullptr;
  if (call == nullptr) return std::nullopt;
  const bool placed = call->funcid == own_function("backs");
  if (!placed && call->funcid != own_function("part_of")) return std::nullopt;
  const Const *view = IVM_AS(Const, linitial(call->args)), *step = IVM_AS(Const, lsecond(call->args));
  if (!view || !step || view->constisnull || step->constisnull) return std::nullopt;
  // The owner of a view can write such a query by hand, so check everything that place_backing_table relies on.
  const std::string_view name = rows::contents(step->constvalue);
  if (query->jointree->fromlist != NIL || !is_step(name)) return std::nullopt;
  return Marker{DatumGetObjectId(view->constvalue), std::string(name), placed};
}

std::optional<Marker> marker_of(Oid table) { return marker_of(pg::rule_query_of(table)); }

void place_backing_table(Oid table) {
  const std::optional<Marker> marker = marker_of(table);
  if (!marker || (marker->placed && is_populated(table)) || own_function("backs") == InvalidOid) return;
  const pg::Table relation(table, AccessExclusiveLock);
  if (!marker->placed) name_for_view(table, *marker);
  pg::call(AlterTableNamespaceInternal, static_cast<Relation>(relation), RelationGetNamespace(relation), own_schema(),
           pg::call(new_object_addresses));
  pg::call(CommandCounterIncrement);
  // VACUUM FULL and CLUSTER skip a materialized view that is not marked populated.
  set_populated(table, true);
}

// The new rule makes link_backing_table record the new dependency.
void hand_over_backing_table(Oid table, Oid view) {
  Marker marker = marker_of(table).value();
  pg::call(deleteDependencyRecordsForClass, RelationRelationId, table, RelationRelationId, char{DEPENDENCY_AUTO});
  marker.view = view;
  name_for_view(table, marker);
}

// Returns VIEW_HASH_ivm. The hash is that of the qualified name. It separates views of the same name in different
// schemas, even if concurrent transactions create them. Unlike an OID it is the same in every copy of a database, so
// their dumps are equal too.
std::string stem_of(Oid view) {
  const std::string qualified =
      pg::call(get_namespace_name, pg::call(get_rel_namespace, view)) + std::string(".") + pg::call(get_rel_name, view);
  uint32 hash =
      hash_bytes(reinterpret_cast<const unsigned char*>(qualified.data()), static_cast<int>(qualified.size()));
  std::string stem = clipped(pg::call(get_rel_name, view), kViewBytes) + "_";
  for (int i = 0; i < kHashDigits; ++i, hash /= kDigits.size()) stem += kDigits[hash % kDigits.size()];
  return stem.append(kMark);
}

bool is_backing_table_name(std::string_view name) {
  const size_t mark = name.rfind(kMark);
  return mark != std::string_view::npos && mark > kHashDigits &&
         name.find_last_not_of(kDigits, mark - 1) == mark - kHashDigits - 1;
}

}  // namespace ivm::catalog

// The input function of ivm.view_name. It is like that of regclass, but returns InvalidOid for a relation that does not
// exist.
IVM_FUNCTION(ivm_view_name_in) {
  return ivm::pg::call([&] {
    const RangeVar* name = makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(PG_GETARG_CSTRING(0))));
    return ObjectIdGetDatum(RangeVarGetRelid(name, NoLock, true));
  });
}
