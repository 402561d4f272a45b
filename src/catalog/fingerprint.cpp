// A fingerprint is the hash of the plan. If the stored rows also depend on the server, a slash and a second hash
// follow. Release 0.1 never wrote the second.
#include "catalog/fingerprint.hpp"

#include "catalog/hashes.hpp"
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

std::string after_pg_upgrade(const std::string& fingerprint) {
  return fingerprint.empty() || fingerprint.find('/') != std::string::npos ? fingerprint : fingerprint + kUpgraded;
}

}  // namespace ivm::catalog
