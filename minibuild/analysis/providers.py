"""Providers: what an analysed target tells the targets that depend on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from minibuild.actions.artifacts import NO_RUNFILES, Executable, File, HostTools, Invocation, Runfiles, merge_runfiles
from minibuild.actions.depsets import EMPTY, union
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque, require_known
from minibuild.loading.targets import Target
from minibuild.starlark import Builtin, Depset, Struct, Value, type_name

Element = TypeVar("Element")


class Provider(Value):
    """A kind of information. Calling it makes an instance."""

    type_name = "Provider"

    def __init__(
        self, name: str, known_fields: tuple[str, ...] | None, init: Callable[..., object] | None = None
    ) -> None:
        """`init` takes the arguments of a call, and returns the fields of the instance."""
        self.name = name
        self.known_fields = known_fields
        self._init = init

    def export(self, name: str) -> None:
        self.name = self.name or name

    def __repr__(self) -> str:
        return f"<provider {self.name}>"

    def __call__(self, /, *positional: object, **named: object) -> Info:
        if positional and not self._init:
            raise BuildError(f"{self.name}() takes only named arguments")
        values = self._init(*positional, **named) if self._init else named
        if not isinstance(values, dict) or not all(isinstance(name, str) for name in values):
            raise BuildError(f"the init of {self.name} must return a dictionary from the names of fields to values")
        return self.instance(dict(values))

    def instance(self, values: dict[str, object]) -> Info:
        if self.known_fields is not None:
            for name in values:
                if name not in self.known_fields:
                    raise BuildError(f"{self.name} has no field '{name}'", hint=did_you_mean(name, self.known_fields))
        return (_OutputGroups if self is OutputGroupInfo else Info)(self, values)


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


class _OutputGroups(Info):
    """Its groups can also be indexed and listed."""

    __slots__ = ()

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self.values

    def __getitem__(self, name: object) -> object:
        return self.values[str(name)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)


def checked_depset(value: object, element: type[Element], what: str) -> Depset[Element]:
    """Takes a list or a depset from Starlark, where anything could be in it."""
    samples = ([value.sample] if value else []) if isinstance(value, Depset) else value
    require_known(samples)
    if not isinstance(samples, list | tuple) or not all(isinstance(sample, element) for sample in samples):
        raise BuildError(f"{what} must be a depset of {getattr(element, 'type_name', 'string')} values")
    return value if isinstance(value, Depset) else union(samples, ())


def _built_in(init: Callable[..., Mapping[str, object]]) -> Provider:
    """Makes a provider whose fields are checked as they come in, since the built-in rules rely on their types."""
    return Provider(init.__name__, None, Builtin(init.__name__, init))


@_built_in
def DefaultInfo(
    *,
    files: Depset[object] | None = None,
    runfiles: Runfiles | None = None,
    default_runfiles: Runfiles | None = None,
    data_runfiles: Runfiles | None = None,
    executable: File | None = None,
) -> dict[str, object]:
    return {
        "files": None if files is None else checked_depset(files, File, "files"),
        "runfiles": runfiles,
        "default_runfiles": default_runfiles or runfiles,
        "data_runfiles": data_runfiles,
        "executable": executable,
    }


PY_FILE_FIELDS = ("transitive_original_sources", "transitive_pyi_files")
"""Those that the built-in rules pass on. Each is opaque if a part of it cannot be built."""
_PY_DEFAULTS = {
    **dict.fromkeys(("has_py2_only_sources", "has_py3_only_sources", "uses_shared_libraries"), False),
    **{
        f"{reach}_{kind}": EMPTY
        for reach in ("direct", "transitive")
        for kind in ("original_sources", "pyc_files", "pyi_files")
    },
    **dict.fromkeys(("transitive_implicit_pyc_files", "transitive_implicit_pyc_source_files", "venv_symlinks"), EMPTY),
}


@_built_in
def PyInfo(*, transitive_sources: object = EMPTY, imports: object = EMPTY, **others: object) -> dict[str, object]:
    for name in others.keys() - _PY_DEFAULTS.keys():
        raise BuildError(f"PyInfo has no field '{name}'", hint=did_you_mean(name, ["imports", *_PY_DEFAULTS]))
    for name in others.keys() & PY_FILE_FIELDS:
        if not isinstance(others[name], Opaque):
            others[name] = checked_depset(others[name], File, name)
    sources = checked_depset(transitive_sources, File, "transitive_sources")
    return {**_PY_DEFAULTS, **others, "transitive_sources": sources, "imports": checked_depset(imports, str, "imports")}


@_built_in
def RunEnvironmentInfo(
    environment: Mapping[str, str] = {}, inherited_environment: Sequence[str] = ()
) -> dict[str, object]:
    require_known(environment)
    return {"environment": dict(environment), "inherited_environment": list(inherited_environment)}


@_built_in
def OutputGroupInfo(**groups: object) -> dict[str, object]:
    # A rule may hand on a group that cannot be built. Only whoever asks for that group is stopped.
    unknown = {name: files for name, files in groups.items() if isinstance(files, Opaque) and name != "_validation"}
    known = (name for name in groups if name not in unknown)
    return {**{name: checked_depset(groups[name], File, f"the output group '{name}'") for name in known}, **unknown}


@_built_in
def TemplateVariableInfo(vars: Mapping[str, str]) -> dict[str, object]:
    return {"variables": dict(vars)}


@_built_in
def ExecutionInfo(requirements: Mapping[str, str] = {}, exec_group: str = "test") -> dict[str, object]:
    return {"requirements": dict(requirements), "exec_group": exec_group}


@_built_in
def FeatureFlagInfo(*, value: str) -> dict[str, object]:
    return {"value": value}


ToolchainInfo = Provider("ToolchainInfo", None)
ToolchainTypeInfo = Provider("ToolchainTypeInfo", ("type_label",))
ConstraintSettingInfo = Provider("ConstraintSettingInfo", ("label",))
ConstraintValueInfo = Provider("ConstraintValueInfo", ("label", "constraint"))
ConditionInfo = Provider("ConditionInfo", ("holds", "requirements"))
"""What `select` needs of a condition: whether it holds, and what it asks for, to tell the most specific one."""


@dataclass(eq=False, slots=True)
class AnalysedTarget(Value):
    """A target in one configuration. DefaultInfo, which every target has, is held unpacked."""

    type_name = "Target"
    fields = ("data_runfiles", "default_runfiles", "files", "files_to_run", "label")

    target: Target
    files: Depset[File] = EMPTY
    runfiles: Runfiles = NO_RUNFILES
    program: Executable | None = None
    providers: dict[Provider, Info] = field(default_factory=dict)
    outputs: Mapping[Label, File] | None = None
    """The files that have labels of their own."""
    invocation: Invocation | None = None
    shard_count: int = 0
    exec_properties: Mapping[str, str] = field(default_factory=dict)
    validations: Depset[File] = EMPTY
    """The `_validation` outputs of it and of all beneath it, which are built whenever it is."""
    host_tools: HostTools | None = None
    """The programs of this machine that it stands for. They count in the keys of its users' actions."""
    context: Any = None
    """The `RuleContext` that made it, if it is a rule."""
    maker: AnalysedTarget | None = None
    """The rule, if this is one of its output files."""
    with_aspects: dict[Any, Any] = field(default_factory=dict)
    """What aspects have made of it."""

    @property
    def label(self) -> Label:
        return self.target.label

    @property
    def default_runfiles(self) -> Runfiles:
        return self.runfiles

    @property
    def data_runfiles(self) -> Runfiles:
        return merge_runfiles((), [self.runfiles], [self.files])

    @property
    def files_to_run(self) -> Executable | Struct:
        if self.program:
            return self.program
        if len(self.files.direct) <= 1 and len(files := self.files.to_list()) == 1:
            return Executable(files[0], self.runfiles)
        return Struct(dict.fromkeys(Executable.fields))

    def __contains__(self, provider: object) -> bool:
        return provider is DefaultInfo or (isinstance(provider, Provider) and provider in self.providers)

    def __getitem__(self, provider: object) -> Info | Opaque:
        if isinstance(provider, Opaque):
            return provider
        if not isinstance(provider, Provider):
            raise BuildError(f"a target is indexed by a provider, not by a value of type {type_name(provider)}")
        if provider is DefaultInfo:
            return _Defaults(self)
        if provider not in self.providers:
            raise BuildError(f"{self.label} is a {self.target.kind}, which does not provide {provider.name}")
        return self.providers[provider]

    def __repr__(self) -> str:
        return f"<target {self.label}>"


class _Defaults(Info):
    """The DefaultInfo of an analysed target. A rule may return it as its own, which forwards all but the program."""

    __slots__ = ("_target",)

    def __init__(self, target: AnalysedTarget) -> None:
        super().__init__(
            DefaultInfo, {**DefaultInfo().values, "files": target.files, "default_runfiles": target.runfiles}
        )
        self._target = target

    def attribute(self, name: str) -> object:
        return getattr(self._target, name) if name in ("data_runfiles", "files_to_run") else super().attribute(name)
