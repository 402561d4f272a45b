#include "frontend/index_support.hpp"

#include <algorithm>

#include "frontend/context.hpp"
#include "pg/catalog.hpp"

extern "C" {
#include "catalog/pg_amop.h"
}

namespace ivm::frontend {
namespace {

// The access methods, the preferred one first. Those that serve only a type's own order or hash are missing.
constexpr std::array<std::pair<Oid, const char*>, 3> kSearchMethods{
    {{GIN_AM_OID, "gin"}, {GIST_AM_OID, "gist"}, {SPGIST_AM_OID, "spgist"}}};

template <class Row>
std::vector<Row> cached_rows(int cache, Oid key) {
  CatCList* list = pg::call(SearchSysCacheList, cache, 1, ObjectIdGetDatum(key), Datum{0}, Datum{0});
  std::vector<Row> rows;
  rows.reserve(list->n_members);
  for (int i = 0; i < list->n_members; ++i) rows.push_back(pg::form<Row>(&list->members[i]->tuple));
  pg::call(ReleaseCatCacheList, list);
  return rows;
}

std::set<Oid> search_families(Oid op) {
  std::set<Oid> families;
  for (const FormData_pg_amop& member : cached_rows<FormData_pg_amop>(AMOPOPID, op)) {
    if (member.amoppurpose == AMOP_SEARCH) families.insert(member.amopfamily);
  }
  return families;
}

// Whether the entries for any value fit a page. GIN hashes the long keys of jsonb, and a lexeme has a limit.
bool always_fits(const FormData_pg_opclass& index_class, Oid type) {
  if (type == JSONBOID || type == TSVECTOROID) return true;
  const Oid element = pg::call(get_element_type, type), subtype = pg::call(get_range_subtype, type);
  Oid entry = index_class.opckeytype != InvalidOid ? index_class.opckeytype : type;
  if (entry == ANYELEMENTOID) entry = element;
  if (subtype != InvalidOid) entry = subtype;
  return entry == NUMERICOID || pg::call(get_typlen, entry) > 0;
}

IndexSupportPtr best_class(Oid type, const std::function<bool(const FormData_pg_opclass&)>& serves) {
  algebra::IndexSupport support;
  std::optional<std::tuple<bool, bool, size_t, std::string>> best;
  type = pg::call(getBaseType, type);
  for (size_t i = 0; i < kSearchMethods.size(); ++i) {
    for (const FormData_pg_opclass& own : cached_rows<FormData_pg_opclass>(CLAAMNAMENSP, kSearchMethods[i].first)) {
      if (!serves(own) || !pg::call(IsBinaryCoercible, type, own.opcintype)) continue;
      support.families.insert(own.opcfamily);
      const bool is_default = own.opcdefault && pg::call(GetDefaultOpClass, type, own.opcmethod) == own.oid;
      // The default class of intarray rejects long and sparse arrays.
      const bool is_frail = own.opcmethod == GIST_AM_OID && pg::call(get_element_type, type) != InvalidOid;
      const std::tuple rank{!built_in(own.oid), is_frail || !own.opcdefault, i, std::string(NameStr(own.opcname))};
      if (best && *best < rank) continue;
      best = rank;
      support.method = kSearchMethods[i].second;
      support.operator_class = is_default ? "" : pg::qualify(own.opcnamespace, NameStr(own.opcname));
      support.always_fits = always_fits(own, type);
    }
  }
  return best ? std::make_shared<const algebra::IndexSupport>(std::move(support)) : nullptr;
}

}  // namespace

IndexSupportPtr index_support_for_operator(Oid op, Oid type) {
  // btree_gist serves <>, but by reading nearly all of the index.
  if (op == InvalidOid || pg::call(get_oprrest, op) == F_NEQSEL) return nullptr;
  const std::set<Oid> families = search_families(op);
  const Oid element = pg::call(get_base_element_type, type);
  if (families.empty() ||
      (element != InvalidOid && pg::call(lookup_type_cache, element, TYPECACHE_CMP_PROC)->cmp_proc == InvalidOid))
    return nullptr;
  IndexSupportPtr found =
      best_class(type, [&](const FormData_pg_opclass& own) { return families.contains(own.opcfamily); });
  if (!found || !built_in(op) || std::ranges::any_of(found->families, built_in)) return found;
  algebra::IndexSupport borrowed = *found;
  borrowed.borrowed = true;
  return std::make_shared<const algebra::IndexSupport>(std::move(borrowed));
}

IndexSupportPtr index_support_for_function(Oid function, Oid type) {
  if (!is_index_function(function)) return nullptr;
  return best_class(type, [](const FormData_pg_opclass& own) { return own.opcdefault; });
}

int btree_strategy(Oid op, Oid type) {
  const Oid family = pg::call(lookup_type_cache, type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
  return family != InvalidOid ? pg::call(get_op_opfamily_strategy, op, family) : 0;
}

bool is_index_operator(Oid op) {
  const auto is_member = [&](Oid own) {
    return own != InvalidOid &&
           std::ranges::any_of(search_families(own), [&](Oid family) { return built_in(family) || !built_in(op); });
  };
  return is_member(op) || is_member(pg::call(get_commutator, op));
}

// A support function cannot be asked without a planner and an index, so PostGIS's is known by its name. The
// three-dimensional functions need another operator class than the default.
bool is_index_function(Oid function) {
  const Oid support = built_in(function) ? InvalidOid : pg::call(get_func_support, function);
  return support != InvalidOid && std::string_view(pg::call(get_func_name, support)) == "postgis_index_supportfn" &&
         !std::string_view(pg::call(get_func_name, function)).starts_with("st_3d");
}

}  // namespace ivm::frontend
