// Words the indexes that a plan asks for, and that the user's tables lack, as statements.
#pragma once

#include "explain/table_indexes.hpp"

namespace ivm::explain {

// An index that the delta queries would use. ivm never creates one itself.
struct MissingIndex {
  uint32_t table = 0;
  std::string statement;                          // CREATE INDEX ...; or advice, if none is possible
  std::vector<std::pair<int, plan::Index>> uses;  // the Scan steps that ask for it, each with its request
  TableIndex index = {};                          // what the statement makes; it has no columns if that is advice
};
// Requests that one index can serve are merged.
std::vector<MissingIndex> missing_indexes(const plan::Plan& plan, const TableIndexes& existing);

}  // namespace ivm::explain
