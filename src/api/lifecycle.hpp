// Starting and stopping the maintenance of a view.
#pragma once

#include "catalog/view.hpp"

namespace ivm::api {

enum class Rows { kEmpty, kStale };

// Sets up whatever the view lacks, and computes it. `capturing` says that its tables' writes were being recorded
// for it all along, so that running writers need not be waited for.
void populate(Oid view, Rows rows, bool capturing);

// Marks the view and those above it unpopulated, so that reads fail until resume() rebuilds them.
void suspend(Oid view, const std::string& reason);
void suspend_readers(Oid view);
// Rebuilds a suspended view if nothing keeps it from being maintained any longer.
void resume(Oid view);

// Why a view cannot be maintained now, if it cannot.
std::optional<std::string> obstacle(const catalog::View& view);
// The tables that carry capture triggers for a view, found without planning it.
std::set<Oid> tables_beneath(Oid view);
// Tells the user, once at creation, what will make upkeep slow.
void advise(const catalog::View& view);

}  // namespace ivm::api
