#include "verify/open_order.hpp"

#include "maintain/as_owner.hpp"
#include "maintain/errors.hpp"
#include "operators/program.hpp"
#include "pg/session.hpp"
#include "read/definition.hpp"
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

// Settles every stored step, and returns the columns that the ties in today's rows leave open.
OpenColumns settle_steps(Evaluator& evaluator) {
  OpenColumns open;
  for (const plan::Step& step : evaluator.view.plan.steps) {
    if (!step.stored || !step.rel->selves.empty()) continue;
    StepResult result = reconcile_step(evaluator, *step.rel);
    evaluator.settle(*step.rel, std::move(result.rows));
    if (!result.open.empty()) open[step.rel.get()] = std::move(result.open);
  }
  return open;
}

// Returns whether they have the rows that the snapshot should see. A rebuild empties them without regard to snapshots.
bool lock_backing_tables(const catalog::Stores& stores) {
  return std::all_of(stores.backing_tables.begin(), stores.backing_tables.end(), [](const auto& entry) {
    pg::call(LockRelationOid, entry.second.table, AccessShareLock);
    const auto row = pg::class_row(entry.second.table);
    return row && !row->written_after(pg::call(GetActiveSnapshot));
  });
}

// Whether the plan sorts by keys that the query does not name, such as the primary key of rows that are expanded by
// unnest(). The plan then has no ties where the server may still choose another order.
bool inherits_order(const catalog::View& view) { return view.uses.corrections.contains("inherited order"); }

// Whether the view and its query differ in something that no open order can reach.
bool differs_where_fixed(const catalog::View& view, const OpenColumns& open, const rows::Rows& difference) {
  const std::optional<std::vector<size_t>> fixed = fixed_columns(view.plan, open);
  if (!fixed) return false;
  algebra::Cols cols;
  for (const size_t column : *fixed) cols.push_back(view.plan.root->cols[column]);
  const rows::Delta projected =
      std::make_shared<rows::Rows>(rows::make_shape(rows::columns_of(view.plan.columns, cols)));
  rows::RowBuffer narrow(cols.size());
  difference.for_each([&](rows::Row row, int64 weight) {
    for (size_t i = 0; i < cols.size(); ++i) narrow.set(i, row[(*fixed)[i]]);
    projected->put(narrow, weight);
  });
  return cancel_alike(view, cols, projected) != nullptr;
}

struct Findings {
  OpenColumns open;
  rows::Delta expected;  // the right result nearest to the view's, with the weight -1; null if it cannot be had
};

// Call it as the view's owner.
Findings examine_plan(catalog::View& view, Contents contents, const rows::ShapePtr& shape) {
  Findings findings{possibly_open(view), nullptr};
  // A plan's queries read the stored rows of the views beneath, which lack the pending writes too.
  const bool can_evaluate = contents == Contents::kStored || (contents == Contents::kPendingWrites && view.depth == 0);
  if (findings.open.empty() || !can_evaluate) return findings;
  if (!view.stores || view.why_unmaintainable) return contents == Contents::kStored ? Findings() : findings;

  const bool shows_choices = contents == Contents::kStored && lock_backing_tables(*view.stores);
  Evaluator evaluator(view, shows_choices ? &operators::Program::of(view).queries : nullptr);
  OpenColumns open = settle_steps(evaluator);
  if (!inherits_order(view)) findings.open = std::move(open);
  if (shows_choices && !findings.open.empty()) {
    findings.expected = std::make_shared<rows::Rows>(shape);
    evaluator.run(evaluator.query(*view.plan.root), shape, [&](rows::Row row) { findings.expected->put(row, -1); });
  }
  return findings;
}

}  // namespace

rows::Delta without_open_order(catalog::View& view, Contents contents, const rows::Delta& difference) {
  Findings findings;
  maintain::with_redacted_errors(view, "verify", [&] {
    const pg::TransientLocks locks;
    const maintain::AsOwner owner(view);
    findings = examine_plan(view, contents, difference->shape_ptr());
  });
  if (findings.open.empty()) return difference;

  if (findings.expected) {
    read::run_as_owner(view, read::From::kStoredRows, {}, pg::call(GetActiveSnapshot), [&](TupleTableSlot* slot) {
      findings.expected->put({slot->tts_values, slot->tts_isnull}, 1);
    });
    if (rows::Delta wrong = cancel_alike(view, view.plan.root->cols, findings.expected)) return wrong;
  }
  return differs_where_fixed(view, findings.open, *difference) ? difference : nullptr;
}

}  // namespace ivm::verify
