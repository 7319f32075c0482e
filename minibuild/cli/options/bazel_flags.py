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
    "experimental_allow_tags_propagation": ("incompatible_allow_tags_propagation", ""),
    "experimental_downloader_config": ("downloader_config", ""),
    "experimental_enable_bzlmod": ("enable_bzlmod", ""),
    "experimental_enable_runfiles": ("enable_runfiles", ""),
    "experimental_host_platform": ("host_platform", ""),
    "experimental_platforms": ("platforms", ""),
    "experimental_remote_retry_max_attempts": ("remote_retries", ""),
    "experimental_run_validations": ("run_validations", ""),
    "experimental_strict_action_env": ("incompatible_strict_action_env", ""),
    "expunge_async": ("expunge", ""),
    "host_deps": ("tool_deps", ""),
    "remote_http_cache": ("remote_cache", ""),
    "local_cpu_resources": ("local_resources", "cpu="),
    "local_extra_resources": ("local_resources", ""),
    "local_ram_resources": ("local_resources", "memory="),
}
"""For each, the flag that it means, and what to put before its value."""

_MISSED_IF_ON = """
    allow_analysis_failures build_manual_tests build_python_zip check_tests_up_to_date check_up_to_date
    collect_code_coverage compile_one_dependency experimental_sibling_repository_layout legacy_external_runfiles null
    run_in_cwd sandbox_explicit_pseudoterminal sandbox_fake_username skip_incompatible_explicit_targets stamp
    strict_test_suite
"""
_MISSED_IF_OFF = """
    allow_local_tests analyze enable_runfiles
    incompatible_allow_tags_propagation incompatible_always_include_files_in_data incompatible_exclusive_test_sandboxed
    incompatible_merge_genfiles_directory incompatible_sandbox_hermetic_tmp incompatible_strict_action_env nodep_deps
    run run_validations sandbox_enable_loopback_device tool_deps
"""
_MISSED_IF_SET = """
    aspects distdir downloader_config exec_aspects experimental_sandbox_limits host_action_env inject_repository
    modify_execution_info output_file output_groups platform_mappings python_path python_top run_env sandbox_block_path
    scl_config script_path shell_executable target_environment test_lang_filters vendor_dir
"""
_MISSED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_MISSED_IF_ON.split(), ("false", "auto")),
    **dict.fromkeys(_MISSED_IF_OFF.split(), ("true", "auto")),
    **dict.fromkeys(_MISSED_IF_SET.split(), ("",)),
    "experimental_sandbox_memory_limit_mb": ("0",),
    "package_path": ("%workspace%",),
    "sandbox_tmpfs_path": ("/tmp", "/dev/shm"),
}
"""The flags that would change the outcome, each with the values under which minibuild does as Bazel does."""

_OTHER_STRATEGIES = ("genrule_strategy", "strategy_regexp")
_UNSANDBOXED = ("local", "standalone")
_SANDBOXED = ("sandboxed", "linux-sandbox", "darwin-sandbox", "processwrapper-sandbox")


def command_flags() -> Mapping[str, Takes]:
    return _tables()[""]


def startup_options() -> Mapping[str, Takes]:
    return _tables()["startup"]


def missed(foreign: Foreign) -> list[str]:
    """Returns the flags that were given, that matter, and that have no effect here."""
    names = [
        f"--no{name}" if given[-1] == "false" else f"--{name}"
        for name, given in foreign.items()
        if name in _MISSED and not set(given) <= set(_MISSED[name])
    ]
    return names + _missed_strategies(foreign)


def _missed_strategies(foreign: Foreign) -> list[str]:
    """Only the strategy of tests can turn the sandbox off, so these actions stay in it."""
    if flag_against_sandbox(foreign):
        return []
    choices = [(f"--strategy={each}", each) for each in foreign.get("strategy", ()) if each.startswith("Genrule=")]
    choices = choices[-1:] + [(f"--{name}", each) for name in _OTHER_STRATEGIES for each in foreign.get(name, ())]
    return list(dict.fromkeys(flag for flag, given in choices if _is_unsandboxed(given.rpartition("=")[2])))


def _is_unsandboxed(strategies: str) -> bool:
    """What stays on this machine takes the first of these that is named."""
    usable = (name for name in strategies.split(",") if name in _UNSANDBOXED + _SANDBOXED)
    return next(usable, None) in _UNSANDBOXED


def flag_against_sandbox(foreign: Foreign) -> str | None:
    """Returns the flag, if any, under which Bazel would run tests without a sandbox.

    --test_strategy=standalone is not one: it is Bazel's default, and leaves the choice to these two.
    """
    prefix, strategies = _strategies(foreign, "TestRunner")
    return prefix + strategies if _is_unsandboxed(strategies) else None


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
