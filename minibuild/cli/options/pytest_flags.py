"""The table of pytest's flags: what each stands for on the command line of `test`, or what to do instead."""

from __future__ import annotations

from typing import NamedTuple


class Habit(NamedTuple):
    flags: tuple[str, ...] = ()
    """Ours, as `name=value`. `{}` stands for the value that was given."""
    advice: str = ""
    """For one that does not work here."""

    @property
    def takes_value(self) -> bool:
        return any("{}" in flag for flag in self.flags)


_MEANINGS = {
    "-x --exitfirst": "test_keep_going=no test_runner_fail_fast=yes",
    "-k": "test_keywords={}",
    "-m": "test_marks={}",
    "-s": "test_output=streamed pytest_arg=-s",
    "-v --verbose": "test_summary=detailed",
    "-vv": "test_summary=detailed pytest_arg=-vv",
    "-q": "test_summary=terse",
    "--lf --last-failed": "last_failed=cases",
    "--ff --failed-first": "failed_first=yes",
    "--co --collect-only": "collect_only=yes",
    "-n --numprocesses": "local_test_jobs={}",
    "--junitxml --junit-xml": "junit_xml={}",
    "-f --looponfail": "watch=yes",
}
_PASSED_ON = """
    -l --showlocals --full-trace --runxfail --strict-markers --strict-config --disable-warnings --setup-show
"""
_PASSED_ON_WITH_VALUE = """
    -W --pythonwarnings -p -o --override-ini -r --tb --capture --show-capture --assert --import-mode --deselect
    --log-level --log-cli-level
"""
_ADVICE = {
    "--cov": "`minibuild coverage` measures without it; coverage.py's setting `source` chooses the files",
    "--cov-report --cov-branch --cov-config": (
        "`minibuild coverage` goes by coverage.py's settings, such as `show_missing` and `branch`"
    ),
    "--cov-fail-under": "use `minibuild coverage --coverage_fail_under=PERCENT`",
    "--ignore --ignore-glob": "subtract a file or a folder, as in: minibuild test -- . -tests/slow",
    "--sw --stepwise": "use -x, and then --lf -x",
    "--nf --new-first": "unchanged tests come from the cache; --changed_since=HEAD leaves them out",
    "--cache-clear": "to run every test again, use --nocache_test_results",
    "--timeout": "use --test_timeout=SECONDS, which limits a whole test",
    "--reruns": "use --flaky_test_attempts=N",
    "--count": "use --runs_per_test=N",
    "--html": "use --html_report=FILE",
    "--dist": "tests run in parallel already; -n sets how many",
    "--rootdir": "change to that folder",
    "--doctest-modules --doctest-glob": "add it to addopts in pytest's configuration, which decides what is a test",
    "--fixtures --markers": "ask pytest itself",
}

HABITS = {
    **{name: Habit(tuple(flags.split())) for names, flags in _MEANINGS.items() for name in names.split()},
    **{name: Habit((f"pytest_arg={name}",)) for name in _PASSED_ON.split()},
    **{name: Habit((f"pytest_arg={name}", "pytest_arg={}")) for name in _PASSED_ON_WITH_VALUE.split()},
    **{name: Habit(advice=advice) for names, advice in _ADVICE.items() for name in names.split()},
}


def letters(word: str) -> list[tuple[str, str | None]]:
    """Splits `-xvn4` into its flags, with any value that is attached. Gives none unless all are pytest's."""
    found: list[tuple[str, str | None]] = []
    rest = word[1:]
    # `-pkg/...` is a pattern that lacks its `--`, and not -p with a value.
    while rest and "/" not in word and not word.endswith((".py", "...")):
        name = "-vv" if rest.startswith("vv") else f"-{rest[0]}"
        if name not in HABITS:
            return []
        rest = rest[len(name) - 1 :]
        if HABITS[name].takes_value:
            return [*found, (name, rest.removeprefix("=") if rest else None)]
        found.append((name, None))
    return found
