// Adds the stored steps from which a Reduce finds a percentile, or the state of a user's aggregate.
#include "algebra/shortcut.hpp"
#include "algebra/sql.hpp"
#include "optimize/aggregates.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

bool has_own_accumulator(const Aggregate& aggregate) {
  return shortcut_of<Percentiles>(aggregate) || shortcut_of<Fold>(aggregate);
}

Keys keys_for(const Cols& cols) {
  Keys keys;
  for (const Col col : cols) keys.push_back({col});
  return keys;
}

// The rows that a fold sees, with the columns `keys`, then the part that holds the row at each level, then the image of
// its arguments, and last those arguments.
RelPtr rows_in_parts(const RelPtr& input, const Cols& keys, const Aggregate& aggregate, Builder& builder) {
  const Fold& fold = *shortcut_of<Fold>(aggregate);
  const Expr image = ("ivm.image(" + list_of(fold.args) + ")").typed(bytes());
  Block block{.conjuncts = {}, .outputs = builder.refs(keys)};
  if (aggregate.filter != 0) block.conjuncts.push_back(builder.ref(aggregate.filter));
  for (int level = 0; level < Fold::kLevels; ++level) {
    const Expr shifted =
        "(ivm.key_hash(" + image + ") OPERATOR(pg_catalog.>>) " + std::to_string(level * Fold::kBitsPerLevel) + ")";
    const std::string mask = std::to_string((1U << unsigned{Fold::kBitsPerLevel}) - 1);
    block.outputs.push_back(("(" + shifted + " OPERATOR(pg_catalog.&) " + mask + "::bigint)").typed(bigint()));
  }
  block.outputs.push_back(image);
  for (const Col arg : fold.args) block.outputs.push_back(builder.ref(arg));
  Cols cols;
  for (const Expr& output : block.outputs) cols.push_back(builder.add(output.type));
  return make(std::move(block), std::move(cols), {input});
}

// The states of a group's largest parts. Each level reads the one beneath it, and the lowest reads the counted
// arguments. Those are told apart by their images, because the aggregate may tell 1.0 from 1.00.
RelPtr parts_of(const RelPtr& input, const Cols& keys, const Aggregate& aggregate, Builder& builder) {
  const RelPtr rows = rows_in_parts(input, keys, aggregate, builder);
  const auto first = [&](size_t count) {
    return Cols(rows->cols.begin(), rows->cols.begin() + std::ssize(keys) + count);
  };
  const Cols args(rows->cols.begin() + std::ssize(keys) + Fold::kLevels + 1, rows->cols.end());

  Reduce counting{.keys = keys_for(first(Fold::kLevels + 1)), .aggregates = {builder.count(0)}};
  for (const Col arg : args) counting.keys.push_back({.col = arg, .dependent = true});
  RelPtr source = builder.reduce(rows, std::move(counting));

  Fold fold = *shortcut_of<Fold>(aggregate);
  std::map<Col, Expr> names;
  for (size_t i = 0; i < args.size(); ++i) names[fold.args[i]] = builder.ref(args[i]);
  if (aggregate.filter != 0) names[aggregate.filter] = Expr("true").typed(boolean());
  fold.args = args;
  const Aggregate part{.kind = Aggregate::Kind::kPartialFold,
                       .args = args,
                       .call = ("state of " + aggregate.call.substitute(names)).typed(bytes()),
                       .empty = {},
                       .shortcut = std::make_shared<const Shortcut>(Shortcut{fold}),
                       .source = 1};
  for (size_t level = Fold::kLevels; level > 0; --level) {
    Cols cols = builder.copy(first(level));
    cols.push_back(builder.add(bytes()));
    source = make(Reduce{.keys = keys_for(first(level)), .aggregates = {part}}, std::move(cols), {rows, source});
  }
  return source;
}

RelPtr with_sources(const Rel& rel, Builder& builder) {
  Reduce op = std::get<Reduce>(rel.op);
  Cols keys;
  for (const Key& key : op.keys) {
    if (!key.dependent) keys.push_back(key.col);
  }
  Rels inputs = rel.inputs;
  std::map<Col, size_t> counted;  // the input that counts the values of a column
  for (Aggregate& aggregate : op.aggregates) {
    if (const auto* percentiles = shortcut_of<Percentiles>(aggregate)) {
      const auto [entry, is_new] = counted.try_emplace(percentiles->value, inputs.size());
      if (is_new) {
        const Reduce counting{.keys = keys_for(concat(keys, {percentiles->value})), .aggregates = {builder.count(0)}};
        inputs.push_back(builder.reduce(inputs[0], counting));
      }
      aggregate.kind = Aggregate::Kind::kPercentile;
      aggregate.args = {percentiles->value};
      aggregate.source = entry->second;
    } else if (const auto* fold = shortcut_of<Fold>(aggregate)) {
      aggregate.kind = Aggregate::Kind::kFold;
      aggregate.args = fold->args;
      if (fold->removal != Fold::Removal::kCombine) continue;
      aggregate.source = inputs.size();
      inputs.push_back(parts_of(inputs[0], keys, aggregate, builder));
    }
  }
  return make(std::move(op), rel.cols, std::move(inputs));
}

}  // namespace

RelPtr add_aggregate_sources(const RelPtr& root, Builder& builder) {
  ShortcutBudget budget(root);
  return transform(root, [&](const RelPtr& rel) {
    return budget.admits(*rel, has_own_accumulator) ? with_sources(*rel, builder) : rel;
  });
}

}  // namespace ivm::optimize
