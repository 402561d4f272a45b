#include "render/windows.hpp"

#include "optimize/windows.hpp"

namespace ivm::render {
using namespace algebra;

namespace {

bool is_from_frame(const Window::Function& function) { return function.rule.kind == WindowRule::Kind::kFromFrame; }

// Whether the function needs its ORDER BY to tell peers apart, and not only to get the rows in order.
bool compares_rows(const Window::Function& function) {
  for (const Distances* distances : {&function.rule.behind, &function.rule.ahead}) {
    for (const Distance& distance : *distances) {
      if (distance.unit != Distance::Unit::kRows) return true;
    }
  }
  const std::string frame = function.frame.sql();
  return frame.starts_with(" RANGE") || frame.starts_with(" GROUPS") || frame.find(" EXCLUDE ") != std::string::npos;
}

// The order of each function starts that of this subquery, so the server does not sort the rows again.
Expr sorted_by(const Order& order, const std::string& last_key, const Expr& rows) {
  return "(SELECT * FROM " + rows + (order.empty() ? " ORDER BY " : order_by(order) + ", ") + last_key + ") sorted";
}

}  // namespace

// The server sorts once for all windows whose keys start alike, so the positions agree with the functions' values.
std::string all_window_rows(const Queries& queries, const Rel& window) {
  const auto& op = std::get<Window>(window.op);
  Exprs outputs;
  for (size_t i = 0; i + op.functions.size() < window.cols.size(); ++i) outputs.push_back(Expr::column(window.cols[i]));
  for (const Window::Function& function : op.functions)
    outputs.push_back(function.rule.capped(function.call + over(op.keys, function.order, function.frame)));
  const Expr place = "pg_catalog.row_number()" + over(op.keys, op.sequence.value(), {});
  return (select_weighted(outputs, place) + " FROM " + queries.from(*window.inputs[0])).sql();
}

Cols frame_columns(const Rel& window) {
  const auto& op = std::get<Window>(window.op);
  ColSet result;
  for (const Window::Function& function : op.functions) {
    if (!is_from_frame(function)) continue;
    result.merge(function.call.columns());
    for (size_t i = 0; compares_rows(function) && i < function.order.size(); ++i) result.insert(function.order[i].col);
  }
  return {result.begin(), result.end()};
}

std::string frame_values(const Rel& window) {
  Exprs outputs;
  Order longest;
  for (const Window::Function& function : std::get<Window>(window.op).functions) {
    if (!is_from_frame(function)) continue;
    const Order order = compares_rows(function) ? function.order : Order();
    outputs.push_back(function.call + over({}, order, function.frame));
    if (order.size() > longest.size()) longest = order;
  }
  if (outputs.empty()) return "";
  const Expr rows = delta_item(0, frame_columns(window));
  return (select_weighted(outputs, weight_name(0)) + " FROM " +
          (longest.empty() ? rows : sorted_by(longest, weight_name(0), rows)))
      .sql();
}

std::string partition_values(const Rel& window) {
  const auto& op = std::get<Window>(window.op);
  const Expr stored = (window.cols.empty() ? Expr() : list_of(window.cols) + ", ") + "hash, part, arrival";
  Exprs outputs{stored};
  for (const Window::Function& function : op.functions)
    outputs.push_back(function.rule.capped(function.call + over({}, function.order, function.frame)));
  const Expr rows = argument_name(0) + " stored(" + stored + ", " + weight_name(0) + ")";
  return (select_weighted(outputs, weight_name(0)) + " FROM " + sorted_by(op.sequence.value(), "arrival", rows)).sql();
}

}  // namespace ivm::render
