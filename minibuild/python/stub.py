"""Generates the two files of a Python program in a runfiles tree: its executable, and the JSON beside its venv."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

ADDED_OPTIONS = "RULES_PYTHON_ADDITIONAL_INTERPRETER_ARGS"
"""The variable from which the stub takes more options for the interpreter."""

# Shell and Python at once, as callers of Bazel's stubs expect either to work. To the shell the second line is a command
# that does nothing; to Python it opens a string that hides the shell's part. Variables have long names because
# assigning to one that the caller exported would change it for the program.
_STUB = r'''#!/bin/sh
":" or r""" "
minibuild_venv=@VENV@

start_in() {
  minibuild_tree=$1
  shift
  [ -f "$minibuild_tree/$minibuild_venv.json" ] && [ -x "$minibuild_tree/$minibuild_venv/bin/python3" ] || return 0
  case $minibuild_tree/ in
    [!/]* | */./* | */../*) minibuild_tree=$(CDPATH= cd -P -- "$minibuild_tree" && pwd) ;;
  esac
  [ "$minibuild_tree" = "${RUNFILES_DIR-}" ] || unset RUNFILES_MANIFEST_FILE RUNFILES_MANIFEST_ONLY
  export RUNFILES_DIR="$minibuild_tree"
  minibuild_options=${RULES_PYTHON_ADDITIONAL_INTERPRETER_ARGS-}
  unset RULES_PYTHON_ADDITIONAL_INTERPRETER_ARGS
  set -f
  exec "$RUNFILES_DIR/$minibuild_venv/bin/python3" $minibuild_options @OPTIONS@"$@"
}

start_near() {
  minibuild_place=$1
  shift
  start_in "$minibuild_place.runfiles" "$@"
  while [ "${minibuild_place%.runfiles/*}" != "$minibuild_place" ]; do
    minibuild_place=${minibuild_place%.runfiles/*}
    start_in "$minibuild_place.runfiles" "$@"
  done
}

case $0 in
  /*) minibuild_self=$0 ;;
  *) minibuild_self=$PWD/${0#./} ;;
esac
while :; do
  start_near "$minibuild_self" "$@"
  minibuild_folder=$(cd -P -- "${minibuild_self%/*}/" && pwd)
  start_near "$minibuild_folder/${minibuild_self##*/}" "$@"
  [ -h "$minibuild_self" ] && minibuild_self=$(command -p readlink -- "$minibuild_self") || break
  case $minibuild_self in
    [!/]*) minibuild_self=$minibuild_folder/$minibuild_self ;;
  esac
done
[ -z "${RUNFILES_DIR-}" ] || start_in "$RUNFILES_DIR" "$@"
[ -z "${TEST_SRCDIR-}" ] || start_in "$TEST_SRCDIR" "$@"

printf '%s: cannot find its runfiles; build it again, or set RUNFILES_DIR to their folder\n' "$0" >&2
exit 127
"""
import os, sys
os.execv("/bin/sh", ["/bin/sh", os.path.join(os.getcwd(), __file__)] + sys.argv[1:])
'''


def stub_script(venv: str, interpreter_args: Iterable[str] = (), has_main: bool = True) -> str:
    """Returns the executable of the program whose venv link is at `venv`, relative to the runfiles root.

    Without a main file or module, the program is the interpreter itself.
    """
    options = "".join(f"{_quote(argument)} " for argument in interpreter_args)
    options += '"$RUNFILES_DIR/$minibuild_venv/start.py" ' if has_main else ""
    return _STUB.replace("@OPTIONS@", options).replace("@VENV@", _quote(venv), 1)


def interpreter_script(runfiles_path: str) -> str:
    """Returns a script that acts as `python3`. Its venv link has its own name and `.venv`, in whichever tree it is."""
    link = _quote(f"/{runfiles_path}.venv")
    return (
        "#!/bin/sh\n"
        f'for minibuild_venv in "$0.venv" "$0.runfiles"{link} "${{RUNFILES_DIR-}}"{link}; do\n'
        '  [ -x "$minibuild_venv/bin/python3" ] && exec "$minibuild_venv/bin/python3" "$@"\n'
        "done\n"
        "printf '%s: the files of the Python toolchain are not among the inputs\\n' \"$0\" >&2\n"
        "exit 127\n"
    )


def _quote(word: str) -> str:
    # Double quotes are set apart as well, since three in a row would end Python's string.
    return "'" + word.replace("'", "'\\''").replace('"', "'\\\"'") + "'"


def program_file(
    venv: str,
    main: str | None,
    main_module: str | None,
    roots: Iterable[str],
    workspace: str,
    own_packages: bool,
    harness: bool,
    overlays: Iterable[Iterable[str]] = (),
    aliases: Mapping[str, str] = {},
    other_sources: Iterable[str] = (),
    pytest: Mapping[str, object] | None = None,
    main_folder: str = "never",
    variables: Mapping[str, str] = {},
) -> str:
    """Returns the text of `<venv>.json`. All paths are relative to the runfiles root, which is itself "".

    `main_folder` says when the main file's folder is an import root: "never", "always", or "before 3.11".
    """
    return json.dumps(
        {
            "runfiles": "/".join([".."] * venv.count("/")) or ".",
            "main": main,
            "main_module": main_module,
            "other_sources": list(other_sources),
            "roots": list(roots),
            "workspace": workspace,
            "own_packages": own_packages,
            "harness": harness,
            "overlays": list(overlays),
            "aliases": dict(aliases),
            **({"pytest": pytest} if pytest else {}),
            **({"main_folder": main_folder} if main_folder != "never" else {}),
            **({"variables": dict(variables)} if variables else {}),
        }
    )
