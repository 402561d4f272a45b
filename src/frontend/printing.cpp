// Checks the values that a definition converts to or from text. The text must not depend on the catalogs, as that of a
// regclass does: renaming the table would change the view's rows without any write.
#include "frontend/context.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

bool names_catalog_object(Oid type) {
  switch (type) {
    case REGPROCOID:
    case REGPROCEDUREOID:
    case REGOPEROID:
    case REGOPERATOROID:
    case REGCLASSOID:
    case REGCOLLATIONOID:
    case REGTYPEOID:
    case REGROLEOID:
    case REGNAMESPACEOID:
    case REGCONFIGOID:
    case REGDICTIONARYOID:
    case ACLITEMOID:
      return true;
    default:
      return false;
  }
}

void add_operand_types(Node* node, std::vector<Oid>& types) {
  pg::any_child(node, [&](Node* child) {
    IsA(child, List) ? add_operand_types(child, types) : types.push_back(pg::call(exprType, child));
    return false;
  });
}

Oid io_function(Oid type, IOFuncSelector which) {
  return pg::call([&] {
    int16 length = 0;
    bool by_value = false;
    char alignment = 0, delimiter = 0;
    Oid parameter = InvalidOid, function = InvalidOid;
    get_type_io_data(type, which, &length, &by_value, &alignment, &delimiter, &parameter, &function);
    return function;
  });
}

}  // namespace

void Context::admit_text_form(Oid type, IOFuncSelector direction) {
  definition.settings = true;
  if (names_catalog_object(type)) {
    note_refusal("the text form of type " + type_label(type) + ", which changes when an object is renamed",
                 "Keep the value unconverted in the view, and convert it in the query that reads the view.");
  }
  const Oid function = io_function(type, direction);
  if (!built_in(function)) admit_indirect("the text form of type " + type_label(type), {function});
}

void Context::admit_printing(Oid type) {
  for (const Oid part : pg::types_within(type)) {
    if (!printed_.insert(part).second) continue;
    admit_text_form(part, IOFunc_output);
    if (part != RECORDOID) continue;
    for (const Oid field : record_fields_) admit_printing(field);
  }
}

void Context::admit_parsing(Oid type) {
  for (const Oid part : pg::types_within(type)) {
    // `to_tsvector(language::regconfig, body)` is common, and a rename makes it fail instead of changing its result.
    if (part == REGCONFIGOID || part == REGDICTIONARYOID) {
      definition.settings = true;
    } else {
      admit_text_form(part, IOFunc_input);
      admit_domain(part);
    }
  }
}

// The type `record` does not say what its fields are. So if the definition prints any record, the fields of every
// record that it builds are treated as printed.
void Context::note_record_field(Oid type) {
  if (record_fields_.insert(type).second && printed_.contains(RECORDOID)) admit_printing(type);
}

void Context::admit_conversions(Node* call) {
  std::vector<Oid> types;
  if (const Aggref* aggregate = IVM_AS(Aggref, call)) {
    types = pg::oids(aggregate->aggargtypes);
  } else {
    add_operand_types(call, types);
  }
  for (const Oid type : types) admit_printing(type);
  admit_parsing(pg::call(exprType, call));
  // The JSON functions convert a user-defined type with its cast to json, if it has one.
  const Oid result = pg::call(exprType, call);
  if (result != JSONOID && result != JSONBOID) return;
  for (const Oid type : std::set<Oid>(printed_)) {
    Oid cast = InvalidOid;
    if (!built_in(type) &&
        pg::call(find_coercion_pathway, Oid{JSONOID}, type, COERCION_EXPLICIT, &cast) == COERCION_PATH_FUNC)
      admit_indirect("the cast from " + type_label(type) + " to json", {cast});
  }
}

}  // namespace ivm::frontend
