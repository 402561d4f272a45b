#include "changeset/query.hpp"

namespace ivm::changeset {
namespace {

constexpr int kFixedColumns = 2;

struct Receiver : DestReceiver {
  explicit Receiver(pg::Callback<void(Datum)> consumer) : DestReceiver(*None_Receiver), consume(consumer) {
    mydest = DestTuplestore;  // with DestNone, SPI treats a SELECT as one whose rows are discarded
    receiveSlot = [](TupleTableSlot* slot, DestReceiver* self) {
      slot_getallattrs(slot);
      pg::entry([&] { static_cast<Receiver*>(self)->consume(slot->tts_values[0]); });
      return true;
    };
  }
  pg::Callback<void(Datum)> consume;
};

}  // namespace

Batch::Batch(std::string name, const Target& target, std::vector<int> positions)
    : name_(std::move(name)), positions_(std::move(positions)), buffer_(kFixedColumns + positions_.size()) {
  const TupleDesc columns = pg::call(CreateTemplateTupleDesc, kFixedColumns + static_cast<int>(positions_.size()));
  AttrNumber number = 0;
  const auto add = [&](const std::string& column, Oid type, int32 typmod, Oid collation) {
    pg::call(TupleDescInitEntry, columns, ++number, column.c_str(), type, typmod, 0);
    pg::call(TupleDescInitEntryCollation, columns, number, collation);
  };
  add("number", INT8OID, -1, InvalidOid);
  add("tuple", BYTEAOID, -1, InvalidOid);
  for (const int i : positions_)
    add("c" + std::to_string(i), target.column(i).atttypid, target.column(i).atttypmod, target.column(i).attcollation);
  relation_.md.name = name_.data();
  relation_.md.tupdesc = columns;
  relation_.md.enrtype = ENR_NAMED_TUPLESTORE;
  relation_.reldata = pg::call(tuplestore_begin_heap, false, false, work_mem);
}

Batch::~Batch() noexcept(false) {
  if (!unwinding_) pg::call(tuplestore_end, static_cast<Tuplestorestate*>(relation_.reldata));
}

void Batch::put(int64 number, std::string_view tuple, rows::Row row) {
  pg::check_interrupts();
  buffer_.set(0, number);
  buffer_.set(1, {rows::make_bytes(tuple), false});
  for (size_t i = 0; i < positions_.size(); ++i) buffer_.set(kFixedColumns + i, row[positions_[i]]);
  const rows::Row whole = buffer_;
  pg::call(tuplestore_putvalues, static_cast<Tuplestorestate*>(relation_.reldata), relation_.md.tupdesc,
           const_cast<Datum*>(whole.values), const_cast<bool*>(whole.nulls));
  pfree(DatumGetPointer(whole.values[1]));
  ++relation_.md.enrtuples;
}

void run_query(const std::string& sql, std::span<const std::unique_ptr<Batch>> batches, Access access,
               pg::Callback<void(Datum)> consume) {
  Receiver receiver(consume);
  SPIExecuteOptions options{};
  options.read_only = access == Access::kReadOnly;
  options.dest = &receiver;
  pg::call([&] {
    SPI_connect();
    for (const auto& batch : batches) SPI_register_relation(batch->relation());
    const int status = SPI_execute_extended(sql.c_str(), &options);
    if (status < 0) elog(ERROR, "ivm: a generated query failed with %s", SPI_result_code_string(status));
    SPI_finish();
  });
}

std::string tuple_sql(const Target& target) {
  std::string fields;
  for (const int i : target.format.columns()) fields += (fields.empty() ? "t." : ", t.") + target.name(i);
  return "ivm.spell(ROW(" + fields + "))";
}

}  // namespace ivm::changeset
