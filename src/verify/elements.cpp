#include "verify/elements.hpp"

extern "C" {
#include "utils/jsonb.h"
}

namespace ivm::verify {
namespace {

// Finds out whether a text can be cut into given pieces, each used once. Where several pieces fit, such as ",1" and
// ",12", it tries the longest first, and backtracks.
class Cutter {
 public:
  explicit Cutter(std::span<const Element> elements) {
    for (const Element& element : elements) {
      ++unused_[element.as_later];
      length_ += element.as_later.size();
    }
    // Backtracking can take exponential time, but only if the pieces can be cut into each other.
    constexpr size_t kStepsForEach = 20, kSpareSteps = 1000;
    steps_left_ = kStepsForEach * elements.size() + kSpareSteps;
  }

  // Of all the pieces together.
  size_t length() const { return length_; }

  bool cuts(std::string_view text) {
    std::vector<Pieces::iterator> used;
    size_t offset = 0, longest = text.size();
    while (offset < text.size()) {
      pg::check_interrupts();
      if (steps_left_ == 0) return has_bytes_of(text.substr(offset), used);
      --steps_left_;
      if (const auto piece = longest_prefix(text.substr(offset, longest)); piece != unused_.end()) {
        used.push_back(piece);
        --piece->second;
        offset += piece->first.size();
        longest = text.size();
      } else if (used.empty()) {
        return false;
      } else {
        ++used.back()->second;
        offset -= used.back()->first.size();
        longest = used.back()->first.size() - 1;
        used.pop_back();
      }
    }
    return true;
  }

  // The same, if `first` takes the place of one of the pieces, and starts the text.
  bool cuts_after(const Element& first, std::string_view text) {
    size_t& count = unused_.at(first.as_later);
    --count;
    const bool found = cuts(text.substr(first.as_first.size()));
    ++count;
    return found;
  }

 private:
  using Pieces = std::map<std::string_view, size_t>;

  // The longest unused piece that the text starts with, other than an empty one.
  Pieces::iterator longest_prefix(std::string_view text) {
    while (!text.empty()) {
      auto piece = unused_.upper_bound(text);
      if (piece == unused_.begin()) break;
      --piece;
      // No piece that the text starts with is longer than what it shares with the piece just before it.
      const size_t shared =
          std::mismatch(text.begin(), text.end(), piece->first.begin(), piece->first.end()).first - text.begin();
      if (shared == 0) break;
      const bool fits = shared == piece->first.size();
      if (fits && piece->second > 0) return piece;
      text = text.substr(0, fits ? shared - 1 : shared);
    }
    return unused_.end();
  }

  // The weaker test for a search that has given up: the rest of the text has the bytes of the unused pieces.
  bool has_bytes_of(std::string_view rest, const std::vector<Pieces::iterator>& used) {
    std::string wanted;
    for (const auto& [piece, count] : unused_) {
      for (size_t i = 0; i < count; ++i) wanted += piece;
    }
    for (const auto& piece : used) ++piece->second;
    return is_anagram(rest, wanted);
  }

  Pieces unused_;  // how many of each
  size_t length_ = 0, steps_left_;
};

}  // namespace

std::string text_of(Oid type, Datum value) {
  if (type == BYTEAOID) return std::string(rows::contents(value));
  Oid output = InvalidOid;
  bool is_varlena = false;
  pg::call(getTypeOutputInfo, type, &output, &is_varlena);
  return pg::call(OidOutputFunctionCall, output, value);
}

bool is_anagram(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  std::array<int64, UCHAR_MAX + 1> surplus{};
  for (size_t i = 0; i < a.size(); ++i) {
    ++surplus[static_cast<unsigned char>(a[i])];
    --surplus[static_cast<unsigned char>(b[i])];
  }
  return std::all_of(surplus.begin(), surplus.end(), [](int64 count) { return count == 0; });
}

uint64 hash_of_characters(std::string_view text) {
  uint64 sum = 0;
  for (const char byte : text) {
    if (byte != ' ' && byte != '\n') sum += rows::Codec::mix(static_cast<unsigned char>(byte) + 1);
  }
  return sum;
}

bool is_concatenation(std::string_view text, const std::vector<std::vector<Element>>& runs) {
  // A run after the first has the same length in every order, so those are taken off the end.
  for (size_t i = runs.size() - 1; i > 0; --i) {
    Cutter cutter(runs[i]);
    if (cutter.length() > text.size() || !cutter.cuts(text.substr(text.size() - cutter.length()))) return false;
    text.remove_suffix(cutter.length());
  }
  Cutter cutter(runs[0]);
  std::set<std::pair<std::string_view, std::string_view>> tried;
  return std::any_of(runs[0].begin(), runs[0].end(), [&](const Element& first) {
    return text.starts_with(first.as_first) &&
           text.size() + first.as_later.size() == cutter.length() + first.as_first.size() &&
           tried.emplace(first.as_first, first.as_later).second && cutter.cuts_after(first, text);
  });
}

std::map<std::string, std::string> members_of(Datum object) {
  std::map<std::string, std::string> members;
  JsonbIterator* iterator = pg::call([&] { return JsonbIteratorInit(&DatumGetJsonbP(object)->root); });
  std::string key;
  JsonbValue item{};
  for (;;) {
    const JsonbIteratorToken token = pg::call(JsonbIteratorNext, &iterator, &item, true);
    if (token == WJB_DONE) return members;
    if (token == WJB_KEY) key.assign(item.val.string.val, item.val.string.len);
    if (token == WJB_VALUE) members[key] = text_of(JSONBOID, PointerGetDatum(pg::call(JsonbValueToJsonb, &item)));
  }
}

}  // namespace ivm::verify
