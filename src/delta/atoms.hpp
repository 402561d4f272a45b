// A delta as it is stored: sorted atoms made of names and texts, which mean the same in any database.
#pragma once

#include "pg/value.hpp"

namespace ivm::delta {

// The bytes belong to someone else.
struct Atom {
  std::string_view heading;  // see Heading
  std::string_view tuple;    // a field for each of the heading's columns
  bool plus;
  uint32 round = 0;  // in a smash, the atoms of a tuple's last round replace its earlier ones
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

// Writes atoms in the stored format, as they come.
class Writer {
 public:
  void add(const Atom& atom);
  // Takes the columns in any order. If one of them is given twice, adds nothing and returns its name.
  std::optional<std::string> add(bool plus, std::string_view schema, std::string_view table,
                                 std::vector<std::pair<std::string, std::optional<std::string>>> columns);
  std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_, heading_;
};

// Between two runs of atoms, starts a new round. No finished delta has it.
inline constexpr char kNextRound = 'r';

std::vector<Atom> read_atoms(std::string_view bytes);
inline std::vector<Atom> atoms_of(Datum delta) { return read_atoms(pg::contents(delta)); }

// By table, by tuple, and then minus before plus.
bool precedes(const Atom& a, const Atom& b);
// Sorts the atoms, and drops those that repeat or are replaced. Equal sets give equal bytes.
Datum make_delta(std::vector<Atom> atoms);

// The union of two finished deltas, in one pass. With `smash` the second's atoms of a tuple replace the first's.
Datum combine(Datum first, Datum second, bool smash);

// A sort that can be cancelled.
template <class T, class Less>
void sort(std::vector<T>& items, const Less& less) {
  const auto checked = [&](const T& a, const T& b) {
    pg::check_interrupts();
    return less(a, b);
  };
  if (!std::is_sorted(items.begin(), items.end(), checked)) std::stable_sort(items.begin(), items.end(), checked);
}

}  // namespace ivm::delta
