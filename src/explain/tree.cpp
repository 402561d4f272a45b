#include "explain/tree.hpp"

#include <deque>

#include "algebra/checkpoint.hpp"
#include "algebra/form.hpp"
#include "explain/costs.hpp"
#include "explain/lookup_joins.hpp"
#include "explain/waits.hpp"
#include "optimize/clock.hpp"
#include "optimize/keys.hpp"

namespace ivm::explain {
using namespace algebra;
using plan::Strategy;

namespace {

constexpr size_t kDeepest = 10;
constexpr size_t kMostLines = 10;  // of one kind in one step

// Empty for the steps that pass on the changed rows, and read and store nothing.
std::string strategy_in_words(const plan::Step& step, const Names& names) {
  if (const auto full = full_recompute(step, names)) return "recompute all rows, because " + full->reason;
  switch (step.strategy) {
    case Strategy::kCapture:
    case Strategy::kFeedback:
    case Strategy::kFilter:
    case Strategy::kRepeat:
    case Strategy::kConcatenate:
    case Strategy::kRecomputeAll:
      return "";
    case Strategy::kTick:
      return "keep the values of the last tick; a read adds the change from those to its own";
    case Strategy::kExpand:
      return "evaluate the function or subquery for each changed row";
    case Strategy::kJoin:
      if (step.thresholds.empty()) return "join each changed row to the other inputs";
      return !step.thresholds[0].keys.empty()
                 ? "join each changed row to the other inputs; when a key's bounds move, read the rows that cross them"
                 : "compare each changed row with the bounds; when those move, read the rows that cross them";
    case Strategy::kOuterJoin:
      return step.single_match ? "join each changed row to the other input; a left row has at most one match"
                               : "join each changed row to the other input, and pad the left rows that have no match";
    case Strategy::kLookupJoin:
      return lookup_strategy(*step.rel);
    case Strategy::kAccumulate:
    case Strategy::kAccumulateExtremes:
    case Strategy::kRecomputeGroups:
      return grouping_in_words(step);
    case Strategy::kSweepWindow:
      return "keep the rows in order, and recompute those that a changed row affects";
    case Strategy::kRecomputePartitions:
      return "recompute the changed partitions";
    case Strategy::kRecomputeFirstRows:
      return "reread the first rows";
    case Strategy::kRecursionByCounting:
      return "count the derivations of each row, iteration by iteration";
    case Strategy::kRecursionByDRed:
      return "derive the new rows; delete those that lose their support, and rederive any that still follow";
  }
  throw std::logic_error("a strategy has no description");
}

class TreePrinter {
 public:
  TreePrinter(const plan::Plan& plan, const Names& names, const ViewFacts& view)
      : plan_(plan), names_(names), view_(view), printed_(plan.steps.size()) {}

  Strings run() {
    for (postponed_ = {static_cast<int>(plan_.steps.size()) - 1}; !postponed_.empty(); postponed_.pop_front()) {
      if (!printed_[postponed_.front()]) print(postponed_.front(), 0);
    }
    return std::move(lines_);
  }

 private:
  void print(int position, size_t depth) {
    checkpoint();
    const std::string head = depth == 0 ? "" : std::string(3 * depth - 3, ' ') + "-> ";
    if (position == plan::kConstant) return lines_.push_back(head + "Rows that come from no table");
    const plan::Step& step = plan_.steps[position];
    if (optimize::is_clock_alias(*step.rel)) return print(plan_.clock, depth);
    const std::string title = head + "Step " + std::to_string(position) + ": " + names_.step(position);
    if (printed_[position]) return lines_.push_back(title + " (see above)");
    if (depth >= kDeepest && !step.inputs.empty()) {
      postponed_.push_back(position);
      return lines_.push_back(title + " (see below)");
    }
    printed_[position] = true;
    lines_.push_back(title);
    indent_ = std::string(3 * depth + 2, ' ');
    if (step.rel == plan_.root) detail("Output", outputs());
    print_operands(*step.rel);
    print_maintenance(position);
    for (const int input : step.inputs) print(input, depth + 1);
  }

  void detail(const std::string& label, const std::string& text) {
    if (!text.empty()) lines_.push_back(indent_ + label + ": " + text);
  }

  // A line for each item. All but the first start with `joiner`.
  void details(const std::string& label, const Strings& items, const std::string& joiner = "") {
    const std::string margin = indent_ + std::string(label.size() + 2 - joiner.size(), ' ') + joiner;
    for (size_t i = 0; i < std::min(items.size(), kMostLines); ++i)
      lines_.push_back((i == 0 ? indent_ + label + ": " : margin) + items[i]);
    if (items.size() > kMostLines)
      lines_.push_back(margin + "... (" + std::to_string(items.size() - kMostLines) + " more)");
  }

  std::string outputs() const {
    const auto* block = plan_.root->as<Block>();
    Strings items = block ? names_.of(block->outputs) : names_.of(plan_.root->cols);
    for (size_t i = 0; i < std::min(items.size(), view_.columns.size()); ++i) {
      const std::string& name = view_.columns[i];
      const bool column = !block || block->outputs[i].as_column() != 0;
      const bool implied =
          items[i] == name || (column && (items[i].ends_with("." + name) || items[i].starts_with(name + "(")));
      if (!implied) items[i] += " AS " + name;
    }
    return listed(items);
  }

  void print_operands(const Rel& rel) {
    if (rel.as<Block>() || rel.as<LeftJoin>()) {
      const Exprs& conjuncts = optimize::conjuncts_of(rel);
      Strings conditions;

      for (const Expr& conjunct : conjuncts) {
        const std::string text = names_.of(conjunct);
        const bool loose = conjuncts.size() > 1 && text.find(" OR ") != std::string::npos;
        conditions.push_back(loose ? "(" + text + ")" : text);
      }
      details("Condition", conditions, "AND ");
    }
    Strings calls;
    if (const auto* reduce = rel.as<Reduce>()) {
      calls = names_.of(Cols(rel.cols.begin() + std::ssize(reduce->keys), rel.cols.end()));
    }
    if (const auto* window = rel.as<Window>()) {
      for (const Window::Function& function : window->functions) {
        if (function.hidden) continue;
        calls.push_back(names_.of(function.call) +
                        (function.order.empty() ? "" : " in the order of " + names_.order(function.order)) +
                        (function.rule.cap == 0 ? "" : " up to " + std::to_string(function.rule.cap)));
      }
    }
    if (rel.as<Clock>()) calls = names_.of(rel.cols);
    detail("Computes", listed(calls));
    if (const auto* limit = rel.as<Limit>()) {
      detail("Order", names_.order(limit->order));
      detail("Offset", names_.of(limit->offset));
      detail("Limit", names_.of(limit->count) + (limit->dense ? " groups of ties" : limit->ties ? " with ties" : ""));
    }
    if (const Pick* pick = pick_of(rel)) detail("Order", names_.order(pick->order));
    if (const auto* repeat = rel.as<Repeat>()) detail("Copies", names_.of(Expr::column(repeat->times)));
  }

  void print_maintenance(int position) {
    const plan::Step& step = plan_.steps[position];
    detail("Strategy", strategy_in_words(step, names_));
    if (step.stored) {
      const auto table = view_.backing_tables.find(position);
      const std::string name =
          table != view_.backing_tables.end() ? table->second : "a backing table that is not built yet";
      detail("Stored in", plan_.shows_groups_of(position) ? "the view, and what that does not show in " + name : name);
    }
    Strings indexes;
    for (const plan::Index& index : step.indexes) indexes.push_back(describe(step, index));
    details(step.stored ? "Indexed by" : "Looked up by", indexes);
    if (view_.deferred) return;
    details("Locks", locks_of_step(step, names_));
    if (step.queueing) detail("If that is busy", when_group_is_busy(step, names_, view_.why_no_escrow));
  }

  std::string describe(const plan::Step& step, const plan::Index& index) const {
    Strings columns;
    for (const plan::Index::Column& column : index.columns) {
      const std::string key = step.stored ? names_.of(column.key) : Names::within_table(*step.rel, column.key);
      columns.push_back((column.hashed ? "hash of " : "") + key + direction_suffix(column.direction) +
                        (column.support ? " using " + column.support->method : ""));
    }
    if (index.unbounded.empty()) return listed(columns);
    return (columns.empty() ? "" : listed(columns) + ", for ") + "the rows in which " +
           as_key(names_.of(index.unbounded)) + (index.others ? " is too long to index" : " is short");
  }

  const plan::Plan& plan_;
  const Names& names_;
  const ViewFacts& view_;
  std::vector<bool> printed_;
  std::deque<int> postponed_;  // the steps that start a tree of their own
  std::string indent_;         // of the details of the step in hand
  Strings lines_;
};

}  // namespace

Strings plan_tree(const plan::Plan& plan, const Names& names, const ViewFacts& view) {
  return plan.steps.empty() ? Strings{"Rows that come from no table"} : TreePrinter(plan, names, view).run();
}

}  // namespace ivm::explain
