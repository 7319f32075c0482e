"""MODULE.bazel as plain data: a module's name, its dependencies and overrides, and what it asks of extensions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from minibuild.errors import BuildError, Location
from minibuild.loading.calls import Call, Declarations
from minibuild.loading.labels import PackageId, parse_label
from minibuild.loading.repository import Repository
from minibuild.starlark import Builtin, Value, current_thread

RunFile = Callable[[Repository, str, Mapping[str, object], object], None]
"""Runs one of a repository's workspace files, with these globals and this context."""

_SOURCE_OVERRIDES = {
    "local_path_override": "local_repository",
    "archive_override": "http_archive",
    "git_override": "git_repository",
}
REGISTRATIONS = ("register_execution_platforms", "register_toolchains")
"""Each pattern that is registered is a call of one of these kinds, with the attribute `pattern`."""


class BazelDep(NamedTuple):
    name: str
    version: str
    repo_name: str | None
    """None if it only asks for a version, in case something else depends on the module."""
    max_compatibility_level: int
    """-1 if it is that of the version."""
    location: Location


class SingleVersionOverride(NamedTuple):
    version: str
    """Empty if it is selected as usual."""
    registry: str
    patches: tuple[str, ...]
    """Labels of the root module."""
    patch_cmds: tuple[str, ...]
    patch_strip: int
    location: Location


class MultipleVersionOverride(NamedTuple):
    versions: tuple[str, ...]
    registry: str
    location: Location


class Replacement(NamedTuple):
    """One argument of `override_repo` or `inject_repo`."""

    apparent: str
    """The root module's name for the repository that the extension gets."""
    must_exist: bool
    location: Location


@dataclass(eq=False)
class ExtensionUsage:
    """All that one module says to one extension. The repositories of a `use_repo_rule` count as an extension's."""

    file: str
    name: str
    location: Location
    is_rule: bool = False
    is_isolated: bool = False
    has_non_dev_use: bool = False
    tags: list[tuple[Call, bool]] = field(default_factory=list)
    """Each with whether it is a development dependency. For a rule, its calls."""
    imports: dict[str, str] = field(default_factory=dict)
    """From apparent names to the extension's own."""
    replacements: dict[str, Replacement] = field(default_factory=dict)


class _Proxy(Value):
    type_name = "module_extension_proxy"

    def __init__(self, usage: ExtensionUsage, is_dev: bool, declarations: Declarations) -> None:
        self.usage = usage
        self._is_dev = is_dev
        self._declarations = declarations

    def attribute(self, name: str) -> object:
        def tag(**attrs: object) -> None:
            call = self._declarations.add(f"{self.usage.name}.{name}", attrs, self.usage)
            self.usage.tags.append((call, self._is_dev))

        return Builtin(name, tag)


class ModuleFile:
    """Reading it loads and fetches nothing. Its labels mean something only once the module graph has taken it in."""

    def __init__(self, repository: Repository, run: RunFile, with_dev_dependencies: bool = False) -> None:
        self.repository = repository
        self.name = self.version = self.repo_name = ""
        self.compatibility_level = 0
        self.dependencies: list[BazelDep] = []
        self.usages: list[ExtensionUsage] = []
        self.declarations = Declarations(repository)
        """Its tags, the calls of its repository rules, and its REGISTRATIONS, in order."""
        self.flag_aliases: dict[str, str] = {}
        self.overrides: dict[str, Call] = {}
        """The modules that come from a folder, an archive or git. Only the root module's overrides count."""
        self.version_overrides: dict[str, SingleVersionOverride | MultipleVersionOverride] = {}
        self.ignored_names: set[str] = set()
        """The apparent names of the development dependencies that do not count."""
        self._with_dev = with_dev_dependencies
        self._run = run
        self._called_module = False
        self._included: set[str] = set()
        self._names: dict[str, Location] = {}
        if repository.is_file("MODULE.bazel"):
            self._read("MODULE.bazel")

    @property
    def is_empty(self) -> bool:
        return not (self.name or self.dependencies or self.usages or self.declarations.calls or self.ignored_names)

    def _read(self, path: str) -> None:
        if path in self._included:
            raise BuildError(f"{path} is included twice")
        self._included.add(path)
        methods = (
            *(self._module, self._bazel_dep, self._include, self._flag_alias),
            *(self._use_extension, self._use_repo, self._use_repo_rule, self._override_repo, self._inject_repo),
            *(self._single_version_override, self._multiple_version_override),
        )
        functions = [
            *(Builtin(each.__name__[1:], each, is_method=True) for each in methods),
            *map(self._source_override, _SOURCE_OVERRIDES),
            *(registration(kind, self._with_dev) for kind in REGISTRATIONS),
        ]
        self._run(self.repository, path, {each.name: each for each in functions}, self.declarations)

    def _module(
        self,
        *,
        name: str = "",
        version: str = "",
        compatibility_level: int = 0,
        repo_name: str = "",
        bazel_compatibility: Sequence[str] = (),
    ) -> None:
        if self._called_module:
            raise BuildError("module() was already called", hint="merge the two calls")
        self._called_module = True
        self.name, self.version, self.compatibility_level = name, version, compatibility_level
        self.repo_name = repo_name or name
        if self.repo_name:
            self._claim(self.repo_name)

    def _bazel_dep(
        self,
        *,
        name: str,
        version: str = "",
        max_compatibility_level: int = -1,
        repo_name: str | None = "",
        dev_dependency: bool = False,
    ) -> None:
        apparent = None if repo_name is None else repo_name or name
        _check_name(name)
        if dev_dependency and not self._with_dev:
            self.ignored_names.add(apparent or name)
            return
        if apparent:
            self._claim(apparent)
        self.dependencies.append(BazelDep(name, version, apparent, max_compatibility_level, _here()))

    def _include(self, label: str) -> None:
        file = parse_label(label, PackageId(self.repository.name, ""), {})
        if file.repo_name != self.repository.name:
            raise BuildError(f"cannot include {label}, which is not of this module", hint="start the label with //")
        self._read(file.path)

    def _flag_alias(self, *, name: str, starlark_flag: str) -> None:
        self.flag_aliases[name] = starlark_flag

    def _use_extension(
        self, extension_bzl_file: str, extension_name: str, *, dev_dependency: bool = False, isolate: bool = False
    ) -> _Proxy:
        if dev_dependency and not self._with_dev:
            return _Proxy(
                ExtensionUsage(extension_bzl_file, extension_name, _here()), True, Declarations(self.repository)
            )
        self.usages.append(usage := ExtensionUsage(extension_bzl_file, extension_name, _here()))
        usage.is_isolated = isolate
        usage.has_non_dev_use = not dev_dependency
        return _Proxy(usage, dev_dependency, self.declarations)

    def _use_repo(self, extension_proxy: _Proxy, /, *names: str, **renamed: str) -> None:
        filled = {
            apparent: name.replace("{name}", self.name).replace("{version}", self.version)
            for apparent, name in renamed.items()
        }
        for apparent, name in (*zip(names, names, strict=True), *filled.items()):
            if extension_proxy.usage not in self.usages:
                self.ignored_names.add(apparent)
            elif extension_proxy.usage.imports.get(apparent) != name:
                self._claim(apparent)
                extension_proxy.usage.imports[apparent] = _check_name(name)

    def _use_repo_rule(self, repo_rule_bzl_file: str, repo_rule_name: str) -> Builtin:
        self.usages.append(usage := ExtensionUsage(repo_rule_bzl_file, repo_rule_name, _here(), is_rule=True))

        def rule(*, name: str, dev_dependency: bool = False, **attrs: object) -> None:
            if dev_dependency and not self._with_dev:
                self.ignored_names.add(name)
                return
            self._claim(name)
            usage.imports[name] = name
            usage.tags.append((self.declarations.add(repo_rule_name, {"name": name, **attrs}, usage), dev_dependency))

        return Builtin(repo_rule_name, rule)

    def _override_repo(self, extension_proxy: _Proxy, /, *names: str, **renamed: str) -> None:
        self._replace(extension_proxy.usage, {name: name for name in names} | renamed, must_exist=True)

    def _inject_repo(self, extension_proxy: _Proxy, /, *names: str, **renamed: str) -> None:
        self._replace(extension_proxy.usage, {name: name for name in names} | renamed, must_exist=False)

    def _replace(self, usage: ExtensionUsage, names: Mapping[str, str], must_exist: bool) -> None:
        """As in Bazel, these count only where development dependencies do."""
        for name, apparent in names.items() if self._with_dev else ():
            if earlier := usage.replacements.get(name):
                raise BuildError(f"@{name} of {usage.name} is already replaced at {earlier.location}")
            usage.replacements[name] = Replacement(apparent, must_exist, _here())

    def _single_version_override(
        self,
        *,
        module_name: str,
        version: str = "",
        registry: str = "",
        patches: Sequence[str] = (),
        patch_cmds: Sequence[str] = (),
        patch_strip: int = 0,
    ) -> None:
        self._check_not_overridden(module_name)
        self.version_overrides[module_name] = SingleVersionOverride(
            version, registry, tuple(patches), tuple(patch_cmds), patch_strip, _here()
        )

    def _multiple_version_override(self, *, module_name: str, versions: Sequence[str], registry: str = "") -> None:
        self._check_not_overridden(module_name)
        if len(versions) < 2:
            raise BuildError("multiple_version_override needs two versions", hint="use single_version_override")
        self.version_overrides[module_name] = MultipleVersionOverride(tuple(versions), registry, _here())

    def _source_override(self, function: str) -> Builtin:
        def record(*, module_name: str, **attrs: object) -> None:
            self._check_not_overridden(module_name)
            if isinstance(attrs.get("urls"), str):
                attrs["urls"] = [attrs["urls"]]
            kind = _SOURCE_OVERRIDES[function]
            self.overrides[module_name] = Call(kind, {**attrs, "name": module_name}, self.repository, _here())

        return Builtin(function, record)

    def _check_not_overridden(self, name: str) -> None:
        if earlier := self.overrides.get(name) or self.version_overrides.get(name):
            raise BuildError(f"{name} is already overridden at {earlier.location}", hint="keep one of the two")

    def _claim(self, apparent: str) -> None:
        if earlier := self._names.get(_check_name(apparent)):
            raise BuildError(f"the name @{apparent} is already taken at {earlier}", hint="rename one of the two")
        self._names[apparent] = _here()


def registration(kind: str, with_dev_dependencies: bool = True) -> Builtin:
    def register(*patterns: object, dev_dependency: bool = False) -> None:
        declarations = current_thread().context
        if isinstance(declarations, Declarations) and (with_dev_dependencies or not dev_dependency):
            for pattern in patterns:
                declarations.add(kind, {"pattern": pattern})

    return Builtin(kind, register)


def _check_name(name: str) -> str:
    if not name or not all(each.isalnum() or each in "_-." for each in name):
        raise BuildError(f"'{name}' is not a repository's name", hint="use only letters, digits and - _ .")
    return name


def _here() -> Location:
    return current_thread().outermost_location()
