#include "optimize/capped_ranks.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/windows.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// How the graph reads each column.
class ColumnUses {
 public:
  static constexpr int64_t kAnyValue = INT64_MAX;

  explicit ColumnUses(const RelPtr& root) {
    note_exact(set_of(root->cols));
    for (const RelPtr& rel : bottom_up(root)) note(*rel);
  }

  // The largest constant that the column or a copy of it is compared with. kAnyValue if it is read in another way.
  int64_t largest_told_apart(Col col) const {
    int64_t largest = 0;
    ColSet seen{col};
    for (Cols left{col}; !left.empty();) {
      checkpoint();
      const Col own = left.back();
      left.pop_back();
      if (const auto found = largest_.find(own); found != largest_.end()) largest = std::max(largest, found->second);
      for (auto [copy, end] = copies_.equal_range(own); copy != end; ++copy) {
        if (seen.insert(copy->second).second) left.push_back(copy->second);
      }
    }
    return largest;
  }

 private:
  void note_exact(const ColSet& cols) {
    for (const Col col : cols) largest_[col] = kAnyValue;
  }

  bool note_comparison(const Expr& subject, const Expr& bound) {
    const std::optional<int64_t> constant = subject.as_column() != 0 ? literal_count(bound) : std::nullopt;
    if (constant) largest_[subject.as_column()] = std::max(largest_[subject.as_column()], *constant);
    return constant.has_value();
  }

  void note(const Expr& expr) {
    const auto without_constants = [&](const Comparison& own) {
      const bool is_noted = own.infix.starts_with(" OPERATOR(pg_catalog.") &&
                            (note_comparison(own.left, own.right) || note_comparison(own.right, own.left));
      return is_noted ? std::optional<Expr>("true") : std::nullopt;
    };
    note_exact(expr.replace_comparisons(without_constants).columns());
  }

  void note(const Rel& rel) {
    checkpoint();
    if (const auto* all = rel.as<Union>()) {
      for (const Cols& sources : all->sources) {
        for (size_t i = 0; i < sources.size(); ++i) copies_.emplace(sources[i], rel.cols[i]);
      }
    } else if (const auto* fixpoint = rel.as<Fixpoint>()) {
      for (const Cols& sources : fixpoint->sources) note_exact(set_of(sources));
    } else if (const auto* block = rel.as<Block>()) {
      for (const Expr& conjunct : block->conjuncts) note(conjunct);
      for (size_t i = 0; i < rel.cols.size(); ++i) {
        if (const Col source = block->outputs[i].as_column()) {
          copies_.emplace(source, rel.cols[i]);
        } else {
          note(block->outputs[i]);
        }
      }
    } else if (const auto* join = rel.as<LeftJoin>(); join != nullptr && !join->pick) {
      for (const Expr& conjunct : join->conjuncts) note(conjunct);
    } else {
      note_exact(reads_of(rel.op));
    }
  }

  std::map<Col, int64_t> largest_;
  std::multimap<Col, Col> copies_;  // by their source
};

bool is_sweep(const RelPtr& rel) { return rel->as<Window>() && rel->as<Window>()->sequence; }

}  // namespace

// rank() follows from row_number(), so the ranks of one Window share a cap.
RelPtr cap_ranks(const RelPtr& root, const Builder& builder) {
  if (!builder.uses(CostRule::kCappedRanks) || std::ranges::none_of(bottom_up(root), is_sweep)) return root;
  const ColumnUses uses(root);
  return transform(root, [&](const RelPtr& rel) {
    if (!is_sweep(rel)) return rel;
    Window window = std::get<Window>(rel->op);
    const Cols cols = function_columns(*rel);
    int64_t largest = 0;
    for (size_t i = 0; i < cols.size(); ++i) {
      if (window.functions[i].rule.is_ranking()) largest = std::max(largest, uses.largest_told_apart(cols[i]));
    }
    if (largest == 0 || largest == ColumnUses::kAnyValue) return rel;
    for (Window::Function& function : window.functions)
      function.rule.cap = function.rule.is_ranking() ? largest + 1 : 0;
    return make(std::move(window), rel->cols, rel->inputs);
  });
}

}  // namespace ivm::optimize
