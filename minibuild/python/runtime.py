"""Builds the runtime: minibuild's own part of every virtual environment, and itself one that has no packages.

bin/python3, bin/python     links to the interpreter
pyvenv.cfg
start.py                    runs the program
bytecode                    where the cache keeps this interpreter's bytecode
lib/pythonX.Y/site-packages/
    _minibuild/             the `sandbox` folder, compiled
    0_minibuild.pth         gives each interpreter its program's imports. From Python 3.18 it is 0_minibuild.start
lent/                       the fallback pytest
seal                        the fingerprint of all of the above
"""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from minibuild import bundled
from minibuild.cache import files, integrity
from minibuild.cache.digest import Digest, hash_bytes, hash_value
from minibuild.cache.records import Records
from minibuild.errors import MachineError
from minibuild.python import fallback_pytest
from minibuild.python.folders import outermost
from minibuild.python.interpreter import Interpreter

_FIRST_WITHOUT_CODE_IN_PTH = (3, 18)
_START = "from _minibuild.start import main\n\nmain()\n"
_FINGERPRINT = "seal"

# The flag 1 marks bytecode that is never checked against its source, since the fingerprint covers both. `py_compile`
# does the same, but importing it takes as long as the work. An import corrects the file's name, so the bytes need hold
# no path.
_COMPILE_SANDBOX = """
import marshal, os, sys
from _frozen_importlib_external import MAGIC_NUMBER, cache_from_source
for path in sys.argv[1:]:
    with open(path, "rb") as source:
        code = compile(source.read(), os.path.basename(path), "exec")
    os.makedirs(os.path.dirname(cache_from_source(path)), exist_ok=True)
    with open(cache_from_source(path), "wb") as bytecode:
        bytecode.write(MAGIC_NUMBER + (1).to_bytes(4, "little") + bytes(8) + marshal.dumps(code))
"""

# Loading pytest with its plugins compiles only those of its files that get imported.
_COMPILE_PYTEST = "import sys; sys.path.append(sys.argv[1]); import pytest, _pytest.config as c; c.get_config()"


class Runtime(NamedTuple):
    path: str
    python: str
    folders: tuple[str, ...]
    """All that a sandbox must mount, each at its own path."""


class _RuntimeRecipe(NamedTuple):
    """All that a runtime is built from, read once, so that its name and its content cannot disagree."""

    interpreter: Interpreter
    sources: dict[str, bytes]
    distributions: list[fallback_pytest.OwnDistribution]

    @classmethod
    def read(cls, interpreter: Interpreter, records: Records) -> _RuntimeRecipe:
        sources = {name: files.read(entry.path) for name, entry in files.walk(bundled.SANDBOX) if name.endswith(".py")}
        return cls(interpreter, dict(sorted(sources.items())), fallback_pytest.find(interpreter, records))

    def digest(self) -> Digest:
        sources = [(name, hash_bytes(content)) for name, content in self.sources.items()]
        versions = [distribution.metadata for distribution in self.distributions]
        return hash_value((self.interpreter.identity, _START, startup_file(self.interpreter), sources, versions))


def startup_file(interpreter: Interpreter) -> tuple[str, str]:
    """Returns the name and the text of the file that Python runs first when it starts.

    A `.start` file (PEP 829) works from 3.15, but runs after the code in other packages' `.pth` files, and has each
    interpreter import `pkgutil` and `re`. So it serves only where nothing else does.
    """
    if interpreter.version[:2] >= _FIRST_WITHOUT_CODE_IN_PTH:
        return "0_minibuild.start", "_minibuild.imports:activate\n"
    return "0_minibuild.pth", "import _minibuild.imports; _minibuild.imports.activate()\n"


def venv_settings(interpreter: Interpreter) -> str:
    """Returns the text of a pyvenv.cfg."""
    return (
        f"home = {os.path.dirname(interpreter.base_executable)}\n"
        "include-system-site-packages = false\n"
        f"version = {'.'.join(map(str, interpreter.version))}\n"
    )


def runtime_digest(interpreter: Interpreter, records: Records) -> Digest:
    """The runtime's part in a cache key. It builds nothing, and depends on no absolute path."""
    return _RuntimeRecipe.read(interpreter, records).digest()


def ensure_runtime(interpreter: Interpreter, folder: str, records: Records) -> Runtime:
    """Returns a runtime under `folder`, building it if there is none or if it has been damaged."""
    recipe = _RuntimeRecipe.read(interpreter, records)
    linked = fallback_pytest.linked_packages(recipe.distributions, interpreter)
    name = hash_value((recipe.digest(), interpreter.base_executable, linked))
    path = os.path.join(os.path.abspath(folder), name)

    if not _is_intact(path):
        try:
            with files.locked(path + ".lock"):
                if not _is_intact(path):  # Another command may have built it while this one waited.
                    with integrity.building(path) as draft:
                        _build(draft, recipe, linked)
        except OSError as error:
            raise MachineError(
                f"cannot set up Python in {folder}: {error.strerror or error}",
                hint="check that this folder can be written and that its disk has room",
            ) from error
    return Runtime(path, f"{path}/bin/python3", outermost([path, *interpreter.folders, *linked]))


def _build(root: str, recipe: _RuntimeRecipe, linked: list[str]) -> None:
    interpreter = recipe.interpreter
    site = f"lib/{interpreter.library_name}/site-packages"
    sources = {f"{site}/_minibuild/{name}": content for name, content in recipe.sources.items()}
    startup_name, startup_text = startup_file(interpreter)
    texts = {
        "pyvenv.cfg": venv_settings(interpreter),
        "start.py": _START,
        "bytecode": f"../../bytecode/{interpreter.identity}",
        f"{site}/{startup_name}": startup_text,
    }
    for name, content in (sources | {name: os.fsencode(text) for name, text in texts.items()}).items():
        with open(files.create(f"{root}/{name}"), "wb") as file:
            file.write(content)
    os.mkdir(f"{root}/bin")
    for name in ("python", "python3"):
        os.symlink(interpreter.base_executable, f"{root}/bin/{name}")
    must_compile_pytest = fallback_pytest.install(recipe.distributions, linked, f"{root}/lent")

    integrity.backdate(root)  # Before compiling too, since ordinary bytecode records the time of its source.
    _run(interpreter, _COMPILE_SANDBOX, *(f"{root}/{name}" for name in sources))
    if must_compile_pytest:
        # A pytest that does not load is for the tests that want it to report, and must not stop the others.
        with suppress(MachineError):
            _run(interpreter, _COMPILE_PYTEST, f"{root}/lent")
    integrity.backdate(root)
    files.write_atomically(f"{root}/{_FINGERPRINT}", integrity.fingerprint(root, _entries(root)))


def _run(interpreter: Interpreter, script: str, *args: str) -> None:
    import subprocess

    # Before 3.11 the seed orders the sets in bytecode, and so would reach a remote action's digest. -I ignores it.
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {"PYTHONHASHSEED": "0"}
    command = [interpreter.base_executable, "-S", "-c", f"import sys; del sys.path[0]\n{script}", *args]
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        problem = done.stderr.strip().rpartition("\n")[2] or f"it ended with status {done.returncode}"
        raise MachineError(
            f"{interpreter.base_executable} could not compile minibuild's runtime: {problem}",
            hint="choose another interpreter with --python",
        )


def _is_intact(root: str) -> bool:
    path = f"{root}/{_FINGERPRINT}"
    try:
        return integrity.verify(files.read(path), root, _entries(root), partial(files.write_atomically, path))
    except OSError:
        return False


def _entries(root: str) -> integrity.Entries:
    # Outside a sandbox, Python adds the bytecode of whatever else it imports. Python itself checks those files.
    return [
        (name, status)
        for name, status in integrity.entries_of(root, lambda name: not name.startswith((_FINGERPRINT, ".tmp-")))
        if "/__pycache__/" not in name or status.st_mtime_ns == integrity.LONG_AGO_NS
    ]
