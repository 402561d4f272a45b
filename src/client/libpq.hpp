// Finds the real libpq behind the shim. The shim does not link one, since the program may bring its own.
#pragma once

#include <libpq-fe.h>

namespace ivm::client {

struct Libpq {
  decltype(&PQexec) exec = nullptr;
  decltype(&PQexecParams) exec_params = nullptr;
  decltype(&PQprepare) prepare = nullptr;
  decltype(&PQsendQuery) send_query = nullptr;
  decltype(&PQsendQueryParams) send_query_params = nullptr;
  decltype(&PQsendPrepare) send_prepare = nullptr;
  decltype(&PQparameterStatus) parameter_status = nullptr;
  decltype(&PQclientEncoding) client_encoding = nullptr;
  decltype(&PQmblen) character_length = nullptr;
};

// The libpq that the code at `caller` would have reached without the shim. Ends the process if there is none.
Libpq libpq_of(const void* caller);

}  // namespace ivm::client
