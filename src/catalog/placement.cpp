#include "catalog/placement.hpp"

#include "catalog/registry.hpp"
#include "pg/nodes.hpp"
#include "pg/outline.hpp"
#include "rows/value.hpp"

extern "C" {
#include "commands/view.h"
#include "mb/pg_wchar.h"
}

namespace ivm::catalog {
namespace {

// A name is VIEW_HASH_ivmSTEP. These lengths leave room for the suffix of an index, and for that of REINDEX.
constexpr int kViewBytes = 28, kHashDigits = 8, kSuffixBytes = 6;
constexpr std::string_view kDigits = "0123456789abcdef", kMark = "_ivm";

std::string clipped(const std::string& text, int bytes) {
  return text.substr(0, pg::call(pg_mbcliplen, text.c_str(), static_cast<int>(text.size()), bytes));
}

// The hash keeps views of one name apart, also when transactions that cannot see each other create them. Unlike an
// OID, it is the same in every copy of a database, and so are the dumps.
std::string stem_of(Oid view) {
  const std::string qualified =
      pg::call(get_namespace_name, pg::call(get_rel_namespace, view)) + std::string(".") + pg::call(get_rel_name, view);
  uint32 hash =
      hash_bytes(reinterpret_cast<const unsigned char*>(qualified.data()), static_cast<int>(qualified.size()));
  std::string stem = clipped(pg::call(get_rel_name, view), kViewBytes) + "_";
  for (int i = 0; i < kHashDigits; ++i, hash /= kDigits.size()) stem += kDigits[hash % kDigits.size()];
  return stem.append(kMark);
}

// Gives a relation a name that is free in its schema and in ivm's. A view that was renamed may have left it taken.
std::string rename(Oid relation, const std::string& wanted, bool is_index) {
  const auto taken = [&](const std::string& name) {
    return pg::call(get_relname_relid, name.c_str(), pg::call(get_rel_namespace, relation)) != InvalidOid ||
           pg::call(get_relname_relid, name.c_str(), own_schema()) != InvalidOid;
  };
  std::string name = wanted;
  for (int number = 1; taken(name); ++number) name = wanted + "_" + std::to_string(number);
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

void rewrite_claim(Oid part) {
  Query* query = pg::rule_query_of(part);
  FuncExpr* call = castNode(FuncExpr, query->jointree->quals);
  call->funcid = own_function("backs");
  linitial_node(Const, call->args)->consttype = own_type("view_name");
  // Before PostgreSQL 16, storing a query adds entries for OLD and NEW. It has no others.
  query->rtable = NIL;
  pg::call(StoreViewQuery, part, query, true);
  pg::call(CommandCounterIncrement);
}

}  // namespace

std::optional<Claim> claim_of(const Query* query) {
  const FuncExpr* call =
      query != nullptr && query->jointree != nullptr ? IVM_AS(FuncExpr, query->jointree->quals) : nullptr;
  if (call == nullptr) return std::nullopt;
  const bool placed = call->funcid == own_function("backs");
  if (!placed && call->funcid != own_function("part_of")) return std::nullopt;
  const Const *view = IVM_AS(Const, linitial(call->args)), *part = IVM_AS(Const, lsecond(call->args));
  if (!view || !part || view->constisnull || part->constisnull) return std::nullopt;
  // Any owner of a view can write such a query, and placing the part relies on its form.
  const std::string_view name = rows::contents(part->constvalue);
  if (query->jointree->fromlist != NIL || !is_step(name)) return std::nullopt;
  return Claim{DatumGetObjectId(view->constvalue), std::string(name), placed};
}

std::optional<Claim> claim_of(Oid part) { return claim_of(pg::rule_query_of(part)); }

void place_backing_table(Oid part) {
  const std::optional<Claim> claim = claim_of(part);
  if (!claim || (claim->placed && is_populated(part)) || own_function("backs") == InvalidOid) return;
  const pg::Table table(part, AccessExclusiveLock);
  if (!claim->placed) {
    const std::string name = rename(part, stem_of(claim->view) + last_word(claim->part, ' '), false);
    for (const pg::IndexOutline& index : pg::indexes_of(part))
      rename(index.oid, name + "_" + clipped(last_word(pg::call(get_rel_name, index.oid), '_'), kSuffixBytes), true);
    rewrite_claim(part);
  }
  pg::call(AlterTableNamespaceInternal, static_cast<Relation>(table), RelationGetNamespace(table), own_schema(),
           pg::call(new_object_addresses));
  pg::call(CommandCounterIncrement);
  // VACUUM FULL and CLUSTER pass over a materialized view that is not.
  set_populated(part, true);
}

bool is_backing_table_name(std::string_view name) {
  const size_t mark = name.rfind(kMark);
  return mark != std::string_view::npos && mark > kHashDigits &&
         name.find_last_not_of(kDigits, mark - 1) == mark - kHashDigits - 1;
}

}  // namespace ivm::catalog

// As for regclass, but a relation that does not exist is no error.
IVM_FUNCTION(ivm_view_name_in) {
  return ivm::pg::call([&] {
    const RangeVar* name = makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(PG_GETARG_CSTRING(0))));
    return ObjectIdGetDatum(RangeVarGetRelid(name, NoLock, true));
  });
}
