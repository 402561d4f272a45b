#include "catalog/rights.hpp"

#include "catalog/bodies.hpp"
#include "catalog/privileges.hpp"
#include "catalog/registry.hpp"
#include "frontend/takeover.hpp"

namespace ivm::catalog {
namespace {

constexpr const char* kUnrecorded = "its functions read other objects than when it was built";

std::optional<MissingPrivilege> first_missing_privilege(const View& view) {
  std::set<Oid> named = relations_in_rule_of(view.oid);
  // The recorded relations may be those of an earlier body.
  std::erase_if(named, [&](Oid relation) { return !view.uses.relations.contains(relation); });
  for (const frontend::Object& object : view.uses.inlined) {
    if (object.catalog == RelationRelationId) named.insert(object.oid);
  }
  const std::vector<MissingPrivilege> missing = missing_privileges(view, named);
  return missing.empty() ? std::nullopt : std::optional(missing.front());
}

std::string row_security_hint(const View& view) {
  // FORCE ROW LEVEL SECURITY makes the policies apply to the table's owner too.
  const std::optional<pg::ClassRow> table = pg::class_row(view.uses.secured);
  const bool forced = table && table->relforcerowsecurity;
  return std::string("Make ") + (forced ? "a role with BYPASSRLS" : "the table's owner, or a role with BYPASSRLS,") +
         " the owner of " + pg::relation_label(view.oid) + ".";
}

}  // namespace

std::optional<Obstacle> find_missing_right(const View& view) {
  if (view.uses.secured != InvalidOid) {
    return Obstacle{"the row security of " + pg::relation_label(view.uses.secured) + " applies to its owner",
                    row_security_hint(view)};
  }
  if (view.uses.refusal)
    return Obstacle{std::string("its query uses ") + view.uses.refusal->what(), view.uses.refusal->hint};
  if (const auto privilege = first_missing_privilege(view))
    return Obstacle{"its owner lacks " + privilege->label, privilege->hint};
  if (is_populated(view.oid) && !bodies_are_recorded(view)) return Obstacle{kUnrecorded, ""};
  return std::nullopt;
}

std::optional<Obstacle> find_unmaintainable(const View& view) {
  if (auto obstacle = find_missing_right(view)) return obstacle;
  for (const Oid table : view.uses.tables) {
    if (!frontend::may_be_taken_over(table)) continue;
    if (const auto takeover = frontend::find_takeover(table)) return Obstacle{*takeover, frontend::kTakeoverHint};
  }
  return std::nullopt;
}

bool cannot_be_rebuilt(const View& view) { return view.why_unmaintainable && view.why_unmaintainable != kUnrecorded; }

void refuse_unmaintainable(const View& view) {
  if (view.uses.refusal) throw algebra::Unsupported(*view.uses.refusal);
  if (view.uses.secured == InvalidOid) return;
  algebra::Unsupported refusal(
      "the table " + pg::relation_label(view.uses.secured) + ", whose row security applies to the view's owner",
      row_security_hint(view));
  refusal.view = pg::relation_label(view.oid);
  throw algebra::Unsupported(refusal);
}

void check_privileges_of_owner(const View& view) {
  const auto privilege = first_missing_privilege(view);
  if (!privilege) return;
  pg::raise(
      ERRCODE_INSUFFICIENT_PRIVILEGE,
      "permission denied: the owner of incremental view " + pg::relation_label(view.oid) + " needs " + privilege->label,
      privilege->hint);
}

}  // namespace ivm::catalog
