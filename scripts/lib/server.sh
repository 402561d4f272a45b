# shellcheck shell=bash
# A private server. All of it lives in $server_home, outside the checkout, which its user may be unable to read:
#   bin/  the staged installation        run/  the socket, the log and the data; closed to other users
# It listens on no TCP port.

# PostgreSQL refuses to run as root.
server_user=$(id -un)
if ((EUID == 0)); then
  server_user=nobody
  if id postgres &>/dev/null; then server_user=postgres; fi
fi

# Chooses the server, and points clients at it.
server_select() {
  server_home=$1
  server_bin=$server_home/bin
  server_run=$server_home/run
  export PGHOST=$server_run PGPORT=5432 PGUSER=postgres
}

# Runs one of the installation's programs as the server's user.
server_program() {
  local switch_user=()
  if ((EUID == 0)); then
    switch_user=(setpriv --reuid="$server_user" --regid="$(id -g "$server_user")" --clear-groups)
  fi
  (cd / && LC_ALL=C "${switch_user[@]}" "$server_bin/$1" "${@:2}")
}

server_is_running() {
  [[ -f $server_run/data/postmaster.pid ]] && server_program pg_ctl status -D "$server_run/data" >/dev/null
}

server_create() {
  server_program postgres --version >/dev/null ||
    fail "user $server_user cannot run $server_bin/postgres; set TMPDIR to a directory where it can"
  install -d -m 700 -o "$server_user" "$server_run"
  server_program initdb -D "$server_run/data" --username=postgres --auth=trust --encoding=UTF8 --locale=C \
    --no-sync >/dev/null
}

# server_start [SETTING=VALUE...]
server_start() {
  local setting options="-c listen_addresses= -k '$server_run'"
  for setting in "$@"; do options+=" -c $setting"; done
  [[ -f $server_run/data/PG_VERSION ]] || server_create
  if ! server_program pg_ctl start --wait --silent -D "$server_run/data" -l "$server_run/log" -o "$options"; then
    tail "$server_run/log" >&2
    fail "the private server did not start"
  fi
}

server_stop() {
  if server_is_running; then server_program pg_ctl stop --wait --silent -m fast -D "$server_run/data"; fi
}
