#include "frontend/inline_plpgsql.hpp"

#include "frontend/inline.hpp"
#include "frontend/inline_trees.hpp"
#include "frontend/plpgsql_compiler.hpp"
#include "pg/nodes.hpp"

extern "C" {
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
}

namespace ivm::frontend {
namespace {

// Variables that each use the one before twice make an expression grow exponentially.
constexpr size_t kMaxNodesOfVariables = 50'000;

// The parts of a function that has one of the forms.
struct Wrapper {
  std::vector<int> declared;  // the numbers of the variables, in the order of their initialisation
  const PLpgSQL_stmt_execsql* select_into = nullptr;
  const PLpgSQL_stmt_return_query* return_query = nullptr;
  const PLpgSQL_stmt_return* exit = nullptr;

  // Returns false if the block has anything else. The compiler may have put the function's block into another one, and
  // adds the RETURN that a function with OUT parameters or a set as its result may leave out.
  bool add(const PLpgSQL_stmt_block& block) {
    if (block.exceptions != nullptr || has_query()) return false;
    declared.insert(declared.end(), block.initvarnos, block.initvarnos + block.n_initvars);
    return std::ranges::all_of(pg::items<PLpgSQL_stmt>(block.body),
                               [&](const PLpgSQL_stmt* statement) { return exit != nullptr || add(statement); });
  }

 private:
  bool has_query() const { return select_into != nullptr || return_query != nullptr; }

  bool add(const PLpgSQL_stmt* statement) {
    if (statement->cmd_type == PLPGSQL_STMT_BLOCK) return add(*reinterpret_cast<const PLpgSQL_stmt_block*>(statement));
    if (statement->cmd_type == PLPGSQL_STMT_RETURN) {
      exit = reinterpret_cast<const PLpgSQL_stmt_return*>(statement);
      return true;
    }
    if (has_query()) return false;
    if (statement->cmd_type == PLPGSQL_STMT_EXECSQL) {
      select_into = reinterpret_cast<const PLpgSQL_stmt_execsql*>(statement);
      return select_into->into;
    }
    if (statement->cmd_type != PLPGSQL_STMT_RETURN_QUERY) return false;
    return_query = reinterpret_cast<const PLpgSQL_stmt_return_query*>(statement);
    return return_query->query != nullptr;
  }
};

// Thrown when a function in one of the forms has to stay a call.
struct NotInlined : std::runtime_error {
  using std::runtime_error::runtime_error;
};

bool is_query_of_relation(Node* node) {
  const Query* query = IVM_AS(Query, node);
  return query != nullptr &&
         std::ranges::any_of(pg::items<RangeTblEntry>(query->rtable),
                             [](const RangeTblEntry* entry) { return entry->rtekind == RTE_RELATION; });
}

// The value as PL/pgSQL converts it: by the assignment cast if there is one, and otherwise through text.
Node* assignment_cast(Node* value, Oid type, int32 typmod) {
  const Oid source = pg::call(exprType, value);
  if (source == type && (typmod == -1 || typmod == pg::call(exprTypmod, value))) return value;
  const auto cast = [](Node* from, Oid to, int32 modifier) {
    return pg::call([&] {
      return coerce_to_target_type(nullptr, from, exprType(from), to, modifier, COERCION_PLPGSQL, COERCE_IMPLICIT_CAST,
                                   -1);
    });
  };
  const bool rows = pg::call(type_is_rowtype, source) || pg::call(type_is_rowtype, type);
  const Oid base = pg::call(getBaseType, type);
  // A quoted literal has become text. Converting it here gives the constant that it would be in an SQL function.
  if (const Const* literal = IVM_AS(Const, value); literal != nullptr && source == TEXTOID && !rows) {
    if (Node* direct = cast(value, base, -1); IVM_AS(CoerceViaIO, direct) != nullptr) {
      Const* unknown = pg::call([&] {
        const Datum chars = literal->constisnull ? 0 : CStringGetDatum(TextDatumGetCString(literal->constvalue));
        return makeConst(UNKNOWNOID, -1, InvalidOid, -2, chars, literal->constisnull, false);
      });
      unknown->location = literal->location;
      value = cast(pg::node(unknown), base, -1);
    }
  }
  Node* result = rows ? nullptr : cast(value, type, typmod);
  if (result == nullptr) throw NotInlined("it converts a value from or to a row type");
  pg::call(assign_expr_collations, nullptr, result);
  return pg::call(trees::with_explicit_cast, result);
}

// RETURN QUERY converts nothing, unlike an SQL function.
bool has_declared_columns(const Query& query, Oid type, TupleDesc fields) {
  std::vector<std::pair<Oid, int32>> declared;
  if (fields == nullptr) declared.emplace_back(type, -1);
  for (int i = 0; fields != nullptr && i < fields->natts; ++i) {
    const FormData_pg_attribute& field = *TupleDescAttr(fields, i);
    if (!field.attisdropped) declared.emplace_back(field.atttypid, field.atttypmod);
  }
  const std::vector<Node*> columns = pg::items<Node>(pg::call(trees::outputs, &query));
  return std::equal(columns.begin(), columns.end(), declared.begin(), declared.end(),
                    [](const Node* column, const std::pair<Oid, int32>& wanted) {
                      return pg::call(exprType, column) == wanted.first &&
                             (wanted.second < 0 || pg::call(exprTypmod, column) == wanted.second);
                    });
}

// Follows the function's statements, and keeps the value of each variable as an expression over the arguments.
class Unwrapper {
 public:
  Unwrapper(Body& body, const CompiledFunction& function) : body_(body), function_(function) {
    for (int number = 0; number < function->ndatums; ++number) {
      const PLpgSQL_datum_type kind = function->datums[number]->dtype;
      if (kind == PLPGSQL_DTYPE_ROW) continue;  // the list of the OUT parameters, or of the targets of INTO
      if (kind != PLPGSQL_DTYPE_VAR) throw NotInlined("it has a variable or a parameter of a row type");
      const PLpgSQL_type& type = *variable(number).datatype;
      if (number != function->found_varno)
        values_[number] = pg::node(pg::call(makeNullConst, type.typoid, type.atttypmod, type.collation));
    }
    for (int i = 0; i < function->fn_nargs; ++i) {
      const PLpgSQL_type& type = *variable(function->fn_argvarnos[i]).datatype;
      values_[function->fn_argvarnos[i]] = pg::call(pg::make_parameter, i + 1, type.typoid, -1, type.collation);
    }
  }

  Query* query_of(const Wrapper& wrapper, Oid type, TupleDesc fields) {
    for (const int number : wrapper.declared) initialise(variable(number));
    if (wrapper.select_into != nullptr) select_into(*wrapper.select_into);
    Query* query = wrapper.return_query != nullptr ? returned_rows(*wrapper.return_query->query, type, fields)
                                                   : returned_value(*wrapper.exit, type);
    for (const int number : unused_) require_no_effect(number);
    return query;
  }

 private:
  const PLpgSQL_var& variable(int number) const { return *reinterpret_cast<PLpgSQL_var*>(function_->datums[number]); }

  // An inlined value is computed only where it is used, so nothing would check these constraints.
  static const PLpgSQL_type& unconstrained_type(const PLpgSQL_var& target) {
    if (target.notnull || target.datatype->typtype == TYPTYPE_DOMAIN)
      throw NotInlined("its variable " + std::string(target.refname) + " is NOT NULL or of a domain");
    if (target.cursor_explicit_expr != nullptr) throw NotInlined("it declares a cursor");
    return *target.datatype;
  }

  void require_no_effect(int number) const {
    if (pg::call(contain_volatile_functions, values_.at(number)))
      throw NotInlined("it calls a volatile function for a variable that it does not use");
  }

  void assign(int number, Node* value) {
    if (unused_.contains(number)) require_no_effect(number);
    values_[number] = value;
    unused_.insert(number);
  }

  void initialise(const PLpgSQL_var& target) {
    const PLpgSQL_type& type = unconstrained_type(target);
    if (target.default_val == nullptr) return;
    Node* value = expression(*target.default_val);
    assign(target.dno, with_values(converted(value, type.typoid, type.atttypmod, target.default_val->query)));
  }

  // The variable gets the first row, or NULL.
  void select_into(const PLpgSQL_stmt_execsql& statement) {
    if (statement.strict) throw NotInlined("it has INTO STRICT");
    const auto& targets = *reinterpret_cast<const PLpgSQL_row*>(statement.target);
    Query* query = select(*statement.sqlstmt);
    const List* columns = pg::call(trees::outputs, query);
    if (targets.nfields != 1 || list_length(columns) != 1)
      throw NotInlined("its INTO does not take exactly one column");
    const int number = targets.varnos[0];
    if (number == function_->found_varno) throw NotInlined("it uses FOUND");
    const PLpgSQL_type& type = unconstrained_type(variable(number));

    query = prepare_body_query(body_, query, statement.sqlstmt->query);
    if (!has_at_most_one_row(*query)) pg::call(trees::keep_first_row, query);
    Node* first = pg::call(trees::subquery, EXPR_SUBLINK, castNode(Query, with_values(pg::node(query))));
    castNode(SubLink, first)->subLinkId = kAtMostOneRow;
    // The variable itself stands for the subquery while the cast is built, since the subquery is prepared already.
    assign(number, first);
    Node* uncast = pg::call(
        [&] { return pg::make_parameter(number + 1, exprType(first), exprTypmod(first), exprCollation(first)); });
    assign(number, with_values(converted(uncast, type.typoid, type.atttypmod, "")));
  }

  Query* returned_value(const PLpgSQL_stmt_return& statement, Oid type) {
    Node* value = nullptr;
    if (statement.retvarno >= 0) {
      if (function_->datums[statement.retvarno]->dtype != PLPGSQL_DTYPE_VAR)
        throw NotInlined("it returns several OUT parameters");
      const PLpgSQL_type& own = *variable(statement.retvarno).datatype;
      value = converted(pg::call(pg::make_parameter, statement.retvarno + 1, own.typoid, own.atttypmod, own.collation),
                        type, -1, "");
    } else {
      value = expression(*statement.expr);
      if (pg::any_node(value, is_query_of_relation)) throw NotInlined("a subquery in its RETURN reads a table");
      value = converted(value, type, -1, statement.expr->query);
    }
    if (type == RECORDOID) throw NotInlined("it returns a record");
    value = with_values(value);
    return pg::call([&] { return trees::select(lappend(NIL, value)); });
  }

  Query* returned_rows(const PLpgSQL_expr& statement, Oid type, TupleDesc fields) {
    body_.query = select(statement);
    const bool rows = pg::call(type_is_rowtype, type);
    if (rows && (fields == nullptr || pg::call(getBaseType, type) != type))
      throw NotInlined("it returns a domain over a row type, or records whose fields are unknown");
    const bool exact = has_declared_columns(*body_.query, type, fields);
    if (exact) coerce_result(body_, type, fields);
    if (!exact || body_.gives_fields != rows || body_.query->targetList == NIL)
      throw NotInlined("the columns of its RETURN QUERY do not have exactly the declared types");
    return castNode(Query, with_values(pg::node(prepare_body_query(body_, body_.query, statement.query))));
  }

  Query* select(const PLpgSQL_expr& statement) {
    Query* query = function_.analyse(statement);
    if (query == nullptr) throw NotInlined("its body does more than SELECT");
    return query;
  }

  // PL/pgSQL also accepts the rest of a SELECT after an expression, and fails if that gives a second row.
  Node* expression(const PLpgSQL_expr& statement) {
    const Query* query = select(statement);
    if (!trees::is_bare(*query) || list_length(query->targetList) != 1)
      throw NotInlined("one of its expressions is a query without parentheses, or returns a set");
    return pg::node(linitial_node(TargetEntry, query->targetList)->expr);
  }

  // The value, which was analysed from `source`, cast to the type and prepared like a query.
  Node* converted(Node* value, Oid type, int32 typmod, const char* source) {
    value = assignment_cast(value, type, typmod);
    Query* query = pg::call([&] { return trees::select(lappend(NIL, value)); });
    query->hasSubLinks = pg::call(checkExprHasSubLink, value);
    return pg::node(linitial(pg::call(trees::outputs, prepare_body_query(body_, query, source))));
  }

  // Replaces the variables by their values. Those refer to no column, so they mean the same in any subquery.
  Node* with_values(Node* node) {
    Node* result = replace_variables(node, /*in_grouping_sets=*/false);
    if (obstacle_ != nullptr) throw NotInlined(obstacle_);
    return result;
  }

  // It notes an obstacle instead of throwing, because it runs beneath the server's tree walker.
  Node* replace_variables(Node* node, bool in_grouping_sets) {
    const Param* param = IVM_AS(Param, node);
    if (param == nullptr || param->paramkind != PARAM_EXTERN) {
      const Query* query = IVM_AS(Query, node);
      in_grouping_sets |= query != nullptr && query->groupingSets != NIL;
      return pg::map_children(node, [&](Node* child) { return replace_variables(child, in_grouping_sets); });
    }
    const int number = param->paramid - 1;
    if (number == function_->found_varno) obstacle_ = "it uses FOUND";
    if (obstacle_ != nullptr) return node;
    Node* value = values_.at(number);
    // The value could be mistaken for an equal key, which is NULL in some of the sets.
    const bool argument = std::ranges::count(std::span(function_->fn_argvarnos, function_->fn_nargs), number) > 0;
    if (in_grouping_sets && !(argument && IsA(value, Param)))
      obstacle_ = "it uses a variable in a query with grouping sets";
    if (exceeds_limit(value)) obstacle_ = "its variables would make the query too large";
    unused_.erase(number);
    return pg::call(trees::collated, pg::copy(value), param->paramcollid);
  }

  bool exceeds_limit(Node* node) {
    return ++nodes_ > kMaxNodesOfVariables || pg::any_child(node, [&](Node* child) { return exceeds_limit(child); });
  }

  Body& body_;
  const CompiledFunction& function_;
  std::map<int, Node*> values_;  // by the number of the variable
  std::set<int> unused_;         // the variables that nothing has read since they were assigned
  size_t nodes_ = 0;
  const char* obstacle_ = nullptr;
};

}  // namespace

void read_plpgsql_body(Body& body, FuncExpr* call, TupleDesc fields) {
  // A trigger function does not compile as an ordinary one.
  if (call->funcresulttype != RECORDOID && pg::call(get_typtype, call->funcresulttype) == TYPTYPE_PSEUDO) return;
  const CompiledFunction function(call);
  Wrapper wrapper;
  if (!wrapper.add(*function->action) || wrapper.exit == nullptr) return;
  if (call->funcretset ? wrapper.return_query == nullptr : wrapper.exit->expr == nullptr && wrapper.exit->retvarno < 0)
    return;
  try {
    body.query = Unwrapper(body, function).query_of(wrapper, call->funcresulttype, fields);
  } catch (const NotInlined& reason) {
    body.query = nullptr;
    body.obstacle = reason.what();
  }
}

}  // namespace ivm::frontend
