"""`rule`, `aspect`, `macro`, `subrule` and `transition`: their parameters, and what each makes of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from minibuild.analysis.starlark_rules.aspects import Aspect
from minibuild.analysis.starlark_rules.attrs import checked_attributes, implicit_attributes, provider_groups
from minibuild.analysis.starlark_rules.macros import Macro, inherited_attributes
from minibuild.analysis.starlark_rules.rules import StarlarkRule, Subrule
from minibuild.analysis.starlark_rules.toolchains import Constraints, ToolchainTypes, exec_group_of
from minibuild.analysis.starlark_rules.transitions import StarlarkTransition, checked_transition
from minibuild.analysis.toolchains import ExecGroup
from minibuild.errors import BuildError
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.loader import Loader
from minibuild.loading.opaque import Opaque, opaque_in
from minibuild.loading.rule_class import COMMON, BuildSetting, RuleClass
from minibuild.starlark import Function, Value, current_thread, method

Attrs = Mapping[str, object] | Opaque | None
ExecGroupsByName = Mapping[str, ExecGroup | Opaque] | Opaque | None


class Definitions(Value):
    """Each method is a global. A definition that rests on something opaque is itself opaque."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    @method
    def rule(
        self,
        implementation: Function | Opaque,
        *,
        test: bool = False,
        attrs: Attrs = None,
        outputs: Mapping[str, str] | Function | None = None,
        executable: bool = False,
        provides: Sequence[object] | Opaque = (),
        build_setting: BuildSetting | None = None,
        cfg: object = None,
        initializer: Function | Opaque | None = None,
        parent: object = None,
        analysis_test: bool = False,
        toolchains: ToolchainTypes = (),
        exec_groups: ExecGroupsByName = None,
        exec_compatible_with: Constraints = (),
        # Fragments matter only where the implementation asks for one.
        fragments: object = None,
        host_fragments: object = None,
        incompatible_use_toolchain_transition: object = None,
        dependency_resolution_rule: object = None,
        output_to_genfiles: object = None,
        extendable: object = None,
        subrules: object = None,
        doc: object = None,
        _skylark_testable: object = None,
    ) -> StarlarkRule:
        unknown = opaque_in([implementation, initializer, attrs if isinstance(attrs, Opaque) else None])
        if parent is not None or analysis_test:
            unknown = Opaque("analysis tests" if analysis_test else "rules that extend others")
        return StarlarkRule(
            implementation,
            checked_attributes(attrs),
            home=self._home("rule"),
            executable=executable,
            test=test or analysis_test or (isinstance(parent, RuleClass) and parent.test),
            build_setting=build_setting,
            outputs=outputs,
            provides=provider_groups(provides),
            cfg=checked_transition(cfg),
            exec_groups=self._exec_groups(toolchains, exec_compatible_with, exec_groups, test),
            initializer=initializer if isinstance(initializer, Function) else None,
            unknown=unknown,
        )

    @method
    def aspect(
        self,
        implementation: Function | Opaque,
        attr_aspects: Sequence[str] | Function | Opaque = (),
        attrs: Attrs = None,
        required_providers: Sequence[object] | Opaque = (),
        required_aspect_providers: Sequence[object] | Opaque = (),
        provides: Sequence[object] | Opaque = (),
        requires: Sequence[Aspect | Opaque] | Opaque = (),
        *,
        apply_to_generating_rules: bool = False,
        propagation_predicate: object = None,
        toolchains_aspects: object = None,
        toolchains: ToolchainTypes = (),
        exec_groups: ExecGroupsByName = None,
        exec_compatible_with: Constraints = (),
        fragments: object = None,
        host_fragments: object = None,
        incompatible_use_toolchain_transition: object = None,
        subrules: object = None,
        doc: object = None,
    ) -> Aspect | Opaque:
        self._home("aspect")
        unknown = opaque_in([implementation, attr_aspects, requires, attrs if isinstance(attrs, Opaque) else None])
        if unknown is not None:
            return unknown
        if not isinstance(attr_aspects, Sequence) or propagation_predicate is not None:
            return Opaque("aspects that compute where they propagate")
        return Aspect(
            implementation,
            tuple(attr_aspects),
            implicit_attributes(attrs),
            provider_groups(required_providers),
            provider_groups(provides),
            tuple(required for required in requires if isinstance(required, Aspect)),
            sees_other_aspects=bool(provider_groups(required_aspect_providers)),
            follows_outputs=apply_to_generating_rules,
            exec_groups=self._exec_groups(toolchains, exec_compatible_with, exec_groups),
        )

    @method
    def macro(
        self,
        implementation: Function,
        attrs: Mapping[str, object] | None = None,
        inherit_attrs: RuleClass | Macro | Opaque | str | None = None,
        finalizer: bool = False,
        doc: object = None,
    ) -> Macro:
        own = attrs or {}
        attributes = {name: a for name, a in inherited_attributes(inherit_attrs).items() if name not in own}
        attributes |= checked_attributes({name: a for name, a in own.items() if a is not None})
        is_open = isinstance(inherit_attrs, Opaque) or getattr(inherit_attrs, "open_ended", False)
        inherited = attributes.keys() - own.keys()
        attributes |= {name: COMMON[name] for name in ("name", "visibility")}
        return Macro(implementation, attributes, inherited, self._home("macro"), is_open, finalizer)

    @method
    def subrule(
        self,
        implementation: Function | Opaque,
        attrs: Attrs = None,
        toolchains: ToolchainTypes = (),
        fragments: object = None,
        subrules: object = None,
    ) -> Subrule:
        return Subrule(implementation, implicit_attributes(attrs), self.exec_group(toolchains=toolchains))

    @method
    def exec_group(self, *, toolchains: ToolchainTypes = (), exec_compatible_with: Constraints = ()) -> ExecGroup:
        return exec_group_of(toolchains, exec_compatible_with, self._loader.label_in_caller)

    @method
    def transition(
        self,
        *,
        implementation: Function | Opaque,
        inputs: Sequence[str | Label | Opaque] | Opaque,
        outputs: Sequence[str | Label | Opaque] | Opaque,
    ) -> StarlarkTransition | Opaque:
        if (unknown := opaque_in([implementation, inputs, outputs])) is not None:
            return unknown
        assert not isinstance(inputs, Opaque) and not isinstance(outputs, Opaque)
        resolve = self._loader.reader_of_caller()
        read, written = ({text: resolve(text) for text in map(str, texts)} for texts in (inputs, outputs))
        return StarlarkTransition(implementation, read, written, resolve)

    def _exec_groups(
        self, toolchains: ToolchainTypes, constraints: Constraints, named: ExecGroupsByName, test: bool = False
    ) -> dict[str, ExecGroup]:
        groups = {"test": ExecGroup()} if test else {}
        for name, group in named.items() if isinstance(named, Mapping) else ():
            groups[name] = ExecGroup(is_partial=True) if isinstance(group, Opaque) else group
        return {**groups, "": self.exec_group(toolchains=toolchains, exec_compatible_with=constraints)}

    def _home(self, function: str) -> PackageId:
        """Returns the package of the file that makes a definition."""
        if current_thread().context is not None:
            raise BuildError(f"{function}() can only be called while a .bzl file loads", hint="assign it to a global")
        return self._loader.label_in_caller(":definition").package_id
