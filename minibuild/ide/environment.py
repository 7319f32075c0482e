"""Makes the folder that the tools' settings point into. Its paths stay the same when those in the cache change."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Iterable, Mapping

from minibuild.cache import files
from minibuild.errors import MachineError
from minibuild.execution.host.venvs import BuiltVenv
from minibuild.python.interpreter import Interpreter
from minibuild.python.runtime import venv_settings

_PRINT_PATH = "import json, sys; print(); print(json.dumps(sys.path))"


def make_plain_venv(path: str, interpreter: Interpreter, venvs: Iterable[BuiltVenv]) -> None:
    """Has the packages of all `venvs` as plain lines in a .pth file, since pyright runs no code to find them."""
    folders: list[str] = []
    fallbacks: list[str] = []
    for venv in venvs:
        folders += _package_folders(venv)
        fallbacks += filter(os.path.isdir, filter(None, [venv.fallback_pytest]))
    lines = "".join(f"{folder}\n" for folder in dict.fromkeys(folders + fallbacks))
    files.write_atomically(f"{path}/lib/{interpreter.library_name}/site-packages/minibuild.pth", os.fsencode(lines))
    files.write_atomically(f"{path}/pyvenv.cfg", os.fsencode(venv_settings(interpreter)))
    for name in ("python", "python3"):
        _link(f"{path}/bin/{name}", interpreter.base_executable)


def lay_out_roots(
    roots: Iterable[str], modules: Mapping[str, str], workspace_name: str, workspace: str, folder: str
) -> list[str]:
    """Returns the folders that stand for `roots`. Those, and the keys of `modules`, are paths in runfiles.

    A root is its folder in the workspace, and then a tree of links to what is generated or in another repository.
    pyright takes a package from one folder only, so that tree has the sources of the same packages too.
    """
    beneath: dict[str, dict[str, str]] = {os.path.normpath(root): {} for root in roots}
    for path, place in modules.items():
        root = path
        while root:
            if root in beneath:
                beneath[root][path[len(root) + 1 :]] = place
            root = os.path.dirname(root)
    found = []
    for root, places in beneath.items():
        repository, _, inside = root.partition("/")
        own = os.path.normpath(f"{workspace}/{inside}") if repository == workspace_name else None
        found += [own] if own and os.path.isdir(own) else []
        tops = {path.partition("/")[0] for path, place in places.items() if place != f"{own}/{path}"}
        tree = f"{folder}/{root.replace('/', '+')}"
        # In this order, a link to a folder replaces what is beneath it, and nothing is written through one.
        for path in sorted(places, reverse=True):
            if path.partition("/")[0] in tops:
                _link(os.path.normpath(f"{tree}/{path}"), places[path])
        found += [tree] if tops else []
    return found


def _link(path: str, target: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    files.remove(path)
    os.symlink(target, path)


def _package_folders(venv: BuiltVenv) -> list[str]:
    """Only the interpreter knows what the .pth files of its packages add."""
    command = [f"{venv.path}/bin/python3", "-I", "-c", _PRINT_PATH]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise MachineError(f"{command[0]} does not start: {done.stderr.strip()}", hint="see: minibuild doctor")
    path: list[str] = json.loads(next(line for line in reversed(done.stdout.splitlines()) if line.startswith('["')))
    return path[[os.path.realpath(each) for each in path].index(os.path.realpath(venv.sites[0])) :]
