// What will make a view's maintenance slow, worded for the NOTICEs at its creation and for ivm.assess.
#pragma once

#include "explain/table_indexes.hpp"

namespace ivm::explain {

struct Warning {
  std::string message;  // follows the view's name: `will scan table "sale" on every change to "shop"`
  std::string hint;
  std::string kind;           // the column `kind` of ivm.assess, such as "index" or "recompute"
  std::set<uint32_t> tables;  // the OIDs of the tables that it is about
};

std::vector<Warning> warnings(const plan::Plan& plan, const TableIndexes& indexes, bool deferred = false);

}  // namespace ivm::explain
