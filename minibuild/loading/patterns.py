"""Target patterns, such as `//pkg:all` and `...`: from the words of a command line to targets."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from minibuild.errors import BuildError
from minibuild.loading.labels import MAIN, Label, PackageId, checked_name, checked_package, join, split_repository
from minibuild.loading.loader import Loader
from minibuild.loading.project.repository import ProjectRepository
from minibuild.loading.repository import Repository
from minibuild.loading.targets import Target

_RULES = "all"
_WILDCARDS = (_RULES, "*", "all-targets")


class Pattern(NamedTuple):
    """One target of one package, or a wildcard over one package or a tree of them."""

    text: str
    package: PackageId
    name: str
    is_wildcard: bool
    recursive: bool = False

    @property
    def yields_to_a_target(self) -> bool:
        """Whether a target that is named like the wildcard is meant instead. Bazel asks that only of absolute ones."""
        return not self.recursive and self.text.startswith(("//", "@"))


def parse_pattern(text: str, loader: Loader, folder: str, written_in: Repository | None = None) -> Pattern:
    """Reads a pattern that was typed in `folder`, a path in the workspace, or written in a file of a repository."""
    if text.startswith(("\u2018", "\u201c")):
        raise BuildError(f"invalid target pattern '{text}'", hint="curly quotes do not quote: leave them out")
    main = written_in or loader.workspace.main
    absolute = text.startswith(("//", "@"))
    if text.startswith("/") and not absolute:
        raise BuildError(f"invalid target pattern '{text}'", hint=f"an absolute label starts with two slashes: /{text}")
    repository, rest = split_repository(text, main.name, main.mapping) if absolute else (MAIN, text)
    if rest is None:
        rest = ":" + text.lstrip("@")
    path, colon, name = rest.partition(":")
    if not absolute:
        path = posixpath.normpath(join(folder, path))
        path = "" if path == "." else path
    if path == "..." or path.endswith("/..."):
        package = PackageId(repository, checked_package(path[:-3].removesuffix("/"), text))
        if colon and name not in _WILDCARDS:
            raise BuildError(f"invalid target pattern '{text}'", hint="after ... may come only :all or :*")
        return Pattern(text, package, name or _RULES, is_wildcard=True, recursive=True)
    path = checked_package(path.removesuffix("/"), text)
    if not colon:
        name = path.rpartition("/")[2]
        # A relative path names the target of the innermost package that holds it.
        if not absolute and not main.build_file(path) and (owner := main.package_of(path)) is not None:
            path, name = owner, path[len(owner) :].lstrip("/")
    return Pattern(text, PackageId(repository, path), checked_name(name, text), bool(colon) and name in _WILDCARDS)


class Match(NamedTuple):
    target: Target
    named: bool
    """Whether a pattern named this very target, rather than a wildcard reaching it."""


def match_patterns(
    texts: Sequence[str],
    loader: Loader,
    folder: str,
    on_error: Callable[[BuildError], None],
    is_wanted: Callable[[PackageId], bool] = lambda package: True,
) -> list[tuple[bool, list[Match]]]:
    """Returns, for each pattern in order, whether it subtracts and what it matches in the wanted packages."""
    parsed = []
    for text in texts:
        try:
            minus, pattern = text.startswith("-"), parse_pattern(text.removeprefix("-"), loader, folder)
            # A misspelt tree must not subtract nothing in silence. Another repository is not fetched to find out.
            if minus and pattern.recursive and pattern.package.repository == MAIN:
                _packages_beneath(pattern, loader)
            parsed.append((minus, pattern))
        except BuildError as error:
            on_error(error)
    subtracted_trees = [(i, p.package) for i, (minus, p) in enumerate(parsed) if minus and p.recursive]
    steps: list[tuple[bool, list[Match]]] = []
    for index, (minus, pattern) in enumerate(parsed):
        if minus and pattern.recursive:
            # Such packages are never read, so that a broken tree can be subtracted.
            earlier = (match for _, matches in steps for match in matches)
            steps.append((True, [m for m in earlier if pattern.package.contains(m.target.label.package_id)]))
        else:
            unread = [tree for later, tree in subtracted_trees if later > index and pattern.recursive]
            steps.append((minus, list(expand(pattern, loader, on_error, unread, is_wanted))))
    return steps


def expand(
    pattern: Pattern,
    loader: Loader,
    on_error: Callable[[BuildError], None],
    unread: Sequence[PackageId] = (),
    is_wanted: Callable[[PackageId], bool] = lambda package: True,
) -> Iterator[Match]:
    try:
        package_ids = _packages_beneath(pattern, loader) if pattern.recursive else [pattern.package]
    except BuildError as error:
        on_error(error)
        return
    for package_id in package_ids:
        if not is_wanted(package_id) or any(tree.contains(package_id) for tree in unread):
            continue
        try:
            package = loader.package(package_id)
            if not pattern.is_wildcard or (pattern.yields_to_a_target and pattern.name in package.targets):
                with loader.dependencies.scope(package_id):
                    matches = [Match(loader.target(Label(package_id, pattern.name)), named=True)]
            else:
                targets = package.rules if pattern.name == _RULES else package.targets.values()
                matches = [Match(target, named=False) for target in targets]
        except BuildError as error:
            on_error(error)
        else:
            yield from matches


def _packages_beneath(pattern: Pattern, loader: Loader) -> list[PackageId]:
    repository, folder = loader.workspace.repository(pattern.package.repository), pattern.package.path
    paths = repository.packages_beneath(folder)
    if isinstance(repository, ProjectRepository):
        if not paths:
            raise BuildError(f"'{pattern.text}' matches nothing: pytest collects no file beneath {pattern.package}")
    elif not repository.overlay:
        loader.dependencies.walks[str(PackageId(repository.name, "")), repository.root, folder] = paths
    if not paths:
        raise BuildError(f"'{pattern.text}' matches nothing: there is no BUILD file beneath {pattern.package}")
    return [PackageId(repository.name, path) for path in paths]
