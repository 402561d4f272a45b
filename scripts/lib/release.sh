# shellcheck shell=bash
# Facts about the release, from META.json.

# meta KEY: a string at the top level.
meta() { sed -nE "s/^  \"$1\": \"(.*)\",?\$/\1/p" META.json; }
