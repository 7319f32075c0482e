"""Reads from an exception what a user needs: a short message, the place, and the modules that were missing."""

from __future__ import annotations

import dis
import os
import re
import sys
import traceback

from .outcome import Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import TracebackType

_LONGEST_MESSAGE = 300
_MOST_LINES = 12
_MOST_PLACES = 4


def describe(kind: str, error: BaseException, root: str, details: str | None = None) -> Failure:
    """`root` is the workspace's folder in the runfiles, to which the failure's file is relative."""
    entries = list(_entries(error))
    if details is None:
        start = next((entry for entry in entries if "__unittest" not in entry.tb_frame.f_globals), None)
        details = "".join(traceback.format_exception(type(error), error, start))
    try:
        whole = str(error)
    except Exception:  # A broken __str__ must not hide the failure.
        whole = ""
    text = shorten(whole)
    message = f"{type(error).__name__}: {text}" if text else type(error).__name__
    runfiles = os.path.dirname(root) + os.sep
    own = [entry for entry in entries if entry.tb_frame.f_code.co_filename.startswith(runfiles)]
    # The line of the case says more than a line of the assertion helper that it called.
    of_case = [entry for entry in own if entry.tb_frame.f_code.co_name.startswith("test")] or own
    failure = Failure(kind, message, details)
    if of_case:
        failure.file = os.path.relpath(of_case[-1].tb_frame.f_code.co_filename, root)
        failure.line = of_case[-1].tb_lineno or 0
        own = own[own.index(of_case[0]) :]  # What lies above the case is a decorator.
    places = [(entry.tb_frame.f_code.co_filename, entry.tb_lineno or 0) for entry in own]
    if isinstance(error, SyntaxError):
        places.append((str(error.filename), error.lineno or 0))
    explain(failure, whole, places, root)
    return failure


def explain(failure: Failure, message: str, places: list[tuple[str, int]], root: str) -> None:
    """Adds what the terminal shows: those of the places that are in the workspace, and the rest of the message."""
    own = [(file, line) for file, line in places if file.startswith(root + os.sep) and "/site-packages/" not in file]
    own = [(os.path.relpath(file, root), line) for file, line in dict.fromkeys(own)]
    failure.places = own if len(own) <= _MOST_PLACES else [own[0], *own[1 - _MOST_PLACES :]]
    lines = [line[:_LONGEST_MESSAGE].rstrip() for line in message.strip().split("\n")[1:] if line.strip()]
    failure.more_lines = lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "..."]


def shorten(text: str) -> str:
    return text.strip().partition("\n")[0][:_LONGEST_MESSAGE]


def causes(error: BaseException) -> list[BaseException]:
    """The error and those that led to it, the earliest last."""
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and not any(link is seen for seen in chain):
        chain.append(link)
        link = link.__cause__ or link.__context__
    return chain


def missing_modules(error: BaseException) -> list[str]:
    """Names that a failed import may have been after, the most specific first."""
    names: list[str] = []
    for link in causes(error):
        if isinstance(link, ImportError):
            entries = list(_entries(link))
            if entries and link.name:
                names += _wanted_by_statement(entries[-1])
            if isinstance(link, ModuleNotFoundError) and link.name:
                names.append(link.name)
            elif not link.name:
                names += _wanted_by_text(str(link))
    return list(dict.fromkeys(names))


def nearest_package(module: str, runfiles: str) -> tuple[str, str, str] | None:
    """Returns the package in which a module was sought, its file, and a namesake on the path that it hides, or "".

    Paths are relative to the runfiles, if they lie there.
    """
    package = module.rpartition(".")[0]
    while package and package not in sys.modules:
        package = package.rpartition(".")[0]
    if not package:
        return None
    file = str(getattr(sys.modules[package], "__dict__", {}).get("__file__") or "")
    stem, whole = package.replace(".", "/"), module.replace(".", "/")
    endings = (f"{whole}.py", whole, f"{stem}.py", f"{stem}/__init__.py") if file else ()
    paths = (os.path.abspath(f"{folder}/{ending}") for ending in endings for folder in sys.path if folder)
    home = os.path.dirname(file) + "/" if file.endswith("/__init__.py") else file
    rival = next((path for path in paths if not path.startswith(home) and _has_content(path)), "")
    file, rival = (path[len(runfiles) + 1 :] if path.startswith(runfiles + "/") else path for path in (file, rival))
    return package, file, rival


def _has_content(path: str) -> bool:
    """An empty `__init__.py` offers nothing that an import could miss."""
    return os.path.exists(path) and (not path.endswith("/__init__.py") or os.path.getsize(path) > 0)


def _wanted_by_statement(entry: TracebackType) -> list[str]:
    """The error of `from util import strings` names only `util`. The bytecode has the rest."""
    instructions = [
        instruction
        for instruction in dis.get_instructions(entry.tb_frame.f_code)
        if instruction.offset <= entry.tb_lasti and instruction.opname != "EXTENDED_ARG"
    ]
    if not instructions or instructions[-1].opname not in ("IMPORT_NAME", "IMPORT_FROM"):
        return []
    at = max(index for index, instruction in enumerate(instructions) if instruction.opname == "IMPORT_NAME")
    level, members, module = (instruction.argval for instruction in instructions[at - 2 : at + 1])
    if not isinstance(level, int) or not isinstance(members, (tuple, type(None))):
        return []  # A later Python may compile the statement differently.
    if level:
        package = (entry.tb_frame.f_globals.get("__package__") or "").rsplit(".", level - 1)[0]
        module = f"{package}.{module}".strip(".")
    if instructions[-1].opname == "IMPORT_FROM":
        return [f"{module}.{instructions[-1].argval}"]
    return [*(f"{module}.{member}" for member in members or () if member != "*"), module]


def _wanted_by_text(text: str) -> list[str]:
    """unittest's loader keeps only the printed traceback of a module that it could not import."""
    missing = re.findall(r"No module named '([\w.]+)'", text)
    statements = re.findall(r"^ +from (\w[\w.]*) import \(?(\w+).*\n(?:[ ^~]+\n)?\w*(?:Import|Found)Error", text, re.M)
    return [*(f"{module}.{member}" for module, member in statements), *missing]


def _entries(error: BaseException) -> Iterator[TracebackType]:
    entry = error.__traceback__
    while entry is not None:
        yield entry
        entry = entry.tb_next
