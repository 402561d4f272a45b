// What a change of a column's type means for the history and the bound of a frozen view.
#pragma once

#include "catalog/frozen.hpp"
#include "rows/rows.hpp"

namespace ivm::ddl {

// Whether an ALTER TABLE only casts its columns, or has a USING that computes something else. Converting a column with
// AT TIME ZONE counts as a cast.
enum class Conversion { kCast, kComputed };
Conversion conversion_of(Node* statement);

// Call it after the statement has changed a column, with the views that it reaches. It refuses if the column has gained
// or lost its time zone in another zone than that of a frozen view, or of a view beneath one.
void check_zone_of_conversion(Node* statement, Oid table, AttrNumber column, const rows::Column& before,
                              const std::set<Oid>& views);

// Gives the history's columns, and the bound, the types that the user's query has now.
enum class HistoryRows { kSame, kConverted };
HistoryRows retype_history(Oid view, catalog::Frozen& frozen, Conversion conversion);
[[noreturn]] void refuse_to_retype_history(Oid view);

}  // namespace ivm::ddl
