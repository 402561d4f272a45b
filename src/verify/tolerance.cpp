#include "verify/tolerance.hpp"

#include "rows/image.hpp"

namespace ivm::verify {
namespace {

using Rule = Tolerance::Rule;

// A float in a form that can be sorted, and that outlives its row.
struct Float {
  enum class Kind { kNull, kNaN, kNumber };

  Float(rows::Value value, Rule rule) {
    if (value.null) return;
    const double own = rule == Rule::kReal ? DatumGetFloat4(value.datum) : DatumGetFloat8(value.datum);
    kind = std::isnan(own) ? Kind::kNaN : Kind::kNumber;
    if (kind == Kind::kNumber) number = own;
  }
  bool operator<(const Float& other) const { return std::tie(kind, number) < std::tie(other.kind, other.number); }

  Kind kind = Kind::kNull;
  double number = 0;
};

// The tolerance is relative for large values, and absolute near zero, where cancellation leaves a residue.
bool within_rounding(Float a, Float b, Rule rule) {
  constexpr double kDoubleTolerance = 1e-9, kRealTolerance = 1e-4, kNearZero = 1e-3;
  const double allowed = (rule == Rule::kReal ? kRealTolerance : kDoubleTolerance) *
                         std::max({std::abs(a.number), std::abs(b.number), kNearZero});
  return a.kind == b.kind &&
         (a.number == b.number || (std::isfinite(allowed) && std::abs(a.number - b.number) <= allowed));
}

// Rows that agree in all the columns that can be grouped by. They may still differ in floats and in printed values.
class Candidates : public rows::Summary {
 public:
  Candidates(const rows::Shape& shape, const std::vector<Tolerance>& tolerances)
      : shape_(shape), tolerances_(tolerances) {}

  void add(rows::Row row, int64 weight) override {
    Entry& entry = entries_.emplace_back(Entry{{}, {}, {}, weight});
    for (const size_t column : shape_.all()) {
      const Tolerance& tolerance = tolerances_[column];
      shape_.codec(column).write(row[column], entry.image);
      if (tolerance.rule() == Rule::kPrinted) shape_.codec(column).print(row[column], entry.printed);
      if (tolerance.is_float()) entry.floats.emplace_back(row[column], tolerance.rule());
    }
    bytes += sizeof entry + entry.image.size() + entry.printed.size();
  }

  // Pairs off rows of opposite signs. Sorting brings close rows near each other, so each looks only a short way ahead.
  void cancel() {
    constexpr size_t kLookAhead = 1000;
    std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
      return std::tie(a.printed, a.floats) < std::tie(b.printed, b.floats);
    });
    for (size_t i = 0; i < entries_.size(); ++i) {
      pg::check_interrupts();
      for (size_t j = i + 1; j < std::min(entries_.size(), i + kLookAhead) && entries_[i].weight != 0; ++j) {
        Entry &a = entries_[i], &b = entries_[j];
        if (b.weight == 0 || (a.weight > 0) == (b.weight > 0) || !close(a, b)) continue;
        const int64 paired = std::min(std::abs(a.weight), std::abs(b.weight)) * (a.weight > 0 ? 1 : -1);
        a.weight -= paired;
        b.weight += paired;
      }
    }
  }

  void put_remaining(rows::Rows& out) const {
    rows::RowBuffer row(shape_.width());
    for (const Entry& entry : entries_) {
      if (entry.weight == 0) continue;
      rows::read_image(shape_, entry.image, row);
      out.put(row, entry.weight);
    }
  }

 private:
  struct Entry {
    std::string image;    // of the whole row
    std::string printed;  // the text of the columns that are compared by it
    std::vector<Float> floats;
    int64 weight;
  };

  bool close(const Entry& a, const Entry& b) const {
    size_t next = 0;
    for (const Tolerance& tolerance : tolerances_) {
      if (!tolerance.is_float()) continue;
      if (!within_rounding(a.floats[next], b.floats[next], tolerance.rule())) return false;
      ++next;
    }
    return a.printed == b.printed;
  }

  const rows::Shape& shape_;
  const std::vector<Tolerance>& tolerances_;
  std::vector<Entry> entries_;
};

Rule rule_for(const catalog::View& view, const algebra::Type& type) {
  const Oid base = pg::call(getBaseType, type.oid);
  if (base == FLOAT4OID) return Rule::kReal;
  if (base == FLOAT8OID) return Rule::kDouble;
  if (view.uses.foreign_bytes && rows::may_be_padded(base)) return Rule::kPrinted;
  // An anonymous record claims an equality even if one of its fields has none.
  return type.equals.empty() || type.anonymous ? Rule::kImage : Rule::kEquality;
}

rows::Codec codec_for(const algebra::Type& type) { return {type.oid, type.typmod, type.collation}; }

}  // namespace

Tolerance::Tolerance(const catalog::View& view, const algebra::Type& type)
    : codec_(codec_for(type)), rule_(rule_for(view, type)), foreign_bytes_(view.uses.foreign_bytes) {}

bool Tolerance::alike(rows::Value a, rows::Value b) const {
  if (rule_ != Rule::kEquality || a.null || b.null) return same(a, b);
  return codec_.same(a.datum, b.datum, rows::Sameness::kEquality);
}

bool Tolerance::same(rows::Value a, rows::Value b) const {
  if (a.null || b.null) return a.null == b.null;
  if (is_float()) return within_rounding({a, rule_}, {b, rule_}, rule_);
  return foreign_bytes_ ? image(a) == image(b) : codec_.same(a.datum, b.datum, rows::Sameness::kImage);
}

std::string Tolerance::image(rows::Value value) const {
  std::string result;
  if (foreign_bytes_) {
    codec_.print(value, result);
  } else {
    codec_.write(value, result);
  }
  return result;
}

std::vector<Tolerance> tolerances_of(const catalog::View& view, const algebra::Cols& cols) {
  std::vector<Tolerance> result;
  result.reserve(cols.size());
  for (const algebra::Col col : cols) result.emplace_back(view, col);
  return result;
}

rows::Delta cancel_alike(const std::vector<Tolerance>& tolerances, const rows::Delta& weighted) {
  // Identical rows cancel first, which in most cases leaves nothing.
  const rows::Delta rest = rows::net(rows::or_null(weighted));
  if (!rest) return nullptr;

  const rows::Shape& shape = rest->shape();
  rows::Grouping grouping{{}, rows::Sameness::kEquality, {}};
  for (const size_t column : shape.all()) {
    if (tolerances[column].rule() == Rule::kImage) grouping.compared.emplace_back(column, rows::Sameness::kImage);
    if (tolerances[column].rule() != Rule::kEquality) continue;
    grouping.hashed.push_back(column);
    grouping.compared.emplace_back(column, rows::Sameness::kEquality);
  }
  rows::Grouper grouper(
      shape, grouping, [&](rows::Row) { return std::make_unique<Candidates>(shape, tolerances); },
      4 * sizeof(Candidates));
  grouper.add(*rest);
  const rows::Delta result = std::make_shared<rows::Rows>(rest->shape_ptr());
  grouper.drain([&](std::span<rows::Group> groups) {
    for (const rows::Group& group : groups) {
      auto& candidates = static_cast<Candidates&>(*group.summary);
      candidates.cancel();
      candidates.put_remaining(*result);
    }
  });
  return rows::or_null(result);
}

}  // namespace ivm::verify
