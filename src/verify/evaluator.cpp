#include "verify/evaluator.hpp"

#include "rows/image.hpp"

namespace ivm::verify {
namespace {

// The rows of one group. Each comes as the last column of a keyed row, whose weight is the number of its query.
class GroupMembers : public rows::Summary {
 public:
  explicit GroupMembers(size_t column) : column_(column) {}

  void add(rows::Row row, int64 weight) override {
    members.emplace_back(weight, rows::contents(row.values[column_]));
    bytes += sizeof members.back() + members.back().second.size();
  }

  std::vector<std::pair<int64, std::string>> members;

 private:
  size_t column_;
};

}  // namespace

algebra::Expr Evaluator::query(const algebra::Rel& rel) const {
  if (rel.constant()) return SqlWriter(columns()).query(rel);
  if (const auto argument = arguments_.find(&rel); argument != arguments_.end())
    return "SELECT " + algebra::list_of(rel.cols) + " FROM " + render::delta_item(argument->second, rel.cols);
  // The planner gives a recursion's rows a rank, which only maintenance needs.
  if (rel.as<algebra::Self>()) return "SELECT *, 0::bigint FROM (" + evaluate(rel) + ") unranked";
  if (const auto* fixpoint = rel.as<algebra::Fixpoint>()) {
    algebra::Fixpoint unranked = *fixpoint;
    unranked.sources[1].pop_back();
    return evaluate(*algebra::make(std::move(unranked), rel.cols, rel.inputs));
  }
  return evaluate(rel);
}

algebra::Expr Evaluator::stored(const algebra::Rel& rel) const {
  if (backing_tables_ != nullptr) return backing_tables_->query(rel);
  algebra::Exprs nulls;
  for (const algebra::Col col : rel.cols) nulls.push_back(algebra::null_of(columns().type(col)));
  return "SELECT " + algebra::join(nulls, ", ") + " WHERE false";
}

void Evaluator::settle(const algebra::Rel& rel, rows::Delta result) {
  arguments_[&rel] = settled_.size();
  settled_.push_back(std::move(result));
}

void Evaluator::run(const algebra::Expr& select, const rows::ShapePtr& shape,
                    pg::Callback<void(rows::Row)> consume) const {
  query::Statement(view, ("SELECT *, 1::bigint FROM (" + select + ") result").sql(), shape)
      .run(settled_, [&](rows::Row row, int64 /*weight*/) { consume(row); });
}

rows::Delta Evaluator::collect(const algebra::Expr& select, const algebra::Cols& cols) const {
  rows::Delta result = std::make_shared<rows::Rows>(shape_of(cols));
  run(select, result->shape_ptr(), [&](rows::Row row) { result->put(row, 1); });
  return result;
}

void Evaluator::for_each_group(const std::vector<KeyedRows>& queries,
                               pg::Callback<void(const GroupRows&)> visit) const {
  const size_t key_count = queries[0].keys.size();
  std::vector<rows::Column> keyed_columns;
  rows::Grouping grouping{{}, rows::Sameness::kEquality, {}};
  for (size_t i = 0; i < key_count; ++i) {
    keyed_columns.push_back(queries[0].columns[queries[0].keys[i]]);
    grouping.hashed.push_back(i);
    grouping.compared.emplace_back(i, rows::Sameness::kEquality);
  }
  keyed_columns.push_back({BYTEAOID});
  const rows::Shape keyed_shape(keyed_columns);
  rows::Grouper grouper(
      keyed_shape, grouping, [&](rows::Row) { return std::make_unique<GroupMembers>(key_count); },
      4 * sizeof(GroupMembers));

  std::vector<rows::ShapePtr> shapes;
  rows::RowBuffer keyed(keyed_shape.width());
  for (const KeyedRows& source : queries) {
    const auto number = static_cast<int64>(shapes.size());
    shapes.push_back(rows::make_shape(source.columns));
    run(source.query, shapes.back(), [&](rows::Row row) {
      for (size_t i = 0; i < key_count; ++i) keyed.set(i, row[source.keys[i]]);
      keyed.set(key_count, {rows::make_bytes(rows::image_of(*shapes.back(), row)), false});
      grouper.add(keyed, number);
    });
  }

  pg::Arena memory;
  grouper.drain([&](std::span<rows::Group> groups) {
    for (const rows::Group& group : groups) {
      memory.reset();
      const pg::Use per_group(memory);
      GroupRows decoded(queries.size());
      for (const auto& [number, bytes] : std::exchange(static_cast<GroupMembers&>(*group.summary).members, {})) {
        pg::check_interrupts();
        decoded[number].push_back(row_from_bytes(*shapes[number], bytes));
      }
      visit(decoded);
    }
  });
}

rows::Row row_from_bytes(const rows::Shape& shape, std::string_view bytes) {
  auto* values = pg::allocate<Datum>(shape.width());
  auto* nulls = pg::allocate<bool>(shape.width());
  for (const size_t column : shape.all()) {
    const rows::Value value = shape.codec(column).read(bytes);
    values[column] = value.datum;
    nulls[column] = value.null;
  }
  return {values, nulls};
}

}  // namespace ivm::verify
