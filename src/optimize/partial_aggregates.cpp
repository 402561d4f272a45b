// The keys of a partial group are whatever the joins and the Reduce read of the facts, other than the arguments of
// aggregates. So all facts of a partial group meet the same dimension rows, and end in the same groups.
//
// An expression that can fail must not be computed for facts that the joins drop. If there is one, every dimension that
// drops facts has a gate, whatever the caller prefers.
#include "optimize/partial_aggregates.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/aggregate_parts.hpp"
#include "optimize/seeks.hpp"
#include "optimize/simplify.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// Ends a rewrite that cannot be made.
struct NoSplit {};

void require(bool condition) {
  if (!condition) throw NoSplit();
}

// The input of a Reduce as one Block, with the projections and aliases at its top merged into it.
RelPtr top_block(const RelPtr& input, const Columns& columns) {
  Block block{{}, columns.refs(input->cols)};
  Rels inputs{input};
  while (inputs.size() == 1) {
    const RelPtr below = inputs[0];
    const auto* alias = below->inputs.size() == 1 ? below->as<Union>() : nullptr;
    if (!alias && !is_open_block(*below)) break;
    const Block own = alias ? Block{{}, columns.refs(alias->sources[0])} : *below->as<Block>();
    std::map<Col, Expr> values;
    for (size_t i = 0; i < below->cols.size(); ++i) values[below->cols[i]] = own.outputs[i];
    block = {substitute(block.conjuncts, values), substitute(block.outputs, values)};
    block.conjuncts.insert(block.conjuncts.begin(), own.conjuncts.begin(), own.conjuncts.end());
    inputs = below->inputs;
  }
  return make(std::move(block), input->cols, std::move(inputs));
}

bool joins_two_inputs(const Rel& join, const Expr& conjunct) {
  const Equality* equality = conjunct.equality.get();
  const auto left = equality ? input_of(join, equality->left) : std::nullopt;
  const auto right = equality ? input_of(join, equality->right) : std::nullopt;
  return left && right && left != right;
}

// Whether the node leaves out rows of its tables, other than those that lack a partner in a join.
bool leaves_rows_out(const Rel& rel) {
  checkpoint();
  if (rel.as<LeftJoin>()) return leaves_rows_out(*rel.inputs[0]);
  const auto* block = rel.as<Block>();
  if (!block) return !rel.as<Scan>();
  return !std::ranges::all_of(block->conjuncts, [&](const Expr& own) { return joins_two_inputs(rel, own); }) ||
         std::ranges::any_of(rel.inputs, [](const RelPtr& input) { return leaves_rows_out(*input); });
}

class CutRewriter {
 public:
  CutRewriter(const Cut& cut, Builder& builder) : cut_(cut), builder_(builder), rows_(builder.add(bigint())) {
    nodes_.push_back(top_block(cut.reduce->inputs[0], builder));
    for (const size_t input : cut.path) nodes_.push_back(nodes_.back()->inputs[input]);
    ops_.resize(nodes_.size());
  }

  Split run(const RelPtr& root, const SkipsGate& skips_gate) {
    take_facts();
    for (size_t level = nodes_.size(); level-- > 0;) rewrite_level(level);
    rewrite_reduce();
    choose_gates(skips_gate);
    Split split{.root = {}, .partial = make_partial(), .join_keys = {}};
    for (const Dimension& dimension : dimensions_) {
      if (!dimension.fact_keys.empty() && !dimension.rows->constant() && (dimension.is_read || !dimension.has_gate))
        split.join_keys.push_back(dimension.fact_keys);
    }
    require(!split.join_keys.empty());
    const RelPtr whole = make_whole(split.partial);
    const RelPtr replaced = transform(root, [&](const RelPtr& rel) { return rel == cut_.reduce ? whole : rel; });
    split.root = prune(simplify(replaced, builder_, Shaping::kBounded));
    return split;
  }

 private:
  struct Dimension {
    RelPtr rows;
    bool drops_facts;      // those that have no partner in it
    bool is_read = false;  // the operators above read a column of it
    bool can_gate = true, has_gate = false;
    Exprs equalities = {};  // with the facts, over the facts' own columns
    Cols fact_keys = {};
  };
  // A column of the partial aggregates' input.
  struct Input {
    Col col;
    Expr value;
  };

  InputGroup fact_side(size_t level) const {
    return level < cut_.path.size() ? InputGroup{cut_.path[level]} : cut_.facts;
  }

  // The join of some inputs of a node. Only a Block has conditions that belong to them alone.
  RelPtr join_of(const Rel& node, const InputGroup& group) const {
    Rels inputs;
    for (const size_t input : group) inputs.push_back(node.inputs[input]);
    Exprs conjuncts;
    for (const Expr& conjunct : conjuncts_of(node)) {
      const InputGroup read = inputs_read_by(node, conjunct);
      if (node.as<Block>() && !read.empty() && std::ranges::includes(group, read)) conjuncts.push_back(conjunct);
    }
    return builder_.product(std::move(inputs), std::move(conjuncts));
  }

  void take_facts() {
    facts_ = join_of(*nodes_.back(), cut_.facts);
    require(!facts_->constant());
    for (const Col col : facts_->cols) origins_[col] = builder_.ref(col);
  }

  bool reads_only_facts(const Expr& expr) const {
    const ColSet reads = expr.columns();
    return !reads.empty() && std::ranges::all_of(reads, [&](Col col) { return origins_.contains(col); });
  }

  Col input_column(const Expr& value) {
    const Expr own = value.substitute(origins_);
    const auto known = std::ranges::find_if(
        inputs_, [&](const Input& input) { return input.value.sql() == own.sql() && input.value.type == own.type; });
    if (known != inputs_.end()) return known->col;
    needs_gates_ |= own.fails_in_practice;
    return inputs_.emplace_back(Input{builder_.add(own.type), own}).col;
  }

  // Makes an expression over the facts a key of the partial groups, and returns that key.
  Expr key_for(const Expr& value) {
    require(value.type && !value.type->equals.empty() && !value.type->anonymous);
    Col& name = keys_[input_column(value)];
    if (name == 0) name = builder_.add(value.type);
    return builder_.ref(name);
  }

  // Whether a condition's subexpression over the facts can be computed beneath the partial aggregates.
  bool may_move(const Expr& expr) const {
    return reads_only_facts(expr) &&
           (expr.as_column() != 0 || (!padded_ && !expr.substitute(origins_).fails_in_practice));
  }

  // The expression over the partial groups. The columns of the facts that it reads become keys.
  Expr over_keys(const Expr& expr) {
    if (expr.type && has_one_form(*expr.type) && may_move(expr)) return key_for(expr);
    std::map<Col, Expr> keys;
    for (const Col col : expr.columns()) {
      if (!origins_.contains(col)) continue;
      require(has_one_form(*builder_.type(col)));
      keys[col] = key_for(builder_.ref(col));
    }
    return expr.substitute(keys);
  }

  // Rewrites a condition that reads the facts' side of a join, and notes it with the dimension that it reads.
  Expr link(const Rel& node, const Expr& conjunct, Dimension* dimension) {
    const bool drops = node.as<Block>() || (dimension != nullptr && dimension->drops_facts) || pads_facts(node);
    const bool is_join = dimension != nullptr && joins_two_inputs(node, conjunct);
    require(is_join || !drops);
    if (!is_join) return over_keys(conjunct);
    const Equality& equality = *conjunct.equality;
    const bool left = equality.groups_left && may_move(equality.left);
    if (!left && !(equality.groups_right && may_move(equality.right))) {
      dimension->can_gate = false;
      return over_keys(conjunct);
    }
    const Expr &own = left ? equality.left : equality.right, &other = left ? equality.right : equality.left;
    const Expr key = key_for(own);
    dimension->fact_keys.push_back(input_column(own));
    dimension->can_gate &=
        !padded_ && (left ? equality.groups_right : equality.groups_left) && !other.fails_in_practice;
    dimension->equalities.push_back(conjunct.substitute(origins_));
    if (drops && !padded_) filters_.push_back("(" + own.substitute(origins_) + ") IS DISTINCT FROM NULL");
    return left ? equality.with(key, other) : equality.with(other, key);
  }

  bool pads_facts(const Rel& node) const { return node.as<LeftJoin>() && side_.contains(1); }

  Exprs rewrite_conditions(const Rel& node, bool is_cut) {
    const size_t first = dimensions_.size();
    const std::vector<InputGroup> groups = connected_inputs(node, side_);
    const auto* block = node.as<Block>();
    for (const InputGroup& group : groups) {
      Dimension dimension{.rows = join_of(node, group), .drops_facts = block || pads_facts(node)};
      dimension.is_read = !block || overlaps(columns_of(block->outputs), set_of(dimension.rows->cols));
      dimensions_.push_back(std::move(dimension));
    }
    Exprs result;
    for (const Expr& conjunct : conjuncts_of(node)) {
      const InputGroup read = inputs_read_by(node, conjunct);
      if (block && is_cut && !read.empty() && std::ranges::includes(side_, read)) continue;
      const auto group = std::ranges::find_if(groups, [&](const InputGroup& own) { return meet(own, read); });
      Dimension* dimension = group != groups.end() ? &dimensions_[first + (group - groups.begin())] : nullptr;
      // A gate would not know of a condition that belongs to neither side.
      const bool is_apart = read.empty() || (!meet(read, side_) && pads_facts(node));
      require(!is_apart || (!block && !pads_facts(node)));
      result.push_back(meet(read, side_) ? link(node, conjunct, dimension) : conjunct);
    }
    return result;
  }

  void rewrite_level(size_t level) {
    const Rel& node = *nodes_[level];
    side_ = fact_side(level);
    Level& own = ops_[level];
    own.conjuncts = rewrite_conditions(node, level == cut_.path.size());
    padded_ |= pads_facts(node);
    if (level == 0 || node.as<LeftJoin>()) return;
    std::map<Col, Expr> origins;
    for (size_t i = 0; i < node.cols.size(); ++i) {
      const Expr& output = node.as<Block>()->outputs[i];
      if (origins_.contains(output.as_column())) {
        origins[node.cols[i]] = origins_.at(output.as_column());
      } else {
        own.add(node.cols[i], over_keys(output));
      }
    }
    origins_ = std::move(origins);
  }

  const Expr& top_output(Col col) const { return nodes_[0]->as<Block>()->outputs[position(nodes_[0]->cols, col)]; }

  // Whether the expression over the facts need not be NULL in a row that an outer join has padded.
  bool may_fill_padding(const Expr& expr) const { return padded_ && expr.as_column() == 0; }

  Expr in_padding(const Expr& expr) const {
    require(!expr.fragile);
    std::map<Col, Expr> nulls;
    for (const Col col : expr.columns()) nulls[col] = null_of(builder_.type(col));
    return expr.substitute(nulls);
  }

  Expr unless_padded(const Expr& value, const Expr& otherwise) const {
    return choose(builder_.ref(rows_) + " IS NOT NULL", value, otherwise);
  }

  // The number of joined rows that a row with a partial group stands for.
  Expr times() const {
    return padded_ ? ("COALESCE(" + builder_.ref(rows_) + ", 1)").typed(bigint()) : builder_.ref(rows_);
  }

  Expr part_for(const Aggregate& aggregate) {
    const auto of_copies = [&](const Expr& value) {
      const std::optional<Expr> part = part_of_copies(aggregate, value, times());
      require(part.has_value());
      return *part;
    };
    if (aggregate.args.empty())
      return aggregate.kind == Aggregate::Kind::kCount ? times() : Expr("true").typed(boolean());
    Expr argument = top_output(aggregate.args[0]);
    // A FILTER that reads a dimension takes a whole part, or none of it.
    std::optional<Expr> filter;
    if (const auto guarded = argument.guarded; guarded && !reads_only_facts(argument) &&
                                               reads_only_facts(guarded->value) && !guarded->value.fails_in_practice) {
      filter = over_keys(guarded->condition);
      argument = guarded->value.typed(argument.type);
    }
    if (!reads_only_facts(argument)) return of_copies(over_keys(argument));
    needs_gates_ |= part_may_overflow(aggregate);
    parts_.push_back(part_of(aggregate, builder_.ref(input_column(argument))));
    part_names_.push_back(builder_.add(parts_.back().call.type));
    Expr part = builder_.ref(part_names_.back());
    if (may_fill_padding(argument)) part = unless_padded(part, of_copies(in_padding(argument)));
    return filter ? when(*filter, part) : part;
  }

  void rewrite_reduce() {
    Reduce own = *cut_.reduce->as<Reduce>();
    Cols names = cut_.reduce->cols;
    Level& top = ops_[0];
    whole_ = {.keys = own.keys, .aggregates = {}, .scalar = own.scalar};
    for (const Key& key : own.keys) {
      const Expr& value = top_output(key.col);
      require(!key.dependent || !reads_only_facts(value));
      if (std::ranges::count(top.cols, key.col) == 0) {
        top.add(key.col, !reads_only_facts(value)  ? over_keys(value)
                         : may_fill_padding(value) ? unless_padded(key_for(value), in_padding(value))
                                                   : key_for(value));
      }
      whole_names_.push_back(builder_.copy(key.col));
      results_.push_back(builder_.ref(whole_names_.back()));
    }
    const auto counts_rows = [](const Aggregate& aggregate) {
      return aggregate.kind == Aggregate::Kind::kCount && aggregate.args.empty();
    };
    const size_t counter = own.row_count != 0
                               ? position(names, own.row_count) - own.keys.size()
                               : std::ranges::find_if(own.aggregates, counts_rows) - own.aggregates.begin();
    if (counter == own.aggregates.size()) own.aggregates.push_back(builder_.count(0));
    for (const Aggregate& aggregate : own.aggregates) {
      const Whole whole = whole_of(aggregate, part_for(aggregate), builder_);
      top.add(whole.argument, whole.value);
      whole_.aggregates.push_back(whole.aggregate);
      whole_names_.push_back(builder_.add(aggregate.call.type));
      const Expr result = builder_.ref(whole_names_.back());
      results_.push_back(whole.zero_if_null ? ("COALESCE(" + result + ", 0)").typed(result.type) : result);
    }
    whole_.row_count = whole_names_[own.keys.size() + counter];
  }

  void choose_gates(const SkipsGate& skips_gate) {
    for (int number = 0; number < std::ssize(dimensions_); ++number) {
      Dimension& own = dimensions_[number];
      if (!own.drops_facts) continue;
      const bool is_joined = !own.equalities.empty() || !own.can_gate;
      own.has_gate = needs_gates_ || (is_joined && leaves_rows_out(*own.rows) && !skips_gate(number, own.rows));
    }
  }

  // The distinct keys of a dimension. It appends the conditions that join the facts to them.
  RelPtr gate_of(const Dimension& dimension, Exprs& conjuncts) {
    require(dimension.can_gate && !dimension.equalities.empty());
    const auto is_left = [&](const Equality& equality) {
      return within(equality.left.columns(), set_of(facts_->cols));
    };
    Exprs operands;
    for (const Expr& conjunct : dimension.equalities)
      operands.push_back(is_left(*conjunct.equality) ? conjunct.equality->right : conjunct.equality->left);
    const RelPtr values = builder_.project(dimension.rows, operands);
    RelPtr keys = builder_.distinct(values, values->cols);
    for (size_t i = 0; i < operands.size(); ++i) {
      const Equality& equality = *dimension.equalities[i].equality;
      const Expr key = builder_.ref(keys->cols[i]);
      conjuncts.push_back(is_left(equality) ? equality.with(equality.left, key) : equality.with(key, equality.right));
    }
    return keys;
  }

  RelPtr make_partial() {
    Rels joined{facts_};
    Exprs conjuncts;
    for (const Dimension& dimension : dimensions_) {
      if (dimension.has_gate) joined.push_back(gate_of(dimension, conjuncts));
    }
    Level input{.conjuncts = conjuncts};
    if (joined.size() == 1 ||
        std::ranges::any_of(dimensions_, [](const Dimension& own) { return own.drops_facts && !own.has_gate; }))
      input.conjuncts.insert(input.conjuncts.end(), filters_.begin(), filters_.end());
    ColSet grouped;
    for (const Input& own : inputs_) {
      input.add(own.col, own.value);
      if (keys_.contains(own.col)) grouped.insert(own.value.as_column());
    }
    const Unique key = presumed_key(*facts_);
    require(!keys_.empty() && !(key && within(*key, grouped)));

    Reduce reduce{.keys = {}, .aggregates = parts_};
    Cols names;
    for (const auto& [col, name] : keys_) {
      reduce.keys.push_back({col});
      names.push_back(name);
    }
    reduce.aggregates.push_back(builder_.count(0));
    // A lost extreme is looked up in a stored copy of the facts, as it would be in a stored copy of the join.
    const bool stored = !std::ranges::all_of(parts_, has_inverse);
    const RelPtr rows = make(Block{input.conjuncts, input.outputs, stored}, input.cols, std::move(joined));
    return make(std::move(reduce), concat(concat(names, part_names_), {rows_}), {rows});
  }

  RelPtr make_whole(const RelPtr& partial) {
    RelPtr below = partial;
    for (size_t level = nodes_.size(); level-- > 0;) {
      const Rel& node = *nodes_[level];
      const InputGroup side = fact_side(level);
      Rels inputs;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (i == *side.begin() || !side.contains(i)) inputs.push_back(side.contains(i) ? below : node.inputs[i]);
      }
      Level& own = ops_[level];
      for (size_t i = 0; level > 0 && i < partial->cols.size(); ++i)
        own.add(partial->cols[i], builder_.ref(partial->cols[i]));
      below = node.as<LeftJoin>() ? Builder::left_join(inputs[0], inputs[1], own.conjuncts)
                                  : make(Block{own.conjuncts, own.outputs}, own.cols, std::move(inputs));
    }
    results_.resize(cut_.reduce->cols.size());
    return make(Block{{}, results_}, cut_.reduce->cols, {make(whole_, whole_names_, {below})});
  }

  // The parts of a Block or a LeftJoin that is being made.
  struct Level {
    void add(Col col, Expr output) {
      cols.push_back(col);
      outputs.push_back(std::move(output));
    }
    Exprs conjuncts = {}, outputs = {};
    Cols cols = {};
  };

  const Cut& cut_;
  Builder& builder_;
  Rels nodes_;              // from the Reduce's input down to the join that is cut
  std::vector<Level> ops_;  // their replacements
  RelPtr facts_;
  std::vector<Dimension> dimensions_;

  // These describe the level that is being rewritten.
  InputGroup side_;              // the inputs that hold the facts
  std::map<Col, Expr> origins_;  // the columns that repeat one of the facts
  bool padded_ = false;          // an outer join may have put NULLs in place of the facts

  // The partial aggregates.
  std::vector<Input> inputs_;
  Exprs filters_;
  bool needs_gates_ = false;  // they must see no fact that a join drops
  std::map<Col, Col> keys_;   // the name of each key, by its input column
  std::vector<Aggregate> parts_;
  Cols part_names_;
  Col rows_;  // the number of facts in a partial group

  // The Reduce above the joins, and the original's columns in terms of it.
  Reduce whole_;
  Cols whole_names_;
  Exprs results_;
};

}  // namespace

std::optional<Split> split_at(const RelPtr& root, const Cut& cut, const SkipsGate& skips_gate, Builder& builder) {
  try {
    return CutRewriter(cut, builder).run(root, skips_gate);
  } catch (const NoSplit&) {
    return std::nullopt;
  }
}

RelPtr add_partial_aggregates(RelPtr root, const ChosenCuts& cuts, Builder& builder) {
  for (const ChosenCut& cut : cuts) {
    const std::vector<Cut> all = cuts_of(root);
    if (cut.position >= std::ssize(all)) continue;
    const auto skips_gate = [&](int dimension, const RelPtr& /*rows*/) { return cut.ungated.contains(dimension); };
    if (const std::optional<Split> split = split_at(root, all[cut.position], skips_gate, builder)) root = split->root;
  }
  return root;
}

}  // namespace ivm::optimize
