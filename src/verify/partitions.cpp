// Reconciles a Window with its backing table: see steps.hpp. Each function of each partition is judged by itself.
#include "verify/steps.hpp"
#include "verify/window_judge.hpp"

namespace ivm::verify {
namespace {

// A fresh row has all the columns of the input, then the functions, and then two ranks for each order-sensitive call:
// by all its sort keys, and by its own. A stored row has the step's own columns.
class WindowReconciler {
 public:
  WindowReconciler(const Evaluator& evaluator, const algebra::Rel& rel)
      : evaluator_(evaluator),
        rel_(rel),
        input_cols_(rel.inputs[0]->cols),
        fresh_cols_(input_cols_),
        calls_(order_sensitive_functions(evaluator.view, rel)),
        tolerances_(tolerances_of(evaluator.view, rel.cols)),
        input_tolerances_(tolerances_of(evaluator.view, input_cols_)),
        result_{std::make_shared<rows::Rows>(evaluator.shape_of(rel.cols)), {}} {
    // Row numbers come first, because they tell the order to the other functions of their window.
    std::stable_partition(calls_.begin(), calls_.end(),
                          [](const WindowCall& call) { return call.kind == WindowCall::Kind::kRowNumber; });
    judges_.reserve(calls_.size());
    for (const WindowCall& call : calls_) judges_.emplace_back(evaluator, rel, call);

    const size_t first_function = rel.cols.size() - std::get<algebra::Window>(rel.op).functions.size();
    for (size_t column = 0; column < rel.cols.size(); ++column) {
      if (column >= first_function) fresh_cols_.push_back(rel.cols[column]);
      in_fresh_.push_back(algebra::position(fresh_cols_, rel.cols[column]));
      const auto is_this = [&](const WindowCall& call) { return call.column == column; };
      if (std::any_of(calls_.begin(), calls_.end(), is_this)) continue;
      (column < first_function || tolerances_[column].codec().exact() ? identifying_ : inexact_).push_back(column);
    }
  }

  StepResult run() {
    const algebra::Expr all_columns = evaluator_.evaluate(*algebra::make(rel_.op, fresh_cols_, rel_.inputs));
    KeyedRows fresh{"SELECT *", evaluator_.types_of(fresh_cols_), {}};
    KeyedRows stored{evaluator_.stored(rel_), evaluator_.types_of(rel_.cols), {}};
    for (const algebra::Key& key : plan::keys_of(rel_)) {
      if (key.dependent) continue;
      fresh.keys.push_back(algebra::position(fresh_cols_, key.col));
      stored.keys.push_back(algebra::position(rel_.cols, key.col));
    }
    for (const WindowCall& call : calls_) {
      fresh.query += ", " + rank_by(call.order()) + ", " + rank_by(evaluator_.own_keys.of_window(call.order()));
      fresh.columns.insert(fresh.columns.end(), 2, {INT8OID});
    }
    fresh.query += " FROM " + algebra::from_item(all_columns, fresh_cols_);
    evaluator_.for_each_group({fresh, stored}, [&](const GroupRows& group) { reconcile(group[0], group[1]); });
    return result_;
  }

 private:
  using Identified = std::vector<std::pair<std::string, rows::Row>>;

  // Rows with the images of their identifying columns, in the order of those.
  Identified identify(const std::vector<rows::Row>& unsorted, bool are_fresh) const {
    Identified result;
    for (const rows::Row row : unsorted) {
      std::string& image = result.emplace_back("", row).first;
      for (const size_t column : identifying_)
        image += tolerances_[column].image(row[are_fresh ? in_fresh_[column] : column]);
    }
    std::sort(result.begin(), result.end(), [](const auto& a, const auto& b) {
      pg::check_interrupts();
      return a.first < b.first;
    });
    return result;
  }

  std::string input_image(rows::Row row) const {
    std::string image;
    for (size_t column = 0; column < input_cols_.size(); ++column)
      image += input_tolerances_[column].image(row[column]);
    return image;
  }

  // Leaves out the stored rows, unless they pair off with the fresh ones.
  Partition pair_off(const std::vector<rows::Row>& fresh_rows, const std::vector<rows::Row>& stored_rows) const {
    const Identified fresh = identify(fresh_rows, true), stored = identify(stored_rows, false);
    const bool paired = std::equal(fresh.begin(), fresh.end(), stored.begin(), stored.end(),
                                   [](const auto& a, const auto& b) { return a.first == b.first; });
    Partition result;
    for (size_t i = 0; i < fresh.size(); ++i) {
      pg::check_interrupts();
      result.input.push_back(fresh[i].second);
      if (paired) result.stored.push_back(stored[i].second);
      if (i == 0 || fresh[i].first != fresh[i - 1].first) {
        result.twins.push_back({i, i, true});
      } else if (input_image(fresh[i].second) != input_image(fresh[i - 1].second)) {
        result.twins.back().identical = false;
      }
      ++result.twins.back().end;
    }
    return result;
  }

  // The images start with the call's arguments, so that Ties::forward and Ties::backward show it opposite orders.
  Ties ties_of(const WindowCall& call, const Partition& partition, pg::Callback<Datum(size_t)> rank_of_row) const {
    std::vector<Ties::Member> members;
    for (size_t i = 0; i < partition.input.size(); ++i) {
      std::string image;
      for (const algebra::Col col : call.args) {
        if (col == 0) continue;
        const size_t column = algebra::position(input_cols_, col);
        image += input_tolerances_[column].image(partition.input[i][column]);
      }
      members.push_back({DatumGetInt64(rank_of_row(i)), image + input_image(partition.input[i])});
    }
    return Ties(members);
  }

  bool has_fresh_values(const Partition& partition, size_t column) const {
    std::vector<rows::Value> values;
    for (const rows::Row row : partition.input) values.push_back(row[in_fresh_[column]]);
    return partition.has_values(column, std::move(values), tolerances_[column]);
  }

  // The columns whose stored values are right for some order. It also notes those that the ties leave open.
  std::set<size_t> right_columns(const Partition& partition) {
    const bool paired = !partition.stored.empty();
    const bool pairs_are_known = std::all_of(partition.twins.begin(), partition.twins.end(),
                                             [](const Partition::Twins& twins) { return twins.identical; });
    std::set<size_t> right;
    std::map<std::string, size_t> row_numbers;  // for an ORDER BY, a right column of row_number() over it
    for (size_t i = 0; i < calls_.size(); ++i) {
      const WindowCall& call = calls_[i];
      const auto ties_by = [&](size_t column) {
        return ties_of(call, partition, [&](size_t row) { return partition.input[row].values[column]; });
      };
      const size_t rank_column = fresh_cols_.size() + 2 * i;
      const algebra::Col col = rel_.cols[call.column];
      if (!result_.open.contains(col) && ties_by(rank_column + 1).matter()) result_.open.insert(col);
      if (!paired) continue;

      // A call with `ties` is computed from a sort of its own.
      const bool shares_order = pairs_are_known && call.function->ties.empty();
      const std::string order = algebra::order_by(call.order()).sql();
      const auto numbered = shares_order ? row_numbers.find(order) : row_numbers.end();
      const auto stored_number = [&](size_t row) { return partition.stored[row].values[numbered->second]; };
      const bool is_right =
          numbered != row_numbers.end()
              ? judges_[i].accepts(partition, ties_of(call, partition, stored_number))
              : has_fresh_values(partition, call.column) || judges_[i].accepts(partition, ties_by(rank_column));
      if (!is_right) continue;
      right.insert(call.column);
      if (shares_order && call.kind == WindowCall::Kind::kRowNumber && call.function->rule.cap == 0)
        row_numbers.emplace(order, call.column);
    }
    for (const size_t column : inexact_) {
      if (paired && has_fresh_values(partition, column)) right.insert(column);
    }
    return right;
  }

  void reconcile(const std::vector<rows::Row>& fresh, const std::vector<rows::Row>& stored) {
    const Partition partition = pair_off(fresh, stored);
    const std::set<size_t> right = right_columns(partition);
    rows::RowBuffer row(rel_.cols.size());
    for (size_t i = 0; i < partition.input.size(); ++i) {
      pg::check_interrupts();
      for (size_t column = 0; column < rel_.cols.size(); ++column)
        row.set(column, right.contains(column) ? partition.stored[i][column] : partition.input[i][in_fresh_[column]]);
      result_.rows->put(row, 1);
    }
  }

  const Evaluator& evaluator_;
  const algebra::Rel& rel_;
  const algebra::Cols& input_cols_;
  algebra::Cols fresh_cols_;
  std::vector<size_t> in_fresh_;  // for each of the step's columns, its position in a fresh row
  // The step's columns that no order changes: those that must be the same byte for byte, and the others.
  std::vector<size_t> identifying_, inexact_;
  std::vector<WindowCall> calls_;
  std::vector<WindowJudge> judges_;  // parallel to calls_
  std::vector<Tolerance> tolerances_, input_tolerances_;
  StepResult result_;
};

}  // namespace

StepResult reconcile_partitions(const Evaluator& evaluator, const algebra::Rel& rel) {
  return WindowReconciler(evaluator, rel).run();
}

}  // namespace ivm::verify
