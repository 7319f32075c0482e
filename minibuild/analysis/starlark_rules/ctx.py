"""`ctx`: a rule's context, as an implementation in Starlark sees it, and what comes of calling one."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from minibuild.actions.artifacts import Copy, Executable, File, Placement, Runfiles, merge_runfiles, placed
from minibuild.actions.depsets import EMPTY, Fold, gather, union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.expansion import Expander, split_words
from minibuild.analysis.platforms import has_constraint
from minibuild.analysis.providers import (
    AnalysedTarget,
    ConstraintValueInfo,
    DefaultInfo,
    Info,
    Provider,
    checked_depset,
)
from minibuild.analysis.starlark_rules.actions import Actions
from minibuild.analysis.starlark_rules.toolchains import ExecGroups, ToolchainContext
from minibuild.analysis.starlark_rules.views import IMPLICIT_OUTPUTS, Fields, Views
from minibuild.analysis.toolchains import ExecGroup, Toolchains
from minibuild.errors import BuildError, Frame
from minibuild.loading.attributes import Role, thawed
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Builtin, Depset, Struct, Value, freeze, method, type_name

Groups = tuple[tuple[object, ...], ...]
"""Lists of providers."""
_LOCATION = re.compile(r"\$\(((?:location|execpath|rootpath|rlocationpath)s?) ([^)]*)\)")
_RULE_FRAME = "<target>"
_LACKING = "aspect_ids fragments info_file resolve_command version_file"
_LACKING_FIELDS = frozenset(_LACKING.split())


class Ctx(Value):
    type_name = "ctx"
    fields = (
        *("actions", "attr", "bin_dir", "build_file_path", "configuration", "disabled_features", "executable"),
        *("features", "file", "files", "genfiles_dir", "label", "outputs", "var", "workspace_name"),
        *("exec_groups", "split_attr", "toolchains"),
    )

    def __init__(
        self, context: RuleContext, views: Views, exec_groups: Mapping[str, ExecGroup], visited: Views | None = None
    ) -> None:
        """An aspect's `views` are of its own attributes, and `visited` are those of the target that it visits."""
        self.context = context
        self.label = context.label
        self.attr, self.executable, self.file, self.files = views.attr, views.executable, views.file, views.files
        self.split_attr = views.split_attr
        context.exec_groups = exec_groups
        self.exec_groups = ExecGroups(context, exec_groups)
        self.toolchains = ToolchainContext(context, exec_groups[""])
        self.actions = Actions(context, views.programs, self.exec_groups.checked)
        self.bin_dir = self.genfiles_dir = Struct({"path": context.configuration.bin_folder})
        self.build_file_path = context.rule.package.build_file
        self.workspace_name = context.environment.workspace_name
        self._default_executable: File | None = None
        """Declared only if the implementation reads `outputs.executable`."""
        self._views = views
        self._visited = visited

    def call(self, function: Callable[..., object], *arguments: object, promised: Groups) -> dict[Provider, Info]:
        """Runs an implementation. Its errors lie in a .bzl file, so they must say which target they are about."""
        rule = self.context.rule
        for group in self.context.exec_groups.values():
            self.context.environment.shared(Toolchains).check(group)
        try:
            returned = self.context.environment.loader.thread(self).call(function, *arguments)
        except BuildError as error:
            # An error that has been to this handler before has the rule's frame at the bottom of its stack.
            if not isinstance(error, Unsupported) and error.stack and error.stack[0].function != _RULE_FRAME:
                visitor = "an aspect on " if self._visited else ""
                error.message = f"in {visitor}{rule.kind} {rule.label}: {error.message}"
                error.stack = (Frame(_RULE_FRAME, rule.location), *error.stack)
            raise
        finally:
            self.actions.close()
        return _providers(returned, promised)

    def analysed_target(self, providers: dict[Provider, Info]) -> AnalysedTarget:
        context = self.context
        default = providers.pop(DefaultInfo, None) or DefaultInfo()
        executable: File | None = default.get("executable") or self._default_executable
        if executable is None and context.rule.rule_class.executable:
            raise BuildError(
                "the rule is executable, but names no program", hint="return DefaultInfo(executable = ...)"
            )
        if executable and (context.declared.get(executable.path) is not executable or executable.is_directory):
            hint = "make one with ctx.actions.symlink"
            raise BuildError(f"the executable {executable.short_path} is not a file that this rule makes", hint=hint)
        files = default.get("files")
        if files is None:
            files = union([*context.outputs.values(), *([executable] if executable else [])], ())
        given = (default.get(name) for name in ("runfiles", "default_runfiles", "data_runfiles"))
        runfiles = merge_runfiles((), [found for found in (*given, executable and executable.companions) if found])
        program = Executable(executable, runfiles) if executable else None
        context.check_for_cycles()
        return AnalysedTarget(context.rule, files, runfiles, program, providers)

    def attribute(self, name: str) -> object:
        if name in _LACKING_FIELDS:
            return Opaque(f"ctx.{name}")
        if name == "rule" and self._visited:
            return self._visited
        if name == "build_setting_value" and self.context.rule.rule_class.build_setting:
            return thawed(self.context.environment.settings.value(self.context.rule))
        return super().attribute(name)

    @property
    def features(self) -> list[str]:
        return sorted(name for name, is_on in self.context.features.items() if is_on)

    @property
    def disabled_features(self) -> list[str]:
        return sorted(name for name, is_on in self.context.features.items() if not is_on)

    @property
    def configuration(self) -> Struct:
        folders = {"bin_dir": self.bin_dir, "genfiles_dir": self.bin_dir, "host_path_separator": ":"}
        own = self.context.configuration
        variables = {"default_shell_env": dict(own.action_env), "test_env": dict(own.test_env)}
        is_tool = Builtin("is_tool_configuration", lambda: own.is_exec)
        return Struct({**folders, **variables, "coverage_enabled": False, "is_tool_configuration": is_tool})

    @property
    def var(self) -> dict[str, str]:
        return dict(self.context.make_variables)

    @cached_property
    def outputs(self) -> Fields:
        context, rule_class = self.context, self.context.rule.rule_class
        labels = {name: context.attr(name) for name, a in rule_class.attributes.items() if a.type.role is Role.OUTPUT}
        labels |= labels.pop(IMPLICIT_OUTPUTS, {})

        def output(name: str) -> object:
            if name in labels:
                return thawed(labels[name], context.outputs.__getitem__)
            self._default_executable = self.actions.declare_file(self.label.name)
            return self._default_executable

        return Fields([] if self._visited else [*labels, *["executable"] * rule_class.executable], output)

    @method
    def runfiles(
        self,
        files: Sequence[File] = (),
        transitive_files: Depset[object] | None = None,
        collect_data: bool = False,
        collect_default: bool = False,
        symlinks: Mapping[str, File] | Depset[object] = EMPTY,
        root_symlinks: Mapping[str, File] | Depset[object] = EMPTY,
        skip_conflict_checking: bool = False,
    ) -> Runfiles:
        own = Runfiles(
            union(files, [checked_depset(transitive_files or EMPTY, File, "transitive_files")]),
            _placements(symlinks, "symlinks"),
            _placements(root_symlinks, "root_symlinks"),
        )
        if programs := self.context.environment.shared(_programs_in)(own.files):
            companions = (file.companions for file in sorted(programs))
            own = merge_runfiles((), [*filter(None, companions), own])
        if not (collect_data or collect_default):
            return own
        code = self._views.targets("srcs") + self._views.targets("deps")
        return merge_runfiles((), (self.context.runfiles((), code, self._views.targets("data")), own))

    @method
    def expand_location(self, input: str, targets: Sequence[AnalysedTarget] = (), short_paths: bool = False) -> str:
        expander = Expander(self.context, "rootpath" if short_paths else "execpath", targets=targets)
        return _LOCATION.sub(lambda match: expander.paths(match[1], match[2].strip()), input)

    @method
    def expand_make_variables(
        self, attribute_name: str, command: str, additional_substitutions: Mapping[str, str | Opaque]
    ) -> str:
        """An opaque substitution spoils only a command that uses it."""
        variables = {name: value.__str__ for name, value in additional_substitutions.items()}
        return Expander(self.context, variables=variables).expand(command, attribute_name)

    @method
    def tokenize(self, option: str) -> list[str]:
        return split_words(option)

    @method
    def resolve_tools(self, *, tools: Sequence[AnalysedTarget] = ()) -> tuple[Depset[File], list[Executable]]:
        """The second result is for the `input_manifests` of an action."""
        return union((), [tool.files for tool in tools]), [tool.program for tool in tools if tool.program]

    @method
    def package_relative_label(self, input: str | Label) -> Label:
        return input if isinstance(input, Label) else self.context.rule.package.label(input)

    @method
    def target_platform_has_constraint(self, constraint_value: Info) -> bool:
        if constraint_value.provider is not ConstraintValueInfo:
            raise BuildError(f"expected a ConstraintValueInfo, but got a {constraint_value.provider.name}")
        environment = self.context.environment
        return has_constraint(environment.platform_constraints, constraint_value.get("label"), environment.loader)

    @method
    def coverage_instrumented(self, target: object = None) -> bool:
        return False


def _programs_in(environment: AnalysisEnvironment) -> Fold[File, frozenset[File]]:
    """Finds the files that have companions, behind any copies."""

    def program(file: File) -> tuple[File, ...]:
        while isinstance(file.origin, Copy):
            file = file.origin.source
        return (file,) if file.companions else ()

    return gather(program)


def _placements(entries: Mapping[str, File] | Depset[object], parameter: str) -> Depset[Placement]:
    if isinstance(entries, Depset):
        placements = checked_depset(entries, Placement, parameter)
    else:
        placements = union([placed(path, file) for path, file in entries.items()], ())
    if parameter == "root_symlinks":
        for entry in placements.to_list():
            if entry.path.startswith("../"):
                raise BuildError(f"'{entry.path}' is not a path inside a runfiles tree")
    return placements


def _providers(returned: object, promised: Groups) -> dict[Provider, Info]:
    """Opaque providers are left out, since only opaque code could read them. If there are no others, all is unknown."""
    values = () if returned is None else returned if isinstance(returned, list | tuple) else (returned,)
    providers: dict[Provider, Info] = {}
    for value in values:
        if isinstance(value, Info):
            if providers.setdefault(value.provider, freeze(value)) is not value:
                raise BuildError(f"the implementation returned {value.provider.name} twice")
        elif value is returned and isinstance(value, Struct):
            raise Unsupported("minibuild lacks rules that return a struct", hint="return a list of providers")
        elif not isinstance(value, Opaque):
            hint = "return a list of providers, such as [DefaultInfo(files = ...)]"
            raise BuildError(f"the implementation returned a value of type {type_name(value)}", hint=hint)
    if values and not providers:
        raise values[0].as_unsupported()
    for provider in (provider for group in promised for provider in group):
        if isinstance(provider, Provider) and provider is not DefaultInfo and provider not in providers:
            raise BuildError(f"the implementation did not return {provider.name}, which `provides` promises")
    return providers
