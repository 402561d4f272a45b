// What will make a view's maintenance slow, worded for the NOTICEs at its creation.
#pragma once

#include "explain/table_indexes.hpp"

namespace ivm::explain {

struct Warning {
  std::string message;  // follows the view's name: `will scan table "sale" on every change to "shop"`
  std::string hint;
};

std::vector<Warning> warnings(const plan::Plan& plan, const TableIndexes& indexes);

}  // namespace ivm::explain
