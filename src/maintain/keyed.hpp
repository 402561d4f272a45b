// Sets of keys, and queries that evaluate a step for them.
#pragma once

#include "maintain/program.hpp"

namespace ivm::maintain {

// How a Reduce, Window or Limit groups the rows of its input.
Grouping grouping_of(const algebra::Rel& rel);

// Keys, each with a number, split by which of them are NULL.
class KeySet {
 public:
  explicit KeySet(pg::ShapePtr shape) : shape_(std::move(shape)) {}
  // `keys` starts with the keys.
  void add(pg::Row keys, int64 number);
  const std::map<render::NullKeys, Delta>& parts() const { return parts_; }

 private:
  pg::ShapePtr shape_;
  std::map<render::NullKeys, Delta> parts_;
};

class KeyedStatement {
 public:
  using Render = std::function<render::KeyedQuery(const render::NullKeys&)>;
  KeyedStatement(const catalog::View& view, Render render, pg::ShapePtr result)
      : view_(view), render_(std::move(render)), result_(std::move(result)) {}

  void run(const KeySet& keys, pg::Consumer consume);
  void validate(const pg::ShapePtr& keys);

 private:
  std::vector<Statement>& forms(const render::NullKeys& nulls);

  const catalog::View& view_;
  Render render_;
  pg::ShapePtr result_;
  std::map<render::NullKeys, std::vector<Statement>> forms_;
};

}  // namespace ivm::maintain
