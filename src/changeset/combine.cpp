#include "changeset/combine.hpp"

namespace ivm::changeset {
namespace {

// A k-way merge. It yields the atoms of several deltas in the order of their tuples, and those of one tuple in the
// order of the deltas.
class Merger {
 public:
  explicit Merger(std::span<const std::string_view> deltas) {
    for (const std::string_view delta : deltas) inputs_.push_back({Reader(delta), {}, {}});
    for (Input& input : inputs_) {
      if (read(input)) heap_.push_back(&input);
    }
    std::make_heap(heap_.begin(), heap_.end(), is_later);
  }

  // The next atom, or null at the end. Its round is the position of its delta.
  const Atom* front() const { return heap_.empty() ? nullptr : &heap_[0]->atom; }

  void pop() {
    if (!read(*heap_[0])) {
      heap_[0] = heap_.back();
      heap_.pop_back();
    }
    for (size_t at = 0, child = 1; child < heap_.size(); at = child, child = 2 * at + 1) {
      if (child + 1 < heap_.size() && is_later(heap_[child], heap_[child + 1])) ++child;
      if (!is_later(heap_[at], heap_[child])) break;
      std::swap(heap_[at], heap_[child]);
    }
  }

 private:
  struct Input {
    Reader reader;
    Atom atom;
    std::string_view heading;  // the atom's heading at its address in the delta
  };

  static bool is_later(const Input* a, const Input* b) {
    const int order = compare_tuples(a->atom, b->atom);
    return order != 0 ? order > 0 : a > b;
  }

  // Advances an input, and returns false at its end. Equal headings are given one address, so that compare_tuples need
  // not compare their bytes.
  bool read(Input& input) {
    const std::optional<Atom> atom = input.reader.next();
    if (!atom) return false;
    const bool known = std::exchange(input.heading, atom->heading).data() == atom->heading.data();
    input.atom = {known ? input.atom.heading : *headings_.insert(atom->heading).first, atom->tuple, atom->sign,
                  static_cast<uint32>(&input - inputs_.data())};
    return true;
  }

  std::vector<Input> inputs_;
  std::vector<Input*> heap_;
  std::set<std::string_view> headings_;
};

}  // namespace

Datum combine(std::span<const std::string_view> deltas, Combination how) {
  size_t room = 0;
  for (const std::string_view delta : deltas) room += delta.size();
  Output out(room);
  for (Merger merger(deltas); merger.front() != nullptr; pg::check_interrupts()) {
    Atom tuple = *merger.front();
    std::array<bool, 2> signs{};
    do {
      const Atom& atom = *merger.front();
      if (how == Combination::kSmash && std::exchange(tuple.round, atom.round) != atom.round) signs = {};
      signs[atom.sign == Sign::kPlus ? 1 : 0] = true;
      merger.pop();
    } while (merger.front() != nullptr && compare_tuples(*merger.front(), tuple) == 0);
    if (signs[0]) out.add({tuple.heading, tuple.tuple, Sign::kMinus});
    if (signs[1]) out.add({tuple.heading, tuple.tuple, Sign::kPlus});
  }
  return out.finish();
}

}  // namespace ivm::changeset
