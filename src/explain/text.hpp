// Lists, counts and cuts for the text that people read. Everything here keeps a line short.
#pragma once

#include <string>
#include <vector>

namespace ivm::explain {

using Strings = std::vector<std::string>;

// Cuts SQL after about `length` bytes. It ends in "...", and then closes the quotes and brackets that are open.
std::string abbreviate(const std::string& sql, size_t length);

// Appends an item unless the list has it.
void add_once(Strings& items, std::string item);

// `a, b, c`, or `a, b, ... (7 more)` if that would be too long for a line.
std::string listed(const Strings& items);
// The same for a sentence: `a, b and c`.
std::string enumerated(const Strings& items, const std::string& conjunction = "and");
// The columns of a key: `a`, or `(a, b)`.
std::string as_key(const Strings& columns);

}  // namespace ivm::explain
