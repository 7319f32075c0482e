"""Records who used what while a command was planned, so that the next one knows what a change invalidates.

A user is a package, a .bzl file, a target, or EVERYTHING. What it uses is another of these, or a fact about a file.
Whatever is read outside the scope of a narrower user counts for EVERYTHING, so leaving a scope out costs only time.
A value that is computed once and then shared needs a scope of its own, and each of its users must `add` that.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

EVERYTHING = "everything"

# Patterns for `names_in`, besides those of a glob.
ANY_NAME = "*"
SUBFOLDERS = "/"
WHOLE_TREE = "/**"


def text_of(path: str) -> str:
    """The fact that loading has read a file. The bare path stands for its existence, and for its use as an input."""
    return f"text of {path}"


def names_in(folder: str, pattern: str) -> str:
    return f"{folder}\0{pattern}"


def output(path: str) -> str:
    """Two targets that both use this make the same file."""
    return f"output {path}"


class Dependencies:
    """Users and facts are any objects that `str` tells apart, such as labels."""

    def __init__(self) -> None:
        self.users: defaultdict[object, set[object]] = defaultdict(set)
        self.current: object = EVERYTHING
        """Who is reading now. None is for reading that no plan depends on."""
        self.walks: dict[tuple[str, str, str], list[str]] = {}
        """The packages that `...` found, by the top package and the root of the repository, and the folder."""
        self.suite_links: set[tuple[str, str]] = set()
        """Each package that has a test suite, with a package that the suite lists a target of."""

    def add(self, used: object) -> None:
        if self.current is not None:
            self.users[used].add(self.current)

    @contextmanager
    def scope(self, user: object) -> Iterator[None]:
        outer, self.current = self.current, user
        try:
            yield
        finally:
            self.current = outer
