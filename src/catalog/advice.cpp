#include "catalog/advice.hpp"

#include "pg/catalog.hpp"
#include "pg/nodes.hpp"
#include "pg/session.hpp"
#include "pg/subtransaction.hpp"

extern "C" {
#include "catalog/partition.h"
#include "catalog/pg_statistic.h"
}

namespace ivm::catalog {
namespace {

std::set<int> attributes_read_by(Node* expression) {
  std::set<int> result;
  for (const Var* var : pg::items<Var>(pg::call(pull_var_clause, expression, 0))) result.insert(var->varattno);
  return result;
}

Node* without_labels(Node* expression) {
  while (IsA(expression, RelabelType)) expression = pg::node(castNode(RelabelType, expression)->arg);
  return expression;
}

// Answers a question about SQL over a table's columns, as the server's planner would.
class SqlTest {
 public:
  // The test gets the parsed expression.
  SqlTest(Oid owner, Oid table, std::function<bool(Node*)> test)
      : owner_(owner), table_(table), test_(std::move(test)) {}

  bool operator()(const std::string& sql) {
    if (const auto known = answers_->find(sql); known != answers_->end()) return known->second;
    bool holds = false;
    const auto ask = [&] {
      const pg::AsRole owner(owner_);
      const pg::WithSettings portable(pg::portable_settings());
      const Query* query = pg::analyze("SELECT " + sql + " FROM " + pg::relation_sql(table_));
      holds = test_(pg::node(linitial_node(TargetEntry, query->targetList)->expr));
    };
    // The text of an expression with user-defined operators may not parse. Parallel mode allows no subtransaction.
    ErrorData* error = IsInParallelMode() ? nullptr : pg::in_subtransaction(pg::Outcome::kRollBack, ask);
    if (error != nullptr && error->sqlerrcode == ERRCODE_QUERY_CANCELED) throw pg::Error{error};
    return (*answers_)[sql] = holds;
  }

 private:
  Oid owner_, table_;
  std::function<bool(Node*)> test_;
  std::shared_ptr<std::map<std::string, bool>> answers_ = std::make_shared<std::map<std::string, bool>>();
};

bool is_index_key(Node* parsed, Node* key, Oid collation) {
  return pg::same(without_labels(pg::call(eval_const_expressions, nullptr, parsed)), without_labels(key)) &&
         (collation == InvalidOid || collation == pg::call(exprCollation, parsed));
}

// The form in which the server keeps the predicate of an index.
List* as_predicate(Node* condition) {
  return pg::call([&] {
    auto* simple = reinterpret_cast<::Expr*>(eval_const_expressions(nullptr, condition));
    return make_ands_implicit(canonicalize_qual(simple, /*is_check=*/false));
  });
}

// A join never looks NULL up, so a predicate that leaves out only that is as good as none.
void describe_predicate(Oid owner, Relation table, Relation index, explain::TableIndex& result) {
  List* predicate = pg::call(RelationGetIndexPredicate, index);
  const auto requires_key = [&](Node* condition) {
    const NullTest* test = IVM_AS(NullTest, condition);
    const Var* column =
        test != nullptr && test->nulltesttype == IS_NOT_NULL ? IVM_AS(Var, pg::node(test->arg)) : nullptr;
    return column != nullptr && column->varattno == index->rd_index->indkey.values[0];
  };
  if (predicate == NIL) return;
  result.implies = SqlTest(owner, table->rd_id, [=](Node* parsed) {
    return pg::call(predicate_implied_by, as_predicate(parsed), predicate, /*weak=*/false);
  });
  if (std::ranges::all_of(pg::items<Node>(predicate), requires_key)) return;
  result.follows_from = SqlTest(owner, table->rd_id, [=](Node* parsed) {
    return pg::call(predicate_implied_by, predicate, as_predicate(parsed), /*weak=*/false);
  });
}

// What ANALYZE has found in a column.
struct Spread {
  double values;
  double share;  // of the rows that have one value, on average
};

std::optional<Spread> spread_of(Relation relation, AttrNumber attribute) {
  const bool inherited = relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
  HeapTuple row = pg::call(SearchSysCache3, STATRELATTINH, ObjectIdGetDatum(relation->rd_id), Int16GetDatum(attribute),
                           BoolGetDatum(inherited));
  if (row == nullptr) return std::nullopt;
  const double distinct = pg::form<FormData_pg_statistic>(row).stadistinct;
  const double nulls = pg::form<FormData_pg_statistic>(row).stanullfrac;
  pg::call(ReleaseSysCache, row);
  // A negative number of values is a share of the rows.
  const double values = distinct < 0 ? -distinct * relation->rd_rel->reltuples : distinct;
  return Spread{values, values > 0 ? (1 - nulls) / values : 0};
}

// Whether few rows share a value.
bool is_selective(Relation relation, AttrNumber attribute) {
  constexpr double kLeastValues = 100, kMostRowsEach = 50;
  const double values = spread_of(relation, attribute).value_or(Spread{}).values;
  return values >= kLeastValues && relation->rd_rel->reltuples <= kMostRowsEach * values;
}

double planned_rows(Oid table, Node* condition) {
  Query* query = pg::analyze("SELECT FROM " + pg::relation_sql(table));
  query->jointree->quals = condition;
  return pg::call(pg_plan_query, query, "", 0, nullptr)->planTree->plan_rows;
}

// Whether few rows meet a condition on one column. Without statistics, as for any expression, the planner only guesses.
// A condition on the partition key needs no index.
bool is_rare(Oid oid, Node* condition) {
  constexpr double kRareShare = 0.1;
  const pg::Table table(oid, AccessShareLock);
  const std::set<int> attributes = attributes_read_by(condition);
  if (attributes.size() != 1) return false;
  const auto attribute = static_cast<AttrNumber>(*attributes.begin());
  const auto computes = [](Node* node) {
    return !IsA(node, List) && !IsA(node, CaseWhen) && !IsA(without_labels(node), Var) &&
           pg::call(contain_var_clause, node) && pg::call(exprType, node) != BOOLOID;
  };
  Bitmapset* read = pg::call(bms_make_singleton, attribute - FirstLowInvalidHeapAttributeNumber);
  return spread_of(table, attribute) && !pg::any_node(condition, computes) &&
         !pg::call(has_partition_attrs, static_cast<Relation>(table), read, nullptr) &&
         planned_rows(oid, condition) <= kRareShare * planned_rows(oid, nullptr);
}

explain::TableIndexes::Statistics describe_statistics(Oid owner, Oid oid) {
  constexpr double kLeastRowsEach = 100;
  const auto has_many_rows_for = [=](const std::set<int>& attributes) {
    const pg::Table table(oid, AccessShareLock);
    double rows = table->rd_rel->reltuples;
    for (const int attribute : attributes)
      rows *= spread_of(table, static_cast<AttrNumber>(attribute)).value_or(Spread{}).share;
    return rows >= kLeastRowsEach;
  };
  return {has_many_rows_for, SqlTest(owner, oid, [=](Node* parsed) { return is_rare(oid, parsed); })};
}

explain::TableIndex::Column describe_column(Relation index, int position, Node* key) {
  const int options = index->rd_indoption[position];
  const Oid family = index->rd_opfamily[position];
  const TypeCacheEntry& type =
      *pg::call(lookup_type_cache, pg::call(exprType, key), TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);
  // A BRIN index finds pages, and how few depends on the order of the rows.
  const bool usable = index->rd_rel->relam != BRIN_AM_OID;
  const auto has = [&](Oid op) { return usable && op != InvalidOid && pg::call(op_in_opfamily, op, family); };
  return {.attributes = attributes_read_by(key),
          .descending = (options & INDOPTION_DESC) != 0,
          .nulls_first = (options & INDOPTION_NULLS_FIRST) != 0,
          .family = usable ? family : InvalidOid,
          .has_equality = has(type.eq_opr),
          .has_order = has(type.lt_opr)};
}

Node* column_of(Relation table, AttrNumber attribute) {
  const FormData_pg_attribute& own = *TupleDescAttr(table->rd_att, attribute - 1);
  return pg::node(pg::call(makeVar, 1, attribute, own.atttypid, own.atttypmod, own.attcollation, 0));
}

explain::TableIndex describe_index(Oid owner, Relation table, Relation index) {
  const FormData_pg_index& form = *index->rd_index;
  explain::TableIndex result{.columns = {}, .unique = form.indisunique, .ordered = index->rd_indam->amcanorder};
  describe_predicate(owner, table, index, result);
  const std::vector<Node*> expressions = pg::items<Node>(pg::call(RelationGetIndexExpressions, index));
  auto expression = expressions.begin();
  for (int i = 0; i < form.indnkeyatts; ++i) {
    const AttrNumber attribute = form.indkey.values[i];
    const Oid collation = index->rd_indcollation[i];
    Node* key = attribute == 0 ? *expression++ : column_of(table, attribute);
    explain::TableIndex::Column& column = result.columns.emplace_back(describe_column(index, i, key));
    if (attribute == 0 || (collation != InvalidOid && collation != pg::call(exprCollation, key))) {
      column.is_expression =
          SqlTest(owner, table->rd_id, [=](Node* parsed) { return is_index_key(parsed, key, collation); });
    } else {
      column.selective = is_selective(table, attribute);
    }
  }
  return result;
}

// The indexes of `own`, with the attribute numbers of `scanned`, which is that table or one that it inherits from.
std::vector<explain::TableIndex> describe_indexes(Oid owner, Oid own, Oid scanned) {
  std::vector<explain::TableIndex> result;
  const pg::Table table(own, AccessShareLock);
  for (const Oid oid : pg::oids(pg::call(RelationGetIndexList, static_cast<Relation>(table)))) {
    const pg::Table index(oid, AccessShareLock);
    if (!index->rd_index->indisvalid) continue;
    for (explain::TableIndex::Column& column : result.emplace_back(describe_index(owner, table, index)).columns) {
      for (const int number : own != scanned ? std::exchange(column.attributes, {}) : std::set<int>()) {
        const char* name = pg::call(get_attname, own, static_cast<AttrNumber>(number), /*missing_ok=*/true);
        column.attributes.insert(name != nullptr ? pg::call(get_attnum, scanned, name) : 0);
      }
    }
  }
  return result;
}

}  // namespace

explain::TableIndexes table_indexes(const View& view) {
  explain::TableIndexes result;
  for (const plan::Step& step : view.plan.steps) {
    const auto* scan = step.rel->as<algebra::Scan>();
    if (scan == nullptr) continue;
    const Oid table = scan->table->oid;
    if (!result.contains(table)) {
      result[table] = describe_indexes(view.owner, table, table);
      result.statistics[table] = describe_statistics(view.owner, table);
    }
    // A partition has all the indexes of its parent.
    if (scan->table->only || pg::call(get_rel_relkind, table) != RELKIND_RELATION || result.children.contains(table))
      continue;
    for (const Oid child : pg::with_descendants(table, AccessShareLock)) {
      if (child != table)
        result.children[table].push_back({pg::relation_sql(child), describe_indexes(view.owner, child, table)});
    }
  }
  return result;
}

}  // namespace ivm::catalog
