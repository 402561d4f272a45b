#include "changeset/tuple_format.hpp"

namespace ivm::changeset {
namespace {

// Which settings the text of a type depends on. We fix no more of them than necessary: changing settings takes time,
// and the search path also affects the functions that a domain's constraint calls.
enum Dependence : size_t { kNothing, kFormats, kSearchPath };

Dependence dependence_of(Oid type) {
  pg::call(check_stack_depth);
  type = pg::call(getBaseType, type);
  switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case NUMERICOID:
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
    case UUIDOID:
    case JSONOID:
    case JSONBOID:
      return kNothing;
    case REGCLASSOID:
    case REGCOLLATIONOID:
    case REGCONFIGOID:
    case REGDICTIONARYOID:
    case REGOPEROID:
    case REGOPERATOROID:
    case REGPROCOID:
    case REGPROCEDUREOID:
    case REGTYPEOID:
      return kSearchPath;
    default:
      break;
  }
  Dependence result = kFormats;
  for (const auto inner_type : {get_element_type, get_range_subtype, get_multirange_range}) {
    if (const Oid inner = pg::call(inner_type, type)) result = std::max(result, dependence_of(inner));
  }
  if (pg::call(get_typtype, type) == TYPTYPE_COMPOSITE) {
    const TupleDesc fields = pg::call(lookup_rowtype_tupdesc_copy, type, -1);
    for (int i = 0; i < fields->natts; ++i) {
      const FormData_pg_attribute& field = *TupleDescAttr(fields, i);
      if (!field.attisdropped) result = std::max(result, dependence_of(field.atttypid));
    }
  }
  return result;
}

const pg::Settings& settings_for(Dependence dependence) {
  static const std::array<pg::Settings, 3> all = [] {
    pg::Settings everything = pg::portable_settings();
    everything.insert({{"TimeZone", "UTC"}, {"bytea_output", "hex"}});
    pg::Settings formats = everything;
    formats.erase("search_path");
    return std::array{pg::Settings(), formats, everything};
  }();
  return all.at(dependence);
}

}  // namespace

TupleFormat::TupleFormat(TupleDesc descriptor) : functions_(pg::allocate<Functions>(descriptor->natts)) {
  int* positions = pg::allocate<int>(descriptor->natts);
  size_t count = 0;
  Dependence dependence = kNothing;
  for (int i = 0; i < descriptor->natts; ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(descriptor, i);
    if (column.attisdropped || column.attgenerated != '\0') continue;
    positions[count++] = i;
    dependence = std::max(dependence, dependence_of(column.atttypid));
    pg::call([&] {
      Oid function = InvalidOid;
      bool varlena = false;
      getTypeInputInfo(column.atttypid, &function, &functions_[i].parameter);
      fmgr_info(function, &functions_[i].input);
      getTypeOutputInfo(column.atttypid, &function, &varlena);
      fmgr_info(function, &functions_[i].output);
      functions_[i].typmod = column.atttypmod;
    });
  }
  columns_ = {positions, count};
  settings_ = &settings_for(dependence);
  if (descriptor->tdtypeid == RECORDOID) return;
  std::sort(columns_.begin(), columns_.end(), [&](int a, int b) {
    return strcmp(NameStr(TupleDescAttr(descriptor, a)->attname), NameStr(TupleDescAttr(descriptor, b)->attname)) < 0;
  });
}

std::string TupleFormat::print(rows::Row row) const {
  std::string tuple;
  for (const int i : columns_) {
    append_field(tuple, row.nulls[i] ? Field() : pg::call(OutputFunctionCall, &functions_[i].output, row.values[i]));
  }
  return tuple;
}

rows::Value TupleFormat::parse(int position, Field field) const {
  Functions& own = functions_[position];
  char* text = field ? const_cast<char*>(field->data()) : nullptr;
  return {pg::call(InputFunctionCall, &own.input, text, own.parameter, own.typmod), !field};
}

std::string heading_of(Oid table, TupleDesc descriptor, const TupleFormat& format) {
  Heading heading{
      pg::call(get_namespace_name_or_temp, pg::call(get_rel_namespace, table)), pg::call(get_rel_name, table), {}};
  for (const int i : format.columns()) heading.columns.emplace_back(NameStr(TupleDescAttr(descriptor, i)->attname));
  return heading.pack();
}

}  // namespace ivm::changeset
