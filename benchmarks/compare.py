"""Gives generated Starlark, globs and target patterns to Bazel and to minibuild, and prints where they differ.

It exits with 1 if a difference is not one of those in `compare_known.py`.
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from compare_known import CRASHES, FAILS, Comparison, reason_for
from compare_starlark import FROZEN, function_body
from compare_trees import BUILT, Packages, glob_call, grow_files, write

_BATCH = 500
_COMMANDS_A_TREE = 30
_ANSWER = re.compile(r"^DEBUG: .*?: answer (\S+) (.*)$", re.MULTILINE)
_PASSED = re.compile(r"^(//\S+) .*PASSED", re.MULTILINE)
_ORDINARY_EXITS = (0, 1, 2, 3, 4, 7)


class Tool:
    def __init__(self, program: Sequence[str], root: Path, **environ: str) -> None:
        self._program = program
        self._root = root
        self._environ = os.environ | environ

    def run(self, *words: str, folder: str = "") -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self._program, *words],
            cwd=self._root / folder,
            env=self._environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )

    def answers(self, packages: Sequence[str]) -> dict[str, str]:
        """Loads packages that each print one answer. A batch that crashes the tool is halved, to find the cause."""
        done = self.run("query", "--keep_going", f"set({' '.join(f'//{package}:all' for package in packages)})")
        printed = dict(_ANSWER.findall(done.stderr))
        if done.returncode in (0, 3) and not _crashed(done):
            return {package: printed.get(package, FAILS) for package in packages}
        if len(packages) == 1:
            return {packages[0]: printed.get(packages[0], CRASHES)}
        left = [package for package in packages if package not in printed]
        for half in (left[: len(left) // 2], left[len(left) // 2 :]):
            printed |= self.answers(half) if half else {}
        return printed

    def selection(self, folder: str, words: Sequence[str], outputs: Path) -> str:
        """Returns what a query prints, what a build writes, or which tests run."""
        for path in outputs.rglob("*" + BUILT):
            if ".runfiles" not in str(path):
                path.unlink()
        done = self.run(*words, folder=folder)
        if _crashed(done):
            return CRASHES
        if done.returncode not in (0, 4):
            return FAILS
        if words[0] == "build":
            found = [str(path.relative_to(outputs)) for path in outputs.rglob("*" + BUILT)]
            return " ".join(sorted(path for path in found if ".runfiles" not in path))
        return " ".join(sorted(_PASSED.findall(done.stdout) if words[0] == "test" else done.stdout.split()))


def _crashed(done: subprocess.CompletedProcess[str]) -> bool:
    return done.returncode not in _ORDINARY_EXITS or 'Traceback (most recent call last):\n  File "' in done.stderr


class Bench:
    """One workspace that both tools read, so that one Bazel server answers everything."""

    def __init__(self, bazel: str, folder: Path) -> None:
        self.root = folder / "workspace"
        write(self.root / "WORKSPACE")
        self.bazel = Tool([bazel, "--ignore_all_rc_files", f"--output_base={folder / 'bazel'}"], self.root)
        self.minibuild = Tool([sys.executable, "-m", "minibuild"], self.root, MINIBUILD_CACHE=str(folder / "cache"))

    def starlark(self, random: Random, count: int) -> Iterator[Comparison]:
        write(self.root / "starlark/BUILD")
        write(self.root / "starlark/frozen.bzl", FROZEN)
        cases = {f"starlark/{number}": function_body(random) for number in range(count)}
        for package, body in cases.items():
            load = 'load("//starlark:frozen.bzl", "FROZEN_DICT", "FROZEN_LIST")'
            write(self.root / package / "f.bzl", f"{load}\ndef f():\n{textwrap.indent(body, '    ')}\n")
            write(self.root / package / "BUILD", 'load(":f.bzl", "f")\n' + _printing(package, "f()"))
        return self._load(cases)

    def globs(self, random: Random, count: int) -> Iterator[Comparison]:
        cases = {f"globs/{number}": glob_call(random) for number in range(count)}
        for package, call in cases.items():
            grow_files(self.root / package, random)
            write(self.root / package / "BUILD", _printing(package, call))
        return self._load(cases)

    def patterns(self, random: Random, count: int) -> Iterator[Comparison]:
        theirs = Path(self.bazel.run("info", "bazel-bin").stdout.strip())
        if not theirs.is_absolute():
            sys.exit("`bazel info bazel-bin` gave no folder")
        for first in range(0, count, _COMMANDS_A_TREE):
            self._start_afresh(f"before-patterns-{first}")
            packages = Packages(self.root, random)
            for number in range(first, min(first + _COMMANDS_A_TREE, count)):
                folder, words = packages.command()
                yield Comparison(
                    f"patterns/{number}",
                    f"in //{folder}: {' '.join(words)}",
                    self.bazel.selection(folder, words, theirs),
                    self.minibuild.selection(folder, words, self.root / "minibuild-bin"),
                )

    def _start_afresh(self, name: str) -> None:
        """Moves the cases aside, where `//...` does not reach them and `--keep` still has them."""
        aside = self.root.with_name(name)
        aside.mkdir()
        for path in list(self.root.iterdir()):
            if path.name != "WORKSPACE" and not path.is_symlink():
                path.rename(aside / path.name)

    def _load(self, cases: dict[str, str]) -> Iterator[Comparison]:
        packages = list(cases)
        for first in range(0, len(packages), _BATCH):
            batch = packages[first : first + _BATCH]
            theirs, ours = self.bazel.answers(batch), self.minibuild.answers(batch)
            yield from (Comparison(package, cases[package], theirs[package], ours[package]) for package in batch)


def _printing(package: str, expression: str) -> str:
    return f'print("answer {package}", repr({expression}))\n'


def report(kind: str, comparisons: Iterator[Comparison]) -> bool:
    """Prints each difference and the totals. Returns whether all is well."""
    total = answered = known = new = 0
    for case in comparisons:
        total += 1
        answered += case.bazel not in (FAILS, CRASHES)
        if case.bazel != case.minibuild:
            reason = reason_for(case)
            known += reason is not None
            new += reason is None
            print(f"{f'known ({reason})' if reason else 'NEW'} {case.name}\n{textwrap.indent(case.source, '    ')}")
            print(f"  Bazel:     {case.bazel}\n  minibuild: {case.minibuild}", flush=True)
    print(f"{kind}: {total} cases, {total - answered} fail in Bazel, {known} known differences, {new} new", flush=True)
    # Two tools that fail on everything agree, and show nothing.
    return not new and (answered > 0 or total == 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bazel", required=True, type=os.path.abspath, help="the path of Bazel")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--starlark", type=int, default=3000, metavar="N", help="how many functions")
    parser.add_argument("--globs", type=int, default=500, metavar="N", help="how many trees, with one call each")
    parser.add_argument("--patterns", type=int, default=90, metavar="N", help="how many commands")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="work in this new folder, and leave it")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that Bazel's server is shut down then too.
    with tempfile.TemporaryDirectory(prefix="compare-", dir="/var/tmp") as temporary:
        bench = Bench(options.bazel, (options.keep or Path(temporary)).resolve())
        try:
            if (started := bench.bazel.run("info", "release")).returncode:
                sys.exit(f"Bazel does not start:\n{started.stderr}")
            print(f"Bazel {started.stdout.strip()}, seed {options.seed}")
            kinds = {"starlark": bench.starlark, "globs": bench.globs, "patterns": bench.patterns}
            counts = {kind: count for kind in kinds if (count := getattr(options, kind))}
            results = [report(kind, kinds[kind](Random(f"{kind} {options.seed}"), counts[kind])) for kind in counts]
        finally:
            bench.bazel.run("shutdown")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
