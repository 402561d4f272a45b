// Reads from a user's aggregate which of its support functions maintenance can use.
#include "frontend/inline_body.hpp"
#include "frontend/shortcuts.hpp"
#include "pg/aggregate.hpp"
#include "pg/catalog.hpp"
#include "rows/value.hpp"

namespace ivm::frontend {
using Removal = algebra::Fold::Removal;

namespace {

// Whether a value of the type can be stored, and comes back with the same image.
bool is_storable(Oid type) { return pg::call(get_typtype, type) != TYPTYPE_PSEUDO && !rows::may_be_padded(type); }

// Whether arithmetic on the type is known not to round. An extension's type may hold floats.
bool is_exact(Oid type) {
  constexpr auto kExact = std::to_array<Oid>({BOOLOID, INT2OID, INT4OID, INT8OID, NUMERICOID, MONEYOID, DATEOID,
                                              TIMEOID, TIMESTAMPOID, TIMESTAMPTZOID, INTERVALOID, TEXTOID, VARCHAROID,
                                              BPCHAROID, BYTEAOID, BITOID, VARBITOID, UUIDOID, JSONBOID});
  return std::ranges::all_of(pg::types_within(type), [&](Oid own) {
    return pg::call(get_typtype, own) != TYPTYPE_BASE || pg::call(get_element_type, own) != InvalidOid ||
           std::ranges::count(kExact, own) > 0;
  });
}

// A sum keeps the largest scale that it has met, so the accumulator counts the scales of the arguments. It cannot see
// those of numbers inside other values.
bool shows_its_scale(Oid type) {
  const std::set<Oid> within = pg::types_within(type);
  return pg::call(getBaseType, type) == NUMERICOID || (!within.contains(NUMERICOID) && !within.contains(JSONBOID));
}

// The state of an aggregate that collects its values is as large as its parts together, so storing those gains nothing.
bool concatenates(const FormData_pg_aggregate& row) {
  const std::initializer_list<Oid> functions{F_ARRAY_APPEND, F_ARRAY_CAT, F_TEXTCAT, F_BYTEACAT, F_JSONB_CONCAT};
  return std::ranges::count(functions, row.aggtransfn) + std::ranges::count(functions, row.aggcombinefn) > 0;
}

std::optional<Removal> removal_for(Context& context, const Aggref& call) {
  const FormData_pg_aggregate row = pg::aggregate_row(call.aggfnoid);
  const std::vector<Oid> args = pg::oids(call.aggargtypes);
  if (row.aggminvtransfn != InvalidOid) {
    const Oid state = pg::state_type(call, row.aggmtranstype);
    if (is_storable(state) && is_exact(state) && std::ranges::all_of(args, is_exact) &&
        std::ranges::all_of(args, shows_its_scale) &&
        context.admit_steps(call, {row.aggmtransfn, row.aggminvtransfn, row.aggmfinalfn})) {
      context.type(state);
      return Removal::kInverse;
    }
  }
  const Oid state = pg::state_type(call, row.aggtranstype);
  if (state == INTERNALOID) {
    const bool combines = row.aggserialfn != InvalidOid && row.aggcombinefn != InvalidOid &&
                          context.admit_steps(call, {row.aggserialfn, row.aggdeserialfn, row.aggcombinefn});
    return combines ? std::optional(Removal::kCombine) : std::nullopt;
  }
  if (!is_storable(state)) return std::nullopt;
  context.type(state);
  const bool combines =
      row.aggcombinefn != InvalidOid && !concatenates(row) && context.admit_steps(call, {row.aggcombinefn});
  return combines ? Removal::kCombine : Removal::kReread;
}

// The words and signs of a function's body, in lower case and without semicolons. Its arguments are $1 and $2.
std::string plain_body(HeapTuple function) {
  const char* source = pg::function_text(function, Anum_pg_proc_prosrc);
  if (pg::function_text(function, Anum_pg_proc_prosqlbody) != nullptr) {
    source = pg::call([&] {
      return TextDatumGetCString(DirectFunctionCall1(
          pg_get_function_sqlbody, ObjectIdGetDatum(reinterpret_cast<Form_pg_proc>(GETSTRUCT(function))->oid)));
    });
  }
  Oid* types = nullptr;
  char **names = nullptr, *modes = nullptr;
  const int count = pg::call(get_func_arg_info, function, &types, &names, &modes);
  if (modes != nullptr) return "";
  std::string result;
  const auto is_letter = [](char c) { return isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$'; };
  for (const char* at = source; *at != '\0';) {
    std::string word;
    for (; is_letter(*at); ++at) word += static_cast<char>(pg_ascii_tolower(static_cast<unsigned char>(*at)));
    if (word.empty() && (isspace(static_cast<unsigned char>(*at)) != 0 || *at == ';')) {
      ++at;
      continue;
    }
    if (word.empty()) word = *at++;
    for (int i = 0; names != nullptr && i < count; ++i) {
      if (word == names[i]) word = "$" + std::to_string(i + 1);
    }
    result += (result.empty() ? "" : " ") + word;
  }
  return result;
}

// The expression that a transition function returns, as plain_body writes it.
std::string result_of_step(Oid function) {
  HeapTuple tuple = function_row(function);
  if (!has_readable_body(function)) {
    // The extension first_last_agg has the same two functions in C.
    const char* library = pg::function_text(tuple, Anum_pg_proc_probin);
    if (library == nullptr || !std::string_view(library).ends_with("/first_last_agg")) return "";
    const std::string_view symbol = pg::function_text(tuple, Anum_pg_proc_prosrc);
    return symbol == "first_sfunc" ? "$1" : symbol == "last_sfunc" ? "$2" : "";
  }
  const std::string body = plain_body(tuple);
  using Frame = std::pair<std::string_view, std::string_view>;
  for (const auto& [head, tail] : {Frame{"select ", ""}, Frame{"return ", ""}, Frame{"begin return ", " end"}}) {
    if (body.starts_with(head) && body.ends_with(tail) && body.size() > head.size() + tail.size())
      return body.substr(head.size(), body.size() - head.size() - tail.size());
  }
  return "";
}

}  // namespace

bool may_fold(const algebra::Builder& builder, const Aggref& call) {
  constexpr int kMostArguments = 32;
  return builder.uses(algebra::CostRule::kUserAggregates) && !built_in(call.aggfnoid) &&
         pg::call(get_func_namespace, call.aggfnoid) != pg::call(get_namespace_oid, "ivm", /*missing_ok=*/true) &&
         call.aggkind == AGGKIND_NORMAL && call.aggdistinct == NIL && call.aggorder == NIL && !call.aggstar &&
         list_length(call.args) <= kMostArguments && std::ranges::all_of(pg::oids(call.aggargtypes), is_storable);
}

std::optional<algebra::Fold> fold_of(Context& context, const PreparedCall& prepared) {
  if (!may_fold(context.definition.columns, prepared.call)) return std::nullopt;
  const std::optional<Removal> removal = removal_for(context, prepared.call);
  if (!removal) return std::nullopt;
  return algebra::Fold{.removal = *removal,
                       .args = prepared.args,

                       .call = pg::call(nodeToString, static_cast<const void*>(&prepared.call))};
}

std::optional<Pick> pick_of(const Aggref& call) {
  if (built_in(call.aggfnoid) || list_length(call.aggargtypes) != 1) return std::nullopt;
  const FormData_pg_aggregate row = pg::aggregate_row(call.aggfnoid);
  const Oid type = linitial_oid(call.aggargtypes);
  if (row.aggfinalfn != InvalidOid || type != call.aggtype || pg::state_type(call, row.aggtranstype) != type ||
      pg::initial_state(call.aggfnoid, Anum_pg_aggregate_agginitval) != nullptr)
    return std::nullopt;
  const std::string result = result_of_step(row.aggtransfn);
  // A strict function is not called for NULLs, and starts with the first other value as its state.
  const bool strict = pg::call(func_strict, row.aggtransfn);
  if (result == "coalesce ( $1 , $2 )" || (strict && result == "$1")) return Pick{.last = false, .skips_nulls = true};
  if (result == "coalesce ( $2 , $1 )") return Pick{.last = true, .skips_nulls = true};
  if (result == "$2") return Pick{.last = true, .skips_nulls = strict};
  return std::nullopt;
}

}  // namespace ivm::frontend
