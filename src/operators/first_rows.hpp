// Finds the new first rows of a Limit from its stored rows and the change alone.
//
// The stored rows of a key are all of its rows up to the last of them. So if enough rows are left before that point,
// counting the added ones, they are the answer. That is so after any insert, and after a delete further back.
#pragma once

#include "query/keyed.hpp"
#include "store/ordered_scan.hpp"

namespace ivm::operators {

class FirstRows {
 public:
  using Changes = std::vector<std::pair<rows::Row, int64>>;

  // The changed rows of one key, in the shape of the output, unless there are too many to merge.
  class KeyChanges : public rows::Summary {
   public:
    static constexpr size_t kMost = 16;

    explicit KeyChanges(const FirstRows& owner) : owner_(owner) {}
    void add(rows::Row input, int64 weight) override;

    std::optional<Changes> changes{std::in_place};

   private:
    const FirstRows& owner_;
    MemoryContext memory_ = CurrentMemoryContext;
  };

  // The Limit must be one that Limit::merges. Rows have the shape of its output.
  FirstRows(const algebra::Rel& limit, rows::ShapePtr shape);

  // merge() needs the stored rows of a key only up to this many, in any order. Only ties can reach that number.
  int64 sample_size() const { return count_ + static_cast<int64>(KeyChanges::kMost) + 1; }
  // Passes on the change to the stored rows of one key. Returns false, and passes on nothing, if it needs other rows.
  bool merge(std::span<const rows::Row> stored, const Changes& changes, rows::Consumer consume) const;

 private:
  int compare(rows::Row a, rows::Row b) const;
  bool change_ties(rows::Row last, const Changes& changes, rows::Consumer consume) const;

  const rows::ShapePtr shape_;
  std::vector<size_t> sources_;  // the position in the input of each column
  std::vector<store::SortColumn> order_;
  const int64 count_;
  const bool ties_;
};

}  // namespace ivm::operators
