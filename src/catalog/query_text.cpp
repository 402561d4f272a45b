#include "catalog/query_text.hpp"

#include "catalog/label.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"
#include "pg/matviews.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::catalog {
namespace {

// What is left out of the text.
enum class Omit { kCastsAndLabels, kCasts };

Node* uncast(Node* expression) { return pg::call(strip_implicit_coercions, expression); }

// Whether the node is a NULL, or a constant that prints exactly as it was written.
bool is_verbatim_literal(Node* node) {
  const Const* literal = IVM_AS(Const, node);
  if (literal == nullptr || literal->consttypmod != -1) return false;
  const char category = pg::call(TypeCategory, literal->consttype);
  return literal->constisnull || category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM;
}

void remove_label(Node* node) {
  pg::call([&] {
    Const* literal = castNode(Const, node);
    Oid output = InvalidOid;
    bool varies = false;
    getTypeOutputInfo(literal->consttype, &output, &varies);
    const char* text = literal->constisnull ? nullptr : OidOutputFunctionCall(output, literal->constvalue);
    *literal = *makeConst(UNKNOWNOID, -1, InvalidOid, -2, PointerGetDatum(text), text == nullptr, false);
  });
}

// The operands of the node that give each other their type.
std::vector<Node*> peers_in(Node* node) {
  if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
    return pg::items<Node>(reinterpret_cast<OpExpr*>(node)->args);
  if (const auto* coalesce = IVM_AS(CoalesceExpr, node)) return pg::items<Node>(coalesce->args);
  if (const auto* extreme = IVM_AS(MinMaxExpr, node)) return pg::items<Node>(extreme->args);
  if (const auto* window = IVM_AS(WindowFunc, node)) return pg::items<Node>(window->args);
  const auto* choice = IVM_AS(CaseExpr, node);
  if (choice == nullptr) return {};
  std::vector<Node*> results{pg::node(choice->defresult)};
  for (const CaseWhen* arm : pg::items<CaseWhen>(choice->args)) results.push_back(pg::node(arm->result));
  return results;
}

void remove_labels_of(const std::vector<Node*>& peers) {
  for (Node* literal : peers) {
    const auto gives_type = [&](Node* peer) {
      Node* written = uncast(peer);
      return !IsA(written, Const) && (written == peer || IsA(peer, RelabelType)) &&
             pg::call(exprType, peer) == castNode(Const, literal)->consttype;
    };
    if (is_verbatim_literal(literal) && std::ranges::any_of(peers, gives_type)) remove_label(literal);
  }
}

// The branches of a set operation give each other's columns their types.
void remove_labels_of_branches(const Query& query) {
  std::map<AttrNumber, std::vector<Node*>> columns;
  for (const RangeTblEntry* branch : pg::items<RangeTblEntry>(query.rtable)) {
    if (branch->subquery == nullptr) continue;
    for (const TargetEntry* result : pg::results_of(branch->subquery)) {
      if (result->ressortgroupref == 0 || !IsA(result->expr, Const))
        columns[result->resno].push_back(pg::node(result->expr));
    }
  }
  for (const auto& [number, peers] : columns) remove_labels_of(peers);
}

// The server stores `x IN ('a', 'b')` as `x = ANY (ARRAY[...])`. restore_in_lists undoes that for these arrays.
void remove_labels_of_in_list(const ScalarArrayOpExpr& test) {
  const std::vector<Node*> operands = pg::items<Node>(test.args);
  Node* list = uncast(operands[1]);
  const ArrayExpr* array = IVM_AS(ArrayExpr, list);
  if (array == nullptr || array->element_typeid != pg::call(exprType, uncast(operands[0])) ||
      std::string_view(pg::call(get_opname, test.opno)) != (test.useOr ? "=" : "<>"))
    return;
  const std::vector<Node*> elements = pg::items<Node>(array->elements);
  if (elements.size() > 1 && std::ranges::all_of(elements, is_verbatim_literal) &&
      !castNode(Const, elements[0])->constisnull)
    std::ranges::for_each(elements, remove_label);
}

// The constants of an IN list were cast to the type of its left side, which the ARRAY that is printed would not do.
void keep_casts_of_in_list(const ScalarArrayOpExpr& test) {
  Node* list = uncast(pg::node(lsecond(test.args)));
  const ArrayExpr* array = IVM_AS(ArrayExpr, list);
  for (Node* element : pg::items<Node>(array != nullptr ? array->elements : NIL)) {
    if (uncast(element) == element || pg::contains(element, T_Var)) continue;
    if (auto* call = IVM_AS(FuncExpr, element)) call->funcformat = COERCE_EXPLICIT_CAST;
    if (auto* relabel = IVM_AS(RelabelType, element)) relabel->relabelformat = COERCE_EXPLICIT_CAST;
  }
}

// A walker of raw parse trees. It may raise a server error.
bool restore_in_lists(Node* node, void* context) {
  if (node == nullptr) return false;
  A_Expr* test = IVM_AS(A_Expr, node);
  if (test != nullptr && (test->kind == AEXPR_OP_ANY || test->kind == AEXPR_OP_ALL) && list_length(test->name) == 1 &&
      IsA(test->rexpr, A_ArrayExpr)) {
    List* elements = castNode(A_ArrayExpr, test->rexpr)->elements;
    // The server itself prints every string with its type.
    const A_Const* first = elements != NIL ? IVM_AS(A_Const, linitial(elements)) : nullptr;
    if (first != nullptr && !first->isnull && IsA(&first->val, String)) {
      test->kind = AEXPR_IN;
      test->rexpr = pg::node(elements);
    }
  }
  return raw_expression_tree_walker(node, IVM_CALLBACK(bool, restore_in_lists), context);
}

// It also changes its argument.
Node* as_written(Node* node, Omit omit) {
  node = uncast(node);
  const auto* test = IVM_AS(ScalarArrayOpExpr, node);
  if (test != nullptr) keep_casts_of_in_list(*test);
  if (omit == Omit::kCastsAndLabels) {
    remove_labels_of(peers_in(node));
    if (const auto* query = IVM_AS(Query, node); query && query->setOperations) remove_labels_of_branches(*query);
    if (test != nullptr) remove_labels_of_in_list(*test);
  }
  return pg::map_children(node, [&](Node* child) { return as_written(child, omit); });
}

// A nameless constant in a later branch of a set operation is printed without AS, and would be named after its type.
const Query* with_named_constants(const Query* stored) {
  const Query* query = pg::copy(stored);
  pg::any_node(query, [](Node* node) {
    const auto* both = IVM_AS(Query, node);
    if (both == nullptr || both->setOperations == nullptr) return false;
    bool is_first = true;
    for (const RangeTblEntry* branch : pg::items<RangeTblEntry>(both->rtable)) {
      if (branch->subquery == nullptr || std::exchange(is_first, false)) continue;
      for (TargetEntry* result : pg::results_of(branch->subquery)) {
        if (IsA(result->expr, Const) && std::string_view(result->resname) == "?column?")
          result->resname = pg::call(pstrdup, "constant");
      }
    }
    return false;
  });
  return query;
}

pg::Settings portable_settings_with(Oid view, std::initializer_list<const char*> pinned) {
  pg::Settings settings = pg::portable_settings();
  const Label label = Label::read(view);
  for (const char* name : pinned) {
    if (label.settings.contains(name)) settings[name] = label.settings.at(name);
  }
  // The temporary objects of whoever runs the command must not capture the owner's names.
  std::string& path = settings["search_path"];
  path += path.empty() ? "pg_temp" : ", pg_temp";
  return settings;
}

std::string printed(Oid view, const void* query) {
  const pg::AsRole owner(pg::class_row(view).value().relowner);
  const pg::WithSettings settings(portable_settings_with(view, {"search_path"}));
  return pg::call(pg_get_querydef, castNode(Query, pg::copy(pg::node(query))), false);
}

// Whether the text, under the present types, gives the query that prints as `full`. Parsing a printed query simplifies
// it, as by merging nested ANDs, so both may have to go through that before they print alike.
bool means_the_same(Oid view, const std::string& text, const std::string& full) {
  const auto reprinted = [&](const std::string& own) { return printed(view, analyze_query_text(view, own)); };
  bool same = false;
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kRollBack, [&] {
    const std::string found = reprinted(text);
    same = found == full || reprinted(found) == reprinted(full);
  });
  if (error != nullptr && !pg::is_caused_by_data(*error) &&
      ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
    throw pg::Error{error};
  return same;
}

}  // namespace

// A cast may be needed after all, as when a function has gained an overload since the view was created. So a text is
// used only if it gives the stored query again.
std::string query_text_of(Oid view, const Query* stored) {
  const Query* query = with_named_constants(stored);
  std::string full = printed(view, query);
  for (const Omit omit : {Omit::kCastsAndLabels, Omit::kCasts}) {
    std::string text = printed(view, as_written(pg::node(pg::copy(query)), omit));
    if (text == full || means_the_same(view, text, full)) return text;
  }
  pg::notify(NOTICE,
             "incremental view " + pg::relation_label(view) +
                 " keeps the casts that were added to its query, because without them it would mean something else",
             "Check the result with SELECT pg_get_viewdef(" + pg::quote_text(pg::relation_sql(view)) + ").");
  return full;
}

Query* analyze_query_text(Oid view, const std::string& text) {
  const pg::AsRole owner(pg::class_row(view).value().relowner);
  const pg::WithSettings settings(portable_settings_with(view, {"search_path", "TimeZone", "DateStyle"}));
  return pg::call([&] {
    RawStmt* statement = linitial_node(RawStmt, raw_parser(text.c_str(), RAW_PARSE_DEFAULT));
    restore_in_lists(statement->stmt, nullptr);
    return parse_analyze_fixedparams(statement, text.c_str(), nullptr, 0, nullptr);
  });
}

std::multiset<Oid> calls_in(const Query* query) {
  std::multiset<Oid> calls;
  pg::any_node(query, [&](Node* node) {
    if (const auto* call = IVM_AS(FuncExpr, node);
        call != nullptr && call->funcformat != COERCE_IMPLICIT_CAST && call->funcformat != COERCE_EXPLICIT_CAST)
      calls.insert(call->funcid);
    if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, NullIfExpr))
      calls.insert(reinterpret_cast<OpExpr*>(node)->opno);
    if (const auto* test = IVM_AS(ScalarArrayOpExpr, node)) calls.insert(test->opno);
    if (const auto* aggregate = IVM_AS(Aggref, node)) calls.insert(aggregate->aggfnoid);
    if (const auto* window = IVM_AS(WindowFunc, node)) calls.insert(window->winfnoid);
    return false;
  });
  return calls;
}

}  // namespace ivm::catalog
