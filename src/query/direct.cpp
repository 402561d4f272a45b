#include "query/direct.hpp"

#include "pg/catalog.hpp"
#include "pg/compat.hpp"
#include "pg/nodes.hpp"
#include "query/index_lookup.hpp"
#include "query/probe_cache.hpp"
#include "query/sieve.hpp"

extern "C" {
#include "executor/nodeIndexscan.h"
}

namespace ivm::query {

namespace {

// What the expressions of one plan share.
struct Parameters {
  ParamExecData* of_loops;
  std::vector<ExprContext*>& contexts;  // each run gives them its clock values

  ExprContext* new_context() const {
    contexts.push_back(pg::call(CreateStandaloneExprContext));
    contexts.back()->ecxt_param_exec_vals = of_loops;
    return contexts.back();
  }
};

}  // namespace

// One plan node. It pushes its rows to the node above.
class DirectPlan::PlanNode {
 public:
  PlanNode(const Plan& plan, const Parameters& parameters) {
    context_ = parameters.new_context();
    pg::call([&] {
      filter_ = ExecInitQual(plan.qual, nullptr);
      result_ = MakeSingleTupleTableSlot(ExecTypeFromTL(plan.targetlist), &TTSOpsVirtual);
      if (!IsA(&plan, Append))
        projection_ = ExecBuildProjectionInfo(plan.targetlist, context_, result_, nullptr, nullptr);
    });
  }
  virtual ~PlanNode() = default;

  // Returns false if `emit` did.
  virtual bool produce(Arguments arguments, Emit emit) = 0;
  // Closes what a run has opened. After an error it is not called, and the plan is discarded.
  virtual void finish() {}
  TupleDesc descriptor() const { return result_->tts_tupleDescriptor; }

 protected:
  // Filters and projects the current row.
  bool output(Emit emit) {
    TupleTableSlot* slot = pg::call([&] {
      ResetExprContext(context_);
      return ExecQual(filter_, context_) ? ExecProject(projection_) : nullptr;
    });
    return slot == nullptr || emit(slot);
  }

  ExprContext* context_ = nullptr;
  TupleTableSlot* result_ = nullptr;

 private:
  ExprState* filter_ = nullptr;
  ProjectionInfo* projection_ = nullptr;
};

namespace {

using PlanNode = DirectPlan::PlanNode;
using PlanNodes = std::vector<std::unique_ptr<PlanNode>>;

// How many of a node's rows the nodes above it read.
enum class Demand {
  kAllRows,   // they stop early only if there can be no further row
  kFirstRow,  // a semi or anti join stops at the first match
};

class ReadArgument : public PlanNode {
 public:
  ReadArgument(const NamedTuplestoreScan& plan, const Parameters& parameters)
      : PlanNode(plan.scan.plan, parameters),
        position_(std::stoul(plan.enrname + 1)),
        memory_(CurrentMemoryContext),
        sieve_(plan.scan.plan.qual) {}

  bool produce(Arguments arguments, Emit emit) override {
    const rows::Rows& rows = *arguments[position_];
    TupleTableSlot*& slot = context_->ecxt_scantuple;
    if (slot == nullptr) {
      const pg::Use lasting(memory_);
      slot = pg::call([&] {
        return ExecStoreAllNullTuple(
            MakeSingleTupleTableSlot(CreateTupleDescCopy(rows.shape().descriptor()), &TTSOpsVirtual));
      });
    }
    rows::Rows::Reader reader(rows);
    for (rows::Row row{}; sieve_.next(reader, row);) {
      std::copy_n(row.values, slot->tts_nvalid, slot->tts_values);
      std::copy_n(row.nulls, slot->tts_nvalid, slot->tts_isnull);
      if (!output(emit)) return false;
    }
    return true;
  }

 private:
  size_t position_;
  MemoryContext memory_;
  Sieve sieve_;
};

class ProbeIndex : public PlanNode {
 public:
  // The probe's results are cached only if the nodes above read all of them, and they depend on nothing but the keys.
  ProbeIndex(const IndexScan& plan, Oid table, const Parameters& parameters, Demand demand)
      : PlanNode(plan.scan.plan, parameters),
        plan_(plan),
        table_oid_(table),
        index_oid_(plan.indexid),
        direction_(plan.indexorderdir) {
    keys_context_ = parameters.new_context();
    pg::call([&] {
      recheck_ = ExecInitQual(plan.indexqualorig, nullptr);
      Relation index = index_open(index_oid_, AccessShareLock);
      ExecIndexBuildScanKeys(nullptr, index, plan.indexqual, false, &keys_, &key_count_, &runtime_keys_,
                             &runtime_count_, nullptr, nullptr);
      index_close(index, NoLock);
    });
    const Plan& own = plan.scan.plan;
    can_cache_ = demand == Demand::kAllRows && !pg::call(reads_parameter, pg::node(own.qual), nullptr) &&
                 !pg::call(reads_parameter, pg::node(own.targetlist), nullptr);
  }

  bool produce(Arguments /*arguments*/, Emit emit) override {
    pg::call([&] {
      ResetExprContext(keys_context_);
      ExecIndexEvalRuntimeKeys(keys_context_, runtime_keys_, runtime_count_);
    });
    ProbeCache* cache = can_cache_ ? ProbeCache::if_worthwhile(record_) : nullptr;
    if (cache == nullptr) return scan(emit);
    if (!probe_) describe();
    for (int i = 0; i < runtime_count_; ++i) {
      const ScanKeyData& key = *runtime_keys_[i].scan_key;
      probe_->key.set(i, {key.sk_argument, (key.sk_flags & SK_ISNULL) != 0});
    }
    return cache->answer(
        *probe_, record_, result_, [&](Emit to) { return scan(to); }, emit);
  }

  void finish() override {
    if (!lookup_) return;
    pg::call([&] {
      ExecDropSingleTupleTableSlot(context_->ecxt_scantuple);
      lookup_->close();
      index_close(lookup_->index, NoLock);
      table_close(lookup_->table, NoLock);
    });
    lookup_.reset();
  }

 private:
  static bool reads_parameter(Node* node, void* /*context*/) {
    return node != nullptr &&
           (IsA(node, Param) || expression_tree_walker(node, IVM_CALLBACK(bool, reads_parameter), nullptr));
  }

  void describe() {
    std::vector<rows::Column> keys(runtime_count_);
    for (int i = 0; i < runtime_count_; ++i)
      keys[i].type = pg::call(exprType, pg::node(runtime_keys_[i].key_expr->expr));
    std::string description = std::to_string(index_oid_) + " " + std::to_string(direction_);
    for (const List* part : {plan_.indexqual, plan_.scan.plan.qual, plan_.scan.plan.targetlist})
      description += pg::call(nodeToString, part);
    probe_.emplace(std::move(description), std::move(keys), descriptor());
  }

  void open() {
    // The lookup stays open for the run, so it must not allocate in a context that is reset for each row.
    MemoryContext previous = MemoryContextSwitchTo(CurTransactionContext);
    Relation table = table_open(table_oid_, NoLock);
    context_->ecxt_scantuple = table_slot_create(table, nullptr);
    lookup_.emplace(table, index_open(index_oid_, AccessShareLock), std::span(keys_, key_count_), direction_,
                    GetActiveSnapshot());
    MemoryContextSwitchTo(previous);
  }

  bool scan(Emit emit) {
    bool started = false;
    const auto next = [&] {
      if (!lookup_) open();
      if (!std::exchange(started, true)) lookup_->start();
      while (lookup_->next(context_->ecxt_scantuple)) {
        if (!lookup_->needs_recheck() || ExecQualAndReset(recheck_, context_)) return true;
      }
      return false;
    };
    while (pg::call(next)) {
      if (!output(emit)) return false;
    }
    return true;
  }

  const IndexScan& plan_;
  Oid table_oid_, index_oid_;
  ScanDirection direction_;
  ExprContext* keys_context_ = nullptr;
  ExprState* recheck_ = nullptr;
  ScanKey keys_ = nullptr;
  IndexRuntimeKeyInfo* runtime_keys_ = nullptr;
  int key_count_ = 0, runtime_count_ = 0;
  std::optional<IndexLookup> lookup_;
  bool can_cache_ = false;
  ProbeCache::Record record_;
  std::optional<ProbeCache::Probe> probe_;  // made when the cache is first used, which a small change never does
};

class Loop : public PlanNode {
 public:
  Loop(const NestLoop& plan, PlanNodes inputs, const Parameters& parameters)
      : PlanNode(plan.join.plan, parameters), plan_(plan), outer_(std::move(inputs[0])), inner_(std::move(inputs[1])) {
    pg::call([&] {
      condition_ = ExecInitQual(plan.join.joinqual, nullptr);
      padding_ = ExecStoreAllNullTuple(MakeSingleTupleTableSlot(inner_->descriptor(), &TTSOpsVirtual));
    });
  }

  bool produce(Arguments arguments, Emit emit) override {
    const JoinType kind = plan_.join.jointype;
    return outer_->produce(arguments, [&](TupleTableSlot* outer) {
      context_->ecxt_outertuple = outer;
      for (int i = 0; i < list_length(plan_.nestParams); ++i) {
        const auto* binding = list_nth_node(NestLoopParam, plan_.nestParams, i);
        ParamExecData& parameter = context_->ecxt_param_exec_vals[binding->paramno];
        parameter.value = outer->tts_values[binding->paramval->varattno - 1];
        parameter.isnull = outer->tts_isnull[binding->paramval->varattno - 1];
      }
      bool matched = false, wanted = true;
      inner_->produce(arguments, [&](TupleTableSlot* inner) {
        context_->ecxt_innertuple = inner;
        if (condition_ != nullptr && !pg::call(ExecQualAndReset, condition_, context_)) return true;
        matched = true;
        if (kind != JOIN_ANTI) wanted = output(emit);
        return wanted && !plan_.join.inner_unique && (kind == JOIN_INNER || kind == JOIN_LEFT);
      });
      if (matched || (kind != JOIN_LEFT && kind != JOIN_ANTI)) return wanted;
      context_->ecxt_innertuple = padding_;
      return output(emit);
    });
  }

  void finish() override {
    outer_->finish();
    inner_->finish();
  }

 private:
  const NestLoop& plan_;
  std::unique_ptr<PlanNode> outer_, inner_;
  ExprState* condition_ = nullptr;
  TupleTableSlot* padding_ = nullptr;
};

class Concatenate : public PlanNode {
 public:
  Concatenate(const Plan& plan, PlanNodes inputs, const Parameters& parameters)
      : PlanNode(plan, parameters), inputs_(std::move(inputs)) {}

  bool produce(Arguments arguments, Emit emit) override {
    return std::all_of(inputs_.begin(), inputs_.end(),
                       [&](const auto& input) { return input->produce(arguments, emit); });
  }

  void finish() override {
    for (const auto& input : inputs_) input->finish();
  }

 private:
  PlanNodes inputs_;
};

class Project : public PlanNode {
 public:
  Project(const Plan& plan, PlanNodes inputs, const Parameters& parameters)
      : PlanNode(plan, parameters), input_(std::move(inputs[0])) {}

  bool produce(Arguments arguments, Emit emit) override {
    return input_->produce(arguments, [&](TupleTableSlot* slot) {
      context_->ecxt_scantuple = context_->ecxt_outertuple = slot;
      return output(emit);
    });
  }

  void finish() override { input_->finish(); }

 private:
  std::unique_ptr<PlanNode> input_;
};

// The node's inputs, or no value if this kind of node needs the executor.
std::optional<std::vector<Plan*>> inputs_of(Plan* plan) {
  if (IsA(plan, NamedTuplestoreScan)) return std::vector<Plan*>();
  if (const IndexScan* scan = IVM_AS(IndexScan, plan); scan && scan->indexorderby == NIL) return std::vector<Plan*>();
  if (IsA(plan, NestLoop)) return std::vector{plan->lefttree, plan->righttree};
  if (const SubqueryScan* scan = IVM_AS(SubqueryScan, plan)) return std::vector{scan->subplan};
  if (const Result* result = IVM_AS(Result, plan); result && !result->resconstantqual && plan->lefttree)
    return std::vector{plan->lefttree};
  return IsA(plan, Append) ? std::optional(pg::items<Plan>(castNode(Append, plan)->appendplans)) : std::nullopt;
}

std::unique_ptr<PlanNode> compile_node(const PlannedStmt& statement, Plan* plan, const Parameters& parameters,
                                       Demand demand) {
  const auto children = inputs_of(plan);
  if (!children) return nullptr;
  PlanNodes inputs;
  for (Plan* child : *children) {
    const auto* loop = child == plan->righttree ? IVM_AS(NestLoop, plan) : nullptr;
    const bool needs_one_row = loop && (loop->join.jointype == JOIN_SEMI || loop->join.jointype == JOIN_ANTI);
    inputs.push_back(compile_node(statement, child, parameters, needs_one_row ? Demand::kFirstRow : demand));
    if (!inputs.back()) return nullptr;
  }
  if (const auto* scan = IVM_AS(NamedTuplestoreScan, plan)) return std::make_unique<ReadArgument>(*scan, parameters);
  if (const auto* scan = IVM_AS(IndexScan, plan)) {
    return std::make_unique<ProbeIndex>(*scan, rt_fetch(scan->scan.scanrelid, statement.rtable)->relid, parameters,
                                        demand);
  }
  if (const auto* loop = IVM_AS(NestLoop, plan)) return std::make_unique<Loop>(*loop, std::move(inputs), parameters);
  if (IsA(plan, Append)) return std::make_unique<Concatenate>(*plan, std::move(inputs), parameters);
  return std::make_unique<Project>(*plan, std::move(inputs), parameters);
}

}  // namespace

std::unique_ptr<DirectPlan> DirectPlan::compile(const PlannedStmt* statement) {
  // Only the executor prunes partitions as it runs.
  const std::vector<RangeTblEntry*> entries = pg::items<RangeTblEntry>(statement->rtable);
  const auto partitioned = [](const RangeTblEntry* entry) { return entry->relkind == RELKIND_PARTITIONED_TABLE; };
  if (statement->subplans != NIL || std::any_of(entries.begin(), entries.end(), partitioned)) return nullptr;
  auto result = std::make_unique<DirectPlan>();
  const Parameters parameters{pg::allocate<ParamExecData>(list_length(statement->paramExecTypes)), result->contexts_};
  result->root_ = compile_node(*statement, statement->planTree, parameters, Demand::kAllRows);
  return result->root_ ? std::move(result) : nullptr;
}

DirectPlan::~DirectPlan() = default;

void DirectPlan::run(Arguments arguments, ParamListInfo clock, rows::Consumer consume) const {
  for (size_t i = 0; clock != nullptr && i < contexts_.size(); ++i) contexts_[i]->ecxt_param_list_info = clock;
  std::optional<ProbeCache> cache;
  if (!ProbeCache::exists()) cache.emplace();
  pg::Arena scratch;
  const pg::Use per_row(scratch);
  root_->produce(arguments, [&](TupleTableSlot* slot) {
    consume({slot->tts_values, slot->tts_isnull}, DatumGetInt64(slot->tts_values[slot->tts_nvalid - 1]));
    scratch.reset();
    return true;
  });
  root_->finish();
}

}  // namespace ivm::query
