// Runs PL/pgSQL's own compiler on a function, and analyses the SQL in it with PL/pgSQL's rules for names.
#pragma once

#include "pg/error.hpp"

// plpgsql.h defines these macros anew, for the translation of its own messages.
#pragma push_macro("TEXTDOMAIN")
#pragma push_macro("_")
extern "C" {
#include "plpgsql.h"
}
#pragma pop_macro("_")
#pragma pop_macro("TEXTDOMAIN")

namespace ivm::frontend {

// The function as compiled for this call, under the current search_path. Every session gets the same result, whatever
// it has compiled before.
class CompiledFunction {
 public:
  explicit CompiledFunction(FuncExpr* call);
  CompiledFunction(const CompiledFunction&) = delete;
  ~CompiledFunction();

  const PLpgSQL_function* operator->() const { return function_; }

  // The analysed statement, in which variable n is Param n + 1. Null if it is anything but a SELECT that only reads.
  // The function must have no record variable.
  Query* analyse(const PLpgSQL_expr& statement) const;

 private:
  PLpgSQL_function* function_;
};

}  // namespace ivm::frontend
