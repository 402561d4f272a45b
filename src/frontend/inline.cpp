// Decides which calls to inline, and puts each body in the place of its call. A body's own calls are inlined first,
// while it still has a Param for each argument. The arguments are substituted last.
#include "frontend/inline.hpp"

#include "frontend/clock.hpp"
#include "frontend/context.hpp"
#include "frontend/inline_body.hpp"
#include "frontend/inline_calls.hpp"
#include "frontend/inline_results.hpp"
#include "frontend/inline_trees.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

// Functions that each call the next one twice make a query grow exponentially.
constexpr size_t kMaxInlinedCalls = 2000, kMaxInlinedNodes = 200'000;

bool is_clock(Node* node) {
  const auto others = std::to_array<Oid>({F_CLOCK_TIMESTAMP, F_TIMEOFDAY, F_AGE_TIMESTAMP, F_AGE_TIMESTAMPTZ});
  return from_moment(node) != nullptr || std::ranges::count(others, function_of(node)) > 0;
}

bool has_users_table(Node* node) {
  const Query* query = IVM_AS(Query, node);
  return query != nullptr && std::ranges::any_of(pg::items<RangeTblEntry>(query->rtable), [](RangeTblEntry* entry) {
           return entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW && !built_in(entry->relid);
         });
}

// Whether the expression has a placeholder that only the node around it can fill: the operand of `CASE x WHEN`, an
// element of an array that is cast, or a column of the subquery of ANY.
bool has_placeholder(Node* node) {
  if (const Param* param = IVM_AS(Param, node)) return param->paramkind == PARAM_SUBLINK;
  if (const ArrayCoerceExpr* cast = IVM_AS(ArrayCoerceExpr, node)) return has_placeholder(pg::node(cast->arg));
  if (IsA(node, SubLink) || IsA(node, CaseExpr) || pg::is_sql_json(node)) return false;
  return IsA(node, CaseTestExpr) || pg::any_child(node, has_placeholder);
}

// An output that equals a key of a grouping set is NULL in the other sets. So the arguments must not come to equal each
// other, or a constant of the body, where such a query has its keys and outputs. There, argument n gets n casts to its
// own type.
Node* with_distinct_parameters(Node* node, bool among_keys) {
  if (const Query* query = IVM_AS(Query, node)) {
    return pg::map_children(node, [&](Node* child) {
      const bool grouped = child == pg::node(query->targetList) || child == query->havingQual;
      return with_distinct_parameters(child, among_keys || (grouped && query->groupingSets != NIL));
    });
  }
  const Param* param = IVM_AS(Param, node);
  if (param == nullptr || param->paramkind != PARAM_EXTERN)
    return pg::map_children(node, [&](Node* child) { return with_distinct_parameters(child, among_keys); });
  for (int i = 0; among_keys && i < param->paramid; ++i) node = pg::call(trees::cast_to_own_type, node);
  return node;
}

class Inliner {
 public:
  Inliner(Inlining& inlining, Uses& uses) : inlining_(inlining), uses_(uses), settings_(inlining.settings) {}

  Node* operator()(Node* node) {
    if (Query* query = IVM_AS(Query, node)) return in_query(query);
    // in_query() has seen to the call itself. It must stay a call, or the columns of its result would be lost.
    if (const RangeTblFunction* item = IVM_AS(RangeTblFunction, node); item && as_call(item->funcexpr) != nullptr)
      return pg::map_children(node, [&](Node* call) { return left_as_call(call); });
    FuncExpr* call = as_call(node);
    if (call == nullptr || built_in(call->funcid)) return pg::map_children(node, std::ref(*this));
    if (!has_readable_body(call->funcid)) return left_as_call(node);
    call = with_all_arguments(call);
    const TupleDesc fields = fields_of_result(call);
    const std::optional<Body> body = body_to_inline(call, fields);
    if (!body) return left_as_call(node);
    if (!call->funcretset) return bind(*call, first_result(*call, *body, fields));
    return elements_of(bind(*call, array_of_results(*call, *body, fields)), *call);
  }

  Node* in_outermost(Query* query) {
    return in_query(with_fields_in_from(query, [&](FuncExpr* call) { return should_inline(call); }));
  }

  bool changed() const { return changed_; }

 private:
  Node* in_query(Query* query) {
    const pg::Override<bool> sets(grouping_sets_, query->groupingSets != NIL);
    // The entries that become subqueries are set aside while the rest of the query is visited.
    Query rest = *query;
    rest.rtable = pg::call(list_copy, query->rtable);
    std::map<int, RangeTblEntry*> subqueries;
    for (int i = 0; i < list_length(rest.rtable); ++i) {
      RangeTblEntry* subquery = in_from(*list_nth_node(RangeTblEntry, rest.rtable, i));
      if (subquery == nullptr) continue;
      subqueries[i] = subquery;
      lfirst(list_nth_cell(rest.rtable, i)) = pg::call([] {
        RangeTblEntry* empty = makeNode(RangeTblEntry);
        empty->rtekind = RTE_RESULT;
        return empty;
      });
    }
    Node* result = pg::map_children(&rest, std::ref(*this));
    for (const auto& [i, subquery] : subqueries) lfirst(list_nth_cell(castNode(Query, result)->rtable, i)) = subquery;
    return result;
  }

  // The lateral subquery that replaces a function in FROM, or null. It has the same columns.
  RangeTblEntry* in_from(const RangeTblEntry& entry) {
    for (const RangeTblFunction* item : pg::items<RangeTblFunction>(entry.functions)) {
      FuncExpr* call = as_call(item->funcexpr);
      if (call == nullptr || !has_readable_body(call->funcid)) continue;
      if (list_length(entry.functions) > 1) {
        leave(call->funcid, "it is one of several functions in ROWS FROM");
        continue;
      }
      call = with_all_arguments(call);
      const TupleDesc fields = item->funccolnames == NIL
                                   ? fields_of_result(call)
                                   : pg::call(BuildDescFromLists, item->funccolnames, item->funccoltypes,
                                              item->funccoltypmods, item->funccolcollations);
      const std::optional<Body> body = body_to_inline(call, fields);
      if (!body) break;
      Query* rows = rows_in_from(*call, *body, fields, item->funccolcount);
      if (entry.funcordinality) pg::call(trees::add_ordinality, rows);
      RangeTblEntry* result = pg::copy(&entry);
      result->rtekind = RTE_SUBQUERY;
      result->subquery = castNode(Query, substitute(pg::node(rows), arguments_of(*call), 0));
      result->lateral = true;
      result->functions = NIL;
      result->funcordinality = false;
      return result;
    }
    return nullptr;
  }

  // Writes out the default arguments if one of them reads the clock or has something to inline. Otherwise
  // Context::admit_defaults checks them, and can say in a refusal that it is about a default.
  Node* left_as_call(Node* node) {
    if (const FuncExpr* call = IVM_AS(FuncExpr, node); call != nullptr && !built_in(call->funcid)) {
      FuncExpr* full = with_all_arguments(call);
      std::set<const void*> given;
      for (Node* argument : pg::items<Node>(call->args))
        given.insert(IsA(argument, NamedArgExpr) ? pg::node(castNode(NamedArgExpr, argument)->arg) : argument);
      const auto hidden = [&](Node* argument) {
        return !given.contains(argument) && pg::any_node(argument, [&](Node* part) {
          if (is_clock(part)) return !pg::call(contain_volatile_functions, part);
          return as_call(part) != nullptr && should_inline(as_call(part));
        });
      };
      if (std::ranges::any_of(pg::items<Node>(full->args), hidden)) {
        inlining_.attempted = changed_ = true;
        node = pg::node(full);
      }
    }
    return pg::map_children(node, std::ref(*this));
  }

  bool should_inline(FuncExpr* call) {
    if (!has_readable_body(call->funcid)) return false;
    const bool immutable = pg::call(func_volatile, call->funcid) == PROVOLATILE_IMMUTABLE ||
                           WithRules::current().trusted.contains(call->funcid);
    return !immutable || reads_table_or_clock(call) || (other_path_ && follows_search_path(call->funcid));
  }

  // Whether the function does so, itself or through others. An extension's label IMMUTABLE is taken at its word:
  // PostGIS gives it to functions that read spatial_ref_sys.
  bool reads_table_or_clock(FuncExpr* call) {
    if (pg::call(func_volatile, call->funcid) == PROVOLATILE_IMMUTABLE &&
        pg::call(getExtensionOfObject, Oid{ProcedureRelationId}, call->funcid) != InvalidOid)
      return false;
    call = with_all_arguments(call);
    std::vector<Oid> signature{call->funcid};
    for (const Node* argument : pg::items<Node>(call->args)) signature.push_back(pg::call(exprType, argument));
    const auto [known, first] = reads_.emplace(std::pair(signature, settings_["search_path"]), false);
    if (!first) return known->second;
    // If the body does not parse, that decides whether the query is accepted.
    const bool attempted = std::exchange(inlining_.attempted, true);
    const Body body = read_body(call, fields_of_result(call), settings_);
    inlining_.attempted = attempted;
    if (body.query == nullptr) return false;
    const pg::Override<std::string> path(settings_["search_path"], body.search_path);
    return known->second = body.freezes_clock || pg::any_node(body.query, [&](Node* node) {
                             if (is_clock(node) || has_users_table(node)) return true;
                             FuncExpr* inner = as_call(node);
                             if (inner == nullptr || built_in(inner->funcid)) return false;
                             const auto has_clock = [](Node* argument) { return pg::any_node(argument, is_clock); };
                             return std::ranges::any_of(pg::items<Node>(with_all_arguments(inner)->args), has_clock) ||
                                    (has_readable_body(inner->funcid) && reads_table_or_clock(inner));
                           });
  }

  // The function's body with its own calls inlined, or nothing if this call is to stay.
  std::optional<Body> body_to_inline(FuncExpr* call, TupleDesc fields) {
    const Oid function = call->funcid;
    if (!should_inline(call)) return std::nullopt;
    inlining_.attempted = true;
    if (open_.contains(function)) return leave(function, "it calls itself");
    if (std::ranges::any_of(pg::items<Node>(call->args), has_placeholder))
      return leave(function, "it is called by CASE, ANY, ALL or the cast of an array");
    if (call->funcretset && pg::call(expression_returns_set, pg::node(call->args)))
      return leave(function, "both it and one of its arguments return sets");
    if (++calls_ > kMaxInlinedCalls) refuse_size();
    Body body = read_body(call, fields, settings_);
    if (body.query == nullptr) return leave(function, body.obstacle);
    if (call->funcresulttype == RECORDOID && fields != nullptr && !body.gives_fields && !record_fits(body, fields))
      return leave(function, "the fields of the record that it selects are not known to be the declared ones");
    const std::string name = std::string(pg::call(get_func_name, function)) + "()";
    if (body.freezes_clock) {
      throw algebra::Unsupported("the function " + name + ", whose body has a literal such as 'now' or 'today'",
                                 "Write now() or current_date in the function instead.");
    }
    note_names(body, name);

    const std::set<Object> before = uses_.inlined;
    const bool other_path = !same_schemas(body.search_path, inlining_.settings["search_path"]);
    {
      std::set<Oid> open = open_;
      open.insert(function);
      const pg::Override<std::set<Oid>> inside(open_, std::move(open));
      const pg::Override<std::string> path(settings_["search_path"], body.search_path);
      const pg::Override<bool> other(other_path_, other_path);
      body.query = castNode(Query, in_query(body.query));
    }
    // What remains of the body will run under the view's search_path.
    if (const std::string user = other_path && body.search_path != settings_["search_path"] ? user_of_path(body) : "";
        !user.empty()) {
      uses_.inlined = before;
      return leave(function, "it sets search_path for " + user + ", which has no SET search_path of its own");
    }
    body.query = castNode(Query, with_distinct_parameters(pg::node(body.query), false));
    uses_.inlined.insert(body.objects.begin(), body.objects.end());
    uses_.inlined.insert({ProcedureRelationId, function});
    changed_ = true;
    return body;
  }

  std::nullopt_t leave(Oid function, const std::string& reason) {
    inlining_.attempted |= pg::call(func_volatile, function) != PROVOLATILE_IMMUTABLE;
    if (!reason.empty()) inlining_.obstacles.emplace(std::string(pg::call(get_func_name, function)) + "()", reason);
    return std::nullopt;
  }

  // The first thing in the body that looks names up as it runs, or nothing.
  static std::string user_of_path(const Body& body) {
    std::string user;
    pg::any_node(body.query, [&](Node* node) {
      const FuncExpr* call = as_call(node);
      if (call != nullptr && follows_search_path(call->funcid))
        user = std::string(pg::call(get_func_name, call->funcid)) + "()";
      if (const CoerceViaIO* cast = IVM_AS(CoerceViaIO, node);
          cast != nullptr && (cast->resulttype == REGCONFIGOID || cast->resulttype == REGDICTIONARYOID))
        user = "a cast to " + type_label(cast->resulttype);
      return !user.empty();
    });
    return user;
  }

  void note_names(const Body& body, const std::string& function) {
    pg::any_node(body.query, [&](Node* node) {
      if (const Oid called = function_of(node))
        inlining_.named_in.emplace(std::string(pg::call(get_func_name, called)) + "()", function);
      if (IsA(node, SQLValueFunction))
        inlining_.named_in.emplace(pg::call(deparse_expression, node, NIL, false, false), function);
      const Query* query = IVM_AS(Query, node);
      for (const RangeTblEntry* entry : pg::items<RangeTblEntry>(query != nullptr ? query->rtable : NIL)) {
        if (entry->rtekind == RTE_RELATION) inlining_.named_in.emplace(pg::relation_label(entry->relid), function);
      }
      return false;
    });
  }

  List* arguments_of(const FuncExpr& call) {
    return call.args == NIL ? NIL : castNode(List, pg::map_children(call.args, std::ref(*this)));
  }

  // Gives `value`, an expression over the function's parameters, the arguments of the call.
  Node* bind(const FuncExpr& call, Node* value) {
    List* arguments = arguments_of(call);
    const bool subquery = pg::contains(value, T_SubLink);
    const auto may_copy = [&](Node* argument) {
      while (IsA(argument, RelabelType)) argument = pg::node(castNode(RelabelType, argument)->arg);
      if (IsA(argument, Var) || IsA(argument, Const) || IsA(argument, Param)) return true;
      return !subquery && !pg::contains(argument, T_SubLink) && !pg::contains(argument, T_WindowFunc) &&
             !pg::call(expression_returns_set, argument);
    };
    // With grouping sets, a body must not be mistaken for an equal key, which is NULL in some of the sets.
    if (!grouping_sets_ && std::ranges::all_of(pg::items<Node>(arguments), may_copy))
      return substitute(value, arguments, 0);
    List* columns = NIL;
    for (const Node* argument : pg::items<Node>(arguments)) {
      pg::call([&] {
        const auto number = static_cast<AttrNumber>(list_length(columns) + 1);
        columns = lappend(columns, makeVar(1, number, exprType(argument), -1, exprCollation(argument), 0));
      });
    }
    return pg::call(trees::binding, pg::call(get_func_name, call.funcid), arguments, substitute(value, columns, 0));
  }

  // Replaces the parameters in a node that is `levels` subqueries below the call. `operand` says that it is an argument
  // of an operator or a function, where the server prints an implicit cast too.
  Node* substitute(Node* node, const List* arguments, int levels, bool operand = false) {
    const auto count = [&](Node*) { return ++nodes_ > kMaxInlinedNodes; };
    if (count(node)) refuse_size();
    const Param* param = IVM_AS(Param, node);
    if (param == nullptr || param->paramkind != PARAM_EXTERN) {
      const int below = levels + (IsA(node, Query) ? 1 : 0);
      const FuncExpr* call = IVM_AS(FuncExpr, node);
      const bool operands = IsA(node, OpExpr) || (call != nullptr && call->funcformat == COERCE_EXPLICIT_CALL) ||
                            (operand && IsA(node, List));
      return pg::map_children(node, [&](Node* child) { return substitute(child, arguments, below, operands); });
    }
    Node* value = pg::copy(pg::node(list_nth(arguments, param->paramid - 1)));
    if (pg::any_node(value, count)) refuse_size();
    if (!operand) value = pg::call(trees::with_explicit_cast, value);
    if (levels > 0) pg::call(IncrementVarSublevelsUp, value, levels, 0);
    return pg::call(trees::collated, value, param->paramcollid);
  }

  [[noreturn]] static void refuse_size() {
    throw algebra::Unsupported("SQL functions that make its query too large when they are inlined",
                               "Label those that depend only on their arguments IMMUTABLE, so that they stay calls.");
  }

  Inlining& inlining_;
  Uses& uses_;
  pg::Settings settings_;       // those under which the code being visited would run
  bool other_path_ = false;     // their search_path is not the view's
  bool grouping_sets_ = false;  // the query being visited has them
  std::set<Oid> open_;          // the functions whose bodies are being visited
  // The results of reads_table_or_clock, by the function with its argument types, and the search_path.
  std::map<std::pair<std::vector<Oid>, std::string>, bool> reads_;
  size_t calls_ = 0, nodes_ = 0;
  bool changed_ = false;
};

}  // namespace

Query* inline_functions(Query* query, Inlining& inlining, Uses& uses) {
  Inliner inliner(inlining, uses);
  Node* result = inliner.in_outermost(query);
  for (const Object& object : uses.inlined) {
    if (object.catalog == ProcedureRelationId && has_readable_body(object.oid)) uses.functions.insert(object.oid);
  }
  // A read that runs the view's own query calls the functions, and needs the settings that their bodies were parsed
  // under.
  if (!uses.inlined.empty()) uses.settings = uses.user_code = true;
  return inliner.changed() ? castNode(Query, result) : query;
}

algebra::Unsupported with_function_named(const algebra::Unsupported& refusal, const Inlining& inlining) {
  std::string construct = refusal.what();
  // The construct itself ends at the first comma. The rest says why it is refused, and where it is.
  const std::string words = " " + construct.substr(0, construct.find(',')) + " ";
  const auto is_named = [&](const auto& entry) { return words.find(" " + entry.first + " ") != std::string::npos; };
  const auto obstacle = std::ranges::find_if(inlining.obstacles, is_named);
  if (obstacle != inlining.obstacles.end())
    construct.insert(words.size() - 2, ", which cannot be inlined because " + obstacle->second);
  const auto place = std::ranges::find_if(inlining.named_in, is_named);
  if (place != inlining.named_in.end() && place->first != place->second)
    construct += ", in the function " + place->second;
  return {construct, refusal.hint};
}

}  // namespace ivm::frontend
