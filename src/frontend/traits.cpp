// Walks a query to find its server traits. Their names enter fingerprints, so changing a name rebuilds the views that
// have that trait.
#include "frontend/traits.hpp"

#include "frontend/context.hpp"
#include "pg/nodes.hpp"
#include "rows/value.hpp"

namespace ivm::frontend {
namespace {

// PostgreSQL 16 changed how many digits a numeric has when it is raised to an integer.
constexpr const char* kPower = PG_VERSION_NUM >= 160000 ? "power 16" : "power 15";
// Each major version brings newer stemmers.
constexpr const char* kTextSearch = "text search " PG_MAJORVERSION;

const char* trait_of(Oid function) {
  if (function == F_NUMERIC_POWER || function == F_POWER_NUMERIC_NUMERIC || function == F_POW_NUMERIC_NUMERIC)
    return kPower;
  const Oid result = pg::call(get_func_rettype, function);
  // The body of a user-defined function cannot be inspected, so its result type is taken as a sign of what it may call.
  if (!built_in(function) && result == NUMERICOID) return kPower;
  if (result != TSVECTOROID && result != TSQUERYOID) return nullptr;
  return !built_in(function) || strstr(pg::call(get_func_name, function), "to_ts") != nullptr ? kTextSearch : nullptr;
}

class TraitFinder {
 public:
  explicit TraitFinder(Uses& uses) : uses_(uses) {}

  bool operator()(Node* node) {
    if (node == nullptr) return false;
    switch (nodeTag(node)) {
      case T_FuncExpr:
        note_call(castNode(FuncExpr, node)->funcid);
        note_computed(node);
        break;
      case T_OpExpr:
        note_call(pg::call(get_opcode, castNode(OpExpr, node)->opno));
        note_computed(node);
        break;
      case T_CoerceViaIO:
        note_computed(node);
        break;
      case T_Var:
      case T_Const:
      case T_CollateExpr:
      case T_RelabelType:
      case T_CoerceToDomain:
      case T_FieldSelect:
      case T_RowExpr:
        note_value(node);
        break;
      default:
        break;
    }
    return pg::any_child(node, std::ref(*this));
  }

  // The binary image of an anonymous record contains the OIDs of its fields' collations, so those OIDs are traits.
  void finish() {
    for (size_t i = 0; anonymous_ && i < collations_.size(); ++i)
      uses_.server_traits.insert("collation " + std::to_string(i) + " " + std::to_string(collations_[i]));
  }

 private:
  void note_call(Oid function) {
    if (const char* trait = trait_of(function)) uses_.server_traits.insert(trait);
  }

  void note_computed(Node* node) {
    uses_.foreign_bytes |= rows::may_be_padded(pg::call(exprType, node));
    note_value(node);
  }

  void note_value(Node* node) {
    const Oid type = pg::call(exprType, node), collation = pg::call(exprCollation, node);
    anonymous_ |= type == RECORDOID || type == RECORDARRAYOID;
    // pg_upgrade keeps the OIDs of only the few collations that are compiled into the server.
    if (collation >= FirstGenbkiObjectId && std::count(collations_.begin(), collations_.end(), collation) == 0)
      collations_.push_back(collation);
  }

  Uses& uses_;
  bool anonymous_ = false;
  std::vector<Oid> collations_;
};

}  // namespace

void note_traits(Node* query, Uses& uses) {
  TraitFinder finder(uses);
  finder(query);
  finder.finish();
}

}  // namespace ivm::frontend
