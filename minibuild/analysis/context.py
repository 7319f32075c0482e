"""What a rule's implementation works with: its attributes, its analysed dependencies, and its outputs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from minibuild.actions.artifacts import (
    Copy,
    Executable,
    File,
    HostTools,
    Inputs,
    Origin,
    Runfiles,
    Spawn,
    Text,
    merge_runfiles,
)
from minibuild.actions.depsets import Fold, gather, union
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.providers import AnalysedTarget, TemplateVariableInfo, ToolchainTypeInfo
from minibuild.analysis.toolchains import ExecGroup, ToolchainRequirement, Toolchains
from minibuild.analysis.transitions import EXEC
from minibuild.errors import BuildError
from minibuild.loading.attributes import STRING_LIST, Attribute, Role
from minibuild.loading.dependencies import output
from minibuild.loading.labels import Label, checked_name, join
from minibuild.loading.targets import PACKAGE_FEATURES, Rule
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Depset

_LONGEST_INLINE_COMMAND = 32_000
"""Linux refuses an argument of 128 KiB, and a character may take four bytes."""

Branches = Mapping[str | None, Mapping[Label, AnalysedTarget]]
"""The dependencies of one attribute, for each key of its transition."""


class RuleContext:
    def __init__(
        self,
        environment: AnalysisEnvironment,
        rule: Rule,
        chosen: Mapping[str, object],
        dependencies: Mapping[Label, AnalysedTarget],
        branches: Mapping[str, Branches] = {},
    ) -> None:
        self.environment = environment
        self.configuration = environment.configuration
        self.bin_folder = environment.configuration.bin_folder
        self.rule = rule
        self.label = rule.label
        self.branches = branches
        """The dependencies of the attributes that have a transition."""
        if branches:
            derived = (pair for each in branches.values() for found in each.values() for pair in found.items())
            dependencies = {**dict(derived), **dependencies}
        self.dependencies = dependencies
        """By the label that the rule wrote, which for an alias is not the target's own.

        If a label is there in several configurations, the rule's own wins. `targets` tells them apart.
        """
        self.exec_groups: Mapping[str, ExecGroup] = {}
        """What a Starlark definition asked for. The default group's name is empty."""
        self.with_aspects: dict[str, list[AnalysedTarget]] = {}
        """The targets of the attributes that ask for aspects, with what those have added."""
        self.host_tools = next((each.host_tools for each in dependencies.values() if each.host_tools), None)
        """The programs of this machine that its actions may start."""
        self.declared: dict[str, File] = {}
        self.outputs = {label: self.declare_file(label.name) for label in rule.labels(Role.OUTPUT)}
        self._chosen = chosen

    def for_aspect(self) -> RuleContext:
        """Returns a context for the same target in which nothing is declared yet."""
        fresh = copy(self)
        fresh.declared = {}
        vars(fresh).pop("make_variables", None)
        return fresh

    @cached_property
    def make_variables(self) -> Mapping[str, str]:
        variables = self.configuration.make_variables()
        resolved = []
        for requirement in (group := self.exec_groups.get("", ExecGroup())).toolchains:
            with suppress(Unsupported):  # Its variables are then undefined.
                if self.environment.shared(Toolchains).type_if_any(requirement):
                    resolved.append(self.toolchain(requirement, group))
        for toolchain in reversed([*self.toolchain_targets(), *filter(None, resolved)]):
            if info := toolchain.providers.get(TemplateVariableInfo):
                variables |= info.get("variables")
        return variables

    def toolchain(self, requirement: ToolchainRequirement, group: ExecGroup | None = None) -> AnalysedTarget | None:
        """Resolves a toolchain type. Raises `Unsupported` if minibuild lacks the type, or cannot build the winner."""
        toolchains = self.environment.shared(Toolchains)
        with self.environment.loader.dependencies.scope(self.label):
            found = toolchains.find(requirement, toolchains.platform_for(group) if group else None)
        if found and found.host_tools:
            self.host_tools = found.host_tools
        return found

    def toolchain_targets(self) -> list[AnalysedTarget]:
        """Returns the targets of the attribute `toolchains`, where a toolchain type stands for its toolchain."""
        named = self.targets("toolchains")
        found = (self.toolchain(ToolchainRequirement(t.label)) if ToolchainTypeInfo in t else t for t in named)
        return [target for target in found if target]

    @cached_property
    def features(self) -> dict[str, bool]:
        """Whether each feature is on. The rule outranks its package, but nothing outranks a minus in --features."""
        of_command = self.configuration.flag("features")
        of_package = self.rule.package.defaults.get(PACKAGE_FEATURES, ())
        features: dict[str, bool] = {}
        for words in (of_command, STRING_LIST.convert(of_package, self.rule.package.label), self.attr("features")):
            features |= {word: True for word in words if word[:1] != "-"}
            features |= {word[1:]: False for word in words if word[:1] == "-"}
        return features | {word[1:]: False for word in of_command if word[:1] == "-"}

    @property
    def exec_properties(self) -> Mapping[str, str]:
        return {**self.environment.platform_properties, **self.attr("exec_properties")}

    def attr(self, name: str) -> Any:
        """Returns an attribute's value, with its selects decided."""
        return self._chosen[name] if name in self._chosen else self.rule.get(name)

    def labels(self, name: str) -> Iterable[Label]:
        return self.rule.rule_class.attributes[name].type.labels(self.attr(name))

    def targets(self, name: str) -> list[AnalysedTarget]:
        if name in self.branches:
            return [found[label] for found in self.branches[name].values() for label in self.labels(name)]
        return [self.dependencies[label] for label in self.labels(name)]

    def split(self, name: str) -> Branches:
        """Like `branches`, for any attribute."""
        return self.branches.get(name, {None: self.dependencies})

    def validated(self) -> Iterable[AnalysedTarget]:
        """Returns the dependencies whose validations are built with this target. As in Bazel, tools are not."""
        attributes = self.rule.rule_class.attributes
        if not self.branches and self.rule.rule_class.home is None:
            return self.dependencies.values()
        names = dict.fromkeys(name for name, _ in self.all_labels())
        kept = (n for n in names if attributes[n].transition is not EXEC and not attributes[n].skip_validations)
        return [target for name in kept for target in self.with_aspects.get(name) or self.targets(name)]

    def files(self, name: str) -> list[File]:
        return allowed_files(self.rule.rule_class.attributes[name], self.targets(name))

    def all_labels(self) -> Iterator[tuple[str, Label]]:
        """Yields each dependency with the name of its attribute."""
        for name, attribute in self.rule.rule_class.attributes.items():
            if attribute.type.role is Role.DEPENDENCY and attribute.analysed and name in self.rule.values:
                yield from ((name, label) for label in self.labels(name))

    def runfiles(
        self, files: Iterable[File], code: Sequence[AnalysedTarget], data: Sequence[AnalysedTarget]
    ) -> Runfiles:
        """The usual runfiles: `files`, what `code` needs to run, and `data` with what that needs."""
        return merge_runfiles(files, [target.runfiles for target in (*code, *data)], [t.files for t in data])

    def declare_file(
        self, name: str, origin: Origin | None = None, is_directory: bool = False, is_symlink: bool = False
    ) -> File:
        """Names a generated file of this package."""
        path = join(self.label.package, checked_name(name))
        file = File(self.label, path, self.bin_folder, self.environment.workspace_name, origin, is_directory)
        file.is_symlink = is_symlink
        earlier = self.declared.get(file.path)
        if earlier and origin is None and (earlier.is_directory, earlier.is_symlink) == (is_directory, is_symlink):
            return earlier
        if owner := self.label if earlier else self.environment.output_owners.get(file.path):
            raise BuildError(f"{owner} also makes the file {file.short_path}", hint="rename one of the two outputs")
        self.declared[file.path] = file
        return file

    def shell_command(self, command: str, script_name: str) -> tuple[list[str], list[File]]:
        """Returns the words that run a command, and the script that they need if it is too long to be one of them."""
        if len(command) <= _LONGEST_INLINE_COMMAND:
            return ["/bin/bash", "-c", command], []
        script = self.declare_file(script_name, Text(command))
        return ["/bin/bash", script.path], [script]

    def produce(self, file: File, origin: Origin) -> None:
        if self.declared.get(file.path) is not file:
            raise BuildError(f"{file.short_path} cannot be an output, since this rule did not declare it")
        if file.origin is not None:
            raise BuildError(f"two actions make {file.short_path}")
        file.origin = origin

    def spawn(
        self,
        mnemonic: str,
        argv: Sequence[str],
        inputs: Depset[File],
        tools: Sequence[Executable],
        outputs: Sequence[File],
        env: Mapping[str, str] = {},
        tags: Sequence[str] = (),
        exec_group: str = "",
        host_tools: HostTools | None = None,
        depfile: str | None = None,
        takes_action_env: bool = True,
    ) -> None:
        if any("\0" in text for text in (*argv, *env, *env.values())) or any("=" in name or not name for name in env):
            raise BuildError("a command cannot hold a NUL, nor the name of a variable an '='")
        tree = Inputs(
            union([tool.executable for tool in tools], [inputs]),
            tuple((tool.executable.path + ".runfiles", tool.runfiles) for tool in dict.fromkeys(tools)),
        )
        all_tags = (*self.rule.tags, *tags)
        properties, prefix = self.exec_properties, f"{exec_group}."
        of_group = {key.removeprefix(prefix): value for key, value in properties.items() if key.startswith(prefix)}
        action = Spawn(
            self.label,
            self.rule.location,
            mnemonic,
            tuple(argv),
            env,
            tree,
            tuple(outputs),
            all_tags,
            {**properties, **of_group},
            host_tools or self.host_tools,
            depfile,
            takes_action_env,
        )
        members = self.environment.stand_ins and self.environment.stand_ins.members(outputs)
        for index, file in enumerate(outputs):
            self.produce(file, members[index] if members else action)

    def finish(self) -> None:
        """Checks that an action makes every declared file, and reserves their paths for this target."""
        dependencies = self.environment.loader.dependencies
        for file in self.declared.values():
            if file.origin is None:
                raise BuildError(f"no action makes the declared file {file.short_path}")
            self.environment.output_owners[file.path] = self.label
            dependencies.users[output(file.path)].add(self.label)

    def check_for_cycles(self) -> None:
        """Only files of one target can wait for each other. This walks the inputs, so built-in rules skip it."""
        own: Fold[File, frozenset[File]] = gather(lambda file: [file] if self.declared.get(file.path) is file else [])
        needs: dict[File, Iterable[File]] = {}
        for file in self.declared.values():
            if isinstance(file.origin, Copy):
                needs[file] = [file.origin.source]
            elif isinstance(file.origin, Spawn):
                needs[file] = own(file.origin.inputs.files)
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            raise BuildError(
                "actions form a cycle: " + " -> ".join(file.short_path for file in error.args[1])
            ) from None


def context_of(target: AnalysedTarget) -> RuleContext:
    """The target must be a rule."""
    assert isinstance(target.context, RuleContext)
    return target.context


def allowed_files(attribute: Attribute, targets: Iterable[AnalysedTarget]) -> list[File]:
    """Returns the files that an attribute's targets stand for, less those of a kind that it does not take."""
    allowed = attribute.allow_files
    files = dict.fromkeys(file for target in targets for file in target.files.to_list())
    return [file for file in files if isinstance(allowed, bool) or file.is_directory or file.path.endswith(allowed)]
