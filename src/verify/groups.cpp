// Reconciles a Reduce with its backing table: see steps.hpp. Each aggregate of each group is judged by itself.
#include "verify/elements.hpp"
#include "verify/steps.hpp"
#include "verify/ties.hpp"
#include "verify/tolerance.hpp"

namespace ivm::verify {
namespace {

// One order-sensitive aggregate. It takes the rows of a group with the columns `input`, and then their ranks.
// The rank by all its sort keys is at `rank_column`, and the rank by its own keys follows.
class AggregateJudge {
 public:
  AggregateJudge(const Evaluator& evaluator, const algebra::Rel& rel, const AggregateCall& call,
                 const algebra::Cols& input, size_t rank_column)
      : call_(call),
        type_(evaluator.types_of({rel.cols[call.column]})[0]),
        tolerance_(evaluator.view, rel.cols[call.column]),
        read_tolerances_(tolerances_of(evaluator.view, call.reads)),
        rank_column_(rank_column),
        whole_(evaluator, "SELECT " + call.call + ", 0::bigint FROM " + render::delta_item(0, input), input, {type_}),
        each_row_(evaluator, each_row_query(call, input), input, {type_, type_}) {
    for (const algebra::Col col : call.reads) read_columns_.push_back(algebra::position(input, col));
  }

  // Whether another order could have changed the value of any group so far.
  bool met_ties() const { return met_ties_; }

  // Whether some order of the group's rows gives the stored value, if there is one.
  bool accepts(std::span<const rows::Row> group, std::optional<rows::Value> stored, rows::Value fresh) {
    const bool unchanged = stored && tolerance_.same(*stored, fresh);
    if (!met_ties_) {
      const Ties own = ties_in(group, rank_column_ + 1);
      met_ties_ = own.matter() && (call_.kind != Kind::kUnknown || differ(samples(group, own, fresh)));
    }
    if (unchanged || !stored) return unchanged;
    const Ties ties = ties_in(group, rank_column_);
    const bool possible = ties.matter() && is_possible(group, ties, *stored, fresh);
    met_ties_ |= possible;
    return possible;
  }

 private:
  using Kind = AggregateCall::Kind;

  // For each row, the aggregate of that row alone, and of two copies of it. The second shows what goes between two
  // elements. It is asked only of a concatenation, since another aggregate might refuse duplicates.
  static algebra::Expr each_row_query(const AggregateCall& call, const algebra::Cols& input) {
    const algebra::Expr over_row =
        "(SELECT " + call.call + " FROM (SELECT " + algebra::list_of(call.reads) + ") one_row";
    const algebra::Expr once = over_row + ")";
    const algebra::Expr twice = call.kind == Kind::kConcatenation ? over_row + ", (VALUES (1), (2)) copies(n))"
                                                                  : algebra::null_of(call.call.type);
    return "SELECT " + once + ", " + twice + ", " + render::weight_name(0) + " FROM " + render::delta_item(0, input);
  }

  Ties ties_in(std::span<const rows::Row> group, size_t rank_column) const {
    std::vector<Ties::Member> members;
    for (const rows::Row row : group) {
      pg::check_interrupts();
      Ties::Member& member = members.emplace_back(Ties::Member{DatumGetInt64(row.values[rank_column]), {}});
      for (size_t i = 0; i < read_columns_.size(); ++i)
        member.image += read_tolerances_[i].image(row[read_columns_[i]]);
    }
    return Ties(members);
  }

  rows::Value evaluate(std::span<const rows::Row> group, const Sequence& sequence) {
    return whole_.run(group, sequence).at(0)[0];
  }

  // The aggregate's values in three orders.
  std::vector<rows::Value> samples(std::span<const rows::Row> group, const Ties& ties, rows::Value fresh) {
    return {fresh, evaluate(group, ties.forward()), evaluate(group, ties.backward())};
  }

  bool differ(const std::vector<rows::Value>& values) const {
    return std::any_of(values.begin(), values.end(), [&](rows::Value own) { return !tolerance_.same(own, values[0]); });
  }

  bool is_possible(std::span<const rows::Row> group, const Ties& ties, rows::Value stored, rows::Value fresh) {
    if (call_.kind == Kind::kUnknown) return fits_behaviour(group, ties, stored, fresh);
    if (stored.null || fresh.null) return false;
    const std::vector<rows::Row> alone = each_row_.run(group, ties.forward());
    if (call_.kind == Kind::kLastPerKey) return has_last_of_each_key(alone, ties, stored.datum);

    std::string ending;
    const std::vector<std::vector<Element>> runs = elements_of(alone, ties, ending);
    const auto consists_of_runs = [&](std::string_view text) {
      text.remove_prefix(bounds_of(text).size());
      return !runs.empty() && text.ends_with(ending) &&
             is_concatenation(text.substr(0, text.size() - ending.size()), runs);
    };
    const std::string stored_text = text_of(type_.type, stored.datum), fresh_text = text_of(type_.type, fresh.datum);
    if (consists_of_runs(stored_text)) return bounds_of(stored_text) == bounds_of(fresh_text);
    // Even a right value may be no concatenation, as when xmlagg merges its elements' XML declarations.
    return !consists_of_runs(fresh_text) && fits_behaviour(group, ties, stored, fresh);
  }

  // What precedes the elements of an array that does not start at 1, such as `[1:2][0:1]=`.
  std::string_view bounds_of(std::string_view text) const {
    if (!text.starts_with('[') || pg::call(get_element_type, type_.type) == InvalidOid) return {};
    return text.substr(0, text.find('=') + 1);
  }

  std::string text_without_bounds(rows::Value value) const {
    const std::string text = text_of(type_.type, value.datum);
    return text.substr(bounds_of(text).size());
  }

  // Derives each row's element from its aggregate alone and doubled: `{7}` and `{7,7}` give `{7`, `,7`, and the
  // ending `}`. Rows that the aggregate skips, and runs of only such rows, are left out.
  std::vector<std::vector<Element>> elements_of(const std::vector<rows::Row>& alone, const Ties& ties,
                                                std::string& ending) const {
    const bool is_json = type_.type == JSONOID || type_.type == JSONBOID;
    std::vector<std::vector<Element>> runs;
    for (const Ties::Run& run : ties.runs()) {
      std::vector<Element> elements;
      for (size_t position = run.begin; position < run.end; ++position) {
        pg::check_interrupts();
        if (alone[position].nulls[0]) continue;
        const std::string once = text_without_bounds(alone[position][0]);
        const std::string twice =
            call_.kind == Kind::kUniqueMembers ? with_member_twice(once) : text_without_bounds(alone[position][1]);
        if (is_json && once == twice) continue;  // ABSENT ON NULL
        const size_t shared = std::mismatch(once.begin(), once.end(), twice.begin(), twice.end()).first - once.begin();
        ending = once.substr(shared);
        elements.push_back({once.substr(0, shared), twice.substr(shared, twice.size() - once.size())});
      }
      if (!elements.empty()) runs.push_back(std::move(elements));
    }
    return runs;
  }

  // `{ "a" : 1 }` becomes `{ "a" : 1, "a" : 1 }`. An object without members stays as it is.
  static std::string with_member_twice(const std::string& object) {
    if (object.find('"') == std::string::npos) return object;
    return object.substr(0, object.size() - 2) + "," + object.substr(1);
  }

  // The value of each key must come from a row of the last run that has the key.
  static bool has_last_of_each_key(const std::vector<rows::Row>& alone, const Ties& ties, Datum stored) {
    const std::map<std::string, std::string> members = members_of(stored);
    std::map<std::string, std::pair<size_t, bool>> last;  // by key: where that run begins, and whether it has the value
    for (size_t position = 0; position < alone.size(); ++position) {
      pg::check_interrupts();
      if (alone[position].nulls[0]) continue;
      for (const auto& [key, value] : members_of(alone[position].values[0])) {
        const auto member = members.find(key);
        if (member == members.end()) return false;
        auto& [begin, found] = last[key];
        const size_t own = ties.run_at(position).begin;
        found = (found && begin == own) || member->second == value;
        begin = own;
      }
    }
    return last.size() == members.size() &&
           std::all_of(last.begin(), last.end(), [](const auto& entry) { return entry.second.second; });
  }

  // Whether the value is in a column that the call reads. Only an aggregate that returns such values is run on single
  // rows, because another may raise an error for them, as when it divides by the number of rows less one.
  bool is_argument(std::span<const rows::Row> group, rows::Value value) const {
    const std::string image = tolerance_.image(value);
    return std::any_of(group.begin(), group.end(), [&](rows::Row row) {
      pg::check_interrupts();
      for (size_t i = 0; i < read_columns_.size(); ++i) {
        if (read_tolerances_[i].image(row[read_columns_[i]]) == image) return true;
      }
      return false;
    });
  }

  // Whether the stored value is that of a row from the same run as the `sampled` values. No value if no run has them
  // all.
  std::optional<bool> is_picked(std::span<const rows::Row> group, const Ties& ties, rows::Value stored,
                                const std::vector<rows::Value>& sampled) {
    const std::vector<rows::Row> alone = each_row_.run(group, ties.forward());
    const bool may_be_null = std::any_of(sampled.begin(), sampled.end(), [](rows::Value own) { return own.null; });
    std::optional<bool> result;
    for (const Ties::Run& run : ties.runs()) {
      pg::check_interrupts();
      const std::span<const rows::Row> tied = std::span(alone).subspan(run.begin, run.size());
      const auto is_of_run = [&](rows::Value value) {
        return std::any_of(tied.begin(), tied.end(), [&](rows::Row row) { return tolerance_.same(row[0], value); });
      };
      if (!std::all_of(sampled.begin(), sampled.end(), is_of_run)) continue;
      if (is_of_run(stored) && (!stored.null || may_be_null)) return true;
      result = false;
    }
    return result;
  }

  // For an aggregate of which nothing is known. If there are too many orders to try, the stored value must have what
  // the values of three orders have in common.
  bool fits_behaviour(std::span<const rows::Row> group, const Ties& ties, rows::Value stored, rows::Value fresh) {
    if (ties.are_few())
      return ties.any_order([&](const Sequence& order) { return tolerance_.same(evaluate(group, order), stored); });

    const std::vector<rows::Value> values = samples(group, ties, fresh);
    if (!differ(values)) return false;
    const auto all_samples = [&](const auto& test) { return std::all_of(values.begin(), values.end(), test); };

    // It picks the value of one row, as any_value does.
    if (all_samples([&](rows::Value own) { return own.null || is_argument(group, own); })) {
      if (const std::optional<bool> picked = is_picked(group, ties, stored, values)) return *picked;
    }

    // It collects the values of all rows.
    if (fresh.null) return true;
    const std::string text = text_of(type_.type, fresh.datum);
    const auto is_rearranged = [&](rows::Value own) {
      return !own.null && is_anagram(text_of(type_.type, own.datum), text);
    };
    return !all_samples(is_rearranged) || is_rearranged(stored);
  }

  const AggregateCall& call_;
  rows::Column type_;
  Tolerance tolerance_;
  std::vector<Tolerance> read_tolerances_;  // parallel to call_.reads
  std::vector<size_t> read_columns_;        // likewise: positions in a row of the group
  size_t rank_column_;
  Trial whole_, each_row_;
  bool met_ties_ = false;
};

}  // namespace

StepResult reconcile_groups(const Evaluator& evaluator, const algebra::Rel& rel) {
  enum : size_t { kFresh, kStored, kInput };
  const algebra::Keys& keys = std::get<algebra::Reduce>(rel.op).keys;
  const std::vector<AggregateCall> calls = order_sensitive_aggregates(evaluator.view, rel);

  algebra::ColSet needed = algebra::set_of(algebra::columns_of(keys));
  for (const AggregateCall& call : calls) needed.insert(call.reads.begin(), call.reads.end());
  const algebra::Cols input(needed.begin(), needed.end());
  std::vector<size_t> own_keys, input_keys;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i].dependent) continue;
    own_keys.push_back(i);
    input_keys.push_back(algebra::position(input, keys[i].col));
  }
  const algebra::Expr fresh = evaluator.groups(rel, [](const algebra::Type& type) { return type.bounded; });
  std::vector<KeyedRows> queries{{fresh, evaluator.types_of(rel.cols), own_keys},
                                 {evaluator.stored(rel), evaluator.types_of(rel.cols), own_keys}};

  std::map<size_t, AggregateJudge> judges;  // by column
  if (!calls.empty()) {
    KeyedRows ranked{"SELECT " + algebra::list_of(input), evaluator.types_of(input), input_keys};
    for (const AggregateCall& call : calls) {
      judges.try_emplace(call.column, evaluator, rel, call, input, ranked.columns.size());
      ranked.query += ", " + rank_by(call.order) + ", " +
                      rank_by(evaluator.own_keys.of_aggregate(call.order, call.function, !keys.empty()));
      ranked.columns.insert(ranked.columns.end(), 2, {INT8OID});
    }
    ranked.query += " FROM " + evaluator.from(*rel.inputs[0]);
    queries.push_back(std::move(ranked));
  }

  StepResult result{std::make_shared<rows::Rows>(evaluator.shape_of(rel.cols)), {}};
  const std::vector<Tolerance> tolerances = tolerances_of(evaluator.view, rel.cols);
  rows::RowBuffer row(rel.cols.size());
  evaluator.for_each_group(queries, [&](const GroupRows& group) {
    if (group[kFresh].empty()) return;
    for (size_t column = 0; column < rel.cols.size(); ++column) {
      const rows::Value fresh = group[kFresh][0][column];
      std::optional<rows::Value> stored;
      if (!group[kStored].empty()) stored = group[kStored][0][column];
      const auto judge = judges.find(column);
      const bool keeps = judge != judges.end() ? judge->second.accepts(group[kInput], stored, fresh)
                                               : stored && tolerances[column].alike(*stored, fresh);
      row.set(column, keeps ? stored.value_or(fresh) : fresh);
    }
    result.rows->put(row, 1);
  });
  for (const auto& [column, judge] : judges) {
    if (judge.met_ties()) result.open.insert(rel.cols[column]);
  }
  return result;
}

}  // namespace ivm::verify
