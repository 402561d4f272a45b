#include "explain/names.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "explain/lookup_joins.hpp"
#include "explain/tidy.hpp"
#include "optimize/keys.hpp"

namespace ivm::explain {
using namespace algebra;
using plan::Strategy;

namespace {

// In bytes. A column's name is the shorter, because it is repeated in every expression that reads the column.
constexpr size_t kLongestColumn = 80;
constexpr size_t kLongestExpression = 160;

// What follows the last dot outside quotes.
std::string unqualified(const std::string& name) {
  size_t start = 0;
  bool quoted = false;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '"') quoted = !quoted;
    if (name[i] == '.' && !quoted) start = i + 1;
  }
  return name.substr(start);
}

std::string with_suffix(const std::string& identifier, const std::string& suffix) {
  return identifier.ends_with('"') ? identifier.substr(0, identifier.size() - 1) + suffix + '"' : identifier + suffix;
}

std::string numbered_column(size_t index) { return "column" + std::to_string(index + 1); }

// The column of an input that a node's column repeats, or 0. Of a union it takes the first branch.
Col source_of(const Rel& rel, size_t index) {
  if (const auto* block = rel.as<Block>()) return block->outputs[index].as_column();
  if (const auto* all = rel.as<Union>()) return all->sources[0][index];
  const auto* reduce = rel.as<Reduce>();
  return reduce && index < reduce->keys.size() ? reduce->keys[index].col : 0;
}

}  // namespace

std::string direction_suffix(const std::string& direction) {
  if (direction.empty() || direction == "ASC NULLS LAST") return "";
  if (direction == "ASC NULLS FIRST") return " NULLS FIRST";
  return direction == "DESC NULLS FIRST" ? " DESC" : " " + direction;
}

Names::Names(const plan::Plan& plan, const Strings& outputs) : plan_(plan) {
  name_tables();
  const Rels nodes = bottom_up(plan.root);
  note_outputs(nodes, outputs);
  for (const RelPtr& node : nodes) name_columns(*node);
}

void Names::name_tables() {
  std::map<std::string, Tables> namesakes;
  for (const plan::Step& step : plan_.steps) {
    if (const auto* scan = step.rel->as<Scan>()) namesakes[unqualified(scan->table->name)].insert(scan->table->oid);
  }
  std::map<uint32_t, int> scans;
  for (const plan::Step& step : plan_.steps) {
    Tables own;
    for (const int input : step.inputs) own.insert(tables_beneath(input).begin(), tables_beneath(input).end());
    if (const auto* scan = step.rel->as<Scan>()) {
      const Table& table = *scan->table;
      const std::string bare = unqualified(table.name);
      const std::string& name = table_names_[table.oid] = namesakes[bare].size() > 1 ? table.name : bare;
      const int earlier = scans[table.oid]++;
      aliases_[step.rel.get()] = earlier == 0 ? name : with_suffix(name, "_" + std::to_string(earlier));
      own.insert(table.oid);
    }
    if (step.rel->as<Clock>()) {
      table_names_[plan::kClockTable] = "the clock";
      own.insert(plan::kClockTable);
    }
    beneath_.push_back(std::move(own));
  }
}

void Names::note_outputs(const Rels& nodes, const Strings& outputs) {
  for (size_t i = 0; i < std::min(outputs.size(), plan_.root->cols.size()); ++i)
    outputs_.emplace(plan_.root->cols[i], outputs[i]);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Rel& rel = **node;
    for (size_t i = 0; i < rel.cols.size(); ++i) {
      const auto output = outputs_.find(rel.cols[i]);
      if (output != outputs_.end() && source_of(rel, i) != 0) outputs_.emplace(source_of(rel, i), output->second);
    }
  }
}

std::string Names::output_or(Col col, const std::string& otherwise) const {
  const auto output = outputs_.find(col);
  return output != outputs_.end() ? output->second : otherwise;
}

void Names::name_columns(const Rel& rel) {
  checkpoint();
  for (size_t i = 0; i < rel.cols.size(); ++i) {
    const Col col = rel.cols[i];
    if (columns_.contains(col)) continue;
    std::string name = column_name(rel, i);
    if (name.size() > kLongestColumn && !rel.as<Scan>()) name = output_or(col, abbreviate(name, kLongestColumn));
    if (plan_.columns.type(col)->name.starts_with("character")) strings_.insert(name);
    columns_[col] = std::move(name);
  }
}

// The name in the user's WITH clause is not in the plan. The view's column, or else the table's, stands in for it.
std::string Names::recursion_column(const Rel& fixpoint, size_t index) const {
  if (index >= fixpoint.cols.size()) return "recursion.rank";
  const auto base = columns_.find(fixpoint.as<Fixpoint>()->sources[0][index]);
  const bool plain = base != columns_.end() && base->second.find_first_of(" ('") == std::string::npos &&
                     std::islower(static_cast<unsigned char>(base->second[0])) != 0;
  const std::string name = "recursion." + output_or(fixpoint.cols[index], plain ? unqualified(base->second) : "");
  const auto taken = [&](Col other) { return columns_.contains(other) && columns_.at(other) == name; };
  const bool unique = std::none_of(fixpoint.cols.begin(), fixpoint.cols.end(), taken);
  return unique && !name.ends_with('.') ? name : "recursion." + numbered_column(index);
}

std::string Names::column_name(const Rel& rel, size_t index) const {
  const Col col = rel.cols[index];
  const auto input_name = [&] { return subject(plan_.step_of(*rel.inputs[0])); };
  if (const auto* scan = rel.as<Scan>()) {
    const std::string& name = scan->attributes[index].name;
    return aliases_.size() == 1 ? name : aliases_.at(&rel) + "." + name;
  }
  if (const auto* clock = rel.as<Clock>()) return tidy(clock->values[index].text);
  if (const auto* block = rel.as<Block>()) {
    // Full joins and set operations mark the rows of one side with a constant, which is NULL in all other rows.
    const bool marker = block->outputs[index].sql() == "true" && rel.inputs.size() == 1;
    return marker ? output_or(col, "present(" + input_name() + ")") : of(block->outputs[index]);
  }
  if (const auto* all = rel.as<Union>()) {
    std::string name = "NULL";
    for (size_t i = 0; i < all->sources.size() && name == "NULL"; ++i) name = of(Expr::column(all->sources[i][index]));
    return rel.inputs.size() > 1 ? output_or(col, name) : name;
  }
  if (const auto* reduce = rel.as<Reduce>()) {
    if (index < reduce->keys.size()) return of(Expr::column(reduce->keys[index].col));
    const Aggregate& aggregate = reduce->aggregates[index - reduce->keys.size()];
    if (aggregate.kind == Aggregate::Kind::kSole) return of(Expr::column(aggregate.args[0]));
    const bool exists = aggregate.kind == Aggregate::Kind::kExists && aggregate.args.empty();
    return exists ? "EXISTS(" + input_name() + ")" : of(aggregate.call);
  }
  if (const auto* window = rel.as<Window>())
    return of(window->functions.at(index + window->functions.size() - rel.cols.size()).call);
  if (rel.as<Fixpoint>()) return recursion_column(rel, index);
  if (rel.as<Self>() && plan_.step_of(rel) != plan::kConstant && plan_.steps[plan_.step_of(rel)].recursion >= 0)
    return recursion_column(*plan_.steps[plan_.steps[plan_.step_of(rel)].recursion].rel, index);
  return output_or(col, numbered_column(index));
}

std::string Names::of(const Expr& expr) const {
  std::map<Col, std::string> operands;
  for (const Col col : expr.columns()) {
    const auto name = columns_.find(col);
    operands[col] = "(" + (name != columns_.end() ? name->second : "...") + ")";
  }
  return abbreviate(tidy(expr.sql(operands), strings_), kLongestExpression);
}

Strings Names::of(const Exprs& exprs) const {
  Strings result;
  for (const Expr& expr : exprs) result.push_back(of(expr));
  return result;
}

Strings Names::of(const Cols& cols) const { return of(plan_.columns.refs(cols)); }

std::string Names::within_table(const Rel& scan, const Expr& expr) {
  std::map<Col, std::string> attributes;
  for (size_t i = 0; i < scan.cols.size(); ++i) attributes[scan.cols[i]] = scan.as<Scan>()->attributes[i].name;
  return abbreviate(tidy(expr.sql(attributes)), kLongestExpression);
}

Strings Names::keys(const Rel& rel) const {
  Strings result;
  for (const Key& key : plan::keys_of(rel)) {
    if (!key.dependent) add_once(result, of(Expr::column(key.col)));
  }
  return result;
}

std::string Names::order(const Order& order) const {
  Strings keys;
  for (const SortKey& key : order) keys.push_back(of(Expr::column(key.col) + direction_suffix(key.direction)));
  return listed(keys);
}

Strings Names::quoted(const Tables& tables) const {
  Strings result;
  for (const uint32_t oid : tables) {
    const std::string& name = table(oid);
    result.push_back(oid != plan::kClockTable && name.find('"') == std::string::npos ? '"' + name + '"' : name);
  }
  std::sort(result.begin(), result.end());
  return result;
}

const Tables& Names::tables_beneath(int position) const {
  static const Tables none;
  return position == plan::kConstant ? none : beneath_[position];
}

int Names::origin(int position) const {
  const auto passes_rows = [](const plan::Step& step) {
    return (step.strategy == Strategy::kFilter || step.strategy == Strategy::kConcatenate) && step.inputs.size() == 1;
  };
  while (passes_rows(plan_.steps[position])) position = plan_.steps[position].inputs[0];
  return position;
}

std::string Names::subject(int position) const {
  if (position == plan::kConstant) return "constant rows";
  const plan::Step& step = plan_.steps[origin(position)];
  if (step.strategy == Strategy::kCapture) return aliases_.at(step.rel.get());
  if (step.strategy == Strategy::kTick) return "the clock";
  return step.strategy == Strategy::kFeedback ? "the recursion" : "step " + std::to_string(position);
}

std::string Names::step(int position) const {
  const plan::Step& step = plan_.steps[position];
  const Rel& rel = *step.rel;
  Strings inputs;
  for (const int input : step.inputs) inputs.push_back(subject(input));
  const std::string by = listed(keys(rel));
  switch (step.strategy) {
    case Strategy::kCapture: {
      const std::string &name = table(rel.as<Scan>()->table->oid), &alias = aliases_.at(&rel);
      return "table " + name + (alias != name ? " as " + alias : "");
    }
    case Strategy::kTick:
      return "the clock";
    case Strategy::kFeedback:
      return "the recursion's own rows";
    case Strategy::kFilter:
      return (rel.as<Block>()->conjuncts.empty() ? "projection of " : "filter of ") + inputs[0];
    case Strategy::kExpand:
      return "lateral expansion of " + inputs[0];
    case Strategy::kRepeat:
      return "copies of the rows of " + inputs[0];
    case Strategy::kConcatenate:
      return (inputs.size() > 1 ? "union of " : "reuse of ") + enumerated(inputs);
    case Strategy::kJoin:
      return "join of " + enumerated(inputs);
    case Strategy::kOuterJoin:
      return "left join of " + enumerated(inputs);
    case Strategy::kLookupJoin:
      return lookup_kind(rel) + " of " + enumerated(inputs);
    case Strategy::kAccumulate:
    case Strategy::kAccumulateExtremes:
    case Strategy::kRecomputeGroups:
      if (optimize::merges_branches(rel)) return "merge of the aggregates" + (by.empty() ? "" : " by " + by);
      if (rel.as<Reduce>()->aggregates.empty()) return by.empty() ? "any row of " + inputs[0] : "distinct " + by;
      return by.empty() ? "aggregate over all of " + inputs[0] : "aggregate by " + by;
    case Strategy::kSweepWindow:
    case Strategy::kRecomputePartitions:
      return by.empty() ? "window over all of " + inputs[0] : "window by " + by;
    case Strategy::kRecomputeFirstRows:
      return "first rows of " + inputs[0] + (by.empty() ? "" : " for each " + as_key(keys(rel)));
    case Strategy::kRecomputeAll:
    case Strategy::kRecursionByCounting:
    case Strategy::kRecursionByDRed: {
      Strings tables;
      for (const uint32_t oid : tables_beneath(position)) tables.push_back(table(oid));
      std::sort(tables.begin(), tables.end());
      const bool recursive = !rel.as<Recompute>() || rel.as<Recompute>()->body->as<Fixpoint>();
      return (recursive ? "recursion over " : "subquery over ") + enumerated(tables);
    }
  }
  throw std::logic_error("a strategy has no name");
}

}  // namespace ivm::explain
