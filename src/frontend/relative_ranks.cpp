#include "frontend/relative_ranks.hpp"

#include "pg/nodes.hpp"

namespace ivm::frontend {

// The first `size % tiles` tiles have one more row. Each of the two quotients is the tile for the rows of its kind, and
// at most the tile for the others.
algebra::Expr RelativeRank::formula(const algebra::Expr& place, const algebra::Expr& size) const {
  const algebra::Expr before = "(" + place + " - 1)";
  if (place_function == F_COUNT_) return "(" + place + "::float8 / " + size + "::float8)";
  if (place_function == F_RANK_) return "(" + before + "::float8 / GREATEST(" + size + " - 1, 1)::float8)";
  const algebra::Expr rows = size + " / " + std::to_string(tiles), larger = size + " % " + std::to_string(tiles);
  return "(GREATEST(" + before + " / (" + rows + " + 1), (" + before + " - " + larger + ") / NULLIF(" + rows +
         ", 0)) + 1)::integer";
}

std::optional<RelativeRank> relative_rank(const WindowFunc& call) {
  if (call.winfnoid == F_PERCENT_RANK_) return RelativeRank{F_RANK_};
  if (call.winfnoid == F_CUME_DIST_) return RelativeRank{F_COUNT_};
  const Const* tiles = call.winfnoid == F_NTILE ? IVM_AS(Const, pg::node(linitial(call.args))) : nullptr;
  if (tiles == nullptr || tiles->constisnull || DatumGetInt32(tiles->constvalue) <= 0) return std::nullopt;
  return RelativeRank{F_ROW_NUMBER, DatumGetInt32(tiles->constvalue)};
}

}  // namespace ivm::frontend
