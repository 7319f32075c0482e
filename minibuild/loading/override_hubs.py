"""Converts a pip hub in minibuild.toml to the equivalent `pip_parse` calls."""

from __future__ import annotations

import re
from collections.abc import Callable

from minibuild.errors import BuildError
from minibuild.loading.calls import Call
from minibuild.loading.overrides import RepositoryOverride
from minibuild.loading.repository import Repository

_VERSION = "{python}"


def hub_name(call: Call) -> str:
    return str(call.attrs.get("hub_name", call.attrs.get("name")))


def hub_calls(
    name: str, override: RepositoryOverride, main: Repository, repository: Callable[[str], Repository]
) -> list[Call]:
    """Returns one for each version of Python that has a lock, and none if the override is not a hub."""
    if override.distribution:
        return [Call("distribution", {"name": name, "requirement": override.distribution}, main, override.location)]
    if not (lock := override.lock):
        return []
    attrs: dict[str, object] = {"name": name, "requirements_lock": lock, "use_lock_index": override.use_lock_index}
    call = Call("pip_parse", attrs, main, override.location)
    if _VERSION not in lock:
        return [call]
    label = call.label(lock.replace(_VERSION, "3_0"))
    pattern = re.escape(re.split("[:/]", lock)[-1]).replace(re.escape(_VERSION), r"(3[._]\d+)")
    files = sorted(repository(label.repo_name).listing(label.path.rpartition("/")[0]))
    versions = [match[1] for file in files if (match := re.fullmatch(pattern, file))]
    if not versions:
        raise BuildError(f"no file matches the lock {lock}", override.location)
    each = ({"requirements_lock": lock.replace(_VERSION, v), "python_version": v.replace("_", ".")} for v in versions)
    return [call._replace(attrs=attrs | own) for own in each]
