"""The workspace: what it is called, and where each repository that it names comes from.

A name is looked up in this order: the user's overrides, the bundled rule sets, what MODULE.bazel or WORKSPACE declares,
and the repositories that minibuild generates, such as pip hubs. A repository that is declared and that none of these
yields is lacking: its targets are unsupported, and its symbols are opaque.
"""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from typing import Any, Protocol, TypeVar, cast

from minibuild import bundled
from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading.calls import Call, Host, Unreachable
from minibuild.loading.dependencies import EVERYTHING
from minibuild.loading.extensions import BzlEvaluator, Extensions
from minibuild.loading.folders import LOCAL_KINDS, Folders, existing
from minibuild.loading.labels import MAIN, Label
from minibuild.loading.module_file import BazelDep, ModuleFile, SingleVersionOverride
from minibuild.loading.module_graph import Extension, ModuleGraph
from minibuild.loading.overrides import LoadingSettings
from minibuild.loading.repo_names import SPELLING, RepoMapping, plain_name
from minibuild.loading.repository import Provenance, Repository
from minibuild.loading.root import WORKSPACE_FILES
from minibuild.loading.sources import FileKind
from minibuild.loading.supplied import Supplied, is_for_another_language, is_worth_an_archive, lacking
from minibuild.loading.unsupported import Unsupported
from minibuild.loading.workspace_file import WorkspaceFile

_IMPLICIT = re.compile(r"local_\w+|rules_\w+|remote\w+|(com_google_)?protobuf|bazel_\w+|host_platform")
"""Bazel declares such repositories by itself."""


class FileEvaluator(BzlEvaluator, Protocol):
    """What the workspace needs of the loader, which in turn asks it for repositories."""

    def run_workspace_file(
        self, repository: Repository, path: str, functions: Mapping[str, object], context: object
    ) -> None: ...
    def generate(self, name: str) -> Mapping[str, str] | None: ...
    def replaces(self, call: Call) -> bool: ...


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
        self,
        settings: LoadingSettings,
        main: Repository,
        evaluator: FileEvaluator,
        inform: Callable[[str], None],
        warn: Callable[[Location | None, str], None],
    ) -> None:
        self.sources = sources = main.sources
        self.environ = settings.environ
        given = {name: value or "" for name, value in settings.fetching.repo_env.items()}
        self.repo_environ: Mapping[str, str] = ChainMap(given, cast("dict[str, str]", settings.environ))
        """The same beneath --repo_env, where an unset variable is empty. As in Bazel, it chooses the C compiler."""
        self.main = main
        self.main.deleted_packages = frozenset(settings.deleted_packages)
        self.supplied = Supplied(settings, main, self.repository)
        self.registries = settings.registries
        self.warn = warn
        self._settings = settings
        self._evaluator = evaluator
        self._folders = Folders(settings, sources, self.repository, inform)
        self._repositories = {MAIN: self.main}
        self._graph: ModuleGraph | None = None
        self._legacy: WorkspaceFile | None = None
        self._reading_legacy = False
        self._fetched_for_legacy = False

    def open(self) -> None:
        """Reads the root's own file. Bazel 7 leaves an empty MODULE.bazel beside a WORKSPACE that is still in use."""
        if self._settings.use_modules and self.main.is_file("MODULE.bazel"):
            run = self._evaluator.run_workspace_file
            root = ModuleFile(self.main, run, with_dev_dependencies=not self._settings.ignore_dev_dependency)
            if not root.is_empty or not self._legacy_file:
                self._graph = ModuleGraph(root, run, self)
        SPELLING.adopt(self.main.root, self.main.mapping, self.uses_modules)
        if not self._graph:
            self._read_legacy()

    @property
    def uses_modules(self) -> bool:
        return self._graph is not None

    @property
    def host(self) -> Host:
        return self._folders.host

    @property
    def name(self) -> str:
        """The folder of the main repository in runfiles trees."""
        return self._legacy.name if self._legacy and not self._graph else "_main"

    @_for_everything
    def calls(self, *kinds: str) -> list[Call]:
        """Returns the calls of some kinds, the root's first, and the other modules' in Bazel's order.

        It downloads nothing, and so leaves out the fetched modules that nothing has needed so far.
        """
        modules = self._graph.modules(fetch=False) if self._graph else []
        declarations = [file.declarations for file in (*modules, self._legacy) if file]
        declarations += self._extensions.declarations if self._graph else ()
        declared = (call for each in declarations for call in each.calls)
        # A hub of minibuild.toml replaces the workspace's own.
        hubs = self.supplied.hubs
        kept = (call for call in declared if call.kind in kinds and _hub_name(call) not in hubs)
        return [*(call for calls in hubs.values() for call in calls if call.kind in kinds), *kept]

    def registrations(self, kind: str) -> list[Call]:
        """Returns the root's calls of `register_toolchains` or its twin, and then those of WORKSPACE."""
        return [call for call in self.calls(kind) if call.repository is self.main]

    @_for_everything
    def registrations_of_modules(self, kind: str, wanted: str) -> list[Call | str]:
        """Returns the other modules' calls, breadth first. `wanted` is the repository of a toolchain type.

        If that is another module, any module may build on it, and one that cannot be read yet appears by its name.
        """
        if not (graph := self._graph):
            return []
        is_foreign = wanted not in (MAIN, *self.bundled)
        tried: set[str] = set()
        while is_foreign and (waiting := [name for name in graph.wanted if name not in tried]):
            tried.update(waiting)
            for name in waiting:
                self._listed_module(name)
        read = {module.repository.name: module for module in graph.modules(fetch=False)}
        deps = (
            each.repository.mapping.get(d.repo_name) for each in read.values() for d in each.dependencies if d.repo_name
        )
        found: list[Call | str] = []
        for name in dict.fromkeys((*filter(None, deps), *filter(None, read))):
            if name in read:
                found += [call for call in read[name].declarations.calls if call.kind == kind]
            elif is_foreign and name not in self.bundled and not is_for_another_language(name):
                found.append(name)
        return found

    def _listed_module(self, name: str) -> ModuleFile | None:
        """Returns a module, if reading its MODULE.bazel takes no download of its files."""
        if not self._graph or name not in self._graph.wanted or is_for_another_language(name):
            return None
        if (override := self._declaration(name)) and override.kind not in LOCAL_KINDS:
            return None
        try:
            return self._graph.module(name)
        except Unreachable:
            self.sources.incomplete = True
            return None

    @_for_everything
    def find_all_registrations(self) -> None:
        """Reads what was put off since it takes downloads, and may register something."""
        if self._graph:
            self._graph.modules(fetch=True)
        while self._read_more_of_legacy():
            pass

    @_for_everything
    def is_worth_reading(self, name: str, wanted: str) -> bool:
        """Whether a repository is at hand, or comes from `wanted`, a module that depends on it, or the root."""
        call = self._declaration(name)
        if name in (MAIN, wanted, *self.bundled) or self.supplied.find(name) or (call and call.kind in LOCAL_KINDS):
            return True
        extension = self.extension_of(name)
        if extension and extension.is_bundled:  # minibuild writes those itself.
            return True
        home = extension.file.repo_name if extension else MAIN if call and call.rule else None
        if home == wanted or wanted in (MAIN, *self.bundled):
            return home == wanted
        module = self._listed_module(home or name)
        return home == MAIN or (module is not None and wanted in module.repository.mapping.values())

    @_for_everything
    def bundled_version(self, name: str) -> BazelDep | None:
        return self._graph.bundled_version(name) if self._graph else None

    @property
    def may_declare_more(self) -> bool:
        """Whether WORKSPACE calls macros of repositories that have not been fetched so far."""
        return bool(self._legacy and self._legacy.put_off_loads) and not (
            self._fetched_for_legacy or self._reading_legacy
        )

    def is_from_registry(self, name: str) -> bool:
        return self._graph is not None and name in self._graph.published

    def extension_of(self, name: str) -> Extension | None:
        """Returns the extension that some module's `use_repo` takes a repository from."""
        return self._graph.imported.get(name) if self._graph else None

    def pins(self, hub: str) -> Iterator[tuple[str, str, Location]]:
        return self.supplied.pins(hub)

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
        if name not in self._repositories and not self.supplied.find(name) and name not in self.bundled:
            call = self._declaration(name)
            is_local = call is not None and call.kind in LOCAL_KINDS
            if call and not is_local and not is_worth_an_archive(name):
                raise lacking(name)
            is_at_hand = is_local or (call and self._fetched_for_legacy)
            if self._reading_legacy and not is_at_hand and not self._graph_has(name):
                assert self._legacy
                self._legacy.put_off_loads |= call is not None
                raise lacking(name)
        return self.repository(name)

    @cached_property
    def bundled(self) -> list[str]:
        with self.sources.dependencies.scope(EVERYTHING):
            return [name for name, kind in self.sources.listing(bundled.RULES).items() if kind is FileKind.FOLDER]

    @cached_property
    def _extensions(self) -> Extensions:
        assert self._graph
        return Extensions(self._graph, self._evaluator, self.repository, lambda: self.host)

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
        if repository := self._supplied_or_bundled(name) or self._of_modules(name):
            return repository
        call = None if self.supplied.find(name) else self._declaration(name)
        if call and not self._evaluator.replaces(call) and (made := self.make(name, call)):
            return made
        if repository := self._generated(name, name):
            return repository
        if call or (self._graph and any(name in each.ignored_names for each in self._graph.modules(fetch=False))):
            raise lacking(name)
        if self._read_more_of_legacy():
            return self._find(name)
        if _IMPLICIT.fullmatch(name) or (self._legacy and not self._legacy.declarations.complete):
            raise lacking(name)
        known = [*self.bundled, *self.main.mapping, *(self._legacy.declarations.repositories if self._legacy else ())]
        hint = did_you_mean(name, known) or f"declare it in {'MODULE.bazel' if self._graph else 'WORKSPACE'}"
        raise BuildError(f"there is no repository {SPELLING.spell(name)}", hint=hint)

    def _supplied_or_bundled(self, name: str) -> Repository | None:
        override = self.supplied.find(name)
        if override and override.stand_in:
            return self._at(name, existing(override.stand_in, override.location), Provenance.BUNDLED)
        if override and override.constants is not None:
            repository = self._in_memory(name, {})
            repository.constants = override.constants
            return repository
        if name in self.bundled:
            self._warn_of_override(name)
            return Repository(name, f"{bundled.RULES}/{name}", self.sources, {}, Provenance.BUNDLED)
        if override is None:
            return None
        if override.path:
            if self._graph and self._graph_has(name) and name in self._graph.wanted:
                return self._graph.repository(name)
            repository = self._at(name, existing(override.path, override.location), Provenance.LOCAL)
            if self._graph and (extension := self._graph.extensions.get(name.rpartition("+")[0])):
                repository.mapping |= self._graph.names_around(extension)
            return repository
        hub = self._generated(name, self.supplied.hub_for(name))
        if hub and override.distribution:
            hub.sole_target = "pkg"
        return hub

    def _warn_of_override(self, name: str) -> None:
        root = self._graph.root if self._graph else None
        supplied = self.supplied.find(name)
        override = supplied or (root and (root.overrides.get(name) or root.version_overrides.get(name)))
        is_patched = isinstance(override, SingleVersionOverride) and (override.patches or override.patch_cmds)
        if override and (supplied or is_patched or isinstance(override, Call)):
            self.warn(override.location, f"this override is not applied: minibuild has its own @{name}")

    def _graph_has(self, name: str) -> bool:
        """Whether the name is a module's, or could be that of an extension's repository."""
        graph = self._graph
        if graph is None:
            return False

        def is_known() -> bool:
            return name in graph.wanted or name in graph.imported or name.rpartition("+")[0] in graph.extensions

        # The command line and the build state may name it before any module that knows it has been read.
        for fetch in (False, True):
            if "+" in name and not is_known():
                graph.modules(fetch)
        return is_known()

    def _of_modules(self, name: str) -> Repository | None:
        """Returns None if no module knows the name."""
        if not (self._graph and self._graph_has(name)):
            return None
        if name in self._graph.wanted:
            repository = self._graph.repository(name)
        else:
            extension = self._graph.imported.get(name) or self._graph.extensions[name.rpartition("+")[0]]
            repository = self._of_extension(name, extension)
        if repository is None:
            raise lacking(name)
        return repository

    def _of_extension(self, name: str, extension: Extension) -> Repository | None:
        assert self._graph
        if extension.is_bundled:
            if not (repository := self._generated(name, name)) and extension.name == "pip":
                self._graph.modules(fetch=True)  # Any module may declare the hub.
                repository = self._generated(name, name)
            if repository:
                injected = {each: self._graph.name_in(extension, each) for each in extension.replacements}
                repository.mapping |= injected
                return repository
        call = self._extensions.declaration(extension, plain_name(name))
        if call and (repository := self.make(name, call)):
            repository.mapping, repository.module = call.repository.mapping, call.repository.module
            return repository
        return self._generated(name, plain_name(name))  # A workspace may hand on rules_python's rule or extension.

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
        """Returns the call that declares a repository, if that can be told without running anything."""
        if self._graph and name in self._graph.wanted:
            return self._graph.root.overrides.get(plain_name(name))
        if (extension := self.extension_of(name)) and extension.is_rule:
            return extension.call_for(plain_name(name))
        return self._legacy.declarations.repositories.get(name) if self._legacy else None

    def make(self, name: str, call: Call) -> Repository | None:
        """Takes the canonical name. Returns None for a kind of repository that is not made of files from somewhere."""
        if call.rule is not None:
            call = call._replace(attrs=call.attrs | {"name": name})
        folder = self._folders.find(call)
        if folder is None:
            return None
        repository = self._at(name, folder.root, folder.provenance)
        repository.overlay = folder.overlay
        if isinstance(renamed := call.attrs.get("repo_mapping"), dict):
            for old, new in renamed.items():
                meant = str(new).lstrip("@")
                repository.mapping[str(old).lstrip("@")] = self.main.mapping.get(meant, meant)
        return repository

    def _at(self, name: str, root: str, provenance: Provenance) -> Repository:
        mapping = dict(self.main.mapping)
        if self._graph:
            mapping = RepoMapping(mapping, self._graph.as_the_root_means)
        return Repository(name, root, self.sources, mapping, provenance)

    def _generated(self, name: str, known_as: str) -> Repository | None:
        files = self._evaluator.generate(known_as)
        return None if files is None else self._in_memory(name, files)

    def _in_memory(self, name: str, files: Mapping[str, str]) -> Repository:
        mapping = RepoMapping({}, self._graph.by_any_name) if self._graph else {}
        repository = Repository(name, f"/dev/null/{name}", self.sources, mapping, Provenance.BUNDLED)
        repository.overlay = files
        return repository


def _hub_name(call: Call) -> str:
    return str(call.attrs.get("hub_name", call.attrs.get("name")))
