// The SQL functions that turn typed rows into atoms (ivm.plus, ivm.minus) and back (ivm.inserted, ivm.deleted).
// ivm.spell prints a row as an atom's tuple, for the queries that ivm.apply and ivm.diff generate.
#include "changeset/target.hpp"

namespace ivm::changeset {
namespace {

// The last row type that a call site saw. It is cached in fn_extra, and lasts as long as the calling query.
struct RowType {
  uint64 version;
  TupleDesc descriptor;
  TupleFormat format;
};

const RowType& type_of(HeapTupleHeader record, FmgrInfo& site) {
  const Oid type = HeapTupleHeaderGetTypeId(record);
  const int32 typmod = HeapTupleHeaderGetTypMod(record);
  const uint64 version = pg::call(assign_record_type_identifier, type, typmod);
  if (site.fn_extra == nullptr || static_cast<RowType*>(site.fn_extra)->version != version) {
    const pg::Use lasting(site.fn_mcxt);
    const TupleDesc descriptor = pg::call(lookup_rowtype_tupdesc_copy, type, typmod);
    site.fn_extra = new (pg::allocate<RowType>()) RowType{version, descriptor, TupleFormat(descriptor)};
  }
  return *static_cast<RowType*>(site.fn_extra);
}

// The row that is the first argument of a call.
struct Record {
  explicit Record(FunctionCallInfo fcinfo)
      : header(pg::call([&] { return PG_GETARG_HEAPTUPLEHEADER(0); })), type(type_of(header, *fcinfo->flinfo)) {}

  std::string print() const {
    auto* values = pg::allocate<Datum>(type.descriptor->natts);
    auto* nulls = pg::allocate<bool>(type.descriptor->natts);
    HeapTupleData tuple{HeapTupleHeaderGetDatumLength(header), {}, InvalidOid, header};
    pg::call(heap_deform_tuple, &tuple, type.descriptor, values, nulls);
    const pg::WithSettings fixed(type.format.settings());
    return type.format.print({values, nulls});
  }

  HeapTupleHeader header;
  const RowType& type;
};

Datum make_atom(FunctionCallInfo call, Sign sign) {
  const Record record(call);
  const Oid table = relation_of_type(record.type.descriptor->tdtypeid);
  check_is_table(table);
  Writer writer;
  writer.add({heading_of(table, record.type.descriptor, record.type.format), record.print(), sign});
  return rows::make_bytes(writer.bytes());
}

// Returns the atoms of one sign and one table, as rows of that table.
Datum return_rows(FunctionCallInfo fcinfo, Sign sign) {
  Target target(relation_of_type(pg::call(get_fn_expr_argtype, fcinfo->flinfo, 0)), GeneratedColumns::kComputed);
  pg::call(InitMaterializedSRF, fcinfo, bits32{0});
  if (PG_ARGISNULL(1)) return 0;
  const Heading heading = Heading::unpack(target.heading);
  const std::string table = Heading{heading.schema, heading.table, {}}.pack();
  std::vector<Atom> atoms = atoms_of(PG_GETARG_DATUM(1));
  std::erase_if(atoms, [&](const Atom& atom) { return atom.sign != sign || !atom.heading.starts_with(table); });
  for (const std::span<const Atom> run : by_heading(atoms)) target.add(run);
  target.make_distinct();
  const auto& result = *reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
  for (const Tuple& tuple : target.tuples) {
    pg::check_interrupts();
    pg::call(tuplestore_putvalues, result.setResult, result.setDesc, const_cast<Datum*>(tuple.row.values),
             const_cast<bool*>(tuple.row.nulls));
  }
  return 0;
}

}  // namespace
}  // namespace ivm::changeset

using namespace ivm;

IVM_FUNCTION(ivm_plus) { return changeset::make_atom(fcinfo, changeset::Sign::kPlus); }

IVM_FUNCTION(ivm_minus) { return changeset::make_atom(fcinfo, changeset::Sign::kMinus); }

IVM_FUNCTION(ivm_spell) { return rows::make_bytes(changeset::Record(fcinfo).print()); }

IVM_FUNCTION(ivm_inserted) { return changeset::return_rows(fcinfo, changeset::Sign::kPlus); }

IVM_FUNCTION(ivm_deleted) { return changeset::return_rows(fcinfo, changeset::Sign::kMinus); }
