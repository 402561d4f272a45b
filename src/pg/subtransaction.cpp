#include "pg/subtransaction.hpp"

namespace ivm::pg {
namespace {

ErrorData* run_in_subtransaction(Outcome outcome, Callback<void()> work) {
  return call([&] {
    MemoryContext const context = CurrentMemoryContext, outer = CurTransactionContext;
    ResourceOwner const owner = CurrentResourceOwner;
    ErrorData* volatile error = nullptr;
    BeginInternalSubTransaction(nullptr);
    MemoryContextSwitchTo(context);
    PG_TRY();
    { entry(work); }
    PG_CATCH();
    {
      MemoryContextSwitchTo(outer);
      error = CopyErrorData();
      FlushErrorState();
    }
    PG_END_TRY();
    if (error == nullptr && outcome == Outcome::kKeep) {
      ReleaseCurrentSubTransaction();
    } else {
      RollbackAndReleaseCurrentSubTransaction();
    }
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    return static_cast<ErrorData*>(error);
  });
}

}  // namespace

ErrorData* in_subtransaction(Outcome outcome, Callback<void()> work) {
#ifdef USE_ASSERT_CHECKING
  // A server built with assertions checks that a subtransaction's parent is not committing, though nothing else depends
  // on that. An extra subtransaction in between satisfies the check.
  ErrorData* inner = nullptr;
  ErrorData* outer = run_in_subtransaction(Outcome::kKeep, [&] { inner = run_in_subtransaction(outcome, work); });
  return outer != nullptr ? outer : inner;
#else
  return run_in_subtransaction(outcome, work);
#endif
}

bool is_caused_by_data(const ErrorData& error) {
  switch (ERRCODE_TO_CATEGORY(error.sqlerrcode)) {
    case ERRCODE_CARDINALITY_VIOLATION:
    case ERRCODE_DATA_EXCEPTION:
    case ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION:
    case ERRCODE_PLPGSQL_ERROR:
      return true;
    default:
      return false;
  }
}

}  // namespace ivm::pg
