// Finds the aggregates and window functions whose value may depend on the order of tied rows.
//
// The plan holds a call as opaque SQL, so the server's parser is asked what it calls, and with which ORDER BY.
#pragma once

#include "catalog/view.hpp"

namespace ivm::verify {

struct AggregateCall {
  enum class Kind {
    kConcatenation,  // string_agg, array_agg, json_agg and the like: each row adds an element
    kUniqueMembers,  // the same for a json object whose keys must be unique
    kLastPerKey,     // jsonb_object_agg: the last row of each key wins
    kUnknown,        // any_value, and whatever is not built in
  };

  Kind kind;
  size_t column;  // its position among the step's columns
  algebra::Expr call;
  algebra::Cols reads;   // the input's columns that it reads, its arguments first
  algebra::Order order;  // its own ORDER BY, and then an inherited order
  Oid function;
  bool keeps_characters;  // its text has the same characters in every order, apart from white space
};

struct WindowCall {
  enum class Kind {
    kRowNumber,
    kNtile,
    kShift,        // lag and lead
    kFrameValue,   // first_value, last_value and nth_value
    kList,         // an aggregate such as array_agg, whose text has the same characters in every order
    kAggregate,    // any other aggregate that may see the order of its frame
    kCommutative,  // an aggregate that sees only which rows are in its frame
    kUnknown,      // a function that is not built in, or an offset that is not a constant
  };

  Kind kind;
  size_t column;  // its position among the step's columns
  const algebra::Window::Function* function;
  std::string name;
  algebra::Cols args;  // 0 for a constant
  std::string offset;  // of lag, lead or nth_value, if the call gives one

  // The keys by which its rows are sorted: its window's ORDER BY, and then an inherited order.
  algebra::Order order() const;
};

// Those of a Reduce, and those of a Window. Call them as the view's owner.
std::vector<AggregateCall> order_sensitive_aggregates(const catalog::View& view, const algebra::Rel& rel);
std::vector<WindowCall> order_sensitive_functions(const catalog::View& view, const algebra::Rel& rel);

}  // namespace ivm::verify
