"""Makes the lock of one call that declares a hub: which file it is on this machine, and which indexes go with it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from minibuild.analysis.configuration import HOST_CPU, HOST_OS
from minibuild.builtins.pip.attributes import attribute
from minibuild.builtins.pip.versions import version_in
from minibuild.cache.records import Records
from minibuild.errors import BuildError
from minibuild.loading.calls import Call
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.workspace import Workspace
from minibuild.python import toml_locks
from minibuild.python.locks import INDEX_OPTIONS, Lock, LockFile, Option, normalise, parse_options

_BY_SYSTEM = {"linux": "requirements_linux", "osx": "requirements_darwin"}
_SPELLINGS = {"amd64": "x86_64", "arm64": "aarch64", "darwin": "osx", "macos": "osx"}


class LockReader:
    def __init__(self, workspace: Workspace, memos: Records) -> None:
        self._workspace = workspace
        self._memos = memos

    def defaults(self, name: str) -> list[Call]:
        """Returns the root module's calls of `pip.default` that set an attribute. The last one counts."""
        calls = self._workspace.calls("pip.default")
        return [call for call in calls if call.repository is self._workspace.main and attribute(call, name, "")]

    def groups(self, project: Call) -> list[str]:
        """Returns the dependency groups of a `uv.project`."""
        return toml_locks.dependency_groups(self._file(project.label(project.attrs.get("pyproject"))), self._memos)

    def read(self, call: Call) -> Lock:
        lock = Lock(version_in(call, self._workspace, self._workspace.environ), self._options(call), self._memos)
        for name, url in attribute(call, "experimental_index_url_overrides", {}).items():
            lock.indexes[normalise(str(name))] = self._substitute(str(url), call)
        if (written := self._file_for_this_machine(call)) is not None:
            try:
                self._fill(lock, call, call.label(written))
            except BuildError as error:
                error.location = error.location or call.location
                raise
        if call.attrs.get("use_lock_index") is False:
            lock.options.clear()
            lock.pins = {name: [pin._replace(files=()) for pin in pins] for name, pins in lock.pins.items()}
        return lock

    def _fill(self, lock: Lock, call: Call, label: Label) -> None:
        def include(path: str) -> LockFile:
            inside = os.path.relpath(path, self._workspace.repository(label.repo_name).root)
            if inside.startswith("../"):
                raise BuildError(f"{path} is outside the repository")
            return self._file(Label(PackageId(label.repo_name, ""), inside))

        file = self._file(label)
        if not (label.name.endswith(("uv.lock", ".toml")) or toml_locks.is_toml(file)):
            lock.add(file, include)
            return
        lock.first_wins = False
        for pin in toml_locks.read_pins(file, attribute(call, "dep_group", "") or None, self._memos):
            lock.pins.setdefault(pin.name, []).append(pin._replace(files=()) if pin.name in lock.indexes else pin)

    def _file(self, label: Label) -> LockFile:
        path = self._workspace.repository(label.repo_name).absolute(label.path)
        return LockFile(*self._workspace.read_text(label), os.path.dirname(path))

    def _options(self, call: Call) -> Iterator[Option]:
        """The weakest come first."""
        defaults = self.defaults("index_url") if call.kind == "pip.parse" else []
        urls = [attribute(each, "index_url", "") for each in defaults[-1:]]
        urls = [*filter(None, [self._substitute(attribute(call, "experimental_index_url", ""), call)])] or urls
        words = [f"--index-url={url}" for url in urls]
        words += [f"--extra-index-url={url}" for url in attribute(call, "experimental_extra_index_urls", [])]
        if call.attrs.get("isolated") is False:  # Otherwise pip does not look at its variables.
            for variable, values in attribute(call, "environment", {}).items():
                option = str(variable).lower().replace("_", "-").replace("pip-", "--", 1)
                words += [f"{option}={value}" for value in str(values).split() if value.lower() not in ("0", "false")]
        words += map(str, attribute(call, "extra_pip_args", []))
        root = self._workspace.repository(call.repository.name).root
        for name, value in parse_options([self._substitute(word, call) for word in words], root):
            if name in INDEX_OPTIONS and (value or name == "no-index"):
                yield name, "" if name == "no-index" else value

    def _substitute(self, text: str, call: Call) -> str:
        allowed = attribute(call, "envsubst", [])

        def value(match: re.Match[str]) -> str:
            name = match[1] or match[3]
            return self._workspace.environ.get(name) or match[2] or "" if name in allowed else match[0]

        return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)", value, text)

    def _file_for_this_machine(self, call: Call) -> object | None:
        if (whole := call.attrs.get("uv_lock") or call.attrs.get("lock")) is not None:
            return whole
        by_platform = attribute(call, "requirements_by_platform", {})
        for platform in self._host_platforms() if by_platform else ():
            for file, platforms in by_platform.items():
                patterns = (re.sub(r"^cp[0-9.]+_", "", each.strip()) for each in str(platforms).split(","))
                if any(fnmatchcase(platform, pattern) for pattern in patterns):
                    return file
        for name in (_BY_SYSTEM.get(HOST_OS, ""), "requirements_lock", "requirements"):
            if call.attrs.get(name) is not None:
                return call.attrs[name]
        if not any(name.startswith("requirements_") for name in call.attrs):
            needed = "lock" if call.kind == "uv.project" else "requirements_lock"
            raise BuildError(f"{call.kind} needs the attribute '{needed}'", call.location)
        return None

    def _host_platforms(self) -> Iterator[str]:
        """Yields the names that fit this machine. One that also needs a flag to be set comes after the others."""
        yield f"{HOST_OS}_{HOST_CPU}"
        for call in sorted(self.defaults("platform"), key=lambda call: len(attribute(call, "config_settings", []))):
            env = attribute(call, "env", {})
            system = attribute(call, "os_name", "") or str(env.get("sys_platform"))
            cpu = attribute(call, "arch_name", "") or str(env.get("platform_machine"))
            if (_SPELLINGS.get(system, system), _SPELLINGS.get(cpu, cpu)) == (HOST_OS, HOST_CPU):
                yield attribute(call, "platform", "")
