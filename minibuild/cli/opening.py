"""A workspace as one command sees it: its root, its settings, and its packages when they are first needed."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from minibuild.cache import temporaries
from minibuild.cache.layout import Cache, usable_folder
from minibuild.cli.environ import WatchedEnviron
from minibuild.cli.options import profiles
from minibuild.cli.options.config import read_config
from minibuild.cli.options.parser import Arguments
from minibuild.errors import Location, UsageError
from minibuild.execution.events import Emit, Event, Notice, Severity
from minibuild.loading.overrides import LoadingSettings, Prebuilt, RepositoryOverride
from minibuild.loading.root import find_root
from minibuild.loading.sources import Sources
from minibuild.report.console import Console
from minibuild.report.terminal import Terminal

if TYPE_CHECKING:
    from minibuild.loading.loader import Loader

_Self = TypeVar("_Self", bound="Opened")


class Opened:
    def __init__(self, arguments: Arguments, console: Console, environ: Mapping[str, str]) -> None:
        self.arguments = arguments
        self.options = options = arguments.options
        self.console = console
        self.environ = WatchedEnviron(environ)
        self.root = find_root(os.getcwd())
        self.folder = os.getcwd()[len(self.root) :].lstrip("/")
        """Where in the workspace the command was typed."""
        self.config = read_config(self.root, options.profile)
        self.sources = Sources()
        live = console.err.isatty() and environ.get("TERM") != "dumb" if options.curses is None else options.curses
        self.terminal = Terminal(console, options.test_output, live)
        self.terminal.every_reason = options.verbose_explanations
        self.listeners: list[Emit] = [self.terminal]
        self.cache = Cache(usable_folder(environ, self._warn_once), self.root, options.disk_cache, self._warn_once)
        self.notices: list[tuple[str, str]] = []
        """What loading and analysis have said, with its severity."""
        self.replaying = False
        self._warned: set[str] = set()
        self._move: Callable[[str], str] = str
        temporaries.remove_abandoned()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.cache.results.close(self.options.cache_limit)

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def moved(self: _Self, move: Callable[[str], str]) -> _Self:
        """Returns this command as it would be in another copy of the checkout, sharing the cache and saying nothing."""
        from copy import copy

        other = copy(self)
        vars(other).pop("loader", None)
        other.arguments = self.arguments.again(move)
        other.options, other.root, other._move = other.arguments.options, move(self.root), move
        other.config = read_config(other.root, self.options.profile, move)
        other.sources, other.listeners, other.notices, other._warned = Sources(), [], [], set()
        return other

    @cached_property
    def loader(self) -> Loader:
        from minibuild.builtins.predeclared import BUILTINS
        from minibuild.loading.loader import Loader, Messages
        from minibuild.loading.programs import Programs

        messages = Messages(self._print, self.inform, self.warn, self.note)
        if not self.config.paths and (name := profiles.recognise(self.root)):
            self.note(f"This is a checkout of {name}. To test it without compiling, add --profile={name}")
        return Loader(self.loading_settings(), self.sources, Programs(self.cache.memos), BUILTINS, messages)

    @property
    def prebuilt(self) -> Prebuilt:
        wheels = {wheel.name: wheel for wheel in self.config.prebuilt.wheels}
        for name, requirement in self.options.prebuilt:
            if name not in wheels:
                hint = f"it has {', '.join(wheels)}" if wheels else "it is a table of minibuild.toml, or of a profile"
                raise UsageError(f"[prebuilt] has no entry '{name}'", hint=hint)
            wheels[name] = wheels[name]._replace(distribution=requirement, location=Location("--prebuilt"))
        return self.config.prebuilt._replace(wheels=tuple(wheels.values()))

    def loading_settings(self) -> LoadingSettings:
        options = self.options
        supplies = dict(self.config.repositories)
        for name, path in (*options.override_module, *options.override_repository):
            supplies[name.lstrip("@")] = RepositoryOverride(
                Location("the command line"), self._move(os.path.abspath(os.path.expanduser(path)))
            )
        return LoadingSettings(
            self.root,
            self.cache.repositories,
            self.environ,
            supplies,
            self.prebuilt.wheels,
            downloads=not options.repository_disable_download,
            use_modules=options.foreign.get("enable_bzlmod", ("true",))[-1] != "false",
            deleted_packages=frozenset(name.strip("/") for names in options.deleted_packages for name in names),
            allow_empty_globs=not options.incompatible_disallow_empty_glob,
            pin=self.cache.pins.pin,
        )

    def inform(self, text: str) -> None:
        self.emit(Notice(Severity.INFO, text))

    def note(self, text: str) -> None:
        """Informs of something about the plan, which is said again whenever the plan is reused."""
        if (Severity.INFO.value, text) not in self.notices:
            self._note(Severity.INFO, text)

    def warn(self, location: Location | None, text: str) -> None:
        text = f"{location}: {text}" if location else text
        if text not in self._warned:
            self._warned.add(text)
            self._note(Severity.WARNING, text)

    def replay(self, notices: Iterable[tuple[str, str]]) -> None:
        """Says what a whole plan said before. The part of it that is made again then says nothing twice."""
        self.replaying = True
        for severity, text in notices:
            if Severity(severity) is Severity.WARNING:
                self.warn(None, text)
            else:
                self._note(Severity(severity), text)

    def _warn_once(self, text: str) -> None:
        """For what is true of this run only, and so is not to be replayed."""
        self.emit(Notice(Severity.WARNING, text))

    def _print(self, location: Location, text: str) -> None:
        if not self.replaying:
            self._note(Severity.DEBUG, f"{location}: {text}")

    def _note(self, severity: Severity, text: str) -> None:
        self.notices.append((severity.value, text))
        self.emit(Notice(severity, text))
