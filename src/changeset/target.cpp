#include "changeset/target.hpp"

#include "changeset/text.hpp"
#include "pg/catalog.hpp"

namespace ivm::changeset {
namespace {

TupleDesc descriptor_of(Oid table) {
  const pg::Table relation(table, AccessShareLock);
  check_is_table(table);
  return pg::call(CreateTupleDescCopyConstr, RelationGetDescr(relation));
}

std::vector<int> key_of(Oid table) {
  Oid constraint = InvalidOid;
  const Bitmapset* members = pg::call(get_primary_key_attnos, table, true, &constraint);
  std::vector<int> key;
  for (int member = -1; (member = bms_next_member(members, member)) >= 0;)
    key.push_back(member + FirstLowInvalidHeapAttributeNumber - 1);
  return key;
}

// An atom's text without its sign, for a message.
std::string row_text(std::string_view heading, std::string_view tuple) {
  return atom_text({heading, tuple, Sign::kPlus}).substr(1);
}

std::string both_signs(std::string_view heading, std::string_view tuple) {
  return "it both inserts and deletes " + row_text(heading, tuple);
}

// Describes the delta's first conflict. If it has none, `targets` receives its tables, resolved.
// A missing table has no primary key, so its only possible conflict is a row with both signs.
std::optional<std::string> find_conflict(Datum delta, MissingTables missing,
                                         std::vector<std::unique_ptr<Target>>& targets) {
  const std::vector<Atom> atoms = atoms_of(delta);
  std::map<Oid, Target*> known;
  for (const std::span<const Atom> run : by_heading(atoms)) {
    const auto duplicate =
        std::adjacent_find(run.begin(), run.end(), [](auto& a, auto& b) { return a.tuple == b.tuple; });
    if (duplicate != run.end()) return both_signs(duplicate->heading, duplicate->tuple);
    const Oid table = find_table(run[0], missing);
    if (table == InvalidOid) continue;
    Target*& target = known[table];
    if (target == nullptr) target = targets.emplace_back(std::make_unique<Target>(table)).get();
    target->add(run);
  }
  for (const auto& target : targets) {
    if (std::optional<std::string> conflict = target->resolve()) return conflict;
  }
  return std::nullopt;
}

}  // namespace

void check_is_table(Oid relation) {
  const char kind = pg::call(get_rel_relkind, relation);
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
    pg::raise(ERRCODE_WRONG_OBJECT_TYPE, pg::relation_label(relation) + " is not a table",
              "A delta can only change tables. For a view, use the tables that it reads.");
}

std::string own_rows_sql(Oid relation) {
  return (pg::call(get_rel_relkind, relation) == RELKIND_PARTITIONED_TABLE ? "" : "ONLY ") + pg::relation_sql(relation);
}

Oid relation_of_type(Oid type) {
  const Oid relation = pg::call(get_typ_typrelid, type);
  if (relation == InvalidOid) {
    pg::raise(ERRCODE_DATATYPE_MISMATCH,
              std::string("type ") + pg::call(format_type_be, type) + " is not the row type of a relation",
              "Cast the argument, as in ROW(1, 2)::name or NULL::name.");
  }
  return relation;
}

std::vector<std::span<const Atom>> by_heading(std::span<const Atom> atoms) {
  std::vector<std::span<const Atom>> runs;
  for (auto first = atoms.begin(); first != atoms.end();) {
    const auto end = std::find_if(first, atoms.end(), [&](const Atom& atom) { return atom.heading != first->heading; });
    runs.emplace_back(first, end);
    first = end;
  }
  return runs;
}

Oid find_table(const Atom& atom, MissingTables missing) {
  const Heading heading = Heading::unpack(atom.heading);
  return pg::call([&] {
    const RangeVar* name =
        makeRangeVar(const_cast<char*>(heading.schema.data()), const_cast<char*>(heading.table.data()), -1);
    return RangeVarGetRelid(name, AccessShareLock, missing == MissingTables::kAllowed);
  });
}

Target::Target(Oid table, GeneratedColumns generated)
    : oid(table),
      descriptor(descriptor_of(table)),
      format(descriptor),
      heading(heading_of(table, descriptor, format)),
      key(key_of(table)),
      with_generated_(generated == GeneratedColumns::kComputed ||
                      std::any_of(key.begin(), key.end(), [&](int i) { return column(i).attgenerated != '\0'; })) {}

std::string Target::name(int position) const { return pg::quote(NameStr(column(position).attname)); }

std::vector<int> Target::positions_of(const Heading& given) const {
  std::vector<int> positions;
  for (const std::string_view name : given.columns) {
    positions.push_back(pg::call(get_attnum, oid, name.data()) - 1);
    if (positions.back() < 0) {
      pg::raise(
          ERRCODE_UNDEFINED_COLUMN,
          "the delta gives a column \"" + std::string(name) + "\" that table " + pg::relation_label(oid) +
              " does not have",
          "If the column was renamed or dropped, cast the delta to jsonb, edit its atoms to match, and cast it back.");
    }
  }
  for (const int i : format.columns()) {
    const std::string name = NameStr(column(i).attname);
    if (!std::binary_search(given.columns.begin(), given.columns.end(), name))
      pg::raise(ERRCODE_DATATYPE_MISMATCH,
                "the delta lacks column \"" + name + "\" of table " + pg::relation_label(oid),
                "An atom must give every column that is not generated. To add one, cast the delta to jsonb, edit it, "
                "and cast it back.");
  }
  return positions;
}

// A type's input function does not know which column it is reading, so its error gets a line of context, as in COPY.
Datum Target::parse_value(int position, Field field) const {
  try {
    return format.parse(position, field).datum;
  } catch (const pg::Error& error) {
    std::string context = std::string("column \"") + NameStr(column(position).attname) + "\" of table " +
                          table_text(Heading::unpack(heading)) + " in the delta";
    if (error.data->context != nullptr) context = error.data->context + ("\n" + context);
    error.data->context = pg::call(MemoryContextStrdup, TopTransactionContext, context.c_str());
    throw;
  }
}

void Target::add(std::span<const Atom> atoms) {
  const std::vector<int> positions = positions_of(Heading::unpack(atoms[0].heading));
  const size_t width = descriptor->natts, start = tuples.size();
  if (start == 0) tuples.reserve(atoms.size());
  {
    const pg::WithSettings fixed(format.settings());
    pg::Arena scratch;
    for (const Atom& atom : atoms) {
      pg::check_interrupts();
      auto* values = reinterpret_cast<Datum*>(pg::allocate<char>(width * (sizeof(Datum) + 1)));
      auto* nulls = reinterpret_cast<bool*>(values + width);
      std::fill_n(nulls, width, true);
      std::string_view fields = atom.tuple;
      for (const int i : positions) {
        const Field field = take_field(fields);
        if (column(i).attgenerated != '\0') continue;
        values[i] = parse_value(i, field);
        nulls[i] = !field;
      }
      std::string text;
      {
        const pg::Use temporary(scratch);
        text = format.print({values, nulls});
        scratch.reset();
      }
      tuples.push_back(
          {{values, nulls}, text == atom.tuple ? atom.tuple : rows::contents(rows::make_bytes(text)), atom.sign});
    }
  }
  if (with_generated_) compute_generated(std::span(tuples).subspan(start));
}

void Target::compute_generated(std::span<Tuple> added) const {
  const pg::Table relation(oid, NoLock);
  for (int i = 0; i < descriptor->natts; ++i) {
    if (column(i).attisdropped || column(i).attgenerated == '\0') continue;
    pg::call([&] {
      EState* executor = CreateExecutorState();
      ExprState* value = ExecPrepareExpr(reinterpret_cast<Expr*>(build_column_default(relation, i + 1)), executor);
      ExprContext* context = GetPerTupleExprContext(executor);
      TupleTableSlot* slot = context->ecxt_scantuple = MakeSingleTupleTableSlot(descriptor, &TTSOpsVirtual);
      for (const Tuple& tuple : added) {
        CHECK_FOR_INTERRUPTS();
        ExecClearTuple(slot);
        std::copy_n(tuple.row.values, descriptor->natts, slot->tts_values);
        std::copy_n(tuple.row.nulls, descriptor->natts, slot->tts_isnull);
        ExecStoreVirtualTuple(slot)->tts_tableOid = oid;
        const Datum result = ExecEvalExprSwitchContext(value, context, const_cast<bool*>(&tuple.row.nulls[i]));
        if (!tuple.row.nulls[i])
          const_cast<Datum&>(tuple.row.values[i]) = datumCopy(result, column(i).attbyval, column(i).attlen);
        ResetExprContext(context);
      }
      ExecDropSingleTupleTableSlot(slot);
      FreeExecutorState(executor);
    });
  }
}

void Target::make_distinct() {
  sort(tuples, [](const Tuple& a, const Tuple& b) { return std::tie(a.text, a.sign) < std::tie(b.text, b.sign); });
  const auto same = [](const Tuple& a, const Tuple& b) { return a.sign == b.sign && a.text == b.text; };
  tuples.erase(std::unique(tuples.begin(), tuples.end(), same), tuples.end());
}

std::optional<std::string> Target::resolve() {
  make_distinct();
  const auto duplicate =
      std::adjacent_find(tuples.begin(), tuples.end(), [](auto& a, auto& b) { return a.text == b.text; });
  if (duplicate != tuples.end()) return both_signs(heading, duplicate->text);
  return key.empty() ? std::nullopt : match_keys();
}

// Pairs each minus with the plus that has its primary key; two such pluses are a conflict. Keys are compared as the
// primary key's index compares them, so 1.0 and 1.00 are the same key. A key with a NULL equals no other.
std::optional<std::string> Target::match_keys() {
  std::vector<rows::Codec> codecs;
  for (const int i : key) codecs.emplace_back(column(i).atttypid, column(i).atttypmod, column(i).attcollation);
  for (Tuple& tuple : tuples)
    tuple.abbreviated_key = tuple.row.nulls[key[0]] ? PG_INT64_MAX : codecs[0].abbreviate(tuple.row.values[key[0]]);
  const auto less = [&](const Tuple& a, const Tuple& b) {
    if (a.abbreviated_key != b.abbreviated_key) return a.abbreviated_key < b.abbreviated_key;
    for (size_t k = 0; k < key.size(); ++k) {
      const rows::Value x = a.row[key[k]], y = b.row[key[k]];
      if (const int order = x.null || y.null ? x.null - y.null : codecs[k].compare(x.datum, y.datum)) return order < 0;
    }
    return false;
  };
  sort(tuples, less);
  const auto is_plus = [](const Tuple& tuple) { return tuple.sign == Sign::kPlus; };
  for (auto first = tuples.begin(), end = first; first != tuples.end(); first = end) {
    pg::check_interrupts();
    end = std::find_if(first + 1, tuples.end(), [&](const Tuple& tuple) { return less(*first, tuple); });
    const auto plus = std::find_if(first, end, is_plus);
    if (plus == end || std::any_of(key.begin(), key.end(), [&](int i) { return plus->row.nulls[i]; })) continue;
    if (const auto second = std::find_if(plus + 1, end, is_plus); second != end) {
      return "it inserts " + row_text(heading, plus->text) + " and " + row_text(heading, second->text) +
             ", which have the same primary key";
    }
    for (; first != end; ++first) first->successor = first == plus ? nullptr : &*plus;
  }
  return std::nullopt;
}

std::vector<std::unique_ptr<Target>> consistent_targets(Datum delta) {
  std::vector<std::unique_ptr<Target>> targets;
  if (const std::optional<std::string> conflict = find_conflict(delta, MissingTables::kRefused, targets))
    pg::raise(ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION, "cannot apply a failed delta: " + *conflict,
              "Remove one of the two atoms, or override it with ivm.smash(). ivm.is_consistent() tests a delta for "
              "conflicts.");
  return targets;
}

}  // namespace ivm::changeset

IVM_FUNCTION(ivm_is_consistent) {
  std::vector<std::unique_ptr<ivm::changeset::Target>> targets;
  return BoolGetDatum(
      !ivm::changeset::find_conflict(PG_GETARG_DATUM(0), ivm::changeset::MissingTables::kAllowed, targets));
}
