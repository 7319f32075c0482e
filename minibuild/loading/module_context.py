"""`module_ctx`: what a module extension can do, besides all that a repository rule can."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from minibuild.cache.digest import hash_value
from minibuild.errors import BuildError
from minibuild.loading.calls import Host
from minibuild.loading.fetching.context import ExternalContext
from minibuild.loading.fetching.inputs import RuleInputs
from minibuild.loading.fetching.repository_cache import RepositoryCache
from minibuild.loading.module_graph import Extension
from minibuild.loading.repository import Repository
from minibuild.starlark import Struct, freeze, method

_LOCK = "MODULE.bazel.lock"


class Users(NamedTuple):
    """The modules that use an extension."""

    modules: list[Struct]
    dev_tags: list[object]
    root_has_non_dev_use: bool


class ModuleContext(ExternalContext):
    type_name = "module_ctx"
    fields = ("facts", "is_isolated", "modules", "os", "root_module_has_non_dev_dependency")

    def __init__(self, extension: Extension, users: Users, main: Repository, folder: str, inputs: RuleInputs) -> None:
        super().__init__(extension.name, folder, inputs)
        self.is_isolated = extension.is_isolated
        self.modules = freeze(users.modules)
        self.root_module_has_non_dev_dependency = users.root_has_non_dev_use
        self._dev_tags = users.dev_tags
        self._file = extension.file
        self._main = main

    @property
    def facts(self) -> object:
        """Those that Bazel has locked. minibuild never writes that file."""
        if not self._main.is_file(_LOCK):
            return freeze({})
        file = self._file
        key = f"{file.repo_name and '@@'}{file.repo_name}//{file.package}:{file.name}%{self.name}"
        try:
            return freeze(dict(json.loads(self._main.read(_LOCK)).get("facts", {}).get(key, {})))
        except (ValueError, TypeError, AttributeError):
            raise BuildError(f"{_LOCK} is not Bazel's lock file", hint="restore or delete it") from None

    @method
    def is_dev_dependency(self, tag: Struct) -> bool:
        return any(tag is each for each in self._dev_tags)

    @method
    def extension_metadata(
        self,
        *,
        root_module_direct_deps: str | Sequence[str] | None = None,
        root_module_direct_dev_deps: str | Sequence[str] | None = None,
        reproducible: bool = False,
        facts: Mapping[str, object] | None = None,
    ) -> Struct:
        """All of it is for `bazel mod tidy` and the lock file."""
        return Struct({})


def run_in_context(
    extension: Extension, users: Users, main: Repository, host: Host, run: Callable[[ModuleContext], object]
) -> None:
    """What it writes is kept, since the repositories that it declares may read that."""
    author, cache = hash_value((host.workspace, "extension", extension.prefix)), RepositoryCache(host.folder)
    inputs = RuleInputs(host, main.sources)

    def fill(folder: str) -> None:
        run(ModuleContext(extension, users, main, folder, inputs))

    with cache.lock(author):
        cache.by_content(author, fill)
    main.sources.incomplete |= inputs.escapes_build_state
