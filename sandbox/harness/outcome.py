"""What became of one case, in terms that no framework owns."""

from __future__ import annotations

import sys


def reason_to_skip(error: BaseException) -> str | None:
    """Returns the reason if the exception is unittest's or pytest's way to skip a whole file."""
    entry = error.__traceback__
    while entry is not None:
        if entry.tb_frame.f_code.co_name.startswith("test"):
            return None  # It skips only that test, which the script called.
        entry = entry.tb_next
    unittest, pytest = sys.modules.get("unittest.case"), sys.modules.get("_pytest.outcomes")
    if (unittest and isinstance(error, unittest.SkipTest)) or (
        pytest and isinstance(error, pytest.Skipped) and getattr(error, "allow_module_level", False)
    ):
        return str(error) or "its file skipped itself"
    return None


def undriven(result: object) -> str | None:
    """Says what is wrong if a test has returned a coroutine or a generator, whose body nothing will run."""
    kind = type(result).__name__
    if kind not in ("coroutine", "generator", "async_generator") or getattr(result, "__name__", "") == "<genexpr>":
        return None
    if kind != "coroutine":
        return "it is a generator, and nothing iterated over it; remove `yield`, or use subtests or parameters"
    result.close()  # type: ignore[attr-defined]
    return "it is async, and nothing awaited it; use unittest.IsolatedAsyncioTestCase, or an async plugin of pytest"


class Failure:
    """One reason why a case failed. `kind` is the JUnit element: "failure" or "error"."""

    __slots__ = ("details", "file", "kind", "line", "message", "more_lines", "places")

    def __init__(self, kind: str, message: str, details: str = "", file: str = "", line: int = 0) -> None:
        self.kind = kind
        self.message = message
        self.details = details
        self.file = file
        self.line = line
        self.places: list[tuple[str, int]] = []  # The way from the case to the error, through the user's own files.
        self.more_lines: list[str] = []  # Of the message.


class CaseOutcome:
    """A case with all its parts: set-up, body, subtests and tear-down. One failed part fails it."""

    __slots__ = ("failures", "name", "node_id", "passed", "scope", "seconds", "skip_reason")

    def __init__(self, scope: str, name: str, node_id: str = "") -> None:
        self.scope = scope  # The dotted module and class: JUnit's "classname".
        self.name = name
        self.node_id = node_id  # `file.py::Class::test`, from the workspace's root.
        self.seconds = 0.0
        self.passed = False
        self.skip_reason = ""
        self.failures: list[Failure] = []

    @property
    def qualified_name(self) -> str:
        return f"{self.scope}.{self.name}" if self.scope else self.name

    @property
    def status(self) -> str:
        if self.failures:
            return "failed"
        return "passed" if self.passed else "skipped"
