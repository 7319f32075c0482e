# Finds runfiles from Bash. Runfiles are always a folder here, so there is no manifest to read.

if [[ ! -d "${RUNFILES_DIR:-}" ]]; then
  RUNFILES_DIR="${BASH_SOURCE[0]%/bazel_tools/tools/bash/runfiles/runfiles.bash}"
fi
[[ "$RUNFILES_DIR" == /* ]] || RUNFILES_DIR="$PWD/$RUNFILES_DIR"

# Prints the absolute path of a runfile, or fails. $2 is the repository whose names for others $1 uses.
rlocation() {
  local path="$1" from apparent canonical
  case "$path" in
    /*) printf '%s\n' "$path"; return ;;
    ../* | */.. | */../* | ./* | */. | */./* | *//*) echo "rlocation: $path is not normalized" >&2; return 1 ;;
  esac
  if [[ -f "$RUNFILES_DIR/_repo_mapping" ]]; then
    local caller="${2-$(runfiles_current_repository 2)}"
    while IFS=, read -r from apparent canonical; do
      if [[ "$from" == "$caller" && "$apparent" == "${path%%/*}" ]]; then
        path="$canonical${path#"$apparent"}"
        break
      fi
    done <"$RUNFILES_DIR/_repo_mapping"
  fi
  [[ -e "$RUNFILES_DIR/$path" ]] && printf '%s\n' "$RUNFILES_DIR/$path"
}

# Prints the repository of the script that is $1 calls up. The main repository's name is empty.
runfiles_current_repository() {
  local script="${BASH_SOURCE[${1:-1}]:-}" repository=""
  if [[ "$script" =~ .*\.runfiles/([^/]+)/ || "$script" =~ /bin/external/([^/]+)/ ]]; then
    repository="${BASH_REMATCH[1]}"
  fi
  [[ "$repository" == _main ]] || printf '%s\n' "$repository"
}

# Lets the programs that a script starts find the same runfiles.
runfiles_export_envvars() {
  export RUNFILES_DIR JAVA_RUNFILES="$RUNFILES_DIR"
}

runfiles_export_envvars
export -f rlocation runfiles_current_repository runfiles_export_envvars
