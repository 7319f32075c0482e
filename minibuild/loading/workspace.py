"""The workspace: where its root is, what it is called, and which repositories it can name."""

from __future__ import annotations

import os

from minibuild import bundled
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.labels import MAIN
from minibuild.loading.programs import Programs
from minibuild.loading.repository import Repository
from minibuild.loading.root import WORKSPACE_FILES
from minibuild.loading.sources import Sources
from minibuild.starlark import Dialect, Thread, Value, execute


class Workspace:
    def __init__(self, root: str, sources: Sources, programs: Programs) -> None:
        self.sources = sources
        self._mapping: dict[str, str] = {}
        self.main = Repository(MAIN, root, sources, self._mapping)
        self._repositories = {MAIN: self.main}
        self.name = "_main"
        """The folder of the main repository in runfiles trees."""
        for file in ("MODULE.bazel", *WORKSPACE_FILES):
            if self.main.is_file(file):
                declared = _declared_name(self.main, file, programs)
                self._mapping[declared] = MAIN
                if file in WORKSPACE_FILES:
                    self.name = declared or "__main__"
                break

    def repository(self, name: str) -> Repository:
        if name not in self._repositories:
            known = os.listdir(bundled.RULES)
            if name not in known:
                raise BuildError(f"there is no repository @{name}", hint=did_you_mean(name, known))
            self._repositories[name] = Repository(name, f"{bundled.RULES}/{name}", self.sources, {})
        return self._repositories[name]


class _Unread(Value):
    """Stands for each function and symbol of a workspace file, of which only the workspace's name is read."""

    type_name = "function"

    def __init__(self, name: str, names: list[str]) -> None:
        self._name = name
        self._names = names

    def __call__(self, /, *positional: object, **named: object) -> _Unread:
        if self._name in ("module", "workspace"):
            self._names.append(str(named.get("name", "")))
        return _Unread("", self._names)

    def attribute(self, name: str) -> object:
        return _Unread("", self._names)


def _declared_name(repository: Repository, file: str, programs: Programs) -> str:
    names: list[str] = []

    class Symbols(dict[str, object]):
        def __missing__(self, name: str) -> object:
            return _Unread(name, names)

    functions = ("module", "workspace", "bazel_dep", "register_toolchains", "use_extension", "use_repo")
    program = programs.get(repository, file, Dialect.WORKSPACE)
    execute(program, {name: _Unread(name, names) for name in functions}, Thread(), lambda _: Symbols())
    return names[0] if names else ""
