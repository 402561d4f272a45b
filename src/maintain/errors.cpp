#include "maintain/errors.hpp"

#include "algebra/sketch.hpp"
#include "pg/subtransaction.hpp"

namespace ivm::maintain {
namespace {

// The user who will receive the error. Reading a view may read the views beneath it, and by then the current user is
// the upper view's owner.
Oid first_user = InvalidOid;

// The hint for an error that has none of its own, or an empty string if there is no advice to give.
std::string remedy_for(const ErrorData& error, Activity activity) {
  if (!pg::is_caused_by_data(error)) return "";
  std::string correct = error.sqlerrcode == ERRCODE_UNIQUE_VIOLATION
                            ? "Correct the data, or drop the view's unique index."
                            : "Correct the data or the view's query.";
  switch (activity) {
    case Activity::kCommit:
      return "The view is maintained at commit, so the whole transaction was rolled back. " + correct +
             " To get this error before COMMIT, call ivm.dry_run().";
    case Activity::kBeforeCommit:
      return "This error keeps the transaction from committing. " + correct;
    case Activity::kCatchUp:
      return "The view keeps its old rows until it can catch up. " + correct + " Then call ivm.refresh().";
    case Activity::kBuild:
      break;
  }
  return correct;
}

// Whether the error's texts may quote the rows that were being processed.
bool may_show_values(const ErrorData& error) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  return category != ERRCODE_TRANSACTION_ROLLBACK && category != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
         category != ERRCODE_INSUFFICIENT_RESOURCES && category != ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE &&
         error.sqlerrcode != ERRCODE_DATA_CORRUPTED;
}

// Names the view in an error, and adds `hint` if the error has none. Unless the user is `trusted`, the texts that may
// show values go only to the server log. The transaction has failed, so this must not look anything up in the catalogs.
void reword(ErrorData& error, const catalog::View& view, const char* verb, std::string hint, bool trusted) {
  if (ERRCODE_TO_CATEGORY(error.sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION) return;
  std::string message = error.message;
  if (!trusted && may_show_values(error)) {
    // These two messages show no value: one has no parameters, and the other names only an index.
    const bool fixed = error.sqlerrcode == ERRCODE_DIVISION_BY_ZERO || error.sqlerrcode == ERRCODE_UNIQUE_VIOLATION;
    // A view beneath this one may have moved the original message to detail_log already.
    if (error.detail_log == nullptr) error.detail_log = error.detail != nullptr && fixed ? error.detail : error.message;
    if (!fixed) message = "its query failed; the server log has the message";
    if (!fixed && hint.empty())
      hint = "The message may show rows that you are not allowed to read. Ask an administrator to look it up.";
    error.detail = error.hint = error.context = error.internalquery = nullptr;
  }
  message = std::string("could not ") + verb + " incremental view \"" + view.name + "\": " + message;
  error.message = pg::call(MemoryContextStrdup, TopTransactionContext, message.c_str());
  if (error.hint == nullptr && !hint.empty())
    error.hint = pg::call(MemoryContextStrdup, TopTransactionContext, hint.c_str());
  error.cursorpos = 0;
}

// Whether the user can see every row that the view's query sees.
bool sees_everything(Oid user, const catalog::View& view) {
  return user == view.owner || std::all_of(view.uses.tables.begin(), view.uses.tables.end(), [&](Oid table) {
           return pg::call(pg_class_aclcheck, table, user, ACL_SELECT) == ACLCHECK_OK &&
                  pg::call(check_enable_rls, table, user, true) != RLS_ENABLED;
         });
}

// A sketch needs no server, and so throws an exception of its own. This makes it a server error that can be reworded.
void run_with_server_errors(pg::Callback<void()> work) {
  try {
    work();
  } catch (const algebra::OutOfRange& error) {
    pg::raise(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, error.what());
  }
}

// Runs `work`, and lets `amend` change an error before it is raised again. `amend` is told whether both the current
// user and the one who will receive the error may see the view's rows.
void on_error(const catalog::View& view, pg::Callback<void()> work, pg::Callback<void(ErrorData&, bool)> amend) {
  const pg::Override<Oid> first(first_user, first_user != InvalidOid ? first_user : GetUserId());
  const auto trusts = [&](Oid user) {
    return pg::call(has_privs_of_role, user, view.owner) || sees_everything(user, view);
  };
  const bool trusted = trusts(GetUserId()) && trusts(first_user);
  try {
    run_with_server_errors(work);
  } catch (const pg::Error& error) {
    amend(*error.data, trusted);
    throw;
  }
}

}  // namespace

void with_view_named_in_errors(const catalog::View& view, Activity activity, pg::Callback<void()> work) {
  const bool trusted = sees_everything(GetUserId(), view);
  try {
    run_with_server_errors(work);
  } catch (const pg::Error& error) {
    catalog::forget_view(view.oid);
    reword(*error.data, view, "maintain", remedy_for(*error.data, activity), trusted);
    throw;
  }
}

void with_build_errors(const catalog::View& view, pg::Callback<void()> work) {
  on_error(view, work, [&](ErrorData& error, bool trusted) {
    reword(error, view, "maintain", remedy_for(error, Activity::kBuild), trusted);
  });
}

void with_redacted_errors(const catalog::View& view, const char* verb, pg::Callback<void()> work) {
  on_error(view, work, [&](ErrorData& error, bool trusted) {
    if (!trusted) reword(error, view, verb, "", trusted);
  });
}

}  // namespace ivm::maintain
