"""What one command has open: the cache, the workspace's files, and the machine. Each is opened when first needed."""

from __future__ import annotations

from collections.abc import ItemsView, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from minibuild.cache import temporaries
from minibuild.cache.digest import hash_value
from minibuild.cache.history import Failures
from minibuild.cache.layout import Cache, usable_folder
from minibuild.driver.notices import Notices
from minibuild.driver.settings import Settings
from minibuild.execution.events import Emit, Notice, Severity
from minibuild.execution.host.machine import Machine
from minibuild.loading.sources import Sources

if TYPE_CHECKING:
    from minibuild.loading.loader import Loader


class CommandEnvironment:
    def __init__(self, settings: Settings, environ: Mapping[str, str], emit: Emit, cache: Cache | None = None) -> None:
        self.settings = settings
        self.environ = WatchedEnviron(environ)
        self.emit = emit
        self.cache = cache or self._open_cache(environ)
        self.sources = Sources(self.cache.memos, self.cache.workspace_key("file table", settings.root))
        self.notices = Notices(emit, self.sources.dependencies, settings.execution.keep_going)

    def __enter__(self) -> CommandEnvironment:
        return self

    def __exit__(self, *error: object) -> None:
        self.cache.results.close(self.settings.cache_limit)

    def afresh(self) -> CommandEnvironment:
        """Returns one that sees the files as they are now, and does not repeat what this one has said."""
        fresh = CommandEnvironment(self.settings, self.environ, self.emit, self.cache)
        fresh.machine = self.machine
        fresh.notices.continue_from(self.notices)
        return fresh

    @cached_property
    def loader(self) -> Loader:
        from minibuild.builtins.predeclared import BUILTINS
        from minibuild.loading.loader import Loader, Messages
        from minibuild.loading.paths import named_paths

        cache, notices = self.cache, self.notices
        if name := self.settings.suggested_profile():
            notices.note(f"This is a checkout of {name}. To test it without compiling, add --profile={name}")
        settings = self.settings.loading._replace(
            has_collecting_plugin=self._has_collecting_plugin,
            generated_files=lambda: self.machine.generated_files(),
            environ=self.environ,
            repositories_folder=cache.repositories,
            pin=cache.pins.pin,
        )
        if settings.project and self.settings.narrowing.last_failed:  # They may lie outside pytest's `testpaths`.
            named = (*named_paths(self.failures.labels(), ""), *settings.project.named_paths)
            settings = settings._replace(project=settings.project._replace(named_paths=named))
        messages = Messages(notices.print, notices.inform, notices.warn, notices.note)
        return Loader(settings, self.sources, cache.memos, BUILTINS, messages)

    @cached_property
    def machine(self) -> Machine:
        warn = partial(self.notices.warn, None)
        return Machine(self.settings.machine, self.settings.root, self.cache, self.environ, self.emit, warn)

    @property
    def failures(self) -> Failures:
        return Failures(self.cache.history, self.cache.workspace_key("failures"))

    def _has_collecting_plugin(self) -> bool:
        from minibuild.execution.host.project import needs_environment
        from minibuild.python.project.declarations import names_pytest_plugin
        from minibuild.python.pytest_plugins import has_collecting_plugin

        # A query is not worth making an environment for, unless that is likely to add a target.
        settings = self.settings
        is_idle = not (settings.request.run_tests or names_pytest_plugin(settings.root))
        if is_idle and needs_environment(settings.machine.python, settings.root, self.cache, self.environ):
            return False
        sites = self.machine.interpreter.site_dirs
        for site in sites:
            self.sources.listing(site, "*-info")
        return has_collecting_plugin(sites, self.cache.memos)

    def _open_cache(self, environ: Mapping[str, str]) -> Cache:
        def warn(text: str) -> None:
            self.emit(Notice(Severity.WARNING, text))

        temporaries.remove_abandoned()
        return Cache(usable_folder(environ, warn), self.settings.root, self.settings.disk_cache, warn)


class WatchedEnviron(Mapping[str, str]):
    """The caller's environment, with a note of which variables a command asked for."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._asked: set[str] = set()

    def __getitem__(self, name: str) -> str:
        value = self._environ.get(name)  # First, so that a name of the wrong type, as `os` tries, is never noted.
        self._asked.add(name)
        if value is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._environ)

    def __len__(self) -> int:
        return len(self._environ)

    def items(self) -> ItemsView[str, str]:
        """Handing all of it to a helper program is not asking. What comes of that is checked in other ways."""
        return self._environ.items()

    def answers(self) -> dict[str, str]:
        """Values may be secrets, so these are their digests."""
        return {name: hash_value(self._environ.get(name)) for name in self._asked}

    def still_gives(self, answers: Mapping[str, str]) -> bool:
        return all(hash_value(self.get(name)) == digest for name, digest in answers.items())
