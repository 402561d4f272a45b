#include "operators/program.hpp"

#include "catalog/stand_ins.hpp"
#include "monitor/progress.hpp"
#include "operators/key_locks.hpp"
#include "pg/compat.hpp"
#include "store/bag.hpp"

namespace ivm::operators {

namespace {

std::map<int, std::string> backing_table_names(const catalog::View& view) {
  if (view.oid == InvalidOid) return catalog::backing_table_stand_ins(view.plan);  // for ivm.assess
  std::map<int, std::string> names;
  for (const auto& [step, store] : view.stores.value().backing_tables) names[step] = pg::relation_sql(store.table);
  return names;
}

}  // namespace

Program& Program::of(catalog::View& view) {
  if (!view.program) view.program = std::make_shared<Program>(view);
  Program& program = *static_cast<Program*>(view.program.get());
  // The tables may have other indexes and statistics.
  if (std::exchange(program.checked_, view.checked) != view.checked) {
    program.sources = {};
    program.outgrowth.forget();
  }
  return program;
}

Program::Program(const catalog::View& own)
    : view(own), queries(own.plan, backing_table_names(own)), rows_(shape_of(own.plan.root->cols)) {
  for (int position = 0; position < static_cast<int>(view.plan.steps.size()); ++position) {
    const plan::Step& step = view.plan.steps[position];
    operators_.push_back(make_operator(*this, position));
    key_locks_.push_back(std::make_unique<KeyLocks>(*this, position));
    if (const auto* scan = step.rel->as<algebra::Scan>()) {
      rows::Layout wanted{{scan->table->oid, scan->table->only}, {}, shape_of(step.rel->cols)};
      for (const algebra::Scan::Attribute& attribute : scan->attributes) wanted.attributes.push_back(attribute.number);
      scans_.emplace_back(position, std::move(wanted));
    }
  }
}

Program::~Program() = default;

rows::ShapePtr Program::shape_of(const algebra::Cols& cols) const {
  return rows::make_shape(rows::columns_of(view.plan.columns, cols));
}

std::optional<std::vector<rows::Delta>> Program::gather(
    pg::Callback<std::optional<rows::Delta>(const rows::Layout&)> changes) const {
  std::vector<rows::Delta> deltas(view.plan.steps.size());
  for (const auto& [position, wanted] : scans_) {
    std::optional<rows::Delta> rows = changes(wanted);
    if (!rows) return std::nullopt;
    deltas[position] = std::move(*rows);
  }
  return deltas;
}

rows::Delta Program::evaluate(Run& run, int position, const std::vector<rows::Delta>& deltas) {
  const plan::Step& step = view.plan.steps[position];
  const auto changed = [&](int input) { return input != plan::kConstant && deltas[input]; };
  if (position == view.plan.clock) return run.tick ? operators_[position]->apply(run, {}) : nullptr;
  // A recursion also reads the inputs of the steps inside it.
  if (!step.rel->as<algebra::Fixpoint>() && std::ranges::none_of(step.inputs, changed) && !settles(run, position))
    return nullptr;
  std::vector<rows::Delta> inputs;
  inputs.reserve(step.inputs.size() + 1);
  for (const int input : step.inputs) inputs.push_back(changed(input) ? deltas[input] : nullptr);
  return operators_[position]->apply(run, inputs);
}

// The key may not have been unique in three cases. A deferred view's log may hold rows from before the key was added. A
// reader's old snapshot may show a deleted row beside the one with the same key that this transaction has inserted. And
// although no other transaction can add a key while this one writes the table, this one may have added it, or may have
// dropped a child table that had duplicates.
bool Program::key_was_enforced(const Run& run, Oid table) const {
  if (view.deferred || run.access == Access::kReadOnly) return false;
  const pg::Table relation(table, AccessShareLock);
  const Oid oid = pg::call(pg::primary_key_index, static_cast<Relation>(relation));
  if (oid == InvalidOid || relation->rd_rel->relkind != RELKIND_RELATION || relation->rd_rel->relhassubclass)
    return false;
  const auto is_older = [](Oid own) { return !TransactionIdIsCurrentTransactionId(pg::class_row(own).value().xmin); };
  return is_older(table) && is_older(oid);
}

void Program::take_key_locks(Run& run, int position, query::Arguments inputs) {
  if (run.access == Access::kReadOnly) return;
  // A deferred view needs no key locks: only the transaction that has locked its position in the log maintains it.
  if (!view.deferred) key_locks_[position]->take(run, inputs);
  pg::LatestSnapshot::advance();
}

// Nobody else is maintaining the view, so the latest snapshot shows exactly the changes that its stored rows have had,
// and this run's.
rows::Delta Program::compute_anew(Run& run, int position) {
  const auto build_again = [&] {
    store::delete_all_rows(view.stores.value().backing_tables.at(position));
    pg::LatestSnapshot::advance();
    operators_[position]->build(run);
  };
  // The view is then replaced with the new groups, which needs no delta.
  if (view.plan.shows_groups_of(position)) return build_again(), nullptr;
  const algebra::Rel& rel = *view.plan.steps[position].rel;
  query::Statement stored(view, queries.contents(rel, rel.cols), shape_of(rel.cols), position);
  const rows::Delta difference = stored.no_rows();
  const auto read = [&](int64 weight) {
    pg::LatestSnapshot::advance();
    stored.run(run.queries, {}, [&](rows::Row row, int64 /*weight*/) { difference->put(row, weight); });
  };
  read(-1);
  build_again();
  read(1);
  ++run.tally[monitor::kRecomputedSteps];
  return rows::net(rows::or_null(difference));
}

void Program::replace_view(Run& run, rows::Consumer observe) {
  store::BagChange change(view.stores.value().rows, rows_);
  for_each_row(run, [&](rows::Row row, int64 weight) { change.add(row, weight); });
  change.replace(observe);
}

void Program::apply(Run& run, rows::Consumer observe) {
  std::vector<rows::Delta>& deltas = run.deltas;
  std::set<int> unknown;  // the steps that have changed, and have no delta
  const auto is_unknown = [&](int input) { return unknown.contains(input); };
  for (int position = 0; position < static_cast<int>(deltas.size()); ++position) {
    if (!operators_[position]) {
      run.tally[monitor::kRowsIn] += deltas[position] ? deltas[position]->size() : 0;
    } else if (view.plan.steps[position].recursion < 0) {
      const TimestampTz start = run.profile.now();
      const plan::Step& step = view.plan.steps[position];
      run.gave_up = std::ranges::any_of(step.inputs, is_unknown);
      if (!run.gave_up) deltas[position] = evaluate(run, position, deltas);
      if (run.gave_up && step.stored) deltas[position] = compute_anew(run, position);
      if (run.gave_up && (!step.stored || view.plan.shows_groups_of(position))) unknown.insert(position);
      run.profile.add_step(position, start, deltas[position].get());
      // The groups that were written before the damage showed are in the view already, and must be reported.
      if (run.damage && !(view.plan.shown_groups && position >= view.plan.shown_groups->step)) return;
    }
  }
  const bool anew = is_unknown(static_cast<int>(deltas.size()) - 1);
  if (!anew && (deltas.empty() || !deltas.back())) return;
  const TimestampTz start = run.profile.now();
  if (anew) {
    pg::LatestSnapshot::advance();
    replace_view(run, observe);
    ++run.tally[monitor::kRecomputedSteps];
  } else if (view.plan.shown_groups || run.hid_settling) {
    if (const rows::Delta change = run.hid_settling ? rows::net(deltas.back()) : deltas.back())
      change->for_each(observe);
  } else {
    store::BagChange change(view.stores.value().rows, rows_);
    deltas.back()->for_each([&](rows::Row row, int64 weight) { change.add(row, weight); });
    change.apply(run.damage, observe);
  }
  run.profile.add_step(monitor::Profile::kWritingTheView, start);
}

query::Statement Program::all_rows() const {
  return {view, queries.contents(*view.plan.root, view.plan.root->cols), rows_};
}

// All the rows that the view should have, once its steps have been built.
void Program::for_each_row(Run& run, rows::Consumer consume) const {
  view.plan.shown_groups ? run.shown_rows->for_each(consume) : all_rows().run(run.queries, {}, consume);
}

void Program::build(Run& run, Contents contents, rows::Consumer observe) {
  const catalog::Stores& stores = view.stores.value();
  monitor::BuildProgress progress(view.twin_of != InvalidOid ? view.twin_of : view.oid,
                                  stores.backing_tables.size() + 1);
  for (const auto& [position, store] : stores.backing_tables) {
    const TimestampTz start = run.profile.now();
    progress.next_step();
    operators_[position]->build(run);
    pg::LatestSnapshot::advance();
    if (!view.plan.steps[position].indexes.empty() &&
        pg::call(ConditionalLockRelationOid, store.table, ShareUpdateExclusiveLock))
      pg::call(pg::analyze_table, store.table);
    run.profile.add_step(position, start);
  }
  pg::LatestSnapshot::advance();
  const TimestampTz start = run.profile.now();
  progress.next_step();
  if (contents == Contents::kEmpty) {
    store::load_bag(stores.rows, *rows_, [&](rows::Consumer load) { for_each_row(run, load); });
  } else {
    replace_view(run, observe);
  }
  run.profile.add_step(monitor::Profile::kWritingTheView, start);
}

void Program::validate() {
  try {
    all_rows().validate({});
    for (const auto& step : operators_) {
      if (step) step->validate();
    }
  } catch (const pg::Error& error) {
    const int code = error.data->sqlerrcode, category = ERRCODE_TO_CATEGORY(code);
    if (code == ERRCODE_INSUFFICIENT_PRIVILEGE ||
        (category != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION && category != ERRCODE_PROGRAM_LIMIT_EXCEEDED &&
         category != ERRCODE_FEATURE_NOT_SUPPORTED && category != ERRCODE_INTERNAL_ERROR)) {
      throw;
    }
    algebra::Unsupported refusal(
        std::string("this query, because the server rejects the SQL that would maintain it: ") + error.data->message,
        "Take the construct that this message names out of the query, and use it in a plain view on top.");
    // The server has raised an error, so the name must not be looked up in the catalogs.
    refusal.view = "\"" + view.name + "\"";
    throw algebra::Unsupported(refusal);
  }
}

}  // namespace ivm::operators
