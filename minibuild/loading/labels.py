"""Labels: the names of targets."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple

from minibuild.errors import BuildError
from minibuild.loading.repo_names import SPELLING, plain_name
from minibuild.starlark import Thread, Value, current_thread, method

MAIN = ""
"""The canonical name of the workspace's own repository."""

_REPOSITORY_NAME = re.compile(r"[\w.+~-]*")
_PLAIN_LABEL = re.compile(r"(?://(?!conditions:|visibility:)(\w[\w-]*(?:/\w[\w-]*)*):|:?)(\w[\w.-]*)")
_BAD_PATH = re.compile(r"[\x00-\x1f\x7f:\\]|^/|/$|//|(?:^|/)\.\.?(?:/|$)")
_ONLY_DOTS = re.compile(r"(?:^|/)\.+(?:/|$)")


class PackageId(NamedTuple):
    repository: str
    path: str

    def __str__(self) -> str:
        return f"{SPELLING.spell(self.repository)}//{self.path}" if self.repository else f"//{self.path}"

    def contains(self, other: PackageId) -> bool:
        """Whether `other` is this package or lies beneath it."""
        return self.repository == other.repository and (
            not self.path or other.path == self.path or other.path.startswith(self.path + "/")
        )


class Label(Value):
    """There is one object for each label, so that the graph's many look-ups hash and compare by identity."""

    __slots__ = ("name", "package_id")
    type_name = "Label"
    fields = ("name", "package", "repo_name", "workspace_name", "workspace_root")
    _interned: ClassVar[dict[tuple[PackageId, str], Label]] = {}

    package_id: PackageId
    name: str

    def __new__(cls, package_id: PackageId, name: str) -> Label:
        label = cls._interned.get((package_id, name))
        if label is None:
            label = cls._interned[package_id, name] = super().__new__(cls)
            label.package_id = package_id
            label.name = name
        return label

    def __str__(self) -> str:
        return f"{self.package_id}:{self.name}"

    def as_string(self) -> str:
        """Means the same in any repository's BUILD file, to which a macro may hand it."""
        return f"{'@@' if SPELLING.uses_modules else '@'}{self.repo_name}//{self.package}:{self.name}"

    @property
    def plainly(self) -> str:
        """With the plain name of its repository, as the patterns of a profile spell it."""
        return f"{self.repo_name and '@'}{plain_name(self.repo_name)}//{self.package}:{self.name}"

    def __repr__(self) -> str:
        return f'Label("{self.as_string() if "+" in self.repo_name else self}")'

    def __lt__(self, other: Label) -> bool:
        return (self.package_id, self.name) < (other.package_id, other.name)

    @property
    def package(self) -> str:
        return self.package_id.path

    @property
    def repo_name(self) -> str:
        return self.package_id.repository

    workspace_name = repo_name

    @property
    def workspace_root(self) -> str:
        return f"external/{self.repo_name}" if self.repo_name else ""

    @property
    def path(self) -> str:
        """Where a file of this name lies in its repository."""
        return join(self.package_id.path, self.name)

    @method
    def same_package_label(self, target_name: str) -> Label:
        return Label(self.package_id, checked_name(target_name))

    @method
    def relative(self, relative_name: str) -> Label:
        thread = current_thread()
        mapping = thread.mapping_of_caller() if isinstance(thread, LabelThread) else {}
        return parse_label(relative_name, self.package_id, mapping)


class LabelThread(Thread):
    """Knows which names the running file gives to repositories."""

    __slots__ = ("mapping_of_caller",)
    mapping_of_caller: Callable[[], Mapping[str, str]]


DEFAULT_CONDITION = Label(PackageId(MAIN, "conditions"), "default")
PUBLIC = Label(PackageId(MAIN, "visibility"), "public")
PRIVATE = Label(PackageId(MAIN, "visibility"), "private")


def join(folder: str, name: str) -> str:
    """Joins relative paths, either of which may be the empty path of the root."""
    return f"{folder}/{name}" if folder and name else folder or name


def parse_label(text: str, base: PackageId, mapping: Mapping[str, str]) -> Label:
    """Reads a label written in the package `base`, whose repository knows others by the names in `mapping`."""
    # Nearly every label has this form, and large workspaces have hundreds of thousands.
    if plain := _PLAIN_LABEL.fullmatch(text):
        return Label(base if plain[1] is None else PackageId(base.repository, plain[1]), plain[2])
    if not text.startswith(("//", "@")):
        if text.count(":") == 1 and not text.startswith((":", "/")):
            raise BuildError(f"invalid label '{text}'", hint=f"a label of another package starts with //: '//{text}'")
        if text.startswith("/") and ":" in text:
            raise BuildError(f"invalid label '{text}'", hint=f"an absolute label starts with two slashes: '/{text}'")
        if _last(text) == "..." and ":" not in text:
            raise _misplaced_dots(text)
        return Label(base, checked_name(text.removeprefix(":"), text))
    repository, rest = split_repository(text, base.repository, mapping)
    if rest is None:
        return Label(PackageId(repository, ""), checked_name(text.lstrip("@"), text))
    path, colon, name = rest.partition(":")
    if text.startswith("//") and path in ("conditions", "visibility"):
        repository = MAIN  # These two mean the same in every repository.
    return Label(PackageId(repository, checked_package(path, text)), checked_name(name if colon else _last(path), text))


def parse_package(text: str) -> PackageId:
    """Undoes `str` of a package."""
    repository, _, path = text.partition("//")
    return PackageId(SPELLING.read(repository), path)


def split_repository(text: str, current: str, mapping: Mapping[str, str]) -> tuple[str, str | None]:
    """Splits `@name//rest` or `//rest` into a canonical repository name and the rest, None if there is no `//`."""
    head, slashes, rest = text.partition("//")
    name = head.removeprefix("@").removeprefix("@")
    if not _REPOSITORY_NAME.fullmatch(name):
        raise BuildError(f"invalid label '{text}': a repository's name has only letters, digits and - _ . + ~")
    if name in (".", ".."):
        raise BuildError(f"invalid label '{text}': a repository cannot be named '{name}'")
    return mapping.get(head[1:], name) if head else current, rest if slashes else None


def checked_package(path: str, label: str) -> str:
    if "..." in path.split("/"):
        raise _misplaced_dots(label)
    if _BAD_PATH.search(path) or _ONLY_DOTS.search(path):
        raise BuildError(f"invalid label '{label}': '{path}' is not the path of a package", hint=_PATH_RULE)
    return path


def checked_name(name: str, label: str | None = None) -> str:
    name = name.removesuffix("/.") or name  # Bazel allows this ending, and drops it.
    if not name or (name != "." and _BAD_PATH.search(name)):
        problem = f"'{name}' is not a target's name" if name else "a target's name cannot be empty"
        raise BuildError(f"invalid label '{label}': {problem}" if label else problem, hint=_PATH_RULE)
    return name


def _misplaced_dots(label: str) -> BuildError:
    hint = "it may only end a pattern, on the command line or in a package_group"
    return BuildError(f"invalid label '{label}': '...' is not allowed here", hint=hint)


def _last(path: str) -> str:
    return path.rpartition("/")[2]


_PATH_RULE = "write a relative path with forward slashes, and without ':', '.' or '..' as a part"
