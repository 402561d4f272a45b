#include "online/names.hpp"

#include "catalog/registry.hpp"
#include "catalog/twins.hpp"

namespace ivm::online {

void note_names(Oid view, Names& names) {
  const std::string twin = catalog::twin_name(view);
  names['"' + twin + '"'] = pg::relation_label(view);
  for (const Oid schema : {pg::call(get_rel_namespace, view), catalog::own_schema()})
    names[pg::qualify(schema, twin)] = pg::relation_sql(view);
}

void reword(ErrorData& error, const Names& names) {
  for (char** text : {&error.message, &error.detail, &error.hint, &error.context}) {
    if (*text == nullptr) continue;
    std::string reworded = *text;
    // A qualified name may contain a quoted one, and sorts after it.
    for (auto name = names.rbegin(); name != names.rend(); ++name) {
      for (size_t at = 0; (at = reworded.find(name->first, at)) != std::string::npos; at += name->second.size())
        reworded.replace(at, name->first.size(), name->second);
    }
    *text = pg::call(MemoryContextStrdup, GetMemoryChunkContext(&error), reworded.c_str());
  }
}

}  // namespace ivm::online
