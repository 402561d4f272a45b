#include "render/explain.hpp"

#include <algorithm>

#include "algebra/carried.hpp"

namespace ivm::render {
using namespace algebra;
using Kind = Aggregate::Kind;

namespace {

bool has_kind(const Reduce& reduce, Kind kind) {
  return std::any_of(reduce.aggregates.begin(), reduce.aggregates.end(),
                     [&](const Aggregate& a) { return a.kind == kind; });
}

std::optional<std::string> why_whole(const Rel& rel) {
  if (const auto* recompute = rel.as<Recompute>()) return "a recursion, because " + recompute->reason;
  if (!plan::keys_of(rel).empty()) return std::nullopt;
  if (rel.as<Window>()) return "a window without PARTITION BY";
  if (const auto* limit = rel.as<Limit>(); limit && limit->count.empty()) return "an OFFSET without LIMIT";
  if (const auto* reduce = rel.as<Reduce>(); reduce && has_kind(*reduce, Kind::kHolistic))
    return "an aggregate without an inverse and without GROUP BY";
  return std::nullopt;
}

class Explainer {
 public:
  Explainer(const plan::Plan& plan, const std::map<int, std::string>& parts)
      : plan_(plan), parts_(parts), queries_(plan, parts) {
    for (const plan::Step& step : plan.steps) {
      name_columns(*step.rel);
      note_tables(*step.rel);
    }
  }

  std::string run(bool deferred) {
    int stratum = 0;
    std::vector<int> steps;
    for (int position = 0; position < static_cast<int>(plan_.steps.size()); ++position) {
      const plan::Step& step = plan_.steps[position];
      steps.push_back(position);
      if (!step.stored && position + 1 < static_cast<int>(plan_.steps.size())) continue;
      line(0, "Stratum " + std::to_string(++stratum) + ": " + strategy(*step.rel));
      line(1, "State: " + (step.stored ? state(*step.rel) + ", in " + parts_.at(position) : "the view's own rows"));
      for (const int own : std::exchange(steps, {})) describe(own);
    }
    if (plan_.steps.empty()) line(0, "The view reads no table, so it never changes.");
    if (deferred) return text_ + "Writers only append to the log, and never wait.\n";
    line(0, "Writers wait only at commit.");
    line(1, waits_.empty() ? "No writer waits for another." : "");
    for (const std::string& wait : waits_) line(1, wait);
    return text_;
  }

 private:
  void line(size_t depth, const std::string& content) {
    if (!content.empty()) text_ += std::string(2 * depth, ' ') + content + "\n";
  }

  std::string text(const Expr& expr) const { return readable(expr.sql(names_)); }
  std::string text(const Cols& cols) const { return text(list_of(cols)); }

  // Gives each column a name in the user's terms, where it has a short one.
  void name_columns(const Rel& rel) {
    constexpr size_t kLongestName = 60;
    const auto name = [&](size_t position, const Expr& value) {
      if (text(value).size() <= kLongestName) names_[rel.cols[position]] = text(value);
    };
    for (size_t i = 0; i < rel.cols.size(); ++i) {
      if (const auto* scan = rel.as<Scan>()) name(i, scan->table->name + "." + scan->attributes[i].name);
      if (const auto* block = rel.as<Block>()) name(i, block->outputs[i]);
      if (const auto* all = rel.as<Union>()) name(i, Expr::column(all->sources[0][i]));
      if (const auto* reduce = rel.as<Reduce>()) {
        name(i, i < reduce->keys.size() ? Expr::column(reduce->keys[i].col)
                                        : reduce->aggregates[i - reduce->keys.size()].call);
      }
    }
  }

  static std::string strategy(const Rel& rel) {
    if (const auto whole = why_whole(rel)) return "recompute in full (" + *whole + ")";
    if (const auto* reduce = rel.as<Reduce>()) {
      if (has_kind(*reduce, Kind::kHolistic)) return "rescope: recompute the affected groups";
      return plan::choose_strategy(rel) != plan::Strategy::kAccumulate
                 ? "counting; rescan a group when it loses its min or max"
                 : "counting";
    }
    if (rel.as<Window>()) return "rescope: recompute the affected partitions";
    if (rel.as<Limit>())
      return plan::keys_of(rel).empty() ? "rescope: refill the first rows"
                                        : "rescope: refill the first rows of the affected keys";
    if (const auto* fixpoint = rel.as<Fixpoint>())
      return fixpoint->all ? "fixpoint by counting" : "fixpoint by DRed (delete and rederive) with ranks";
    return "counting";
  }

  static std::string state(const Rel& rel) {
    if (rel.as<Reduce>()) return "a counted row for each group";
    if (const auto* fixpoint = rel.as<Fixpoint>())
      return fixpoint->all ? "its rows with their iterations" : "its rows with ranks and derivation counts";
    return "its rows";
  }

  std::string operation(const Rel& rel) const {
    const std::string keys = plan::keys_of(rel).empty() ? "" : " by " + text(columns_of(plan::keys_of(rel)));
    if (const auto* scan = rel.as<Scan>()) return "changes to " + scan->table->name;
    if (const auto* block = rel.as<Block>())
      return rel.inputs.size() > 1 ? "join" : block->conjuncts.empty() ? "project" : "filter";
    if (rel.as<LeftJoin>()) return "outer join";
    if (rel.as<Apply>()) return "expand each row";
    if (rel.as<Union>()) return rel.inputs.size() > 1 ? "union" : "share";
    if (rel.as<Repeat>()) return "repeat by count";
    if (rel.as<Reduce>()) return "reduce" + keys;
    if (rel.as<Window>()) return "window" + keys;
    if (rel.as<Limit>()) return "limit" + keys;
    return rel.as<Self>() ? "changes to the recursion itself" : "recursion";
  }

  void describe(int position) {
    const plan::Step& step = plan_.steps[position];
    const Rel& rel = *step.rel;
    std::string inputs;
    for (const int input : step.inputs)
      inputs += (inputs.empty() ? ", from " : ", ") +
                (input == plan::kConstant ? "constant rows" : "step " + std::to_string(input));
    line(1, "Step " + std::to_string(position) + ": " + operation(rel) + inputs);
    const bool has_rule = rel.as<Block>() || rel.as<LeftJoin>() || rel.as<Apply>() || rel.as<Repeat>();
    for (size_t i = 0; has_rule && i < step.inputs.size(); ++i) {
      if (step.inputs[i] == plan::kConstant) continue;
      line(2, "Delta query, where " + argument_name(i) + " is the change from step " + std::to_string(step.inputs[i]) +
                  ":");
      for (const Stage& stage : queries_.delta(step, InputSet{1} << i)) line(3, readable(stage.sql));
    }
    const NullKeys none(plan::keys_of(rel).size());
    const auto* reduce = rel.as<Reduce>();
    if ((reduce && step.strategy != plan::Strategy::kAccumulate) || rel.as<Window>() || rel.as<Limit>() ||
        rel.as<Recompute>()) {
      line(2, "Rescan query, where " + argument_name(0) + " holds the affected keys:");
      line(3, readable((reduce ? queries_.rescan(rel, none) : queries_.rescope(rel, none)).per_key));
    }
    add_waits(position);
  }

  // Steps come in order, so the tables beneath a step's inputs are known by then.
  void note_tables(const Rel& rel) {
    std::set<std::string>& names = tables_[&rel];
    if (const auto* scan = rel.as<Scan>()) names.insert(scan->table->name);
    for (const RelPtr& input : rel.inputs) {
      const std::set<std::string>& beneath = tables_[input.get()];
      names.insert(beneath.begin(), beneath.end());
    }
  }

  std::string tables(const RelPtr& rel) const {
    const std::set<std::string>& names = tables_.at(rel.get());
    return join(Exprs(names.begin(), names.end()), " or ").sql();
  }

  void add_waits(int position) {
    const plan::Step& step = plan_.steps[position];
    const Rel& rel = *step.rel;
    const std::string prefix = "Step " + std::to_string(position) + ": writers of ";
    if (rel.as<Reduce>()) {
      waits_.push_back(prefix + tables(step.rel) + " wait for each other" +
                       (plan::keys_of(rel).empty() ? "" : " if they change the same group"));
    }
    for (const plan::Conflict& conflict : step.conflicts) {
      Exprs keys;
      for (const size_t key : conflict.second.keys) keys.push_back(step.lock_keys[conflict.second.input].keys[key]);
      const std::string when = keys.empty() ? "" : " if they touch the same hash bucket of " + text(join(keys, ", "));
      const std::string second =
          tables(conflict.first.input == plan::kConstant ? step.rel : rel.inputs[conflict.second.input]);
      const std::string first = conflict.first.input == plan::kConstant ? "" : tables(rel.inputs[conflict.first.input]);
      if (!first.empty())
        waits_.push_back(prefix + first + " and writers of " + second + " wait for each other" + when);
      if (conflict.exclusive) waits_.push_back(prefix + second + " wait for each other" + when);
    }
  }

  const plan::Plan& plan_;
  const std::map<int, std::string>& parts_;
  Queries queries_;
  std::map<Col, std::string> names_;
  std::map<const Rel*, std::set<std::string>> tables_;
  std::vector<std::string> waits_;
  std::string text_;
};

}  // namespace

std::string explain(const plan::Plan& plan, const std::map<int, std::string>& parts, bool deferred) {
  return Explainer(plan, parts).run(deferred);
}

std::string strategies(const plan::Plan& plan) {
  std::set<std::string> names;
  for (const plan::Step& step : plan.steps) {
    const Rel& rel = *step.rel;
    const auto* reduce = rel.as<Reduce>();
    const auto* fixpoint = rel.as<Fixpoint>();
    if (why_whole(rel)) {
      names.insert("recompute");
    } else if (rel.as<Window>() || rel.as<Limit>() || (reduce && has_kind(*reduce, Kind::kHolistic))) {
      names.insert("rescope");
    } else if (reduce || fixpoint) {
      names.insert(fixpoint && !fixpoint->all ? "dred" : "counting");
    }
  }
  return names.empty() ? "counting" : join(Exprs(names.begin(), names.end()), ", ").sql();
}

std::vector<std::string> whole_recomputes(const plan::Plan& plan) {
  std::vector<std::string> result;
  for (const plan::Step& step : plan.steps) {
    if (const auto why = why_whole(*step.rel)) result.push_back(*why);
  }
  return result;
}

}  // namespace ivm::render
