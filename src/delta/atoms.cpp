// The format is a list of records: a tag, a 32-bit length, and that many bytes. A heading's record holds for the
// atoms after it.
#include "delta/atoms.hpp"

namespace ivm::delta {
namespace {

constexpr char kHeading = 'h', kPlus = '+', kMinus = '-';
constexpr char kNull = 'n', kText = 't';

std::string_view take_string(std::string_view& in) {
  const std::string_view result = pg::take(in, in.find('\0'));
  in.remove_prefix(1);
  return result;
}

template <class String>
void append_record(String& out, char tag, std::string_view body) {
  if (out.size() + body.size() + sizeof(uint32) + VARHDRSZ >= MaxAllocSize)
    pg::raise(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "a delta cannot be larger than 1 GB");
  const auto size = static_cast<uint32>(body.size());
  out += std::string_view(&tag, 1);
  out += std::string_view(reinterpret_cast<const char*>(&size), sizeof size);
  out += body;
}

int compare_tuples(const Atom& a, const Atom& b) {
  const int order = a.heading.data() == b.heading.data() ? 0 : a.heading.compare(b.heading);
  return order != 0 ? order : a.tuple.compare(b.tuple);
}

// A value that is written in place, into room that is known to suffice.
class Output {
 public:
  explicit Output(size_t room)
      : value_(static_cast<varlena*>(pg::call(palloc, std::min(VARHDRSZ + room, MaxAllocSize)))) {}
  size_t size() const { return size_; }
  void operator+=(std::string_view bytes) { size_ += bytes.copy(VARDATA(value_) + size_, bytes.size()); }
  Datum finish() {
    SET_VARSIZE(value_, VARHDRSZ + size_);
    return PointerGetDatum(value_);
  }

 private:
  varlena* value_;
  size_t size_ = 0;
};

// Walks a finished delta.
class Walk {
 public:
  explicit Walk(std::string_view bytes) : bytes_(bytes) { advance(); }
  const std::optional<Atom>& next() const { return next_; }
  // Passes the atoms of one tuple, and returns whether they have a minus and a plus.
  std::array<bool, 2> take(const Atom& tuple) {
    std::array<bool, 2> signs{};
    for (; next_ && compare_tuples(*next_, tuple) == 0; advance()) signs[next_->plus ? 1 : 0] = true;
    return signs;
  }

 private:
  void advance() {
    for (next_.reset(); !next_ && !bytes_.empty();) {
      const char tag = pg::take<char>(bytes_);
      const std::string_view body = pg::take(bytes_, pg::take<uint32>(bytes_));
      if (tag == kHeading) heading_ = body;
      if (tag != kHeading) next_ = Atom{heading_, body, tag == kPlus};
    }
  }

  std::string_view bytes_, heading_;
  std::optional<Atom> next_;
};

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
  return pg::take<char>(tuple) == kNull ? Field() : Field(take_string(tuple));
}

void Writer::add(const Atom& atom) {
  pg::check_interrupts();
  if (atom.heading != heading_) append_record(bytes_, kHeading, heading_ = atom.heading);
  append_record(bytes_, atom.plus ? kPlus : kMinus, atom.tuple);
}

std::optional<std::string> Writer::add(bool plus, std::string_view schema, std::string_view table,
                                       std::vector<std::pair<std::string, std::optional<std::string>>> columns) {
  sort(columns, [](const auto& a, const auto& b) { return a.first < b.first; });
  Heading heading{schema, table, {}};
  std::string tuple;
  for (const auto& [name, value] : columns) {
    if (!heading.columns.empty() && heading.columns.back() == name) return name;
    heading.columns.emplace_back(name);
    append_field(tuple, value);
  }
  add({heading.pack(), tuple, plus});
  return std::nullopt;
}

std::vector<Atom> read_atoms(std::string_view bytes) {
  std::vector<Atom> atoms;
  std::string_view heading;
  uint32 round = 0;
  while (!bytes.empty()) {
    pg::check_interrupts();
    const char tag = pg::take<char>(bytes);
    if (tag == kNextRound) {
      ++round;
      continue;
    }
    const std::string_view body = pg::take(bytes, pg::take<uint32>(bytes));
    if (tag != kHeading) {
      atoms.push_back({heading, body, tag == kPlus, round});
    } else if (body != heading) {
      heading = body;
    }
  }
  return atoms;
}

bool precedes(const Atom& a, const Atom& b) {
  const int order = compare_tuples(a, b);
  return order != 0 ? order < 0 : !a.plus && b.plus;
}

Datum combine(Datum first, Datum second, bool smash) {
  const std::string_view first_bytes = pg::contents(first), second_bytes = pg::contents(second);
  Output out(first_bytes.size() + second_bytes.size());
  std::string_view heading;
  for (Walk a(first_bytes), b(second_bytes); a.next() || b.next(); pg::check_interrupts()) {
    const Atom tuple = *(!b.next() || (a.next() && compare_tuples(*a.next(), *b.next()) <= 0) ? a : b).next();
    const std::array<bool, 2> earlier = a.take(tuple), later = b.take(tuple);
    const bool replaced = smash && (later[0] || later[1]);
    if (tuple.heading != heading) append_record(out, kHeading, heading = tuple.heading);
    if (later[0] || (earlier[0] && !replaced)) append_record(out, kMinus, tuple.tuple);
    if (later[1] || (earlier[1] && !replaced)) append_record(out, kPlus, tuple.tuple);
  }
  return out.finish();
}

Datum make_delta(std::vector<Atom> atoms) {
  sort(atoms, precedes);
  Writer writer;
  for (auto first = atoms.begin(); first != atoms.end();) {
    auto end = first + 1;
    uint32 last_round = first->round;
    for (; end != atoms.end() && compare_tuples(*first, *end) == 0; ++end)
      last_round = std::max(last_round, end->round);
    for (std::optional<bool> written; first != end; ++first) {
      if (first->round == last_round && std::exchange(written, first->plus) != first->plus) writer.add(*first);
    }
  }
  return pg::make_bytes(writer.bytes());
}

}  // namespace ivm::delta
