// A stored delta is a list of records, each a tag, a 32-bit length, and that many bytes. A record is a heading or an
// atom's tuple. A heading applies to all the atoms up to the next one.
#include "changeset/atoms.hpp"

namespace ivm::changeset {
namespace {

constexpr char kHeading = 'h', kPlus = '+', kMinus = '-';
constexpr size_t kRecordHeader = 1 + sizeof(uint32);
constexpr char kNull = 'n', kText = 't';

std::string_view take_string(std::string_view& in) {
  const std::string_view result = rows::take(in, in.find('\0'));
  in.remove_prefix(1);
  return result;
}

template <class String>
void append_record(String& out, char tag, std::string_view body) {
  if (out.size() + body.size() + kRecordHeader + VARHDRSZ > MaxAllocSize)
    pg::raise(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "an ivm.delta value cannot be larger than 1 GB",
              "Split the change into several deltas, for example by table or by range of keys.");
  const auto size = static_cast<uint32>(body.size());
  out += std::string_view(&tag, 1);
  out += std::string_view(reinterpret_cast<const char*>(&size), sizeof size);
  out += body;
}

}  // namespace

Heading Heading::unpack(std::string_view packed) {
  Heading result{take_string(packed), take_string(packed), {}};
  while (!packed.empty()) result.columns.push_back(take_string(packed));
  return result;
}

std::string Heading::pack() const {
  std::string result;
  for (const std::string_view name : {schema, table}) result.append(name) += '\0';
  for (const std::string_view name : columns) result.append(name) += '\0';
  return result;
}

void append_field(std::string& tuple, Field field) {
  tuple += field ? kText : kNull;
  if (field) tuple.append(*field) += '\0';
}

Field take_field(std::string_view& tuple) {
  return rows::take<char>(tuple) == kNull ? Field() : Field(take_string(tuple));
}

void Writer::add(const Atom& atom) {
  pg::check_interrupts();
  if (atom.heading != heading_) append_record(bytes_, kHeading, heading_ = atom.heading);
  append_record(bytes_, atom.sign == Sign::kPlus ? kPlus : kMinus, atom.tuple);
}

std::optional<std::string> Writer::add(Sign sign, std::string_view schema, std::string_view table,
                                       std::vector<std::pair<std::string, std::optional<std::string>>> columns) {
  sort(columns, [](const auto& a, const auto& b) { return a.first < b.first; });
  Heading heading{schema, table, {}};
  std::string tuple;
  for (const auto& [name, value] : columns) {
    if (!heading.columns.empty() && heading.columns.back() == name) return name;
    heading.columns.emplace_back(name);
    append_field(tuple, value);
  }
  add({heading.pack(), tuple, sign});
  return std::nullopt;
}

void Output::add(const Atom& atom) {
  if (atom.heading.data() != heading_.data() && atom.heading != heading_) append_record(*this, kHeading, atom.heading);
  heading_ = atom.heading;
  append_record(*this, atom.sign == Sign::kPlus ? kPlus : kMinus, atom.tuple);
}

Datum Output::finish() {
  SET_VARSIZE(value_, VARHDRSZ + size_);
  return PointerGetDatum(value_);
}

std::optional<Atom> Reader::next() {
  while (!bytes_.empty()) {
    const char tag = rows::take<char>(bytes_);
    if (tag == kNextRound) {
      ++round_;
      continue;
    }
    const std::string_view body = rows::take(bytes_, rows::take<uint32>(bytes_));
    if (tag != kHeading) return Atom{heading_, body, tag == kPlus ? Sign::kPlus : Sign::kMinus, round_};
    if (body != heading_) heading_ = body;
  }
  return std::nullopt;
}

std::vector<Atom> read_atoms(std::string_view bytes) {
  std::vector<Atom> atoms;
  Reader reader(bytes);
  while (const std::optional<Atom> atom = reader.next()) {
    pg::check_interrupts();
    atoms.push_back(*atom);
  }
  return atoms;
}

bool precedes(const Atom& a, const Atom& b) {
  const int order = compare_tuples(a, b);
  return order != 0 ? order < 0 : a.sign < b.sign;
}

Datum make_delta(std::vector<Atom> atoms) {
  sort(atoms, precedes);
  size_t room = 0;
  for (size_t i = 0; i < atoms.size(); ++i) {
    room += kRecordHeader + atoms[i].tuple.size();
    if (i == 0 || atoms[i].heading != atoms[i - 1].heading) room += kRecordHeader + atoms[i].heading.size();
  }
  Output out(room);
  for (auto first = atoms.begin(); first != atoms.end();) {
    pg::check_interrupts();
    auto end = first + 1;
    uint32 last_round = first->round;
    for (; end != atoms.end() && compare_tuples(*first, *end) == 0; ++end)
      last_round = std::max(last_round, end->round);
    for (std::optional<Sign> written; first != end; ++first) {
      if (first->round == last_round && std::exchange(written, first->sign) != first->sign) out.add(*first);
    }
  }
  return out.finish();
}

}  // namespace ivm::changeset
