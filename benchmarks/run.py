"""Times the installed wheel beside Bazel, pytest and bare interpreters, and prints the manual's tables."""

from __future__ import annotations

import argparse
import itertools
import os
import platform
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from contenders import Bazel, Measurement, Minibuild, make_environment, peak_of_servers, run_bare, run_pytest
from workspaces import SHAPES, generate, generate_jax, generate_with_distributions

REPEATS = 5
AGAIN = ("test", "//...", "--nocache_test_results")
QUERY = ("query", "tests(//...)")
SETTLING_SECONDS = 2.5
"""Both tools distrust the stat of a file that is younger, as a checkout seldom is."""

_edits = itertools.count()


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def compare(scenario: str, ours: float, peer: str, theirs: float | None, goal: float | None = None) -> None:
    figures = ("", "", "") if theirs is None else (peer, f"{theirs:.2f} s", f"{ours / theirs:.2f}")
    row(scenario, f"{ours:.2f} s", *figures, goal or "")


def expect(measurement: Measurement, executed: int) -> Measurement:
    """A time counts only if the tool did the work that the scenario is about."""
    if f"Executed {executed} out of" not in measurement.output:
        raise SystemExit(f"expected {executed} tests to run:\n{measurement.output[-2000:]}")
    return measurement


def median(run: Callable[[], Measurement], executed: int, edit: Callable[[int], object] = int) -> float:
    times = []
    for _ in range(REPEATS):
        edit(next(_edits))
        times.append(expect(run(), executed).seconds)
    return statistics.median(times)


def appending(file: Path, line: str = "EDIT_{} = True") -> Callable[[int], object]:
    return lambda number: file.write_text(f"{file.read_text()}{line.format(number)}\n")


def adding(folder: Path, name: str) -> Callable[[int], object]:
    return lambda number: (folder / name.format(number)).touch()


def time_tool(tool: Minibuild | Bazel, workspace: Path, tests: list[Path]) -> tuple[dict[str, float], float]:
    """Returns the time of each scenario, and the peak memory."""
    warm = ("test", "//...", Bazel.WARM) if isinstance(tool, Bazel) else ("test", "//...")

    # Bazel has no such report, so its plain no-op is the peer.
    report = () if isinstance(tool, Bazel) else (f"--junit_xml={workspace.parent}/junit.xml",)
    package, golden = tests[-1].parent, tests[-1].stem + "{}.golden"

    def run(*flags: str) -> Measurement:
        return tool.run(workspace, *warm, *flags)

    time.sleep(SETTLING_SECONDS)
    tool.forget(workspace)
    query = tool.run(workspace, *QUERY)
    tool.forget(workspace)
    first = expect(tool.run(workspace, "test", "//..."), len(tests))
    again = expect(tool.run(workspace, *AGAIN), len(tests))
    run()
    run()
    times = {
        "First run, nothing cached": first.seconds,
        "Run every test again": again.seconds,
        "Nothing changed": median(run, 0),
        "Nothing changed, with `--junit_xml`": median(lambda: run(*report), 0),
        "One file edited, one test runs": median(run, 1, appending(tests[-1])),
        "One BUILD file edited": median(run, 0, appending(package / "BUILD")),
        "A target added to a BUILD file": median(run, 0, appending(package / "BUILD", 'filegroup(name = "new{}")')),
        "A file added to a folder that a glob reads": median(run, 0, adding(package, "new{}.txt")),
        "A file added that a test's glob matches, one test runs": median(run, 1, adding(package, golden)),
        "A macro that every package loads edited": median(run, 0, appending(workspace / "tools/defs.bzl")),
        "`query 'tests(//...)'`, cold": query.seconds,
    }
    tool.forget(workspace)
    return times, max(first.megabytes, again.megabytes)


def time_samples(tool: Minibuild | Bazel, workspace: Path) -> dict[str, float]:
    samples = ("//:gtest_samples", "//:sample9_unittest", "//:sample10_unittest")
    flags = ["--cxxopt=-std=c++17", *([Bazel.WARM] if isinstance(tool, Bazel) else [])]
    run = partial(tool.run, workspace, "test", *samples, *flags)
    edit = appending(workspace / "googletest/samples/sample1_unittest.cc", "TEST(Edit, Number{}) {{}}")
    time.sleep(SETTLING_SECONDS)
    tool.forget(workspace)
    times = {"First build and test": expect(run(), len(samples)).seconds, "One source edited": median(run, 1, edit)}
    time.sleep(SETTLING_SECONDS)
    run()
    times["Nothing changed"] = median(run, 0)
    tool.forget(workspace)
    return times


class Benchmark:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.python = make_environment(scratch / "tests")
        self.minibuild = Minibuild(scratch, self.python)
        self.bazel = Bazel(options.bazel.resolve(), self.python) if options.bazel else None

    def generated(self, name: str) -> None:
        workspace = self.scratch / name
        tests = generate(workspace, SHAPES[name], self.options.layers, self.options.seed)
        ours, megabytes = time_tool(self.minibuild, workspace, tests)
        theirs = time_tool(self.bazel, workspace, tests)[0] if self.bazel else {}
        goals = (0.25, 0.2, 0.33, 0.5, 0.5, 0.5, None, 0.5, None, None, 0.33)
        for (scenario, seconds), goal in zip(ours.items(), goals, strict=True):
            compare(f"{name}: {scenario}", seconds, "Bazel", theirs.get(scenario), goal)
        # These two write bytecode into the workspace, so they come last. The first pass warms it for both.
        with_pytest = make_environment(self.scratch / f"pytest-{name}", "pytest", "pytest-xdist")
        run_pytest(with_pytest, workspace)
        again = f"{name}: Run every test again", ours["Run every test again"]
        compare(*again, "bare", run_bare(self.python, workspace, tests), 0.6)
        compare(*again, "`pytest -n2`", run_pytest(with_pytest, workspace))
        row(f"{name}: Peak memory", f"{megabytes:.0f} MB", "", "", "", "300 MB")

    def pytest(self) -> None:
        workspace = self.scratch / "pytest"
        tests = generate(workspace, SHAPES["pytest"], self.options.layers, self.options.seed)
        python = make_environment(self.scratch / "with-numpy", "pytest", "numpy")

        def run(*flags: str) -> float:
            return expect(self.minibuild.run(workspace, *AGAIN, f"--python={python}", *flags), len(tests)).seconds

        time.sleep(SETTLING_SECONDS)
        self.minibuild.forget(workspace)
        first, again = run(), run()
        weaker = {level: run(f"--sandbox_level={level}") for level in ("landlock", "process")}
        servers = peak_of_servers(run)
        # These two write bytecode into the workspace, so they come last. The first pass warms it for both.
        with_xdist = make_environment(self.scratch / "with-xdist", "pytest", "numpy", "pytest-xdist")
        run_pytest(with_xdist, workspace)
        bare = run_bare(python, workspace, tests)
        compare("pytest: First run, nothing cached", first, "bare", bare, 0.3)
        compare("pytest: Run every test again", again, "bare", bare, 0.25)
        for level, seconds in weaker.items():
            compare(f"pytest: Run every test again, at `{level}`", seconds, "bare", bare)
        compare("pytest: Run every test again", again, "`pytest -n2`", run_pytest(with_xdist, workspace))
        row("pytest: Peak memory of a preloading server", f"{servers:.0f} MB", "", "", "", "")

    def many_distributions(self, earlier: Path) -> None:
        workspace = self.scratch / "distributions"
        generate_with_distributions(workspace, 100)
        (scratch := self.scratch / "earlier").mkdir()
        times = []
        for tool in (self.minibuild, Minibuild(scratch, self.python, earlier)):
            tool.run(workspace, *AGAIN)
            times.append(median(partial(tool.run, workspace, *AGAIN), 1))
        compare("One test that imports 100 distributions", times[0], "the earlier version", times[1], 1.0)

    def abseil(self, checkout: Path) -> None:
        workspace = shutil.copytree(
            checkout, self.scratch / "abseil", ignore=shutil.ignore_patterns(".git", "minibuild-*")
        )
        self.minibuild.run(workspace, "test", "//...")
        ours, theirs = self.minibuild.run(workspace, *AGAIN).seconds, None
        if self.bazel:
            # One of its tests fails under Bazel as root, after doing all its work.
            self.bazel.run(workspace, "build", "//...")
            theirs = self.bazel.run(workspace, *AGAIN, codes=(0, 3)).seconds
            self.bazel.forget(workspace)
        compare("abseil-py: Run every test again", ours, "Bazel", theirs, 0.6)

    def googletest(self, checkout: Path) -> None:
        times = []
        for tool in filter(None, (self.minibuild, self.bazel)):
            # Its own workspace files only name downloads, of which the samples need none.
            left_out = shutil.ignore_patterns(".git", "minibuild-*", "MODULE.bazel", "WORKSPACE*")
            workspace = shutil.copytree(checkout, self.scratch / f"googletest-{tool.name}", ignore=left_out)
            (workspace / "WORKSPACE").touch()
            times.append(time_samples(tool, workspace))
        for (scenario, seconds), goal in zip(times[0].items(), (1.0, 1.0, 0.33), strict=True):
            compare(
                f"googletest's samples: {scenario}", seconds, "Bazel", times[1][scenario] if self.bazel else None, goal
            )

    def jax(self, python: Path) -> None:
        workspace = self.scratch / "jax"
        generate_jax(workspace)
        command = (*AGAIN, f"--python={python.absolute()}")
        self.minibuild.run(workspace, *command)
        ours, theirs = (
            expect(self.minibuild.run(workspace, *command, *flags), 1) for flags in ((), ["--nofork_tests"])
        )
        compare("16 shards that import jax", ours.seconds, "`--nofork_tests`", theirs.seconds, 0.35)

    def growth(self) -> None:
        print()
        row("Workspace", "`build //...`, nothing cached", "Peak memory", "Nothing changed", "Peak memory")
        row(*["---"] * 5)
        for name in ("large", "huge"):
            workspace = self.scratch / f"growth-{name}"
            generate(workspace, SHAPES[name], self.options.layers, self.options.seed)
            time.sleep(SETTLING_SECONDS)
            self.minibuild.forget(workspace)
            runs = [self.minibuild.run(workspace, "build", "//...") for _ in range(3)]
            row(name, *(text for run in runs[::2] for text in (f"{run.seconds:.2f} s", f"{run.megabytes:.0f} MB")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bazel", type=Path, help="the Bazel to compare with")
    parser.add_argument("--shapes", nargs="*", choices=SHAPES, default=["pytest", "small", "large"])
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier version, to compare a test's start with")
    parser.add_argument("--abseil", type=Path, help="a checkout of abseil-py")
    parser.add_argument("--googletest", type=Path, help="a checkout of googletest")
    parser.add_argument("--jax", type=Path, help="an interpreter that has jax")
    parser.add_argument("--growth", action="store_true", help="also compare large with ten times large")
    parser.add_argument("--layers", type=int, default=4, help="how deep imports go")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    row("Scenario", "minibuild", "Peer", "Its time", "Ratio", "Goal")
    row(*["---"] * 6)
    # Bazel's sandbox hides /tmp, where the tests' interpreter would then be out of reach.
    with tempfile.TemporaryDirectory(prefix="minibuild-benchmark-", dir="/var/tmp") as scratch:
        benchmark = Benchmark(options, Path(scratch))
        for name in options.shapes:
            benchmark.pytest() if name == "pytest" else benchmark.generated(name)
        if options.earlier:
            benchmark.many_distributions(options.earlier.resolve())
        if options.abseil:
            benchmark.abseil(options.abseil)
        if options.googletest:
            benchmark.googletest(options.googletest)
        if options.jax:
            benchmark.jax(options.jax)
        if options.growth:
            benchmark.growth()


if __name__ == "__main__":
    main()
