// Writes the SQL of each operator.
#include "algebra/sql.hpp"

#include "algebra/checkpoint.hpp"
#include "algebra/lookup_sql.hpp"

namespace ivm::algebra {
namespace {

Cols independent(const Keys& keys) {
  Cols result;
  for (const Key& key : keys) {
    if (!key.dependent) result.push_back(key.col);
  }
  return result;
}

// A Limit for all values of its keys at once. The first 3 rows of each `k` are, in short:
//     SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY x) AS place FROM input) WHERE place <= 3
Expr limit_per_key(const Rel& rel, const Limit& limit, const Expr& input) {
  const Expr window = over(limit.keys, limit.order, {});
  const Expr skipped = limit.offset.empty() ? Expr("0") : "COALESCE(" + limit.offset + ", 0)";
  Exprs conjuncts{"place > " + skipped};
  if (!limit.count.empty()) {
    const Expr place = limit.ties ? "tied" : "place";
    const Expr last = limit.offset.empty() ? limit.count : limit.count + "::numeric + " + skipped;
    conjuncts.push_back("(" + limit.count + ") IS NULL OR (" + limit.count + " > 0 AND " + place + " <= " + last + ")");
  }
  return "SELECT " + list_of(rel.cols) + " FROM (SELECT *, pg_catalog.row_number()" + window + " AS place" +
         (limit.ties ? (limit.dense ? ", pg_catalog.dense_rank()" : ", pg_catalog.rank()") + window + " AS tied"
                     : Expr()) +
         " FROM " + input + ") numbered" + where(conjuncts);
}

std::string recursion_name(int id) { return "recursion" + std::to_string(id); }

// Writes each node that has several readers once, in a WITH clause.
class SharingWriter : public SqlWriter {
 public:
  using SqlWriter::SqlWriter;

  Expr whole(const Rel& root) {
    const Rels nodes = bottom_up(RelPtr(RelPtr(), &root));
    std::map<const Rel*, int> readers;
    for (const RelPtr& node : nodes) {
      for (const RelPtr& input : node->inputs) ++readers[input.get()];
    }
    Exprs items;
    for (const RelPtr& node : nodes) {
      if (readers[node.get()] < 2 || node->inputs.empty() || !node->selves.empty() || !within(node->free, root.free))
        continue;
      const std::string name = "shared" + std::to_string(items.size());
      items.push_back(name + " AS (" + evaluate(*node) + ")");
      names_[node.get()] = name;
    }
    if (items.empty()) return evaluate(root);
    return "WITH " + join(items, ", ") + " SELECT * FROM " + from(root);
  }

  Expr query(const Rel& rel) const override {
    const auto name = names_.find(&rel);
    return name != names_.end() ? "SELECT * FROM " + name->second : evaluate(rel);
  }

 private:
  std::map<const Rel*, std::string> names_;
};

}  // namespace

Expr list_of(const Cols& cols) {
  Exprs items;
  for (const Col col : cols) items.push_back(Expr::column(col));
  return join(items, ", ");
}

Expr from_item(const Expr& query, const Cols& cols) {
  if (!cols.empty()) return "(" + query + ") s" + std::to_string(cols[0]) + "(" + list_of(cols) + ")";
  // The alias is usually named after the first column. A subquery with no columns still needs a unique one.
  static unsigned serial = 0;
  return "(" + query + ") e" + std::to_string(++serial);
}

Expr where(const Exprs& conjuncts) { return conjuncts.empty() ? Expr() : " WHERE " + conjunction(conjuncts); }

Expr all_short(const Exprs& values) {
  Exprs tests;
  for (const Expr& value : values) tests.push_back("ivm.is_short(" + value + ")");
  return "(" + join(tests, " AND ") + ")";
}

Expr order_by(const Order& order) {
  Exprs items;
  for (const SortKey& key : order) items.push_back(Expr::column(key.col) + " " + key.direction);
  return items.empty() ? Expr() : " ORDER BY " + join(items, ", ");
}

Expr over(const Keys& keys, const Order& order, const Expr& frame) {
  const Cols partition = independent(keys);
  return " OVER (" + (partition.empty() ? Expr() : "PARTITION BY " + list_of(partition)) + order_by(order) + frame +
         ")";
}

// The server stops reading at the first row that fails a condition on dense_rank(), but does not plan for that. A LIMIT
// whose value it cannot know makes it prefer an index that gives the order.
Expr first_rows(const Cols& cols, const Expr& rows, const Limit& limit) {
  const Expr select = "SELECT " + list_of(cols) + " FROM ";
  if (limit.dense) {
    return select + "(SELECT *, pg_catalog.dense_rank()" + over({}, limit.order, {}) +
           " AS place FROM (SELECT * FROM " + rows + order_by(limit.order) +
           " LIMIT (SELECT NULL::bigint)) sorted) numbered WHERE place <= " + limit.count;
  }
  Expr result = select + rows + order_by(limit.order);
  if (!limit.offset.empty()) result += " OFFSET (" + limit.offset + ")";
  if (limit.count.empty()) return result;
  return result + (limit.ties ? " FETCH FIRST (" + limit.count + ") ROWS WITH TIES" : " LIMIT (" + limit.count + ")");
}

// In a small query a shared node is written out for each reader, so that the server can push that reader's conditions
// into it. In a large one it is written once, in a WITH clause.
Expr SqlWriter::query(const Rel& rel) const {
  constexpr size_t kMostUnfolded = 64;
  return rel.unfolded <= kMostUnfolded ? evaluate(rel) : SharingWriter(columns_).whole(rel);
}

Expr SqlWriter::evaluate(const Rel& rel) const {
  checkpoint();
  const Expr select = "SELECT " + list_of(rel.cols) + " FROM ";
  if (const auto* scan = rel.as<Scan>()) {
    Exprs names;
    for (const Scan::Attribute& attribute : scan->attributes) names.emplace_back("t." + attribute.name);
    return "SELECT " + join(names, ", ") + " FROM " + (scan->table->only ? "ONLY " : "") + scan->table->name + " t";
  }
  if (const auto* source = rel.as<Source>()) return source->query;
  if (rel.as<Clock>()) {
    Exprs values;
    for (int number = 1; number <= std::ssize(rel.cols); ++number) values.push_back(Expr::clock_value(number, nullptr));
    return "SELECT " + join(values, ", ");
  }
  if (const auto* op = rel.as<Block>()) return block(rel, *op);
  if (pick_of(rel) != nullptr) {
    const LookupSql lookup(*this, rel);
    const LookupSql::LeftRows left{from(*rel.inputs[0])};
    return reads_everything() ? lookup.in_bulk(left) : lookup.row_by_row(left);
  }
  if (const auto* op = rel.as<LeftJoin>()) {
    return select + from(*rel.inputs[0]) + " LEFT JOIN " + from(*rel.inputs[1]) + " ON " +
           conjunction(join_conditions(rel, op->conjuncts));
  }
  if (const auto* op = rel.as<Apply>()) {
    return select + from(*rel.inputs[0]) + (op->outer ? " LEFT" : "") + " JOIN LATERAL " + from(*rel.inputs[1]) +
           " ON true";
  }
  if (const auto* op = rel.as<Union>()) return branches(rel, op->sources, " UNION ALL ");
  if (const auto* op = rel.as<Repeat>()) {
    return select + from(*rel.inputs[0]) + ", pg_catalog.generate_series(1, " + Expr::column(op->times) + ")";
  }
  if (rel.as<Reduce>()) return groups(rel, [](const Type& type) { return !type.equals.empty() && !type.anonymous; });
  if (const auto* op = rel.as<Fixpoint>()) {
    const std::string name = recursion_name(op->id);
    return "WITH RECURSIVE " + name + (rel.cols.empty() ? Expr() : "(" + list_of(rel.cols) + ")") + " AS (" +
           branches(rel, op->sources, op->all ? " UNION ALL " : " UNION ") + ") SELECT * FROM " + name;
  }
  if (const auto* op = rel.as<Self>()) return "SELECT * FROM " + recursion_name(op->id);
  if (const auto* op = rel.as<Recompute>()) return SqlWriter(columns_).query(*op->body);
  return partitioned(rel, from(*rel.inputs[0]));
}

Expr SqlWriter::partitioned(const Rel& rel, const Expr& input) const {
  if (const auto* limit = rel.as<Limit>()) {
    if (!limit->keys.empty()) return limit_per_key(rel, *limit, input);
    return first_rows(rel.cols, input, *limit);
  }
  return window(rel, std::get<Window>(rel.op), input);
}

// A function that has `ties` must see peer rows in a given order. Adding those keys to OVER would change which rows are
// peers, so the function reads a subquery that is already sorted by them, which the server does not sort again:
//     SELECT *, last_value(x) OVER (ORDER BY a) FROM (SELECT * FROM input ORDER BY a, tie) sorted
// These functions are computed first, with one such subquery for each different sort.
Expr SqlWriter::window(const Rel& rel, const Window& op, Expr input) const {
  Exprs outputs = columns_.refs(rel.cols);
  std::map<std::string, std::pair<Expr, Exprs>> presorted;  // each ORDER BY, and the calls that need it
  for (size_t i = 0; i < op.functions.size(); ++i) {
    const Window::Function& function = op.functions[i];
    Expr& output = outputs[outputs.size() - op.functions.size() + i];
    const Expr call = function.rule.capped(function.call + over(op.keys, function.order, function.frame));
    if (function.ties.empty()) {
      output = call;
      continue;
    }
    Order order;
    for (const Col key : independent(op.keys)) order.push_back({key, "ASC"});
    for (const Order* part : {&function.order, &function.ties}) order.insert(order.end(), part->begin(), part->end());
    auto& [clause, calls] = presorted[order_by(order).sql()];
    clause = order_by(order);
    calls.push_back(call + " AS " + output);
  }
  for (const auto& [text, sort] : presorted) {
    input = "(SELECT *, " + join(sort.second, ", ") + " FROM (SELECT * FROM " + input + sort.first + ") sorted) ranked";
  }
  return "SELECT " + join(outputs, ", ") + " FROM " + input;
}

Expr SqlWriter::subquery(const Rel& rel) const { return ("(" + query(rel) + ")").close(rel.free).may_raise(); }

Expr SqlWriter::block(const Rel& rel, const Block& op) const {
  Exprs items;
  for (const RelPtr& input : rel.inputs) items.push_back(from(*input));
  return "SELECT " + join(op.outputs, ", ") + (items.empty() ? Expr() : " FROM " + join(items, ", ")) +
         where(join_conditions(rel, op.conjuncts));
}

Expr SqlWriter::branches(const Rel& rel, const std::vector<Cols>& sources, const std::string& separator) const {
  Exprs selects;
  for (size_t i = 0; i < sources.size(); ++i) {
    selects.push_back("SELECT " + list_of(sources[i]) + " FROM " + from(*rel.inputs[i]));
  }
  return join(selects, separator);
}

Expr SqlWriter::groups(const Rel& rel, bool (*can_group)(const Type&)) const {
  const auto& op = std::get<Reduce>(rel.op);
  ColSet arguments;
  for (const Aggregate& aggregate : op.aggregates) arguments.merge(aggregate.call.columns());
  Exprs outputs;
  Cols grouped;
  std::map<Col, Expr> keys;
  for (const Key& key : op.keys) {
    const Expr column = columns_.ref(key.col);
    const Col name = rel.cols[outputs.size()];
    // The direct arguments of an aggregate may read keys, and the server then wants them in GROUP BY.
    const bool is_grouped = !key.dependent || can_group(*column.type) || arguments.contains(name);
    if (is_grouped) grouped.push_back(key.col);
    keys[name] = column;
    outputs.push_back(is_grouped ? column : "ivm.first(" + column + ")");
  }
  for (const Aggregate& aggregate : op.aggregates) outputs.push_back(aggregate.call.substitute(keys));
  return "SELECT " + join(outputs, ", ") + " FROM " + from(*rel.inputs[0]) + " GROUP BY " +
         (grouped.empty() ? Expr("()") : list_of(grouped)) +
         (grouped.empty() && !op.scalar ? " HAVING pg_catalog.count(*) > 0" : "");
}

}  // namespace ivm::algebra
