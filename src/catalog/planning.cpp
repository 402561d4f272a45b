#include "catalog/planning.hpp"

#include "catalog/fingerprint.hpp"
#include "catalog/registry.hpp"
#include "pg/catalog.hpp"
#include "pg/session.hpp"

namespace ivm::catalog {
namespace {

// Returns whether the view's stored rows have this layout.
bool derive(View& view, algebra::Shaping shaping) {
  {
    Query* query = pg::stored_query(pg::Table(view.oid, AccessShareLock));
    const pg::AsRole owner(view.owner);
    frontend::Definition definition = frontend::lower(query, is_incremental, shaping);
    view.plan = plan::make_plan(definition.rel, std::move(definition.columns), shaping);
    view.uses = std::move(definition);
    if (view.uses.refusal) view.uses.refusal->view = pg::relation_label(view.oid);
  }
  view.layout = fingerprint_of(view);
  return view.layout == view.label.layout;
}

}  // namespace

// Release 0.1 divided large definitions into different steps. If the stored fingerprint matches that older plan, the
// view keeps it, and so needs no rebuild.
void derive_plan(View& view) {
  const bool matches = pg::naming_view(view.oid, [&] { return derive(view, algebra::Shaping::kBounded); });
  if (matches || view.label.layout.empty()) return;
  View literal = view;
  try {
    if (derive(literal, algebra::Shaping::kLiteral)) view = std::move(literal);
  } catch (const algebra::Unsupported&) {  // NOLINT(bugprone-empty-catch): then 0.1 cannot have stored it
  }
}

}  // namespace ivm::catalog
