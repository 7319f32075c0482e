"""Reads and rewrites the paths in `.pth` and `.start` files, and in the import hooks of editable installs."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from minibuild.cache import files
from minibuild.python.folders import contains

PATH_FILE_SUFFIXES = (".pth", ".start")

# What a path may be rewritten to. `sandbox/sites.py` fills in the placeholders.
WORKSPACE = "@MINIBUILD_WORKSPACE@"
"""The main repository's folder in a program's runfiles."""
SIBLINGS = "@MINIBUILD_SIBLINGS@"
"""The folder that holds the virtual environment."""
NOWHERE = "/nonexistent"

_QUOTED_PATH = r"""(?<![\w'"])(?:'/(?:[^'\\\n]|\\.)+'|"/(?:[^"\\\n]|\\.)+")"""


class Pointer(NamedTuple):
    """A place that a `.pth` file makes importable."""

    path: str
    is_root: bool
    """Whether it goes on `sys.path`. Otherwise it is itself a package or a module."""

    def entries(self) -> tuple[str, list[str]]:
        """Returns a folder, and the names in it that a test may see."""
        if self.is_root and os.path.isdir(self.path):
            return self.path, sorted(name for name in files.names_in(self.path) if _is_content(self.path, name))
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
                pointers.append(Pointer(found, are_roots))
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
                pointers.append(Pointer(path, is_root=True))
    return PathFile(f"{site}/{name}", "\n".join(text), pointers, hook_files)


def rewrite(file: PathFile, moves: Mapping[str, str]) -> dict[str, str]:
    """Returns new texts for the file and its hooks, by name. `moves` has the new place of each of its pointers."""
    site, name = os.path.split(file.path)

    def move_literal(literal: re.Match[str]) -> str:
        path = os.path.normpath(_unquote(literal[0]))
        moved = moves.get(path) or moves.get(f"{path}.py", "").removesuffix(".py")
        return repr(moved) if moved else literal[0]

    def move_line(line: str) -> str:
        if name.endswith(".start") or line.startswith(("import ", "import\t", "#")) or not line.strip():
            return re.sub(_QUOTED_PATH, move_literal, line)
        path = os.path.abspath(os.path.join(site, line.rstrip()))
        return os.path.relpath(path, site) if contains(site, path) else moves.get(path, NOWHERE)

    texts = {hook: re.sub(_QUOTED_PATH, move_literal, read_text(f"{site}/{hook}")) for hook in file.hook_files}
    return texts | {name: "\n".join(map(move_line, read_text(file.path).splitlines()))}


def _is_content(root: str, name: str) -> bool:
    """Leaves out what tools keep in a project's folder, which is large and changes by itself."""
    is_of_a_tool = name.startswith(".") or name in ("__pycache__", "node_modules")
    path = f"{root}/{name}"
    is_output = name.startswith(("bazel-", "minibuild-")) and os.path.islink(path)
    return not (is_of_a_tool or is_output or os.path.exists(f"{path}/pyvenv.cfg")) and os.path.exists(path)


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
