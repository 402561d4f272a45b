#include "aggregates/folder.hpp"

#include "pg/aggregate.hpp"
#include "pg/catalog.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "pg/subtransaction.hpp"

extern "C" {
#include "executor/nodeAgg.h"
#include "utils/expandeddatum.h"
}

namespace ivm::aggregates {
using Removal = algebra::Fold::Removal;

namespace {

void check_execute(Oid function, Oid role, ObjectType kind) {
  pg::call([&] {
    if (!pg::may_execute(function, role)) aclcheck_error(ACLCHECK_NO_PRIV, kind, get_func_name(function));
    InvokeFunctionExecuteHook(function);
  });
}

Oid owner_of(Oid function) {
  HeapTuple tuple = pg::call([&] { return SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)); });
  return tuple != nullptr ? pg::form<FormData_pg_proc>(tuple).proowner : InvalidOid;
}

void pass(FunctionCallInfo function, size_t position, rows::Value value) {
  function->args[position] = {value.datum, value.null};
}

bool is_strict(FunctionCallInfo function) { return function->flinfo->fn_strict; }

}  // namespace

Folder::Folder(const algebra::Fold& fold) : moving_(fold.removal == Removal::kInverse), removal_(fold.removal) {
  const pg::Use own(memory_);
  call_ = static_cast<Aggref*>(pg::call(stringToNode, fold.call.c_str()));
  check_execute(call_->aggfnoid, GetUserId(), OBJECT_AGGREGATE);
  row_ = pg::aggregate_row(call_->aggfnoid);
  width_ = fold.args.size();
  call_->aggtranstype = type_ = pg::state_type(*call_, moving_ ? row_.aggmtranstype : row_.aggtranstype);
  pg::call(get_typlenbyval, type_, &length_, &by_value_);
  codec_.emplace(type_ == INTERNALOID ? BYTEAOID : type_, -1, call_->inputcollid);
  const char* initial =
      pg::initial_state(call_->aggfnoid, moving_ ? Anum_pg_aggregate_aggminitval : Anum_pg_aggregate_agginitval);
  pg::call([&] {
    if (initial != nullptr) {
      Oid input = InvalidOid, parameter = InvalidOid;
      getTypeInputInfo(type_, &input, &parameter);
      initial_ = {OidInputFunctionCall(input, const_cast<char*>(initial), parameter, -1), false};
    }
    // These are the fields that AggCheckCallContext, AggGetAggref and their like read.
    node_ = makeNode(AggState);
    node_->curaggcontext = lasting_ = CreateStandaloneExprContext();
    node_->tmpcontext = scratch_ = CreateStandaloneExprContext();
    node_->curpertrans = static_cast<AggStatePerTrans>(palloc0(sizeof(AggStatePerTransData)));
    node_->curpertrans->aggref = call_;
  });
  prepare_functions();
}

FunctionCallInfo Folder::prepare(Oid function, ::Expr* expression, int arguments) {
  check_execute(function, owner_of(call_->aggfnoid), OBJECT_FUNCTION);
  auto* info = pg::allocate<FmgrInfo>();
  auto* result = reinterpret_cast<FunctionCallInfo>(pg::allocate<char>(SizeForFunctionCallInfo(arguments)));
  pg::call(fmgr_info, function, info);
  info->fn_expr = pg::node(expression);
  InitFunctionCallInfoData(*result, info, static_cast<int16>(arguments), call_->inputcollid, pg::node(node_), nullptr);
  return result;
}

// Polymorphic functions learn their types from these expressions.
void Folder::prepare_functions() {
  const pg::Use own(memory_);
  std::vector<Oid> types = pg::oids(call_->aggargtypes);
  const int width = static_cast<int>(width_);
  ::Expr *expression = nullptr, *inverse_expression = nullptr;
  const Oid transition = moving_ ? row_.aggmtransfn : row_.aggtransfn;
  const Oid inverse = moving_ ? row_.aggminvtransfn : InvalidOid;
  pg::call(build_aggregate_transfn_expr, types.data(), width, 0, call_->aggvariadic, type_, call_->inputcollid,
           transition, inverse, &expression, &inverse_expression);
  add_ = prepare(transition, expression, width + 1);
  if (moving_) remove_ = prepare(inverse, inverse_expression, width + 1);

  if (removal_ == Removal::kCombine) {
    pg::call(build_aggregate_transfn_expr, &type_, 1, 0, false, type_, call_->inputcollid, row_.aggcombinefn,
             InvalidOid, &expression, nullptr);
    combine_ = prepare(row_.aggcombinefn, expression, 2);
  }
  if (type_ == INTERNALOID) {
    pg::call(build_aggregate_serialfn_expr, row_.aggserialfn, &expression);
    serialize_ = prepare(row_.aggserialfn, expression, 1);
    pg::call(build_aggregate_deserialfn_expr, row_.aggdeserialfn, &expression);
    deserialize_ = prepare(row_.aggdeserialfn, expression, 2);
  }
  if (const Oid last = moving_ ? row_.aggmfinalfn : row_.aggfinalfn; last != InvalidOid) {
    const int count = (moving_ ? row_.aggmfinalextra : row_.aggfinalextra) ? width + 1 : 1;
    pg::call(build_aggregate_finalfn_expr, types.data(), count, type_, call_->aggtype, call_->inputcollid, last,
             &expression);
    finish_ = prepare(last, expression, count);
    for (int i = 1; i < count; ++i) pass(finish_, i, {});
  }
}

rows::Value Folder::invoke(FunctionCallInfo function) {
  const pg::Use scratch(scratch_->ecxt_per_tuple_memory);
  function->isnull = false;
  const Datum result = pg::call([&] { return FunctionCallInvoke(function); });
  return {result, function->isnull};
}

// Makes a function's result the state. The function may have returned its own argument, or an expanded value that it
// has put into the lasting context.
void Folder::keep(rows::Value value) {
  const rows::Value old = std::exchange(state_.value, value);
  if (by_value_ || (!value.null && !old.null && value.datum == old.datum)) return;
  const pg::Use lasting(lasting_->ecxt_per_tuple_memory);
  pg::call([&] {
    if (!value.null && !(DatumIsReadWriteExpandedObject(value.datum, false, length_) &&
                         MemoryContextGetParent(DatumGetEOHP(value.datum)->eoh_context) == CurrentMemoryContext))
      state_.value.datum = datumCopy(value.datum, false, length_);
    if (old.null) return;
    DatumIsReadWriteExpandedObject(old.datum, false, length_) ? DeleteExpandedObject(old.datum)
                                                              : pfree(DatumGetPointer(old.datum));
  });
}

void Folder::start() {
  state_ = {};
  combined_ = false;
  set_aside_.clear();
  pg::call(ReScanExprContext, lasting_);
  pg::call(ReScanExprContext, scratch_);
  keep(initial_);
}

// The value is in the scratch context.
Folder::State Folder::read(std::string_view image) {
  const pg::Use scratch(scratch_->ecxt_per_tuple_memory);
  State result;
  result.rows = rows::take<int64>(image);
  result.value = codec_->read(image);
  if (deserialize_ == nullptr || result.value.null) return result;
  pass(deserialize_, 0, result.value);
  pass(deserialize_, 1, {PointerGetDatum(nullptr), false});
  result.value = invoke(deserialize_);
  return result;
}

// A deserialized state is fit only for the combine function, which makes a lasting one from it.
void Folder::load(std::string_view image) {
  start();
  const State stored = read(image);
  if (deserialize_ != nullptr) {
    merge(stored);
  } else {
    keep(stored.value);
    state_.rows = stored.rows;
  }
}

void Folder::reunite() {
  if (set_aside_.empty()) return;
  const std::string earlier = std::exchange(set_aside_, {}), later = save();
  load(earlier);
  merge(read(later));
}

std::string Folder::save() {
  reunite();
  const pg::Use scratch(scratch_->ecxt_per_tuple_memory);
  rows::Value value = state_.value;
  if (serialize_ != nullptr && !value.null) {
    pass(serialize_, 0, value);
    value = invoke(serialize_);
  } else if (!value.null) {
    codec_->size(value.datum);  // flattens it
  }
  std::string image;
  rows::append(image, state_.rows);
  codec_->write(value, image);
  return image;
}

bool Folder::skips(rows::Row args) const {
  return is_strict(add_) && std::any_of(args.nulls, args.nulls + width_, std::identity());
}

rows::Value Folder::step(FunctionCallInfo function, rows::Row args) {
  pass(function, 0, state_.value);
  for (size_t i = 0; i < width_; ++i) pass(function, i + 1, args[i]);
  return invoke(function);
}

// A strict function starts with the first value if there is no initial state, and stops once it has returned NULL.
void Folder::add(rows::Row args, int64 copies) {
  if (copies > 0 && combined_ && deserialize_ != nullptr) {
    std::string earlier = save();
    start();
    set_aside_ = std::move(earlier);
  }
  for (; copies > 0 && !skips(args); --copies, ++state_.rows) {
    pg::check_interrupts();
    if (!is_strict(add_) || !state_.value.null) {
      keep(step(add_, args));
    } else if (state_.rows == 0) {
      keep(args[0]);
    }
    ResetExprContext(scratch_);
  }
}

// A window only ever removes its oldest row, and an inverse function may rely on that. So its result is accepted only
// if adding the row again gives exactly the state from before.
bool Folder::remove_one(rows::Row args) {
  pg::check_interrupts();
  if (state_.rows == 1) return start(), true;
  if (state_.rows < 1 || state_.value.null) return false;
  const std::string before = save();
  keep(step(remove_, args));
  --state_.rows;
  if (state_.value.null) return false;
  const std::string after = save();
  add(args, 1);
  if (save() != before) return false;
  // A state that has not changed may show this very row, as that of last() does.
  const auto value_in = [](std::string_view image) { return image.substr(sizeof(int64)); };
  if (value_in(after) == value_in(before)) {
    start();
    add(args, 1);
    if (value_in(save()) == value_in(before)) return false;
  }
  load(after);
  return true;
}

// An inverse may fail where the query does not, as that of a product does for a zero.
bool Folder::remove(const rows::Rows& changed) {
  if (!moving_ || IsInParallelMode()) return false;
  bool removed = true;
  ErrorData* error = pg::in_subtransaction(pg::Outcome::kKeep, [&] {
    changed.for_each([&](rows::Row args, int64 weight) {
      for (; weight < 0 && removed && !skips(args); ++weight) removed = remove_one(args);
    });
  });
  if (error == nullptr) return removed;
  if (!pg::is_caused_by_data(*error)) throw pg::Error{error};
  pg::call(FreeErrorData, error);
  // What a function has cached may refer to the call that failed.
  prepare_functions();
  return false;
}

// A strict combine function would skip the NULL at which a strict transition function has stopped.
bool Folder::merge(State other) {
  if (other.rows == 0) return true;
  const bool is_first = state_.rows == 0 && deserialize_ == nullptr, has_null = state_.value.null || other.value.null;
  if (!is_first && deserialize_ == nullptr && is_strict(add_) && has_null) return false;
  if (!is_first && (!is_strict(combine_) || !has_null)) {
    pass(combine_, 0, state_.value);
    pass(combine_, 1, other.value);
    keep(invoke(combine_));
    if (state_.value.null && is_strict(combine_)) return false;
  } else if (is_first || state_.value.null) {
    keep(other.value);
  }
  state_.rows += other.rows;
  combined_ = true;
  ResetExprContext(scratch_);
  return true;
}

// Every part starts from the initial state, so that must add nothing when it is combined.
bool Folder::starts_from_identity() {
  if (initial_.null) return true;
  if (from_identity_) return *from_identity_;
  const std::string current = save();
  start();
  state_.rows = 1;
  const std::string once = save();
  const bool merged = merge(read(once));
  state_.rows = 1;
  from_identity_ = merged && save() == once;
  load(current);
  return *from_identity_;
}

bool Folder::combine(std::string_view image) {
  if (deserialize_ != nullptr && !combined_) load(save());
  return starts_from_identity() && merge(read(image));
}

bool Folder::add_by_doubling(rows::Row args, int64 copies) {
  constexpr int64 kFewCopies = 64;
  if (copies <= kFewCopies) return add(args, copies), true;
  std::string total = save();
  start();
  add(args, 1);
  for (std::string power = save(); copies > 0; copies /= 2) {
    for (std::string* target : {copies % 2 == 1 ? &total : nullptr, copies > 1 ? &power : nullptr}) {
      if (target == nullptr) continue;
      load(*target);
      if (!combine(power)) return false;
      *target = save();
    }
  }
  load(total);
  return true;
}

rows::Value Folder::finish() {
  reunite();
  rows::Value result = state_.value;
  if (finish_ != nullptr && is_strict(finish_) && (result.null || finish_->nargs > 1)) {
    result = {};
  } else if (finish_ != nullptr) {
    pass(finish_, 0, {MakeExpandedObjectReadOnly(result.datum, result.null, length_), result.null});
    result = invoke(finish_);
  }
  if (!result.null) {
    int16 length = 0;
    bool by_value = false;
    pg::call(get_typlenbyval, call_->aggtype, &length, &by_value);
    result.datum = pg::call(datumCopy, result.datum, by_value, length);
  }
  // Runs the callbacks that the functions have registered to release what the state holds.
  start();
  return result;
}

}  // namespace ivm::aggregates
