#include "optimize/cuts.hpp"

#include <algorithm>

#include "algebra/checkpoint.hpp"
#include "optimize/aggregate_parts.hpp"
#include "optimize/seeks.hpp"

namespace ivm::optimize {
using namespace algebra;

namespace {

void add_cuts(const Rel& node, const Cut& above, std::vector<Cut>& cuts) {
  checkpoint();
  if (node.constant() || pick_of(node) != nullptr || !(is_open_block(node) || node.as<LeftJoin>())) return;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    Cut below = above;
    below.path.push_back(i);
    add_cuts(*node.inputs[i], below, cuts);
  }
  std::set<std::pair<size_t, InputGroup>> sides;
  for (size_t i = 0; i < node.inputs.size() && node.inputs.size() > 1; ++i) {
    sides.insert({1, {i}});
    for (const InputGroup& group : connected_inputs(node, {i})) sides.emplace(group.size(), group);
  }
  for (const auto& [size, facts] : sides) cuts.push_back({above.reduce, above.path, facts});
}

}  // namespace

bool is_open_block(const Rel& rel) { return rel.as<Block>() && !rel.as<Block>()->fenced; }

bool meet(const InputGroup& a, const InputGroup& b) {
  return std::ranges::any_of(a, [&](size_t input) { return b.contains(input); });
}

std::vector<InputGroup> connected_inputs(const Rel& join, const InputGroup& without) {
  std::vector<InputGroup> groups;
  for (size_t i = 0; i < join.inputs.size(); ++i) {
    if (!without.contains(i)) groups.push_back({i});
  }
  for (const Expr& conjunct : conjuncts_of(join)) {
    checkpoint();
    InputGroup merged = inputs_read_by(join, conjunct);
    if (merged.size() < 2 || meet(merged, without)) continue;
    std::erase_if(groups, [&](const InputGroup& group) {
      if (!meet(group, merged)) return false;
      merged.insert(group.begin(), group.end());
      return true;
    });
    groups.push_back(std::move(merged));
  }
  std::ranges::sort(groups);
  return groups;
}

std::vector<Cut> cuts_of(const RelPtr& root) {
  std::vector<Cut> cuts;
  for (const RelPtr& rel : bottom_up(root)) {
    const auto* reduce = rel->as<Reduce>();
    if (!reduce || rel->has_clock || !rel->selves.empty() || !rel->free.empty() ||
        !std::ranges::all_of(reduce->aggregates, has_parts))
      continue;
    const Rel* join = rel->inputs[0].get();
    while (join->inputs.size() == 1 && (join->as<Union>() || is_open_block(*join))) join = join->inputs[0].get();
    // split_at() merges a Block into one of its own, and puts any other join beneath it.
    add_cuts(*join, {rel, join->as<Block>() ? std::vector<size_t>() : std::vector<size_t>{0}, {}}, cuts);
  }
  return cuts;
}

}  // namespace ivm::optimize
