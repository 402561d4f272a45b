#include "verify/calls.hpp"

#include "algebra/sql.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "query/carried.hpp"

namespace ivm::verify {
namespace {

Node* first_node(Node* tree, NodeTag tag) {
  if (tree == nullptr || nodeTag(tree) == tag) return tree;
  Node* found = nullptr;
  pg::any_child(tree, [&](Node* child) { return (found = first_node(child, tag)) != nullptr; });
  return found;
}

// A call as the server analyses it, in a query over one row of NULLs.
class AnalyzedCall {
 public:
  AnalyzedCall(const catalog::View& view, const algebra::Expr& call) {
    algebra::Exprs nulls;
    for (const algebra::Col col : call.columns()) {
      cols_.push_back(col);
      nulls.push_back(algebra::null_of(view.plan.columns.type(col)));
    }
    const std::string sql =
        ("SELECT " + call + " FROM " + algebra::from_item("SELECT " + algebra::join(nulls, ", "), cols_)).sql();
    const pg::WithSettings portable(pg::portable_settings());
    const Query* query =
        view.uses.carried.empty() ? pg::analyze(sql) : query::analyze_carrying(sql, view.uses.carried, nullptr);
    tree_ = pg::node(linitial_node(TargetEntry, query->targetList)->expr);
  }

  const Aggref* aggregate() const { return reinterpret_cast<Aggref*>(first_node(tree_, T_Aggref)); }
  const WindowFunc* window_function() const { return reinterpret_cast<WindowFunc*>(first_node(tree_, T_WindowFunc)); }
  // Each argument of a call is a column or a constant. Returns 0 for a constant.
  algebra::Col column_of(const void* argument) const {
    const auto* var = reinterpret_cast<Var*>(first_node(pg::node(argument), T_Var));
    return var != nullptr ? cols_.at(var->varattno - 1) : 0;
  }

 private:
  algebra::Cols cols_;
  Node* tree_;
};

// Empty for a function that is not built in.
std::string built_in_name(Oid function) {
  return function < FirstNormalObjectId ? pg::call(get_func_name, function) : "";
}

// No value for an aggregate that gives the same in every order.
std::optional<AggregateCall::Kind> kind_of_aggregate(const std::string& name) {
  using Kind = AggregateCall::Kind;
  const bool unique = name.find("_unique") != std::string::npos;
  if (name.empty() || name == "any_value") return Kind::kUnknown;
  if (name.starts_with("jsonb_object_agg")) return unique ? std::nullopt : std::optional(Kind::kLastPerKey);
  if (name.starts_with("json")) return unique ? Kind::kUniqueMembers : Kind::kConcatenation;
  if (name == "string_agg" || name == "array_agg" || name == "xmlagg") return Kind::kConcatenation;
  return std::nullopt;
}

// No value for a function that gives the same in every order.
std::optional<WindowCall::Kind> kind_of_window_function(const std::string& name, bool is_aggregate) {
  using Kind = WindowCall::Kind;
  if (is_aggregate) {
    const std::optional<AggregateCall::Kind> kind = kind_of_aggregate(name);
    return !kind ? Kind::kCommutative : kind == AggregateCall::Kind::kConcatenation ? Kind::kList : Kind::kAggregate;
  }
  if (name.ends_with("rank") || name == "cume_dist") return std::nullopt;
  if (name == "row_number") return Kind::kRowNumber;
  if (name == "ntile") return Kind::kNtile;
  if (name == "lag" || name == "lead") return Kind::kShift;
  return name.ends_with("_value") ? Kind::kFrameValue : Kind::kUnknown;
}

std::string direction_of(const SortGroupClause& clause, Oid type) {
  const TypeCacheEntry* entry = pg::call(lookup_type_cache, type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
  const std::string direction = clause.sortop == entry->lt_opr   ? "ASC"
                                : clause.sortop == entry->gt_opr ? "DESC"
                                                                 : "USING " + pg::operator_sql(clause.sortop);
  return direction + (clause.nulls_first ? " NULLS FIRST" : " NULLS LAST");
}

// Whether the frame holds the same rows in whatever order tied rows come.
bool frame_ignores_ties(const algebra::Expr& frame) {
  const std::string text = frame.sql();
  return !text.starts_with(" ROWS") || text.starts_with(" ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING");
}

// Reads the number that ntile takes as its first argument, and lag, lead and nth_value as their second.
void note_offset(WindowCall& call, const WindowFunc& node) {
  const bool has_number = call.kind == WindowCall::Kind::kShift || call.kind == WindowCall::Kind::kFrameValue;
  const int position = call.kind == WindowCall::Kind::kNtile ? 0 : 1;
  if ((position == 1 && !has_number) || list_length(node.args) <= position) return;
  const Const* number = IVM_AS(Const, list_nth(node.args, position));
  if (number == nullptr || number->constisnull) {
    call.kind = WindowCall::Kind::kUnknown;
  } else {
    call.offset = std::to_string(DatumGetInt32(number->constvalue));
  }
}

}  // namespace

algebra::Order WindowCall::order() const {
  algebra::Order result = function->order;
  result.insert(result.end(), function->ties.begin(), function->ties.end());
  return result;
}

std::vector<AggregateCall> order_sensitive_aggregates(const catalog::View& view, const algebra::Rel& rel) {
  const auto& reduce = std::get<algebra::Reduce>(rel.op);
  const algebra::ColSet input = algebra::set_of(rel.inputs[0]->cols);
  std::vector<AggregateCall> result;
  for (size_t i = 0; i < reduce.aggregates.size(); ++i) {
    const algebra::Aggregate& aggregate = reduce.aggregates[i];
    const algebra::ColSet reads = aggregate.call.columns();
    // Only an ordered-set aggregate reads other columns than the input's. It sorts its rows, and so does DISTINCT.
    const bool opaque =
        aggregate.kind == algebra::Aggregate::Kind::kHolistic || aggregate.kind == algebra::Aggregate::Kind::kFold;
    if (!opaque || reads.empty() || !algebra::within(reads, input)) continue;
    const AnalyzedCall analyzed(view, aggregate.call);
    const Aggref* node = analyzed.aggregate();
    if (node == nullptr || node->aggkind != AGGKIND_NORMAL || node->aggdistinct != NIL) continue;
    const std::string name = built_in_name(node->aggfnoid);
    const std::optional<AggregateCall::Kind> kind = kind_of_aggregate(name);
    if (!kind) continue;

    AggregateCall call{*kind, reduce.keys.size() + i, aggregate.call, {}, {}, node->aggfnoid, false};
    // string_agg leaves out the first row's delimiter, and xmlagg merges its elements' declarations.
    call.keeps_characters = name == "string_agg" ? analyzed.column_of(lsecond_node(TargetEntry, node->args)->expr) == 0
                                                 : name != "xmlagg" && (kind == AggregateCall::Kind::kConcatenation ||
                                                                        kind == AggregateCall::Kind::kUniqueMembers);
    algebra::ColSet others = reads;
    for (const TargetEntry* argument : pg::items<TargetEntry>(node->args)) {
      const algebra::Col col = analyzed.column_of(argument->expr);
      if (others.erase(col) > 0) call.reads.push_back(col);
    }
    call.reads.insert(call.reads.end(), others.begin(), others.end());
    for (SortGroupClause* clause : pg::items<SortGroupClause>(node->aggorder)) {
      const algebra::Col col = analyzed.column_of(pg::call(get_sortgroupclause_expr, clause, node->args));
      if (col != 0) call.order.push_back({col, direction_of(*clause, view.plan.columns.type(col)->oid)});
    }
    result.push_back(std::move(call));
  }
  return result;
}

std::vector<WindowCall> order_sensitive_functions(const catalog::View& view, const algebra::Rel& rel) {
  const auto& functions = std::get<algebra::Window>(rel.op).functions;
  std::vector<WindowCall> result;
  for (size_t i = 0; i < functions.size(); ++i) {
    const AnalyzedCall analyzed(view, functions[i].call + " OVER ()");
    const WindowFunc* node = analyzed.window_function();
    if (node == nullptr) continue;
    const std::string name = built_in_name(node->winfnoid);
    const std::optional<WindowCall::Kind> kind = kind_of_window_function(name, node->winagg);
    if (!kind || (kind == WindowCall::Kind::kCommutative && frame_ignores_ties(functions[i].frame))) continue;

    WindowCall call{*kind, rel.cols.size() - functions.size() + i, &functions[i], name, {}, {}};
    for (const Node* argument : pg::items<Node>(node->args)) call.args.push_back(analyzed.column_of(argument));
    note_offset(call, *node);
    // The first row's delimiter is left out, so if delimiters vary, the order decides which characters there are.
    if (name == "string_agg" && call.args.at(1) != 0) call.kind = WindowCall::Kind::kAggregate;
    result.push_back(std::move(call));
  }
  return result;
}

}  // namespace ivm::verify
