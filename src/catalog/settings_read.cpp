#include "catalog/settings_read.hpp"

#include "catalog/pinned.hpp"
#include "frontend/context.hpp"
#include "frontend/purity.hpp"
#include "pg/nodes.hpp"

namespace ivm::catalog {
namespace {

struct TextForm {
  Oid type;
  const char* setting;
};

// The settings that decide how a value is printed, and how one is parsed.
constexpr auto kPrinting = std::to_array<TextForm>({{TIMESTAMPTZOID, "TimeZone"},
                                                    {TIMESTAMPTZOID, "DateStyle"},
                                                    {TIMESTAMPOID, "DateStyle"},
                                                    {DATEOID, "DateStyle"},
                                                    {INTERVALOID, "IntervalStyle"},
                                                    {FLOAT4OID, "extra_float_digits"},
                                                    {FLOAT8OID, "extra_float_digits"},
                                                    {BYTEAOID, "bytea_output"},
                                                    {MONEYOID, "lc_monetary"}});
constexpr auto kParsing = std::to_array<TextForm>({{TIMESTAMPTZOID, "TimeZone"},
                                                   {TIMESTAMPTZOID, "timezone_abbreviations"},
                                                   {TIMESTAMPTZOID, "DateStyle"},
                                                   {TIMETZOID, "TimeZone"},
                                                   {TIMESTAMPOID, "DateStyle"},
                                                   {DATEOID, "DateStyle"},
                                                   {INTERVALOID, "IntervalStyle"},
                                                   {MONEYOID, "lc_monetary"},
                                                   {XMLOID, "xmloption"}});

std::vector<Node*> arguments_of(Node* call) {
  std::vector<Node*> result;
  const std::function<bool(Node*)> collect = [&](Node* child) {
    if (IsA(child, List) || IsA(child, TargetEntry)) return pg::any_child(child, collect);
    if (!IsA(child, SortGroupClause)) result.push_back(child);
    return false;
  };
  pg::any_child(call, collect);
  return result;
}

std::set<Oid> types_within(const std::vector<Node*>& values) {
  std::set<Oid> result;
  for (Node* value : values) {
    const RowExpr* row = IVM_AS(RowExpr, value);
    result.merge(row ? types_within(pg::items<Node>(row->args)) : pg::types_within(pg::call(exprType, value)));
  }
  return result;
}

// Some calls on a timestamptz give the same result in every zone: those that name a zone, those that extract the
// epoch, and those that add an interval of no days or months.
bool ignores_time_zone(Oid function, const std::string& name, const std::vector<Node*>& arguments) {
  if (function == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT ||
      function == F_MAKE_TIMESTAMPTZ_INT4_INT4_INT4_INT4_INT4_FLOAT8_TEXT)
    return true;
  return std::ranges::any_of(arguments, [&](Node* argument) {
    const Const* constant = IVM_AS(Const, argument);
    if (constant == nullptr || constant->constisnull) return false;
    if (constant->consttype == INTERVALOID)
      return DatumGetIntervalP(constant->constvalue)->day == 0 && DatumGetIntervalP(constant->constvalue)->month == 0;
    return (name == "extract" || name == "date_part") && constant->consttype == TEXTOID &&
           pg::call([&] { return pg_strcasecmp(TextDatumGetCString(constant->constvalue), "epoch") == 0; });
  });
}

class SettingsFinder {
 public:
  void visit(Node* node) {
    pg::call(check_stack_depth);
    if (IsA(node, CoerceViaIO)) {
      note_text_forms(kPrinting, types_within(arguments_of(node)));
      note_text_forms(kParsing, types_within({node}));
    }
    if (const Oid function = frontend::function_of(node)) note_call(function, node);
    for (const Oid op : frontend::operators_of(node)) note_call(pg::call(get_opcode, op), node);
    pg::any_child(node, [&](Node* child) { return visit(child), false; });
  }

  std::set<std::string> found;

 private:
  void note_text_forms(std::span<const TextForm> forms, const std::set<Oid>& types) {
    for (const TextForm& form : forms) {
      if (types.contains(form.type)) found.insert(form.setting);
    }
  }

  void note_call(Oid function, Node* call) {
    if (!frontend::built_in(function) || pg::call(func_volatile, function) == PROVOLATILE_IMMUTABLE) return;
    if (const auto setting = frontend::setting_named_by(call, readable_settings())) found.insert(*setting);
    const std::string name = pg::call(get_func_name, function);
    const std::vector<Node*> arguments = arguments_of(call);
    const Oid result = pg::call(exprType, call);
    std::set<Oid> types = types_within(arguments);
    if (name.starts_with("ts_") || result == TSVECTOROID || result == TSQUERYOID) {
      found.insert("default_text_search_config");
    } else if (name == "to_char" || name == "to_number") {
      const bool times = types.contains(TIMESTAMPOID) || types.contains(TIMESTAMPTZOID) || types.contains(INTERVALOID);
      found.merge(times ? std::set<std::string>{"lc_time"} : std::set<std::string>{"lc_numeric", "lc_monetary"});
    } else if (result == TEXTOID || result == JSONOID || result == JSONBOID) {
      // JSON has dates in ISO 8601, whatever the DateStyle.
      const bool had_style = found.contains("DateStyle");
      note_text_forms(kPrinting, types);
      if (result != TEXTOID && !had_style) found.erase("DateStyle");
    }
    types.insert(result);
    if (types.contains(MONEYOID)) found.insert("lc_monetary");
    if (types.contains(TIMESTAMPTZOID) && !ignores_time_zone(function, name, arguments)) found.insert("TimeZone");
  }
};

}  // namespace

std::set<std::string> settings_read_by(const View& view) {
  if (!view.uses.settings) return {};
  SettingsFinder finder;
  finder.visit(pg::node(pg::stored_query(pg::Table(view.oid, AccessShareLock))));
  for (const Oid relation : view.uses.relations) {
    if (pg::call(get_rel_relkind, relation) == RELKIND_VIEW)
      finder.visit(pg::node(pg::stored_query(pg::Table(relation, AccessShareLock))));
  }
  return std::move(finder.found);
}

}  // namespace ivm::catalog
