"""What a rule may know beyond its own attributes and dependencies. Each configuration has one of these."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol, TypeVar

from minibuild.actions.artifacts import File
from minibuild.actions.installations import DistributionPart, Member
from minibuild.analysis import options
from minibuild.analysis.configuration import HOST_PLATFORM, OPTION, ChangedSettings, Configuration, SettingValue
from minibuild.analysis.edges import Edges
from minibuild.analysis.platforms import constraints_of, properties_of
from minibuild.analysis.providers import AnalysedTarget
from minibuild.analysis.select import decide
from minibuild.analysis.settings import BuildSettings
from minibuild.errors import BuildError
from minibuild.loading.attributes import ANY, LABEL, Attribute, Resolve, thawed
from minibuild.loading.dependencies import EVERYTHING
from minibuild.loading.labels import DEFAULT_CONDITION, Label
from minibuild.loading.loader import Loader
from minibuild.loading.select import Select
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported

_T = TypeVar("_T")
_OPTIONS = "command_line_option"

InstalledFiles = Mapping[DistributionPart, dict[str, str] | BuildError]
"""For each part that has been installed, the real path of each of its files, or why it could not be."""


class NotInstalled(Exception):
    """Stops analysis. The caller installs the part, and asks again."""

    def __init__(self, part: DistributionPart) -> None:
        self.part = part


class StandIns(Protocol):
    """Replaces the dependencies and outputs that a prebuilt wheel has."""

    def may_stand_in(self, label: Label, user: Rule, attribute: str) -> bool: ...
    def dependency(self, label: Label, user: Rule) -> Generator[Label, AnalysedTarget, AnalysedTarget]: ...
    def serving(self, label: Label) -> str | None: ...
    def members(self, outputs: Sequence[File]) -> list[Member] | None: ...


class AnalysisEnvironment:
    def __init__(
        self,
        loader: Loader,
        configuration: Configuration,
        installed: InstalledFiles,
        analyse: Callable[[Label, AnalysisEnvironment], AnalysedTarget],
        derive: Callable[[ChangedSettings], AnalysisEnvironment],
        make_stand_ins: Callable[[AnalysisEnvironment], StandIns | None],
    ) -> None:
        self.loader = loader
        self.configuration = configuration
        self.workspace_name = loader.workspace.name
        self.edges = Edges(loader, configuration.check_visibility, loader.messages.warn)
        self.output_owners: dict[str, Label] = {}
        self.derive = derive
        """Returns the environment of another configuration."""
        self._installed = installed
        self._analyse = analyse
        self._shared: dict[object, Any] = {}
        with loader.dependencies.scope(EVERYTHING):
            self.settings = BuildSettings(loader, configuration)
            self.stand_ins = self.shared(make_stand_ins)
            # A platform's flags get their warning even if no rule asks for a constraint. That is worth no download.
            with suppress(BuildError):
                if configuration.platform != HOST_PLATFORM and not self.label(configuration.platform).repo_name:
                    constraints_of(self.label(configuration.platform), loader)

    def analyse(self, label: Label) -> AnalysedTarget:
        """For a target that no attribute of the rule names, such as an aspect's tool."""
        return self._analyse(label, self)

    def decided(self, rule: Rule, name: str) -> Any:
        """Returns an attribute's value with its selects decided, for those who need it before the rule is analysed."""
        return self.chosen(rule.get(name), rule.rule_class.attributes[name])

    def chosen(self, value: object, attribute: Attribute) -> Any:
        if not isinstance(value, Select) or attribute.type is ANY:
            return value
        labels = (each for each in value.conditions() if isinstance(each, Label) and each is not DEFAULT_CONDITION)
        return decide(value, attribute, {label: self.analyse(label) for label in labels})

    def setting(self, label: Label) -> object:
        """Returns the value of a build setting or of a `//command_line_option`, as a transition reads it."""
        if label.package != _OPTIONS:
            return thawed(self.settings.value(self.settings.rule(label)))
        if label.name == "platforms":
            return [self.label(self.configuration.platform)]
        return options.read(label.name, self.configuration)

    def changed_by(self, values: Mapping[Label, object], resolve: Resolve | None = None) -> ChangedSettings:
        """Returns this configuration with some settings set, which is what a transition returns.

        A setting that is back at the command line's value is dropped, so that equal configurations are one.
        """
        changed = dict(self.configuration.changed_settings)
        for label, value in values.items():
            try:
                if label.package == _OPTIONS:
                    name, spelled = OPTION + label.name, self._option(label, value, resolve or self.label)
                else:
                    rule = self.settings.rule(label)
                    name, spelled = str(rule.label), self.settings.spelled(rule, value, resolve or self.label)
            except BuildError as error:
                if not isinstance(error, Unsupported):
                    error.message = f"cannot set {label}: {error.message}"
                raise
            if spelled is None:
                changed.pop(name, None)
            else:
                changed[name] = spelled
        return tuple(sorted(changed.items()))

    def _option(self, label: Label, value: object, resolve: Resolve) -> SettingValue | None:
        words = options.written(label.name, value)
        if label.name == "platforms":
            values = value if isinstance(value, list | tuple) else [value]
            platform = LABEL.convert(values[0], resolve) if words else self.label(HOST_PLATFORM)
            value, words = [platform], ("@@" + platform.as_string().lstrip("@"),)
        elif not options.is_known(label.name):
            problem = f"a transition sets --{label.name}, which has no effect here, except on a config_setting"
            self.loader.messages.warn(None, problem)
        command = self.derive(())
        before = command.setting(label)
        is_same = words == command.configuration.flag(label.name) or (type(before) is type(value) and before == value)
        return None if is_same else words

    def shared(self, make: Callable[[AnalysisEnvironment], _T]) -> _T:
        """Returns what `make` returned when it was first asked, in this configuration."""
        if make not in self._shared:
            self._shared[make] = make(self)
        value: _T = self._shared[make]
        return value

    def installed_files(self, part: DistributionPart) -> dict[str, str]:
        if part not in self._installed:
            raise NotInstalled(part)
        if isinstance(found := self._installed[part], BuildError):
            raise BuildError(found.message, found.location, found.hint)  # A copy, since the analyser adds to it.
        return found

    @cached_property
    def platform_constraints(self) -> dict[Label, Label]:
        with self.loader.dependencies.scope(EVERYTHING):
            return constraints_of(self.label(self.configuration.platform), self.loader)

    @cached_property
    def platform_properties(self) -> dict[str, str]:
        text = self.configuration.execution_platform
        return properties_of(self.label(text), self.loader) if text else {}

    def label(self, text: str) -> Label:
        """Reads a label of the command line or of minibuild.toml."""
        return self.loader.workspace.main.label(text)
