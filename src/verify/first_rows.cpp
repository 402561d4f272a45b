// Reconciles a Limit with its backing table: see steps.hpp. One query does it, which spills like any other.
//
// Call the input rows that have the same keys and sort keys a class. Every right result takes the same number of rows
// from a class, and may take any of them. One fresh result gives those numbers. Of the classes of one key, only two can
// be taken in part: the first, which OFFSET may cut, and the last, which LIMIT may cut. From those, rows are picked so
// as to use up the stored rows that the whole classes do not account for.
//
// The backing table may lack the sort keys, so a stored row may fit either class. The first class therefore starts with
// the stored rows that the last cannot supply.
#include "verify/steps.hpp"

namespace ivm::verify {
namespace {

algebra::Expr count_of(const algebra::Expr& condition, const algebra::Expr& window) {
  return "pg_catalog.count(*) FILTER (WHERE " + condition + ") OVER (" + window + ")";
}

// The step's columns, ready to be followed by others.
algebra::Expr leading_columns(const algebra::Rel& rel) {
  return rel.cols.empty() ? algebra::Expr() : algebra::list_of(rel.cols) + ", ";
}

// The input rows of the classes from which some are taken. Each has its `class`, how many rows that has `offered`, how
// many of them are `wanted`, and the class's `role`: 'whole', 'first' or 'last'.
algebra::Expr classified_input(const Evaluator& evaluator, const algebra::Rel& rel, const algebra::Limit& limit) {
  using algebra::Expr;
  const algebra::Rel& input = *rel.inputs[0];
  algebra::Cols keys;
  algebra::Order class_keys;
  for (const algebra::Key& key : limit.keys) {
    if (key.dependent) continue;
    keys.push_back(key.col);
    class_keys.push_back({key.col, "ASC"});
  }
  class_keys.insert(class_keys.end(), limit.order.begin(), limit.order.end());

  const Expr fresh = evaluator.evaluate(*algebra::make(limit, input.cols, rel.inputs));
  const Expr both = "SELECT *, false AS fresh FROM " + evaluator.from(input) + " UNION ALL SELECT *, true FROM " +
                    algebra::from_item(fresh, input.cols);
  const Expr order = algebra::order_by(class_keys), of_class = order + " RANGE CURRENT ROW";
  const Expr up_to_class =
      (keys.empty() ? Expr() : "PARTITION BY " + algebra::list_of(keys)) + algebra::order_by(limit.order);
  const Expr counted = "SELECT *, pg_catalog.dense_rank() OVER (" + order + ") AS class, " +
                       count_of("NOT fresh", of_class) + " AS offered, " + count_of("fresh", of_class) +
                       " AS wanted, " + count_of("fresh", up_to_class) + " AS wanted_so_far FROM (" + both + ") b";
  return "SELECT " + leading_columns(rel) + "class, offered, wanted, " +
         "CASE wanted WHEN offered THEN 'whole' WHEN wanted_so_far THEN 'first' ELSE 'last' END AS role FROM (" +
         counted + ") c WHERE wanted > 0 AND NOT fresh";
}

// The step's rows, each followed by whether another row could have been picked in its place.
algebra::Expr picked_rows(const Evaluator& evaluator, const algebra::Rel& rel, const algebra::Limit& limit) {
  using algebra::Expr;
  Expr select = classified_input(evaluator, rel, limit) + " UNION ALL SELECT *, NULL, NULL, NULL, 'stored' FROM (" +
                evaluator.stored(rel) + ") stored";
  const auto add = [&](const Expr& outputs) { select = "SELECT *, " + outputs + " FROM (" + select + ") s"; };
  const auto is_picked = [](const Expr& role, const Expr& preference) {
    return "role = '" + role + "' AND pg_catalog.row_number() OVER (PARTITION BY class ORDER BY " + preference +
           ") <= wanted";
  };

  // A value with uninitialised bytes is told by its text.
  add("ivm.image(ROW(" + algebra::list_of(rel.cols) + (evaluator.view.uses.foreign_bytes ? ")::text" : ")") +
      ") AS image");
  // The copies of a row within a class are numbered, so that no more of them are preferred than are stored.
  const Expr same_row = "PARTITION BY image", in_class = same_row + ", class";
  add("pg_catalog.row_number() OVER (" + in_class + ") AS copy, " + count_of("true", in_class) + " AS copies, " +
      count_of("role = 'last'", same_row) + " AS in_last, " + count_of("role = 'stored'", same_row) + " - " +
      count_of("role = 'whole'", same_row) + " AS unexplained");
  add(is_picked("first", "copy > unexplained - in_last, copy > unexplained") + " AS from_first");
  add("unexplained - " + count_of("from_first", same_row) + " AS still_unexplained");
  add(is_picked("last", "copy > still_unexplained") + " AS from_last");
  return "SELECT " + leading_columns(rel) + "role <> 'whole' AND copies < offered FROM (" + select +
         ") s WHERE role = 'whole' OR from_first OR from_last";
}

}  // namespace

StepResult reconcile_first_rows(const Evaluator& evaluator, const algebra::Rel& rel) {
  std::vector<rows::Column> columns = evaluator.types_of(rel.cols);
  columns.push_back({BOOLOID});
  StepResult result{std::make_shared<rows::Rows>(evaluator.shape_of(rel.cols)), {}};
  const rows::ShapePtr shape = rows::make_shape(columns);
  bool had_choice = false;
  const auto note_choice = [&](rows::Row row) { had_choice |= DatumGetBool(row.values[rel.cols.size()]); };
  const auto& limit = std::get<algebra::Limit>(rel.op);
  evaluator.run(picked_rows(evaluator, rel, limit), shape, [&](rows::Row row) {
    result.rows->put(row, 1);
    note_choice(row);
  });

  // WITH TIES inherits no order.
  algebra::Limit own = limit;
  own.order = evaluator.own_keys.of_limit(limit.order);
  if (!had_choice && !limit.ties && own.order.size() < limit.order.size())
    evaluator.run(picked_rows(evaluator, rel, own), shape, note_choice);
  if (had_choice) result.open = algebra::set_of(rel.cols);
  return result;
}

}  // namespace ivm::verify
