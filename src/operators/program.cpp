#include "operators/program.hpp"

#include "monitor/progress.hpp"
#include "operators/key_locks.hpp"
#include "pg/compat.hpp"
#include "pg/config.hpp"
#include "plan/layout.hpp"
#include "store/bag.hpp"
#include "store/damage.hpp"

extern "C" {
#include "optimizer/plancat.h"
}

namespace ivm::operators {

namespace {

double estimated_rows(Oid table) {
  BlockNumber pages = 0;
  double rows = 0, visible = 0;
  pg::call(estimate_rel_size, static_cast<Relation>(pg::Table(table, AccessShareLock)), nullptr, &pages, &rows,
           &visible);
  return pages > 0 ? rows : 0;
}

// It goes to the server log alone: a writer may have no right to know how many rows its change has joined.
void trace(const catalog::View& view, int position, const rows::Delta& delta, TimestampTz start) {
  pg::call([&] {
    elog(LOG_SERVER_ONLY, "ivm: view \"%s\", step %d: " INT64_FORMAT " rows in %.3f ms", view.name.c_str(), position,
         delta ? delta->size() : 0, static_cast<double>(GetCurrentTimestamp() - start) / 1000);
  });
}

std::map<int, std::string> backing_table_names(const catalog::View& view) {
  std::map<int, std::string> names;
  for (const auto& [step, store] : view.stores.value().backing_tables) names[step] = pg::relation_sql(store.table);
  return names;
}

std::unique_ptr<Operator> make_operator(Program& program, int position) {
  using plan::Strategy;
  switch (program.view.plan.steps[position].strategy) {
    case Strategy::kCapture:
    case Strategy::kFeedback:
      return nullptr;
    case Strategy::kFilter:
    case Strategy::kExpand:
    case Strategy::kRepeat:
    case Strategy::kConcatenate:
    case Strategy::kJoin:
    case Strategy::kOuterJoin:
      return make_stateless(program, position);
    case Strategy::kAccumulate:
    case Strategy::kAccumulateExtremes:
    case Strategy::kRecomputeGroups:
      return make_reduce(program, position);
    case Strategy::kRecomputePartitions:
    case Strategy::kRecomputeFirstRows:
    case Strategy::kRecomputeAll:
      return make_rescope(program, position);
    case Strategy::kRecursionByCounting:
      return make_counting_recursion(program, position);
    case Strategy::kRecursionByDRed:
      return make_dred(program, position);
  }
  throw std::logic_error("a strategy has no operator");
}

}  // namespace

Operator::Operator(Program& program, int position)
    : program_(program),
      position_(position),
      step_(program.view.plan.steps[position]),
      rel_(*step_.rel),
      shape_(program.shape_of(rel_.cols)) {}

const catalog::Store& Operator::store() const { return program_.view.stores.value().backing_tables.at(position_); }

query::Statement Operator::statement(std::string sql, rows::ShapePtr result) const {
  return {program_.view, std::move(sql), std::move(result)};
}

rows::ShapePtr Operator::stored_shape() const {
  std::vector<rows::Column> columns;
  for (const plan::Field& field : plan::fields_of(program_.view.plan, step_))
    columns.push_back({field.type->oid, field.type->typmod, field.type->collation});
  return rows::make_shape(std::move(columns));
}

Program& Program::of(catalog::View& view) {
  if (!view.program) view.program = std::make_shared<Program>(view);
  return *static_cast<Program*>(view.program.get());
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

std::optional<std::vector<rows::Delta>> Program::captured() const {
  return gather([&](const rows::Layout& wanted) { return capture::changes_for(view.oid, wanted); });
}

// Either way costs about the same for each row that it reads. The tables' sizes include the row versions that the
// change has just replaced, so rewriting everything comes to a share of 1.
bool Program::cheaper_to_rebuild(const std::vector<rows::Delta>& deltas) const {
  constexpr double kFixedCost = 15'000;  // of a rebuild and its lock, in rows
  double changed = 0, all = 0;
  for (const auto& [position, wanted] : scans_)
    changed += deltas[position] ? static_cast<double>(deltas[position]->size()) : 0;
  const double least = pg::config().rebuild_threshold * kFixedCost;
  // Filtering and adding up a change costs far less than reading a table does.
  if (changed >= least && !plan::reads_inputs(view.plan)) changed /= 4;
  if (pg::config().rebuild_threshold == 0 || changed < least) return false;
  for (const auto& [position, wanted] : scans_) {
    const Oid relation = wanted.source.relation;
    for (const Oid table : wanted.source.only ? std::vector{relation} : pg::with_descendants(relation)) {
      if (!pg::call(ConditionalLockRelationOid, table, AccessShareLock) || !pg::class_row(table)) return false;
      all += estimated_rows(table);
      if (changed < pg::config().rebuild_threshold * all) return false;
    }
  }
  return pg::LockSet().try_acquire(catalog::source_locks(view, view.uses.tables).value());
}

rows::Delta Program::evaluate(int position, const std::vector<rows::Delta>& deltas) {
  const plan::Step& step = view.plan.steps[position];
  const auto changed = [&](int input) { return input != plan::kConstant && deltas[input]; };
  // A recursion also reads the inputs of the steps inside it.
  if (!step.rel->as<algebra::Fixpoint>() && std::none_of(step.inputs.begin(), step.inputs.end(), changed))
    return nullptr;
  std::vector<rows::Delta> inputs;
  inputs.reserve(step.inputs.size() + 1);
  for (const int input : step.inputs) inputs.push_back(changed(input) ? deltas[input] : nullptr);
  return operators_[position]->apply(inputs);
}

std::optional<rows::Delta> Program::pending_delta(std::vector<rows::Delta> deltas) {
  const pg::Override<bool> reading(foreseeing_, true);
  std::vector<bool> outdated(deltas.size());
  for (size_t position = 0; position < deltas.size(); ++position) {
    const plan::Step& step = view.plan.steps[position];
    std::vector<rows::Delta> inputs;
    std::vector<bool> behind;
    for (const int input : step.inputs) {
      inputs.push_back(input != plan::kConstant ? deltas[input] : nullptr);
      behind.push_back(input != plan::kConstant && outdated[input]);
    }
    outdated[position] = !step.stored && std::count(behind.begin(), behind.end(), true) > 0;
    if (std::count(inputs.begin(), inputs.end(), nullptr) == std::ssize(inputs)) continue;
    std::optional<rows::Delta> own =
        step.recursion < 0 ? operators_[position]->pending_delta(inputs, behind) : std::nullopt;
    if (!own) return std::nullopt;
    deltas[position] = std::move(*own);
    if (step.stored) outdated[position] = deltas[position] != nullptr;
  }
  return deltas.empty() ? nullptr : rows::net(deltas.back());
}

// A log may go back to before the key, and an old snapshot may show a row beside our own that replaces it. Others
// cannot add a key while we are writing the table, but this transaction may have, or may have dropped a child.
bool Program::key_has_held(Oid table) const {
  if (view.deferred || foreseeing_) return false;
  const pg::Table relation(table, AccessShareLock);
  const Oid oid = pg::call(pg::primary_key_index, static_cast<Relation>(relation));
  if (oid == InvalidOid || relation->rd_rel->relkind != RELKIND_RELATION || relation->rd_rel->relhassubclass)
    return false;
  const auto is_older = [](Oid own) { return !TransactionIdIsCurrentTransactionId(pg::class_row(own).value().xmin); };
  return is_older(table) && is_older(oid);
}

void Program::take_key_locks(int position, query::Arguments inputs) {
  if (foreseeing_) return;
  if (!view.deferred) key_locks_[position]->pass(inputs);
  pg::LatestSnapshot::advance();
}

void Program::apply(std::vector<rows::Delta> deltas, rows::Consumer observe) {
  const pg::Override<const std::vector<rows::Delta>*> running(current, &deltas);
  const bool tracing = log_min_messages <= DEBUG1;
  for (int position = 0; position < static_cast<int>(deltas.size()); ++position) {
    if (!operators_[position]) {
      tally[monitor::kRowsIn] += deltas[position] ? deltas[position]->size() : 0;
    } else if (view.plan.steps[position].recursion < 0) {
      const TimestampTz start = tracing ? GetCurrentTimestamp() : 0;
      deltas[position] = evaluate(position, deltas);
      if (tracing) trace(view, position, deltas[position], start);
      if (store::is_damaged()) return;
    }
  }
  if (deltas.empty() || !deltas.back()) return;
  store::BagChange change(view.stores.value().rows, rows_);
  deltas.back()->for_each([&](rows::Row row, int64 weight) { change.add(row, weight); });
  change.apply(observe);
}

void Program::build(bool view_is_empty, rows::Consumer observe) {
  const catalog::Stores& stores = view.stores.value();
  monitor::BuildProgress progress(view.oid, stores.backing_tables.size() + 1);
  for (const auto& [position, store] : stores.backing_tables) {
    progress.next_step();
    operators_[position]->build();
    pg::LatestSnapshot::advance();
    if (!view.plan.steps[position].indexes.empty() &&
        pg::call(ConditionalLockRelationOid, store.table, ShareUpdateExclusiveLock))
      pg::call(pg::analyze_table, store.table);
  }
  pg::LatestSnapshot::advance();
  progress.next_step();
  query::Statement fresh(view, queries.contents(*view.plan.root, view.plan.root->cols), rows_);
  if (view_is_empty) return store::load_bag(stores.rows, *rows_, [&](rows::Consumer load) { fresh.run({}, load); });

  store::BagChange change(stores.rows, rows_);
  fresh.run({}, [&](rows::Row row, int64 weight) { change.add(row, weight); });
  change.replace(observe);
}

void Program::validate() {
  try {
    query::Statement(view, queries.contents(*view.plan.root, view.plan.root->cols), rows_).validate({});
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
    throw algebra::Unsupported(
        std::string("this query, because a delta query for it is rejected: ") + error.data->message,
        "Move the construct that this names into a plain view over the incremental one.");
  }
}

}  // namespace ivm::operators
