"""How definitions name toolchain types and exec groups, and `ctx.toolchains` and `ctx.exec_groups`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import Info, ToolchainInfo, ToolchainTypeInfo
from minibuild.analysis.toolchains import ExecGroup, ToolchainRequirement, Toolchains
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.attributes import Resolve
from minibuild.loading.calls import Unreachable
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque, opaque_in
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Struct, Value, type_name

ToolchainTypes = Sequence[str | Label | ToolchainRequirement | Opaque] | Opaque
Constraints = Sequence[str | Label | Opaque] | Opaque


def exec_group_of(toolchains: ToolchainTypes, constraints: Constraints, resolve: Resolve) -> ExecGroup:
    """An opaque type is left out, since only an opaque value can ask for its toolchain."""

    def label(value: object) -> Label:
        return value if isinstance(value, Label) else resolve(str(value))

    required: dict[Label, bool] = {}
    for each in () if isinstance(toolchains, Opaque) else toolchains:
        if opaque_in(each) is None:
            each = each if isinstance(each, ToolchainRequirement) else ToolchainRequirement(label(each))
            required[each.toolchain_type] = each.mandatory or required.get(each.toolchain_type, False)
    types = tuple(ToolchainRequirement(*pair) for pair in required.items())
    known = [] if isinstance(constraints, Opaque) else [each for each in constraints if opaque_in(each) is None]
    is_partial = opaque_in(toolchains) is not None
    return ExecGroup(types, tuple(map(label, known)), is_partial, opaque_in(constraints))


class ToolchainContext(Value):
    """A toolchain that minibuild cannot build is opaque, so a rule that never uses it still works."""

    type_name = "ToolchainContext"

    def __init__(self, context: RuleContext, group: ExecGroup) -> None:
        self._context = context
        self._group = group

    def __contains__(self, key: object) -> bool:
        return self._requirement(key) is not None

    def __getitem__(self, key: object) -> object:
        if (unknown := opaque_in(key)) is not None:
            return unknown
        requirement = self._requirement(key)
        if requirement is None and self._group.is_partial:
            return Opaque(f"the toolchain of {key}")
        if requirement is None:
            hint = f'add "{key}" to the toolchains of its definition'
            raise BuildError(f"the toolchain type {key} was not asked for", hint=hint)
        described = f"the toolchain of {requirement.toolchain_type}"
        try:
            found = self._context.toolchain(requirement, self._group)
        except Unsupported as unsupported:
            return Opaque(described, None, unsupported.message, unsupported.advice)
        except Unreachable as error:
            loader = self._context.environment.loader
            loader.workspace.sources.incomplete = True
            lines = [error.message, *(error.hint or "").splitlines(), f"{described} is opaque"]
            loader.messages.warn(error.location, "\n  ".join(lines))
            return Opaque(described, None, f"{described} could not be fetched", error.advice)
        return None if found is None else found.providers[ToolchainInfo]

    def _requirement(self, key: object) -> ToolchainRequirement | None:
        environment = self._context.environment
        if isinstance(key, Info) and key.provider is ToolchainTypeInfo:
            key = key.get("type_label")
        elif isinstance(key, ToolchainRequirement):
            key = key.toolchain_type
        elif isinstance(key, str):
            key = environment.loader.label_in_caller(key)
        if not isinstance(key, Label):
            raise BuildError(f"toolchains are indexed by a label, not by a value of type {type_name(key)}")
        if exact := next((each for each in self._group.toolchains if each.toolchain_type is key), None):
            return exact
        wanted = self._actual(key)
        return next((each for each in self._group.toolchains if self._actual(each.toolchain_type) is wanted), None)

    def _actual(self, label: Label) -> Label:
        try:
            return self._context.environment.shared(Toolchains).type_of(label).label
        except BuildError:
            return label


class ExecGroups(Value):
    type_name = "ExecGroupCollection"

    def __init__(self, context: RuleContext, groups: Mapping[str, ExecGroup]) -> None:
        self._context = context
        self._groups = groups

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(name) and name in self._groups

    def __getitem__(self, name: object) -> Struct:
        return Struct({"toolchains": ToolchainContext(self._context, self._groups[self.checked(name)])})

    def checked(self, name: object) -> str:
        if name not in self:
            hint = did_you_mean(str(name), self._groups) or "add it to the exec_groups of the definition"
            raise BuildError(f"there is no exec group '{name}'", hint=hint)
        return str(name)
