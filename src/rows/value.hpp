// Hashes, compares and serialises values of any type. A value's *image* is its bytes, without compression or TOAST
// pointers. Hashes and images are stored, so read docs/formats.md before you change either.
#pragma once

#include "pg/memory.hpp"

namespace ivm::rows {

struct Value {
  Datum datum = 0;
  bool null = true;
};

// Two values can be the same by the type's equality, as in GROUP BY, or by their binary image: 1.0 is not 1.00.
enum class Sameness { kEquality, kImage };

// The operations on the values of one type. A Datum that is passed to them must not be NULL.
class Codec {
 public:
  Codec(Oid type, int32 typmod, Oid collation);

  uint64 hash(Datum value, Sameness sameness) const {
    // An integer hashes alike in every width, so that joins across widths work.
    if (integer_) return mix(number(value));
    return sameness == Sameness::kImage ? hash_image(value) : hash_equality(value);
  }
  bool same(Datum a, Datum b, Sameness sameness) const {
    if (ordinal_) return number(a) == number(b);
    return sameness == Sameness::kImage || exact_ ? same_image(a, b) : same_equality(a, b);
  }
  // Whether both point to the same TOASTed value, which shows that they are the same without fetching it.
  bool is_same_pointer(Datum a, Datum b) const;
  int compare(Datum a, Datum b) const;
  // An abbreviated sort key: if those of two values differ, `compare` orders the values the same way.
  int64 abbreviate(Datum value) const { return ordinal_ ? number(value) : 0; }
  // Compares in an order that every session agrees on, even if the type has no B-tree order. NULL comes last.
  int order(Value a, Value b) const;

  // Whether equal values always have the same image.
  bool exact() const { return exact_; }
  // Whether release 0.1, which asked the server, may have had the other answer.
  bool exactness_was_unsettled() const;
  // Whether the type is `record` or `record[]`, whose values refer to a row type that only this session knows.
  bool anonymous() const { return type_ == RECORDOID || type_ == RECORDARRAYOID; }
  // The number of bytes that a value points to, or 0 if it is passed by value. An expanded value is replaced with a
  // flat copy.
  size_t size(Datum& value) const {
    if (by_value_) return 0;
    if (length_ != -1) return length_ > 0 ? length_ : strlen(DatumGetCString(value)) + 1;
    if (VARATT_IS_EXTERNAL_EXPANDED(DatumGetPointer(value))) value = copy(value);
    return VARSIZE_ANY(DatumGetPointer(value));
  }
  bool is_varlena() const { return length_ == -1; }
  bool by_value() const { return by_value_; }
  Datum copy(Datum value) const { return by_value_ ? value : pg::call(datumCopy, value, false, length_); }

  // Appends a value's image. It is free of compression, and means the same in every session.
  void write(Value value, std::string& out) const { write(value, out, Form::kImage); }
  // Like write(), but a value of an extension's type is given as text, since its bytes may be partly uninitialised (see
  // may_be_padded). The result cannot be read back, and different values may print alike.
  void print(Value value, std::string& out) const { write(value, out, Form::kPrinted); }
  // Takes an image off the front of `in`.
  Value read(std::string_view& in) const;

  static uint64 mix(uint64 bits) {
    bits = (bits ^ (bits >> 32U)) * 0xd6e8feb86659fd93ULL;
    bits = (bits ^ (bits >> 32U)) * 0xd6e8feb86659fd93ULL;
    return bits ^ (bits >> 32U);
  }
  // Folds one more column's hash into a row's. A NULL counts as 1.
  static uint64 combine(uint64 row, uint64 column) { return mix(row + 0x9e3779b97f4a7c15ULL) + column; }
  // The hash of a row of `width` values, where `column(i)` gives a codec and a value. It keeps rows together that
  // share their first value, and keeps the order of one or two leading integers, dates or times. Rows that change
  // together then tend to be on the same pages. Indexes store this hash, so it must not change.
  template <class Column>
  static uint64 hash_row(size_t width, Sameness sameness, const Column& column) {
    constexpr uint64 kNull = 0xffffffff9e3779b9ULL, kStride = 0x19e3779b1ULL;
    const auto hash_at = [&](size_t i) -> uint64 {
      const auto [codec, value] = column(i);
      return value.null ? kNull : codec->ordinal_ ? codec->number(value.datum) : codec->hash(value.datum, sameness);
    };
    if (width < 2) return width == 1 ? hash_at(0) : 0;
    if (width == 2 && column(1).first->ordinal_) return hash_at(0) * kStride + hash_at(1);
    uint64 rest = 0;
    for (size_t i = 1; i < width; ++i) rest = combine(rest, hash_at(i));
    return hash_at(0) * kStride + (mix(rest) >> 32U);
  }

 private:
  enum class Form { kImage, kPrinted };

  int64 number(Datum value) const {
    return length_ == 8 ? DatumGetInt64(value) : length_ == 4 ? DatumGetInt32(value) : DatumGetInt16(value);
  }
  uint64 hash_image(Datum value) const;
  uint64 hash_equality(Datum value) const;
  bool same_image(Datum a, Datum b) const;
  bool same_equality(Datum a, Datum b) const;
  std::string_view bytes(const Datum& value) const;
  void write(Value value, std::string& out, Form form) const;
  void write_record(Datum value, std::string& out, Form form) const;
  void write_array(Datum value, std::string& out, Form form) const;
  Datum read_record(std::string_view& in) const;
  Datum read_array(std::string_view& in) const;

  Oid type_, collation_;
  Oid element_ = InvalidOid;  // the element type, if this is an array of records
  int16 length_ = 0;
  bool by_value_ = false, integer_ = false;
  bool ordinal_ = false;  // an integer, date, time or timestamp, which compares as a machine integer
  bool record_ = false, exact_ = false;
  TypeCacheEntry* cache_;
};

// Whether a function that returns this type may leave bytes of its result uninitialised, as PostGIS does in a box2d.
// We assume so if the type is, or contains, an extension's type that has a fixed length or no equality operator.
bool may_be_padded(Oid type);
// Whether a value is short enough that eight of them fit a B-tree entry. Indexes rely on it, so it can never change.
bool is_short(const Codec& codec, Value value);
uint64 hash_of(std::string_view bytes);
// Whether a value is a pointer to data outside its row, and the data in its place.
inline bool is_external(const Codec& codec, Value value) {
  return !value.null && codec.is_varlena() && VARATT_IS_EXTERNAL(DatumGetPointer(value.datum));
}
inline Value fetched(Value value) {
  auto* pointer = reinterpret_cast<varlena*>(DatumGetPointer(value.datum));
  return {PointerGetDatum(pg::call(detoast_external_attr, pointer)), false};
}

// append() adds a fixed-size field to a byte string. take() removes one from the front, or raises an error if the
// string is too short.
template <class T>
void append(std::string& out, const T& field) {
  out.append(reinterpret_cast<const char*>(&field), sizeof field);
}
[[noreturn]] void report_cut_short();
inline std::string_view take(std::string_view& in, size_t size) {
  if (in.size() < size) report_cut_short();
  const std::string_view front(in.data(), size);
  in.remove_prefix(size);
  return front;
}
template <class T>
T take(std::string_view& in) {
  T field;
  memcpy(&field, take(in, sizeof field).data(), sizeof field);
  return field;
}

// The contents of a bytea or text, and the reverse.
std::string_view contents(Datum value);
Datum make_bytes(std::string_view bytes);

}  // namespace ivm::rows
