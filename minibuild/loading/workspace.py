"""The workspace: what it is called, and where each repository that it names comes from.

A name is looked up in this order: the user's overrides, the bundled rule sets, what MODULE.bazel or WORKSPACE declares,
and the repositories that minibuild generates, such as pip hubs. A repository that is declared and that none of these
yields is lacking: its targets are unsupported, and its symbols are opaque.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from typing import Any, Protocol, TypeVar, cast

from minibuild import bundled
from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading.calls import Call, Declarations
from minibuild.loading.dependencies import EVERYTHING
from minibuild.loading.extensions import ModuleExtension
from minibuild.loading.folders import LOCAL_KINDS, Folders, existing
from minibuild.loading.labels import MAIN, Label
from minibuild.loading.module_file import ModuleFile, Symbol
from minibuild.loading.overrides import LoadingSettings, RepositoryOverride
from minibuild.loading.repository import Provenance, Repository
from minibuild.loading.root import WORKSPACE_FILES
from minibuild.loading.sources import FileKind
from minibuild.loading.unsupported import Unsupported, how_to_supply
from minibuild.loading.workspace_file import WorkspaceFile
from minibuild.starlark import Thread

_VERSION = "{python}"
_IMPLICIT = re.compile(r"local_\w+|rules_\w+|remote\w+|(com_google_)?protobuf|bazel_\w+|host_platform")
"""Bazel declares such repositories by itself."""
_OTHER_LANGUAGES = re.compile(
    r"\w*rules_(android|apple|closure|cuda|docker|dotnet|foreign_cc|go|haskell|java|js|jvm_external|k8s|kotlin|nodejs"
    r"|oci|pkg|proto|proto_grpc|rust|scala|swift|ts|webtesting)|\w*gazelle"
)
"""Rule sets that could only be fetched to find that their targets cannot be built."""


class FileEvaluator(Protocol):
    """What the workspace needs of the loader, which in turn asks it for repositories."""

    def run_workspace_file(
        self, repository: Repository, path: str, functions: Mapping[str, object], context: object
    ) -> None: ...
    def module(self, label: Label) -> Mapping[str, object]: ...
    def generate(self, name: str) -> Mapping[str, str] | None: ...
    def thread(self, context: object) -> Thread: ...


_Method = TypeVar("_Method", bound=Callable[..., Any])


def _for_everything(method: _Method) -> _Method:
    """What the workspace reads is remembered for all targets, whichever of them asked first."""

    @wraps(method)
    def in_scope(self: Workspace, *arguments: object) -> object:
        with self.sources.dependencies.scope(EVERYTHING):
            return method(self, *arguments)

    return cast(_Method, in_scope)


class Workspace:
    def __init__(
        self, settings: LoadingSettings, main: Repository, evaluator: FileEvaluator, inform: Callable[[str], None]
    ) -> None:
        self.sources = sources = main.sources
        self.environ = settings.environ
        self._settings = settings
        self._evaluator = evaluator
        self._folders = Folders(settings, sources, self.repository, inform)
        self.main = main
        self.main.deleted_packages = frozenset(settings.deleted_packages)
        self._repositories = {MAIN: self.main}
        self._modules: list[ModuleFile] = []
        self._legacy: WorkspaceFile | None = None
        self._reading_legacy = False
        self._fetched_for_legacy = False
        self._extensions: dict[Symbol, Declarations] = {}

    def open(self) -> None:
        """Reads the root's own file. Bazel 7 leaves an empty MODULE.bazel beside a WORKSPACE that is still in use."""
        if self._settings.use_modules and self.main.is_file("MODULE.bazel"):
            root = ModuleFile(self.main, self._evaluator.run_workspace_file)
            if not root.is_empty or not self._legacy_file:
                self._modules.append(root)
        if not self._modules:
            self._read_legacy()

    @property
    def uses_modules(self) -> bool:
        return bool(self._modules)

    @property
    def name(self) -> str:
        """The folder of the main repository in runfiles trees."""
        return self._legacy.name if self._legacy and not self._modules else "_main"

    @_for_everything
    def calls(self, *kinds: str) -> list[Call]:
        """Returns the calls of some kinds, the root's first."""
        for name, call in self._modules[0].overrides.items() if self._modules else ():
            if call.kind in LOCAL_KINDS:
                self.repository(name)
        declarations = [file.declarations for file in (*self._modules, self._legacy) if file]
        declared = (call for each in declarations for call in each.calls)
        # A hub of minibuild.toml replaces the workspace's own.
        kept = (call for call in declared if call.kind in kinds and _hub_name(call) not in self._hubs)
        return [*(call for calls in self._hubs.values() for call in calls if call.kind in kinds), *kept]

    def registrations(self, kind: str) -> list[Call]:
        """Returns the calls of `register_toolchains` or its twin: the root's, then WORKSPACE's, then other modules'."""
        return sorted(self.calls(kind), key=lambda call: call.repository is not self.main)

    @_for_everything
    def find_all_registrations(self) -> None:
        """Reads what was put off since it takes downloads, and may register something."""
        while self._read_more_of_legacy():
            pass

    @_for_everything
    def is_worth_reading(self, name: str, wanted: str) -> bool:
        """Whether a repository is at hand, or is made by the code of `wanted` or by the user's own."""
        call = self._declaration(name)
        if name in (MAIN, wanted, *self._bundled, *self._overrides) or (call and call.kind in LOCAL_KINDS):
            return True
        maker = call.rule if call else self.extension_of(name)
        home = maker.file.repo_name if isinstance(maker, Symbol) else None if maker is None else MAIN
        return home == wanted or (home == MAIN and wanted not in self._bundled)

    def extension_of(self, name: str) -> Symbol | None:
        """Returns the extension that some module's `use_repo` takes a repository from."""
        return next((module.extension_of[name] for module in self._modules if name in module.extension_of), None)

    def pins(self, hub: str) -> Iterator[tuple[str, str, Location]]:
        """Yields the name and the requirement of each distribution that the user has pinned in a hub."""
        if override := self._overrides.get(hub):
            yield from ((name, requirement, override.location) for name, requirement in override.pins.items())
        yield from ((each.name, each.distribution, each.location) for each in self._settings.wheels if each.hub == hub)

    @_for_everything
    def binding(self, name: str) -> Call:
        """Returns the call of `bind` that declares //external:name."""
        bindings = self._legacy.declarations.bindings if self._legacy else {}
        if name in bindings:
            return bindings[name]
        if self._read_more_of_legacy():
            return self.binding(name)
        if self._legacy and not self._legacy.declarations.complete:
            raise Unsupported(
                f"minibuild lacks what binds //external:{name}", hint="WORKSPACE calls an opaque function"
            )
        hint = did_you_mean(name, bindings) or "declare it with bind() in WORKSPACE"
        raise BuildError(f"there is no target //external:{name}", hint=hint)

    @_for_everything
    def read_text(self, label: Label) -> tuple[str, str]:
        """Returns a source file's text, and its name for messages."""
        repository = self.repository(label.repo_name)
        shown = repository.shown(label.path)
        return self.sources.read_text(repository.absolute(label.path), shown), shown

    def repository(self, name: str) -> Repository:
        if name not in self._repositories:
            self._repositories[name] = self._find(name)
        return self._repositories[name]

    @_for_everything
    def repository_to_load_from(self, name: str) -> Repository:
        """Like `repository`, but downloads nothing that the .bzl file in question is unlikely to be worth."""
        if name not in self._repositories and name not in self._overrides and name not in self._bundled:
            call = self._declaration(name)
            is_local = call is not None and call.kind in LOCAL_KINDS
            if call and not is_local and _OTHER_LANGUAGES.fullmatch(name):
                raise _lacking(name)
            if self._reading_legacy and not is_local and not (call and self._fetched_for_legacy):
                assert self._legacy
                self._legacy.put_off_loads |= call is not None
                raise _lacking(name)
        return self.repository(name)

    @cached_property
    def _overrides(self) -> dict[str, RepositoryOverride]:
        wheels = (wheel for wheel in self._settings.wheels if not wheel.hub)
        overrides = {
            wheel.name: RepositoryOverride(wheel.location, distribution=wheel.distribution) for wheel in wheels
        }
        return overrides | {self.main.mapping.get(name, name): each for name, each in self._settings.overrides.items()}

    @cached_property
    def _hubs(self) -> dict[str, list[Call]]:
        """The overrides that are hubs, as if the workspace had declared them."""
        hubs = {name: self._hub_calls(name, each) for name, each in self._overrides.items()}
        return {name: calls for name, calls in hubs.items() if calls}

    def _hub_calls(self, name: str, override: RepositoryOverride) -> list[Call]:
        """Converts a hub of minibuild.toml to `pip_parse` calls, one for each version of Python that has a lock."""
        if override.distribution:
            return [
                Call("distribution", {"name": name, "requirement": override.distribution}, self.main, override.location)
            ]
        if not (lock := override.lock):
            return []
        attrs: dict[str, object] = {"name": name, "requirements_lock": lock, "use_lock_index": override.use_lock_index}
        call = Call("pip_parse", attrs, self.main, override.location)
        if _VERSION not in lock:
            return [call]
        label = call.label(lock.replace(_VERSION, "3_0"))
        pattern = re.escape(re.split("[:/]", lock)[-1]).replace(re.escape(_VERSION), r"(3[._]\d+)")
        files = sorted(self.repository(label.repo_name).listing(label.path.rpartition("/")[0]))
        versions = [match[1] for file in files if (match := re.fullmatch(pattern, file))]
        if not versions:
            raise BuildError(f"no file matches the lock {lock}", override.location)
        each = (
            {"requirements_lock": lock.replace(_VERSION, v), "python_version": v.replace("_", ".")} for v in versions
        )
        return [call._replace(attrs=attrs | own) for own in each]

    @cached_property
    def _bundled(self) -> list[str]:
        return [name for name, kind in self.sources.listing(bundled.RULES).items() if kind is FileKind.FOLDER]

    @cached_property
    def _legacy_file(self) -> str | None:
        files = ("WORKSPACE.bzlmod", *WORKSPACE_FILES) if self._settings.use_modules else WORKSPACE_FILES
        return next(filter(self.main.is_file, files), None)

    def _read_legacy(self) -> None:
        if self._legacy_file:
            self._legacy = legacy = WorkspaceFile(self.main)
            self._reading_legacy = True
            try:
                legacy.read(self._legacy_file, self._evaluator.run_workspace_file)
            except Unsupported:
                legacy.declarations.complete = False  # What it declared so far may be all that the request needs.
            finally:
                self._reading_legacy = False

    @_for_everything
    def _find(self, name: str) -> Repository:
        override = self._overrides.get(name)
        if override and override.path and name not in self._bundled:
            return self._at(name, existing(override.path, override.location), Provenance.LOCAL)
        if override and override.stand_in:
            return self._at(name, existing(override.stand_in, override.location), Provenance.BUNDLED)
        if name in self._bundled and not (override and override.constants is not None):
            return Repository(name, f"{bundled.RULES}/{name}", self.sources, {}, Provenance.BUNDLED)
        if override and override.constants is not None:
            repository = self._generated(name, {})
            repository.constants = override.constants
            return repository
        call = None if override else self._declaration(name)
        if call and (made := self._make(call)):
            return made
        if (files := self._evaluator.generate(name)) is not None:
            repository = self._generated(name, files)
            repository.sole_target = "pkg" if override and override.distribution else None
            return repository
        if call is None and (call := self._declaration_by_extension(name)) and (made := self._make(call)):
            return made
        if call or any(name in module.dependencies or name in module.extension_of for module in self._modules):
            raise _lacking(name)
        if self._read_more_of_legacy():
            return self._find(name)
        if _IMPLICIT.fullmatch(name) or (self._legacy and not self._legacy.declarations.complete):
            raise _lacking(name)
        known = [*self._bundled, *self.main.mapping, *(self._legacy.declarations.repositories if self._legacy else ())]
        hint = did_you_mean(name, known) or f"declare it in {'MODULE.bazel' if self._modules else 'WORKSPACE'}"
        raise BuildError(f"there is no repository @{name}", hint=hint)

    def _read_more_of_legacy(self) -> bool:
        """A WORKSPACE file is first read without downloads, and beside a MODULE.bazel not at all."""
        if self._reading_legacy or self._fetched_for_legacy or not self._legacy_file:
            return False
        if self._legacy and not self._legacy.put_off_loads:
            return False
        self._fetched_for_legacy = self._legacy is not None
        self._read_legacy()
        return True

    def _declaration(self, name: str) -> Call | None:
        tables = [module.overrides for module in self._modules[:1]]
        tables += [file.declarations.repositories for file in (*self._modules, self._legacy) if file]
        return next((table[name] for table in tables if name in table), None)

    def _declaration_by_extension(self, name: str) -> Call | None:
        if (symbol := self.extension_of(name)) is None:
            return None
        if symbol not in self._extensions:
            extension = self._load(symbol)
            if not isinstance(extension, ModuleExtension):
                return None
            declarations = Declarations(self.repository(symbol.file.repo_name))
            context = extension.context(symbol, self._modules, lambda label: self.read_text(label)[0])
            self._evaluator.thread(declarations).call(extension.implementation, context)
            self._extensions[symbol] = declarations
        return self._extensions[symbol].repositories.get(name)

    def _load(self, symbol: Symbol) -> object:
        try:
            return self._evaluator.module(symbol.file)[symbol.name]
        except KeyError:
            raise BuildError(f"{symbol.file} does not define {symbol.name}") from None

    def _make(self, call: Call) -> Repository | None:
        """Returns None for a kind of repository that is not made of files from somewhere."""
        name = str(call.attrs["name"])
        if isinstance(call.rule, Symbol):
            declarations = Declarations(call.repository, call.location)
            self._evaluator.thread(declarations).call(self._load(call.rule), **call.attrs)
            call = declarations.repositories.get(name, call._replace(rule=None))
        folder = self._folders.find(call)
        if folder is None:
            return None
        repository = self._at(name, folder.root, folder.provenance, call)
        repository.overlay = folder.overlay
        return repository

    def _at(self, name: str, root: str, provenance: Provenance, call: Call | None = None) -> Repository:
        renamed = call.attrs.get("repo_mapping") if call else None
        mapping = dict(self.main.mapping)
        if isinstance(renamed, dict):
            mapping |= {str(old).lstrip("@"): str(new).lstrip("@") for old, new in renamed.items()}
        repository = Repository(name, root, self.sources, mapping, provenance)
        if any(name in module.dependencies for module in self._modules) and repository.is_file("MODULE.bazel"):
            self._modules.append(ModuleFile(repository, self._evaluator.run_workspace_file))
        return repository

    def _generated(self, name: str, files: Mapping[str, str]) -> Repository:
        repository = Repository(name, f"/dev/null/{name}", self.sources, {}, Provenance.BUNDLED)
        repository.overlay = files
        return repository


def _lacking(name: str) -> Unsupported:
    return Unsupported(f"minibuild lacks the repository @{name}", hint=how_to_supply(name))


def _hub_name(call: Call) -> str:
    return str(call.attrs.get("hub_name", call.attrs.get("name")))
