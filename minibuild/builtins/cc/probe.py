"""Asks a compiler what it is: its family, the programs that it starts, and where it looks for headers and libraries."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from typing import NamedTuple

from minibuild.cache.temporaries import temporary_folder

_SECONDS = 60
_FAST_LINKERS = ("lld", "gold")
"""In Bazel's order of preference."""


class CannotCompile(Exception):
    """The message says why."""


class CompilerFacts(NamedTuple):
    family: str
    version: str
    has_cxx: bool
    linker_flags: list[str]
    lists_inputs: bool
    programs: list[str]
    files: list[str]
    """The programs, and the shared libraries that they load."""
    includes: list[str]
    libraries: list[str]


def probe(
    c: Sequence[str],
    cxx: Sequence[str],
    archiver: Sequence[str],
    path: Sequence[str],
    which: Callable[[str], str | None],
) -> CompilerFacts:
    with temporary_folder() as folder:

        def run(*argv: str) -> subprocess.CompletedProcess[str]:
            env = {"PATH": os.pathsep.join(path), "LC_ALL": "C", "HOME": folder}
            source = "int main(void) { return 0; }\n"
            try:
                return subprocess.run(
                    argv, input=source, cwd=folder, env=env, capture_output=True, errors="replace", timeout=_SECONDS
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                raise CannotCompile(f"cannot run {argv[0]}: {getattr(error, 'strerror', 'it does not end')}") from None

        macros = run(*c, "-dM", "-E", "-xc", "-").stdout
        if "#define __GNUC__ " not in macros:
            raise CannotCompile(f"{shlex.join(c)} is neither gcc nor clang")
        compiled = run(*c, "-v", "-xc", "-c", "-", "-o", "a.o")
        compiled_cxx = run(*cxx, "-v", "-xc++", "-c", "-", "-o", "b.o")
        has_cxx = compiled_cxx.returncode == 0
        choices = [*([f"-fuse-ld={name}"] for name in _FAST_LINKERS if which(f"ld.{name}")), []]
        linker_flags = next((flags for flags in choices if run(*cxx, *flags, "a.o").returncode == 0), None)
        if linker_flags is None:
            complaint = (compiled if compiled.returncode else run(*cxx, "a.o")).stderr.strip().splitlines()
            raise CannotCompile(f"{shlex.join(c)} cannot build an empty program: {' '.join(complaint[-1:])}")
        linked = run(*cxx, *linker_flags, "-v", "a.o", "-Wl,--dependency-file=a.d")
        told = "\n".join([compiled_cxx.stderr if has_cxx else "", compiled.stderr])
        linker = run(*cxx, f"-print-prog-name={''.join(linker_flags).replace('-fuse-ld=', 'ld.') or 'ld'}").stdout
        started = re.findall(r'(?m)^ "?([^\s"]+)"? .* -o ', f"{told}\n{linked.stderr}")
        named = (word for word in (*c, *cxx, *archiver) if os.path.isabs(word))
        programs = list(dict.fromkeys(filter(None, map(which, [*named, *started, linker.strip() or "ld"]))))
        loaded = re.findall(r"=> (/.*) \(0x", run(ldd, *programs).stdout) if (ldd := which("ldd")) else []
        lists = re.findall(r"(?s)#include <\.\.\.> search starts here:\n(.*?)End of search list", told)
        libraries = re.findall(r"(?m)^libraries: =?(.*)", run(*cxx, "-print-search-dirs").stdout)
        return CompilerFacts(
            "clang" if "#define __clang__ " in macros else "gcc",
            run(*c, "--version").stdout + run(*cxx, "--version").stdout,
            has_cxx,
            linker_flags,
            linked.returncode == 0 and os.path.exists(f"{folder}/a.d"),
            programs,
            list(dict.fromkeys([*programs, *loaded])),
            _folders([line.strip() for text in lists for line in text.splitlines()]),
            _folders(":".join(libraries).split(":")),
        )


def _folders(paths: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isabs(path) and os.path.isdir(path)))
