#include "plan/layout.hpp"

#include <algorithm>

#include "algebra/form.hpp"
#include "algebra/shortcut.hpp"
#include "optimize/keys.hpp"

namespace ivm::plan {
using namespace algebra;

namespace {

// Whether the column repeats one by which a recursion's rows are joined.
bool is_recursion_key(const Plan& plan, const Rel& rel, Col col) {
  if (const auto* block = rel.as<Block>()) {
    const Expr& output = block->outputs[position(rel.cols, col)];
    const std::optional<size_t> input = output.as_column() != 0 ? optimize::input_of(rel, output) : std::nullopt;
    return input && is_recursion_key(plan, *rel.inputs[*input], output.as_column());
  }
  if (!rel.as<Fixpoint>() || rel.constant()) return false;
  for (const Index& index : plan.steps[plan.step_of(rel)].indexes) {
    for (const Index::Column& column : index.columns) {
      if (column.key.as_column() == col) return true;
    }
  }
  return false;
}

// Fingerprints hold these tags. A new kind takes a new number, and none is ever changed or reused.
struct OperatorTag {
  int operator()(const Scan& /*op*/) const { return 0; }
  int operator()(const Source& /*op*/) const { return 1; }
  int operator()(const Block& /*op*/) const { return 2; }
  int operator()(const LeftJoin& /*op*/) const { return 3; }
  int operator()(const Apply& /*op*/) const { return 4; }
  int operator()(const Union& /*op*/) const { return 5; }
  int operator()(const Repeat& /*op*/) const { return 6; }
  int operator()(const Reduce& /*op*/) const { return 7; }
  int operator()(const Window& /*op*/) const { return 8; }
  int operator()(const Limit& /*op*/) const { return 9; }
  int operator()(const Fixpoint& /*op*/) const { return 10; }
  int operator()(const Self& /*op*/) const { return 11; }
  int operator()(const Recompute& /*op*/) const { return 12; }
  int operator()(const Clock& /*op*/) const { return 13; }
};

int tag_of(Aggregate::Kind kind) {
  switch (kind) {
    case Aggregate::Kind::kCount:
      return 0;
    case Aggregate::Kind::kExists:
      return 1;
    case Aggregate::Kind::kIntegerSum:
      return 2;
    case Aggregate::Kind::kNumericSum:
      return 3;
    case Aggregate::Kind::kIntervalSum:
      return 4;
    case Aggregate::Kind::kFloatSum:
      return 5;
    case Aggregate::Kind::kComoment:
      return 6;
    case Aggregate::Kind::kBitAnd:
      return 7;
    case Aggregate::Kind::kBitOr:
      return 8;
    case Aggregate::Kind::kBitXor:
      return 9;
    case Aggregate::Kind::kSketch:
      return 10;
    case Aggregate::Kind::kSketchMerge:
      return 11;
    case Aggregate::Kind::kMin:
      return 12;
    case Aggregate::Kind::kMax:
      return 13;
    case Aggregate::Kind::kHolistic:
      return 14;
    case Aggregate::Kind::kSole:
      return 15;
    case Aggregate::Kind::kPercentile:
      return 16;
    case Aggregate::Kind::kFold:
      return 17;
    case Aggregate::Kind::kPartialFold:
      return 18;
  }
  throw std::logic_error("an aggregate has no tag");
}

}  // namespace

Cols in_hash_order(const Plan& plan, const Rel& rel, Cols cols) {
  std::stable_partition(cols.begin(), cols.end(), [&](Col col) { return is_recursion_key(plan, rel, col); });
  return cols;
}

std::string stored_name(size_t position) { return "v" + std::to_string(position + 1); }

std::vector<Field> fields_of(const Plan& plan, const Step& step) {
  std::vector<Field> fields;
  for (const Col col : step.rel->cols) fields.push_back({stored_name(fields.size()), plan.columns.type(col)});
  if (const auto* reduce = step.rel->as<Reduce>()) {
    fields.insert(fields.end(), {{"hash", bigint()}, {"inputs", bigint()}, {"state", bytes()}});
    for (size_t i = 0; i < reduce->aggregates.size(); ++i) {
      if (has_state_field(reduce->aggregates[i])) fields.push_back({"state" + std::to_string(i + 1), bytes()});
    }
  }
  if (step.strategy == Strategy::kSweepWindow)
    fields.insert(fields.end(), {{"hash", bigint()}, {"part", bigint()}, {"arrival", bigint()}});
  if (const auto* clock = step.rel->as<Clock>())
    fields.push_back({kMomentField, plan.columns.type(clock->transaction_start)});
  if (const auto* fixpoint = step.rel->as<Fixpoint>()) {
    fields.push_back({stored_name(fields.size()), bigint()});
    if (fixpoint->all) return fields;
    fields.insert(
        fields.end(),
        {{"hash", bigint()}, {"live", boolean()}, {"derivations", bigint()}, {"support", bigint()}, {"top", bigint()}});
  }
  return fields;
}

bool has_state_field(const Aggregate& aggregate) {
  return aggregate.kind == Aggregate::Kind::kPercentile || aggregate.kind == Aggregate::Kind::kFold;
}

bool has_hash_field(const Step& step) {
  const auto* fixpoint = step.rel->as<Fixpoint>();
  return step.rel->as<Reduce>() || step.strategy == Strategy::kSweepWindow || (fixpoint && !fixpoint->all);
}

std::vector<size_t> hashed_fields(const Plan& plan, const Step& step) {
  const Rel& rel = *step.rel;
  std::vector<size_t> result;
  if (const auto* reduce = rel.as<Reduce>()) {
    for (size_t i = 0; i < reduce->keys.size(); ++i) {
      if (!reduce->keys[i].dependent) result.push_back(i);
    }
  } else if (step.strategy == Strategy::kSweepWindow) {
    for (const Key& key : keys_of(rel)) {
      if (!key.dependent) result.push_back(position(rel.cols, key.col));
    }
  } else if (has_hash_field(step)) {
    for (const Col col : in_hash_order(plan, rel, rel.cols)) result.push_back(position(rel.cols, col));
  }
  return result;
}

std::string describe_layout(const Plan& plan, FieldTypes types) {
  std::string text = std::to_string(kLayoutVersion);
  const auto add = [&](char tag, auto number) { text += tag + std::to_string(number); };
  for (const Col col : plan.root->cols) text += plan.columns.type(col)->fields;
  for (const Step& step : plan.steps) {
    const Rel& rel = *step.rel;
    add('\n', std::visit(OperatorTag(), rel.op));
    for (const int input : step.inputs) add('<', input);
    if (const Pick* pick = pick_of(rel)) add('p', static_cast<int>(pick->wanted));
    if (!step.stored) continue;
    for (const Field& field : fields_of(plan, step)) add('t', types == FieldTypes::kIncluded ? field.type->oid : 0);
    for (const Key& key : keys_of(rel)) add(key.dependent ? 'd' : 'k', position(rel.inputs[0]->cols, key.col));
    if (const auto* reduce = rel.as<Reduce>()) {
      for (const Aggregate& aggregate : reduce->aggregates) {
        add('a', tag_of(aggregate.kind));
        // The moving-aggregate mode has a state of its own.
        const Fold* fold = aggregate.kind == Aggregate::Kind::kFold ? shortcut_of<Fold>(aggregate) : nullptr;
        if (fold && fold->removal == Fold::Removal::kInverse) text += "m";
        for (const Col arg : aggregate.args) add('c', position(rel.inputs[0]->cols, arg));
      }
    }
    if (const auto* window = rel.as<Window>(); window && window->sequence) {
      for (const SortKey& key : *window->sequence)
        text += "w" + std::to_string(position(rel.cols, key.col)) + key.direction;
      for (const Window::Function& function : window->functions) {
        if (function.rule.cap != 0) text += "u" + std::to_string(function.rule.cap);
      }
    }
    for (const Index& index : step.indexes) {
      text += index.others ? "o" : "i";
      for (const Col col : index.unbounded) add('s', position(rel.cols, col));
      for (const Index::Column& column : index.columns) {
        for (const Col col : column.key.columns()) add(column.hashed ? 'h' : 'c', position(rel.cols, col));
        if (column.support) text += column.support->method;
      }
    }
  }
  if (plan.shown_groups) add('g', plan.shown_groups->step);
  return text;
}

}  // namespace ivm::plan
