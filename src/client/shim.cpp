// The library that ivm-run preloads. It stands in for each libpq function that takes SQL text, and passes the text on
// rewritten. libpq calls some of these itself, which is harmless: rewriting twice changes nothing more.
#include <cstring>
#include <new>
#include <string>

#include "client/libpq.hpp"
#include "client/rewriter.hpp"

namespace {

using ivm::client::Libpq;

ivm::client::Dialect dialect_of(const Libpq& pq, const PGconn* connection) {
  const char* standard_strings = pq.parameter_status(connection, "standard_conforming_strings");
  const int encoding = pq.client_encoding(connection);
  return {
      .standard_strings = standard_strings == nullptr || std::strcmp(standard_strings, "off") != 0,
      .character_length = [&pq, encoding](const char* at) -> std::size_t { return pq.character_length(at, encoding); },
  };
}

// One intercepted call: where it goes, and with what text.
class Call {
 public:
  Call(const void* caller, const PGconn* connection, const char* sql) : pq_(ivm::client::libpq_of(caller)), sql_(sql) {
    if (connection == nullptr || sql == nullptr || !ivm::client::may_need_rewrite(sql)) return;
    try {
      rewritten_ = ivm::client::rewrite(sql, dialect_of(pq_, connection));
    } catch (const std::bad_alloc&) {
      // The caller is C. The text goes as it is, and the server rejects it if it needed rewriting.
    }
  }

  const Libpq& pq() const { return pq_; }
  const char* sql() const { return rewritten_.empty() ? sql_ : rewritten_.c_str(); }

 private:
  Libpq pq_;
  const char* sql_;
  std::string rewritten_;
};

}  // namespace

extern "C" {

PGresult* PQexec(PGconn* connection, const char* sql) {
  const Call call(__builtin_return_address(0), connection, sql);
  return call.pq().exec(connection, call.sql());
}

PGresult* PQexecParams(PGconn* connection, const char* sql, int count, const Oid* types, const char* const* values,
                       const int* lengths, const int* formats, int result_format) {
  const Call call(__builtin_return_address(0), connection, sql);
  return call.pq().exec_params(connection, call.sql(), count, types, values, lengths, formats, result_format);
}

PGresult* PQprepare(PGconn* connection, const char* name, const char* sql, int count, const Oid* types) {
  const Call call(__builtin_return_address(0), connection, sql);
  return call.pq().prepare(connection, name, call.sql(), count, types);
}

int PQsendQuery(PGconn* connection, const char* sql) {
  const Call call(__builtin_return_address(0), connection, sql);
  return call.pq().send_query(connection, call.sql());
}

int PQsendQueryParams(PGconn* connection, const char* sql, int count, const Oid* types, const char* const* values,
                      const int* lengths, const int* formats, int result_format) {
  const Call call(__builtin_return_address(0), connection, sql);
  return call.pq().send_query_params(connection, call.sql(), count, types, values, lengths, formats, result_format);
}

int PQsendPrepare(PGconn* connection, const char* name, const char* sql, int count, const Oid* types) {
  const Call call(__builtin_return_address(0), connection, sql);
  return call.pq().send_prepare(connection, name, call.sql(), count, types);
}

}  // extern "C"
