#include "verify/open_order.hpp"

#include "algebra/lookup_sql.hpp"
#include "capture/changes.hpp"
#include "catalog/registry.hpp"
#include "maintain/as_owner.hpp"
#include "maintain/errors.hpp"
#include "operators/program.hpp"
#include "pg/session.hpp"
#include "read/definition.hpp"
#include "read/hooks.hpp"
#include "read/pending.hpp"
#include "verify/elements.hpp"
#include "verify/reach.hpp"
#include "verify/steps.hpp"
#include "verify/tolerance.hpp"

namespace ivm::verify {
namespace {

// The columns that would be open if rows tied wherever they can.
OpenColumns possibly_open(const catalog::View& view) {
  OpenColumns result;
  for (const plan::Step& step : view.plan.steps) {
    const algebra::Rel& rel = *step.rel;
    if (rel.as<algebra::Reduce>()) {
      for (const AggregateCall& call : order_sensitive_aggregates(view, rel))
        result[&rel].insert(rel.cols[call.column]);
    } else if (rel.as<algebra::Window>()) {
      for (const WindowCall& call : order_sensitive_functions(view, rel)) result[&rel].insert(rel.cols[call.column]);
    } else if (rel.as<algebra::Limit>()) {
      result[&rel] = algebra::set_of(rel.cols);
    } else if (const algebra::Pick* pick = algebra::pick_of(rel); pick != nullptr && algebra::shows_values(*pick)) {
      result[&rel] = algebra::set_of(pick->shown);
    }
  }
  return result;
}

StepResult reconcile_step(const Evaluator& evaluator, const algebra::Rel& rel) {
  if (rel.as<algebra::Reduce>()) return reconcile_groups(evaluator, rel);
  if (rel.as<algebra::Window>()) return reconcile_partitions(evaluator, rel);
  if (rel.as<algebra::Limit>()) return reconcile_first_rows(evaluator, rel);
  return {evaluator.collect(evaluator.query(rel), rel.cols), {}};
}

// Such a step is only a source of others (algebra::Aggregate::source), so the evaluation of a plan never reads it.
bool holds_partial_states(const algebra::Rel& rel) {
  const auto* reduce = rel.as<algebra::Reduce>();
  return reduce && !reduce->aggregates.empty() && reduce->aggregates[0].kind == algebra::Aggregate::Kind::kPartialFold;
}

// Settles every stored step, and returns the columns that the ties in today's rows leave open.
OpenColumns settle_steps(Evaluator& evaluator) {
  OpenColumns open;
  for (const plan::Step& step : evaluator.view.plan.steps) {
    if (algebra::pick_of(*step.rel) != nullptr) {
      if (algebra::ColSet own = open_in_lookup_join(evaluator, *step.rel); !own.empty())
        open[step.rel.get()] = std::move(own);
    }
    if (!step.stored || !step.rel->selves.empty() || holds_partial_states(*step.rel)) continue;
    StepResult result = reconcile_step(evaluator, *step.rel);
    evaluator.settle(*step.rel, std::move(result.rows));
    if (!result.open.empty()) open[step.rel.get()] = std::move(result.open);
  }
  return open;
}

// The scans of views whose stored rows the plan reads, though the query may have run their queries instead. Those need
// not make the same choices.
OpenColumns bypassed_scans(const catalog::View& view) {
  OpenColumns result;
  Snapshot snapshot = pg::call(GetActiveSnapshot);
  for (const plan::Step& step : view.plan.steps) {
    const auto* scan = step.rel->as<algebra::Scan>();
    if (scan == nullptr || !read::must_bypass(scan->table->oid, snapshot)) continue;
    if (!catalog::is_deferred(scan->table->oid) && !read::refreshed_after(scan->table->oid, snapshot))
      result[step.rel.get()] = algebra::set_of(step.rel->cols);
  }
  return result;
}

// Whether two right results of a node can have values that print differently, such as 1.0 and 1.00, or float sums.
bool may_print_differently(const catalog::View& view, const algebra::RelPtr& root) {
  const algebra::Rels nodes = algebra::bottom_up(root);
  return std::any_of(nodes.begin(), nodes.end(), [&](const algebra::RelPtr& rel) {
    const bool chooses = rel->as<algebra::Reduce>() || rel->as<algebra::Window>() || rel->as<algebra::Fixpoint>() ||
                         rel->as<algebra::Recompute>();
    return chooses && std::any_of(rel->cols.begin(), rel->cols.end(),
                                  [&](algebra::Col col) { return !Tolerance(view, col).codec().exact(); });
  });
}

// The aggregates whose text has the same characters in every order of their input.
algebra::ColSet lists_of(const catalog::View& view) {
  algebra::ColSet result;
  for (const plan::Step& step : view.plan.steps) {
    if (!step.rel->as<algebra::Reduce>() || may_print_differently(view, step.rel->inputs[0])) continue;
    for (const AggregateCall& call : order_sensitive_aggregates(view, *step.rel)) {
      if (call.keeps_characters) result.insert(step.rel->cols[call.column]);
    }
  }
  return result;
}

// Whether the view and its query differ in something that no open order can reach.
bool differs_where_fixed(const catalog::View& view, const FixedColumns& fixed, const rows::Rows& difference) {
  const std::vector<rows::Column>& all = difference.shape().columns();
  std::vector<rows::Column> columns;
  std::vector<Tolerance> tolerances;
  for (const size_t column : fixed.values) {
    columns.push_back(all[column]);
    tolerances.emplace_back(view, view.plan.root->cols[column]);
  }
  columns.insert(columns.end(), fixed.characters.size(), {INT8OID});
  tolerances.insert(tolerances.end(), fixed.characters.size(), Tolerance(view, *algebra::bigint()));

  const rows::Delta projected = std::make_shared<rows::Rows>(rows::make_shape(columns));
  rows::RowBuffer narrow(columns.size());
  difference.for_each([&](rows::Row row, int64 weight) {
    size_t next = 0;
    for (const size_t column : fixed.values) narrow.set(next++, row[column]);
    for (const size_t column : fixed.characters) {
      const uint64 hash = row.nulls[column] ? 0 : hash_of_characters(text_of(all[column].type, row.values[column]));
      narrow.set(next++, {UInt64GetDatum(hash), row.nulls[column]});
    }
    projected->put(narrow, weight);
  });
  return cancel_alike(tolerances, projected) != nullptr;
}

struct Findings {
  bool open = false;                  // whether any order is open
  std::optional<FixedColumns> fixed;  // see fixed_columns()
  rows::Delta expected;  // the right result nearest to the view's, with the weight -1; null if it cannot be had
};

// Call it as the view's owner.
Findings examine_plan(catalog::View& view, Contents contents, const rows::ShapePtr& shape) {
  const OpenColumns bypassed = contents == Contents::kStored ? bypassed_scans(view) : OpenColumns();
  OpenColumns open = possibly_open(view);
  const bool has_stores = view.stores && !view.why_unmaintainable;
  if ((open.empty() && bypassed.empty()) || (contents == Contents::kStored && !has_stores)) return {};

  Findings findings;
  // A plan's queries read the stored rows of the views beneath, which lack the pending writes too.
  if (has_stores && (contents == Contents::kStored || (contents == Contents::kPendingWrites && view.depth == 0))) {
    const bool shows_choices =
        contents == Contents::kStored && read::lock_backing_tables(view, pg::call(GetActiveSnapshot));
    Evaluator evaluator(view, shows_choices ? &operators::Program::of(view).queries : nullptr);
    open = settle_steps(evaluator);
    open.insert(bypassed.begin(), bypassed.end());
    if (shows_choices && !open.empty()) {
      findings.expected = std::make_shared<rows::Rows>(shape);
      evaluator.run(evaluator.query(*view.plan.root), shape, [&](rows::Row row) { findings.expected->put(row, -1); });
    }
  }
  findings.open = !open.empty();
  if (findings.open) findings.fixed = fixed_columns(view.plan, OwnKeys(view), open, lists_of(view));
  return findings;
}

}  // namespace

Verdict without_open_order(catalog::View& view, Contents contents, const rows::Delta& difference) {
  Findings findings;
  maintain::with_redacted_errors(view, "verify", [&] {
    const pg::TransientLocks locks;
    const maintain::AsOwner owner(view);
    findings = examine_plan(view, contents, difference->shape_ptr());
  });
  if (!findings.open) return {difference};

  if (findings.expected) {
    read::run_as_owner(view, read::From::kStoredRows, {}, pg::call(GetActiveSnapshot), [&](TupleTableSlot* slot) {
      findings.expected->put({slot->tts_values, slot->tts_isnull}, 1);
    });
    if (rows::Delta wrong = cancel_alike(tolerances_of(view, view.plan.root->cols), findings.expected)) return {wrong};
  }
  if (findings.fixed && differs_where_fixed(view, *findings.fixed, *difference)) return {difference};
  return {nullptr, findings.expected != nullptr};
}

}  // namespace ivm::verify
