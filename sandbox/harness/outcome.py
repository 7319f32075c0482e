"""What became of one case, in terms that no framework owns."""

from __future__ import annotations


class Failure:
    """One reason why a case failed. `kind` is the JUnit element: "failure" or "error"."""

    __slots__ = ("details", "file", "kind", "line", "message")

    def __init__(self, kind: str, message: str, details: str = "", file: str = "", line: int = 0) -> None:
        self.kind = kind
        self.message = message
        self.details = details
        self.file = file
        self.line = line


class Outcome:
    """A case with all its parts: set-up, body, subtests and tear-down. One failed part fails it."""

    __slots__ = ("failures", "name", "passed", "scope", "seconds", "skip_reason")

    def __init__(self, scope: str, name: str) -> None:
        self.scope = scope  # The dotted module and class: JUnit's "classname".
        self.name = name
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
