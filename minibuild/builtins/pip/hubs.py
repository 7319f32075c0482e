"""The hubs that a workspace declares, each read from its locks when something first names it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from minibuild.actions.installations import Additions, Hub, Requirement
from minibuild.builtins.pip.annotations import additions_of, annotations_in, edits_of, patched_names
from minibuild.builtins.pip.attributes import attribute
from minibuild.builtins.pip.lock_reader import LockReader
from minibuild.builtins.pip.versions import default_version
from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading.calls import Call
from minibuild.loading.loader import Loader
from minibuild.python.locks import Lock, Pin, normalise, parse_pin

DEP_GROUP_FLAG = "@aspect_rules_py//uv/private/constraints/dep_group:dep_group"
VENV_FLAG = "@rules_python//python/config_settings:venv"
_UNIFIED = "pypi"
_LOCKED = ("pip.parse", "pip_parse")
_PROTOC = "minibuild_protoc"
_PROTOC_LOCATION = Location("@com_google_protobuf//:protoc")
_OLDEST_RUNTIME = (3, 20)
_COMPILER_BELOW = {
    (5, 26): "1.63",
    (5, 27, 2): "1.66",
    (5, 28, 1): "1.68",
    (5, 29): "1.69",
    (6,): "1.72",
    (6, 31): "1.73",
}
"""For runtimes below each version, the first grpcio-tools whose code is too new. Their metadata admits them anyway."""


class Switch(NamedTuple):
    """A repository that stands for one of several hubs, as a flag chooses."""

    name: str
    flag: str
    hubs: Mapping[str, Hub]
    """By the flag's value."""
    default: str | None
    """The value that stands for all others. Without one, a distribution that the chosen hub lacks is incompatible."""


class Hubs:
    def __init__(self, loader: Loader) -> None:
        self._workspace = loader.workspace
        self._environ = loader.workspace.environ
        self._memos = loader.memos
        self._warn = loader.messages.warn
        self._reader = LockReader(loader.workspace, loader.memos)
        self._known: dict[str, Hub] = {}

    @cached_property
    def in_root(self) -> bool:
        """Whether the workspace itself declares a hub."""
        return any(call.repository is self._workspace.main for call in self._workspace.calls("uv.project", *_LOCKED))

    @cached_property
    def default_version(self) -> str | None:
        return default_version(self._workspace, self._environ)

    @cached_property
    def protobuf(self) -> Requirement:
        """The workspace's own, if a hub of it has one."""
        return self.pinning("protobuf") or Requirement(self.own_hub(_PROTOC, "grpcio-tools"), "protobuf")

    def pinning(self, name: str, preferred: Sequence[Hub] = ()) -> Requirement | None:
        """Finds a distribution in one of these hubs, or else in one that the workspace declares."""
        hubs = (hub for hub in (*preferred, *self._in_root) if hub.resolved)
        return next((Requirement(hub, name) for hub in hubs if all(name in lock.pins for lock in hub.locks)), None)

    @cached_property
    def _in_root(self) -> list[Hub]:
        hubs: list[Hub | None] = []
        for call in self._workspace.calls("uv.project", *_LOCKED):
            if call.repository is self._workspace.main:
                with suppress(BuildError):  # A broken lock stops only those who name its hub.
                    switch = self.find_switch(_hub_name(call)) if call.kind == "uv.project" else None
                    hubs += switch.hubs.values() if switch else [self.find(_hub_name(call))]
        return list(filter(None, hubs))

    @cached_property
    def protoc(self) -> Requirement:
        """Generated code refuses an older runtime, so this is the newest compiler that goes with that one."""
        hub = self.protobuf.hub
        if hub.resolved:
            oldest = min((pin for lock in hub.locks for pin in lock.pins["protobuf"]), key=_release)
            release = _release(oldest)
            bound = next((bound for below, bound in _COMPILER_BELOW.items() if _OLDEST_RUNTIME <= release < below), "")
            wanted = [f"grpcio-tools<{bound}"] if bound else ["grpcio-tools", oldest.requirement]
            hub = self.own_hub(_PROTOC, *wanted)
        return Requirement(hub, "grpcio_tools")

    def own_hub(self, name: str, *requirements: str, location: Location = _PROTOC_LOCATION) -> Hub:
        """Makes a hub of what a bundled rule set needs."""
        lock = Lock(options=[("only-binary", ":all:")])  # Building protoc from source takes many silent minutes.
        pins = (parse_pin(each, location, self._memos) for each in requirements)
        lock.pins = {pin.name: [pin] for pin in pins}
        hub = self._known[name] = Hub(name, (lock,), resolved=False)
        return hub

    def find(self, name: str) -> Hub | None:
        if name not in self._known:
            calls = [call for call in self._workspace.calls("distribution", *_LOCKED) if _hub_name(call) == name]
            if not (calls := calls or self._group_calls(name)):
                return None
            self._known[name] = self._read(name, calls)
        return self._known[name]

    def find_switch(self, name: str) -> Switch | None:
        if projects := self._projects(name):
            for call in self._workspace.calls("uv.override_package"):
                self._warn(
                    call.location,
                    f"uv.override_package is not applied: {call.attrs.get('name')} is installed as locked",
                )
            groups = (group for call in projects for group in self._reader.groups(call))
            return Switch(
                name, DEP_GROUP_FLAG, {group: hub for group in groups if (hub := self.find(f"{name}.{group}"))}, None
            )
        extension = self._workspace.extension_of(name)
        calls = self._workspace.calls("pip.parse") if name == _UNIFIED and extension and extension.name == "pip" else []
        if not calls:
            return None
        hubs = {each: hub for each in sorted(map(_hub_name, calls)) if (hub := self.find(each))}
        default = min(hubs)
        for call in self._reader.defaults("default_hub"):
            if (default := attribute(call, "default_hub", "")) not in hubs:
                raise BuildError(f"there is no hub '{default}'", call.location, did_you_mean(default, hubs))
        return Switch(name, VENV_FLAG, hubs, default)

    def find_spoke(self, repository: str) -> Requirement | None:
        """Finds what a name like `pypi_six` stands for."""
        for call in self._workspace.calls(*_LOCKED):
            for prefix in (f"{_hub_name(call)}_", attribute(call, "repo_prefix", "")):
                if prefix and repository.startswith(prefix) and (hub := self.find(_hub_name(call))):
                    name = repository.removeprefix(prefix)
                    if any(name in lock.pins for lock in hub.locks):
                        return Requirement(hub, name)
        return None

    def behind(self, root: str) -> Requirement | None:
        """Undoes `import_root`. Returns None for an ordinary root."""
        if not root.endswith("/site-packages"):
            return None
        repository, _, name = root.removesuffix("/site-packages").partition("/")
        return Requirement(self._known[repository], name) if repository in self._known else None

    def _projects(self, hub: str) -> list[Call]:
        return [call for call in self._workspace.calls("uv.project") if _hub_name(call) == hub]

    def _group_calls(self, name: str) -> list[Call]:
        """Each dependency group of a `uv.project` is a hub of its own, named like `pypi.dev`."""
        return [
            call._replace(attrs=call.attrs | {"dep_group": group})
            for call in self._workspace.calls("uv.project")
            if name.startswith(prefix := f"{_hub_name(call)}.")
            if (group := name.removeprefix(prefix)) in self._reader.groups(call)
        ][:1]

    def _read(self, name: str, calls: list[Call]) -> Hub:
        first = calls[0]
        if first.kind == "distribution":
            lock, pin = Lock(), parse_pin(attribute(first, "requirement", ""), first.location, self._memos)
            lock.pins[pin.name] = [pin]
            return Hub(name, (lock,), resolved=False)
        if other := next((call for call in calls if call.repository is not first.repository), None):
            problem = f"this hub is not used, since {first.location} declares one named '{name}' too"
            self._warn(other.location, f"{problem}\n  rename one of the two, or pass isolate = True to use_extension")
        calls = [call for call in calls if call.repository is first.repository]
        locks = tuple(map(self._reader.read, calls))
        additions: dict[str, Additions] = {}
        for call, lock in zip(calls, locks, strict=True):
            lock.pins |= {
                normalise(key): [parse_pin(text, place, self._memos)] for key, text, place in self._workspace.pins(name)
            }
            annotations = annotations_in(call, self._workspace)
            for edited in sorted(lock.pins.keys() & {*annotations, *patched_names(self._workspace)}):
                lock.edits[edited] = edits_of(edited, annotations.get(edited), self._workspace)
                if edited in annotations and edited not in additions:
                    additions[edited] = additions_of(annotations[edited], self._workspace)
        aliases = {
            (normalise(str(distribution)), str(target))
            for call in calls
            for distribution, targets in attribute(call, "extra_hub_aliases", {}).items()
            if isinstance(targets, list | tuple)
            for target in targets
        }
        return Hub(name, locks, additions=additions, aliases=tuple(sorted(aliases)))


def hubs_of(loader: Loader) -> Hubs:
    return loader.shared(Hubs)


def import_root(requirement: Requirement) -> str:
    """A distribution travels in `PyInfo.imports`, as in Bazel, so every rule that forwards those forwards it."""
    return f"{requirement.hub.name}/{requirement.name}/site-packages"


def _release(pin: Pin) -> tuple[int, ...]:
    """Is empty if the pin names no version."""
    found = re.search(r"(?:==|protobuf-)(\d+(?:\.\d+)*)", pin.requirement)
    return tuple(map(int, found[1].split("."))) if found else ()


def _hub_name(call: Call) -> str:
    return attribute(call, "hub_name" if call.kind in ("pip.parse", "uv.project") else "name", "")
