"""Turns flags into the plain settings that each stage takes, so that no stage knows of the command line."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence

from minibuild.analysis.configuration import Configuration
from minibuild.analysis.selection import Request
from minibuild.cli import values
from minibuild.cli.config import Config
from minibuild.cli.flags import Options
from minibuild.errors import UsageError
from minibuild.execution.devices.inventory import DeviceSettings
from minibuild.execution.launch import Mount
from minibuild.execution.levels import Level
from minibuild.execution.settings import TIMEOUTS, Isolation, PerTarget, Settings, Testing
from minibuild.loading.sources import decode_text


def request(options: Options, words: Sequence[str], folder: str, run_tests: bool) -> Request:
    return Request(
        patterns=_patterns(options, words),
        folder=folder,
        run_tests=run_tests,
        tests_only=options.build_tests_only,
        build_tag_filters=options.build_tag_filters,
        test_tag_filters=options.test_tag_filters,
        test_size_filters=options.test_size_filters,
        test_timeout_filters=options.test_timeout_filters,
        wrapper=_run_under(options)[0],
    )


def configuration(options: Options) -> Configuration:
    return Configuration(
        compilation_mode=options.compilation_mode,
        defines=dict(options.define),
        build_settings=options.build_settings,
        foreign_flags=options.foreign,
        platform=options.platforms or Configuration.platform,
        check_visibility=options.check_visibility,
        explicit_init_py=options.incompatible_default_to_explicit_init_py,
        test_harness=options.test_harness,
    )


def isolation(options: Options) -> Isolation:
    mounts = [Mount(source, target) for source, target in options.sandbox_add_mount_pair]
    mounts += [Mount(path, path, writable=True) for path in options.sandbox_writable_path]
    for mount in mounts:
        if not os.path.exists(mount.source):
            raise UsageError(f"cannot show {mount.source} in the sandbox: it does not exist")
    level = None if options.sandbox_level == "auto" else Level(options.sandbox_level)
    return Isolation(level, options.sandbox_default_allow_network, tuple(mounts))


def devices(options: Options, config: Config) -> DeviceSettings:
    declared = config.local_devices if options.local_devices is None else options.local_devices
    return DeviceSettings(declared, options.device, options.tests_per_device)


def settings(options: Options, environ: Mapping[str, str], lay_programs: bool) -> Settings:
    streamed = options.test_output == "streamed"
    resources = {"cpu": values.host_cpus(), "memory": values.host_memory(), **dict(options.local_resources)}
    jobs = max(math.floor(options.jobs or resources["cpu"]), 1)
    test_jobs = 1 if streamed else max(math.floor(options.local_test_jobs or jobs), 1)
    chosen = options.test_timeout or (None,) * len(TIMEOUTS)
    testing = Testing(
        args=options.test_arg,
        env=_environment(options.test_env, environ),
        filter=options.test_filter,
        timeouts={name: seconds or TIMEOUTS[name] for name, seconds in zip(TIMEOUTS, chosen, strict=True)},
        use_cache=options.cache_test_results is not False,
        runs=PerTarget(options.runs_per_test),
        runs_detect_flakes=options.runs_per_test_detects_flakes,
        attempts=PerTarget(options.flaky_test_attempts),
        shards=0 if streamed else options.test_sharding_strategy,
        check_sharding=options.incompatible_check_sharding_support,
        check_cases=options.test_harness,
        fail_fast=options.test_runner_fail_fast,
        keep_going=options.test_keep_going,
        run_under=_run_under(options)[1],
    )
    return Settings(
        resources={**resources, "jobs": jobs, "test_jobs": test_jobs},
        client_env=environ,
        action_env=_environment(options.action_env, environ),
        keep_going=options.keep_going,
        stream_output=streamed,
        lay_programs=lay_programs,
        testing=testing,
    )


def _patterns(options: Options, words: Sequence[str]) -> tuple[str, ...]:
    path = options.target_pattern_file
    if not path:
        return tuple(words)
    if words:
        raise UsageError("targets were given both on the command line and in --target_pattern_file")
    try:
        with open(path, "rb") as file:
            lines = decode_text(file.read()).split("\n")
    except OSError as error:
        raise UsageError(f"cannot read --target_pattern_file {path}: {error.strerror}") from None
    return tuple(pattern for line in lines if (pattern := line.partition("#")[0].strip()))


def _environment(variables: Iterable[tuple[str, str | None]], environ: Mapping[str, str]) -> dict[str, str]:
    chosen = {name: environ.get(name) if value is None else value for name, value in variables}
    return {name: value for name, value in chosen.items() if value is not None}


def _run_under(options: Options) -> tuple[str | None, str | None]:
    """Splits the flag into the target that it starts with, if it does, and the rest."""
    first, _, rest = (options.run_under or "").strip().partition(" ")
    if not first.startswith(("//", "@", ":")):
        return None, options.run_under
    try:
        shlex.split(rest)
    except ValueError as error:
        raise UsageError(f"cannot split --run_under into words: {str(error).lower()}") from None
    return first, rest
