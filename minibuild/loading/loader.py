"""Runs BUILD and .bzl files, each once and only when something asks for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from minibuild import starlark
from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading.builder import PackageBuilder
from minibuild.loading.labels import Label, PackageId, join, parse_label
from minibuild.loading.package_functions import PACKAGE_FUNCTIONS
from minibuild.loading.programs import Programs
from minibuild.loading.repository import Repository
from minibuild.loading.select import select
from minibuild.loading.sources import Kind
from minibuild.loading.targets import Package, SourceFile, Target
from minibuild.loading.workspace import Workspace
from minibuild.starlark import Dialect, Namespace, Thread, builtin, current_thread

Key = TypeVar("Key")
Result = TypeVar("Result")


class Vocabulary(NamedTuple):
    """What later stages add to the language."""

    rules: Mapping[str, object]
    """Global in BUILD files, and members of `native` in .bzl files."""
    bzl_globals: Mapping[str, object]


class Loader:
    def __init__(
        self,
        workspace: Workspace,
        programs: Programs,
        vocabulary: Vocabulary,
        on_print: Callable[[Location, str], None],
        allow_empty_globs: bool = True,
    ) -> None:
        self.workspace = workspace
        self.on_print = on_print
        self._programs = programs
        self._allow_empty_globs = allow_empty_globs
        self._packages: dict[PackageId, Package | BuildError] = {}
        self._modules: dict[Label, Mapping[str, object] | BuildError] = {}
        self._loading: list[Label] = []
        self._homes: dict[str, tuple[PackageId, Repository]] = {}
        """For each file that has run, what its relative labels are relative to."""

        everywhere = {
            "depset": starlark.depset,
            "json": starlark.json,
            "proto": starlark.proto,
            "select": select,
        }
        native = {**PACKAGE_FUNCTIONS, **vocabulary.rules}
        self._build_globals = {**everywhere, **native}
        self._bzl_globals = {
            **everywhere,
            "Label": self._label_function(),
            "native": Namespace("native", native),
            "struct": starlark.struct,
            "visibility": _load_visibility,
            **vocabulary.bzl_globals,
        }

    @property
    def package_count(self) -> int:
        return len(self._packages)

    def package(self, package_id: PackageId) -> Package:
        return _once(self._packages, package_id, self._run_build_file)

    def target(self, label: Label) -> Target:
        package = self.package(label.package_id)
        target = package.targets.get(label.name)
        if target is None:
            raise BuildError(f"there is no target {label} in {package.build_file}", hint=_advice(label, package))
        if "/" in label.name and isinstance(target, SourceFile):
            _check_border(label, package.repository, target.location)
        return target

    def module(self, label: Label) -> Mapping[str, object]:
        """Returns what a .bzl file defines."""
        if label in self._loading:
            cycle = [*self._loading[self._loading.index(label) :], label]
            raise BuildError("these files load each other: " + " -> ".join(map(str, cycle)))
        self._loading.append(label)
        try:
            return _once(self._modules, label, self._run_bzl_file)
        finally:
            self._loading.pop()

    def label_in_caller(self, text: str) -> Label:
        """Reads a label as the Starlark file that is running means it."""
        package_id, repository = self._homes[current_thread().innermost_file()]
        return parse_label(text, package_id, repository.mapping)

    def _run_build_file(self, package_id: PackageId) -> Package:
        repository = self.workspace.repository(package_id.repository)
        path = repository.build_file(package_id.path)
        if path is None:
            raise _no_package(package_id, repository)
        builder = PackageBuilder(Package(package_id, repository, repository.shown(path)), self._allow_empty_globs)
        self._run(repository, package_id, path, Dialect.BUILD, builder)
        return builder.finish()

    def _run_bzl_file(self, label: Label) -> Mapping[str, object]:
        if not label.name.endswith((".bzl", ".scl")):
            raise BuildError(f"cannot load {label}: only files that end in .bzl or .scl can be loaded")
        repository = self.workspace.repository(label.repo_name)
        if not repository.is_file(label.path):
            folder, _, name = label.path.rpartition("/")
            problem = f"cannot load {label}: there is no file {repository.shown(label.path)}"
            raise BuildError(problem, hint=did_you_mean(name, repository.listing(folder)))
        if not repository.build_file(label.package):
            raise _no_package(label.package_id, repository)
        _check_border(label, repository, None)
        return self._run(repository, label.package_id, label.path, Dialect.BZL, None)

    def _run(
        self, repository: Repository, home: PackageId, path: str, dialect: Dialect, builder: PackageBuilder | None
    ) -> dict[str, object]:
        self._homes[repository.shown(path)] = (home, repository)
        return starlark.execute(
            self._programs.get(repository, path, dialect),
            self._build_globals if builder else self._bzl_globals,
            Thread(builder, self.on_print),
            lambda text: self.module(parse_label(text, home, repository.mapping)),
        )

    def _label_function(self) -> object:
        @builtin(name="Label")
        def label(input: str | Label) -> Label:
            return input if isinstance(input, Label) else self.label_in_caller(input)

        return label


@builtin(name="visibility")
def _load_visibility(value: object) -> None:
    """Which files may load a .bzl file is not checked."""


def _once(memo: dict[Key, Result | BuildError], key: Key, compute: Callable[[Key], Result]) -> Result:
    """Remembers failures too, so that a broken file is run and reported once however many targets need it."""
    if key not in memo:
        try:
            memo[key] = compute(key)
        except BuildError as error:
            if error.location:  # Without a place of its own, each user of the key gives it theirs.
                memo[key] = error
            raise
    result = memo[key]
    if isinstance(result, BuildError):
        raise result
    return result


def _no_package(package_id: PackageId, repository: Repository) -> BuildError:
    parent, _, name = package_id.path.rpartition("/")
    if repository.is_ignored(package_id.path):
        return BuildError(f"there is no package {package_id}: .bazelignore hides it")
    if not package_id.path or repository.listing(parent).get(name) not in (None, Kind.FILE):
        hint = f"create {repository.shown(join(package_id.path, 'BUILD'))}; it may be empty"
        return BuildError(f"there is no package {package_id}: its folder has no BUILD file", hint=hint)
    suggestion = did_you_mean(name, (folder.rpartition("/")[2] for folder in repository.subfolders(parent)))
    return BuildError(f"there is no package {package_id}: no such folder", hint=suggestion)


def _advice(label: Label, package: Package) -> str | None:
    if package.repository.is_file(label.path):
        return f'the file exists, but is not declared: add exports_files(["{label.name}"]) to {package.build_file}'
    return did_you_mean(label.name, package.targets)


def _check_border(label: Label, repository: Repository, location: Location | None) -> None:
    owner = repository.package_of(label.path)
    if owner is not None and owner != label.package:
        meant = Label(PackageId(label.repo_name, owner), label.path[len(owner) + 1 :])
        raise BuildError(f"{label} reaches into the package {meant.package_id}", location, f"write {meant}")
