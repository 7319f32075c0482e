"""MODULE.bazel: a module's name, its dependencies and overrides, and what it asks of extensions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from minibuild.errors import BuildError
from minibuild.loading.calls import Call, Declarations
from minibuild.loading.labels import Label
from minibuild.loading.repository import Repository
from minibuild.starlark import Builtin, Value, builtin, current_thread

RunFile = Callable[[Repository, str, Mapping[str, object], object], None]
"""Runs one of a repository's workspace files, with these globals and this context."""

_OVERRIDES = {
    "local_path_override": "local_repository",
    "archive_override": "http_archive",
    "git_override": "git_repository",
}
_WITHOUT_EFFECT = (
    "flag_alias",
    "inject_repo",
    "multiple_version_override",
    "override_repo",
    "single_version_override",
)


class Symbol(NamedTuple):
    """A repository rule or an extension, whose file is loaded only when one of its repositories is needed."""

    file: Label
    name: str


class _Extension(Value):
    type_name = "module_extension_proxy"

    def __init__(self, symbol: Symbol, declarations: Declarations | None) -> None:
        self.symbol = symbol
        self.declarations = declarations
        """None for a development dependency of another module, which counts for nothing."""

    def attribute(self, name: str) -> object:
        def tag(**attrs: object) -> None:
            if self.declarations:
                self.declarations.add(f"{self.symbol.name}.{name}", attrs, self.symbol)

        return Builtin(name, tag)


class ModuleFile:
    """There is no registry: a dependency is there if it is bundled or overridden, and else it is lacking."""

    def __init__(self, repository: Repository, run: RunFile) -> None:
        self.name = ""
        self.version = ""
        self.declarations = Declarations(repository)
        self.dependencies: set[str] = set()
        self.overrides: dict[str, Call] = {}
        self.extension_of: dict[str, Symbol] = {}
        self._repository = repository
        self._mapping = repository.mapping
        self._run = run
        self._included: set[str] = set()
        self._read("MODULE.bazel")
        repository.module = (self.name, self.version)

    @property
    def is_empty(self) -> bool:
        return not (self.name or self.dependencies or self.declarations.calls)

    def _read(self, path: str) -> None:
        if path in self._included:
            raise BuildError(f"{path} is included twice")
        self._included.add(path)
        self._run(self._repository, path, self._functions(), self.declarations)

    def _functions(self) -> dict[str, object]:
        is_root = not self._repository.name

        @builtin
        def module(*, name: str = "", version: str = "", repo_name: str = "", **others: object) -> None:
            self.name, self.version = name, version
            self._mapping[repo_name or name] = self._repository.name
            if not is_root:
                self._mapping.pop("", None)

        @builtin
        def bazel_dep(*, name: str, repo_name: str | None = "", **others: object) -> None:
            self.dependencies.add(name)
            self._mapping[repo_name or name] = name

        @builtin
        def use_extension(
            extension_bzl_file: str, extension_name: str, *, dev_dependency: bool = False, isolate: bool = False
        ) -> _Extension:
            counts = is_root or not dev_dependency
            return _Extension(
                Symbol(self._repository.label(extension_bzl_file), extension_name),
                self.declarations if counts else None,
            )

        @builtin
        def use_repo(extension: _Extension, /, *names: str, **renamed: str) -> None:
            for apparent, name in ({name: name for name in names} | renamed).items():
                self._mapping[apparent] = name
                self.extension_of[name] = extension.symbol

        @builtin
        def use_repo_rule(repo_rule_bzl_file: str, repo_rule_name: str) -> Builtin:
            symbol = Symbol(self._repository.label(repo_rule_bzl_file), repo_rule_name)

            def rule(*, dev_dependency: bool = False, **attrs: object) -> None:
                self.declarations.add_repository(repo_rule_name, attrs, symbol)

            return Builtin(repo_rule_name, rule)

        @builtin
        def include(label: str) -> None:
            self._read(self._repository.label(label).path)

        def override(function: str) -> Builtin:
            def record(*, module_name: str, **attrs: object) -> None:
                if isinstance(attrs.get("urls"), str):
                    attrs["urls"] = [attrs["urls"]]
                self.overrides[module_name] = self.declarations.add(
                    _OVERRIDES[function], {"name": module_name, **attrs}
                )

            return Builtin(function, record)

        return {
            **{
                function.name: function
                for function in (
                    module,
                    bazel_dep,
                    use_extension,
                    use_repo,
                    use_repo_rule,
                    include,
                    register_toolchains,
                    register_execution_platforms,
                )
            },
            **{name: override(name) for name in _OVERRIDES},
            **{name: Builtin(name, ignore) for name in _WITHOUT_EFFECT},
        }


def _registration(kind: str) -> Builtin:
    def register(*patterns: object, dev_dependency: bool = False) -> None:
        declarations = current_thread().context
        if isinstance(declarations, Declarations) and not (dev_dependency and declarations.repository.name):
            for pattern in patterns:
                declarations.add(kind, {"pattern": pattern})

    return Builtin(kind, register)


register_toolchains = _registration("register_toolchains")
register_execution_platforms = _registration("register_execution_platforms")


def ignore(*positional: object, **named: object) -> None:
    """Stands for a function that chooses among versions, of which minibuild has one."""
