#include "query/sieve.hpp"

#include "pg/nodes.hpp"

extern "C" {
#include "catalog/pg_opfamily.h"
#include "pg/integers.hpp"
}

namespace ivm::query {
namespace {

// The B-tree operator family of date, timestamp and timestamptz.
constexpr Oid kDateTimeFamily = 434;

bool is_date_or_timestamp(Oid type) { return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID; }
// Whether values of the two types compare as the integers that represent them do.
bool have_one_unit(Oid a, Oid b) { return pg::is_integer(a) ? pg::is_integer(b) : a == b && is_date_or_timestamp(a); }

// The contents of a text, unless it is compressed or out of line.
std::optional<std::string_view> plain_text(Datum value, bool padded) {
  const char* text = DatumGetPointer(value);
  if (VARATT_IS_EXTERNAL(text) || VARATT_IS_COMPRESSED(text)) return std::nullopt;
  const std::string_view result(VARDATA_ANY(text), VARSIZE_ANY_EXHDR(text));
  return padded ? result.substr(0, result.find_last_not_of(' ') + 1) : result;
}

// The column, if the node is one, also where it is read as a binary-compatible type.
const Var* column_in(const Node* node) {
  if (IsA(node, RelabelType)) node = reinterpret_cast<const Node*>(reinterpret_cast<const RelabelType*>(node)->arg);
  const auto* column = IsA(node, Var) ? reinterpret_cast<const Var*>(node) : nullptr;
  return column != nullptr && column->varattno > 0 ? column : nullptr;
}

const Const* constant_in(const Node* node) {
  const auto* constant = IsA(node, Const) ? reinterpret_cast<const Const*>(node) : nullptr;
  return constant != nullptr && !constant->constisnull ? constant : nullptr;
}

}  // namespace

Sieve::Sieve(const List* conditions) {
  for (Node* condition : pg::items<Node>(conditions)) {
    if (const auto* test = IVM_AS(OpExpr, condition); test && list_length(test->args) == 2) {
      const Node *left = pg::node(linitial(test->args)), *right = pg::node(lsecond(test->args));
      add_comparison(test->opno, left, right);
      if (const Const* text = constant_in(right))
        add_choice(test->opno, test->inputcollid, left, {&text->constvalue, 1});
    } else if (const auto* any = IVM_AS(ScalarArrayOpExpr, condition); any && any->useOr) {
      const Const* array = constant_in(pg::node(lsecond(any->args)));
      if (array == nullptr || (array->consttype != TEXTARRAYOID && array->consttype != BPCHARARRAYOID)) continue;
      Datum* texts = nullptr;
      int count = 0;
      pg::call([&] {
        ArrayType* own = DatumGetArrayTypeP(array->constvalue);
        if (!ARR_HASNULL(own))
          deconstruct_array(own, ARR_ELEMTYPE(own), -1, false, TYPALIGN_INT, &texts, nullptr, &count);
      });
      add_choice(any->opno, any->inputcollid, pg::node(linitial(any->args)), std::span(texts, count));
    }
  }
}

void Sieve::add_comparison(Oid op, const Node* left, const Node* right) {
  const Oid left_type = pg::call(exprType, left), right_type = pg::call(exprType, right);
  const bool one_unit = have_one_unit(left_type, right_type);
  const Var *column = column_in(left), *other = column_in(right);
  if (column == nullptr || (!one_unit && (left_type != DATEOID || right_type != TIMESTAMPOID))) return;
  const int strategy =
      pg::call(get_op_opfamily_strategy, op, pg::is_integer(left_type) ? Oid{INTEGER_BTREE_FAM_OID} : kDateTimeFamily);
  if (strategy == InvalidStrategy) return;
  const Integer first{static_cast<size_t>(column->varattno - 1), left_type};
  if (const Const* bound = constant_in(right)) return add_range(first, strategy, *bound);
  if (other == nullptr || !one_unit) return;
  const Integer second{static_cast<size_t>(other->varattno - 1), right_type};
  if (strategy <= BTEqualStrategyNumber) orders_.push_back({first, second, strategy == BTLessStrategyNumber});
  if (strategy >= BTEqualStrategyNumber) orders_.push_back({second, first, strategy == BTGreaterStrategyNumber});
}

// The range includes its ends even for `<` and `>`, and a day more where a date is compared with a timestamp. That lets
// few rows through, and needs no care at the limits of a type.
void Sieve::add_range(Integer value, int strategy, const Const& bound) {
  int64 number = pg::integer_of(bound.constvalue, bound.consttype), slack = 0;
  if (!have_one_unit(value.type, bound.consttype)) {
    if (TIMESTAMP_NOT_FINITE(number)) return;
    number /= USECS_PER_DAY;
    slack = 1;
  }
  ranges_.push_back({value, strategy >= BTEqualStrategyNumber ? number - slack : PG_INT64_MIN,
                     strategy <= BTEqualStrategyNumber ? number + slack : PG_INT64_MAX});
}

// The server looks for a value in a long list by its hash, which is quicker than this.
void Sieve::add_choice(Oid op, Oid collation, const Node* column, std::span<const Datum> texts) {
  constexpr size_t kMostTexts = 16;
  const Var* own = column_in(column);
  if (own == nullptr || (op != TextEqualOperator && op != BpcharEqualOperator) || texts.empty() ||
      texts.size() > kMostTexts || collation == InvalidOid || !pg::call(get_collation_isdeterministic, collation))
    return;
  Choice choice{static_cast<size_t>(own->varattno - 1), op == BpcharEqualOperator, {}};
  for (const Datum text : texts) {
    const std::optional<std::string_view> plain = plain_text(text, choice.padded);
    if (!plain) return;
    choice.texts.push_back(*plain);
  }
  choices_.push_back(std::move(choice));
}

int64 Sieve::Integer::in(rows::Row row) const { return pg::integer_of(row.values[column], type); }

bool Sieve::Choice::may_hold(Datum value) const {
  const std::optional<std::string_view> text = plain_text(value, padded);
  return !text || std::ranges::find(texts, *text) != texts.end();
}

bool Sieve::rejects(rows::Row row) const {
  for (const auto& [value, least, most] : ranges_) {
    if (row.nulls[value.column] || value.in(row) < least || value.in(row) > most) return true;
  }
  for (const auto& [lower, higher, strict] : orders_) {
    if (row.nulls[lower.column] || row.nulls[higher.column]) return true;
    if (strict ? lower.in(row) >= higher.in(row) : lower.in(row) > higher.in(row)) return true;
  }
  return std::ranges::any_of(choices_, [&](const Choice& choice) {
    return row.nulls[choice.column] || !choice.may_hold(row.values[choice.column]);
  });
}

bool Sieve::next(rows::Rows::Reader& reader, rows::Row& row) const {
  while (reader.next(row)) {
    if (!rejects(row)) return true;
  }
  return false;
}

}  // namespace ivm::query
