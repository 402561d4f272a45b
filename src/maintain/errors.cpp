#include "maintain/errors.hpp"

namespace ivm::maintain {
namespace {

// Who will get the error. Reading a view may read the views beneath it, and by then its owner is the current user.
Oid first_user = InvalidOid;

// Names the view in an error, and keeps the values in it from a user who may not read them.
// The transaction has failed, so this must not look anything up.
void blame(ErrorData& error, const catalog::View& view, const char* verb, bool trusted) {
  const int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
  if (category == ERRCODE_OPERATOR_INTERVENTION) return;
  std::string message = error.message;
  const bool harmless = category == ERRCODE_TRANSACTION_ROLLBACK || category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
                        category == ERRCODE_INSUFFICIENT_RESOURCES ||
                        category == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE ||
                        error.sqlerrcode == ERRCODE_DATA_CORRUPTED;
  if (!trusted && !harmless) {
    // A message without parameters, or one that names an index, shows no value.
    const bool fixed = error.sqlerrcode == ERRCODE_DIVISION_BY_ZERO || error.sqlerrcode == ERRCODE_UNIQUE_VIOLATION;
    // A view beneath this one may have moved the message there already.
    if (error.detail_log == nullptr) error.detail_log = error.detail != nullptr && fixed ? error.detail : error.message;
    if (!fixed) message = "its query failed; the server log has the message";
    error.detail = error.hint = error.context = error.internalquery = nullptr;
  }
  message = std::string("could not ") + verb + " incremental view \"" + view.name + "\": " + message;
  error.message = pg::call(MemoryContextStrdup, TopTransactionContext, message.c_str());
  error.cursorpos = 0;
}

// Whether the user can see every row that the view's query sees.
bool sees_everything(Oid user, const catalog::View& view) {
  return user == view.owner || std::all_of(view.uses.tables.begin(), view.uses.tables.end(), [&](Oid table) {
           return pg::call(pg_class_aclcheck, table, user, ACL_SELECT) == ACLCHECK_OK &&
                  pg::call(check_enable_rls, table, user, true) != RLS_ENABLED;
         });
}

}  // namespace

void with_view_named_in_errors(const catalog::View& view, pg::Callback<void()> work) {
  const bool trusted = sees_everything(GetUserId(), view);
  try {
    work();
  } catch (const pg::Error& error) {
    catalog::forget_view(view.oid);
    blame(*error.data, view, "maintain", trusted);
    throw;
  }
}

void with_redacted_errors(const catalog::View& view, const char* verb, pg::Callback<void()> work) {
  const pg::Override<Oid> first(first_user, first_user != InvalidOid ? first_user : GetUserId());
  const auto trusts = [&](Oid user) {
    return pg::call(has_privs_of_role, user, view.owner) || sees_everything(user, view);
  };
  const bool trusted = trusts(GetUserId()) && trusts(first_user);
  try {
    work();
  } catch (const pg::Error& error) {
    if (!trusted) blame(*error.data, view, verb, false);
    throw;
  }
}

}  // namespace ivm::maintain
