// The input and output functions of ivm.delta. They read no catalog and no setting, so a delta can be restored from a
// dump whether or not its tables exist.
#include "changeset/text.hpp"

extern "C" {
#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "parser/scansup.h"
}

namespace ivm::changeset {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_plain(char c) { return (c >= 'a' && c <= 'z') || c == '_' || is_digit(c); }

// The length of the decimal number that the text starts with, or 0.
size_t number_length(std::string_view text) {
  const auto digits_end = [&](size_t at) {
    while (at < text.size() && is_digit(text[at])) ++at;
    return at;
  };
  const size_t start = text.starts_with('-') ? 1 : 0, point = digits_end(start);
  if (point == start) return 0;
  const size_t end = text.substr(point).starts_with('.') ? digits_end(point + 1) : point;
  return end > point + 1 ? end : point;
}

void print_quoted(std::string& out, std::string_view text, char quote) {
  out += quote;
  for (const char c : text) out.append(c == quote ? 2 : 1, c);
  out += quote;
}

void print_name(std::string& out, std::string_view name) {
  if (is_digit(name[0]) || !std::all_of(name.begin(), name.end(), is_plain)) return print_quoted(out, name, '"');
  out += name;
}

void print_field(std::string& out, Field field) {
  if (field && (field->empty() || number_length(*field) != field->size())) return print_quoted(out, *field, '\'');
  out += field.value_or("NULL");
}

std::string print(Datum delta) {
  std::string out = "{";
  for (const Atom& atom : atoms_of(delta)) {
    pg::check_interrupts();
    out.append(out.size() > 1 ? ", " : "") += atom_text(atom);
    if (out.size() + VARHDRSZ + 1 >= MaxAllocSize)
      pg::raise(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "the text of an ivm.delta value cannot be longer than 1 GB",
                "Read its atoms as rows, with ivm.atoms().");
  }
  return out += '}';
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Datum parse() {
    expect('{');
    list('}', [&] { atom(); });
    if (skip_space() < text_.size()) fail("expected nothing after the closing brace", at_);
    return make_delta(read_atoms(writer_.bytes()));
  }

 private:
  [[noreturn]] void fail(const std::string& problem, size_t offset) const {
    const int before = pg::call(pg_mbstrlen_with_len, text_.data(), static_cast<int>(offset));
    pg::raise(ERRCODE_INVALID_TEXT_REPRESENTATION,
              "invalid input syntax for type ivm.delta at position " + std::to_string(before + 1) + ": " + problem,
              "A delta is written like {-public.orders(id=1, note=NULL), +public.orders(id=1, note='paid')}.");
  }

  size_t skip_space() {
    while (at_ < text_.size() && (scanner_isspace(text_[at_]) || text_[at_] == '\v')) ++at_;
    return at_;
  }

  bool accept(char c) {
    if (skip_space() == text_.size() || text_[at_] != c) return false;
    ++at_;
    return true;
  }

  void expect(char c) {
    if (!accept(c)) fail(std::string("expected \"") + c + '"', at_);
  }

  template <class F>
  void list(char close, const F& item) {
    if (accept(close)) return;
    do {
      pg::check_interrupts();
      item();
    } while (accept(','));
    if (!accept(close)) fail(std::string("expected \",\" or \"") + close + '"', at_);
  }

  // Reads the rest of a quoted string, after its opening quote.
  std::string quoted(char quote) {
    const size_t start = at_ - 1;
    for (std::string result;; result += text_[at_++]) {
      const size_t end = text_.find(quote, at_);
      if (end == std::string_view::npos) fail("the quote is not closed", start);
      result += text_.substr(at_, end - at_);
      at_ = end + 1;
      if (at_ == text_.size() || text_[at_] != quote) return result;
    }
  }

  // Reads an unquoted word, and folds it to lower case. The result is empty if no word starts here.
  std::string word() {
    std::string result;
    for (; at_ < text_.size(); ++at_) {
      const auto c = static_cast<char>(pg_ascii_tolower(text_[at_]));
      if ((!is_plain(c) && !IS_HIGHBIT_SET(c)) || (result.empty() && is_digit(c))) break;
      result += c;
    }
    return result;
  }

  std::string name(const char* of) {
    const size_t start = skip_space();
    std::string result = accept('"') ? quoted('"') : word();
    if (result.empty()) fail(std::string("expected the name of a ") + of, start);
    if (!is_name(result))
      fail(std::string("the name of a ") + of + " cannot be longer than " + std::to_string(NAMEDATALEN - 1) + " bytes",
           start);
    return result;
  }

  std::optional<std::string> value() {
    const size_t start = skip_space();
    if (accept('\'')) return quoted('\'');
    at_ += number_length(text_.substr(start));
    if (at_ > start) return std::string(text_.substr(start, at_ - start));
    if (word() != "null") fail("expected a quoted value, a number or NULL", start);
    return std::nullopt;
  }

  void atom() {
    const size_t start = skip_space();
    const Sign sign = accept('+') ? Sign::kPlus : Sign::kMinus;
    if (sign == Sign::kMinus && !accept('-')) fail(R"(expected "+" or "-")", start);
    const std::string schema = name("schema");
    if (!accept('.')) fail("expected \".\", because a table's name must include its schema", at_);
    const std::string table = name("table");
    expect('(');
    std::vector<std::pair<std::string, std::optional<std::string>>> columns;
    list(')', [&] {
      std::string column = name("column");
      expect('=');
      columns.emplace_back(std::move(column), value());
    });
    if (const auto repeated = writer_.add(sign, schema, table, std::move(columns)))
      fail("the atom gives column \"" + *repeated + "\" twice", start);
  }

  std::string_view text_;
  size_t at_ = 0;
  Writer writer_;
};

}  // namespace

std::string table_text(const Heading& heading) {
  std::string out;
  print_name(out, heading.schema);
  print_name(out += '.', heading.table);
  return out;
}

std::string atom_text(const Atom& atom) {
  const Heading heading = Heading::unpack(atom.heading);
  std::string out = (atom.sign == Sign::kPlus ? '+' : '-') + table_text(heading) + '(';
  std::string_view tuple = atom.tuple;
  for (size_t i = 0; i < heading.columns.size(); ++i) {
    print_name(out += i > 0 ? ", " : "", heading.columns[i]);
    print_field(out += '=', take_field(tuple));
  }
  return out += ')';
}

}  // namespace ivm::changeset

using namespace ivm;

IVM_FUNCTION(ivm_delta_in) { return changeset::Parser(PG_GETARG_CSTRING(0)).parse(); }

IVM_FUNCTION(ivm_delta_out) { return CStringGetDatum(pg::call(pstrdup, changeset::print(PG_GETARG_DATUM(0)).c_str())); }

// The binary protocol carries the text form.
IVM_FUNCTION(ivm_delta_recv) {
  auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
  int length = 0;
  return changeset::Parser(pg::call(pq_getmsgtext, message, message->len - message->cursor, &length)).parse();
}

IVM_FUNCTION(ivm_delta_send) {
  return pg::call(DirectFunctionCall1Coll, textsend, InvalidOid,
                  rows::make_bytes(changeset::print(PG_GETARG_DATUM(0))));
}
