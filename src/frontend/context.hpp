// The state that all query levels of one definition share: its types, and the checks of what it may use.
//
// To admit a construct is to check that a view can maintain it, and to record what it depends on in `definition`.
#pragma once

#include "frontend/definition.hpp"
#include "frontend/rules.hpp"

namespace ivm::frontend {

class Context {
 public:
  explicit Context(std::function<bool(Oid)> is_incremental) : is_incremental_(std::move(is_incremental)) {}

  algebra::TypePtr type(Oid oid, int32 typmod = -1, Oid collation = InvalidOid);
  algebra::TypePtr type_of(const void* expression);

  // These throw algebra::Unsupported for a construct that the query names itself. One that it reaches indirectly, such
  // as a default argument or the text form of a regclass, goes into `definition.refusal` instead, because an existing
  // view may have it and must still load. admit() checks one node, and not its children.
  void admit(Node* node);
  void admit_clauses(const Query& query);
  void admit_table(const RangeTblEntry& entry);
  // admit_table(), except that it goes on if refusals are being collected: see Rules::refusals.
  void admit_source(const RangeTblEntry& entry);
  // Admits support functions of an aggregate that the query itself would not call. Returns false, and admits none, if
  // one of them would be refused.
  bool admit_steps(const Aggref& call, std::initializer_list<Oid> functions);
  // Records that the query builds an anonymous record with a field of this type.
  void note_record_field(Oid type);

  // The number under which generated SQL refers to an expression. `text` is how the server prints it.
  size_t carry(Node* expression, const std::string& text);

  // Whether the query has a COLLATE clause anywhere.
  bool names_collations() const { return named_collations_ && !named_collations_->empty(); }
  // Whether the query has a COLLATE clause, and this expression combines different collations. The expression's
  // operands must have been replaced by parameters: see Operands.
  bool collations_compete(Node* expression);

  // The refusal of a construct, which also names the plain view that contains it, if there is one.
  algebra::Unsupported unsupported(const std::string& construct, const std::string& hint) const;
  // Throws that refusal. If refusals are being collected it returns, and the caller goes on without the construct.
  void reject(const std::string& construct, const std::string& hint);

  Definition definition;
  Oid plain_view = InvalidOid;  // the innermost plain view whose query is being lowered
  bool has_ranks = false;       // row_number(), rank() or dense_rank() has been lowered

 private:
  // How the query reaches a construct that it does not name, such as "a default argument of f()". It is for the
  // message.
  struct Route {
    std::string place;
    std::string hint;  // replaces the refusal's own hint, unless it is empty
  };
  // Sets `route_` for a scope, unless it is set already: the outermost route is the one that the user can find in the
  // query.
  struct ViaRoute : pg::Override<std::optional<Route>> {
    ViaRoute(Context& context, const std::string& place, const std::string& hint = {})
        : Override(context.route_, context.route_.value_or(Route{place, hint})) {}
  };

  // admit.cpp
  void admit_tree(Node* node);
  void admit_domain(Oid type);

  // refusals.cpp
  // Throws if the query names the construct itself. If it reaches it indirectly, this calls note_refusal().
  void refuse(const std::string& construct, const std::string& hint);
  // Stores the refusal in `definition.refusal`, unless an earlier one is there.
  void note_refusal(const std::string& construct, const std::string& hint);
  // Adds the refusal to Rules::refusals. Returns false if refusals are not being collected.
  bool collect(const algebra::Unsupported& refusal) const;
  // The refusal of a construct, with the part of the query through which it is reached.
  algebra::Unsupported located(const std::string& construct, const std::string& hint) const;

  // functions.cpp
  void admit_function(Oid function, Node* call);
  // These two are for a function that is not labelled IMMUTABLE.
  void admit_mutable_built_in(const FormData_pg_proc& function, Node* call);
  void admit_mutable_user_function(const FormData_pg_proc& function);
  bool counts_as_pure(const FormData_pg_proc& function) const;
  void admit_indirect(const std::string& place, std::initializer_list<Oid> functions, Node* call = nullptr);
  void admit_value_function(Node* node);
  void admit_defaults(Oid function, const List* arguments);
  void admit_support_functions(Oid aggregate, Node* call);

  // printing.cpp
  void admit_text_form(Oid type, IOFuncSelector direction);
  void admit_printing(Oid type);
  void admit_parsing(Oid type);
  // Admits a call that converts its arguments to text, and may read its result from text, as to_jsonb() does.
  void admit_conversions(Node* call);

  // clauses.cpp
  void admit_sort_operator(Oid op);
  void admit_ordering(Oid type);
  void admit_keys(const List* keys, List* targets);
  void admit_set_operation(const Query& query, Node* tree);

  // carry.cpp
  void note_unprinted_operators(Node* node);
  void note_collations(const Query& query);

  std::function<bool(Oid)> is_incremental_;
  const Rules rules_ = WithRules::current();
  std::map<std::tuple<Oid, int32, Oid>, algebra::TypePtr> types_;
  std::optional<Route> route_;
  Node* admitting_ = nullptr;   // the expression node that is being checked, for messages
  ObjectAddress culprit_{};     // the function or table that is being checked
  Oid aggregate_ = InvalidOid;  // the aggregate whose support functions are being checked
  std::optional<std::set<Oid>> named_collations_;
  std::set<Oid> domains_, printed_, ordered_;  // the types that have been admitted for each use
  std::set<Oid> record_fields_;                // the types of the fields of all anonymous records
  std::multimap<std::string, std::pair<Node*, size_t>> carried_;
};

// Refuses a table whose rows can change or vanish without a trigger firing.
void admit_storage(Oid table);

inline bool built_in(Oid object) { return object < FirstNormalObjectId; }
bool deterministic(Oid collation);
algebra::Scale scale_of(Oid base_type);
// Whether the call is `extract(epoch FROM ...)`, in either spelling.
bool extracts_epoch(const FuncExpr& call);

// The function, or the operators, that one node calls. For other kinds of node they return InvalidOid, or nothing.
Oid function_of(Node* node);
std::vector<Oid> operators_of(Node* node);
// A copy of the function's row in pg_proc.
HeapTuple function_row(Oid function);
// Whether the node's function, operator or type is not built in, so that its text may not parse back to it.
bool involves_user_object(Node* node);
// A type's name as a user would write it, for messages.
std::string type_label(Oid type);
// Whether each key is compared by the default equality of its type.
bool uses_default_equality(const List* keys, List* targets);

}  // namespace ivm::frontend
