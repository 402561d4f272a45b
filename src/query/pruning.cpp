#include "query/pruning.hpp"

#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

namespace ivm::query {
namespace {

// The column's value, unless its rows differ or it is NULL.
std::optional<Datum> only_value(const rows::Rows& rows, size_t column) {
  std::optional<Datum> value;
  rows::Rows::Reader reader(rows);
  for (rows::Row row{}; reader.next(row);) {
    if (row.nulls[column]) return std::nullopt;
    if (!value) value = rows.shape().codec(column).copy(row.values[column]);
    if (!rows.shape().codec(column).same(*value, row.values[column], rows::Sameness::kImage)) return std::nullopt;
  }
  return value;
}

// Walks a query and inserts the constants. No generated query has an argument on the nullable side of an outer join, so
// an argument's column has the same value wherever it appears.
class Inserter {
 public:
  explicit Inserter(Arguments arguments) : arguments_(arguments) {}

  bool operator()(Node* node) {
    Query* query = IVM_AS(Query, node);
    if (query != nullptr) levels_.push_back(query);
    if (const FromExpr* from = IVM_AS(FromExpr, node)) insert_in_condition(from->quals);
    if (const JoinExpr* join = IVM_AS(JoinExpr, node)) insert_in_condition(join->quals);
    pg::any_child(node, std::ref(*this));
    if (query != nullptr) levels_.pop_back();
    return false;
  }

  std::string inserted;

 private:
  // Only a top-level comparison gets a constant. Anywhere else the planner would fold the surrounding expression, and
  // might raise an error in a branch that the query never evaluates.
  void insert_in_condition(Node* condition) {
    if (OpExpr* comparison = IVM_AS(OpExpr, condition); comparison && list_length(comparison->args) == 2)
      insert(*comparison);
    const BoolExpr* all = IVM_AS(BoolExpr, condition);
    for (Node* part : pg::items<Node>(all && all->boolop == AND_EXPR ? all->args : NIL)) insert_in_condition(part);
  }

  void insert(OpExpr& comparison) {
    if (!pg::call(op_mergejoinable, comparison.opno, pg::call(exprType, pg::node(linitial(comparison.args))))) return;
    for (int side = 0; side < 2; ++side) {
      void** operand = &lfirst(list_nth_cell(comparison.args, side));
      if (RelabelType* relabel = IVM_AS(RelabelType, *operand)) operand = reinterpret_cast<void**>(&relabel->arg);
      const Var* var = IVM_AS(Var, *operand);
      if (var == nullptr || var->varattno <= 0) continue;
      const RangeTblEntry* entry = rt_fetch(var->varno, levels_.at(levels_.size() - 1 - var->varlevelsup)->rtable);
      if (entry->rtekind != RTE_NAMEDTUPLESTORE) continue;
      const rows::Rows& rows = *arguments_[std::stoul(entry->enrname + 1)];
      const size_t column = var->varattno - 1;
      const std::optional<Datum> value = column < rows.shape().width() ? only_value(rows, column) : std::nullopt;
      if (!value) continue;
      const FormData_pg_attribute* type = TupleDescAttr(rows.shape().descriptor(), var->varattno - 1);
      *operand = pg::call(makeConst, var->vartype, var->vartypmod, var->varcollid, type->attlen, *value, false,
                          type->attbyval);
      inserted += std::string(entry->enrname) + "." + std::to_string(column) + " ";
    }
  }

  Arguments arguments_;
  std::vector<const Query*> levels_;
};

}  // namespace

size_t tables_in(const Query& query) {
  const std::set<Oid> named = pg::relations_named_in(&query);
  size_t count = 0;
  for (const Oid table : named) count += pg::with_descendants(table).size();
  return count;
}

std::string insert_constants(Query& query, Arguments arguments) {
  Inserter inserter(arguments);
  inserter(pg::node(&query));
  return inserter.inserted;
}

}  // namespace ivm::query
