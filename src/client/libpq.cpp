// Looks up libpq's functions through the dynamic linker.
#include "client/libpq.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

namespace ivm::client {
namespace {

template <typename Function>
bool find(void* scope, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(scope, name));
  return function != nullptr;
}

bool is_in_shim(const void* address) {
  Dl_info object;
  Dl_info shim;
  return dladdr(address, &object) != 0 && dladdr(reinterpret_cast<const void*>(&libpq_of), &shim) != 0 &&
         object.dli_fbase == shim.dli_fbase;
}

std::optional<Libpq> find_in_scope(void* scope) {
  Libpq pq;
  const bool complete =
      find(scope, "PQexec", pq.exec) && find(scope, "PQexecParams", pq.exec_params) &&
      find(scope, "PQprepare", pq.prepare) && find(scope, "PQsendQuery", pq.send_query) &&
      find(scope, "PQsendQueryParams", pq.send_query_params) && find(scope, "PQsendPrepare", pq.send_prepare) &&
      find(scope, "PQparameterStatus", pq.parameter_status) && find(scope, "PQclientEncoding", pq.client_encoding) &&
      find(scope, "PQmblen", pq.character_length);
  if (!complete || is_in_shim(reinterpret_cast<const void*>(pq.exec))) return std::nullopt;
  return pq;
}

// Searches a loaded object and its dependencies. On success it stays open, so that the functions stay valid.
std::optional<Libpq> find_in_object(const char* name) {
  void* object = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (object == nullptr) return std::nullopt;
  std::optional<Libpq> pq = find_in_scope(object);
  if (!pq) dlclose(object);
  return pq;
}

}  // namespace

Libpq libpq_of(const void* caller) {
  // A libpq in the global scope serves every caller.
  static const std::optional<Libpq> global = find_in_scope(RTLD_NEXT);
  if (global) return *global;

  // Otherwise it came with a module that was loaded with dlopen, such as psycopg2. Each may have its own copy.
  thread_local std::optional<Libpq> current;
  thread_local const link_map* current_module = nullptr;
  Dl_info info;
  link_map* module = nullptr;
  if (dladdr1(caller, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0 && module != current_module) {
    if (std::optional<Libpq> pq = find_in_object(info.dli_fname)) {
      current = pq;
      current_module = module;
    }
  }
  // After a tail call, or a call from generated code, the return address is not in the module that uses libpq.
  if (!current) current = find_in_object("libpq.so.5");
  if (!current) {
    std::fputs("ivm-run: the program called libpq, but no libpq is loaded\n", stderr);
    std::abort();
  }
  return *current;
}

}  // namespace ivm::client
