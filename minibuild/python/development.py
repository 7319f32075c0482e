"""The parts of an interpreter that C code is built with: its headers, and the library that embeds it."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import NamedTuple

from minibuild.cache.digest import Digest, hash_file, hash_value
from minibuild.cache.files import walk
from minibuild.cache.records import Records
from minibuild.errors import BuildError
from minibuild.python.interpreter import Interpreter
from minibuild.python.probe import Unusable, run_question

# The variables hold where it was built for. An installation that has moved since, as uv's do, is found by its prefix.
_QUESTION = """
import json, os, sysconfig
variable = lambda name: sysconfig.get_config_var(name) or ""
print(json.dumps({
    "include": sysconfig.get_path("include"),
    "library_folders": [os.path.join(sys.base_exec_prefix, "lib"), variable("LIBDIR"), variable("LIBPL")],
    "library_names": [variable("INSTSONAME"), "libpython%s.so.1.0" % variable("LDVERSION")],
    "home": sys.base_prefix,
}))
"""


class _BuildPaths(NamedTuple):
    include: str
    library_folders: list[str]
    library_names: list[str]
    home: str


class DevelopmentPart(NamedTuple):
    links: Mapping[str, str]
    """Where each link leads, by what follows the part's own path in a tree."""
    folders: tuple[str, ...]
    digest: Digest


def headers_of(interpreter: Interpreter, environ: Mapping[str, str], records: Records) -> DevelopmentPart:
    include = _places(interpreter, environ, records).include
    if not os.path.isfile(f"{include}/Python.h"):
        raise _lacks(interpreter, f"Python.h in {include}, so no extension can be compiled for it")
    folder = os.path.realpath(include)
    try:
        files = sorted((path, hash_file(entry.path)) for path, entry in walk(folder) if entry.is_file())
    except OSError as error:
        raise BuildError(f"cannot read Python's header {error.filename}: {error.strerror}") from None
    return DevelopmentPart({"": folder}, (folder,), hash_value(files))


def library_of(interpreter: Interpreter, environ: Mapping[str, str], records: Records) -> DevelopmentPart:
    """The linker takes `libpython.so`, the loader the library's own name, and `home` serves as PYTHONHOME."""
    places = _places(interpreter, environ, records)
    names = [name for name in places.library_names if ".so" in name]
    paths = (f"{folder}/{name}" for name in names for folder in places.library_folders if folder)
    if (library := next(filter(os.path.isfile, paths), None)) is None:
        raise _lacks(interpreter, "shared libpython, so no program can embed it")
    real = os.path.realpath(library)
    links = {"/libpython.so": real, f"/{os.path.basename(library)}": real, "/home": places.home}
    folders = (*interpreter.folders, os.path.dirname(real))
    return DevelopmentPart(links, folders, hash_value((hash_file(real), interpreter.identity)))


def _places(interpreter: Interpreter, environ: Mapping[str, str], records: Records) -> _BuildPaths:
    def ask() -> object:
        try:
            return json.loads(run_question(interpreter.base_executable, _QUESTION, "/", environ).splitlines()[-1])
        except Unusable as problem:
            raise BuildError(f"cannot ask {interpreter.base_executable} for its headers: {problem}") from None

    key = hash_value(("development", _QUESTION, interpreter.base_executable, interpreter.identity))
    return _BuildPaths(**records.remember(key, ask))


def _lacks(interpreter: Interpreter, what: str) -> BuildError:
    version = "{}.{}".format(*interpreter.version)
    packages = f"python{version}-dev on Debian and Ubuntu, python{version}-devel on Fedora, python3-dev on Alpine"
    return BuildError(
        f"Python {version} ({interpreter.base_executable}) has no {what}",
        hint=f"install its package of headers: {packages}.\nOr choose another interpreter with --python",
    )
