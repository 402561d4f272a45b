#include "pg/procedure.hpp"

#include "pg/memory.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::pg {

bool Procedure::may_commit(FunctionCallInfo invocation) {
  const CallContext* context = IVM_AS(CallContext, invocation->context);
  return context != nullptr && !context->atomic && !IsSubTransaction();
}

Procedure::Procedure() {
  call(SPI_connect_ext, SPI_OPT_NONATOMIC);
  memory_ = CurrentMemoryContext;
  call(SPI_commit);
}

Procedure::~Procedure() noexcept(false) {
  if (!unwinding_) call(SPI_finish);
}

// The server has no function that copies an error other than the one being handled.
ErrorData* Procedure::kept(ErrorData* error) const {
  const Use lasting(memory_);
  return call([&] {
    ErrorData* volatile copy = nullptr;
    PG_TRY();
    { ReThrowError(error); }
    PG_CATCH();
    {
      MemoryContextSwitchTo(memory_);
      copy = CopyErrorData();
      FlushErrorState();
    }
    PG_END_TRY();
    return static_cast<ErrorData*>(copy);
  });
}

// The subtransaction closes whatever the failed work has left open, such as its own SPI connections. SPI_rollback
// could not run inside those.
ErrorData* Procedure::in_transaction(Callback<void()> work) {
  XactIsoLevel = XACT_READ_COMMITTED;
  ErrorData* error = in_subtransaction(Outcome::kKeep, [&] {
    const Use transaction(TopTransactionContext);
    work();
  });
  if (error != nullptr) {
    error = kept(error);
    call(SPI_rollback);
    return error;
  }
  try {
    call(SPI_commit);
  } catch (const Error& failure) {
    // SPI_commit has rolled back, and started the next transaction.
    MemoryContextSwitchTo(memory_);
    return kept(failure.data);
  }
  return nullptr;
}

ErrorData* Procedure::attempt(Callback<void()> work) {
  return in_transaction([&] {
    const LatestSnapshot snapshot;
    work();
  });
}

void Procedure::wait(Callback<void()> work) {
  if (ErrorData* error = in_transaction(work)) throw Error{error};
}

void Procedure::run(Callback<void()> work) {
  if (ErrorData* error = attempt(work)) throw Error{error};
}

void Procedure::run_until_serializable(Callback<void()> work) {
  while (ErrorData* error = attempt(work)) {
    if (error->sqlerrcode != ERRCODE_T_R_SERIALIZATION_FAILURE) throw Error{error};
  }
}

}  // namespace ivm::pg
