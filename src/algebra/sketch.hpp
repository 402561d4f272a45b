// A summary of a bag of numbers that gives any quantile within a relative error.
//
// Each power of two is cut into 2^bits equal buckets, and a sketch counts the values in each. Counts add and subtract,
// so a sketch depends on its values alone, not on their order. A bucket is read off a value's exponent and leading
// bits. No logarithm is rounded, so every machine agrees, and a fine bucket lies within one coarse bucket.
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
  // Those whose count is not zero, by key.
  std::span<const Bucket> buckets() const;
  // Whether more was taken from some bucket than was put in, as in a change to a sketch.
  bool overdrawn() const;

  // A negative weight removes.
  void add(double value, int64_t weight = 1);
  // The sum has the fewer bits of the two.
  void add(const Sketch& other, int64_t weight = 1);
  // Forgets the bits beyond the given number.
  void coarsen(int bits);

  // The rest is for a sketch that is neither empty nor overdrawn.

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
  void settle() const;
  // For the readers, which check everything.
  static Sketch start(int64_t version, int64_t bits);
  void append(int64_t key, int64_t count);
  void finish(std::string_view rest) const;

  int bits_;
  // The first `settled_` have distinct keys in order. New keys gather behind them, and are merged in batches.
  mutable std::pmr::vector<Bucket> buckets_;
  mutable size_t settled_ = 0;
};

}  // namespace ivm::algebra
