// What lowering must know about a view besides its query: what else it may call, and what becomes of a refusal.
#pragma once

#include "algebra/cost_rules.hpp"
#include "algebra/expr.hpp"
#include "pg/error.hpp"

namespace ivm::frontend {

// A refusal, with the object in which the user should look for its cause.
struct Refusal {
  algebra::Unsupported reason;
  // The innermost plain view that contains the construct. Outside any, the refused function or table, if there is one.
  ObjectAddress object{};
};

struct Rules {
  std::set<Oid> trusted;              // the functions that count as IMMUTABLE, whatever their label
  std::vector<std::string> settings;  // those that current_setting() may read
  Oid trusted_caller = InvalidOid;    // ivm.call_trusted, if it is needed and installed; see trusted_calls.hpp
  // A function that would need trust goes into `Uses::refusal`, and is not thrown.
  bool trust_may_be_missing = false;
  // If this is set, refusals are added to it and lowering goes on, so the result is good only for estimating costs. A
  // query that exceeds a limit on its size still throws.
  std::vector<Refusal>* refusals = nullptr;
  algebra::CostRules disabled_rules = {};
  // For a relation that the query names, another that is scanned in its place, and that begins with the same columns.
  std::map<Oid, Oid> substitutes = {};
};

// Applies the rules to each definition that is lowered in this scope.
class WithRules : pg::Override<Rules> {
 public:
  explicit WithRules(Rules rules) : Override(in_effect(), std::move(rules)) {}
  static const Rules& current() { return in_effect(); }

 private:
  static Rules& in_effect() {
    static auto* const rules = new Rules;
    return *rules;
  }
};

}  // namespace ivm::frontend
