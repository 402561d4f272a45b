// Maps values to the buckets of a sketch, and reads and writes a sketch's binary and text forms.
#include "algebra/sketch.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

namespace ivm::algebra {
namespace {

constexpr int kVersion = 1;
constexpr double kFinestAccuracy = 0.0001;
constexpr size_t kSmallestBatch = 16;

// Octave 0 starts at the smallest subnormal number, 2^-1074. After the octaves of the finite numbers come one for
// infinity and one for NaN.
constexpr int kLeastExponent = -1074, kInfiniteOctave = 1024 - kLeastExponent, kNanOctave = kInfiniteOctave + 1;

int32_t first_key(int octave, int bits) { return 1 + (octave << bits); }
int32_t least_key(int bits) { return -first_key(kInfiniteOctave, bits); }

int32_t key_of(double value, int bits) {
  if (value == 0) return 0;
  if (std::isnan(value)) return first_key(kNanOctave, bits);
  int32_t key = first_key(kInfiniteOctave, bits);
  if (std::isfinite(value)) {
    int exponent = 0;
    const double mantissa = std::frexp(std::abs(value), &exponent);  // in [0.5, 1)
    key = first_key(exponent - 1 - kLeastExponent, bits) + static_cast<int32_t>(mantissa * (2 << bits)) - (1 << bits);
  }
  return value < 0 ? -key : key;
}

// The value that stands for a bucket, which is its middle.
double value_of(int32_t key, int bits) {
  if (key <= 0) return key == 0 ? 0 : -value_of(-key, bits);
  const int octave = (key - 1) >> bits;
  if (octave == kNanOctave) return std::numeric_limits<double>::quiet_NaN();
  if (octave == kInfiniteOctave) return std::numeric_limits<double>::infinity();
  // In the lowest octaves the only double in a bucket is its lower edge, and the middle would be rounded to another.
  const double middle = octave > bits ? 0.5 : 0;
  return std::ldexp((1 << bits) + key - first_key(octave, bits) + middle, octave + kLeastExponent - bits);
}

int32_t coarser(int32_t key, int dropped_bits) {
  if (key <= 0) return key == 0 ? 0 : -coarser(-key, dropped_bits);
  return 1 + ((key - 1) >> dropped_bits);
}

[[noreturn]] void throw_count_overflow() {
  throw OutOfRange("a sketch cannot count more than 9223372036854775807 values");
}

void increase(int64_t& count, int64_t more) {
  if (__builtin_add_overflow(count, more, &count)) throw_count_overflow();
}

// Writes a variable-length integer: seven bits to a byte, the lowest first. A set high bit says that more bytes follow.
void put_number(std::string& out, uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out += static_cast<char>(number | 0x80U);
  out += static_cast<char>(number);
}

uint64_t take_number(std::string_view& in) {
  uint64_t number = 0;
  for (unsigned shift = 0;; shift += 7) {
    if (in.empty()) throw Malformed("it is cut short");
    const uint64_t byte = static_cast<unsigned char>(in.front());
    in.remove_prefix(1);
    if (shift == 63 && byte > 1) throw Malformed("a number is too large");
    number |= (byte & 0x7fU) << shift;
    if (byte < 0x80) return number;
  }
}

int64_t take_small_number(std::string_view& in) {
  const uint64_t number = take_number(in);
  if (number > std::numeric_limits<int32_t>::max()) throw Malformed("a number is too large");
  return static_cast<int64_t>(number);
}

bool skip(std::string_view& in, char mark) {
  if (!in.starts_with(mark)) return false;
  in.remove_prefix(1);
  return true;
}

void expect(std::string_view& in, char mark) {
  if (!skip(in, mark)) throw Malformed(std::string("expected \"") + mark + '"');
}

int64_t take_decimal(std::string_view& in) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(in.data(), in.data() + in.size(), number);
  if (error == std::errc::result_out_of_range) throw Malformed("a number is too large");
  if (error != std::errc()) throw Malformed("expected a number");
  in.remove_prefix(end - in.data());
  return number;
}

}  // namespace

int Sketch::bits_for(double accuracy) {
  if (!(accuracy >= kFinestAccuracy && accuracy < 1))
    throw OutOfRange("the accuracy of a sketch must be at least 0.0001 and less than 1");
  return -std::ilogb(accuracy) - 1;
}

void Sketch::check_fraction(double fraction) {
  if (!(fraction >= 0 && fraction <= 1)) throw OutOfRange("the fraction of a percentile must be between 0 and 1");
}

void Sketch::merge_pending() const {
  const auto by_key = [](const Bucket& a, const Bucket& b) { return a.key < b.key; };
  const auto recent = buckets_.begin() + static_cast<ptrdiff_t>(sorted_);
  if (!std::is_sorted(recent, buckets_.end(), by_key)) std::sort(recent, buckets_.end(), by_key);
  std::inplace_merge(buckets_.begin(), recent, buckets_.end(), by_key);
  size_t kept = 0;
  for (size_t next = 0; next < buckets_.size();) {
    Bucket sum = buckets_[next++];
    while (next < buckets_.size() && buckets_[next].key == sum.key) increase(sum.count, buckets_[next++].count);
    if (sum.count != 0) buckets_[kept++] = sum;
  }
  buckets_.resize(sorted_ = kept);
}

std::span<const Sketch::Bucket> Sketch::buckets() const {
  if (sorted_ < buckets_.size()) merge_pending();
  return buckets_;
}

bool Sketch::overdrawn() const {
  return std::ranges::any_of(buckets(), [](const Bucket& bucket) { return bucket.count < 0; });
}

int64_t Sketch::total() const {
  int64_t sum = 0;
  for (const Bucket& bucket : buckets()) increase(sum, bucket.count);
  return sum;
}

void Sketch::add(double value, int64_t weight) { count(key_of(value, bits_), weight); }

void Sketch::add(const Sketch& other, int64_t weight) {
  coarsen(other.bits_);
  for (const Bucket& bucket : other.buckets()) {
    int64_t weighted = 0;
    if (__builtin_mul_overflow(bucket.count, weight, &weighted)) throw_count_overflow();
    count(coarser(bucket.key, other.bits_ - bits_), weighted);
  }
}

void Sketch::count(int32_t key, int64_t weight) {
  const std::span<Bucket> sorted(buckets_.data(), sorted_);
  const auto found = std::ranges::lower_bound(sorted, key, {}, &Bucket::key);
  // If the count would become zero or overflow, the weight is appended, and merge_pending() deals with it.
  if (int64_t sum = 0;
      found != sorted.end() && found->key == key && !__builtin_add_overflow(found->count, weight, &sum) && sum != 0) {
    found->count = sum;
    return;
  }
  buckets_.push_back({key, weight});
  if (buckets_.size() >= 2 * sorted_ + kSmallestBatch) merge_pending();
}

void Sketch::coarsen(int bits) {
  if (bits >= bits_) return;
  for (Bucket& bucket : buckets_) bucket.key = coarser(bucket.key, bits_ - bits);
  bits_ = bits;
  sorted_ = 0;
}

double Sketch::quantile(double fraction) const {
  check_fraction(fraction);
  const auto rank = static_cast<uint64_t>(std::ceil(fraction * static_cast<double>(total())));
  uint64_t seen = 0;
  for (const Bucket& bucket : buckets()) {
    seen += bucket.count;
    if (seen >= rank) return value_of(bucket.key, bits_);
  }
  // Converting a total above 2^53 to double may round it up, so that no bucket reaches the rank.
  return value_of(buckets_.back().key, bits_);
}

// The binary form is a sequence of variable-length integers: the version, the bits, the number of buckets, and twice
// the count of each bucket. If there is a gap in the keys before a bucket, its number is 2 * count + 1, and the length
// of the gap follows.
std::string Sketch::encode() const {
  total();  // throws if the total overflows, since decode() would reject such a sketch
  std::string out;
  put_number(out, kVersion);
  put_number(out, bits_);
  put_number(out, buckets().size());
  int32_t next = least_key(bits_);
  for (const auto& [key, count] : buckets()) {
    put_number(out, static_cast<uint64_t>(count) * 2 + (key != next ? 1 : 0));
    if (key != next) put_number(out, key - next);
    next = key + 1;
  }
  return out;
}

Sketch Sketch::decode(std::string_view bytes) {
  const int64_t version = take_small_number(bytes);
  Sketch sketch = start(version, take_small_number(bytes));
  int64_t left = take_small_number(bytes);
  sketch.buckets_.reserve(std::min(static_cast<size_t>(left), bytes.size()) + 1);
  for (int64_t key = least_key(sketch.bits_); left > 0; --left, ++key) {
    const uint64_t doubled = take_number(bytes);
    if (doubled % 2 != 0) key += take_small_number(bytes);
    sketch.append(key, static_cast<int64_t>(doubled / 2));
  }
  sketch.finish(bytes);
  return sketch;
}

std::string Sketch::print() const {
  std::string out = "v" + std::to_string(kVersion) + ":" + std::to_string(bits_) + "{";
  for (const auto& [key, count] : buckets()) out += std::to_string(key) + ":" + std::to_string(count) + ",";
  out.back() = '}';
  return out;
}

Sketch Sketch::parse(std::string_view text) {
  expect(text, 'v');
  const int64_t version = take_decimal(text);
  expect(text, ':');
  Sketch sketch = start(version, take_decimal(text));
  expect(text, '{');
  if (!text.starts_with('}')) {
    do {
      const int64_t key = take_decimal(text);
      expect(text, ':');
      sketch.append(key, take_decimal(text));
    } while (skip(text, ','));
  }
  expect(text, '}');
  sketch.finish(text);
  return sketch;
}

Sketch Sketch::start(int64_t version, int64_t bits) {
  if (version != kVersion) throw Malformed("version " + std::to_string(version) + " is unknown");
  if (bits < 0 || bits > kMaxBits) throw Malformed("its bits must be between 0 and " + std::to_string(kMaxBits));
  return Sketch(static_cast<int>(bits));
}

void Sketch::append(int64_t key, int64_t count) {
  if ((key < least_key(bits_) || key > -least_key(bits_)) && key != first_key(kNanOctave, bits_))
    throw Malformed("there is no bucket " + std::to_string(key));
  if (!buckets_.empty() && key <= buckets_.back().key) throw Malformed("its buckets must be in ascending order");
  if (count <= 0) throw Malformed("its counts must be positive");
  buckets_.push_back({static_cast<int32_t>(key), count});
  ++sorted_;
}

void Sketch::finish(std::string_view rest) const {
  if (!rest.empty()) throw Malformed("something follows its end");
  if (total() == 0) throw Malformed("it has no buckets");
}

}  // namespace ivm::algebra
