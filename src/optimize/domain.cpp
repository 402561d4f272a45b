// Pushes the domain of a correlated subquery down through each kind of operator.
#include "optimize/domain.hpp"

#include <algorithm>

#include "optimize/decorrelate.hpp"

namespace ivm::optimize {
using namespace algebra;

Domain::Domain(const RelPtr& outer, Col token, Cols params, Builder& builder)
    : builder_(builder), params_(std::move(params)) {
  Reduce op;
  op.keys.push_back({token});
  for (const Col param : params_) op.keys.push_back({.col = param, .dependent = true});
  domain_ = builder_.reduce(outer, std::move(op));
}

bool Domain::correlated(const Rel& rel) const {
  return overlaps(rel.free, set_of(params_)) || overlaps(rel.selves, recursions_);
}

// The domain itself, under new column names.
Domain::Bound Domain::instance() {
  const RelPtr rel = builder_.alias(domain_);
  return {rel, rel->cols[0], Cols(rel->cols.begin() + 1, rel->cols.end())};
}

// Makes sure that `bound` has the parameters as columns, by joining the domain to it again if need be.
Domain::Bound Domain::with_values(Bound bound) {
  if (bound.values.size() == params_.size()) return bound;
  const Bound domain = instance();
  return {builder_.product({bound.rel, domain.rel}, {same_value(bound, domain)}), bound.token, domain.values};
}

std::map<Col, Expr> Domain::values_of(const Bound& bound) const {
  std::map<Col, Expr> result;
  for (size_t i = 0; i < bound.values.size(); ++i) result[params_[i]] = builder_.ref(bound.values[i]);
  return result;
}

Expr Domain::same_value(const Bound& a, const Bound& b) const {
  return equal(builder_.ref(a.token), builder_.ref(b.token));
}

// Binds the first input of `rel`. The result has the parameters as columns only if the operator of `rel` reads them.
Domain::Bound Domain::bind_first_input(const Rel& rel) {
  Bound input = bind(rel.inputs[0]);
  if (overlaps(reads_of(rel.op), set_of(params_))) return with_values(std::move(input));
  input.values.clear();
  return input;
}

Domain::Bound Domain::bind(const RelPtr& rel) {
  if (!correlated(*rel) || rel->constant()) {
    Bound domain = instance();
    domain.rel = correlated(*rel) ? Builder::apply(domain.rel, substitute(rel, values_of(domain)))
                                  : builder_.product({rel, domain.rel});
    return domain;
  }
  if (const auto known = shared_.find(rel); known != shared_.end()) return known->second;

  Bound result;
  if (rel->as<Block>()) {
    result = block(*rel);
  } else if (rel->as<LeftJoin>()) {
    result = left_join(*rel);
  } else if (const auto* apply = rel->as<Apply>()) {
    result = with_values(bind(rel->inputs[0]));
    const auto values = values_of(result);
    for (const int id : rel->inputs[1]->selves) {
      if (!recursions_.contains(id)) continue;
      const std::string name = "\"" + recursion_names_.at(id) + "\"";
      throw Unsupported("the recursive query " + name +
                            ", which both reads a column of an outer query and refers to itself in a LATERAL subquery",
                        "Move " + name + " out of the LATERAL subquery, into the FROM clause of the recursive term.");
    }
    result.rel = Builder::apply(result.rel, substitute(rel->inputs[1], values),
                                {apply->outer, substitute(apply->guard, values)});
  } else if (rel->as<Union>() || rel->as<Fixpoint>()) {
    result = branches(*rel);
  } else if (rel->as<Self>()) {
    result.token = builder_.add(bytes());
    result.rel = make(rel->op, concat(rel->cols, {result.token}));
  } else if (rel->as<Repeat>()) {
    result = bind(rel->inputs[0]);
    result.rel = make(rel->op, result.rel->cols, {result.rel});
  } else if (rel->as<Reduce>()) {
    result = reduce(*rel);
  } else {
    result = partitioned(*rel);
  }
  // The two halves of a full join read the same inputs. A Limit or a Window chooses freely among tied rows, so it must
  // stay one node, or the halves might see different choices.
  if (rel->as<Limit>() || rel->as<Window>()) shared_[rel] = result;
  return result;
}

Domain::Bound Domain::block(const Rel& rel) {
  Block op = std::get<Block>(rel.op);
  Rels inputs;
  Bound first;
  for (const RelPtr& input : rel.inputs) {
    if (!correlated(*input) || input->constant()) continue;
    Bound bound = bind(input);
    if (!first.rel) {
      first = std::move(bound);
      continue;
    }
    op.conjuncts.push_back(same_value(first, bound));
    inputs.push_back(bound.rel);
  }
  if (!first.rel) first = instance();
  if (overlaps(reads_of(op), set_of(params_))) first = with_values(std::move(first));
  for (const RelPtr& input : rel.inputs) {
    if (!correlated(*input)) {
      inputs.push_back(input);
    } else if (input->constant()) {
      first = with_values(std::move(first));
      first.rel = Builder::apply(first.rel, substitute(input, values_of(first)));
    }
  }
  inputs.insert(inputs.begin(), first.rel);

  const auto values = values_of(first);
  const Cols carried = concat({first.token}, first.values);
  op.conjuncts = substitute(op.conjuncts, values);
  op.outputs = substitute(op.outputs, values);
  for (const Col col : carried) op.outputs.push_back(builder_.ref(col));
  first.rel = make(std::move(op), concat(rel.cols, carried), std::move(inputs));
  return first;
}

Domain::Bound Domain::left_join(const Rel& rel) {
  Bound left = bind_first_input(rel);
  Exprs conjuncts = substitute(std::get<LeftJoin>(rel.op).conjuncts, values_of(left));
  RelPtr right = rel.inputs[1];
  if (correlated(*right)) {
    const Bound bound = bind(right);
    conjuncts.push_back(same_value(left, bound));
    right = bound.rel;
  }
  left.rel = Builder::left_join(left.rel, right, std::move(conjuncts));
  return left;
}

Domain::Bound Domain::branches(const Rel& rel) {
  Op op = rel.op;
  auto* fixpoint = std::get_if<Fixpoint>(&op);
  if (fixpoint) {
    recursions_.insert(fixpoint->id);
    recursion_names_[fixpoint->id] = fixpoint->name;
  }
  std::vector<Cols>& sources = fixpoint ? fixpoint->sources : std::get<Union>(op).sources;
  Rels inputs;
  for (size_t i = 0; i < rel.inputs.size(); ++i) {
    const Bound bound = bind(rel.inputs[i]);
    sources[i].push_back(bound.token);
    inputs.push_back(bound.rel);
  }
  const Col token = builder_.add(bytes());
  return {make(std::move(op), concat(rel.cols, {token}), std::move(inputs)), token, {}};
}

Domain::Bound Domain::reduce(const Rel& rel) {
  Reduce op = std::get<Reduce>(rel.op);
  const bool scalar = std::exchange(op.scalar, false);
  const Bound input = bind_first_input(rel);
  Bound result{nullptr, builder_.add(bytes()), builder_.copy(input.values)};

  Keys keys{{input.token}};
  for (const Col value : input.values) keys.push_back({.col = value, .dependent = true});
  op.keys.insert(op.keys.begin(), keys.begin(), keys.end());
  for (Aggregate& aggregate : op.aggregates) {
    aggregate.call = aggregate.call.substitute(values_of(result));
    aggregate.empty = {};
  }
  const Cols own = scalar ? builder_.copy(rel.cols) : rel.cols;
  result.rel = make(std::move(op), concat(concat({result.token}, result.values), own), {input.rel});
  if (!scalar) return result;

  Bound domain = instance();
  const RelPtr joined = Builder::left_join(domain.rel, result.rel, {same_value(domain, result)});
  const RelPtr filled = fill_empty_groups(joined, domain.rel->cols, rel, own, result.token, builder_);
  Block block = std::get<Block>(filled->op);
  block.outputs = substitute(block.outputs, values_of(domain));
  domain.rel = make(std::move(block), filled->cols, filled->inputs);
  return domain;
}

Domain::Bound Domain::partitioned(const Rel& rel) {
  Bound input = bind_first_input(rel);
  Op op = rel.op;
  for (Expr* expr : expressions_of(op)) *expr = expr->substitute(values_of(input));
  Keys& keys = rel.as<Limit>() ? std::get<Limit>(op).keys : std::get<Window>(op).keys;
  keys.insert(keys.begin(), Key{input.token});
  for (const Col value : input.values) keys.push_back({.col = value, .dependent = true});
  input.rel = make(std::move(op), concat(concat({input.token}, input.values), rel.cols), {input.rel});
  return input;
}

}  // namespace ivm::optimize
