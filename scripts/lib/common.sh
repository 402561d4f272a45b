# shellcheck shell=bash
# What every script starts with: the top of the checkout as its directory, and an environment that names no server.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

PG_CONFIG=${PG_CONFIG:-pg_config}
for variable in "${!PG@}"; do
  [[ $variable == PG_CONFIG ]] || unset "$variable"
done
export PG_CONFIG

step() { printf '\n== %s\n' "$*"; }

fail() {
  echo "error: $*" >&2
  exit 1
}

pg_path() { "$PG_CONFIG" "--$1"; }

pg_major() { "$PG_CONFIG" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/'; }

# Runs make with the calling make's variables, but with jobs of its own.
build() {
  local variables=
  if [[ ${MAKEFLAGS-} == *'-- '* ]]; then variables="-- ${MAKEFLAGS#*-- }"; fi
  MAKEFLAGS=$variables MAKELEVEL=0 make -j"$(nproc)" "$@" | { grep --line-buffered -v '^make: .* is up to date' || true; }
}
