"""The stored graph of packages and targets, and the way from changed files to the targets that they invalidate.

Nodes go by their text. `loading/dependencies.py` records the edges. A label stands for its target in all
configurations, which may invalidate a target too many but never one too few.
"""

from __future__ import annotations

import marshal
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from minibuild.loading.dependencies import SUBFOLDERS, WHOLE_TREE, Dependencies, names_in, output, text_of
from minibuild.loading.overrides import LoadingSettings
from minibuild.loading.root import BUILD_FILES, ENVIRONMENT_MARKS
from minibuild.loading.sources import FileChanges, Sources


class Seeds(NamedTuple):
    """The nodes that changed files touch directly."""

    declarations: set[str]
    """What these say may have changed. All that uses them must be evaluated again."""
    contents: set[str]
    """Source files with new content. Only the actions that they reach are affected."""


class Graph:
    def __init__(self, stored: bytes = b"") -> None:
        self.users: dict[str, list[str]]
        self.walks: dict[tuple[str, str, str], list[str]]
        self.suite_links: set[tuple[str, str]]
        self.users, self.walks, self.suite_links = marshal.loads(stored) if stored else ({}, {}, set())

    def to_bytes(self) -> bytes:
        return marshal.dumps((self.users, self.walks, self.suite_links))

    def add(self, recorded: Dependencies, outdated: set[str]) -> None:
        """Drops the edges of the `outdated` users, which are all evaluated again before anything relies on them."""
        if outdated:
            for used, users in [pair for pair in self.users.items() if not outdated.isdisjoint(pair[1])]:
                self.users[used] = [user for user in users if user not in outdated]
        # One string for each node, which `marshal` then stores once.
        names = {node: str(node) for node in set(recorded.users).union(*recorded.users.values())}
        for node, new in recorded.users.items():
            self.users[names[node]] = list({*self.users.get(names[node], ()), *map(names.__getitem__, new)})
        self.walks |= recorded.walks
        self.suite_links |= recorded.suite_links

    def has_shared_output(self, recorded: Dependencies) -> bool:
        """Whether a target that was just analysed makes the same file as one that was not."""
        outputs = (used for used in recorded.users if isinstance(used, str) and used.startswith(output("")))
        return any(len(self.users[path]) > 1 for path in outputs)

    def seeds(self, changes: FileChanges, sources: Sources, settings: LoadingSettings) -> Seeds:
        seeds = Seeds(set(), set())
        for path in changes.contents:
            seeds.declarations.update(self.users.get(text_of(path), ()))
            seeds.contents.update(filter(is_label, self.users.get(path, ())), self._trees_above(path))
        patterns = self._patterns() if changes.entries else {}
        for path, is_folder in changes.entries.items():
            folder, _, name = path.rpartition("/")
            seeds.declarations.update(self.users.get(path, ()))
            seeds.contents.update(self._trees_above(path))
            for pattern in patterns.get(folder, ()):
                if is_folder if pattern == SUBFOLDERS else fnmatchcase(name, pattern.replace("[", "[[]")):
                    seeds.declarations.update(self.users[names_in(folder, pattern)])
        marks = tuple(f"/{name}" for name in (*BUILD_FILES, *ENVIRONMENT_MARKS))
        if any(is_folder or path.endswith(marks) for path, is_folder in changes.entries.items()):
            seeds.declarations.update(self._walk_again(sources, settings))
        return seeds

    def rdeps(self, nodes: Iterable[str], is_followed: Callable[[str], bool] = lambda node: True) -> set[str]:
        """Returns these nodes, and all that use them however indirectly."""
        found, pending = set(), list(nodes)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += self.users.get(node, ()) if is_followed(node) else ()
        return found

    def linked_by_suites(self, packages: set[str]) -> set[str]:
        """Returns these packages, and all others whose test suites can have a say in what is selected of them."""
        found = set(packages)
        while more := {end for link in self.suite_links if not found.isdisjoint(link) for end in link} - found:
            found |= more
        return found

    def _patterns(self) -> dict[str, list[str]]:
        patterns: dict[str, list[str]] = {}
        for folder, _, pattern in (used.partition("\0") for used in self.users if "\0" in used):
            patterns.setdefault(folder, []).append(pattern)
        return patterns

    def _trees_above(self, path: str) -> Iterator[str]:
        """Yields the folders that are inputs as a whole, and that hold this path."""
        while path := path.rpartition("/")[0]:
            yield from self.users.get(names_in(path, WHOLE_TREE), ())

    def _walk_again(self, sources: Sources, settings: LoadingSettings) -> Iterator[str]:
        """Yields the packages that a `...` has gained or lost."""
        from minibuild.loading.repository import Repository

        for (top, root, folder), before in self.walks.items():
            repository = Repository(top.strip("@/"), root, sources, {})
            repository.deleted_packages = frozenset(() if repository.name else settings.deleted_packages)
            now = self.walks[top, root, folder] = repository.packages_beneath(folder)
            yield from (top + path for path in {*before} ^ {*now})


def is_label(node: str) -> bool:
    return node.startswith(("//", "@")) and ":" in node


def is_package(node: str) -> bool:
    return node.startswith(("//", "@")) and ":" not in node


def package_of(label: str) -> str:
    return label.partition(":")[0]
