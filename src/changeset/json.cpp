// The casts between ivm.delta and jsonb, and ivm.atoms. As jsonb, a delta is an array of atoms:
//
//   [{"sign": "+", "schema": "public", "table": "orders", "tuple": {"part": "frame", "note": null}}]
#include "changeset/text.hpp"

extern "C" {
#include "utils/jsonb.h"
}

namespace ivm::changeset {
namespace {

constexpr const char* kJsonHint =
    R"(A delta is written like [{"sign": "+", "schema": "public", "table": "orders", "tuple": {"id": 1}}].)";

class JsonBuilder {
 public:
  void mark(JsonbIteratorToken token) { last_ = pg::call(pushJsonbValue, &state_, token, nullptr); }

  // The texts must last until finish().
  void member(std::string_view key, Field value) {
    push(WJB_KEY, key);
    push(WJB_VALUE, value);
  }

  void tuple(const Heading& heading, std::string_view fields) {
    mark(WJB_BEGIN_OBJECT);
    for (const std::string_view column : heading.columns) member(column, take_field(fields));
    mark(WJB_END_OBJECT);
  }

  void atom(const Atom& atom) {
    const Heading heading = Heading::unpack(atom.heading);
    mark(WJB_BEGIN_OBJECT);
    member("sign", atom.sign == Sign::kPlus ? "+" : "-");
    member("schema", heading.schema);
    member("table", heading.table);
    push(WJB_KEY, "tuple");
    tuple(heading, atom.tuple);
    mark(WJB_END_OBJECT);
  }

  Datum finish() const { return PointerGetDatum(pg::call(JsonbValueToJsonb, last_)); }

 private:
  void push(JsonbIteratorToken token, Field text) {
    JsonbValue value{};
    value.type = text ? jbvString : jbvNull;
    if (text) value.val.string = {static_cast<int>(text->size()), const_cast<char*>(text->data())};
    pg::call(pushJsonbValue, &state_, token, &value);
  }

  JsonbParseState* state_ = nullptr;
  JsonbValue* last_ = nullptr;
};

std::string_view string_of(const JsonbValue& value) {
  return {value.val.string.val, static_cast<size_t>(value.val.string.len)};
}

bool is_object(const JsonbValue& value) {
  return value.type == jbvBinary && JsonContainerIsObject(value.val.binary.data);
}

// Reads one element of the array as an atom.
class JsonAtom {
 public:
  JsonAtom(const JsonbValue& element, uint32 index) : element_(element), index_(index) {}

  void write(Writer& writer) const {
    if (!is_object(element_) || JsonContainerSize(element_.val.binary.data) != 4)
      fail(R"(expected an object with "sign", "schema", "table" and "tuple")");
    const JsonbValue sign = member("sign"), tuple = member("tuple");
    if (sign.type != jbvString || (string_of(sign) != "+" && string_of(sign) != "-"))
      fail(R"("sign" must be "+" or "-")");
    if (!is_object(tuple)) fail("\"tuple\" must be an object");
    std::vector<std::pair<std::string, std::optional<std::string>>> columns;
    JsonbIterator* members = pg::call(JsonbIteratorInit, tuple.val.binary.data);
    JsonbValue item{};
    while (const JsonbIteratorToken token = pg::call(JsonbIteratorNext, &members, &item, true)) {
      if (token == WJB_KEY) columns.emplace_back(name(item, "column"), std::nullopt);
      if (token == WJB_VALUE) columns.back().second = text(item, columns.back().first);
    }
    writer.add(string_of(sign) == "+" ? Sign::kPlus : Sign::kMinus, name(member("schema"), "schema"),
               name(member("table"), "table"), std::move(columns));
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const {
    pg::raise(ERRCODE_INVALID_PARAMETER_VALUE,
              "cannot cast jsonb to ivm.delta at index " + std::to_string(index_) + ": " + problem, kJsonHint);
  }

  JsonbValue member(const std::string& key) const {
    JsonbValue value{};
    if (!pg::call(getKeyJsonValueFromContainer, element_.val.binary.data, key.c_str(), static_cast<int>(key.size()),
                  &value)) {
      fail('"' + key + "\" is missing");
    }
    return value;
  }

  std::string_view name(const JsonbValue& value, const std::string& of) const {
    if (value.type != jbvString || !is_name(string_of(value))) fail("expected the name of a " + of);
    return string_of(value);
  }

  std::optional<std::string> text(const JsonbValue& value, const std::string& column) const {
    if (value.type == jbvNull) return std::nullopt;
    if (value.type == jbvString) return std::string(string_of(value));
    if (value.type == jbvBool) return value.val.boolean ? "t" : "f";
    if (value.type != jbvNumeric)
      fail("the value of column \"" + column + "\" must be a string, a number, a boolean or null");
    return pg::call(OidOutputFunctionCall, Oid{F_NUMERIC_OUT}, NumericGetDatum(value.val.numeric));
  }

  const JsonbValue& element_;
  uint32 index_;
};

}  // namespace
}  // namespace ivm::changeset

using namespace ivm;

IVM_FUNCTION(ivm_delta_to_jsonb) {
  changeset::JsonBuilder json;
  json.mark(WJB_BEGIN_ARRAY);
  for (const changeset::Atom& atom : changeset::atoms_of(PG_GETARG_DATUM(0))) {
    pg::check_interrupts();
    json.atom(atom);
  }
  json.mark(WJB_END_ARRAY);
  return json.finish();
}

IVM_FUNCTION(ivm_delta_from_jsonb) {
  Jsonb* json = pg::call([&] { return PG_GETARG_JSONB_P(0); });
  if (!JB_ROOT_IS_ARRAY(json) || JB_ROOT_IS_SCALAR(json))
    pg::raise(ERRCODE_INVALID_PARAMETER_VALUE, "cannot cast jsonb to ivm.delta: expected an array of atoms",
              changeset::kJsonHint);
  changeset::Writer writer;
  pg::Arena scratch;
  for (uint32 index = 0; index < JB_ROOT_COUNT(json); ++index) {
    const pg::Use per_atom(scratch);
    changeset::JsonAtom(*pg::call(getIthJsonbValueFromContainer, &json->root, index), index).write(writer);
    scratch.reset();
  }
  return changeset::make_delta(changeset::read_atoms(writer.bytes()));
}

IVM_FUNCTION(ivm_atoms) {
  pg::call(InitMaterializedSRF, fcinfo, bits32{0});
  const auto& result = *reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  pg::Arena scratch;
  for (const changeset::Atom& atom : changeset::atoms_of(PG_GETARG_DATUM(0))) {
    pg::check_interrupts();
    const pg::Use per_atom(scratch);
    const changeset::Heading heading = changeset::Heading::unpack(atom.heading);
    changeset::JsonBuilder json;
    json.tuple(heading, atom.tuple);
    std::array values{rows::make_bytes(atom.sign == changeset::Sign::kPlus ? "+" : "-"),
                      rows::make_bytes(changeset::table_text(heading)), json.finish()};
    std::array<bool, 3> nulls{};
    pg::call(tuplestore_putvalues, result.setResult, result.setDesc, values.data(), nulls.data());
    scratch.reset();
  }
  return 0;
}
