"""Decides whether an action runs here or on a remote worker, and what it asks of that worker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from minibuild.execution.devices.kinds import CPU
from minibuild.execution.requirements import ExecutionRequirements
from minibuild.remote.settings import RemoteExecution

_KEEP_HERE = frozenset(("no-remote", "no-remote-exec", "local", "exclusive"))


def runs_remotely(tags: Sequence[str], kind: str | None, has_properties: bool, remote: RemoteExecution | None) -> bool:
    """`kind` is that of a test's device, and None for a build action."""
    if remote is None or not _KEEP_HERE.isdisjoint(tags):
        return False
    return remote.builds if kind is None else kind in (remote.tests_with_properties if has_properties else remote.tests)


def place(
    requirements: ExecutionRequirements,
    tags: Sequence[str],
    is_test: bool,
    exec_properties: Mapping[str, str],
    remote: RemoteExecution | None,
) -> ExecutionRequirements:
    kind, count = requirements.device.kind, max(requirements.device.whole, 1)
    if not remote or not runs_remotely(tags, kind if is_test else None, bool(exec_properties), remote):
        return requirements
    for_device = {} if kind == CPU.name else remote.device_properties.get(kind, {kind: "{count}"})
    properties = {
        **remote.properties,
        **{key: value.replace("{count}", str(count)) for key, value in for_device.items()},
    }
    # As in Bazel, what precedes a dot names a group of actions. A test's own outrank those for all.
    properties |= {key: value for key, value in exec_properties.items() if "." not in key}
    if is_test:
        properties |= {key[5:]: value for key, value in exec_properties.items() if key.startswith("test.")}
    return requirements._replace(platform=tuple(sorted((key, value) for key, value in properties.items() if value)))
