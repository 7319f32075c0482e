"""Runs BUILD and .bzl files, each once and only when something asks for it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from minibuild import starlark
from minibuild.cache.digest import Digest, hash_bytes, hash_value
from minibuild.cache.records import Records
from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading.builder import PackageBuilder
from minibuild.loading.calls import Call, Unreachable
from minibuild.loading.extensions import module_extension, tag_class
from minibuild.loading.labels import MAIN, PUBLIC, Label, LabelThread, PackageId, join, parse_label
from minibuild.loading.opaque import Opaque, PartialModule, opaque_in
from minibuild.loading.overrides import LoadingSettings
from minibuild.loading.package_functions import PACKAGE_FUNCTIONS, set_defaults
from minibuild.loading.project.repository import ProjectRepository, ProjectRules
from minibuild.loading.repo_names import plain_name
from minibuild.loading.repository import Provenance, Repository
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.select import select
from minibuild.loading.sources import Sources
from minibuild.loading.targets import Package, Rule, SourceFile, Target
from minibuild.loading.unsupported import UnreadablePackage, Unsupported, how_to_supply
from minibuild.loading.workspace import Workspace
from minibuild.loading.workspace_file import WORKSPACE_FUNCTIONS
from minibuild.starlark import Builtin, CompiledFile, Dialect, Namespace, Thread, Value, builtin, current_thread

if TYPE_CHECKING:
    from minibuild.loading.fetching import RepositoryRule

BAZEL_VERSION = "7.7.1"
"""The Bazel whose answers minibuild gives."""

_DEEPEST_LOADS = 80
"""Each level takes about nine of Python's thousand frames."""
_MOST_ALIASES = 100
_EXTERNAL = PackageId(MAIN, "external")

Key = TypeVar("Key")
Result = TypeVar("Result")


class Builtins(NamedTuple):
    """What later stages add to the language."""

    rules: Mapping[str, object]
    """Global in BUILD files, and members of `native` in .bzl files."""
    bzl_globals: Callable[[Loader], Mapping[str, object]]
    generate: Callable[[Loader, str], Mapping[str, str] | None]
    """Gives the files of a repository that minibuild writes itself, such as a pip hub."""
    replaces: Callable[[Call], bool]
    """Whether it writes one although this call says where to download it."""
    bind: RuleClass
    """The kind of the targets of //external."""
    project: ProjectRules


class Messages(NamedTuple):
    print: Callable[[Location, str], None]
    inform: Callable[[str], None]
    warn: Callable[[Location | None, str], None]
    note: Callable[[str], None]
    """Informs of something about the plan, rather than of work that is being done."""


class Loader:
    def __init__(
        self,
        settings: LoadingSettings,
        sources: Sources,
        memos: Records,
        builtins: Builtins,
        messages: Messages,
    ) -> None:
        self.messages = messages
        self.loads: dict[Label, list[Label]] = {}
        """For each BUILD and .bzl file that has run, the files that it loads."""
        self.digests: dict[Label, Digest] = {}
        """The content of each of them."""
        self.repository_rules: list[RepositoryRule] = []
        self._settings = settings
        self.generated_files = settings.generated_files
        self.dependencies = sources.dependencies
        self.memos = memos
        """Compiled Starlark, and whatever else follows from a text alone."""
        self._shared: dict[object, Any] = {}
        self._builtins = builtins
        self._packages: dict[PackageId, Package | BuildError] = {}
        self._modules: dict[Label, Mapping[str, object] | BuildError] = {}
        self._bindings: dict[str, Rule | BuildError] = {}
        self._loading: list[Label] = []
        self._warned_of: set[str] = set()
        self._homes: dict[str, tuple[PackageId, Repository]] = {}
        """For each file that has run, what its relative labels are relative to."""

        everywhere = {"depset": starlark.depset, "json": starlark.json, "proto": starlark.proto, "select": select}
        native = {**PACKAGE_FUNCTIONS, **builtins.rules}
        self._build_globals = {**everywhere, **native}
        self._bzl_globals = {
            **everywhere,
            "Label": Builtin("Label", self._label, is_method=True),
            "module_extension": module_extension,
            "native": Namespace("native", {**native, **WORKSPACE_FUNCTIONS, "bazel_version": BAZEL_VERSION}),
            "repository_rule": Builtin("repository_rule", self._repository_rule, is_method=True),
            "struct": starlark.struct,
            "tag_class": tag_class,
            "visibility": _visibility,
            **builtins.bzl_globals(self),
        }
        project = settings.project and ProjectRepository(settings, sources, messages.warn)
        self.workspace = Workspace(
            settings, project or Repository(MAIN, settings.root, sources, {}), self, messages.inform, messages.warn
        )
        self.workspace.open()

    @property
    def packages(self) -> list[Package]:
        """Those that have been loaded."""
        return [package for package in self._packages.values() if isinstance(package, Package)]

    def shared(self, make: Callable[[Loader], Result]) -> Result:
        """Returns what `make` returned when it was first asked."""
        if make not in self._shared:
            self._shared[make] = make(self)
        value: Result = self._shared[make]
        return value

    def package(self, package_id: PackageId) -> Package:
        if isinstance(known := self._packages.get(package_id), Package):
            return known
        with self.dependencies.scope(package_id):
            return _once(self._packages, package_id, self._run_build_file)

    def target(self, label: Label) -> Target:
        """The result has another label only in a repository whose every label means one target."""
        self.dependencies.add(label)
        try:
            return self._target(label)
        except BuildError:
            self.dependencies.add(label.package_id)  # Any change to the package may change the reason.
            raise

    def actual(self, label: Label) -> Target:
        """Like `target`, but follows the aliases that have no select."""
        target = self.target(label)
        for _ in range(_MOST_ALIASES):
            if isinstance(target, Rule) and target.kind == "alias" and isinstance(target.get("actual"), Label):
                target = self.target(target.get("actual"))
        return target

    def _target(self, label: Label) -> Target:
        if label.repo_name and (sole := self.workspace.repository(label.repo_name).sole_target):
            label = Label(PackageId(label.repo_name, ""), sole)
        if label.package == _EXTERNAL.path and not self.workspace.repository(label.repo_name).build_file(label.package):
            return _once(self._bindings, label.name, self._bind)
        package = self.package(label.package_id)
        target = package.targets.get(label.name)
        if target is None:
            if unsupported := package.why_unsupported(label.name):
                raise unsupported.copy()
            if package.repository.provenance is Provenance.BUNDLED and not package.repository.overlay:
                raise Unsupported(f"minibuild's @{plain_name(label.repo_name)} lacks {label}")
            if isinstance(package.repository, ProjectRepository):
                raise BuildError(f"there is no target {label}", hint=did_you_mean(label.name, package.targets))
            raise BuildError(f"there is no target {label} in {package.build_file}", hint=_advice(label, package))
        if isinstance(target, SourceFile):
            package.repository.check_border(label, target.location)
        return target

    def module(self, label: Label) -> Mapping[str, object]:
        """Returns what a .bzl file defines."""
        if label in self._loading:
            cycle = [*self._loading[self._loading.index(label) :], label]
            raise BuildError("these files load each other: " + " -> ".join(map(str, cycle)))
        if len(self._loading) >= _DEEPEST_LOADS:
            raise BuildError(f"loads are nested more than {_DEEPEST_LOADS} deep")
        self._loading.append(label)
        self.dependencies.add(label)
        try:
            with self.dependencies.scope(label):
                return _once(self._modules, label, self._load)
        finally:
            self._loading.pop()

    def label_in_caller(self, text: str) -> Label:
        """Reads a label as the Starlark file that is running means it."""
        package_id, repository = self._homes[current_thread().innermost_file()]
        return parse_label(text, package_id, repository.mapping)

    def reader_of_caller(self) -> Callable[[str], Label]:
        """Like `label_in_caller`, for labels that are read after that file has run."""
        package_id, repository = self._homes[current_thread().innermost_file()]
        return lambda text: parse_label(text, package_id, repository.mapping)

    def thread(self, context: object) -> Thread:
        thread = LabelThread(context, self.messages.print)
        thread.mapping_of_caller = self._mapping_of_caller
        return thread

    def _mapping_of_caller(self) -> Mapping[str, str]:
        return self._homes[current_thread().innermost_file()][1].mapping

    def generate(self, name: str) -> Mapping[str, str] | None:
        return self._builtins.generate(self, name)

    def replaces(self, call: Call) -> bool:
        return self._builtins.replaces(call)

    def run_workspace_file(
        self, repository: Repository, path: str, functions: Mapping[str, object], context: object
    ) -> None:
        # What it loads sees only the repositories declared so far, so BUILD files must load those files afresh.
        outer = self._modules, self._loading
        self._modules, self._loading = {}, []
        try:
            self._run(repository, Label(PackageId(repository.name, ""), path), Dialect.WORKSPACE, functions, context)
        finally:
            self._modules, self._loading = outer

    def _bind(self, name: str) -> Rule:
        """//external is made a target at a time, since finding every binding could take downloads."""
        call = self.workspace.binding(name)
        if call.attrs["actual"] is None:
            raise BuildError(f"//external:{name} is bound to nothing", call.location, "give its bind() an actual")
        values: dict[str, object] = {"name": name, "actual": call.label(call.attrs["actual"]), "visibility": (PUBLIC,)}
        package = Package(_EXTERNAL, self.workspace.main, call.location.file)
        return Rule(Label(_EXTERNAL, name), package, call.location, self._builtins.bind, values)

    def _run_build_file(self, package_id: PackageId) -> Package:
        repository = self.workspace.repository(package_id.repository)
        if isinstance(repository, ProjectRepository):
            return repository.declare(package_id, self._builtins.project)
        path = repository.build_file(package_id.path)
        if path is None:
            raise _no_package(package_id, repository)
        package = Package(package_id, repository, repository.shown(path))
        builder = PackageBuilder(package, self._settings.allow_empty_globs)
        if repo_file := repository.repo_file:
            try:
                set_defaults(package, "repo", repo_file.package_arguments, repository.label)
            except BuildError as mistake:
                mistake.location = repo_file.location
                raise
        try:
            self._run(repository, package.build_label, Dialect.BUILD, self._build_globals, builder)
            if builder.finalizers:
                self.thread(builder).call(builder.finalize)
        except Unsupported as unsupported:
            error = UnreadablePackage(unsupported.message, unsupported.location, unsupported.hint)
            error.stack = unsupported.stack
            raise error from None
        return builder.finish()

    def _load(self, label: Label) -> Mapping[str, object]:
        if not label.name.endswith((".bzl", ".scl")):
            raise BuildError(f"cannot load {label}: only files that end in .bzl or .scl can be loaded")
        try:
            repository = self.workspace.repository_to_load_from(label.repo_name)
        except Unsupported as unsupported:
            return PartialModule({}, unsupported.message, str(label), unsupported.advice)
        except Unreachable as error:
            self.workspace.sources.incomplete = True
            if label.repo_name not in self._warned_of:
                self._warned_of.add(label.repo_name)
                self.messages.warn(error.location, f"{error.message}\n  what is loaded from it is opaque")
            return PartialModule(
                {}, f"@{plain_name(label.repo_name)} could not be fetched", str(label), how_to_supply(label.repo_name)
            )
        if repository.constants is not None:
            return PartialModule(starlark.freeze(dict(repository.constants)), None, str(label))
        run = partial(self._run, repository, label, Dialect.BZL, self._bzl_globals, None)
        if repository.provenance is Provenance.BUNDLED:
            known = run() if repository.is_file(label.path) else {}
            return PartialModule(known, None, str(label))
        if not repository.is_file(label.path):
            folder, _, name = label.path.rpartition("/")
            problem = f"cannot load {label}: there is no file {repository.shown(label.path)}"
            raise BuildError(problem, hint=did_you_mean(name, repository.listing(folder)))
        if not repository.build_file(label.package):
            raise _no_package(label.package_id, repository)
        repository.check_border(label)
        try:
            return run()
        except Unsupported as unsupported:
            if repository.provenance is Provenance.LOCAL:
                raise
            return PartialModule({}, unsupported.message, str(label), unsupported.advice)
        except BuildError as error:
            # Bazel loads what a registry publishes, so the fault is likely ours. It should cost only the file's users.
            if not self.workspace.is_from_registry(label.repo_name):
                raise
            self.messages.warn(error.location, f"{error.message}\n  what is loaded from {label} is opaque")
            return PartialModule({}, f"minibuild cannot load {label}", str(label), how_to_supply(label.repo_name))

    def _run(
        self, repository: Repository, file: Label, dialect: Dialect, predeclared: Mapping[str, object], context: object
    ) -> dict[str, object]:
        self._homes[repository.shown(file.path)] = (file.package_id, repository)
        loads = self.loads[file] = []

        def load(text: str, location: Location) -> Mapping[str, object]:
            loads.append(parse_label(text, file.package_id, repository.mapping))
            module = self.module(loads[-1])
            return replace(module, loaded_at=location) if isinstance(module, PartialModule) else module

        self.digests[file] = hash_bytes(source := repository.read(file.path))
        program = self._compiled(source, repository.shown(file.path), dialect)
        thread = self.thread(context)
        if dialect is Dialect.WORKSPACE and repository.provenance is Provenance.FETCHED:
            thread.on_print = lambda location, text: None  # As in Bazel, since the user cannot act on it.
        return starlark.execute(program, predeclared, thread, load, _export)

    def _compiled(self, source: bytes, filename: str, dialect: Dialect) -> CompiledFile:
        key = hash_bytes(ascii((starlark.PROGRAM_FORMAT, dialect.name, filename)).encode() + source)
        if stored := self.memos.read(key):
            return CompiledFile.from_bytes(stored)
        compiled = starlark.compile_file(source, filename, dialect)
        self.memos.write(key, compiled.to_bytes())
        return compiled

    def _repository_rule(self, *positional: object, **named: object) -> object:
        from minibuild.loading.fetching import RepositoryRule, repository_rule

        rule = repository_rule(*positional, **named)
        if isinstance(rule, RepositoryRule) and self._loading:
            file = self._loading[-1]
            rule.code = self.hash_of_code(file)
            rule.is_foreign = self.workspace.repository(file.repo_name).provenance is Provenance.FETCHED
            self.repository_rules.append(rule)
        return rule

    def hash_of_code(self, file: Label) -> Digest:
        """Covers a .bzl file, all that it loads, and what the names of repositories mean in them."""
        found: dict[Label, object] = {}
        pending = [file]
        while pending:
            if (each := pending.pop()) not in found:
                found[each] = self.digests.get(each)
                pending += self.loads.get(each, ())
        homes = {repository.name: repository for _, repository in self._homes.values()}
        mappings = [sorted(homes[name].mapping.items()) for name in sorted({f.repo_name for f in found} & homes.keys())]
        constants = [(name, each.constants) for name, each in self._settings.overrides.items() if each.constants]
        return hash_value(([(str(label), digest) for label, digest in found.items()], mappings, constants))

    def _label(self, input: str | Label | Opaque) -> Label | Opaque:
        if (unknown := opaque_in(input)) is not None:
            return unknown
        return self.label_in_caller(input) if isinstance(input, str) else input


def _export(name: str, value: object) -> None:
    """Rules, providers and their kin take the name of the first global that holds them."""
    if isinstance(value, Value) and (export := getattr(value, "export", None)):
        export(name)


@builtin
def _visibility(value: object) -> None:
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
    if repository.provenance is Provenance.BUNDLED and not repository.overlay:
        return Unsupported(f"minibuild's @{plain_name(repository.name)} lacks {package_id}")
    if package_id.path in repository.deleted_packages:
        return BuildError(f"there is no package {package_id}: --deleted_packages lists it")
    if repository.is_ignored(package_id.path):
        by_pattern = repository.repo_file and repository.repo_file.ignores(package_id.path)
        return BuildError(
            f"there is no package {package_id}: {'REPO.bazel' if by_pattern else '.bazelignore'} hides it"
        )
    if repository.has_folder(package_id.path):
        hint = f"create {repository.shown(join(package_id.path, 'BUILD'))}; it may be empty"
        return BuildError(f"there is no package {package_id}: its folder has no BUILD file", hint=hint)
    suggestion = did_you_mean(name, (folder.rpartition("/")[2] for folder in repository.subfolders(parent)))
    return BuildError(f"there is no package {package_id}: no such folder", hint=suggestion)


def _advice(label: Label, package: Package) -> str | None:
    if package.repository.is_file(label.path):
        return f'the file exists, but is not declared: add exports_files(["{label.name}"]) to {package.build_file}'
    return did_you_mean(label.name, package.targets)
