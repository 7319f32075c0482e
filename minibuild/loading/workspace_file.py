"""WORKSPACE: the workspace's name, and the functions that it and its macros declare repositories with."""

from __future__ import annotations

from minibuild.errors import BuildError
from minibuild.loading.calls import Declarations, declare
from minibuild.loading.labels import MAIN
from minibuild.loading.module_file import REGISTRATIONS, RunFile, registration
from minibuild.loading.repository import Repository
from minibuild.starlark import Builtin, builtin, current_thread


def _rule(kind: str) -> Builtin:
    def rule(**attrs: object) -> None:
        declare(kind, attrs)

    return Builtin(kind, rule)


@builtin
def bind(name: str, actual: object = None, **others: object) -> None:
    declarations = current_thread().context
    if not isinstance(declarations, Declarations):
        raise BuildError("bind() can only be called from a WORKSPACE file")
    declarations.bindings[name] = declarations.add("bind", {"name": name, "actual": actual})


WORKSPACE_FUNCTIONS: dict[str, object] = {
    "bind": bind,
    **{kind: _rule(kind) for kind in ("local_repository", "new_local_repository")},
    **{kind: _rule(kind) for kind in ("android_ndk_repository", "android_sdk_repository", "local_config_platform")},
    **{kind: registration(kind) for kind in REGISTRATIONS},
}
"""Macros reach these through `native`."""


class WorkspaceFile:
    def __init__(self, main: Repository) -> None:
        self.name = "__main__"
        self.declarations = Declarations(main)
        self.put_off_loads = False
        """Whether it loaded from a repository that was not fetched for the purpose, and so may declare more."""

    def read(self, path: str, run: RunFile) -> None:
        main = self.declarations.repository

        @builtin
        def workspace(name: str, managed_directories: object = None) -> None:
            self.name = name
            main.mapping.setdefault(name, MAIN)

        run(main, path, {**WORKSPACE_FUNCTIONS, "workspace": workspace}, self.declarations)
