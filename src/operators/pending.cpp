// The members of Program that run it for a read. They write nothing, and keep what they compute as overlays.
#include "operators/program.hpp"
#include "optimize/clock.hpp"

namespace ivm::operators {
namespace {

// Whether a query may read a stored step's rows while a pending delta is computed. A Reduce finds its own by other
// means.
bool needs_overlay(const plan::Plan& plan, int position) {
  const auto reads = [](const plan::Step& step) {
    return plan::traits_of(step.strategy).reads != plan::Reads::kNothing;
  };
  return !plan.steps[position].rel->as<algebra::Reduce>() ||
         std::any_of(plan.steps.begin() + position + 1, plan.steps.end(), reads);
}

// Whether queries cannot see a store with its pending rows. `delta` is what this run has added to those.
bool lacks_overlay(const query::Overlays& overlays, Oid table, const rows::Delta& delta) {
  const auto pending = overlays.find(table);
  return pending != overlays.end() &&
         (!query::can_overlay(*pending->second) || (delta && delta->size() > query::kFewPendingRows));
}

// The partition key of a Window, in rows that have these columns.
query::PendingRows::Key partition_key(const algebra::Rel& window, const algebra::Cols& cols) {
  query::PendingRows::Key key;
  for (const algebra::Key& own : plan::keys_of(window)) {
    if (!own.dependent) key.push_back({algebra::position(cols, own.col)});
  }
  return key;
}

// Adds the pending rows of some partitions to `out`, with their weights multiplied by `sign`.
void add_partitions(const query::PendingRows& pending, const query::PendingRows::Key& key,
                    const std::set<uint32>& hashes, int64 sign, rows::Rows& out) {
  for (const uint32 hash : hashes) {
    for (const query::PendingRows::Entry* entry : pending.with_hash(key, hash))
      out.put(entry->row, sign * entry->weight);
  }
}

}  // namespace

// A Window reads its stored rows without an overlay. So for each changed partition it starts from those again, with all
// the changes to its input, and what earlier reads have made of them is taken back.
std::optional<rows::Delta> Program::pending_delta_of_window(Run& run, int position, const rows::Rows& input) {
  const algebra::Rel& rel = *view.plan.steps[position].rel;
  const Oid table = view.stores.value().backing_tables.at(position).table;
  query::add_overlay(run.earlier->window_inputs, table, input);
  const query::PendingRows& all = *run.earlier->window_inputs.at(table);
  if (!all.is_whole()) return std::nullopt;
  const query::PendingRows::Key key = partition_key(rel, rel.inputs[0]->cols);
  std::set<uint32> hashes;
  input.for_each([&](rows::Row row, int64 /*weight*/) { hashes.insert(all.hash_of(key, row).value()); });
  rows::Delta changed = std::make_shared<rows::Rows>(all.shape());
  add_partitions(all, key, hashes, 1, *changed);
  if (changed->size() > query::kFewPendingRows) return std::nullopt;
  std::optional<rows::Delta> whole =
      changed->size() > 0 ? operators_[position]->pending_delta(run, {&changed, 1}, {false}) : rows::Delta();
  const auto earlier = run.queries.overlays.find(table);
  if (!whole || earlier == run.queries.overlays.end()) return whole;
  const rows::Delta result = std::make_shared<rows::Rows>(earlier->second->shape());
  if (*whole) (*whole)->for_each([&](rows::Row row, int64 weight) { result->put(row, weight); });
  add_partitions(*earlier->second, partition_key(rel, rel.cols), hashes, -1, *result);
  return rows::or_null(result);
}

// Returns false if the step cannot compute its pending delta. `outdated` marks the steps whose rows a query would read
// from a store that lacks its delta.
bool Program::add_pending_delta(Run& run, int position, std::vector<bool>& outdated) {
  const plan::Step& step = view.plan.steps[position];
  query::Overlays& overlays = run.queries.overlays;
  if (const auto* scan = step.rel->as<algebra::Scan>()) {
    outdated[position] = lacks_overlay(overlays, scan->table->oid, run.deltas[position]);
    return true;
  }
  std::vector<rows::Delta> inputs;
  std::vector<bool> behind;
  for (const int input : step.inputs) {
    inputs.push_back(input != plan::kConstant ? run.deltas[input] : nullptr);
    behind.push_back(input != plan::kConstant && outdated[input]);
  }
  const bool ticks = position == view.plan.clock && run.tick;
  // Queries take the clock's values from the context, and not from its table.
  const bool overlaid = step.stored && !ticks && needs_overlay(view.plan, position);
  rows::Delta& delta = run.deltas[position];
  if (ticks || settles(run, position) || std::ranges::count(inputs, nullptr) < std::ssize(inputs)) {
    if (step.recursion >= 0) return false;
    const std::optional<rows::Delta> own = run.earlier != nullptr && step.strategy == plan::Strategy::kSweepWindow
                                               ? pending_delta_of_window(run, position, *inputs[0])
                                               : operators_[position]->pending_delta(run, inputs, behind);
    if (!own) return false;
    // Netting the clock's aliases spares the steps above, which may be unable to compute even an empty delta.
    delta = overlaid || optimize::is_clock_alias(*step.rel) ? rows::net(*own) : *own;
  }
  if (!overlaid) {
    outdated[position] = !step.stored && std::ranges::count(behind, true) > 0;
    return true;
  }
  const Oid table = view.stores.value().backing_tables.at(position).table;
  if (delta) query::add_overlay(overlays, table, *delta);
  outdated[position] = lacks_overlay(overlays, table, delta);
  return true;
}

std::optional<rows::Delta> Program::pending_delta(Run& run) {
  std::vector<bool> outdated(run.deltas.size());
  for (int position = 0; position < std::ssize(run.deltas); ++position) {
    if (!add_pending_delta(run, position, outdated)) return std::nullopt;
  }
  return run.deltas.empty() ? nullptr : rows::net(run.deltas.back());
}

ClockLag Program::clock_lag(Run& run, ClockLag::Detail detail) {
  const std::vector<plan::Step>& steps = view.plan.steps;
  std::vector<bool> outdated(steps.size());
  add_pending_delta(run, view.plan.clock, outdated);
  ClockLag lag{.moment = run.stored_moment, .moved = run.deltas[view.plan.clock] != nullptr};
  if (!lag.moved || detail == ClockLag::Detail::kValues) return lag;
  const auto is_clock = [](const algebra::RelPtr& rel) { return optimize::is_clock_alias(*rel); };
  lag.rows = 0;
  for (int position = 0; position < std::ssize(steps); ++position) {
    const bool reads_clock = std::ranges::any_of(steps[position].rel->inputs, is_clock);
    if (!reads_clock && !is_clock(steps[position].rel)) continue;
    if (!add_pending_delta(run, position, outdated)) return {.moment = lag.moment, .moved = true};
    rows::Delta& delta = run.deltas[position] = rows::net(run.deltas[position]);
    if (reads_clock && delta) *lag.rows += std::exchange(delta, nullptr)->size();
  }
  return lag;
}

}  // namespace ivm::operators
