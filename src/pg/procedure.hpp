// Lets a procedure that is written in C++ run its work in several transactions.
#pragma once

#include "pg/callback.hpp"
#include "pg/error.hpp"

namespace ivm::pg {

class Procedure {
 public:
  // Whether the call is a CALL outside any transaction block, function or exception handler.
  static bool may_commit(FunctionCallInfo invocation);

  // Commits the caller's transaction. The procedure's arguments must have been copied.
  Procedure();
  Procedure(const Procedure&) = delete;
  ~Procedure() noexcept(false);

  // Runs `work` in a READ COMMITTED transaction of its own. If that fails, it rolls back and returns the error, which
  // lasts as long as this object, and until the server has reported it if it is thrown.
  [[nodiscard]] ErrorData* attempt(Callback<void()> work);
  // The same, but throws the error.
  void run(Callback<void()> work);
  // The same without a snapshot, for work that only waits.
  void wait(Callback<void()> work);
  // Repeats `work` for as long as it ends in a serialization failure.
  void run_until_serializable(Callback<void()> work);

 private:
  ErrorData* in_transaction(Callback<void()> work);
  ErrorData* kept(ErrorData* error) const;

  MemoryContext memory_;
  Unwinding unwinding_;
};

}  // namespace ivm::pg
