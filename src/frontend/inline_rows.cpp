// Proves that a function's body has at most one row. It then needs no LIMIT, which would cost a backing table.
#include "frontend/context.hpp"
#include "frontend/inline.hpp"
#include "pg/catalog.hpp"
#include "pg/nodes.hpp"

namespace ivm::frontend {
namespace {

// The columns of each PRIMARY KEY and UNIQUE constraint that holds at all times, for all the rows that are scanned.
// Other unique indexes do not count, because they can come and go while writers run.
std::vector<std::vector<AttrNumber>> unique_keys(const RangeTblEntry& entry) {
  std::vector<std::vector<AttrNumber>> keys;
  if (entry.rtekind != RTE_RELATION) return keys;
  if (entry.inh && entry.relkind != RELKIND_PARTITIONED_TABLE && pg::with_descendants(entry.relid).size() > 1)
    return keys;
  const auto read = [&](HeapTuple tuple, TupleDesc columns) {
    const auto& row = pg::form<FormData_pg_constraint>(tuple);
    if ((row.contype != CONSTRAINT_PRIMARY && row.contype != CONSTRAINT_UNIQUE) || row.condeferrable ||
        !pg::call(get_index_isvalid, row.conindid))
      return;
    ArrayType* list = pg::call([&] {
      bool null = false;
      return DatumGetArrayTypeP(heap_getattr(tuple, Anum_pg_constraint_conkey, columns, &null));
    });
    const auto* numbers = reinterpret_cast<const AttrNumber*>(ARR_DATA_PTR(list));
    keys.emplace_back(numbers, numbers + ARR_DIMS(list)[0]);
  };
  pg::scan_catalog(ConstraintRelationId, ConstraintRelidTypidNameIndexId, {{Anum_pg_constraint_conrelid, entry.relid}},
                   read);
  return keys;
}

// A table is fixed if the conditions equate one of its keys with values from the arguments and from fixed tables.
class FixedTables {
 public:
  explicit FixedTables(const Query& query) : query_(query) {}

  bool all() {
    if (!add(pg::node(query_.jointree))) return false;
    while (!open_.empty()) {
      const auto next = std::find_if(open_.begin(), open_.end(), [&](int table) { return is_fixed(table); });
      if (next == open_.end()) return false;
      open_.erase(next);
    }
    return true;
  }

 private:
  // Collects the tables and the conditions of a join tree. Returns false if it has an outer join.
  bool add(Node* node) {
    const auto add_all = [&](const List* list) {
      return std::ranges::all_of(pg::items<Node>(list), [&](Node* item) { return add(item); });
    };
    if (const FromExpr* from = IVM_AS(FromExpr, node)) return add_all(from->fromlist) && add(from->quals);
    if (const JoinExpr* join = IVM_AS(JoinExpr, node))
      return join->jointype == JOIN_INNER && add(join->larg) && add(join->rarg) && add(join->quals);
    if (is_andclause(node)) return add_all(castNode(BoolExpr, node)->args);
    if (const RangeTblRef* table = IVM_AS(RangeTblRef, node)) open_.insert(table->rtindex);
    if (const OpExpr* op = IVM_AS(OpExpr, node); op && list_length(op->args) == 2) conditions_.push_back(op);
    return true;
  }

  bool is_fixed(int table) const {
    return std::ranges::any_of(unique_keys(*rt_fetch(table, query_.rtable)), [&](const std::vector<AttrNumber>& key) {
      return std::ranges::all_of(key, [&](AttrNumber column) {
        return std::ranges::any_of(conditions_, [&](const OpExpr* op) { return fixes(*op, table, column); });
      });
    });
  }

  bool fixes(const OpExpr& op, int table, AttrNumber column) const {
    for (const int side : {0, 1}) {
      Node* operand = pg::node(list_nth(op.args, side));
      if (const RelabelType* relabel = IVM_AS(RelabelType, operand)) operand = pg::node(relabel->arg);
      const Var* var = IVM_AS(Var, operand);
      if (!var || var->varno != table || var->varattno != column || varies(pg::node(list_nth(op.args, 1 - side))))
        continue;
      // It must be the constraint's equality. One between types with no common hash, such as timestamp and
      // timestamptz, may hold for two different keys.
      const Oid family = pg::call(lookup_type_cache, var->vartype, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
      return pg::call(get_op_opfamily_strategy, op.opno, family) == BTEqualStrategyNumber &&
             pg::call(op_hashjoinable, op.opno, var->vartype) &&
             (op.inputcollid == var->varcollid || deterministic(op.inputcollid));
    }
    return false;
  }

  bool varies(Node* value) const {
    if (const Var* var = IVM_AS(Var, value)) return open_.contains(var->varno);
    return IsA(value, SubLink) || pg::any_child(value, [&](Node* child) { return varies(child); });
  }

  const Query& query_;
  std::set<int> open_;  // the range table indexes of the FROM items that are not known to be fixed
  std::vector<const OpExpr*> conditions_;
};

}  // namespace

bool has_at_most_one_row(const Query& body) {
  Node* limit = body.limitCount != nullptr ? pg::call(strip_implicit_coercions, body.limitCount) : nullptr;
  if (const Const* count = IVM_AS(Const, limit);
      count && count->consttype == INT4OID && !count->constisnull && DatumGetInt32(count->constvalue) == 1)
    return body.limitOption != LIMIT_OPTION_WITH_TIES;
  if (body.hasTargetSRFs || body.setOperations != nullptr || body.groupingSets != NIL) return false;
  if (body.groupClause == NIL && (body.hasAggs || body.havingQual != nullptr)) return true;
  return FixedTables(body).all();
}

}  // namespace ivm::frontend
