"""What MODULE.bazel and WORKSPACE files declare: calls of repository rules, and the tags of module extensions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from minibuild.errors import BuildError, Location
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque, require_known
from minibuild.loading.overrides import Fetching
from minibuild.loading.repository import Repository
from minibuild.starlark import Builtin, current_thread, type_name


class Call(NamedTuple):
    kind: str
    """The rule's name, or for a tag the extension's and its own, such as "pip.parse"."""
    attrs: dict[str, object]
    repository: Repository
    """Whose file made the call."""
    location: Location
    rule: object | None = None
    """The value that was called, unless it is one of minibuild's own kinds."""

    def label(self, value: object) -> Label:
        if isinstance(value, Label):
            return value
        require_known(value)
        if not isinstance(value, str):
            raise BuildError(f"{self.kind} expected a label, but got a value of type {type_name(value)}", self.location)
        try:
            return self.repository.label(value)
        except BuildError as error:
            error.location = self.location
            raise


class Host(NamedTuple):
    """What the making of a repository may use."""

    folder: str
    workspace: str
    environ: Mapping[str, str]
    downloads: bool
    path_of: Callable[[Label], str]
    read: Callable[[str], bytes]
    inform: Callable[[str], None]
    fetching: Fetching = Fetching()


class Unreachable(BuildError):
    """A download or a fetched rule's program failed, or is switched off."""

    advice = "run again when it can be fetched, or supply it under [repositories] in minibuild.toml"


class Declarations:
    """The context of Starlark code that may declare repositories. Nothing is fetched until it is needed."""

    def __init__(self, repository: Repository, location: Location | None = None) -> None:
        self.repository = repository
        self.calls: list[Call] = []
        self.repositories: dict[str, Call] = {}
        self.bindings: dict[str, Call] = {}
        """The targets of //external."""
        self.complete = True
        """False once an opaque function was called, since it could have declared any repository."""
        self._location = location

    def add(self, kind: str, attrs: Mapping[str, object], rule: object | None = None) -> Call:
        location = self._location or current_thread().outermost_location()
        call = Call(kind, dict(attrs), self.repository, location, rule)
        self.calls.append(call)
        return call

    def add_repository(self, kind: str, attrs: Mapping[str, object], rule: object | None = None) -> None:
        call, name = self.add(kind, attrs, rule), attrs.get("name")
        if not isinstance(name, str):
            raise BuildError(f"{kind} needs a name, which is a string")
        self.repositories[name] = call

    def declare_opaque(self, function: Opaque, name: str | None, arguments: Mapping[str, object]) -> None:
        self.complete = False
        self.add("register_toolchains", {"pattern": function, "is_guess": True})  # It may register any.
        if name:
            self.add_repository(function.description, {"name": name}, function)


def declare(kind: str, attrs: Mapping[str, object], rule: object | None = None) -> None:
    context = current_thread().context
    if not isinstance(context, Declarations):
        raise BuildError(f"{kind}() can only be called from a WORKSPACE file or a module extension")
    context.add_repository(kind, attrs, rule)


def _declare_bundled(kind: str, /, **attrs: object) -> None:
    """How the bundled .bzl files define the repository rules that minibuild carries out itself."""
    declare(kind, attrs)


declare_builtin = Builtin("declare", _declare_bundled)
