"""All that the command line and the settings files ask of one command, as plain values."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from minibuild.analysis.configuration import BuildRequest, Configuration
from minibuild.execution.settings import ExecutionSettings, MachineSettings
from minibuild.loading.overrides import LoadingSettings


class Narrowing(NamedTuple):
    """The flags that leave out some of the tests that the patterns select."""

    partition: tuple[int, int] | None = None
    partition_timings: tuple[str, ...] = ()
    last_failed: bool = False
    changed_since: str | None = None
    only_failed_cases: bool = False
    has_arguments: bool = False
    """Whether the command line gives the tests arguments, which may leave cases out."""


class Settings(NamedTuple):
    request: BuildRequest
    narrowing: Narrowing
    loading: LoadingSettings
    configuration: Configuration
    machine: MachineSettings
    execution: ExecutionSettings
    disk_cache: str
    cache_limit: int
    files: tuple[str, ...]
    """The .bazelrc and minibuild.toml files that these came from."""
    for_copy: Callable[[Callable[[str], str]], Settings]
    """Gives the settings of the same command line in a copy of the checkout. Takes a function that maps paths to it."""
    suggested_profile: Callable[[], str | None]

    @property
    def root(self) -> str:
        return self.loading.root

    def affecting_results(self) -> tuple[object, ...]:
        """Returns all that can change which targets are planned, or the key or the verdict of one.

        Whatever is not left out here counts, so a new setting is safe by default. Variables are checked one by one,
        and a server's address prints without its credentials.
        """
        execution = self.execution._replace(
            resources={},
            client_env={},
            keep_going=False,
            stream_output=False,
            explain=False,
            failed_first=False,
            testing=self.execution.testing._replace(keep_going=True),
        )
        return self.request, self.narrowing, self.loading, self.configuration, self.machine, execution, self.disk_cache

    @property
    def is_filtered(self) -> bool:
        """Whether a filter or a node id chooses among the cases of the tests."""
        return self.execution.testing.is_filtered or any("::" in word for word in self.request.patterns)
