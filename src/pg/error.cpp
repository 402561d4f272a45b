// Converts between the server's errors, which are longjmps, and C++ exceptions.
#include "pg/error.hpp"

#include "algebra/expr.hpp"
#include "algebra/sketch.hpp"
#include "pg/catalog.hpp"

namespace ivm::pg {
namespace {

// The view that the innermost naming_view() was given, or InvalidOid outside any.
Oid named_view = InvalidOid;

// Calls the function, and returns a copy of the server error that it raised, or null if it raised none.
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

// The name of `named_view` in quotes, or null. It may raise a server error, so call it only under capture().
const char* named_view_label() {
  const char* name = named_view != InvalidOid ? get_rel_name(named_view) : nullptr;
  return name != nullptr ? psprintf("\"%s\"", name) : nullptr;
}

ErrorData* describe_out_of_range(const algebra::OutOfRange& error) {
  return capture(
      [](void* message) {
        const char *text = static_cast<const char*>(message), *view = named_view_label();
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                view == nullptr ? errmsg("%s", text)
                                : errmsg("incremental view %s has an argument out of range: %s", view, text));
      },
      const_cast<char*>(error.what()));
}

// The server formats the message, because current_error() must not throw, as building a std::string may.
ErrorData* describe_refusal(const algebra::Unsupported& refusal) {
  return capture(
      [](void* argument) {
        const auto* own = static_cast<const algebra::Unsupported*>(argument);
        const char* view = own->view.empty() ? named_view_label() : own->view.c_str();
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                view == nullptr ? errmsg("an incremental view cannot use %s", own->what())
                                : errmsg("incremental view %s cannot use %s", view, own->what()),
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
  } catch (const algebra::OutOfRange& error) {
    return describe_out_of_range(error);
  } catch (const std::bad_alloc&) {
    return describe({ERRCODE_OUT_OF_MEMORY, "", "out of memory", ""});
  } catch (const std::exception& bug) {
    return describe({ERRCODE_INTERNAL_ERROR, "ivm: ", bug.what(), ""});
  }
}

detail::NamedView::NamedView(Oid view) : view_(view), outer_(std::exchange(named_view, view)) {}

detail::NamedView::~NamedView() { named_view = outer_; }

void detail::NamedView::rethrow() const {
  try {
    throw;
  } catch (algebra::Unsupported& refusal) {
    if (refusal.view.empty()) refusal.view = relation_label(view_);
    throw;
  } catch (const algebra::OutOfRange& error) {
    throw Error{describe_out_of_range(error)};
  }
}

void raise(int sqlstate, const std::string& message, const std::string& hint) {
  throw Error{describe({sqlstate, "", message.c_str(), hint.c_str()})};
}

void locate_in(const std::string& sql, ErrorData& error) {
  if (error.cursorpos <= 0) return;
  error.internalpos = std::exchange(error.cursorpos, 0);
  error.internalquery = call(MemoryContextStrdup, GetMemoryChunkContext(&error), sql.c_str());
}

void notify(int level, const std::string& message, const std::string& hint) {
  call([&] { ereport(level, errmsg("%s", message.c_str()), hint.empty() ? 0 : errhint("%s", hint.c_str())); });
}

}  // namespace ivm::pg
