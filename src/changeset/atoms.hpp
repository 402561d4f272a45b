// The stored form of the SQL type ivm.delta, which this folder implements; docs/deltas.md describes it for users. In
// this folder "delta" means that type, not the weighted rows of maintenance.
//
// A delta is a sorted set of *atoms*. Each inserts (a *plus*) or deletes (a *minus*) one row of one table. Atoms hold
// only names and texts, so they mean the same in any database.
#pragma once

#include "rows/large.hpp"

namespace ivm::changeset {

enum class Sign : uint8 { kMinus, kPlus };

// It does not own the bytes that it refers to.
struct Atom {
  std::string_view heading;  // a packed Heading
  std::string_view tuple;    // a field for each of the heading's columns
  Sign sign;
  // In a smash, the position of the input that the atom comes from. A tuple's atoms from the last input that has it
  // replace its earlier ones.
  uint32 round = 0;
};

// A table and the columns that an atom gives, in the order of their names.
struct Heading {
  std::string_view schema, table;
  std::vector<std::string_view> columns;

  static Heading unpack(std::string_view packed);
  std::string pack() const;
};

// A value as its type prints it, or NULL. In a packed tuple a zero byte follows the text.
using Field = std::optional<std::string_view>;
void append_field(std::string& tuple, Field field);
Field take_field(std::string_view& tuple);

// Appends atoms to a string in the stored format. It does not sort them.
class Writer {
 public:
  void add(const Atom& atom);
  // Takes the columns in any order. If one of them is given twice, adds nothing and returns its name.
  std::optional<std::string> add(Sign sign, std::string_view schema, std::string_view table,
                                 std::vector<std::pair<std::string, std::optional<std::string>>> columns);
  std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_, heading_;
};

// Like Writer, but writes straight into a new ivm.delta value. `room` must be enough for all the atoms, and their bytes
// must outlive this object.
class Output {
 public:
  explicit Output(size_t room) : value_(rows::allocate_large(std::min(room, MaxAllocSize - VARHDRSZ))) {}
  void add(const Atom& atom);
  Datum finish();

  size_t size() const { return size_; }
  void operator+=(std::string_view bytes) { size_ += bytes.copy(VARDATA(value_) + size_, bytes.size()); }

 private:
  varlena* value_;
  size_t size_ = 0;
  std::string_view heading_;
};

// A byte that separates the inputs of a smash while they are in one buffer; see Atom::round. No finished delta has it.
inline constexpr char kNextRound = 'r';

class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}
  std::optional<Atom> next();

 private:
  std::string_view bytes_, heading_;
  uint32 round_ = 0;
};

std::vector<Atom> read_atoms(std::string_view bytes);
inline std::vector<Atom> atoms_of(Datum delta) { return read_atoms(rows::large_contents(delta)); }

inline int compare_tuples(const Atom& a, const Atom& b) {
  const int order = a.heading.data() == b.heading.data() ? 0 : a.heading.compare(b.heading);
  return order != 0 ? order : a.tuple.compare(b.tuple);
}
// The order of the atoms in a delta: by heading, by tuple, and then minus before plus.
bool precedes(const Atom& a, const Atom& b);
// Sorts the atoms, and drops duplicates and those that a later round replaces. Equal sets give equal bytes.
Datum make_delta(std::vector<Atom> atoms);

// A sort that can be cancelled.
template <class T, class Less>
void sort(std::vector<T>& items, const Less& less) {
  const auto checked = [&](const T& a, const T& b) {
    pg::check_interrupts();
    return less(a, b);
  };
  if (!std::is_sorted(items.begin(), items.end(), checked)) std::stable_sort(items.begin(), items.end(), checked);
}

}  // namespace ivm::changeset
