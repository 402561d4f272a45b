#include "optimize/late_columns.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/aggregate_parts.hpp"
#include "optimize/keys.hpp"
#include "optimize/simplify.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

// Some columns of a node that, in each of its rows, all come from one row of a table or are all NULL.
struct TableRow {
  const Rel* scan;
  Cols key;                    // in the order of the table's primary key
  std::map<Col, Expr> values;  // the others, over the columns of `scan`
  bool padded = false;         // they may be NULL
  bool joined = false;         // a join has looked the row up by its key
};
using TableRows = std::vector<TableRow>;

Cols key_columns(const Rel& scan) {
  const auto& op = std::get<Scan>(scan.op);
  Cols key;
  for (const int number : op.table->key) {
    const auto found = std::ranges::find(op.attributes, number, &Scan::Attribute::number);
    if (found == op.attributes.end()) return {};
    key.push_back(scan.cols[found - op.attributes.begin()]);
  }
  return op.table->enforces_key ? key : Cols();
}

// The same row in the columns `cols`, which have the given values. No value if its key is not among them.
std::optional<TableRow> projected(const TableRow& row, const Cols& cols, const Exprs& outputs) {
  TableRow result{row.scan, {}, {}, row.padded, row.joined};
  for (const Col col : row.key) {
    const auto found = std::ranges::find(outputs, col, &Expr::as_column);
    if (found == outputs.end()) return std::nullopt;
    result.key.push_back(cols[found - outputs.begin()]);
  }
  for (size_t i = 0; i < cols.size(); ++i) {
    const ColSet reads = outputs[i].columns();
    // For a padded row an expression need not be NULL.
    const bool is_movable = outputs[i].as_column() != 0 || (!row.padded && outputs[i].clock_values().empty());
    if (is_movable && !reads.empty() && std::ranges::all_of(reads, [&](Col col) { return row.values.contains(col); }))
      result.values[cols[i]] = outputs[i].substitute(row.values);
  }
  return result;
}

// Keeps what the rows of a union's next branch confirm.
void intersect(TableRows& rows, const TableRows& others) {
  std::erase_if(rows, [&](TableRow& row) {
    const auto other =
        std::ranges::find_if(others, [&](const TableRow& own) { return own.scan == row.scan && own.key == row.key; });
    if (other == others.end()) return true;
    row.padded |= other->padded;
    std::erase_if(row.values, [&](const auto& value) {
      const auto own = other->values.find(value.first);
      return own == other->values.end() || own->second.sql() != value.second.sql();
    });
    return false;
  });
}

class TableRowFinder {
 public:
  explicit TableRowFinder(const Columns& columns) : columns_(columns) {}

  const TableRows& of(const Rel& rel) {
    checkpoint();
    if (const auto known = known_.find(&rel); known != known_.end()) return known->second;
    return known_[&rel] = find(rel);
  }

  // Those of the inputs of a Block or a LeftJoin.
  TableRows beneath(const Rel& join) {
    ColSet operands;
    for (const JoinClass& equal : join_classes(join)) {
      for (const JoinClass::Member& member : equal.members) operands.insert(member.operand.as_column());
    }
    TableRows result;
    for (size_t i = 0; i < (pick_of(join) != nullptr ? 1 : join.inputs.size()); ++i) {
      for (TableRow row : of(*join.inputs[i])) {
        row.padded |= i == 1 && join.as<LeftJoin>();
        row.joined |= within(set_of(row.key), operands);
        result.push_back(std::move(row));
      }
    }
    return result;
  }

 private:
  static TableRows through(const TableRows& rows, const Cols& cols, const Exprs& outputs) {
    TableRows result;
    for (const TableRow& row : rows) {
      if (std::optional<TableRow> own = projected(row, cols, outputs)) result.push_back(std::move(*own));
    }
    return result;
  }

  TableRows find(const Rel& rel) {
    if (const Cols key = rel.as<Scan>() ? key_columns(rel) : Cols(); !key.empty()) {
      TableRow row{&rel, key, {}};
      for (const Col col : rel.cols) {
        if (std::ranges::count(key, col) == 0) row.values[col] = columns_.ref(col);
      }
      return {row};
    }
    if (const auto* block = rel.as<Block>()) return through(beneath(rel), rel.cols, block->outputs);
    if (rel.as<LeftJoin>()) return beneath(rel);
    if (rel.as<Limit>() || rel.as<Window>()) return through(of(*rel.inputs[0]), rel.cols, columns_.refs(rel.cols));
    if (const auto* reduce = rel.as<Reduce>()) {
      const Cols keys(rel.cols.begin(), rel.cols.begin() + std::ssize(reduce->keys));
      return through(of(*rel.inputs[0]), keys, columns_.refs(columns_of(reduce->keys)));
    }
    TableRows result;
    for (size_t i = 0; rel.as<Union>() && i < rel.inputs.size(); ++i) {
      const TableRows own = through(of(*rel.inputs[i]), rel.cols, columns_.refs(rel.as<Union>()->sources[i]));
      if (i == 0) result = own;
      intersect(result, own);
    }
    return result;
  }

  const Columns& columns_;
  std::map<const Rel*, TableRows> known_;
};

// Sums and their like get partial aggregates instead, if the data calls for them.
bool has_partial_aggregates(const Rel& reduce) {
  const Rel* input = reduce.inputs[0].get();
  while (input->inputs.size() == 1 && (input->as<Block>() || input->as<Union>())) input = input->inputs[0].get();
  return !input->as<Union>() && std::ranges::all_of(reduce.as<Reduce>()->aggregates, has_parts);
}

class LateJoiner {
 public:
  explicit LateJoiner(Builder& builder) : builder_(builder), finder_(builder) {}

  // Null if the node carries no such column.
  RelPtr rewritten(const RelPtr& rel) {
    if (!rel->selves.empty() || !rel->free.empty()) return nullptr;
    if (rel->as<Limit>()) return of_limit(*rel);
    return rel->as<Reduce>() && !has_partial_aggregates(*rel) ? of_reduce(rel) : nullptr;
  }

  // Marks the keys that prune() may drop.
  RelPtr with_redundant_keys(const RelPtr& rel) {
    if (!rel->as<Reduce>()) return rel;
    Reduce op = std::get<Reduce>(rel->op);
    for (const TableRow& row : finder_.of(*alive_.emplace_back(rel))) {
      const auto is_dependent = [&](Col col) { return op.keys[position(rel->cols, col)].dependent; };
      if (std::ranges::any_of(row.key, is_dependent)) continue;
      for (const auto& [col, value] : row.values) op.keys[position(rel->cols, col)].redundant = true;
    }
    return make(std::move(op), rel->cols, rel->inputs);
  }

 private:
  // Keeps the rows that many of the input's share, and of their columns those in `carried`.
  TableRows repeated(TableRows rows, const Rel& input, const ColSet& carried) {
    const Unique unique = presumed_key(input);
    const TableRows& below = finder_.of(input);
    std::erase_if(rows, [&](TableRow& row) {
      const auto is_whole_key = [&](const TableRow& own) {
        return own.scan == row.scan && unique && within(*unique, set_of(own.key));
      };
      std::erase_if(row.values, [&](const auto& value) { return !carried.contains(value.first); });
      return !row.joined || row.values.empty() || std::ranges::any_of(below, is_whole_key);
    });
    return rows;
  }

  RelPtr of_limit(const Rel& rel) {
    RelPtr input = rel.inputs[0];
    if (const auto* own = input->as<Block>(); own && !own->fenced) {
      Block block = *own;
      Cols cols = input->cols;
      for (const TableRow& row : finder_.beneath(*input)) {
        for (const Col col : row.key) {
          if (std::ranges::count(block.outputs, col, &Expr::as_column) > 0) continue;
          block.outputs.push_back(builder_.ref(col));
          cols.push_back(builder_.copy(col));
        }
      }
      input = alive_.emplace_back(make(std::move(block), std::move(cols), input->inputs));
    }
    ColSet carried = set_of(rel.cols);
    for (const Col col : reads_of(rel.op)) carried.erase(col);
    const TableRows rows = repeated(finder_.of(*input), *input, carried);
    return rows.empty() ? nullptr : joined_back(make(rel.op, input->cols, {input}), rows, rel.cols);
  }

  RelPtr of_reduce(const RelPtr& rel) {
    const RelPtr marked = alive_.emplace_back(with_redundant_keys(rel));
    const Keys& keys = marked->as<Reduce>()->keys;
    const ColSet reads = reads_of(rel->op);
    ColSet carried;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (keys[i].redundant && !reads.contains(rel->cols[i])) carried.insert(rel->cols[i]);
    }
    const TableRows rows = repeated(finder_.of(*marked), *rel->inputs[0], carried);
    return rows.empty() ? nullptr : joined_back(marked, rows, rel->cols);
  }

  // The columns `cols` of `rel`, of which those that the rows have are read from their tables.
  RelPtr joined_back(RelPtr rel, const TableRows& rows, const Cols& cols) {
    Exprs outputs = builder_.refs(cols);
    for (const TableRow& row : rows) {
      Scan scan = std::get<Scan>(row.scan->op);
      scan.is_late = true;
      const RelPtr table = make(std::move(scan), builder_.copy(row.scan->cols));
      std::map<Col, Expr> names;
      for (size_t i = 0; i < table->cols.size(); ++i) names[row.scan->cols[i]] = builder_.ref(table->cols[i]);
      Exprs values = builder_.refs(key_columns(*table)), conjuncts;
      for (const auto& [col, value] : row.values) values.push_back(value.substitute(names).typed(builder_.type(col)));
      // The query may never have computed an expression for the other rows of the table.
      const bool waits = std::ranges::any_of(values, [](const Expr& value) { return !value.hazards.empty(); });
      const RelPtr right = waits ? table : builder_.project(table, values);
      if (!waits) values = builder_.refs(right->cols);
      for (size_t i = 0; i < row.key.size(); ++i) conjuncts.push_back(equal(builder_.ref(row.key[i]), values[i]));
      auto value = values.begin() + std::ssize(row.key);
      for (const auto& [col, original] : row.values) {
        outputs[position(cols, col)] = waits ? when(values[0] + " IS DISTINCT FROM NULL", *value) : *value;
        ++value;
      }
      rel = Builder::left_join(rel, right, std::move(conjuncts));
    }
    return make(Block{{}, std::move(outputs)}, cols, {rel});
  }

  Builder& builder_;
  TableRowFinder finder_;
  Rels alive_;  // the finder knows nodes by their addresses
};

}  // namespace

RelPtr join_columns_late(RelPtr root, Builder& builder) {
  constexpr int kMostNodes = 8;
  for (int count = 0; count < kMostNodes && builder.uses(CostRule::kLateColumns); ++count) {
    LateJoiner joiner(builder);
    const Rels nodes = bottom_up(root);
    RelPtr replacement;
    // The highest comes first, since it takes the columns out of all beneath it.
    const auto found = std::find_if(nodes.rbegin(), nodes.rend(), [&](const RelPtr& rel) {
      return (replacement = joiner.rewritten(rel)) != nullptr;
    });
    if (found == nodes.rend()) break;
    const RelPtr replaced = transform(root, [&](const RelPtr& rel) { return rel == *found ? replacement : rel; });
    const RelPtr marked = transform(replaced, [&](const RelPtr& rel) { return joiner.with_redundant_keys(rel); });
    root = prune(simplify(marked, builder, Shaping::kBounded));
  }
  return root;
}

bool is_late_join(const Rel& rel) {
  const Rel* right = rel.as<LeftJoin>() ? rel.inputs[1].get() : nullptr;
  if (right != nullptr && right->as<Block>() && right->inputs.size() == 1) right = right->inputs[0].get();
  return right != nullptr && right->as<Scan>() && right->as<Scan>()->is_late;
}

}  // namespace ivm::optimize
