// Sets of keys, and queries that evaluate a step for them.
#pragma once

#include "query/statement.hpp"
#include "render/queries.hpp"

namespace ivm::query {

// How a Reduce, Window or Limit groups the rows of its input.
rows::Grouping grouping_of(const algebra::Rel& rel);

// A set of keys, each with a number for the caller's use. It is split by which of the key columns are NULL, because
// each pattern of NULLs needs a query of its own to use an index.
class KeySet {
 public:
  // The last `further` columns of the shape are not part of the key.
  explicit KeySet(rows::ShapePtr shape, size_t further = 0) : shape_(std::move(shape)), further_(further) {}
  // Any columns of `keys` after those of the shape are ignored.
  void add(rows::Row keys, int64 number);
  const std::map<render::NullKeys, rows::Delta>& by_nulls() const { return by_nulls_; }

 private:
  rows::ShapePtr shape_;
  size_t further_;
  std::map<render::NullKeys, rows::Delta> by_nulls_;
};

// A query over a KeySet. It has a form for each pattern of NULL keys, and runs it key by key or as one join, whichever
// the planner finds cheaper.
class KeyedStatement {
 public:
  using Render = std::function<render::KeyedQuery(const render::NullKeys&)>;
  KeyedStatement(const catalog::View& view, int step, Render render, rows::ShapePtr result)
      : view_(view), step_(step), render_(std::move(render)), result_(std::move(result)) {}

  void run(Context& context, const KeySet& keys, rows::Consumer consume);
  void validate(const rows::ShapePtr& keys);

 private:
  struct Forms {  // see render::KeyedQuery
    std::optional<Statement> per_key, joined, resumed;
  };
  Forms& forms(const render::NullKeys& nulls);

  const catalog::View& view_;
  int step_;
  Render render_;
  rows::ShapePtr result_;
  std::map<render::NullKeys, Forms> forms_;
};

}  // namespace ivm::query
