// How a step turns the changes of its inputs into its own.
//
// The planner chooses a strategy once, and stores it in the step. Everything that depends on the choice switches over
// it without a default, so the compiler lists the places that a new strategy must be added to.
#pragma once

#include "algebra/rel.hpp"

namespace ivm::plan {

enum class Strategy {
  kCapture,              // Scan: the change is what was written to the table
  kTick,                 // Clock: the change is from the stored values to those of another moment
  kFeedback,             // Self: the change is what the recursion's last round found
  kFilter,               // Block with one input: filter and project the changed rows
  kExpand,               // Apply: evaluate a table-free subquery for each changed row
  kRepeat,               // Repeat: multiply each changed row's weight by its count
  kConcatenate,          // Union: pass on the changes of all inputs
  kJoin,                 // Block with several inputs: join each change to the other inputs
  kOuterJoin,            // LeftJoin: the same, and pad the rows that have lost their last match
  kLookupJoin,           // LeftJoin with a Pick: look up one match, for the left rows whose match may have changed
  kAccumulate,           // Reduce: add the change to the accumulators of its groups
  kAccumulateExtremes,   // Reduce with min, max, a percentile or a user's aggregate: the same, and read what is lost
  kRecomputeGroups,      // Reduce with a holistic aggregate, such as a median: read each changed group again
  kSweepWindow,          // Window with a sequence: recompute the stored rows near each changed one
  kRecomputePartitions,  // Window: read each changed partition again
  kRecomputeFirstRows,   // Limit: read the first rows of each changed key again
  kRecomputeAll,         // Recompute: evaluate the whole body again
  kRecursionByCounting,  // Fixpoint with UNION ALL: count each row's derivations, iteration by iteration
  kRecursionByDRed,      // Fixpoint with UNION: delete the rows that lose their support, and rederive some
};

// `rel` must not be constant.
Strategy choose_strategy(const algebra::Rel& rel);

// Which of its inputs' rows a step may read, besides their changes.
enum class Reads {
  kNothing,
  kOtherInputs,  // when one input changes, the others
  kAllInputs,    // the changed input too
};

// What keeps concurrent writers from computing their changes without seeing each other's.
enum class Locking {
  kNone,
  kGroupRow,  // the stored row of each group
  kJoinKeys,  // key locks between the changes of different inputs
  kOwnKeys,   // exclusive key locks on the step's own keys, or on the whole step if it has none
};

struct StrategyTraits {
  bool needs_backing_table;
  Reads reads;
  Locking locking;
};
StrategyTraits traits_of(Strategy strategy);

}  // namespace ivm::plan
