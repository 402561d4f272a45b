# shellcheck shell=bash
# The private server that `make demo` and `make psql` share. Its data outlasts them; it runs only while one of them
# does. Descriptor 8 locks starting and stopping, and each user of the server holds a shared lock on descriptor 9.
source scripts/lib/server.sh

playground_enter() {
  local checkout home
  scripts/install-deps server
  # A database made with other install scripts would not match the library.
  checkout=$({ pwd && pg_path bindir && cat sql/ivm--*.sql; } | cksum)
  home=$(realpath "${TMPDIR:-/tmp}")/ivm-$EUID-pg$(pg_major)-${checkout%% *}
  mkdir -m 755 "$home" 2>/dev/null || true
  [[ -d $home && ! -L $home && -O $home ]] || fail "$home is not a directory of yours; remove it or set TMPDIR"
  server_select "$home"

  exec 8>"$home/control.lock" 9>"$home/users.lock"
  flock 8
  flock --shared 9
  trap playground_leave EXIT
  if ! server_is_running; then
    scripts/stage "$home"
    server_start shared_buffers=256MB max_prepared_transactions=10 8>&- 9>&-
  fi
  playground_create_database
  flock --unlock 8
}

playground_leave() {
  flock 8
  if flock --exclusive --nonblock 9; then server_stop; fi
}

playground_create_database() {
  export PGDATABASE=demo
  "$server_bin/psql" -Xq -v ON_ERROR_STOP=1 -d postgres <<'END'
SELECT 'CREATE DATABASE demo' WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = 'demo') \gexec
\connect demo
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS ivm;
END
}
