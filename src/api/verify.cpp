// ivm.verify: the stored rows against the query, in one snapshot.
//
// Identical rows cancel first. What is left may still pair off as values between which PostgreSQL itself chooses
// freely: equal ones that print differently, floats within rounding, and values with uninitialised bytes.
#include "capture/changes.hpp"
#include "catalog/access.hpp"
#include "ddl/rebuilds.hpp"
#include "read/definition.hpp"
#include "read/hooks.hpp"
#include "rows/grouper.hpp"
#include "rows/results.hpp"

namespace ivm::api {
namespace {

// Relative for large values, and absolute near zero, where cancellation leaves a residue.
constexpr double kDoubleTolerance = 1e-9, kRealTolerance = 1e-4;

struct Candidates : rows::Summary {
  struct Entry {
    std::string image, printed;  // the second of the padded columns
    std::vector<double> floats;  // NULL sorts as the lowest of all, and compares apart
    int64 weight;
  };
  Candidates(const rows::Shape& own, const std::map<size_t, Oid>& float_columns,
             const std::vector<size_t>& padded_columns)
      : shape(own), floats(float_columns), padded(padded_columns) {}

  void add(rows::Row row, int64 weight) override {
    Entry& entry = entries.emplace_back(Entry{{}, {}, {}, weight});
    for (const size_t column : shape.all()) shape.codec(column).write(row[column], entry.image);
    for (const size_t column : padded) shape.codec(column).print(row[column], entry.printed);
    bytes += sizeof entry + entry.image.size() + entry.printed.size();
    for (const auto& [column, type] : floats) {
      const double value = row.nulls[column]   ? 0
                           : type == FLOAT4OID ? DatumGetFloat4(row.values[column])
                                               : DatumGetFloat8(row.values[column]);
      entry.floats.push_back(row.nulls[column] ? 0 : std::isnan(value) ? 1 : 2);
      entry.floats.push_back(std::isnan(value) ? 0 : value);
    }
  }

  bool close(const Entry& a, const Entry& b) const {
    size_t i = 0;
    return a.printed == b.printed && std::all_of(floats.begin(), floats.end(), [&](const auto& column) {
             const bool same_kind = a.floats[i] == b.floats[i];
             const double x = a.floats[i + 1], y = b.floats[i + 1];
             const double allowed = (column.second == FLOAT4OID ? kRealTolerance : kDoubleTolerance) *
                                    std::max({std::abs(x), std::abs(y), 1e-3});
             i += 2;
             return same_kind && (x == y || (std::isfinite(allowed) && std::abs(x - y) <= allowed));
           });
  }

  // Close rows end up near each other, so each looks only a short way ahead.
  void cancel() {
    constexpr size_t kLookAhead = 1000;
    std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
      return std::tie(a.printed, a.floats) < std::tie(b.printed, b.floats);
    });
    for (size_t i = 0; i < entries.size(); ++i) {
      pg::check_interrupts();
      for (size_t j = i + 1; j < std::min(entries.size(), i + kLookAhead) && entries[i].weight != 0; ++j) {
        Entry &a = entries[i], &b = entries[j];
        if (b.weight == 0 || (a.weight > 0) == (b.weight > 0) || !close(a, b)) continue;
        const int64 paired = std::min(std::abs(a.weight), std::abs(b.weight)) * (a.weight > 0 ? 1 : -1);
        a.weight -= paired;
        b.weight += paired;
      }
    }
  }

  const rows::Shape& shape;
  const std::map<size_t, Oid>& floats;
  const std::vector<size_t>& padded;
  std::vector<Entry> entries;
};

rows::Delta difference(const catalog::View& view, const rows::ShapePtr& shape) {
  const rows::Delta rows = std::make_shared<rows::Rows>(shape);
  const auto add = [&](read::From from, int64 weight) {
    read::run_as_owner(view, from, {}, pg::call(GetActiveSnapshot), [&](TupleTableSlot* slot) {
      rows->put({slot->tts_values, slot->tts_isnull}, weight);
    });
  };
  add(read::From::kQuery, -1);
  // With changes of this transaction still to be applied, the view is what a read of it returns.
  const std::set<Oid> changed = capture::changed_relations();
  const bool behind =
      std::any_of(changed.begin(), changed.end(),
                  [&](Oid relation) { return relation != view.oid && view.upstream.contains(relation); }) ||
      std::any_of(view.upstream.begin(), view.upstream.end(), ddl::may_await_rebuild);
  const bool stored = !behind && !read::refreshed_after(view.oid, pg::call(GetActiveSnapshot));
  add(stored ? read::From::kStoredRows : read::From::kView, 1);
  return rows::net(rows::or_null(rows));
}

}  // namespace
}  // namespace ivm::api

IVM_FUNCTION(ivm_verify) {
  using namespace ivm;
  const catalog::ViewPtr view = catalog::readable_view(PG_GETARG_OID(0), true);
  const rows::ShapePtr shape = read::shape_of(view->oid);
  rows::TupleList result(fcinfo, *shape);
  const rows::Delta rest = api::difference(*view, shape);
  if (!rest) return 0;

  rows::Grouping grouping{{}, rows::Sameness::kEquality, {}};
  std::map<size_t, Oid> floats;
  std::vector<size_t> padded;
  for (const size_t column : shape->all()) {
    const algebra::Type& described = *view->plan.columns.type(view->plan.root->cols[column]);
    const Oid type = pg::call(getBaseType, described.oid);
    if (type == FLOAT4OID || type == FLOAT8OID) {
      floats[column] = type;
    } else if (view->uses.foreign_bytes && rows::may_be_padded(type)) {
      padded.push_back(column);
    } else {
      if (!described.equals.empty()) grouping.hashed.push_back(column);
      grouping.compared.emplace_back(column,
                                     described.equals.empty() ? rows::Sameness::kImage : rows::Sameness::kEquality);
    }
  }
  rows::Grouper grouper(
      *shape, grouping, [&](rows::Row) { return std::make_unique<api::Candidates>(*shape, floats, padded); },
      4 * sizeof(api::Candidates));
  grouper.add(*rest);
  rows::RowBuffer row(shape->width());
  grouper.drain([&](std::span<rows::Group> groups) {
    for (const rows::Group& group : groups) {
      auto& candidates = static_cast<api::Candidates&>(*group.summary);
      candidates.cancel();
      for (const api::Candidates::Entry& entry : candidates.entries) {
        if (entry.weight == 0) continue;
        std::string_view image = entry.image;
        for (const size_t column : shape->all()) row.set(column, shape->codec(column).read(image));
        result.add(row, entry.weight);
      }
    }
  });
  return 0;
}
