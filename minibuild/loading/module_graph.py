"""The modules of a workspace and the extensions that they use, with the names that each gives to repositories.

A module's file is read when one of its repositories is first needed, or when an extension needs the tags of all.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol

from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading.calls import Call, Host, Unreachable
from minibuild.loading.folders import LOCAL_KINDS
from minibuild.loading.labels import MAIN, Label
from minibuild.loading.module_file import (
    BazelDep,
    ExtensionUsage,
    ModuleFile,
    MultipleVersionOverride,
    Replacement,
    RunFile,
    SingleVersionOverride,
)
from minibuild.loading.overrides import RegistrySettings
from minibuild.loading.registry.versions import allowed_version, normal_version, version_key
from minibuild.loading.repo_names import RepoMapping, plain_name
from minibuild.loading.repository import Provenance, Repository
from minibuild.loading.supplied import Supplied, is_for_another_language

if TYPE_CHECKING:
    from minibuild.loading.registry.resolver import RegistryResolver


class ModuleSource(NamedTuple):
    """Where a module comes from."""

    call: Callable[[], Call]
    """Gives the call that fetches or finds its files. It is asked only when they are needed."""
    module_file: str | None = None
    """The text of its MODULE.bazel, if that can be had without the files."""


@dataclass(eq=False)
class Extension:
    """A module extension, or one module's `use_repo_rule`."""

    prefix: str
    """What the canonical names of its repositories start with."""
    file: Label
    name: str
    owner: str
    """The repository whose names its repositories see: that of its file, or for a rule that of its user."""
    is_rule: bool
    is_isolated: bool
    is_bundled: bool
    usages: dict[ModuleFile, list[ExtensionUsage]] = field(default_factory=dict)
    replacements: dict[str, Replacement] = field(default_factory=dict)
    own_hubs: set[str] = field(default_factory=set)
    """The pip hubs that must not share their plain name, since the usage is isolated."""

    def call_for(self, name: str) -> Call | None:
        """Returns the call of a `use_repo_rule` that declares a repository."""
        calls = (call for usages in self.usages.values() for usage in usages for call, _ in usage.tags)
        return next((call for call in calls if call.attrs["name"] == name), None)


class GraphOwner(Protocol):
    """What the graph needs of the workspace."""

    supplied: Supplied
    registries: RegistrySettings
    warn: Callable[[Location | None, str], None]

    @property
    def bundled(self) -> Collection[str]: ...
    @property
    def host(self) -> Host: ...
    def make(self, name: str, call: Call) -> Repository | None: ...


class ModuleGraph:
    def __init__(self, root: ModuleFile, run: RunFile, workspace: GraphOwner) -> None:
        self.root = root
        self.extensions: dict[str, Extension] = {}
        """By their prefixes."""
        self.imported: dict[str, Extension] = {}
        """For each canonical name that a `use_repo` has asked for, the extension that should declare it."""
        self.wanted: dict[str, BazelDep] = {}
        """For each module's canonical name, the first `bazel_dep` on it."""
        self.published: dict[str, ModuleSource] = {}
        """The modules from registries, which are read before they are downloaded."""
        self._run = run
        self._workspace = workspace
        self._modules: dict[str, ModuleFile | None] = {MAIN: root}
        self._unreachable: set[str] = set()
        self._identities: dict[object, Extension] = {}
        self._by_plain_name: dict[str, str] = {}
        for name, call in root.overrides.items():
            self._by_plain_name[name] = self._want(BazelDep(name, "", None, -1, call.location))
        self._take_in(root)

    def _from_registry(self, dependency: BazelDep) -> ModuleSource | None:
        """Finds a module that is neither bundled nor overridden. None means lacking."""
        found = None if is_for_another_language(dependency.name) else self._resolver.find(dependency)
        return found and ModuleSource(*found)

    @cached_property
    def _resolver(self) -> RegistryResolver:
        from minibuild.loading.registry.resolver import RegistryResolver

        def is_overridden(module: str) -> bool:
            return module in self.root.overrides or self._workspace.supplied.find(f"{module}+") is not None

        def overriding(module: str) -> ModuleFile | None:
            return None if module in self._workspace.bundled else self._reachable(f"{module}+")

        workspace = self._workspace
        settings, host = workspace.registries, workspace.host
        return RegistryResolver(self.root, settings, host, self._run, is_overridden, overriding, workspace.warn)

    def _name_of(self, dependency: BazelDep) -> str:
        """The canonical name of the module that a `bazel_dep` leads to."""
        name, override = dependency.name, self.root.version_overrides.get(dependency.name)
        if name == self.root.name:
            return MAIN
        if name in self._workspace.bundled:
            return name
        if isinstance(override, MultipleVersionOverride):
            asked = dependency.version and normal_version(dependency.version, dependency.location)
            return f"{name}+{allowed_version(name, asked, override.versions, override.location)}"
        return f"{name}+"

    def bundled_version(self, name: str) -> BazelDep | None:
        """Returns what asks for a version of a bundled module: the root, else the highest that has been read."""
        override = self.root.version_overrides.get(name)
        if isinstance(override, SingleVersionOverride) and override.version:
            return BazelDep(name, override.version, name, -1, override.location)
        for modules in ([self.root], self.modules(fetch=False)):
            if asked := [dep for each in modules for dep in each.dependencies if dep.name == name and dep.version]:
                return max(asked, key=lambda dep: version_key(normal_version(dep.version, dep.location)))
        return None

    def module(self, name: str) -> ModuleFile | None:
        """Takes a canonical name. Returns None for what is lacking, bundled, stood in for, or no module."""
        if name not in self._modules and name in self.wanted:
            self._modules[name] = self._read(name)
        return self._modules.get(name)

    def repository(self, name: str) -> Repository | None:
        """Like `module`, but with the files."""
        module = self.module(name)
        if module and (source := self.published.get(name)):
            if repository := self._fetched_if_reachable(name, source):
                repository.mapping, repository.module = module.repository.mapping, module.repository.module
            return repository
        return module.repository if module else None

    def _fetched_if_reachable(self, name: str, source: ModuleSource) -> Repository | None:
        try:
            return None if name in self._unreachable else self._workspace.make(name, source.call())
        except Unreachable as error:
            self._note_unreachable(name, error, "it is lacking")
            return None

    def modules(self, fetch: bool) -> list[ModuleFile]:
        """Returns them breadth first, as Bazel does. Without `fetch`, only those on this disk or read already."""
        names, found = [MAIN], []
        overridden = (self._by_plain_name[name] for name in self.root.overrides)
        for name in _then(names, overridden):  # A module that we cannot read may be what leads to the others.
            if module := self._reachable(name) if fetch or self._is_local(name) else self._modules.get(name):
                found.append(module)
                deps = (self._name_of(each) for each in module.dependencies if each.repo_name)
                names += [each for each in dict.fromkeys(deps) if each not in names]
        return found + [each for each in self._modules.values() if each and each not in found]

    def name_in(self, extension: Extension, name: str) -> str:
        """The canonical name of what an extension calls `name`."""
        if replacement := extension.replacements.get(name):
            return self.root.repository.mapping[replacement.apparent]
        is_plain = name not in extension.own_hubs if extension.is_bundled else name in self._workspace.bundled
        return name if is_plain else f"{extension.prefix}+{name}"

    def names_around(self, extension: Extension) -> dict[str, str]:
        """As much of its repositories' mapping as is known without running it, or downloading its module."""
        owner = self.module(extension.owner) if extension.is_rule or self._is_local(extension.owner) else None
        usages = (usage for each in extension.usages.values() for usage in each)
        siblings = (*(name for usage in usages for name in usage.imports.values()), *extension.replacements)
        return {**(owner.repository.mapping if owner else {}), **{n: self.name_in(extension, n) for n in siblings}}

    def as_the_root_means(self, name: str) -> str:
        """For a name that is not visible where it is written. See `RepoMapping`."""
        mapping = self.root.repository.mapping
        return mapping[name] if name in mapping else self.by_any_name(name)

    def by_any_name(self, name: str) -> str:
        """Takes a plain name, or a canonical one as Bazel 7 or later spells it."""
        name = name.removeprefix("@")
        if "~" in name:
            name = name.removeprefix("_main").replace("~", "+")
        module, *rest = name.split("+")
        if module in self._workspace.bundled and rest and not rest[0]:
            return plain_name(name)
        return self._by_plain_name.get(name, name)

    def _want(self, dependency: BazelDep) -> str:
        self.wanted.setdefault(name := self._name_of(dependency), dependency)
        return name

    def _override(self, name: str) -> Call | None:
        if (supplied := self._workspace.supplied.find(name)) and supplied.path:
            attrs: dict[str, object] = {"name": plain_name(name), "path": supplied.path}
            return Call("local_repository", attrs, self.root.repository, supplied.location)
        return None if supplied else self.root.overrides.get(plain_name(name))

    def _is_local(self, name: str) -> bool:
        return (call := self._override(name)) is not None and call.kind in LOCAL_KINDS

    def _reachable(self, name: str) -> ModuleFile | None:
        if name in self._unreachable or (is_for_another_language(name) and not self._is_local(name)):
            return self._modules.get(name)
        try:
            return self.module(name)
        except Unreachable as error:
            self._note_unreachable(name, error, "its tags and toolchains are left out")
            return None

    def _note_unreachable(self, name: str, error: Unreachable, consequence: str) -> None:
        self._unreachable.add(name)
        self.root.repository.sources.incomplete = True
        self._workspace.warn(
            error.location, "\n  ".join([error.message, *(error.hint or "").splitlines(), consequence])
        )

    def _source(self, name: str) -> ModuleSource | None:
        if name in self._workspace.bundled:
            return None
        if call := self._override(name):
            return ModuleSource(lambda: call)
        return None if self._workspace.supplied.find(name) else self._from_registry(self.wanted[name])

    def _read(self, name: str) -> ModuleFile | None:
        if (source := self._source(name)) is None:
            return None
        if source.module_file is None:
            if (repository := self._workspace.make(name, source.call())) is None:
                return None
        else:
            repository = Repository(name, f"/dev/null/{name}", self.root.repository.sources, {}, Provenance.FETCHED)
            repository.overlay = {"MODULE.bazel": source.module_file}
            self.published[name] = source
        self._take_in(module := ModuleFile(repository, self._run))
        return module

    def _take_in(self, module: ModuleFile) -> None:
        """Gives a module its mapping, and its extensions their usages."""
        repository, is_root = module.repository, module is self.root
        mapping = repository.mapping = RepoMapping({}, self.by_any_name if is_root else self.as_the_root_means)
        repository.module = (module.name, module.version)
        if module.repo_name or is_root:
            mapping[module.repo_name] = repository.name
        for dependency in module.dependencies:
            if dependency.repo_name:
                mapping[dependency.repo_name] = self._want(dependency)
                if is_root:
                    self._by_plain_name[dependency.name] = mapping[dependency.repo_name]
        imports = []
        for usage in module.usages:
            extension = self._extension(module, usage)
            extension.usages.setdefault(module, []).append(usage)
            for apparent, name in usage.imports.items():
                mapping[apparent] = self.name_in(extension, name)
                imports.append((apparent, extension, name))
        if is_root:
            self._apply_replacements(imports)
        for apparent, extension, name in imports:
            if name not in extension.replacements:
                self.imported.setdefault(mapping[apparent], extension)
            if is_root:
                self._by_plain_name.setdefault(name, mapping[apparent])

    def _apply_replacements(self, imports: list[tuple[str, Extension, str]]) -> None:
        mapping = self.root.repository.mapping
        for extension in self.extensions.values():
            for usage in extension.usages[self.root]:
                extension.replacements |= usage.replacements
        replaced = {
            apparent: (extension, name) for apparent, extension, name in imports if name in extension.replacements
        }
        for extension in self.extensions.values():
            for name, (apparent, must_exist, location) in extension.replacements.items():
                if apparent not in mapping:
                    hint = did_you_mean(apparent, mapping) or "declare it with bazel_dep, use_repo or a repository rule"
                    raise BuildError(f"this module has no @{apparent} to give to {extension.name}", location, hint)
                if apparent in replaced:
                    raise BuildError(f"@{apparent} is replaced itself", location, "name what replaces it instead")
                if must_exist and _is_inner(extension, name) and (extension, name) not in replaced.values():
                    problem = f"override_repo of @{name} counts only where a use_repo names it"
                    self._workspace.warn(location, f"{problem}: minibuild carries out {extension.name} itself")
        mapping |= {apparent: self.name_in(*origin) for apparent, origin in replaced.items()}

    def _extension(self, module: ModuleFile, usage: ExtensionUsage) -> Extension:
        try:
            file = module.repository.label(usage.file)
        except BuildError as error:
            error.location = usage.location
            raise
        is_isolated = usage.is_isolated
        identity = usage if is_isolated else (file, usage.name, usage.is_rule and module)
        if identity not in self._identities:
            owner = module.repository.name if usage.is_rule else file.repo_name
            stem = f"{owner}+{usage.name}"
            if is_isolated:
                stem = f"{owner}+_{usage.name}+{module.name}"
            prefixes = (stem + (str(number) if number > 1 else "") for number in range(1, len(self.extensions) + 2))
            prefix = next(each for each in prefixes if each not in self.extensions)
            is_bundled = not usage.is_rule and file.repo_name in self._workspace.bundled
            extension = Extension(prefix, file, usage.name, owner, usage.is_rule, is_isolated, is_bundled)
            self._identities[identity] = self.extensions[prefix] = extension
            if is_bundled and is_isolated and module is not self.root:
                self._isolate_hubs(extension, usage)
        return self._identities[identity]

    def _isolate_hubs(self, extension: Extension, usage: ExtensionUsage) -> None:
        for call, _ in usage.tags:
            if isinstance(hub := call.attrs.get("hub_name"), str):
                extension.own_hubs.add(hub)
                call.attrs["hub_name"] = self.name_in(extension, hub)


def _is_inner(extension: Extension, name: str) -> bool:
    """Whether it is a repository that a bundled extension would use itself, such as that of one wheel of a hub."""
    tags = (call for usages in extension.usages.values() for usage in usages for call, _ in usage.tags)
    hubs = tuple(f"{call.attrs['hub_name']}_" for call in tags if "hub_name" in call.attrs)
    return extension.is_bundled and (extension.name != "pip" or name.startswith(hubs))


def _then(names: list[str], more: Iterator[str]) -> Iterator[str]:
    """Yields the names of a list that grows meanwhile. Whenever they run out, adds one of `more` that is new."""
    for index, name in enumerate(names):
        yield name
        if index == len(names) - 1 and (further := next((each for each in more if each not in names), None)):
            names.append(further)
