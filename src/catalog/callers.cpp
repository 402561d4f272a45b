#include "catalog/callers.hpp"

#include "catalog/dependencies.hpp"
#include "catalog/label.hpp"
#include "catalog/registry.hpp"
#include "frontend/purity.hpp"
#include "pg/catalog.hpp"
#include "rows/value.hpp"

extern "C" {
#include "catalog/pg_cast.h"
#include "catalog/pg_language.h"
#include "catalog/pg_ts_dict.h"
}

namespace ivm::catalog {
namespace {

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& character : result) character = static_cast<char>(pg_ascii_tolower(static_cast<unsigned char>(character)));
  return result;
}

bool has_word(std::string_view text, const std::string& name) {
  const std::string word = lowered(name);
  const auto letter_at = [&](size_t i) {
    return i < text.size() && (isalnum(static_cast<unsigned char>(text[i])) != 0 || text[i] == '_');
  };
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    if (!letter_at(at - 1) && !letter_at(at + word.size())) return true;
  }
  return false;
}

// The body of each user-defined function that is not written in C, followed by its SET clauses, in lower case.
std::map<Oid, std::string> string_bodies() {
  std::map<Oid, std::string> bodies;
  pg::scan_catalog(ProcedureRelationId, ProcedureOidIndexId, {}, [&](HeapTuple tuple, TupleDesc columns) {
    const auto& row = pg::form<FormData_pg_proc>(tuple);
    if (row.oid < FirstNormalObjectId || row.prolang == INTERNALlanguageId || row.prolang == ClanguageId) return;
    for (const int column : {Anum_pg_proc_prosrc, Anum_pg_proc_proconfig}) {
      bool null = false;
      const Datum value = pg::call(heap_getattr, tuple, column, columns, &null);
      if (!null) bodies[row.oid] += lowered(rows::contents(value)) + " ";
    }
  });
  return bodies;
}

// Which calls of a function count.
enum class Calls {
  kAll,
  kByName,  // only those from a string body, which looks the function up by its name
};

// A function whose callers are to be found.
struct Callee {
  Oid function;
  std::set<std::string> schemas;  // a view reaches the function only if its search_path has all of these
  Calls calls = Calls::kAll;
  bool operator<(const Callee& other) const {
    return std::tie(function, schemas, calls) < std::tie(other.function, other.schemas, other.calls);
  }
};

// Walks from the functions to their callers, and on to the views. `calls` restricts only the first step.
std::set<Oid> views_reaching(const std::set<Oid>& functions, Calls calls) {
  std::set<Oid> views;
  if (functions.empty() || all_views().empty()) return views;
  const std::map<Oid, std::string> bodies = string_bodies();

  std::set<Callee> seen;
  for (const Oid function : functions) seen.insert({function, {}, calls});
  for (std::vector<Callee> pending(seen.begin(), seen.end()); !pending.empty();) {
    const Callee current = pending.back();
    const Oid callee = current.function;
    const std::set<std::string>& schemas = current.schemas;
    const bool by_name = current.calls == Calls::kByName;
    pending.pop_back();
    pg::check_interrupts();
    const auto add = [&](const Callee& call) {
      if (seen.insert(call).second) pending.push_back(call);
    };
    for (const Oid view : by_name ? std::set<Oid>() : views_using(ProcedureRelationId, callee)) {
      const std::optional<pg::ClassRow> row = pg::class_row(view);
      if (!row) continue;
      std::string path = lowered(Label::read(view).settings["search_path"]);
      if (has_word(path, "$user")) path += "," + lowered(pg::call(GetUserNameFromId, row->relowner, false));
      if (std::all_of(schemas.begin(), schemas.end(), [&](const std::string& one) { return has_word(path, one); }))
        views.insert(view);
    }
    const auto add_bodies = [&](Oid namespace_oid, const auto& reaches) {
      const char* schema = pg::call(get_namespace_name, namespace_oid);
      for (const auto& [caller, body] : bodies) {
        if (schema == nullptr || !reaches(body)) continue;
        Callee call{caller, schemas};
        if (!has_word(body, schema)) call.schemas.insert(schema);
        add(call);
      }
    };
    const char* name = pg::call(get_func_name, callee);
    if (name == nullptr) continue;
    bool casts = false;
    for (const FormData_pg_depend& row : pg::dependants(ProcedureRelationId, callee)) {
      if (by_name) break;
      if (row.classid == ProcedureRelationId) add({row.objid, schemas});
      casts |= row.classid == CastRelationId;
      const char* symbol = row.classid == OperatorRelationId ? pg::call(get_opname, row.objid) : nullptr;
      if (symbol == nullptr) continue;
      const ObjectAddress address{OperatorRelationId, row.objid, 0};
      add_bodies(pg::call(get_object_namespace, &address),
                 [&](const std::string& body) { return body.find(symbol) != std::string::npos; });
    }
    // An implicit cast leaves no trace in a body, and dynamic SQL may put any name together.
    add_bodies(pg::call(get_func_namespace, callee), [&](const std::string& body) {
      return casts || has_word(body, name) || has_word(body, "execute") || body.find("spi_exec") != std::string::npos;
    });
  }
  return views;
}

}  // namespace

std::set<Oid> views_calling(const std::set<Oid>& functions) { return views_reaching(functions, Calls::kAll); }

std::set<Oid> views_naming(const std::set<Oid>& functions) { return views_reaching(functions, Calls::kByName); }

std::string source_of(Oid function) {
  HeapTuple row = pg::call([&] { return SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)); });
  return row != nullptr ? lowered(pg::function_text(row, Anum_pg_proc_prosrc)) : "";
}

bool mentions(std::string_view source, const std::string& name) {
  if (name.empty()) return false;
  // A quote in a name is doubled in the text.
  if (name.find('"') != std::string::npos) return source.find("\"\"") != std::string::npos;
  if (name == "<>" && source.find("!=") != std::string_view::npos) return true;
  return ispunct(static_cast<unsigned char>(name[0])) != 0 ? source.find(lowered(name)) != std::string_view::npos
                                                           : has_word(source, name);
}

// The server discards all cached plans when pg_operator changes.
void resolve_calls_afresh() {
  pg::call(CacheInvalidateCatalog, OperatorRelationId);
  pg::call(ResetPlanCache);
}

std::set<Oid> views_using_dictionary(Oid dictionary) {
  std::set<Oid> views = views_using(TSDictionaryRelationId, dictionary);
  views.merge(views_calling(frontend::functions_reading(dictionary)));
  for (const FormData_pg_depend& row : pg::dependants(TSDictionaryRelationId, dictionary)) {
    if (row.classid == TSConfigRelationId) views.merge(views_using(TSConfigRelationId, row.objid));
  }
  return views;
}

}  // namespace ivm::catalog
