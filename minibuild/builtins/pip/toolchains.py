"""Warns of the Python toolchains that a workspace makes itself, since minibuild chooses interpreters in its own way."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.errors import BuildError
from minibuild.loading.calls import Call
from minibuild.loading.labels import MAIN, PackageId, parse_label
from minibuild.loading.loader import Loader
from minibuild.loading.targets import Rule

_PYTHON_TYPE = re.compile(r".*//(tools/)?python:toolchain_type")
_OVERRIDES = ("python.override", "python.single_version_override", "python.single_version_platform_override")
_ADVICE = "is not used. Choose its interpreter with --python, or with `python` in minibuild.toml"


def warn_of_own_toolchains(environment: AnalysisEnvironment) -> None:
    loader = environment.loader
    patterns = [
        each for flag in environment.configuration.foreign_flags.get("extra_toolchains", ()) for each in flag.split(",")
    ]
    for call in loader.shared(_registrations):
        if call.kind == "register_toolchains":
            patterns.append(str(call.attrs["pattern"]))
        elif call.kind in _OVERRIDES:
            if any(map(call.attrs.get, ("patches", "urls", "minor_mapping"))):
                loader.messages.warn(call.location, f"the Python that {call.kind} describes {_ADVICE}")
        else:
            loader.messages.warn(call.location, f"the Python toolchain @{call.attrs['name']} {_ADVICE}")
    for pattern in patterns:
        with suppress(BuildError):  # Toolchains of other languages need not load.
            for rule in _matching(pattern, loader):
                if rule.kind == "toolchain" and _PYTHON_TYPE.fullmatch(str(rule.values.get("toolchain_type"))):
                    loader.messages.warn(rule.location, f"the Python toolchain {rule.label} {_ADVICE}")


def _registrations(loader: Loader) -> list[Call]:
    calls = loader.workspace.calls("register_toolchains", "local_runtime_repo", *_OVERRIDES)
    return [call for call in calls if call.repository is loader.workspace.main]


def _matching(pattern: str, loader: Loader) -> Iterator[Rule]:
    """Looks only in the main repository, so that nothing is fetched for a warning."""
    main = loader.workspace.main
    start, recursive, _ = pattern.partition("...")
    label = parse_label(
        f"{re.sub('(?<=[^/])/$', '', start)}:all" if recursive else pattern, PackageId(MAIN, ""), main.mapping
    )
    if label.repo_name == MAIN:
        for package in main.packages_beneath(label.package) if recursive else [label.package]:
            for name, target in loader.package(PackageId(MAIN, package)).targets.items():
                if isinstance(target, Rule) and label.name in (name, "all", "*", "all-targets"):
                    yield target
