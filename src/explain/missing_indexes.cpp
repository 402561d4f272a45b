#include "explain/missing_indexes.hpp"

#include <algorithm>

#include "algebra/form.hpp"
#include "explain/names.hpp"

namespace ivm::explain {
using namespace algebra;

namespace {

// What a Scan step asks for.
struct Request {
  int step;
  plan::Index wanted;
  std::string table;  // the name of the one that it scans, or of a child of that
};

// The index without the columns that none can hold.
plan::Index possible_part(plan::Index index) {
  const auto is_key = [](const plan::Index::Column& column) { return !column.range && column.direction.empty(); };
  const bool had_key = std::ranges::any_of(index.columns, is_key);
  std::erase_if(index.columns, [](const plan::Index::Column& column) {
    return column.key.stable || !column.key.clock_values().empty();
  });
  if (had_key && std::ranges::all_of(index.columns, &plan::Index::Column::range)) index.columns.clear();
  // A type without an order needs a hash index, which has one column.
  const auto needs_hash = [](const plan::Index::Column& column) {
    return !column.support && column.key.type && !column.key.type->sortable;
  };
  if (std::ranges::all_of(index.columns, needs_hash) && !index.columns.empty()) {
    index.columns = {{.key = index.columns[0].key, .hashed = true}};
  } else {
    std::erase_if(index.columns, needs_hash);
  }
  return index;
}

bool is_partial(const plan::Index& index) {
  return !index.rare_filters.empty() ||
         std::ranges::any_of(index.filters, [&](const Expr& filter) { return must_skip_for(index, filter); });
}

// Unlike the rest of ivm.explain this must run, so an expression keeps its casts and schemas. If the index has no
// column, the result is a sentence of advice instead.
std::string statement_for(const Rel& rel, const plan::Index& index, const std::string& table) {
  if (index.columns.empty()) {
    return "The rows of " + table +
           " are looked up by an expression that no index can hold, such as one that is not IMMUTABLE. Store its value "
           "in a column, and join on that.";
  }
  Exprs keys;
  std::string method;
  for (const plan::Index::Column& column : index.columns) {
    std::string key = sql_within(rel, column.key);
    if (column.key.as_column() == 0) key = std::string("(").append(key).append(")");
    if (column.support && !column.support->operator_class.empty()) key += " " + column.support->operator_class;
    if (column.support || column.hashed) method = " USING " + (column.support ? column.support->method : "hash");
    keys.emplace_back(key + direction_suffix(column.direction));
  }
  return "CREATE INDEX ON " + table + method + " (" + join(keys, ", ").sql() + ")" +
         (is_partial(index) ? " WHERE " + predicate_for(rel, index) : "") + ";";
}

TableIndex as_created(const Rel& scan, const plan::Index& index) {
  TableIndex result{.columns = {}, .ordered = true};
  if (is_partial(index)) {
    std::set<std::string> filters;
    for (const Expr& filter : index.filters) filters.insert(sql_within(scan, filter));
    result.follows_from = [own = predicate_for(scan, index)](const std::string& other) { return other == own; };
    result.implies = [filters](const std::string& other) { return filters.contains(other); };
  }
  for (const plan::Index::Column& column : index.columns) {
    TableIndex::Column& own = result.columns.emplace_back();
    own.attributes = attributes_of(scan, column.key.columns());
    if (column.key.as_column() == 0)
      own.is_expression = [sql = sql_within(scan, column.key)](const std::string& other) { return other == sql; };
    own.descending = column.direction.starts_with("DESC");
    own.nulls_first = column.direction.ends_with("FIRST");
    own.family = column.support ? *column.support->families.begin() : 0;
    own.has_equality = !column.support;
    own.has_order = result.ordered = !column.support && !column.hashed;
  }
  return result;
}

class Advisor {
 public:
  explicit Advisor(const plan::Plan& plan) : plan_(plan) {}

  // The longest requests must come first, and among equals those for a partial index, which no whole one can replace.
  void add(const Request& request) {
    const Rel& scan = scan_of(request.step);
    const plan::Index possible = possible_part(request.wanted);
    const std::string statement = statement_for(scan, possible, request.table);
    for (size_t i = 0; i < missing_.size(); ++i) {
      if (made_from_[i].table != request.table) continue;
      if (missing_[i].statement == statement || (!possible.columns.empty() && can_serve(i, scan, possible))) {
        missing_[i].uses.emplace_back(request.step, request.wanted);
        return;
      }
    }
    missing_.push_back(
        {scan.as<Scan>()->table->oid, statement, {{request.step, request.wanted}}, as_created(scan, possible)});
    made_from_.push_back({request.step, possible, request.table});
  }

  // In the order of the steps that ask first.
  std::vector<MissingIndex> result() {
    const auto first_step = [](const MissingIndex& index) {
      return std::ranges::min(index.uses, {}, &std::pair<int, plan::Index>::first).first;
    };
    std::ranges::stable_sort(missing_, {}, first_step);
    return std::move(missing_);
  }

 private:
  const Rel& scan_of(int step) const { return *plan_.steps[step].rel; }

  // Whether an index that is advised already serves this too, if need be after moving the wanted keys to its front.
  bool can_serve(size_t position, const Rel& scan, const plan::Index& wanted) {
    MissingIndex& advised = missing_[position];
    if (advised.index.columns.empty()) return false;
    if (is_covered({advised.index}, scan, wanted)) return true;
    const int step = made_from_[position].step;
    const plan::Index& present = made_from_[position].wanted;
    plan::Index reordered = present;
    reordered.columns.clear();
    for (const bool is_wanted : {true, false}) {
      for (size_t i = 0; i < present.columns.size(); ++i) {
        const auto is_held = [&](const plan::Index::Column& own) {
          return holds(advised.index.columns[i], scan, own.key);
        };
        if (std::ranges::any_of(wanted.columns, is_held) == is_wanted) reordered.columns.push_back(present.columns[i]);
      }
    }
    const TableIndex index = as_created(scan_of(step), reordered);
    const auto is_still_served = [&](const auto& use) {
      return is_covered({index}, scan_of(use.first), possible_part(use.second));
    };
    if (!is_covered({index}, scan, wanted) || !std::ranges::all_of(advised.uses, is_still_served)) return false;
    advised.statement = statement_for(scan_of(step), reordered, made_from_[position].table);
    advised.index = index;
    made_from_[position].wanted = std::move(reordered);
    return true;
  }

  const plan::Plan& plan_;
  std::vector<MissingIndex> missing_;
  std::vector<Request> made_from_;  // parallel to those
};

}  // namespace

std::vector<MissingIndex> missing_indexes(const plan::Plan& plan, const TableIndexes& existing) {
  std::vector<Request> requests;
  for (int position = 0; position < std::ssize(plan.steps); ++position) {
    const plan::Step& step = plan.steps[position];
    const auto* scan = step.rel->as<Scan>();
    if (scan == nullptr) continue;
    const auto own = existing.find(scan->table->oid);
    std::vector<TableIndexes::Child> tables{
        {scan->table->name, own != existing.end() ? own->second : std::vector<TableIndex>()}};
    if (const auto children = existing.children.find(scan->table->oid);
        !scan->table->only && children != existing.children.end())
      std::ranges::copy(children->second, std::back_inserter(tables));
    for (const plan::Index& index : step.indexes) {
      for (plan::Index& wanted : with_prefixes(index)) {
        wanted.rare_filters = rare_filters(existing, *step.rel, wanted);
        for (const auto& [name, indexes] : tables) {
          if (!is_covered(indexes, *step.rel, possible_part(wanted))) requests.push_back({position, wanted, name});
        }
      }
    }
  }
  std::ranges::stable_sort(requests, std::greater(), [](const Request& own) {
    return std::pair(own.wanted.columns.size(), is_partial(own.wanted));
  });
  Advisor advisor(plan);
  for (const Request& request : requests) advisor.add(request);
  return advisor.result();
}

}  // namespace ivm::explain
