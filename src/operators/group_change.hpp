// The groups of a Reduce: what their keys and accumulators are, and the change to one of them.
#pragma once

#include "aggregates/key_images.hpp"
#include "operators/program.hpp"

namespace ivm::operators {

// The change to one group, gathered from the input delta before the stored row is read.
struct GroupChange : rows::Summary {
  static const GroupChange& of(const rows::Group& group) { return static_cast<const GroupChange&>(*group.summary); }

  void add(rows::Row row, int64 weight) override;
  bool idle() const;
  // These three are as in aggregates::Additive, which all the accumulators must be.
  void save(std::string& out) const;
  void load(std::string_view in);
  bool is_large() const;

  std::vector<std::unique_ptr<aggregates::Accumulator>> accumulators;
  std::unique_ptr<aggregates::KeyImages> key_images;
  std::optional<size_t> subtotals;  // set if the rows hold subtotals instead of values: their first column
};

struct GroupForm {
  // `stored_shape` is that of the step's backing table.
  GroupForm(const Program& program, int position, rows::ShapePtr stored_shape);

  // `key` is a row of the input, and must outlive the result.
  std::unique_ptr<GroupChange> make_change(rows::Row key) const;
  // Gathers rows of the input, or with `subtotals` rows that have further columns from that one on.
  rows::Grouper make_grouper(const rows::Shape& shape, std::optional<size_t> subtotals = std::nullopt) const;
  rows::Value key_of(const rows::Group& group, size_t i) const { return group.key[key_columns[i]]; }
  // Whether the group has this key. `key` returns its values in order.
  bool has_key(const rows::Group& group, const auto& key) const {
    for (size_t i = 0; i < key_columns.size(); ++i) {
      if (!input->same(key_columns[i], key_of(group, i), key(i), grouping.compared[i].second)) return false;
    }
    return true;
  }
  // The order in which writers lock the groups that share a hash.
  bool precedes(const rows::Group& a, const rows::Group& b) const;

  const catalog::View& view;
  const int position;
  const rows::ShapePtr input, stored;
  const rows::Grouping grouping;
  const size_t width;               // of the step's output, with which a stored row starts
  std::vector<size_t> key_columns;  // in the input
  std::vector<aggregates::AccumulatorSpec> specs;
  bool keys_vary_in_image = false;
};

}  // namespace ivm::operators
