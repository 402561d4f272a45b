// Builds algebra as the frontend would, and looks at the plans made from it.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "plan/plan.hpp"

namespace ivm::test {
using namespace algebra;
using Kind = Aggregate::Kind;
using Strings = std::vector<std::string>;

class PlanTest : public testing::Test {
 protected:
  // Like text: it has equality and a hash, but a value may exceed an index entry.
  static TypePtr unbounded() {
    Type type = *bigint();
    type.name = "text";
    type.bounded = false;
    return std::make_shared<const Type>(type);
  }

  struct TableOptions {
    std::vector<int> key = {};  // the attribute numbers of its primary key
    TypePtr type = bigint();    // of all its columns
  };

  // A table with the columns `table`.k, .x and .y.
  RelPtr scan(const std::string& table) { return scan(table, {}); }
  // The same, with k as its primary key.
  RelPtr keyed_scan(const std::string& table) { return scan(table, {.key = {1}}); }
  RelPtr scan(const std::string& table, const TableOptions& options) {
    Scan op{std::make_shared<const Table>(Table{.oid = ++tables_, .name = table, .key = options.key}), {}};
    Cols cols;
    for (const char* column : {"k", "x", "y"}) {
      cols.push_back(b.add(options.type));
      op.attributes.push_back({static_cast<int>(cols.size()), column});
      names[cols.back()] = table + "." + column;
    }
    return make(std::move(op), std::move(cols));
  }

  Expr col(const RelPtr& rel, size_t position) const { return b.ref(rel->cols.at(position)); }
  Expr k(const RelPtr& rel) const { return col(rel, 0); }
  Expr x(const RelPtr& rel) const { return col(rel, 1); }
  Expr y(const RelPtr& rel) const { return col(rel, 2); }
  static Expr less(const Expr& left, const Expr& right) { return (left + " < " + right).typed(boolean()); }
  static Expr divide(const Expr& left, const Expr& right) { return (left + " / " + right).may_raise().typed(bigint()); }

  static Aggregate aggregate(Kind kind, const Expr& argument) {
    return {kind, {argument.as_column()}, ("aggregate(" + argument + ")").typed(bigint()), {}};
  }
  RelPtr group(const RelPtr& input, const Expr& key, Kind kind, const Expr& argument) {
    return b.reduce(input, {{{key.as_column()}}, {aggregate(kind, argument)}});
  }
  RelPtr count(const RelPtr& input) {
    return b.reduce(input, {.keys = {}, .aggregates = {b.count(0)}, .scalar = true});
  }
  static RelPtr limit(const RelPtr& input, Keys keys, const Expr& order, const char* rows) {
    return make(Limit{std::move(keys), {{order.as_column(), "DESC NULLS FIRST"}}, rows, {}}, input->cols, {input});
  }
  RelPtr window(const RelPtr& input, Keys keys) {
    return make(Window{std::move(keys), {{Expr("rank()").typed(bigint()), {}, {}}}},
                concat(input->cols, {b.add(bigint())}), {input});
  }
  // A recursion of one column. `step` makes its recursive term from Self.
  RelPtr recursion(const RelPtr& base, const std::function<RelPtr(const RelPtr&)>& step) {
    const int id = b.next_recursion();
    const RelPtr term = step(make(Self{id}, {b.add(bigint())}));
    return make(Fixpoint{.id = id, .sources = {{base->cols[0]}, {term->cols[0]}}}, {b.add(bigint())}, {base, term});
  }

  void plan_for(const RelPtr& definition) { plan = plan::make_plan(definition, b); }

  template <class Operator>
  std::vector<const plan::Step*> steps() const {
    std::vector<const plan::Step*> result;
    for (const plan::Step& step : plan.steps) {
      if (step.rel->as<Operator>() != nullptr) result.push_back(&step);
    }
    return result;
  }
  template <class Operator>
  const plan::Step& only() const {
    EXPECT_EQ(steps<Operator>().size(), 1U);
    return *steps<Operator>().at(0);
  }
  size_t stored() const {
    return std::count_if(plan.steps.begin(), plan.steps.end(), [](const plan::Step& step) { return step.stored; });
  }

  Strings indexes(const plan::Step& step) const {
    Strings result;
    for (const plan::Index& index : step.indexes) {
      Exprs columns;
      for (const plan::Index::Column& column : index.columns) {
        columns.push_back((column.hashed ? "hash " : "") + column.key +
                          (column.direction.empty() ? "" : " " + column.direction));
      }
      result.push_back(join(columns, ", ").sql(names));
    }
    return result;
  }
  // The indexes wanted on base tables.
  Strings advice() const {
    Strings result;
    for (const plan::Step* step : steps<Scan>()) {
      for (const std::string& index : indexes(*step)) result.push_back(index);
    }
    return result;
  }

  Builder b;
  std::map<Col, std::string> names;
  plan::Plan plan;

 private:
  uint32_t tables_ = 0;
};

}  // namespace ivm::test
