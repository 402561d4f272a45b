#include "pg/error.hpp"

#include "algebra/expr.hpp"
#include "algebra/sketch.hpp"
#include "pg/catalog.hpp"

namespace ivm::pg {
namespace {

// Reports an error without throwing, and returns its record.
ErrorData* capture(void (*function)(void*), void* argument) {
  MemoryContext const context = CurrentMemoryContext;
  ErrorData* volatile error = nullptr;
  PG_TRY();
  { function(argument); }
  PG_CATCH();
  {
    // Destructors may delete the current context before the error is raised again.
    MemoryContextSwitchTo(CurTransactionContext ? CurTransactionContext : TopMemoryContext);
    error = CopyErrorData();
    FlushErrorState();
    MemoryContextSwitchTo(context);
  }
  PG_END_TRY();
  return error;
}

struct Report {
  int sqlstate;
  const char *prefix, *message, *hint;
};

ErrorData* describe(Report report) {
  return capture(
      [](void* argument) {
        const auto* own = static_cast<const Report*>(argument);
        ereport(ERROR, errcode(own->sqlstate), errmsg("%s%s", own->prefix, own->message),
                *own->hint != '\0' ? errhint("%s", own->hint) : 0);
      },
      &report);
}

// The server formats the message, because current_error() must not throw, as building a std::string may.
ErrorData* describe_refusal(const algebra::Unsupported& refusal) {
  return capture(
      [](void* argument) {
        const auto* own = static_cast<const algebra::Unsupported*>(argument);
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                own->view.empty() ? errmsg("an incremental view cannot use %s", own->what())
                                  : errmsg("incremental view %s cannot use %s", own->view.c_str(), own->what()),
                own->hint.empty() ? 0 : errhint("%s", own->hint.c_str()));
      },
      const_cast<algebra::Unsupported*>(&refusal));
}

}  // namespace

void detail::guarded(void (*function)(void*), void* argument) {
  if (ErrorData* error = capture(function, argument)) throw Error{error};
}

ErrorData* detail::current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return error.data;
  } catch (const algebra::Unsupported& refusal) {
    return describe_refusal(refusal);
  } catch (const algebra::OutOfRange& refusal) {
    return describe({ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, "", refusal.what(), ""});
  } catch (const std::bad_alloc&) {
    return describe({ERRCODE_OUT_OF_MEMORY, "", "out of memory", ""});
  } catch (const std::exception& bug) {
    return describe({ERRCODE_INTERNAL_ERROR, "ivm: ", bug.what(), ""});
  }
}

void detail::name_view_and_rethrow(Oid view) {
  try {
    throw;
  } catch (algebra::Unsupported& refusal) {
    if (refusal.view.empty()) refusal.view = relation_label(view);
    throw;
  }
}

void raise(int sqlstate, const std::string& message, const std::string& hint) {
  throw Error{describe({sqlstate, "", message.c_str(), hint.c_str()})};
}

void notify(int level, const std::string& message, const std::string& hint) {
  call([&] { ereport(level, errmsg("%s", message.c_str()), hint.empty() ? 0 : errhint("%s", hint.c_str())); });
}

}  // namespace ivm::pg
