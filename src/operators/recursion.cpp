// The code that both kinds of recursion share, and the operator for UNION ALL, which works by counting.
//
// Equation: R(0) = base and R(n + 1) = step(R(n)), so d(R(n + 1)) = the seeds of rank n + 1, plus new step(d(R(n))).
// State: each row of R, with the iteration n that produced it as its rank.
// Cost: one run of the step's delta queries for each iteration that changes, over that iteration's changed rows.
#include "operators/recursion.hpp"

#include "pg/config.hpp"
#include "query/probe_cache.hpp"
#include "store/bag.hpp"

namespace ivm::operators {

namespace {

rows::ShapePtr with_rank(const rows::Shape& shape) {
  std::vector<rows::Column> columns = shape.columns();
  columns.push_back({INT8OID});
  return rows::make_shape(std::move(columns));
}

auto adding_to(rows::Rows& rows) {
  return [&rows](rows::Row row, int64 weight) { rows.put(row, weight); };
}

[[noreturn]] void raise_over_limit(const std::string& what, const char* setting, int limit) {
  pg::raise(
      ERRCODE_PROGRAM_LIMIT_EXCEEDED,
      "the recursion " + what + " than " + setting + " (" + std::to_string(limit) + ") allows",
      std::string("The data may have a cycle. Stop at cycles with UNION or a CYCLE clause, or raise ") + setting + ".");
}

// The rank is the iteration, so the change to each iteration is the difference between two real results. Maintenance
// therefore ends whenever both the old and the new query do, even if old and new rows together form a cycle.
class Counting : public Recursion {
 public:
  using Recursion::Recursion;

 private:
  void propagate(Run& run, const rows::Delta& seeds, rows::Rows* out) override {
    rows::Sorter waiting(*ranked_);
    seeds->for_each([&](rows::Row row, int64 weight) { waiting.put(DatumGetInt64(row.values[width_]), row, weight); });
    const rows::Delta all = make_rows();
    rows::Delta level;
    for (int64 rank = 0; level || waiting.next_key(); ++rank) {
      if (!level) {
        rank = waiting.next_key().value();
        level = make_rows();
      }
      if (waiting.next_key() == rank) waiting.take([&](rows::Row row, int64 weight) { level->put(row, weight); });
      level = rows::net(level);
      if (!level) continue;
      level->for_each([&](rows::Row row, int64 weight) {
        if (weight > 0) {
          check_depth(rank);
          count_rows(weight);
          run.tally[monitor::kInserted] += out != nullptr ? weight : 0;
        }
        all->put(row, weight);
        if (out != nullptr) out->put(row, weight);
      });
      const rows::Delta next = make_rows();
      derive(run, level, adding_to(*next));
      level = rows::or_null(next);
    }
    if (out == nullptr) return store::load_bag(store(), *ranked_, [&](rows::Consumer load) { all->for_each(load); });
    store::BagChange change(store(), ranked_);
    all->for_each([&](rows::Row row, int64 weight) { change.add(row, weight); });
    change.apply(run.damage, [](rows::Row, int64) {});
  }
};

}  // namespace

Recursion::Recursion(Program& program, int position)
    : Operator(program, position), width_(shape_->width()), ranked_(with_rank(*shape_)) {
  for (int inner = 0; inner < position; ++inner) {
    const plan::Step& step = program.view.plan.steps[inner];
    if (step.recursion != position) continue;
    if (step.rel->as<algebra::Self>()) {
      self_ = inner;
    } else {
      inner_.push_back(inner);
    }
  }
}

void Recursion::check_depth(int64 depth) {
  if (depth > pg::config().max_recursion_depth)
    raise_over_limit("goes deeper", "ivm.max_recursion_depth", pg::config().max_recursion_depth);
}

void Recursion::count_rows(int64 rows) {
  rows_ += rows;
  if (rows_ > pg::config().max_recursion_rows)
    raise_over_limit("adds more rows", "ivm.max_recursion_rows", pg::config().max_recursion_rows);
}

void Recursion::as_derivations(size_t input, const rows::Delta& delta, rows::Consumer consume) const {
  if (!delta) return;
  std::vector<size_t> columns;
  for (const algebra::Col col : rel_.as<algebra::Fixpoint>()->sources[input])
    columns.push_back(algebra::position(rel_.inputs[input]->cols, col));
  rows::RowBuffer derived(width_ + 1);
  delta->for_each([&](rows::Row row, int64 weight) {
    for (size_t i = 0; i < width_; ++i) derived.set(i, row[columns[i]]);
    derived.set(width_, input == 0 ? 0 : DatumGetInt64(row.values[columns[width_]]) + 1);
    consume(derived, weight);
  });
}

void Recursion::run_step(Run& run, std::vector<rows::Delta>& deltas, rows::Consumer consume) {
  for (const int inner : inner_) deltas[inner] = program_.evaluate(run, inner, deltas);
  as_derivations(1, deltas[step_.inputs[1]], consume);
}

void Recursion::derive(Run& run, const rows::Delta& rows, rows::Consumer consume) {
  std::vector<rows::Delta> deltas(position_);
  deltas[self_] = rows;
  run_step(run, deltas, consume);
}

// Every round probes the same tables, mostly for the same few keys, and the step's key lock keeps other writers'
// changes out meanwhile. So one probe cache serves all rounds. That makes probing pay for larger deltas than usual,
// which is why the threshold for a batch is raised.
void Recursion::start(Run& run, const rows::Delta& seeds, rows::Rows* out) {
  constexpr int kFactor = 16;
  const query::ProbeCache cache;
  int& batch_rows = run.queries.batch_rows;
  const pg::Override<int> probing(batch_rows, std::min(batch_rows, INT_MAX / kFactor) * kFactor);
  rows_ = 0;
  propagate(run, seeds, out);
}

rows::Delta Recursion::apply(Run& run, std::span<rows::Delta> inputs) {
  std::vector<rows::Delta> deltas = run.deltas;
  bool changed = inputs[0] != nullptr;
  for (const int inner : inner_) {
    for (const int input : program_.view.plan.steps[inner].inputs) {
      if (input != plan::kConstant && (deltas[input] = rows::net(deltas[input]))) changed = true;
    }
  }
  if (!changed) return nullptr;
  program_.take_key_locks(run, position_, {});
  const rows::Delta seeds = make_rows();
  run_step(run, deltas, adding_to(*seeds));
  as_derivations(0, inputs[0], adding_to(*seeds));
  const rows::Delta netted = rows::net(rows::or_null(seeds));
  if (!netted) return nullptr;
  const rows::Delta out = std::make_shared<rows::Rows>(shape_);
  start(run, netted, out.get());
  return rows::net(rows::or_null(out));
}

void Recursion::build(Run& run) {
  const algebra::Rel& base = *rel_.inputs[0];
  const rows::Delta seeds = make_rows();
  as_derivations(
      0, statement(program_.queries.contents(base, base.cols), program_.shape_of(base.cols)).collect(run.queries, {}),
      adding_to(*seeds));
  start(run, seeds, nullptr);
}

std::unique_ptr<Operator> make_counting_recursion(Program& program, int position) {
  return std::make_unique<Counting>(program, position);
}

}  // namespace ivm::operators
