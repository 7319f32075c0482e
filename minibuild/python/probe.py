"""Asks an interpreter about itself, and remembers the answer until a file that it depended on changes."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from minibuild.cache.digest import Digest, hash_file, hash_value
from minibuild.cache.records import Records
from minibuild.cache.signatures import all_settled, stamp

_TIMEOUT_SECONDS = 60
_SYSTEM_LIBRARIES = ("/lib/", "/lib32/", "/lib64/", "/usr/lib/", "/usr/lib32/", "/usr/lib64/")

# What pyenv, asdf and mise consult when one of their shims picks an interpreter.
_SHIM_VARIABLES = ("PATH", "PYENV_", "ASDF_", "MISE_")
_SHIM_FILES = (".python-version", ".tool-versions", "mise.toml", ".mise.toml", ".config/mise/config.toml")

# Valid in any Python, so that one that is too old can say so. It runs under -S: a .pth file could print, fail, or
# load libraries that are no part of the interpreter.
_QUESTION = """
import os, site, sys
if sys.version_info < (3, 8):
    sys.exit("it is Python %d.%d" % sys.version_info[:2])
standard_path = [entry for entry in sys.path if os.path.exists(entry)]
site_dirs, site.getsitepackages = site.getsitepackages, lambda *args: []
site.venv(set())
for name in "_bz2 _ctypes _curses _lzma _sqlite3 _ssl _uuid pyexpat zlib".split():
    try:
        __import__(name)
    except ImportError:
        pass
try:
    with open("/proc/self/maps", "rb") as maps:
        mapped = {os.fsdecode(line[line.find(b"/") :].rstrip()) for line in maps if b".so" in line}
except OSError:
    mapped = set()
print("\\n" + ascii({
    "executable": sys.executable,
    "home": getattr(sys, "_home", None),
    "version": list(sys.version_info[:3]),
    "build": sys.version + sys.abiflags,
    "cache_tag": sys.implementation.cache_tag,
    "library_name": os.path.basename(os.path.dirname(os.__file__)),
    "prefix": sys.prefix,
    "base_prefixes": [sys.base_prefix, sys.base_exec_prefix],
    "standard_path": standard_path,
    "site_dirs": site_dirs(),
    "mapped": sorted(path for path in mapped if os.path.isfile(path) and "/lib-dynload/" not in path),
}))
"""


class Unusable(Exception):
    """The command is not a Python that minibuild can use. The message says why."""


class Answer(NamedTuple):
    """What an interpreter is made of. It is stored as JSON."""

    executable: str
    base_executable: str
    version: list[int]
    cache_tag: str
    library_name: str
    identity: Digest
    prefix: str
    base_prefixes: list[str]
    standard_path: list[str]
    site_dirs: list[str]
    libraries: list[str]
    """Shared libraries that belong to this interpreter rather than to the system."""


def ask(command: str, cwd: str, environ: Mapping[str, str], records: Records) -> Answer:
    """Describes the interpreter that the absolute path `command` starts when it is run in `cwd`."""
    is_shim = os.path.basename(os.path.dirname(command)) == "shims"
    variables = sorted(item for item in environ.items() if item[0].startswith(_SHIM_VARIABLES)) if is_shim else []
    context = (command, cwd if is_shim else None, variables, environ.get("LD_LIBRARY_PATH"))
    key = hash_value(("interpreter", _QUESTION, Answer._fields, context))

    record = records.read_json(key)
    if record and all(stamp(path) == known for path, known in record["stamps"].items()):
        return Answer(*record["answer"])

    started = time.time_ns()
    answer = _ask_afresh(command, cwd, environ)
    watched = [command, *_parts(answer), *(_shim_inputs(command, cwd, environ) if is_shim else ())]
    stamps = {path: stamp(path) for path in watched}
    # The answer of any other wrapper script is not stored, since it may start another interpreter next time.
    if (is_shim or answer.executable == command) and all_settled(list(stamps.values()), started):
        records.write_json(key, {"stamps": stamps, "answer": answer})
    return answer


def _ask_afresh(command: str, cwd: str, environ: Mapping[str, str]) -> Answer:
    import ast

    try:
        facts = ast.literal_eval(run_question(command, _QUESTION, cwd, environ).splitlines()[-1])
        executable = os.path.abspath(facts["executable"])
    except (IndexError, KeyError, SyntaxError, TypeError, ValueError):
        raise Unusable("it does not answer as Python does") from None

    base = _base_executable(executable, facts["home"], facts["version"])
    libraries = [path for path in facts["mapped"] if "/libpython" in path or not path.startswith(_SYSTEM_LIBRARIES)]
    try:
        contents = sorted(hash_file(path) for path in (base, *libraries))
    except OSError as error:
        raise Unusable(f"{error.filename} cannot be read: {error.strerror}") from None
    return Answer(
        executable=executable,
        base_executable=base,
        identity=hash_value((facts["build"], contents)),
        libraries=libraries,
        **{name: facts[name] for name in Answer._fields if name in facts and name != "executable"},
    )


def run_question(command: str, question: str, cwd: str, environ: Mapping[str, str]) -> str:
    """Returns what some code prints. It finds `sys` imported."""
    import subprocess

    # Python 2 has no -I, so its work is done by hand: no variables, no user site, and no working folder on the path.
    question = "import sys; sys.path[:] = filter(None, sys.path)" + question
    try:
        done = subprocess.run(
            [command, "-BEsS", "-c", question],
            cwd=cwd,
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except OSError as error:
        raise Unusable(f"it cannot be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise Unusable(f"it gave no answer in {_TIMEOUT_SECONDS} seconds") from None
    if done.returncode:
        raise Unusable(done.stderr.strip().partition("\n")[0] or f"it ended with status {done.returncode}")
    return done.stdout


def _base_executable(executable: str, home: str | None, version: list[int]) -> str:
    """Returns the real file of the interpreter that a virtual environment was made from."""
    real = os.path.realpath(executable)
    if home and os.path.dirname(real) == os.path.realpath(os.path.dirname(executable)):  # `venv --copies`
        for name in (f"python{version[0]}.{version[1]}", f"python{version[0]}", "python"):
            if os.path.isfile(original := os.path.join(home, name)):
                return os.path.realpath(original)
    return real


def _parts(answer: Answer) -> Iterator[str]:
    """Yields the files whose change, or whose appearing, would change an answer."""
    yield from (answer.executable, answer.base_executable, *answer.libraries)
    folder = os.path.dirname(answer.executable)
    yield from (f"{folder}/pyvenv.cfg", f"{os.path.dirname(folder)}/pyvenv.cfg")


def _shim_inputs(shim: str, cwd: str, environ: Mapping[str, str]) -> Iterator[str]:
    root = os.path.dirname(os.path.dirname(shim))
    yield from (f"{root}/version", f"{root}/versions", f"{root}/installs/python")
    for start in filter(None, (cwd, environ.get("PYENV_DIR"), environ.get("HOME"))):
        parts = os.path.abspath(start).split("/")
        for depth in range(1, len(parts) + 1):
            yield from ("/".join([*parts[:depth], name]) for name in _SHIM_FILES)
