# shellcheck shell=bash
# The order of the folders of src/. A file may include headers of its own folder, and of those before it.
# client/ includes no other folder, and any may include it. docs/architecture.md says what each folder is for.

layers=(client algebra optimize plan render explain pg rows frontend catalog log capture monitor store query aggregates
  operators maintain mirror worker read feed ddl online changeset verify api)

# Prints each include in the given files that goes against that order, and fails if there is one.
check_includes() {
  awk -v order="${layers[*]}" '
    BEGIN { count = split(order, names); for (i = 1; i <= count; i++) rank[names[i]] = i }
    FNR == 1 {
      depth = split(FILENAME, path, "/")
      own = path[depth - 1]
      if (!(own in rank)) { print FILENAME ": add " own "/ to scripts/lib/layers.sh"; failed = 1; nextfile }
    }
    /^ *# *include *".*\.hpp"/ {
      split($0, quoted, "\"")
      split(quoted[2], included, "/")
      if (included[1] in rank && rank[included[1]] <= rank[own]) next
      print FILENAME ":" FNR ": " own "/ may not include " quoted[2] "; see scripts/lib/layers.sh"
      failed = 1
    }
    END { exit failed }' "$@"
}
