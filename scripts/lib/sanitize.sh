# shellcheck shell=bash
# Turns a staged installation into one that runs ivm under AddressSanitizer and UBSan. A finding crashes the backend.

# sanitize_image IMAGE
sanitize_image() {
  local library runtime=() objects server
  objects=build/pg$(pg_major)-sanitized
  server=$1$(pg_path bindir)/postgres
  build extension UNIFIED=1 SERVER_BUILD="$objects" COMMON_BUILD=build/common-sanitized \
    CXXFLAGS='-O0 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS'
  install "$objects/ivm.so" "$1$(pg_path pkglibdir)"

  # The server is not instrumented, so it has to preload the runtimes. It frees little at exit, so leaks are ignored.
  for library in asan ubsan stdc++; do runtime+=("$("${CXX:-g++}" -print-file-name="lib$library.so")"); done
  # Left to itself, AddressSanitizer starts in the first malloc. If that comes from a library's call of bindtextdomain,
  # it corrupts the lock that the call holds, and the server hangs. So this starts it before any other library.
  runtime+=("$1$(pg_path pkglibdir)/start_sanitizer.so")
  "${CXX:-g++}" -x c++ - -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "${runtime[-1]}" </dev/null
  [[ $(head -c 2 "$server") == '#!' ]] || mv "$server" "$server.plain"
  cat >"$server" <<END
#!/usr/bin/env bash
export LD_PRELOAD='${runtime[*]}'" \${LD_PRELOAD-}" ASAN_OPTIONS=detect_leaks=0:abort_on_error=1
export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
exec -a "\$0" '$server.plain' "\$@"
END
  chmod 755 "$server"
}
