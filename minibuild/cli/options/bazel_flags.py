"""What minibuild knows of Bazel's flags: their names, which mean one of ours, and which are missed."""

from __future__ import annotations

import os
from collections.abc import Mapping
from enum import Enum
from functools import cache

Foreign = Mapping[str, tuple[str, ...]]


class Takes(Enum):
    NOTHING = "switch"
    VALUE = "value"
    VALUES = "values"


SYNONYMS = {
    "experimental_repository_disable_download": ("repository_disable_download", ""),
    "experimental_sandbox_default_allow_network": ("sandbox_default_allow_network", ""),
    "experimental_disk_cache_gc_max_size": ("cache_size", ""),
    "expunge_async": ("expunge", ""),
    "host_deps": ("tool_deps", ""),
    "remote_http_cache": ("remote_cache", ""),
    "local_cpu_resources": ("local_resources", "cpu="),
    "local_extra_resources": ("local_resources", ""),
    "local_ram_resources": ("local_resources", "memory="),
}
"""For each, the flag that it means, and what to put before its value."""

_MISSED = {
    "analyze": "true",
    "aspects": "",
    "build": "true",
    "build_manual_tests": "false",
    "check_tests_up_to_date": "false",
    "check_up_to_date": "false",
    "collect_code_coverage": "false",
    "compile_one_dependency": "false",
    "inject_repository": "",
    "modify_execution_info": "",
    "nodep_deps": "true",
    "null": "false",
    "output_file": "",
    "output_groups": "",
    "package_path": "%workspace%",
    "run_env": "",
    "sandbox_block_path": "",
    "script_path": "",
    "test_lang_filters": "",
    "tool_deps": "true",
}
"""The flags that would change the outcome, each with the value under which minibuild does as Bazel does."""

_UNSANDBOXED = ("local", "standalone")
_SANDBOXED = ("sandboxed", "linux-sandbox", "darwin-sandbox", "processwrapper-sandbox")


def command_flags() -> Mapping[str, Takes]:
    return _tables()[""]


def startup_options() -> Mapping[str, Takes]:
    return _tables()["startup"]


def missed(foreign: Foreign) -> list[str]:
    """Returns the flags that were given, that matter, and that have no effect here."""
    return [
        f"--no{name}" if given[-1] == "false" else f"--{name}"
        for name, given in foreign.items()
        if name in _MISSED and given[-1] != _MISSED[name]
    ]


def flag_against_sandbox(foreign: Foreign) -> str | None:
    """Returns the flag, if any, under which Bazel would run tests without a sandbox.

    --test_strategy=standalone is not one: it is Bazel's default, and leaves the choice to these two.
    """
    prefix, strategies = _strategies(foreign, "TestRunner")
    # What stays on this machine takes the first of these that is named.
    usable = (name for name in strategies.split(",") if name in _UNSANDBOXED + _SANDBOXED)
    return prefix + strategies if next(usable, None) in _UNSANDBOXED else None


def allows_remote(foreign: Foreign, mnemonic: str) -> bool:
    usable = (name for name in _strategies(foreign, mnemonic)[1].split(",") if name not in ("", "worker", "docker"))
    return next(usable, "remote") in ("remote", "dynamic")


def _strategies(foreign: Foreign, mnemonic: str) -> tuple[str, str]:
    """Returns the flag that chooses for one kind of action, and its list."""
    choices = [("--spawn_strategy=", given) for given in foreign.get("spawn_strategy", ())]
    for given in foreign.get("strategy", ()):
        named, _, strategies = given.rpartition("=")
        if named == mnemonic:
            choices.append((f"--strategy={mnemonic}=", strategies))
    return choices[-1] if choices else ("", "")


@cache
def _tables() -> dict[str, dict[str, Takes]]:
    """Read only when a flag is not ours, so that most commands never pay for it."""
    with open(os.path.join(os.path.dirname(__file__), "bazel_flags.txt"), encoding="ascii") as file:
        _, *sections = file.read().split("\n[")
    tables: dict[str, dict[str, Takes]] = {"": {}, "startup": {}}
    for section in sections:
        heading, _, names = section.partition("]")
        table, _, takes = heading.rpartition("-")
        tables[table].update(dict.fromkeys(names.split(), Takes(takes)))
    return tables
