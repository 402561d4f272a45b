// A bound is computed as a numeric, which is exact and does not overflow, with times as seconds since the epoch. It is
// widened by what the original's arithmetic may differ from that, and then clamped to the subject's type.
#include "optimize/bounds.hpp"

#include <algorithm>

namespace ivm::optimize {
using namespace algebra;

namespace {

// No zone's offset has ever differed from another of its offsets by this many seconds.
constexpr const char* kZoneSlack = "97200";

Scale scale_of(const Expr& expr) { return expr.type ? expr.type->scale : Scale::kNone; }

bool is_instant(Scale scale) { return scale >= Scale::kDate && scale <= Scale::kTimestampTz; }

Expr extracted(const char* field, const Expr& value) { return "EXTRACT(" + (field + (" FROM (" + value + "))")); }

// Whether it is an integer, or a constant that is written with digits.
bool is_never_nan(const Expr& number) {
  std::string sql = number.sql();
  for (const std::string_view cast : {"::numeric", "::double precision", "::real"}) {
    for (size_t at = sql.find(cast); at != std::string::npos; at = sql.find(cast)) sql.erase(at, cast.size());
  }
  return scale_of(number) == Scale::kInteger || sql.find_first_not_of("0123456789.-e()' ") == std::string::npos;
}

// Says that the sum of a subject and other terms, each with its sign, is at most zero.
class LinearInequality {
 public:
  explicit LinearInequality(const ColSet& unknown) : unknown_(unknown) {}

  std::optional<Bound> solve(const Expr& lesser, int sign, const Expr& greater) {
    if (!add(lesser, sign, Scale::kNone)) return std::nullopt;
    const bool in_lesser = !subject_.empty();
    if (!add(greater, -1, Scale::kNone) || subject_.empty()) return std::nullopt;
    const Scale scale = scale_of(subject_);
    const bool is_lower = sign_ < 0;
    const std::optional<Expr> limit = is_number(scale) ? number_limit() : time_limit();
    if (!limit) return std::nullopt;
    const Expr condition =
        "(" + subject_ + (is_lower ? ") OPERATOR(pg_catalog.>=) " : ") OPERATOR(pg_catalog.<=) ") + *limit;
    return Bound{.subject = subject_,
                 .is_lower = is_lower,
                 .condition = condition.typed(boolean()),
                 .misses_nan = !in_lesser && !is_lower && is_number(scale) && scale != Scale::kInteger,
                 .rules_out_nan = in_lesser && is_never_nan(greater)};
  }

 private:
  struct Term {
    Expr value;
    int sign;
    bool counts_days;  // a number that is added to a date
  };

  // Follows the sums and differences down to the subject. `parent` is the scale of the one above.
  bool add(const Expr& expr, int sign, Scale parent) {
    const Scale scale = scale_of(expr);
    if (scale == Scale::kNone) return false;
    seen_.insert(scale);
    if (!overlaps(expr.columns(), unknown_)) {
      terms_.push_back({expr, sign, is_instant(parent)});
      return !expr.fragile;
    }
    if (is_instant(parent) && !is_instant(scale)) return false;
    const Form* form = expr.form.get();
    if (form == nullptr || form->kind == Form::Kind::kAbsolute) {
      if (!subject_.empty() || !within(expr.columns(), unknown_) || expr.fragile) return false;
      subject_ = expr;
      sign_ = sign;
      return scale != Scale::kInterval;
    }
    has_epoch_ |= form->kind == Form::Kind::kEpoch;
    return add(form->operands[0], sign, scale) &&
           (form->operands.size() == 1 ||
            add(form->operands[1], form->kind == Form::Kind::kDifference ? -sign : sign, scale));
  }

  // The exact limit, moved outwards by the slacks.
  Expr total(const Exprs& values, const Exprs& slacks) const {
    Expr sum = "(0";
    for (size_t i = 0; i < terms_.size(); ++i) sum += (terms_[i].sign == sign_ ? " - " : " + ") + values[i];
    for (const Expr& slack : slacks) sum += (sign_ < 0 ? " - " : " + ") + slack;
    return sum + ")";
  }

  // The limit, clamped to `low` and `high`, between the SQL `before` and `after`. Where clamping would reject rows, or
  // the limit is NaN, the result is the type's `least` or `greatest` value instead.
  struct Conversion {
    std::string low, high, least, greatest, before, after;
  };
  Expr converted(const Expr& limit, const Conversion& to) const {
    const Expr open = sign_ < 0 ? limit + " NOT BETWEEN " + to.low + " AND 'Infinity' THEN " + to.least
                                : limit + " > " + to.high + " THEN " + to.greatest;
    const Expr clamped = sign_ < 0 ? "LEAST(" + limit + ", " + to.high : "GREATEST(" + limit + ", " + to.low;
    return "(CASE WHEN " + open + " ELSE " + to.before + "pg_catalog.round(" + clamped + "), 40)" + to.after + " END)";
  }

  std::optional<Expr> number_limit() const {
    if (!std::ranges::all_of(seen_, is_number)) return std::nullopt;
    Exprs values, slacks;
    for (const Term& term : terms_) values.push_back("(" + term.value + ")::numeric");
    if (seen_.contains(Scale::kFloat4) || seen_.contains(Scale::kFloat8)) {
      // The cast to numeric keeps 6 digits of a float4, and 15 of a float8.
      const char* error = seen_.contains(Scale::kFloat4) ? ") * 1e-4" : ") * 1e-13";
      for (const Expr& value : values) slacks.push_back("pg_catalog.abs(" + value + error);
      slacks.emplace_back("1e-30");
    }
    const Expr limit = total(values, slacks);
    if (scale_of(subject_) == Scale::kNumeric)
      return sign_ > 0 ? limit : "(CASE WHEN " + limit + " = 'NaN' THEN '-Infinity' ELSE " + limit + " END)";
    if (scale_of(subject_) != Scale::kInteger)
      return converted(limit, {"-1e307", "1e307", "'-Infinity'", "'NaN'", "", "::float8"});
    const std::string least = "-9223372036854775808", greatest = "9223372036854775807";
    return converted(limit, {least, greatest, least, greatest, "", "::bigint"});
  }

  std::optional<Expr> time_limit() const {
    const bool zoned = scale_of(subject_) == Scale::kTimestampTz, has_zone = seen_.contains(Scale::kTimestampTz);
    const bool has_local = seen_.contains(Scale::kDate) || seen_.contains(Scale::kTimestamp);
    if (seen_.contains(Scale::kFloat4) || (has_epoch_ && has_zone && has_local)) return std::nullopt;
    Exprs values, slacks{"0.01"};  // for the rounding in to_timestamp()
    for (const Term& term : terms_) {
      const Scale scale = scale_of(term.value);
      if (is_number(scale)) {
        values.push_back("(" + term.value + ")::numeric" + (term.counts_days || !has_epoch_ ? " * 86400" : ""));
        continue;
      }
      values.push_back(extracted("epoch", term.value));
      if (scale == Scale::kInterval) {
        slacks.push_back(calendar_slack(term.value, has_zone));
      } else if ((scale == Scale::kTimestampTz) != zoned) {
        const Expr offset = extracted("timezone", "timestamptz '2000-01-01 00:00+00'");
        values.back() = "(" + values.back() + (zoned ? " - " : " + ") + offset + ")";
        if (zoned) slacks.emplace_back(kZoneSlack);
      }
    }
    // A local time may pass through an instant, and be compared as one.
    if (!zoned && has_zone) slacks.emplace_back(kZoneSlack);
    const Expr instant = converted(
        total(values, slacks), {"-2e11", "9e12", "'-infinity'", "'infinity'", "pg_catalog.to_timestamp(", "::float8)"});
    return zoned ? instant : "pg_catalog.timezone(interval '0', " + instant + ")";
  }

  // By how many seconds the interval can be longer or shorter than its epoch. That counts 30 days for a month and
  // 365.25 for a year, a comparison of intervals counts 360 for a year, and a day with a time zone may lack hours.
  static Expr calendar_slack(const Expr& interval, bool has_zone) {
    const auto size = [&](const char* field) { return "pg_catalog.abs(" + extracted(field, interval) + ")"; };
    const Expr days = "(6 * " + size("year") + " + " + size("month") + ")";
    Expr slack = "CASE WHEN " + days + " > 0 THEN (" + days + " + 6) * 86400";
    if (has_zone) slack += " WHEN " + size("day") + " > 0 THEN " + kZoneSlack;
    return slack + " ELSE 0 END";
  }

  const ColSet& unknown_;
  Expr subject_;
  int sign_ = 0;  // of the subject
  std::vector<Term> terms_;
  std::set<Scale> seen_;
  bool has_epoch_ = false;  // the numbers count seconds, and not days
};

// A range with both ends, in whichever order they are. It is NULL if one of them is.
Expr range_between(const Expr& a, const Expr& b, Scale scale) {
  const auto range = [&](const Expr& from, const Expr& to) {
    if (is_number(scale)) return "pg_catalog.numrange((" + from + ")::numeric, (" + to + ")::numeric, '[]')";
    // A range of dates is stored with the day after its last, which the last date of all does not have.
    if (scale == Scale::kDate) return "pg_catalog.daterange(" + from + ", NULLIF(" + to + ", '5874897-12-31'), '[]')";
    return (scale == Scale::kTimestamp ? "pg_catalog.tsrange(" : "pg_catalog.tstzrange(") + from + ", " + to +
           ", '[]')";
  };
  const auto operand = [](const Expr& own) { return own.as_column() != 0 ? own : "(" + own + ")"; };
  const Expr first = operand(a), second = operand(b);
  return "CASE WHEN " + first + " <= " + second + " THEN " + range(first, second) + " WHEN " + first + " > " + second +
         " THEN " + range(second, first) + " END";
}

}  // namespace

std::optional<Inequality> inequality_of(const Comparison& comparison) {
  const std::string& infix = comparison.infix;
  if (infix.ends_with(".<) ") || infix.ends_with(".<=) ")) return Inequality{comparison.left, comparison.right};
  if (infix.ends_with(".>) ") || infix.ends_with(".>=) ")) return Inequality{comparison.right, comparison.left};
  return std::nullopt;
}

std::vector<Bound> solve(const Inequality& inequality, const ColSet& unknown) {
  const Expr* inner = &inequality.lesser;
  while (const Form* cast = form_of(*inner, Form::Kind::kWidening)) {
    // A cast to a float rounds, so it must stay in sight.
    if (scale_of(*inner) > Scale::kNumeric) break;
    inner = cast->operands.data();
  }
  const Form* absolute = overlaps(inner->columns(), unknown) ? form_of(*inner, Form::Kind::kAbsolute) : nullptr;
  std::vector<Bound> bounds;
  for (const int sign : {1, -1}) {
    if (sign < 0 && absolute == nullptr) break;
    const Expr& lesser = absolute != nullptr ? absolute->operands[0] : inequality.lesser;
    if (auto bound = LinearInequality(unknown).solve(lesser, sign, inequality.greater)) bounds.push_back(*bound);
  }
  return bounds;
}

Exprs conditions_of(const std::vector<Bound>& bounds) {
  Exprs conditions;
  for (const Bound& bound : bounds) conditions.push_back(bound.condition);
  if (std::ranges::none_of(bounds, &Bound::misses_nan) || std::ranges::any_of(bounds, &Bound::rules_out_nan))
    return conditions;
  return {("(" + conjunction(conditions) + ") OR (" + bounds[0].subject + ") OPERATOR(pg_catalog.=) 'NaN'")
              .typed(boolean())};
}

std::vector<Bound> bounds_within(const Expr& value, const Expr& range) {
  const Scale scale = scale_of(value);
  if (!is_instant(scale) && scale != Scale::kInteger && scale != Scale::kNumeric) return {};
  const auto bound = [&](bool is_lower, const char* open) {
    const Expr limit = "CASE WHEN NOT pg_catalog.isempty(" + range + ") THEN COALESCE(pg_catalog." +
                       (is_lower ? "lower(" : "upper(") + range + "), " + open + ") END";
    const char* infix = is_lower ? ") OPERATOR(pg_catalog.>=) " : ") OPERATOR(pg_catalog.<=) ";
    return Bound{value, is_lower, ("(" + value + infix + limit).typed(boolean())};
  };
  if (scale == Scale::kInteger) return {bound(true, "-9223372036854775808"), bound(false, "9223372036854775807")};
  return {bound(true, "'-infinity'"), bound(false, scale == Scale::kNumeric ? "'NaN'" : "'infinity'")};
}

std::optional<Span> span_of(const Inequality& low, const Inequality& high) {
  constexpr uint32_t kRangeFamily = 3919, kRangeQuadtreeFamily = 3474;
  static const auto support = std::make_shared<const IndexSupport>(IndexSupport{
      .method = "gist", .operator_class = {}, .families = {kRangeFamily, kRangeQuadtreeFamily}, .always_fits = true});
  std::set<Scale> scales;
  for (const Expr* end : {&low.lesser, &low.greater, &high.lesser, &high.greater}) {
    if (end->fragile) return std::nullopt;
    scales.insert(scale_of(*end) == Scale::kInteger ? Scale::kNumeric : scale_of(*end));
  }
  const Scale scale = *scales.begin();
  const auto is_indexable = [](const Expr& end) {
    return !end.stable && end.hazards.empty() && end.sql().find("ivm.field(") == std::string::npos;
  };
  // Only among values of one type is the cast of floats to numeric sure to keep their order.
  if (scales.size() > 1 || !(is_number(scale) || is_instant(scale)) || !is_indexable(low.lesser) ||
      !is_indexable(high.greater))
    return std::nullopt;
  const Expr range = range_between(low.lesser, high.greater, scale).typed(low.lesser.type);
  const Expr condition = range + " OPERATOR(pg_catalog.&&) " + range_between(high.lesser, low.greater, scale);
  return Span{range, condition.typed(boolean()), support};
}

}  // namespace ivm::optimize
