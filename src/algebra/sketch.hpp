// A summary of a multiset of numbers that gives any quantile within a relative error.
//
// The range between two successive powers of two (an octave) is cut into 2^bits equal buckets, and a sketch counts the
// values in each. Counts can be added and subtracted, so a sketch depends only on its values, and not on their order. A
// value's bucket comes from its exponent and the leading bits of its mantissa. No logarithm is rounded, so every
// machine agrees, and each bucket of a finer sketch lies within one bucket of a coarser one.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace ivm::algebra {

// A fraction, accuracy or count that a sketch cannot have. It reaches the user as SQLSTATE 22003.
struct OutOfRange : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Says why some text or bytes are not a sketch.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class Sketch {
 public:
  // Keys rise as the server sorts values: -Infinity, negatives, zero (key 0), positives, Infinity, NaN.
  struct Bucket {
    int32_t key;
    int64_t count;
  };

  static constexpr int kDefaultBits = 6, kMaxBits = 13;
  // The fewest bits whose error, 2^-(bits + 1), is within `accuracy`.
  static int bits_for(double accuracy);
  static void check_fraction(double fraction);

  explicit Sketch(int bits, std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : bits_(bits), buckets_(memory) {}

  int bits() const { return bits_; }
  // The buckets whose count is not zero, sorted by key.
  std::span<const Bucket> buckets() const;
  // Whether some bucket has a negative count, as it may in a sketch that describes a change.
  bool overdrawn() const;

  // A negative weight removes the value.
  void add(double value, int64_t weight = 1);
  // Merges another sketch into this one. The result has the smaller number of bits of the two.
  void add(const Sketch& other, int64_t weight = 1);
  // Merges neighbouring buckets, so that the sketch has at most this many bits.
  void coarsen(int bits);

  // The functions below require a sketch that is not empty and has no negative count.

  // Estimates the value that percentile_disc gives.
  double quantile(double fraction) const;

  // Equal sketches have the same bytes and the same text, on every machine.
  std::string encode() const;
  std::string print() const;
  static Sketch decode(std::string_view bytes);
  static Sketch parse(std::string_view text);

 private:
  int64_t total() const;
  void count(int32_t key, int64_t weight);
  void merge_pending() const;
  // decode() and parse() build a sketch with these three, which throw Malformed for invalid input.
  static Sketch start(int64_t version, int64_t bits);
  void append(int64_t key, int64_t count);
  void finish(std::string_view rest) const;

  int bits_;
  // The first `sorted_` buckets have distinct keys, in order. New keys are appended after them, and merge_pending()
  // merges those in batches.
  mutable std::pmr::vector<Bucket> buckets_;
  mutable size_t sorted_ = 0;
};

}  // namespace ivm::algebra
