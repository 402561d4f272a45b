// The delta rule of a left join.
//
// d(L outer R) = dL outer R + G(L) - G(dL), where G(X) is what dR does to X outer R: it adds X join dR, and
// takes away or gives back the padded row of each row of X whose number of matches leaves or reaches zero.
#include "optimize/keys.hpp"
#include "render/queries.hpp"

namespace ivm::render {
using namespace algebra;

namespace {

// Expressions that are equal for two left rows only if the rows have the same matches.
Exprs images_of_operands(const Rel& left, const Exprs& conjuncts) {
  constexpr size_t kMostArguments = 100;
  std::vector<Cols> parts;
  const ColSet reads = columns_of(conjuncts);
  for (const Col col : left.cols) {
    if (!reads.contains(col)) continue;
    if (parts.empty() || parts.back().size() == kMostArguments) parts.emplace_back();
    parts.back().push_back(col);
  }
  Exprs images;
  for (const Cols& part : parts) images.push_back("ivm.image(" + list_of(part) + ")");
  return images;
}

}  // namespace

class OuterJoinDelta {
 public:
  OuterJoinDelta(const Queries& queries, const plan::Step& step, bool batch)
      : queries_(queries),
        step_(step),
        batch_(batch),
        left_(*step.rel->inputs[0]),
        right_(*step.rel->inputs[1]),
        conjuncts_(std::get<LeftJoin>(step.rel->op).conjuncts),
        all_(queries.columns().refs(step.rel->cols)),
        padded_(queries.columns().refs(left_.cols)) {
    for (const Col col : right_.cols) padded_.push_back(null_of(queries.columns().type(col)));
  }

  Expr query(InputSet changed) const {
    const bool left_changed = (changed & kLeft) != 0, right_changed = (changed & kRight) != 0;
    Exprs terms;
    if (left_changed) terms.push_back(left_change());
    if (right_changed) terms.push_back(right_change({queries_.from(left_), "1::bigint", kLeft}));
    if (left_changed && right_changed) terms.push_back(right_change({delta_item(0, left_.cols), "(- w0)", 0}));
    return join(terms, "\nUNION ALL ");
  }

 private:
  static constexpr InputSet kLeft = 1, kRight = 2;

  // The left input or its delta.
  struct LeftRows {
    Expr item, weight;
    InputSet tables;
  };

  Expr for_each_branch(const Expr& query, InputSet tables) const {
    return queries_.for_each_branch(step_, query, {.tables = tables, .deltas = kRight, .batch = batch_});
  }

  Expr left_change() const {
    const Expr start = select_weighted(all_, "w0") + " FROM " + delta_item(0, left_.cols) + " LEFT JOIN ";
    const std::vector<Exprs> branches = queries_.alternatives(step_, {.tables = kRight, .batch = batch_});
    // A lateral join allows no hash join, which a batch may need if the key has no index.
    if (branches.size() > 1 && !(batch_ && !optimize::join_classes(*step_.rel).empty()))
      return start + "LATERAL " + from_item(queries_.matches(step_, right_.cols, batch_), right_.cols) + " ON true";
    return start + queries_.from(right_) + " ON " +
           conjunction(branches.size() > 1 ? queries_.join_conditions(*step_.rel, conjuncts_) : branches[0]);
  }

  // G(rows).
  Expr right_change(const LeftRows& rows) const {
    const auto pairs = [&](const Exprs& outputs, const char* factor) {
      return for_each_branch(select_weighted(outputs, rows.weight + factor) + " FROM " + rows.item + " JOIN " +
                                 delta_item(1, right_.cols) + " ON ",
                             rows.tables);
    };
    return pairs(all_, " * w1") + "\nUNION ALL " + (step_.single_match ? pairs(padded_, " * (- w1)") : padding(rows));
  }

  // `gained` is the net change in a left row's matches. The row was padded before if it now has just that many, and
  // must be padded now if it lost some and has none left.
  Expr padding(const LeftRows& rows) const {
    const Expr count = "SELECT pg_catalog.count(*) FROM (" + queries_.matches(step_, {}, batch_) +
                       " LIMIT GREATEST(gained, 0) + 1) matches";
    return select_weighted(padded_, "CASE WHEN gained > 0 THEN - weight ELSE weight END") + " FROM (" + gains(rows) +
           ") gains WHERE place = first AND gained <> 0 AND (" + count + ") = GREATEST(gained, 0)";
  }

  // The pairs of a left row and a changed right row, each with the left row's `gained`. A left row has `place = first`
  // in exactly one of its pairs.
  //
  // Unlike a semi join, an inner join can always start from the delta. But its pairs must be summed for each left row,
  // and rows have no identity. So they are summed for all left rows that have the same operands, and the sum is divided
  // by the number of those rows, which is the number of their pairs with the first changed row.
  Expr gains(const LeftRows& rows) const {
    const Expr own = list_of(left_.cols) + (left_.cols.empty() ? "" : ", ");
    const Expr pairs = for_each_branch("SELECT " + own + rows.weight +
                                           " AS weight, w1, place FROM (SELECT *, pg_catalog.row_number() OVER () AS "
                                           "place FROM " +
                                           delta_item(1, right_.cols) + ") numbered JOIN " + rows.item + " ON ",
                                       rows.tables);
    const Exprs images = images_of_operands(left_, conjuncts_);
    return "SELECT *, pg_catalog.min(place) OVER alike AS first, (pg_catalog.sum(w1) OVER (alike ROWS BETWEEN "
           "UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))::bigint / pg_catalog.count(*) OVER alike AS gained FROM (" +
           pairs + ") pairs WINDOW alike AS (" +
           (images.empty() ? Expr() : "PARTITION BY " + join(images, ", ") + " ") + "ORDER BY place)";
  }

  const Queries& queries_;
  const plan::Step& step_;
  bool batch_;
  const Rel &left_, &right_;
  const Exprs& conjuncts_;
  Exprs all_, padded_;  // the outputs for a pair, and for a left row without a match
};

std::vector<Stage> Queries::left_join_delta(const plan::Step& step, InputSet changed, bool batch) const {
  return {{OuterJoinDelta(*this, step, batch).query(changed).sql(), step.rel->cols}};
}

}  // namespace ivm::render
