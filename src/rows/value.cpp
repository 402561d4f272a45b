#include "rows/value.hpp"

#include "pg/catalog.hpp"

extern "C" {
#include "pg/integers.hpp"
#include "utils/float.h"
}

namespace ivm::rows {
namespace {

constexpr const char* kRefreshHint = "Rebuild the view with REFRESH MATERIALIZED VIEW.";

struct Fields {
  TupleDesc columns;
  Datum* values;
  bool* nulls;
};

Fields fields_of(Datum record) {
  return pg::call([&] {
    HeapTupleData tuple = {};
    tuple.t_data = DatumGetHeapTupleHeader(record);
    tuple.t_len = HeapTupleHeaderGetDatumLength(tuple.t_data);
    TupleDesc columns =
        lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(tuple.t_data), HeapTupleHeaderGetTypMod(tuple.t_data));
    const Fields fields{columns, static_cast<Datum*>(palloc(sizeof(Datum) * columns->natts)),
                        static_cast<bool*>(palloc(columns->natts))};
    heap_deform_tuple(&tuple, columns, fields.values, fields.nulls);
    return fields;
  });
}

Codec codec_of(const FormData_pg_attribute& column) { return {column.atttypid, column.atttypmod, column.attcollation}; }

struct Elements {
  ArrayType* array;
  Datum* values;
  bool* nulls;
  int count;
};

Elements elements_of(Datum value) {
  return pg::call([&] {
    Elements result{DatumGetArrayTypeP(value), nullptr, nullptr, 0};
    deconstruct_array(result.array, ARR_ELEMTYPE(result.array), -1, false, TYPALIGN_DOUBLE, &result.values,
                      &result.nulls, &result.count);
    return result;
  });
}

// The B-tree support function that tells whether the type's equal values have equal images, if it has one.
Oid equal_image_test(const TypeCacheEntry& type) {
  if (type.btree_opf == InvalidOid) return InvalidOid;
  return pg::call(get_opfamily_proc, type.btree_opf, type.btree_opintype, type.btree_opintype,
                  int16{BTEQUALIMAGE_PROC});
}

// The state of a group depends on the answer, and minor releases of the server have changed theirs for two types.
bool has_equal_images(const TypeCacheEntry& type, int32 typmod, Oid collation) {
  if (type.type_id == NUMERICOID) return typmod >= 0;
  if (type.type_id == BPCHAROID)
    return typmod >= 0 && (collation == InvalidOid || pg::call(get_collation_isdeterministic, collation));
  const Oid test = type.type_id != INTERVALOID ? equal_image_test(type) : InvalidOid;
  const Oid any = collation != InvalidOid ? collation : C_COLLATION_OID;
  return test != InvalidOid &&
         DatumGetBool(pg::call(OidFunctionCall1Coll, test, any, ObjectIdGetDatum(type.btree_opintype)));
}

// Whether the type, or its element type, is an extension's base type that is passed by reference.
bool has_extension_layout(Oid type) {
  return type >= FirstNormalObjectId && pg::call([&] {
           const Oid element = get_element_type(type), own = getBaseType(element != InvalidOid ? element : type);
           return own >= FirstNormalObjectId && get_typtype(own) == TYPTYPE_BASE && !get_typbyval(own) &&
                  !type_is_array(own);
         });
}

std::string_view text_of(Oid type, Datum value) {
  const pg::Override<int> exactly(extra_float_digits, 1);
  return pg::call([&] {
    Oid function = InvalidOid;
    bool varies = false;
    getTypeOutputInfo(type, &function, &varies);
    return OidOutputFunctionCall(function, value);
  });
}

}  // namespace

bool may_be_padded(Oid type) {
  if (type < FirstNormalObjectId) return false;
  const std::set<Oid> types = pg::types_within(type);
  return std::any_of(types.begin(), types.end(), [](Oid own) {
    if (!has_extension_layout(own) || pg::call(get_element_type, own) != InvalidOid) return false;
    const TypeCacheEntry* entry = pg::call(lookup_type_cache, own, TYPECACHE_EQ_OPR);
    return entry->typlen > 0 || entry->eq_opr == InvalidOid;
  });
}

bool is_short(const Codec& codec, Value value) {
  constexpr size_t kMostBytes = 300;
  return value.null || !codec.is_varlena() || pg::call(toast_raw_datum_size, value.datum) <= kMostBytes;
}

uint64 hash_of(std::string_view bytes) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()), 0);
}

void report_cut_short() { pg::raise(ERRCODE_DATA_CORRUPTED, "stored state is cut short", kRefreshHint); }

std::string_view contents(Datum value) {
  auto* packed = reinterpret_cast<varlena*>(DatumGetPointer(value));
  if (VARATT_IS_COMPRESSED(packed) || VARATT_IS_EXTERNAL(packed)) packed = pg::call(pg_detoast_datum_packed, packed);
  return {VARDATA_ANY(packed), VARSIZE_ANY_EXHDR(packed)};
}

Datum make_bytes(std::string_view bytes) {
  return PointerGetDatum(pg::call(cstring_to_text_with_len, bytes.data(), static_cast<int>(bytes.size())));
}

Codec::Codec(Oid type, int32 typmod, Oid collation)
    : type_(pg::call(getBaseTypeAndTypmod, type, &typmod)),
      collation_(collation),
      cache_(pg::call(lookup_type_cache, type_, TYPECACHE_BTREE_OPFAMILY)) {
  length_ = cache_->typlen;
  by_value_ = cache_->typbyval;
  integer_ = pg::is_integer(type_);
  ordinal_ = integer_ || type_ == DATEOID || type_ == TIMEOID || type_ == TIMESTAMPOID || type_ == TIMESTAMPTZOID;
  record_ = pg::call(type_is_rowtype, type_);
  const Oid element = length_ == -1 ? pg::call(get_element_type, type_) : InvalidOid;
  if (element != InvalidOid && pg::call(type_is_rowtype, element)) element_ = element;
  exact_ = integer_ || has_equal_images(*cache_, typmod, collation);
}

bool Codec::exactness_was_unsettled() const {
  return type_ == BPCHAROID ? exact_ : type_ == INTERVALOID && equal_image_test(*cache_) != InvalidOid;
}

std::string_view Codec::bytes(const Datum& value) const {
  if (length_ == -1) return contents(value);
  if (length_ == -2 || type_ == NAMEOID) return DatumGetCString(value);
  if (!by_value_) return {DatumGetPointer(value), static_cast<size_t>(length_)};
  const size_t skipped = std::endian::native == std::endian::big ? sizeof value - length_ : 0;
  return {reinterpret_cast<const char*>(&value) + skipped, static_cast<size_t>(length_)};
}

uint64 Codec::hash_image(Datum value) const {
  std::string flat;
  if (record_ || element_ != InvalidOid) write({value, false}, flat);
  return hash_of(flat.empty() ? bytes(value) : flat);
}

bool Codec::is_same_pointer(Datum a, Datum b) const {
  if (length_ != -1) return false;
  const char *first = DatumGetPointer(a), *second = DatumGetPointer(b);
  return VARATT_IS_EXTERNAL_ONDISK(first) && VARATT_IS_EXTERNAL_ONDISK(second) &&
         memcmp(first, second, VARSIZE_EXTERNAL(first)) == 0;
}

bool Codec::same_image(Datum a, Datum b) const {
  if (is_same_pointer(a, b)) return true;
  if (!record_ && element_ == InvalidOid) return bytes(a) == bytes(b);
  std::string first, second;
  write({a, false}, first);
  write({b, false}, second);
  return first == second;
}

uint64 Codec::hash_equality(Datum value) const {
  uint64 result = 0;
  if (record_) {
    const Fields fields = fields_of(value);
    for (int i = 0; i < fields.columns->natts; ++i) {
      // Attributes added later read as NULL, and must not change the hash.
      if (fields.nulls[i] || TupleDescAttr(fields.columns, i)->attisdropped) continue;
      result = combine(result, codec_of(*TupleDescAttr(fields.columns, i)).hash(fields.values[i], Sameness::kEquality));
    }
    return result;
  }
  if (element_ != InvalidOid) {
    const Elements elements = elements_of(value);
    const Codec codec(element_, -1, collation_);
    for (int i = 0; i < elements.count; ++i)
      result = combine(result, elements.nulls[i] ? 1 : codec.hash_equality(elements.values[i]));
    return result;
  }
  if (cache_->hash_extended_proc_finfo.fn_oid == InvalidOid) {
    pg::call(lookup_type_cache, type_, TYPECACHE_HASH_EXTENDED_PROC_FINFO | TYPECACHE_HASH_PROC_FINFO);
  }
  const Oid collation = collation_ != InvalidOid ? collation_ : C_COLLATION_OID;
  if (cache_->hash_extended_proc_finfo.fn_oid != InvalidOid) {
    return DatumGetUInt64(pg::call(FunctionCall2Coll, &cache_->hash_extended_proc_finfo, collation, value, Datum{0}));
  }
  if (cache_->hash_proc_finfo.fn_oid != InvalidOid) {
    return mix(DatumGetUInt32(pg::call(FunctionCall1Coll, &cache_->hash_proc_finfo, collation, value)));
  }
  // The type has no hash function. Its image serves if equal values have equal images. Otherwise all its values share
  // one hash, which is slow but correct.
  return exact_ || type_ == BITOID || type_ == VARBITOID || type_ == TSVECTOROID ? hash_image(value) : 0;
}

bool Codec::same_equality(Datum a, Datum b) const {
  if (cache_->eq_opr_finfo.fn_oid == InvalidOid) pg::call(lookup_type_cache, type_, TYPECACHE_EQ_OPR_FINFO);
  if (cache_->eq_opr_finfo.fn_oid == InvalidOid) return same_image(a, b);
  return DatumGetBool(pg::call(FunctionCall2Coll, &cache_->eq_opr_finfo, collation_, a, b));
}

int Codec::compare(Datum a, Datum b) const {
  if (cache_->cmp_proc_finfo.fn_oid == InvalidOid) pg::call(lookup_type_cache, type_, TYPECACHE_CMP_PROC_FINFO);
  return DatumGetInt32(pg::call(FunctionCall2Coll, &cache_->cmp_proc_finfo, collation_, a, b));
}

int Codec::order(Value a, Value b) const {
  if (a.null || b.null) return static_cast<int>(a.null) - static_cast<int>(b.null);
  if (pg::call(lookup_type_cache, type_, TYPECACHE_CMP_PROC)->cmp_proc != InvalidOid) return compare(a.datum, b.datum);
  if (same(a.datum, b.datum, Sameness::kEquality)) return 0;
  std::string first, second;
  write(a, first);
  write(b, second);
  return first.compare(second);
}

void Codec::write(Value value, std::string& out, Form form) const {
  pg::call(check_stack_depth);
  append(out, value.null);
  if (value.null) return;
  if (record_) return write_record(value.datum, out, form);
  if (element_ != InvalidOid) return write_array(value.datum, out, form);
  const std::string_view image =
      form == Form::kPrinted && has_extension_layout(type_) ? text_of(type_, value.datum) : bytes(value.datum);
  append(out, static_cast<uint32>(image.size()));
  out += image;
}

Value Codec::read(std::string_view& in) const {
  if (take<bool>(in)) return {};
  if (record_) return {read_record(in), false};
  if (element_ != InvalidOid) return {read_array(in), false};
  const std::string_view image = take(in, take<uint32>(in));
  if (length_ == -1) return {make_bytes(image), false};
  char* buffer = pg::allocate<char>(std::max<size_t>(image.size(), std::max<int16>(length_, 0)) + 1);
  memcpy(buffer, image.data(), image.size());
  return {pg::call([&] { return fetch_att(buffer, by_value_, length_); }), false};
}

// An anonymous record's type is a number that only this session knows, so each field's type and name are written.
void Codec::write_record(Datum value, std::string& out, Form form) const {
  const Fields fields = fields_of(value);
  append(out, fields.columns->tdtypeid);
  append(out, fields.columns->natts);
  for (int i = 0; i < fields.columns->natts; ++i) {
    const FormData_pg_attribute& column = *TupleDescAttr(fields.columns, i);
    if (fields.columns->tdtypeid == RECORDOID) {
      append(out, column.atttypid);
      append(out, column.attcollation);
      append(out, static_cast<uint8>(strlen(NameStr(column.attname))));
      out += NameStr(column.attname);
    }
    if (!column.attisdropped) codec_of(column).write({fields.values[i], fields.nulls[i]}, out, form);
  }
}

Datum Codec::read_record(std::string_view& in) const {
  const Oid type = take<Oid>(in);
  const int count = take<int>(in);
  TupleDesc columns =
      type == RECORDOID ? pg::call(CreateTemplateTupleDesc, count) : pg::call(lookup_rowtype_tupdesc_copy, type, -1);
  if (columns->natts != count) {
    pg::raise(ERRCODE_DATA_CORRUPTED,
              std::string("the columns of type ") + pg::call(format_type_be, type) +
                  " have changed since a value of it was stored",
              kRefreshHint);
  }
  auto* values = pg::allocate<Datum>(count);
  auto* nulls = pg::allocate<bool>(count);
  for (int i = 0; i < count; ++i) {
    if (type == RECORDOID) {
      const Oid field = take<Oid>(in), collation = take<Oid>(in);
      const std::string name(take(in, take<uint8>(in)));
      pg::call(TupleDescInitEntry, columns, static_cast<AttrNumber>(i + 1), name.c_str(), field, -1, 0);
      pg::call(TupleDescInitEntryCollation, columns, static_cast<AttrNumber>(i + 1), collation);
    }
    const FormData_pg_attribute& column = *TupleDescAttr(columns, i);
    const Value field = column.attisdropped ? Value() : codec_of(column).read(in);
    values[i] = field.datum;
    nulls[i] = field.null;
  }
  return pg::call([&] { return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(columns), values, nulls)); });
}

void Codec::write_array(Datum value, std::string& out, Form form) const {
  const Elements elements = elements_of(value);
  append(out, ARR_NDIM(elements.array));
  for (int i = 0; i < ARR_NDIM(elements.array); ++i) {
    append(out, ARR_DIMS(elements.array)[i]);
    append(out, ARR_LBOUND(elements.array)[i]);
  }
  const Codec codec(element_, -1, collation_);
  for (int i = 0; i < elements.count; ++i) codec.write({elements.values[i], elements.nulls[i]}, out, form);
}

Datum Codec::read_array(std::string_view& in) const {
  std::array<int, MAXDIM> sizes{}, bounds{};
  const int dimensions = take<int>(in);
  for (int i = 0; i < dimensions; ++i) {
    sizes.at(i) = take<int>(in);
    bounds.at(i) = take<int>(in);
  }
  const int count = pg::call(ArrayGetNItems, dimensions, sizes.data());
  auto* values = pg::allocate<Datum>(count);
  auto* nulls = pg::allocate<bool>(count);
  const Codec codec(element_, -1, collation_);
  for (int i = 0; i < count; ++i) {
    const Value element = codec.read(in);
    values[i] = element.datum;
    nulls[i] = element.null;
  }
  return PointerGetDatum(pg::call(construct_md_array, values, nulls, dimensions, sizes.data(), bounds.data(), element_,
                                  -1, false, TYPALIGN_DOUBLE));
}

}  // namespace ivm::rows
