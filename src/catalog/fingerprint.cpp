// A fingerprint is the hash of the plan. If the stored rows also depend on the server, a slash and a second hash
// follow. Release 0.1 never wrote the second.
#include "catalog/fingerprint.hpp"

#include "algebra/form.hpp"
#include "catalog/column_types.hpp"
#include "catalog/hashes.hpp"
#include "catalog/query_text.hpp"
#include "pg/outline.hpp"
#include "plan/layout.hpp"
#include "rows/value.hpp"

namespace ivm::catalog {
namespace {

constexpr const char* kUpgraded = "/upgraded";

std::string digest(std::string text, const std::set<std::string>& lines) {
  for (const std::string& line : lines) text += "\n!" + line;
  return std::to_string(rows::hash_of(text));
}

// A group's state counts the images of its keys, unless they are all exact.
std::set<std::string> corrections_of(const View& view) {
  std::set<std::string> result = view.uses.corrections;
  for (int step = 0; step < std::ssize(view.plan.steps); ++step) {
    const auto* reduce = view.plan.steps[step].rel->as<algebra::Reduce>();
    if (reduce == nullptr || view.plan.shows_groups_of(step)) continue;
    for (const algebra::Key& key : reduce->keys) {
      const algebra::Type& type = *view.plan.columns.type(key.col);
      if (!key.dependent && rows::Codec(type.oid, type.typmod, type.collation).exactness_was_unsettled())
        result.insert("key images");
    }
  }
  return result;
}

// Whether the step may put its rows in an order. The order of ties depends on which types are `bounded`.
bool may_order_rows(const plan::Step& step) {
  using algebra::Aggregate;
  const algebra::Rel& rel = *step.rel;
  if (const auto* reduce = rel.as<algebra::Reduce>()) {
    return std::ranges::any_of(reduce->aggregates, [](const Aggregate& own) {
      return own.kind == Aggregate::Kind::kHolistic || own.kind == Aggregate::Kind::kFold ||
             own.kind == Aggregate::Kind::kPartialFold;
    });
  }
  return algebra::pick_of(rel) != nullptr || !(rel.as<algebra::Scan>() || rel.as<algebra::Block>() ||
                                               rel.as<algebra::Union>() || rel.as<algebra::LeftJoin>());
}

// Whether the view may hold or compute something that tells varchar from text.
bool may_see_types(const View& view) {
  const auto has_record = [&](const plan::Step& step) {
    return std::ranges::any_of(step.rel->cols,
                               [&](algebra::Col col) { return view.plan.columns.type(col)->anonymous; });
  };
  return view.uses.user_code || !view.uses.inlined.empty() || std::ranges::any_of(view.plan.steps, has_record) ||
         calls_in(pg::rule_query_of(view.oid)).contains(F_PG_TYPEOF);
}

}  // namespace

std::string fingerprint_of(View& view) {
  const std::string plan = digest(plan::describe_layout(view.plan), corrections_of(view));
  const std::set<std::string> hashes = non_builtin_hash_functions(view);
  std::set<std::string> traits = view.uses.server_traits;
  traits.insert(hashes.begin(), hashes.end());
  std::string current = traits.empty() ? plan : plan + "/" + digest("", traits);

  const std::string stored = view.label.layout;
  if (stored != plan && (stored != plan + kUpgraded || !view.uses.server_traits.empty())) return current;
  // The stored fingerprint has no second hash. Either this server stored the rows, or they would be the same on any
  // server. It does not say which hash functions were used, so a sample of the stored hashes is checked instead.
  view.label.layout = view.layout = current;
  if (!hashes.empty() && !stored_hashes_match(view)) view.label.layout = stored;
  return current;
}

bool stores_the_same(const View& before, const View& after) {
  constexpr auto kOmitted = plan::FieldTypes::kOmitted;
  if (!before.stores || before.uses.inlined != after.uses.inlined || corrections_of(before) != corrections_of(after) ||
      before.uses.server_traits != after.uses.server_traits ||
      plan::describe_layout(before.plan, kOmitted) != plan::describe_layout(after.plan, kOmitted))
    return false;
  const bool orders = std::ranges::any_of(after.plan.steps, may_order_rows), sees_types = may_see_types(after);
  const auto is_alike = [&](algebra::Col old_col, algebra::Col new_col) {
    const algebra::Type &old = *before.plan.columns.type(old_col), &type = *after.plan.columns.type(new_col);
    return has_same_values({old.oid, old.typmod, old.collation}, {type.oid, type.typmod, type.collation}) &&
           algebra::has_one_form(old) == algebra::has_one_form(type) && (!orders || old.bounded == type.bounded) &&
           (!sees_types || old.oid == type.oid);
  };
  return std::ranges::equal(before.plan.steps, after.plan.steps, [&](const plan::Step& old, const plan::Step& step) {
    return std::ranges::equal(old.rel->cols, step.rel->cols, is_alike);
  });
}

std::string after_pg_upgrade(const std::string& fingerprint) {
  return fingerprint.empty() || fingerprint.find('/') != std::string::npos ? fingerprint : fingerprint + kUpgraded;
}

}  // namespace ivm::catalog
