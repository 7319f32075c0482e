"""Reads `.pth` and `.start` files, and the import hooks of editable installs, for code that comes from elsewhere."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import NamedTuple

from minibuild.cache import files
from minibuild.python.folders import contains

PATH_FILE_SUFFIXES = (".pth", ".start")

_QUOTED_PATH = r"""(?<![\w'"])(?:'/(?:[^'\\\n]|\\.)+'|"/(?:[^"\\\n]|\\.)+")"""
_MODULE_SUFFIXES = (".py", ".pyc", ".so")


class Pointer(NamedTuple):
    """A place that a `.pth` file makes importable."""

    path: str
    is_root: bool
    """Whether it goes on `sys.path`. Otherwise it is itself a package or a module."""
    by_code: bool
    """Whether code names it, rather than a plain line. Then it can be left out only by skipping the whole file."""

    def entries(self) -> tuple[str, list[str]]:
        """Returns a folder, and the names in it that become importable."""
        if self.is_root and os.path.isdir(self.path):
            return self.path, _importable_entries(self.path)
        return os.path.dirname(self.path), [os.path.basename(self.path)]


class PathFile(NamedTuple):
    """A `.pth` or `.start` file, taken together with the editable install's hook that it imports."""

    path: str
    text: str
    """Their content without the paths, which differ between machines."""
    pointers: list[Pointer]
    hook_files: list[str]


def read_path_file(site: str, name: str) -> PathFile:
    text: list[str] = []
    pointers: list[Pointer] = []
    hook_files: list[str] = []

    def take_paths(code: str, are_roots: bool) -> str:
        def take(literal: re.Match[str]) -> str:
            path = os.path.normpath(_unquote(literal[0]))
            # setuptools names a lone module without its suffix.
            found = next((each for each in (path, path + ".py") if os.path.exists(each)), None)
            if found:
                pointers.append(Pointer(found, are_roots, by_code=True))
            return "<found>" if found else "<missing>"

        return re.sub(_QUOTED_PATH, take, code) if "'/" in code or '"/' in code else code

    def take_hook(module: str) -> None:
        if "editable" in module and os.path.isfile(f"{site}/{module}.py"):
            hook_files.append(f"{module}.py")
            text.append(take_paths(read_text(f"{site}/{module}.py"), are_roots=False))

    for line in read_text(f"{site}/{name}").splitlines():
        if name.endswith(".start"):  # Each line is `module:function`.
            text.append(line)
            take_hook(line.partition(":")[0].strip())
        elif line.startswith(("import ", "import\t")):
            # Code that only mentions a path, say to set a variable, gives no reason to show it to tests.
            extends_path = any(word in line for word in ("sys.path", "addsitedir", "__path__"))
            text.append(take_paths(line, are_roots=True) if extends_path else line)
            take_hook(line[len("import") :].partition(";")[0].strip())
        elif line.strip() and not line.startswith("#"):
            path = os.path.abspath(os.path.join(site, line.rstrip()))
            if contains(site, path):
                text.append(os.path.relpath(path, site))
            elif os.path.exists(path):
                pointers.append(Pointer(path, is_root=True, by_code=False))
    return PathFile(f"{site}/{name}", "\n".join(text), pointers, hook_files)


def _importable_entries(root: str) -> list[str]:
    """Returns the names in a folder on `sys.path` that an import can reach, and the metadata that goes with them."""
    with suppress(OSError), os.scandir(root) as entries:
        return sorted(
            entry.name
            for entry in entries
            if entry.name.endswith((".dist-info", ".egg-info", ".libs")) or _is_importable(entry)
        )
    return []


def holds_build_files(folder: str) -> bool:
    for _, subfolders, names in os.walk(folder):
        if "BUILD" in names or "BUILD.bazel" in names:
            return True
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != "__pycache__"]
    return False


def _is_importable(entry: os.DirEntry[str]) -> bool:
    if not entry.is_dir():
        return entry.name.endswith(_MODULE_SUFFIXES)
    if not entry.name.isidentifier() or entry.name == "__pycache__" or os.path.exists(f"{entry.path}/pyvenv.cfg"):
        return False
    # Any folder is a namespace package in name, but one without modules, such as docs/, is not one in use.
    return any(name.endswith(_MODULE_SUFFIXES) for _, _, names in os.walk(entry.path) for name in names)


def _unquote(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]
    import ast

    try:
        return str(ast.literal_eval(literal))
    except (SyntaxError, ValueError):
        return literal[1:-1]


def read_text(path: str) -> str:
    """Returns nothing for a file that cannot be read, which Python skips too."""
    return os.fsdecode(files.read_if_possible(path)).lstrip("\ufeff")
