"""`module_ctx`: what a module extension can do, besides all that a repository rule can."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from minibuild.cache.digest import Digest, hash_value
from minibuild.errors import BuildError
from minibuild.loading.calls import Declarations, Host
from minibuild.loading.fetching.context import ExternalContext
from minibuild.loading.fetching.inputs import RuleInputs
from minibuild.loading.fetching.keeping import kept_or_made
from minibuild.loading.fetching.kept_calls import can_restore, encode_calls, restore_calls
from minibuild.loading.fetching.rule import RepositoryRule
from minibuild.loading.fetching.tree import ConfinedFolder
from minibuild.loading.module_graph import Extension
from minibuild.loading.repository import Repository
from minibuild.starlark import Struct, freeze, method, to_repr

_LOCK = "MODULE.bazel.lock"
_DECLARED = ".minibuild-declared"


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
        self._inputs.watch(self._main.absolute(_LOCK))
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


class ExtensionCode(NamedTuple):
    """An extension's implementation."""

    run: Callable[[ModuleContext], object]
    digest: Digest
    variables: Sequence[str]
    rules: Sequence[RepositoryRule]
    """All that it could call."""


def run_in_context(
    extension: Extension, users: Users, main: Repository, host: Host, code: ExtensionCode, declarations: Declarations
) -> None:
    """Fills `declarations`. They are kept only if programs had to run, since Starlark alone is as quick as a record.

    What it writes is always kept, since the repositories that it declares may read that.
    """
    if host.fetching.only_configure:
        host = host._replace(fetching=host.fetching._replace(force=False))
    rules = {rule.identity: rule for rule in code.rules}
    by_class: list[Any] = [module.values["tags"] for module in users.modules]
    tags = [tag for classes in by_class for each in classes.values.values() for tag in each]
    for_development = [any(tag is each for each in users.dev_tags) for tag in tags]
    key = (code.digest, to_repr(users.modules), for_development, users.root_has_non_dev_use, [*main.mapping.items()])

    def fill(folder: str, inputs: RuleInputs) -> object:
        for variable in code.variables:
            inputs.variable(variable)
        code.run(ModuleContext(extension, users, main, folder, inputs))
        if not inputs.ran_programs:
            return None
        # The folder is named after its content, and by that name other build states learn of new declarations.
        ConfinedFolder(folder).write(_DECLARED, hash_value([each.attrs for each in declarations.calls]).encode())
        return encode_calls(declarations)

    author = hash_value((host.workspace, "extension", extension.prefix))
    made = kept_or_made(author, key, host, main.sources, fill, lambda rows: can_restore(rows, rules))
    if made.value and not declarations.calls:
        restore_calls(made.value, rules, declarations)
    main.sources.incomplete |= made.inputs.escapes_build_state
