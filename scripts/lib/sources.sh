# shellcheck shell=bash
# Lists the project's files by language, one a line, whether or not they are committed yet.

project_files() {
  local file
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    if [[ -f $file ]]; then echo "$file"; fi
  done
}

cpp_files() { project_files '*.cpp' '*.hpp' '*.h' 'test/support/*.c'; }

python_files() { project_files '*.py'; }

shell_files() {
  project_files | xargs -d '\n' awk 'FILENAME ~ /\.sh$/ || /^#!.*sh$/ { print FILENAME } { nextfile }'
}
