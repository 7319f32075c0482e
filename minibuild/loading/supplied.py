"""The repositories that the user supplies with flags or minibuild.toml, and what is said of those that nobody does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from minibuild.errors import BuildError, Location
from minibuild.loading.calls import Call
from minibuild.loading.overrides import LoadingSettings, RepositoryOverride
from minibuild.loading.repo_names import plain_name
from minibuild.loading.repository import Repository
from minibuild.loading.unsupported import Unsupported, how_to_supply

_VERSION = "{python}"
_OTHER_LANGUAGES = re.compile(
    r"\w*rules_(android|apple|closure|cuda|docker|dotnet|foreign_cc|go|haskell|java|js|jvm_external|k8s|kotlin|nodejs"
    r"|oci|proto|proto_grpc|rust|scala|swift|ts|webtesting)|\w*gazelle"
)


def is_for_another_language(name: str) -> bool:
    """Such a rule set could only be fetched to find that its targets cannot be built."""
    return _OTHER_LANGUAGES.fullmatch(plain_name(name)) is not None


def is_worth_an_archive(name: str) -> bool:
    """Whether a `load` downloads it. Of rules_pkg only a registry's is, since older ones need macros of WORKSPACE."""
    return not is_for_another_language(name) and not plain_name(name).endswith("rules_pkg")


def lacking(name: str) -> Unsupported:
    return Unsupported(f"minibuild lacks the repository @{plain_name(name)}", hint=how_to_supply(name))


class Supplied:
    """A key is a name as the root module means it, or a canonical one.

    It stands for every repository of that plain name if the root does not know it, and if it gives no `path`: a
    distribution or a stand-in says what a name means anywhere.
    """

    def __init__(self, settings: LoadingSettings, main: Repository, repository: Callable[[str], Repository]) -> None:
        self._settings = settings
        self._main = main
        self._repository = repository

    def find(self, name: str) -> RepositoryOverride | None:
        """Takes a canonical name."""
        return self._overrides.get(name) or self._overrides.get(plain_name(name))

    def pins(self, hub: str) -> Iterator[tuple[str, str, Location]]:
        """Yields the name and the requirement of each distribution that the user has pinned in a hub."""
        if override := self.find(hub):
            yield from ((name, requirement, override.location) for name, requirement in override.pins.items())
        yield from ((each.name, each.distribution, each.location) for each in self._settings.wheels if each.hub == hub)

    @cached_property
    def hubs(self) -> dict[str, list[Call]]:
        """The overrides that are hubs, as if the workspace had declared them."""
        hubs = {name: self._hub_calls(name, each) for name, each in self._overrides.items()}
        return {name: calls for name, calls in hubs.items() if calls}

    def hub_for(self, name: str) -> str:
        """The key in `hubs` of a repository that is supplied as a hub."""
        return name if name in self._overrides else plain_name(name)

    @cached_property
    def _overrides(self) -> dict[str, RepositoryOverride]:
        wheels = (wheel for wheel in self._settings.wheels if not wheel.hub)
        overrides = {
            wheel.name: RepositoryOverride(wheel.location, distribution=wheel.distribution) for wheel in wheels
        }
        for key, override in self._settings.overrides.items():
            name = self._main.mapping.get(key, key)
            if not override.path and "+" not in key:
                overrides.pop(name, None)
                name = plain_name(name)
            overrides[name] = override
        return overrides

    def _hub_calls(self, name: str, override: RepositoryOverride) -> list[Call]:
        """Converts a hub of minibuild.toml to `pip_parse` calls, one for each version of Python that has a lock."""
        if override.distribution:
            return [
                Call(
                    "distribution", {"name": name, "requirement": override.distribution}, self._main, override.location
                )
            ]
        if not (lock := override.lock):
            return []
        attrs: dict[str, object] = {"name": name, "requirements_lock": lock, "use_lock_index": override.use_lock_index}
        call = Call("pip_parse", attrs, self._main, override.location)
        if _VERSION not in lock:
            return [call]
        label = call.label(lock.replace(_VERSION, "3_0"))
        pattern = re.escape(re.split("[:/]", lock)[-1]).replace(re.escape(_VERSION), r"(3[._]\d+)")
        files = sorted(self._repository(label.repo_name).listing(label.path.rpartition("/")[0]))
        versions = [match[1] for file in files if (match := re.fullmatch(pattern, file))]
        if not versions:
            raise BuildError(f"no file matches the lock {lock}", override.location)
        each = (
            {"requirements_lock": lock.replace(_VERSION, v), "python_version": v.replace("_", ".")} for v in versions
        )
        return [call._replace(attrs=attrs | own) for own in each]
