"""What a rule may know beyond its own attributes and dependencies. Each configuration has one of these."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol, TypeVar

from minibuild.actions.artifacts import File
from minibuild.actions.installations import DistributionPart, Member
from minibuild.analysis.configuration import Configuration
from minibuild.analysis.edges import Edges
from minibuild.analysis.platforms import constraints_of, properties_of
from minibuild.analysis.providers import AnalysedTarget
from minibuild.analysis.settings import BuildSettings
from minibuild.errors import BuildError
from minibuild.loading.dependencies import EVERYTHING
from minibuild.loading.labels import Label
from minibuild.loading.loader import Loader
from minibuild.loading.targets import Rule

_T = TypeVar("_T")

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
    def members(self, outputs: Sequence[File]) -> list[Member] | None: ...


class AnalysisEnvironment:
    def __init__(
        self,
        loader: Loader,
        configuration: Configuration,
        installed: InstalledFiles,
        analyse: Callable[[Label, AnalysisEnvironment], AnalysedTarget],
        make_stand_ins: Callable[[AnalysisEnvironment], StandIns | None],
    ) -> None:
        self.loader = loader
        self.configuration = configuration
        self.workspace_name = loader.workspace.name
        self.edges = Edges(loader, configuration.check_visibility, loader.messages.warn)
        self.output_owners: dict[str, Label] = {}
        self._installed = installed
        self._analyse = analyse
        self._shared: dict[object, Any] = {}
        with loader.dependencies.scope(EVERYTHING):
            self.settings = BuildSettings(loader, configuration.build_settings + configuration.changed_settings)
            self.stand_ins = self.shared(make_stand_ins)

    def analyse(self, label: Label) -> AnalysedTarget:
        """For a target that no attribute of the rule names, such as an aspect's tool."""
        return self._analyse(label, self)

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
        return constraints_of(self.label(self.configuration.platform), self.loader)

    @cached_property
    def platform_properties(self) -> dict[str, str]:
        text = self.configuration.execution_platform
        return properties_of(self.label(text), self.loader) if text else {}

    def label(self, text: str) -> Label:
        """Reads a label of the command line or of minibuild.toml."""
        return self.loader.workspace.main.label(text)
