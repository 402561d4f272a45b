// The lookups that each kind of step makes in its inputs. plan/access.hpp finds the indexes that answer them.
#pragma once

#include "plan/plan.hpp"

namespace ivm::plan {

// A request to find the rows of a node by some of its values.
struct Probe {
  struct Key {
    algebra::Expr value;
    std::string direction = {};  // set if the rows are wanted in this order, after the equalities
    // Where the key comes from, so that the query can be written to fit the index that it gets. At most one is set.
    std::vector<const algebra::Equality*> equalities = {};  // the conditions of a join
    algebra::Col origin = 0;                                // a key of the step that reads its input again
    algebra::Col sorted = 0;                                // a column by which that step sorts
    // Set if it is a join's key that is no equality. Those follow the equalities.
    const optimize::Seek* seek = nullptr;
    bool tables_only = false;    // its values may be too long for an index entry, and have no hash that fits the join
    bool worth_storing = false;  // the node is stored if no index beneath can hold it, even if one holds other keys

    // Whether it only narrows what the equalities find.
    bool is_secondary() const;
    // Whether an index on a backing table can hold it.
    bool is_storable() const;
  };
  std::vector<Key> keys = {};
  bool rescan = false;       // it rereads a group or partition, so all keys must be plain columns of one index
  bool range = false;        // it wants the rows whose one key lies between two bounds
  bool needs_index = false;  // the node is stored if no index on a table can hold a key
  bool finds_nulls = false;  // it also wants rows whose keys are NULL
  bool filtered = false;     // it has passed a filter, which may keep rows from a key that raises an error
  // The query that asks, if it can read its first rows from two partial indexes. See Plan::split.
  std::pair<const algebra::Rel*, algebra::Col> reader = {};
};

// Each with the node whose rows it looks for.
using Probes = std::vector<std::pair<const algebra::Rel*, Probe>>;

// A token stands for the outer values of a correlated subquery: see optimize/domain.hpp.
inline bool is_token(const algebra::Expr& expr) { return expr.type == algebra::bytes(); }

// The probes by which a step finds the rows of its inputs, and its own.
Probes probes_of(const Plan& plan, const Step& step);

// The probe that rereads one group or partition.
Probe probe_by_keys(const Plan& plan, const algebra::Keys& keys);

Probes probes_of_join(const Plan& plan, const Step& step);
Probes probes_of_lookup_join(const Plan& plan, const Step& step);
Probes probes_of_groups(const Plan& plan, const Step& step);
Probes probes_of_partitions(const Plan& plan, const Step& step);

}  // namespace ivm::plan
