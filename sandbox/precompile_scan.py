"""Guesses from their text which sources a program will import, so that they can be compiled before it starts.

A wrong guess costs only time: the program compiles what was missed, and reports it for the next run.
This reads lines, unlike `minibuild.python.imports`, since parsing each source first would double the compiler's work.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from .program import Program

_STATEMENTS = ("import ", "from ")
_BLOCKS_THAT_RUN = ("try:", "if ", "else:", "with ")


def sources_of(program: Program, is_wanted: Callable[[bytes], bool]) -> list[bytes]:
    """Returns the wanted sources, each after those that it imports. The imports of the others are not followed."""
    roots: dict[str, list[str]] = {}
    # A project's path is up to its environment. These are the usual layouts.
    for root in [program.workspace, f"{program.workspace}/src"] if program.pytest else program.roots:
        for name in os.listdir(root) if os.path.isdir(root) else ():
            roots.setdefault(name.partition(".")[0], []).append(root)

    def files_of(module: str, importer: str) -> Iterator[str]:
        """Yields where the module and the packages above it could lie."""
        name = module.lstrip(".")
        dots = len(module) - len(name)
        parts = name.split(".")
        for path in [importer.rsplit("/", dots)[0]] if dots else roots.get(parts[0], ()):
            for part in parts:
                path = f"{path}/{part}"
                if not os.path.isdir(path):
                    yield f"{path}.py"
                    break
                yield f"{path}/__init__.py"

    found, seen = [], set()
    pending: list[str | bytes] = [program.main] if program.main else [*files_of(f"{program.main_module}.__main__", "")]
    while pending:
        step = pending.pop()
        if isinstance(step, bytes):
            found.append(step)
        elif step not in seen:
            seen.add(step)
            source = _read(step)
            if source is not None and is_wanted(source):
                pending.append(source)
                pending += [path for module in _imports(source) for path in files_of(module, step)]
    return found


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except (OSError, ValueError):
        return None


def _imports(source: bytes) -> Iterator[str]:
    """Yields what is imported outside functions and classes. `from a import b` gives "a.b", whatever b is."""
    runs = True
    lines = iter(source.decode(errors="replace").splitlines())
    for line in lines:
        if line[:1] not in " \t#":
            runs = line.startswith(_STATEMENTS + _BLOCKS_THAT_RUN) and "TYPE_CHECKING:" not in line
        if not runs or not line.lstrip().startswith(_STATEMENTS):
            continue
        text = line.partition("#")[0].strip()
        while text.endswith("\\") or ("(" in text and ")" not in text):
            text = text.rstrip("\\") + " " + next(lines, ")").partition("#")[0].strip()
        before, _, names = f" {text}".replace("(", " ").replace(")", " ").partition(" import ")
        package = "".join(before.split()[1:])
        prefix = package + "." if package.strip(".") else package
        for words in filter(None, map(str.split, names.partition(";")[0].split(","))):
            module = prefix + words[0]
            if module.replace(".", "_").replace("*", "_").isidentifier():
                yield module
