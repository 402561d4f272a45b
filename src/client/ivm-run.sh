#!/bin/sh
# Runs a libpq program so that it accepts CREATE, DROP, ALTER and REFRESH INCREMENTAL VIEW.
set -eu

usage() {
  cat <<'END'
Usage: ivm-run PROGRAM [ARGUMENT...]

Runs a libpq program, such as psql or pgbench, so that it accepts
CREATE, DROP, ALTER and REFRESH INCREMENTAL VIEW.
END
}

fail() {
  echo "ivm-run: $1" >&2
  exit 125
}

case ${1-} in
  -h | --help) usage && exit 0 ;;
  --) shift ;;
  -*) fail "unknown option $1" ;;
esac
if [ $# -eq 0 ]; then
  usage >&2
  exit 125
fi

# The shim is found relative to this file, so that a staged or moved installation works.
bindir=$(dirname -- "$(readlink -f -- "$0")")
shim=$(readlink -m -- "$bindir/@SHIM_FROM_BINDIR@")
[ -r "$shim" ] || fail "cannot read $shim; run 'make install' again"
case $shim in
  *[\ :]*) fail "cannot preload $shim: the dynamic linker allows no space or colon in its path" ;;
esac

export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}$shim"
export PATH="$PATH:$bindir"
exec "$@"
