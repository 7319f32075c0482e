"""`ctx.execute`: runs a rule's program with the user's rights, and notes as inputs what the program was pointed at.

Nobody sees what such a program opens. Bazel counts none of it. Here the program itself counts, with each file, variable
and folder of the user's that its command line names.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile

from minibuild.cache import files
from minibuild.cache.signatures import stamp
from minibuild.errors import BuildError
from minibuild.loading import probes
from minibuild.loading.fetching import programs
from minibuild.loading.fetching.inputs import RuleInputs
from minibuild.loading.fetching.values import Path
from minibuild.loading.root import ENVIRONMENT_MARKS
from minibuild.starlark import Struct

# The statuses that Bazel gives, by way of its process wrapper.
_NOT_STARTED = 1
_TIMED_OUT = 256

_LARGEST_SCRIPT = 2**16
_REST_OF_PATH = r"""[^\s'"`;:,|&<>()]*"""
_NOT_FILES = ("/dev/", "/proc/", "/sys/")
_DERIVED = re.compile(r"/(__pycache__|node_modules|\.git/(logs|objects))$")


def execute(
    arguments: Sequence[str], timeout: float, overrides: Mapping[str, str | None], folder: Path, inputs: RuleInputs
) -> Struct:
    if not arguments:
        raise BuildError("there is no program to execute")
    words = [*arguments, *(value for value in overrides.values() if value)]
    if any("\0" in word for word in (*words, *overrides)) or any(not name or "=" in name for name in overrides):
        raise BuildError("an argument or a variable holds a null character, or a variable has no proper name")
    os.makedirs(folder.text, exist_ok=True)
    inputs.ran_programs = True
    inputs.ask("repo_env")
    inputs.variable("PATH")
    program = inputs.which(arguments[0], overrides.get("PATH")) if "/" not in arguments[0] else None
    if program:
        inputs.ask("stamp", program)
    words += _scripts(arguments, folder)
    for name in sorted({name for word in words for name in re.findall(r"\$\{?([A-Za-z_]\w*)", word)} - {"PWD"}):
        inputs.variable(name)
    before = {path: stamp(path) for path in _named(words, folder, inputs)}
    merged = {**programs.without_git_places(inputs.environ), "PWD": folder.text, **overrides}
    result = _run(arguments, folder.text, {name: value for name, value in merged.items() if value is not None}, timeout)
    inputs.is_complete &= result.values["return_code"] != _TIMED_OUT
    for path, earlier in before.items():
        if os.path.isdir(path):
            inputs.ask("entries" if _is_users(path, inputs) else "kind", path)
        elif stamp(path) == earlier:  # Otherwise it is the program's output, such as a log.
            inputs.watch(path)
    return result


def _run(arguments: Sequence[str], folder: str, environ: Mapping[str, str], timeout: float) -> Struct:
    with TemporaryFile() as out, TemporaryFile() as err:
        try:
            status = programs.wait_for(arguments, folder, environ, b"", out, err, timeout)
        except OSError as error:
            status = _NOT_STARTED
            err.write(os.fsencode(f"cannot run {arguments[0]}: {error.strerror}\n"))
        out.seek(0)
        err.seek(0)
        stdout, stderr = (file.read().decode(errors="surrogateescape") for file in (out, err))
    if status is None:
        return Struct({"return_code": _TIMED_OUT, "stdout": stdout, "stderr": f"{stderr}Timed out"})
    return Struct({"return_code": status if status >= 0 else 128 - status, "stdout": stdout, "stderr": stderr})


def _scripts(arguments: Sequence[str], folder: Path) -> Iterator[str]:
    """Yields the text of the scripts among the arguments, which name paths and variables as a command line does."""
    for argument in arguments:
        path = os.path.join(folder.text, argument)
        with suppress(OSError):
            if not path.startswith(_NOT_FILES) and os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_SCRIPT:
                content = files.read(path)
                if b"\0" not in content and (content.startswith(b"#!") or path.endswith((".sh", ".bash", ".py"))):
                    yield os.fsdecode(content)


def _named(words: Sequence[str], folder: Path, inputs: RuleInputs) -> Iterator[str]:
    """Yields each outside path that the words name or that the program starts among, and what the user keeps there."""
    starts = "|".join(map(re.escape, sorted(inputs.roots, reverse=True)))  # These may hold spaces.
    pattern = rf"(?:{starts}|(?<![\w./}})*:])/(?=[\w.])){_REST_OF_PATH}"
    candidates = {found for word in words for found in re.findall(pattern, word)}
    candidates.update(word for word in words if os.path.lexists(os.path.join(folder.text, word)))
    candidates.add(folder.text)
    if folder.is_own:  # A rule hands its program files by linking them into its folder.
        candidates.update(entry.path for _, entry in files.walk(folder.text) if entry.is_symlink())
    for path in sorted({outside for each in candidates if (outside := folder.get_child(each).outside)}):
        if not path.startswith(_NOT_FILES):
            yield from _beneath(path) if _is_users(path, inputs) and os.path.isdir(path) else (path,)


def _is_users(path: str, inputs: RuleInputs) -> bool:
    in_cache = f"{path}/".startswith(f"{os.path.dirname(inputs.host.folder)}/")
    return not in_cache and any(f"{path}/".startswith(f"{root}/") for root in inputs.roots)


def _beneath(root: str) -> Iterable[str]:
    """Leaves out what tools derive, which is large or changes with every run, and follows no link to a folder."""
    found, pending = [], [root]
    while pending:
        folder = pending.pop()
        with suppress(OSError):
            names = probes.names_of(folder)
            if folder != root and any(mark in names for mark in (*ENVIRONMENT_MARKS, "CACHEDIR.TAG")):
                continue
            found.append(folder)
            for path in (f"{folder}/{name}" for name in names):
                if not os.path.isdir(path):
                    found.append(path)
                elif not os.path.islink(path) and not _DERIVED.search(path):
                    pending.append(path)
    return found
