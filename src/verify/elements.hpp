// Decides whether the value of an aggregate such as string_agg or array_agg consists of the right elements.
//
// It works on the value's text, and needs to know nothing of its syntax: see Element.
#pragma once

#include "rows/value.hpp"

namespace ivm::verify {

// The text of a value that is not NULL. For bytea it is the bytes themselves.
std::string text_of(Oid type, Datum value);
// Whether two texts have the same bytes in some order.
bool is_anagram(std::string_view a, std::string_view b);
// A hash that is the same for such texts. It ignores white space, which json_agg puts only before some elements.
uint64 hash_of_characters(std::string_view text);

// What one row adds to the text of an aggregate. For the row 7 of an array that is `{7` or `,7`.
struct Element {
  std::string as_first, as_later;
};

// Whether `text` is all the elements one after another, with those of each run in any order.
bool is_concatenation(std::string_view text, const std::vector<std::vector<Element>>& runs);

// The members of a jsonb object, each with the text of its value.
std::map<std::string, std::string> members_of(Datum object);

}  // namespace ivm::verify
