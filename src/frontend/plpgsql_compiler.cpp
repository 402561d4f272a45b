// PL/pgSQL keeps a compiled function for the rest of the session, with the types that its declarations meant at the
// time. All sessions must derive the same plan for a view, so that copy is of no use here. The cache has the call's
// collation in its key, and a collation that does not exist gives an entry that no real call shares.
#include "frontend/plpgsql_compiler.hpp"

#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

constexpr Oid kNoSuchCollation = 1;

template <class Function>
Function* plpgsql_symbol(const char* name) {
  return reinterpret_cast<Function*>(load_external_function("$libdir/plpgsql", name, /*signalNotFound=*/true, nullptr));
}

auto& cache_entry(PLpgSQL_function& function) {
#if PG_VERSION_NUM >= 180000
  return function.cfunc;
#else
  return function;
#endif
}

PLpgSQL_function* compile_privately(FuncExpr* call) {
  auto* const compile = plpgsql_symbol<decltype(plpgsql_compile)>("plpgsql_compile");
  FmgrInfo callee{};
  callee.fn_oid = call->funcid;
  callee.fn_mcxt = CurrentMemoryContext;
  callee.fn_expr = pg::node(call);
  auto* arguments = static_cast<FunctionCallInfo>(palloc0(SizeForFunctionCallInfo(0)));
  InitFunctionCallInfoData(*arguments, &callee, 0, kNoSuchCollation, nullptr, nullptr);
  // The setting may differ between sessions. A body that compiles under `error` means the same under every value.
  const int level = NewGUCNestLevel();
  set_config_option("plpgsql.variable_conflict", "error", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                    /*changeVal=*/true, /*elevel=*/0, /*is_reload=*/false);
  PLpgSQL_function* function = compile(arguments, /*forValidator=*/false);
  AtEOXact_GUC(/*isCommit=*/true, level);
  // The entry now looks as if the function had been replaced, so it is compiled again the next time.
  cache_entry(*function).fn_xmin = InvalidTransactionId;

  for (int i = 0; i < function->ndatums; ++i) {
    if (function->datums[i]->dtype != PLPGSQL_DTYPE_VAR) continue;
    PLpgSQL_type& type = *reinterpret_cast<PLpgSQL_var*>(function->datums[i])->datatype;
    if (type.collation == kNoSuchCollation)
      type.collation = call->inputcollid != InvalidOid ? call->inputcollid : get_typcollation(type.typoid);
  }
  return function;
}

}  // namespace

// PL/pgSQL does not free a function that is in use.
CompiledFunction::CompiledFunction(FuncExpr* call) : function_(pg::call(compile_privately, call)) {
  ++cache_entry(*function_).use_count;
}

CompiledFunction::~CompiledFunction() { --cache_entry(*function_).use_count; }

Query* CompiledFunction::analyse(const PLpgSQL_expr& statement) const {
  // The parser's hooks take the types of the variables from a running call.
  PLpgSQL_execstate running{};
  running.func = function_;
  running.ndatums = function_->ndatums;
  running.datums = function_->datums;
  const pg::Override<PLpgSQL_execstate*> as_if_running(function_->cur_estate, &running);
  PLpgSQL_expr scope = statement;
  scope.func = function_;
  scope.paramnos = nullptr;
  return pg::call([&]() -> Query* {
    const List* parsed = raw_parser(scope.query, scope.parseMode);
    if (list_length(parsed) != 1 || !IsA(linitial_node(RawStmt, parsed)->stmt, SelectStmt)) return nullptr;
    const ParserSetupHook setup = [](ParseState* state, void* expression) {
      plpgsql_symbol<decltype(plpgsql_parser_setup)>("plpgsql_parser_setup")(state,
                                                                             static_cast<PLpgSQL_expr*>(expression));
    };
    Query* query = parse_analyze_withcb(linitial_node(RawStmt, parsed), scope.query, setup, &scope, nullptr);
    return query->commandType == CMD_SELECT && !query->hasModifyingCTE ? query : nullptr;
  });
}

}  // namespace ivm::frontend
