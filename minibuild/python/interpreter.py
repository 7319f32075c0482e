"""Chooses the interpreter that Python programs run in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from minibuild.cache.digest import Digest
from minibuild.cache.files import names_in
from minibuild.cache.records import Records
from minibuild.errors import UsageError
from minibuild.python.downloads import PythonDownloads
from minibuild.python.folders import folder_of, is_too_wide, outermost, private_folders
from minibuild.python.probe import Answer, Unusable, ask

_ORDINARY_CPYTHON = r"(?:cpython-)?(\d+\.\d+\.\d+)(?:-.*)?"
_HOW_TO_CHOOSE = "pass --python a Python 3.8 or later: a path, a virtual environment, a command, or a version like 3.12"


class Interpreter(NamedTuple):
    """A Python installation, or a virtual environment on top of one."""

    executable: str
    version: tuple[int, int, int]
    origin: str
    """Why it was chosen."""
    identity: Digest
    """The build, by content. Virtual environments share the identity of the interpreter they were made from."""
    folders: tuple[str, ...]
    """What a sandbox must mount for its base executable to start. Names a single file where its folder is private."""
    site_dirs: tuple[str, ...]
    base_executable: str
    """The real file of the interpreter, outside any virtual environment."""
    prefix: str
    cache_tag: str
    """The part of a bytecode file's name that says which Python it is for, such as "cpython-312"."""
    library_name: str
    """The name of its folder under lib/, such as "python3.12" or "python3.13t"."""
    project_copy: str | None = None
    """In an environment that minibuild made, the copy of the workspace that its editable installs point into."""


def find_interpreter(
    requested: str | None,
    workspace: str,
    environ: Mapping[str, str],
    records: Records,
    downloads: PythonDownloads | None = None,
) -> Interpreter:
    """Returns the interpreter asked for, else the active or the workspace's environment, else python3 on PATH.

    A relative path is taken from the workspace's root.
    """
    if requested and is_version(requested):
        return _of_version(requested, workspace, environ, records, downloads)
    command, origin = _requested(requested, workspace, environ) if requested else _default(workspace, environ)
    try:
        return _describe(command, origin, workspace, environ, records)
    except Unusable as problem:
        raise UsageError(f"cannot use {command} ({origin}): {problem}", hint=_HOW_TO_CHOOSE) from None


def find_version(version: str, environ: Mapping[str, str], records: Records) -> Interpreter | None:
    """Looks for "3", "3.12" or "3.12.1" on PATH, then among pyenv's and uv's installations. Downloads nothing."""
    if not is_version(version):
        return None
    for command, origin in _candidates(_numbers(version), environ):
        with suppress(Unusable):
            found = _describe(command, f"Python {version} {origin}", None, environ, records)
            if _satisfies(found.version, _numbers(version)):
                return found
    return None


def _of_version(
    version: str, workspace: str, environ: Mapping[str, str], records: Records, downloads: PythonDownloads | None
) -> Interpreter:
    # The default comes first where it fits, because it has the user's packages.
    with suppress(UsageError):
        default = find_interpreter(None, workspace, environ, records)
        if _satisfies(default.version, _numbers(version)):
            return default
    if found := find_version(version, environ, records):
        return found
    problem = downloads.fetch(version) if downloads else ""
    if found := find_version(version, environ, records):
        return found
    raise UsageError(
        f"found no usable Python {version} on PATH, or installed by pyenv or uv",
        hint=(problem and f"{problem}\n")
        + f"install it, for example with `uv python install {version}`,\nor {_HOW_TO_CHOOSE}",
    )


def _requested(requested: str, workspace: str, environ: Mapping[str, str]) -> tuple[str, str]:
    origin = f"requested as '{requested}'"
    if "/" not in requested and (command := next(_on_path(requested, environ), None)):
        return command, origin
    path = os.path.abspath(os.path.join(workspace, os.path.expanduser(requested)))
    if os.path.isdir(path):
        return _in_environment(path, origin, _HOW_TO_CHOOSE), origin
    if not os.path.lexists(path):
        where = f"{path} does not exist" + ("" if "/" in requested else ", and it is not on PATH")
        raise UsageError(f"cannot find the Python '{requested}': {where}", hint=_HOW_TO_CHOOSE)
    return path, origin


def users_environment(workspace: str, environ: Mapping[str, str]) -> tuple[str, str] | None:
    """Returns the command of the active or the workspace's environment, and which it is."""
    if active := environ.get("VIRTUAL_ENV"):
        origin = "the active virtual environment"
        return _in_environment(os.path.abspath(active), origin, "create it again, or unset VIRTUAL_ENV"), origin
    # A conda environment need not have a Python at all.
    if (conda := environ.get("CONDA_PREFIX")) and os.path.exists(f"{conda}/bin/python3"):
        return os.path.abspath(f"{conda}/bin/python3"), "the active conda environment"
    for name in (".venv", "venv"):
        folder = os.path.abspath(os.path.join(workspace, name))
        if os.path.exists(f"{folder}/pyvenv.cfg"):
            origin = f"the workspace's {name}"
            return _in_environment(folder, origin, f"create it again with `python3 -m venv --clear {name}`"), origin
    return None


def _default(workspace: str, environ: Mapping[str, str]) -> tuple[str, str]:
    if found := users_environment(workspace, environ):
        return found
    if command := next(_on_path("python3", environ), None):
        return command, "python3 on PATH"
    raise UsageError("there is no python3 on PATH, and no virtual environment", hint=_HOW_TO_CHOOSE)


def _in_environment(folder: str, origin: str, fix: str) -> str:
    for name in ("python3", "python"):
        if os.path.exists(command := f"{folder}/bin/{name}"):
            return command
    raise UsageError(f"cannot use {folder} ({origin}): it has no working bin/python3", hint=fix)


def _on_path(name: str, environ: Mapping[str, str]) -> Iterator[str]:
    for folder in dict.fromkeys(environ.get("PATH", os.defpath).split(os.pathsep)):
        command = os.path.join(folder, name)
        if os.access(command, os.X_OK) and os.path.isfile(command):
            yield os.path.abspath(command)


def _candidates(wanted: tuple[int, ...], environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields commands that may be the wanted version, the likeliest first."""
    name = "python" + ".".join(map(str, wanted[:2]))
    on_path = [*_on_path(name, environ), *_on_path("python3", environ)]
    # A shim is slow, and fails for a version that is installed but not selected, so shims come last.
    shims = [command for command in on_path if os.path.dirname(command).endswith("/shims")]
    yield from ((command, "on PATH") for command in on_path if command not in shims)

    for manager, folder in _managers(environ):
        builds = (match for entry in names_in(folder) if (match := re.fullmatch(_ORDINARY_CPYTHON, entry)))
        for version, entry in sorted(((_numbers(build[1]), build[0]) for build in builds), reverse=True):
            if _satisfies(version, wanted):
                yield os.path.abspath(f"{folder}/{entry}/bin/python3"), f"installed by {manager}"
    yield from ((command, "on PATH") for command in shims)


def _managers(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields the tools that install Pythons, each with the folder that it keeps them in."""
    yield "pyenv", (environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv")) + "/versions"
    from platformdirs.unix import Unix  # uv follows the XDG conventions on macOS too.

    with suppress(RuntimeError):  # The user has no home.
        yield "uv", environ.get("UV_PYTHON_INSTALL_DIR") or f"{Unix('uv').user_data_dir}/python"


def is_version(text: str) -> bool:
    return text.count(".") < 3 and all(part.isdecimal() for part in text.split("."))


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _satisfies(version: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    return version[: len(wanted)] == wanted


def _describe(
    command: str, origin: str, workspace: str | None, environ: Mapping[str, str], records: Records
) -> Interpreter:
    answer = ask(command, workspace or "/", environ, records)
    major, minor, micro = answer.version
    # A venv's lib64 is a link to its lib.
    site_dirs = {os.path.realpath(folder): None for folder in answer.site_dirs if os.path.isdir(folder)}
    return Interpreter(
        executable=answer.executable,
        version=(major, minor, micro),
        origin=origin,
        identity=answer.identity,
        folders=outermost(_needed_folders(answer, private_folders(environ.get("HOME"), workspace))),
        site_dirs=tuple(site_dirs),
        base_executable=answer.base_executable,
        prefix=answer.prefix,
        cache_tag=answer.cache_tag,
        library_name=answer.library_name,
    )


def _needed_folders(answer: Answer, private: tuple[str, ...]) -> Iterator[str]:
    # A prefix that would expose a private folder, as after `configure --prefix=$HOME`, is replaced by its needed parts.
    for folder in {*answer.base_prefixes, *answer.standard_path}:
        spellings = {os.path.normpath(folder), os.path.realpath(folder)}
        if not any(is_too_wide(spelling, private) for spelling in spellings):
            yield from spellings
    for file in (answer.base_executable, *answer.libraries):
        yield folder_of(file, private)
