"""Providers: what an analysed target tells the targets that depend on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from minibuild.analysis.actions import Executable, File, Invocation
from minibuild.analysis.depsets import EMPTY
from minibuild.analysis.runfiles import NO_RUNFILES, Runfiles
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.labels import Label
from minibuild.loading.targets import Target
from minibuild.starlark import Depset, Struct, Value


class Provider(Value):
    """A kind of information. Calling it makes an instance."""

    type_name = "Provider"

    def __init__(self, name: str, known_fields: tuple[str, ...] | None, defaults: Mapping[str, object] = {}) -> None:
        self.name = name
        self.known_fields = known_fields
        self._defaults = defaults

    def __repr__(self) -> str:
        return f"<provider {self.name}>"

    def __call__(self, /, **values: object) -> Info:
        if self.known_fields is not None:
            for name in values:
                if name not in self.known_fields:
                    raise BuildError(f"{self.name} has no field '{name}'", hint=did_you_mean(name, self.known_fields))
        return Info(self, {**self._defaults, **values})


class Info(Struct):
    __slots__ = ("provider",)

    def __init__(self, provider: Provider, values: dict[str, object]) -> None:
        super().__init__(values)
        self.provider = provider

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Info) and self.provider is other.provider and super().__eq__(other)

    __hash__ = Struct.__hash__

    def get(self, name: str) -> Any:
        return self.values[name]


def _builtin_provider(name: str, **defaults: object) -> Provider:
    return Provider(name, tuple(defaults), defaults)


DefaultInfo = _builtin_provider(
    "DefaultInfo", files=None, runfiles=None, default_runfiles=None, data_runfiles=None, executable=None
)
PyInfo = _builtin_provider(
    "PyInfo",
    transitive_sources=EMPTY,
    imports=EMPTY,
    uses_shared_libraries=False,
    has_py2_only_sources=False,
    has_py3_only_sources=False,
)
RunEnvironmentInfo = _builtin_provider("RunEnvironmentInfo", environment={}, inherited_environment=())
OutputGroupInfo = Provider("OutputGroupInfo", None)
ConditionInfo = _builtin_provider("ConditionInfo", holds=False, requirements=frozenset())
"""What `select` needs of a condition: whether it holds, and what it asks for, to tell the most specific one."""


@dataclass(eq=False, slots=True)
class AnalysedTarget(Value):
    """A target in the command's configuration. DefaultInfo, which every target has, is held unpacked."""

    type_name = "Target"
    fields = ("files", "label")

    target: Target
    files: Depset[File] = EMPTY
    runfiles: Runfiles = NO_RUNFILES
    program: Executable | None = None
    providers: dict[Provider, Info] = field(default_factory=dict)
    outputs: Mapping[Label, File] | None = None
    """The files that have labels of their own."""
    invocation: Invocation | None = None
    shard_count: int = 0

    @property
    def label(self) -> Label:
        return self.target.label

    def __repr__(self) -> str:
        return f"<target {self.label}>"
